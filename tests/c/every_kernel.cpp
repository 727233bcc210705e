// Every kernel through the C interface, which also holds the reference to the options that it
// lists.
#include <cstring>

#include "../support/suite.hpp"
#include "any_call.hpp"

using namespace test;

namespace {

template <class T>
reals numbers_in(const std::vector<char>& bytes) {
  std::vector<T> numbers(bytes.size() / sizeof(T));
  if (!bytes.empty()) std::memcpy(numbers.data(), bytes.data(), bytes.size());
  return {numbers.begin(), numbers.end()};
}

// `of_heads` starts with its sums, and `of_groups` has their terms. Each is empty if it is all 0.
bool are_sums_by_head(reals of_heads, reals of_groups) {
  const std::size_t count = std::max(of_heads.size(), of_groups.size());
  of_heads.resize(count);
  of_groups.resize(count);
  const std::size_t period = count / c::folded_samples;
  real size = 0;
  for (const real term : of_groups) size += std::abs(term);
  if (!std::isfinite(size)) return true;  // as where a made-up y has weight on a masked score
  // A head has a sum for each element of a group, or for a row value one sum of all its rows.
  for (const std::size_t run : {std::size_t{1}, period / c::folded_heads}) {
    reals left = of_heads;
    for (std::size_t i = 0; i < count; ++i) left[i % period / run] -= of_groups[i];
    if (std::all_of(left.begin(), left.end(), [&](real v) { return std::abs(v) <= 1e-6 * size; }))
      return true;
  }
  return false;
}

// The name of an output in which the two calls differ, or nothing.
std::string difference(c::outcome repeating, c::outcome written_out) {
  const auto numbers = repeating.in_double ? numbers_in<double> : numbers_in<float>;
  for (const auto& each : written_out.written) repeating.written.try_emplace(each.first);
  for (const auto& [name, got] : repeating.written) {
    const std::vector<char>& want = written_out.written[name];
    if (c::is_summed_by_head(name) ? !are_sums_by_head(numbers(got), numbers(want))
                                   : got != want && name != "work")
      return name;
  }
  return "";
}

// A gradient that repeats is smaller, and so is the scratch for its sums.
bool needs_less_work(const c::kernel& kernel, const c::outcome& repeating,
                     const c::outcome& written_out) {
  const auto bytes = [](const c::outcome& call) {
    return numbers_in<std::size_t>(call.written.at("result")).front();
  };
  return std::string(kernel.name) == "softnorm_attention_backward_work_size" &&
         bytes(repeating) < bytes(written_out);
}

}  // namespace

TEST_CASE(
    "each kernel runs through C with each option that it lists, or refuses and writes nothing",
    "[c]") {
  int64_t counted = 0;
  for (const c::kernel& kernel : c::all_kernels()) {
    if (++counted % stride() != 0) continue;
    std::set<std::string> unseen(kernel.accepted.begin(), kernel.accepted.end());
    unseen.insert({"a call in float", "a call in double", "a refusal"});
    std::string fault;
    std::uint64_t seed = 0;
    for (; fault.empty() && seed < (unseen.empty() ? 400U : 40000U); ++seed) {
      chooser choose(seed);
      const c::outcome got = c::call_somehow(kernel, choose);
      fault = got.fault;
      unseen.erase(!got.succeeded  ? "a refusal"
                   : got.in_double ? "a call in double"
                                   : "a call in float");
      for (const std::string& option : got.options) {
        if (got.succeeded) unseen.erase(option);
      }
    }
    INFO(kernel.name << ", seed " << seed - 1 << "; " << softnorm_last_error());
    CHECK(fault == std::string());
    CHECK(unseen == std::set<std::string>());
  }
}

TEST_CASE("each kernel takes an empty array whose strides are 0 as it does a dense one", "[c]") {
  for (const c::kernel& kernel : c::all_kernels()) {
    std::string fault;
    int accepted = 0;
    for (std::uint64_t seed = 0; fault.empty() && seed < (accepted == 0 ? 30000U : 150U); ++seed) {
      int64_t shape::*const dimensions[] = {&shape::groups, &shape::rows, &shape::cols};
      const auto call = [&](bool zero_strides) {
        chooser choose(seed);
        return c::call_somehow(kernel, choose, {dimensions[seed % 3], zero_strides});
      };
      const bool dense_succeeded = call(false).succeeded;
      const c::outcome got = call(true);
      accepted += got.succeeded ? 1 : 0;
      fault = dense_succeeded && !got.succeeded ? softnorm_last_error() : got.fault;
      if (!fault.empty()) fault += ", with the seed " + std::to_string(seed);
    }
    INFO(kernel.name);
    CHECK(fault == std::string());
    CHECK(accepted > 0);
  }
}

TEST_CASE("each kernel takes what repeats as it does the same written out", "[c]") {
  int64_t counted = 0;
  int64_t compared = 0;
  for (const c::kernel& kernel : c::all_kernels()) {
    if (++counted % stride() != 0) continue;
    std::string fault;
    int accepted = 0;
    for (std::uint64_t seed = 0; fault.empty() && seed < 150 && accepted < 25; ++seed) {
      const auto call = [&](c::folding fold) {
        chooser choose(seed);
        return c::call_somehow(kernel, choose, {}, fold);
      };
      const c::outcome want = call(c::folding::written_out);
      if (!want.succeeded) continue;
      ++accepted;
      const c::outcome got = call(c::folding::repeating);
      fault = got.succeeded ? difference(got, want) : softnorm_last_error();
      if (fault == "result" && needs_less_work(kernel, got, want)) fault.clear();
      if (!fault.empty()) fault += ", with the seed " + std::to_string(seed);
    }
    compared += accepted;
    INFO(kernel.name);
    CHECK(fault == std::string());
  }
  CHECK(compared > 0);
}
