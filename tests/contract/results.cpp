// Every operator against its oracle, and again in an unusual floating-point mode.
#include "../support/modes.hpp"
#include "../support/suite.hpp"

using namespace test;

namespace {

// Empty if the call gives the same bits in the next unusual mode, and leaves that as it was.
std::string fault_in_next_mode(const spec& op, const scenario& s, const outcome& usually) {
  const control mode = next_mode();
  std::atomic<bool> changed{false};
  if (same_bits(run(op, s, watch_in(mode, changed)), usually) && !changed) return "";
  return op.name + (changed ? " changes the mode " : " has other bits in the mode ") +
         std::to_string(mode) + "; " + s.describe();
}

// Runs series(op, check) for each operator, where check(make) holds one call to the contract.
template <class Series>
void for_each_operator(const Series& series) {
  int64_t turn = 0;
  int64_t rows_judged = 0;
  for (const spec& op : all_specs()) {
    std::string fault;
    int64_t judged = 0;
    int64_t declined = 0;
    series(op, [&](const std::function<scenario()>& make) {
      if (!fault.empty() || ++turn % stride() != 0) return;
      const scenario s = make();
      // A sum of halves is often a tie, and Bochs rounds those to f16 away from zero.
      if (std::getenv("SOFTNORM_TEST_ON_BOCHS") != nullptr && s.sum_type == f16 &&
          op.is(writes_sum))
        return;
      const outcome got = run(op, s);
      const verdict v = judge(op, s, got);
      fault = v.fault.empty() ? fault_in_next_mode(op, s, got) : v.fault;
      judged += v.rows_judged;
      declined += v.rows_declined;
    });
    INFO(fault);
    CHECK(fault.empty());
    rows_judged += judged;
    // An oracle may decline a row whose answer hangs on a rounding, but only a few of them.
    INFO(op.name << " was judged on " << judged << " rows, and not on " << declined);
    if (stride() == 1 && fault.empty())
      CHECK(declined * (op.is(needs_moderate) ? 3 : 100) <= judged * 2);
  }
  CHECK(rows_judged > 0);
}

real& element(scenario& s, int64_t row, int64_t col) {
  return s.x.at(static_cast<std::size_t>(row * s.size.cols + col));
}

}  // namespace

TEST_CASE("every length through three unrolled blocks, against a guard page", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    for (int64_t cols = op.is(needs_column) ? 1 : 0; cols <= 200; ++cols) {
      for (const format type : {f32, cols <= 100 ? f64 : bf16, f16}) {
        if (type == f16 && cols > 40) continue;
        check([&] {
          scenario s =
              plain(op, {1, 2, cols}, type, values::normal, static_cast<std::uint64_t>(cols));
          s.statistics = true;
          return s;
        });
        if (cols > 130 || type != f32) continue;
        check([&] {
          scenario s = plain(op, {1, 2, cols});
          s.offset = 0;
          s.in_place = op.output == width::row;
          return s;
        });
      }
    }
  });
}

TEST_CASE("long rows", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    check([&] { return plain(op, {1, 2, 4096}, f32, values::flat); });
    check([&] { return plain(op, {1, 4, 1003}, f64); });
    check([&] { return plain(op, {1, 2, 4097}, bf16); });
    check([&] { return plain(op, {1, 2, 9000}, f32, values::ties); });
    check([&] { return plain(op, {1, 2, 9001}, f32, values::rising); });
    check([&] { return plain(op, {1, 2, 16500}, f64); });
    check([&] { return plain(op, {1, 2, 33002}, f32); });
  });
}

TEST_CASE("each special value in each lane", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    for (const format type : {f32, f64}) {
      for (const real special : {test::nan, -test::nan, inf, -inf, -type.largest()}) {
        check([&] {
          // Row i has it in column i: one unrolled block of the widest backend, and a tail.
          const int64_t side = type == f32 ? 70 : 38;
          scenario s = plain(op, {1, side, side}, type);
          for (int64_t i = 0; i < side; ++i) s.x[static_cast<std::size_t>(i * side + i)] = special;
          return s;
        });
      }
    }
  });
}

TEST_CASE("seeded random shapes, types, layouts, values and options", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    for (std::uint64_t seed = 0; seed < 150; ++seed) {
      check([&] {
        chooser choose(seed * 1000 + op.name.size());
        return arbitrary(op, choose, seed % 10 == 0 ? 6000 : 600);
      });
    }
  });
}

