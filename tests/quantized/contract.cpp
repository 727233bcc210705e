// Every operator on 8-bit views: as x against its oracle, and as y against its call in float.
#include "../support/coded_calls.hpp"
#include "../support/modes.hpp"
#include "../support/stack.hpp"
#include "../support/suite.hpp"

using namespace test;

namespace {

// Each operator that `takes` codes has no fault_of(op, s, choose, description, watcher).
void expect_no_fault(bool (*takes)(const spec&), std::uint64_t cases, coded_call& fault_of) {
  expect_of_each([&](const spec& op) {
    for (std::uint64_t seed = 0; seed < cases && takes(op); ++seed) {
      chooser choose(~(seed * 1000 + op.name.size()));
      scenario s = any_in_float(op, choose);
      std::string description;
      std::atomic<bool> changed{false};
      footprint used;
      const watcher in_mode = watch_in(seed % 2 == 0 ? usual : next_mode(), changed);
      std::string fault = fault_of(op, s, choose, description, [&](const auto& call) {
        s.threads > 1 ? in_mode(call) : used.watch([&] { in_mode(call); });
      });
      if (changed) fault = "the mode was changed";
      if (!used.is_allowed()) fault = used.describe();
      if (fault.empty()) continue;
      UNSCOPED_INFO(fault << "; seed " << seed << "; " << description);
      return false;
    }
    return true;
  });
}

}  // namespace

TEST_CASE("an 8-bit x is read as its values", "[quantized]") {
  expect_no_fault(takes_codes_as_x, 16, read_as_codes);
}

TEST_CASE("an 8-bit y has the codes of the call in float", "[quantized]") {
  expect_no_fault(takes_codes_as_y, 32, write_as_codes);
}

TEST_CASE("an 8-bit view is overwritten in place", "[quantized]") {
  expect_no_fault(takes_codes_as_y, 16, overwrite_codes);
}

TEST_CASE("an operator that takes no 8-bit view refuses it by name", "[quantized]") {
  expect_of_each([](const spec& op) {
    chooser choose(1);
    const scenario s = plain(op, {1, 4, 32});
    const auto refuses = [&](bool as_x) {
      const shape size{1, 4, as_x ? 32 : width_of(op.output, 32)};
      const coded_array codes({}, size, layout::dense, 9, choose);
      const reals before = codes.values();
      try {
        run(on_views(op, as_x ? &codes : nullptr, as_x ? nullptr : &codes), s);
      } catch (const sn::error& error) {
        return std::strstr(error.what(), "quantized view") != nullptr && codes.values() == before;
      }
      return false;
    };
    return (takes_codes_as_x(op) || refuses(!op.is(edits))) &&
           (takes_codes_as_y(op) || op.is(indices_only) || refuses(false));
  });
}
