// A learned number that each head has gets the sum of the gradients of that head's rows.
#include <softnorm/training.hpp>

#include "../support/refusals.hpp"
#include "../support/threads.hpp"

using namespace test;

namespace {

struct learned_by_head {
  int64_t samples, heads, rows, cols;
  int64_t groups = samples * heads;
  floats x = ramp(static_cast<std::size_t>(groups * rows * cols), 2);
  floats y = x;
  floats dy = floats(x.rbegin(), x.rend());
  floats dx = x;
  floats s = ramp(static_cast<std::size_t>(heads));
  floats b = ramp(static_cast<std::size_t>(groups), 0.5);
  floats logsumexp = floats(static_cast<std::size_t>(groups * rows));

  sn::view<float> of(floats& values) const { return {values.data(), {groups, rows, cols}}; }

  void backward(const sn::output_view& ds, const sn::output_view& db, const sn::output_view& dsink,
                const sn::executor& workers = {}, bool accumulate = false) {
    sn::ssmax_biased(of(x), of(y), sn::repeating(s), sn::per_group(b),
                     {1, 0, {}, 1, {}, {}, 0.5, logsumexp});
    sn::gradient_options o;
    o.accumulate = accumulate;
    o.sink = 0.5;
    o.logsumexp = sn::per_row(logsumexp);
    o.dsink = dsink;
    o.ds = ds;
    o.db = db;
    o.executor = workers;
    sn::ssmax_biased_backward(of(x), of(y), of(dy), of(dx), sn::repeating(s), sn::per_group(b), o);
  }

  // Each of `sums` must be `times` the sum of its rows, which were rounded.
  void check_sums(const floats& sums, const floats& by_row, real times = 1) const {
    reals want(sums.size());
    reals size(sums.size());
    for (std::size_t row = 0; row < by_row.size(); ++row) {
      const std::size_t entry = row / static_cast<std::size_t>(rows) % sums.size();
      want[entry] += times * by_row[row];
      size[entry] += times * std::abs(by_row[row]);
    }
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < sums.size(); ++i)
      wrong += !(std::abs(sums[i] - want[i]) <= 0x1p-22L * size[i]);
    CHECK(wrong == 0);
  }
};

}  // namespace

TEST_CASE("the gradient of a value for each head or group is a sum for each, on any threads") {
  // A chunk has many heads, a few, or a part of one.
  const int64_t shapes[][4] = {{2, 3, 1, 5},    {1, 4, 3, 17},    {5, 1, 2, 9},     {3, 700, 1, 40},
                               {3, 11, 7, 300}, {3, 2, 50, 4000}, {2, 2, 1, 70000}, {2, 3, 0, 4}};
  for (const auto& [samples, heads, rows, cols] : shapes) {
    learned_by_head p{samples, heads, rows, cols};
    std::vector<floats> by_row(3, p.logsumexp);
    p.backward(by_row[0], by_row[1], by_row[2]);
    const floats dx = p.dx;

    floats ds(p.s.size(), 42);
    floats db(p.b.size(), 42);
    floats dsink{42};
    p.backward(ds, db, dsink);
    p.check_sums(ds, by_row[0]);
    p.check_sums(db, by_row[1]);
    p.check_sums(dsink, by_row[2]);
    CHECK(p.dx == dx);

    const std::vector<floats> alone{ds, db, dsink};
    p.backward(sn::repeating(ds), db, dsink, threads(5));
    CHECK(std::vector<floats>{ds, db, dsink} == alone);

    floats dsinks(p.s.size());
    p.backward(ds, {}, sn::repeating(dsinks), threads(2), true);
    p.check_sums(ds, by_row[0], 2);
    p.check_sums(dsinks, by_row[2]);
  }
}

TEST_CASE_METHOD(fixture, "a gradient for each head must match the heads") {
  learned_by_head p{3, 2, 2, 4};
  const auto four = sn::row(y.data(), 4);
  REFUSES("ds is 1 x 1 x 3, but must be 6 x 2 x 1", p.backward(few, {}, {}));
  REFUSES("ds repeats 4 entries", p.backward(sn::repeating(four), {}, {}));
  REFUSES("one number of heads, but have 3 and 2",
          p.backward(sn::row(y.data(), 2), {}, sn::repeating(few)));
  REFUSES("team_member", p.backward(sn::row(y.data(), 2), {}, {}, sn::team_member(0, 2)));
}
