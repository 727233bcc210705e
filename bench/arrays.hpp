// A problem's arrays as softnorm takes them, and tables of calls on those.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <softnorm/softnorm.hpp>

#include "problem.hpp"

namespace bench {

namespace sn = softnorm;

template <class T>
struct arrays {
  using real = std::conditional_t<std::is_same_v<T, double>, double, float>;

  problem p;
  std::list<std::vector<double>> copies{};
  sn::view<T> x{own<T>(p.x, p.size()), {p.groups, p.rows, p.cols}};
  sn::view<T> y{own<T>(p.y, p.size()), {p.groups, p.rows, p.cols}};
  sn::view<real> other{own<real>(p.other, p.size()), {p.groups, p.rows, p.cols}};
  real* weight = own<real>(p.weight, std::max(p.rows, p.cols));
  real* bias = own<real>(p.bias, std::max(p.rows, p.cols));
  sn::view<real> columns = sn::row(weight, p.cols);
  sn::view<real> channels = sn::row(weight, p.rows);
  std::size_t row_count = static_cast<std::size_t>(p.groups * p.rows);
  std::vector<int> indices = std::vector<int>(row_count * 50);
  std::vector<int> targets = std::vector<int>(row_count);
  std::vector<float> work = std::vector<float>(static_cast<std::size_t>(p.rows + p.cols));
  std::vector<double> codes = std::vector<double>(row_count);
  std::vector<sn::softmax_state<float>> states = std::vector<sn::softmax_state<float>>(row_count);
  sn::rng rng{1};
  std::vector<T> own_weight = std::vector<T>(p.weight, p.weight + (p.is_half() ? p.cols : 0));
  std::vector<sn::f16> mask{};
  std::vector<std::uint8_t> flags{};
  std::vector<std::uint32_t> words{};
  std::vector<int> history{};
  std::vector<T> prepared{};
  std::vector<T> spare{};

  template <class Element>
  Element* own(void* values, long count) {
    if constexpr (std::is_same_v<Element, double>) {
      return copies.emplace_back(static_cast<float*>(values), static_cast<float*>(values) + count)
          .data();
    } else {
      return static_cast<Element*>(values);
    }
  }

  // These two are made by the first call, which is not timed. The mask repeats a square's.
  sn::view<sn::f16> causal_mask() {
    for (auto i = static_cast<long>(mask.size()); i < p.size(); ++i)
      mask.emplace_back(i % p.cols <= i / p.cols % p.cols ? 0 : -HUGE_VALF);
    return {mask.data(), {p.groups, p.rows, p.cols}};
  }
  sn::view<std::uint8_t> keep() {
    for (auto i = static_cast<long>(flags.size()); i < p.size(); ++i)
      flags.push_back(p.other[i] > -2);
    return {flags.data(), {p.groups, p.rows, p.cols}};
  }

  sn::view<T> first(long k) const { return {y.data, {p.groups, p.rows, k}}; }
  sn::view<int> best(long k) {
    if (k > 50) indices.resize(row_count * static_cast<std::size_t>(k));
    return {indices.data(), {p.groups, p.rows, k}};
  }
  sn::view<T> odd() const { return {y.data, {p.groups, p.rows, p.cols - 1 + p.cols % 2}}; }
  sn::view<T> across(sn::view<T> v) const {
    return sn::along(v.data, {p.groups, p.rows, p.cols}, 1);
  }
  sn::view<T> last(sn::view<T> v) const {
    return sn::channels_last(v.data, p.groups, p.rows, p.cols);
  }
  // For samples x channels x 1.
  sn::view<T> by_sample(sn::view<T> v) const { return sn::rows(v.data, p.groups, p.rows); }
  sn::view<T> in_32_groups(sn::view<T> v) const {
    return sn::rows(v.data, 32 * p.groups, p.rows / 32);
  }
  sn::norm_options scaled() const { return {columns}; }
  sn::norm_options affine() const { return {columns, 0, sn::row(bias, p.cols)}; }
  sn::norm_options by_channel() const { return {channels, 0, sn::row(bias, p.rows)}; }
};

template <class T>
using table = std::map<std::string, void (*)(arrays<T>&)>;

#define KERNEL(name, ...)                   \
  {                                         \
    name, [](arrays<T>& a) { __VA_ARGS__; } \
  }

template <class T>
runner look_up(const table<T>& all, const std::string& kernel, const problem& p) {
  const auto found = all.find(kernel);
  if (found == all.end()) return nullptr;
  return [call = found->second, a = std::shared_ptr<arrays<T>>(new arrays<T>{p})] { call(*a); };
}

}  // namespace bench