TEST_CASE("two special values, in one block and far apart", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    const std::pair<real, real> pairs[] = {
        {inf, test::nan}, {test::nan, inf}, {inf, inf}, {-inf, test::nan}};
    // Blocks are of 256 or 512 values, and segments of 16,384.
    const std::array<int64_t, 3> places[] = {
        {40, 3, 37}, {1100, 0, 600}, {1100, 600, 1099}, {16500, 700, 16499}};
    for (const auto& place : places) {
      for (const format type : {f32, f64}) {
        const int64_t rows = place[0] > 2000 ? 2 : 4;
        if (rows == 2 && type == f64) continue;
        check([&] {
          scenario s = plain(op, {1, rows, place[0]}, type);
          for (int64_t row = 0; row < rows; ++row) {
            element(s, row, 1) = -inf;
            element(s, row, place[1]) = pairs[row].first;
            element(s, row, place[2]) = pairs[row].second;
          }
          s.statistics = true;
          return s;
        });
      }
    }
  });
}

TEST_CASE("many rows along another axis", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    std::uint64_t seed = 0;
    // Stripes that are full and not, and that stay on the stack and do not.
    for (const shape size :
         {shape{2, 18, 5}, shape{1, 262, 7}, shape{1, 70, 67}, shape{1, 20, 270}}) {
      for (const format type : {f32, f64}) {
        ++seed;
        check([&] {
          scenario s = plain(op, size, type, seed % 3 == 0 ? values::offset : values::normal, seed);
          s.x_layout = s.y_layout = layout::across;
          s.statistics = seed % 4 >= 2;
          if (!op.is(sampler)) s.scales = {0.7};
          const real specials[] = {inf, test::nan};
          if (size.rows > 200) element(s, 140, 2) = specials[seed % 2];
          return s;
        });
      }
    }
  });
}

TEST_CASE("many groups side by side", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    std::uint64_t seed = 0;
    for (const layout order : {layout::column_major, layout::groups_last}) {
      for (const shape size : {shape{16, 2, 3}, shape{37, 4, 21}, shape{17, 18, 5}}) {
        for (const format type : {f32, f64, bf16}) {
          ++seed;
          check([&] {
            scenario s = plain(op, size, type, values::normal, seed);
            s.x_layout = order;
            s.y_layout = seed % 4 == 0 ? layout::dense : order;
            s.statistics = seed % 2 == 0;
            return s;
          });
        }
      }
    }
  });
}

TEST_CASE("one special row among ordinary ones, in each register", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    for (const layout order : {layout::across, layout::dense}) {
      for (const format type : {f32, f64}) {
        check([&] {
          // Group g has it in row 9 g, so that the lane moves along too.
          const int64_t groups = type == f32 && order == layout::across ? 15 : 8;
          scenario s = plain(op, {groups, 9 * groups + groups % 2, 2}, type);
          s.x_layout = s.y_layout = order;
          for (int64_t g = 0; g < groups; ++g) {
            const int64_t row = g * s.size.rows + 9 * g;
            element(s, row, 0) = g % 2 == 0 ? -inf : inf;
            element(s, row, 1) = -inf;
          }
          return s;
        });
      }
    }
  });
}

TEST_CASE("one peak over a plateau, whose errors add up", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    for (const format type : {f32, f64}) {
      check([&] {
        const real heights[] = {0.4L, 2.3L, 5.1L, 7.3L};
        scenario s = plain(op, {1, 4, 1500}, type);
        for (int64_t row = 0; row < 4; ++row) {
          std::fill_n(&element(s, row, 0), 1500, type.round(0.37L - heights[row]));
          element(s, row, 99) = type.round(0.37L);
        }
        return s;
      });
    }
  });
}

TEST_CASE("extreme values against extreme parameters", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    std::uint64_t seed = 0;
    for (const values kind : {values::normal, values::huge, values::tiny, values::subnormal,
                              values::scattered, values::constant}) {
      for (int turn = 0; turn < 40; ++turn) {
        ++seed;
        check([&] {
          chooser choose(~seed);
          scenario s = plain(op, {1, 4, turn % 5 == 0 ? 37 : 2 + turn % 3},
                             turn % 2 == 0 ? f32 : f64, kind, seed);
          if (turn % 8 >= 6) s.x_layout = s.y_layout = layout::across;
          s.statistics = true;
          make_extreme(op, s, choose);
          return s;
        });
      }
    }
  });
}
