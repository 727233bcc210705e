// Every operator on 8-bit views: as x against its oracle, and as y against its call in float.
#include "support/codes.hpp"
#include "support/modes.hpp"
#include "support/stack.hpp"
#include "support/suite.hpp"

using namespace test;

namespace {

bool takes_codes_as_x(const spec& op) {
  return op.kind != family::channels && !op.is(edits) && op.name != "speculative_sample";
}

bool takes_codes_as_y(const spec& op) {
  return takes_codes_as_x(op) && op.output == width::row && !op.is(indices_only);
}

// `op` with a view in the place of x, of y, or of both.
spec on_views(spec op, const coded_array* x, const coded_array* y) {
  const auto view = [](const coded_array* codes) {
    return codes != nullptr ? std::optional(codes->view()) : std::nullopt;
  };
  op.call = [call = op.call, in = view(x), out = view(y)](arguments& a) {
    if (in) a.x = *in;
    if (out) a.y = *out;
    call(a);
  };
  return op;
}

// Any scenario in float. Now and then its rows suit Q8_0, or are longer than the stack holds.
scenario any_in_float(const spec& op, chooser& choose) {
  const int64_t lengths[] = {32, 64, 96, 4096, 4160, 8500, 17024};
  scenario s = plain(op, {1, 2, choose.among(lengths)});
  if (choose.one_in(4)) {
    s.range = op.is(no_range) || choose.one_in(2) ? span::whole : span::between;
    s.range_first = choose.below(s.size.cols);
    s.range_second = choose.below(s.size.cols);
    s.threads = 1 + static_cast<int>(choose.below(3));
    return s;
  }
  do {
    s = arbitrary(op, choose, 700);
  } while (s.x_type == f64);
  s.x_type = s.y_type = f32;
  s.in_place = false;
  return s;
}

coded_array any_codes(const scenario& s, layout order, real reach, chooser& choose,
                      std::string& description) {
  const coding how =
      any_coding(s.size.groups == 1 || s.size.cols % 32 != 0 ? s.size.cols : 0, choose);
  description = how.describe() + "; " + s.describe();
  return {how, s.size, order, reach, choose};
}

// Each operator that `takes` codes has no fault_of(op, s, choose, description, watcher).
template <class Fault>
void expect_no_fault(bool (*takes)(const spec&), std::uint64_t cases, const Fault& fault_of) {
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
  expect_no_fault(takes_codes_as_x, 16,
                  [](const spec& op, scenario& s, chooser& choose, std::string& description,
                     const watcher& watch) {
                    const coded_array x = any_codes(s, s.x_layout, 9, choose, description);
                    s.x = x.values();
                    const outcome got = run(on_views(op, &x, nullptr), s, watch);
                    return same_bits(x.values(), s.x) ? judge(op, s, got).fault : "x was changed";
                  });
}

TEST_CASE("an 8-bit y has the codes of the call in float", "[quantized]") {
  expect_no_fault(takes_codes_as_y, 32,
                  [](const spec& op, scenario& s, chooser& choose, std::string& description,
                     const watcher& watch) {
                    outcome wanted = run(op, s);
                    const real reach = std::clamp<real>(largest_size(wanted.y), 1e-20, 1e20);
                    const coded_array y = any_codes(s, s.y_layout, reach, choose, description);
                    const outcome got = run(on_views(op, nullptr, &y), s, watch);
                    const std::string fault = y.fault_as_output(wanted.y);
                    wanted.y = got.y;
                    return same_bits(got, wanted) ? fault : "another output differs";
                  });
}

TEST_CASE("an 8-bit view is overwritten in place", "[quantized]") {
  expect_no_fault(takes_codes_as_y, 16,
                  [](const spec& op, scenario& s, chooser& choose, std::string& description,
                     const watcher& watch) {
                    const coded_array both = any_codes(s, s.x_layout, 3, choose, description);
                    s.x = both.values();
                    const outcome wanted = run(op, s);
                    run(on_views(op, &both, &both), s, watch);
                    return both.fault_as_output(wanted.y);
                  });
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
