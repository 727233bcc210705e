// What the files of the contract suite share. An operator joins it with a spec in specs/.
#pragma once

#include "catch.hpp"
#include "scenario.hpp"

namespace test {

// Emulators set SOFTNORM_TEST_STRIDE to n, and run every nth case of each series.
inline int64_t stride() {
  const char* given = std::getenv("SOFTNORM_TEST_STRIDE");
  return given != nullptr ? std::max(1L, std::strtol(given, nullptr, 10)) : 1;
}

// Expects holds(op) of each operator that the stride selects and that has none of the traits.
inline void expect_of_each(const std::function<bool(const spec&)>& holds, unsigned unless = 0) {
  static int64_t turn = 0;
  for (const spec& op : all_specs()) {
    if ((op.traits & unless) != 0 || ++turn % stride() != 0) continue;
    INFO(op.name);
    CHECK(holds(op));
  }
}

}  // namespace test
