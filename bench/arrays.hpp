// A problem's arrays as softnorm takes them, and tables of calls on those.
#pragma once

#include <map>
#include <memory>
#include <softnorm/softnorm.hpp>

#include "problem.hpp"

namespace bench {

namespace sn = softnorm;

template <class T>
struct arrays {
  problem p;
  sn::view<T> x{static_cast<T*>(p.x), {p.groups, p.rows, p.cols}};
  sn::view<T> y{static_cast<T*>(p.y), {p.groups, p.rows, p.cols}};
  sn::view<float> other{p.other, {p.groups, p.rows, p.cols}};
  sn::view<float> columns = sn::row(p.weight, p.cols);
  sn::view<float> channels = sn::row(p.weight, p.rows);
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
  std::vector<float> prepared{};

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
  sn::norm_options scaled() const { return {columns}; }
  sn::norm_options affine() const { return {columns, 0, sn::row(p.bias, p.cols)}; }
  sn::norm_options by_channel() const { return {channels, 0, sn::row(p.bias, p.rows)}; }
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
  return [call = found->second, a = std::make_shared<arrays<T>>(arrays<T>{p})] { call(*a); };
}

}  // namespace bench
