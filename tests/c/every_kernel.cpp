// Every kernel through the C interface, which also holds the reference to the options that it
// lists.
#include "../support/suite.hpp"
#include "any_call.hpp"

using namespace test;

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
