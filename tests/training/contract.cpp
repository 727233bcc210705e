// Every backward pass and loss against its oracle, against central differences, and on threads.
#include "../support/modes.hpp"
#include "../support/stack.hpp"
#include "../support/suite.hpp"
#include "step.hpp"

namespace test::training {
namespace {

// Runs fault(op, choose, turn) so many times for each operator, and expects it to be empty.
void expect_no_fault(int turns,
                     const std::function<std::string(const spec&, chooser&, int)>& fault) {
  int64_t counted = 0;
  for (const spec& op : all_specs()) {
    std::string found;
    for (int turn = 0; turn < turns && found.empty(); ++turn) {
      chooser choose(static_cast<std::uint64_t>(turn) * 1000 + op.name.size());
      if (++counted % stride() == 0) found = fault(op, choose, turn);
    }
    INFO(op.name << ": " << found);
    CHECK(found.empty());
  }
}

std::string fault_in_any_mode(const spec& op, const step& s) {
  footprint used;
  std::atomic<bool> changed{false};
  const watcher in_mode = watch_in(next_mode(), changed);
  const results got = run(op, s, [&](const auto& call) { used.watch(call); });
  std::string fault = fault_of(op, s, got);
  if (!used.is_allowed()) fault = used.describe();
  if (!same_bits(run(op, s, in_mode), got) || changed) fault = "the floating-point mode matters";
  return fault.empty() ? fault : fault + "; " + s.describe();
}

// The loss, or the sum of dy y over the live positions.
real objective(const spec& op, const step& s) {
  const results got = run(op, s);
  reals terms{got.loss};
  for (int64_t i = 0; i < s.size.size() && op.kind != family::loss; ++i) {
    if (s.is_live(i)) terms.push_back(s.dy.begin()[i] * got.y.begin()[i]);
    if (op.is(adds_other)) terms.push_back(s.other.begin()[i] * s.x.begin()[i]);
  }
  for (int64_t row = 0; row < s.row_count() && op.is(reduces); ++row) {
    const real reduced = got.logsumexp.begin()[row];
    if (reduced > -inf) terms.push_back(s.other.begin()[row * s.size.cols] * reduced);
  }
  return sum(terms);
}

}  // namespace

TEST_CASE("gradients at every length", "[training]") {
  expect_no_fault(140, [](const spec& op, chooser& choose, int turn) {
    const format types[] = {f32, f32, f32, f64, f64, f16, bf16};
    const shape size{1 + choose.below(2), 1 + choose.below(turn < 40 ? 20 : 4), 1 + turn};
    return fault_in_any_mode(op, any_step(op, size, choose.among(types), choose));
  });
}

TEST_CASE("gradients of long rows", "[training]") {
  expect_no_fault(4, [](const spec& op, chooser& choose, int turn) {
    const format types[] = {f32, f64, bf16, f32};
    const int64_t lengths[] = {4100, 2100, 4500, 17000};
    return fault_in_any_mode(op, any_step(op, {1, 2, lengths[turn]}, types[turn], choose));
  });
}

TEST_CASE("gradients of many groups side by side", "[training]") {
  expect_no_fault(12, [](const spec& op, chooser& choose, int turn) {
    const format types[] = {f32, f32, f64, bf16};
    const shape sizes[] = {{16, 2, 3}, {37, 4, 21}, {17, 18, 5}};
    step s = any_step(op, sizes[turn % 3], choose.among(types), choose);
    s.order = turn % 2 == 0 ? layout::column_major : layout::groups_last;
    if (s.in_place || turn < 6) s.dx_order = s.order;
    return fault_in_any_mode(op, s);
  });
}

TEST_CASE("true derivatives agree with central differences, and the others do not", "[training]") {
  expect_no_fault(6, [](const spec& op, chooser& choose, int /*turn*/) -> std::string {
    step s = any_step(op, {2, 4, 7}, f64, choose);
    s.accumulate = false;
    s.totals |= op.kind != family::loss;
    s.has_sums = true;
    const results got = run(op, s);
    real worst = 0;
    const auto nudge = [&](auto& value, real gradient) {
      constexpr double reach = 0x1p-20;
      const auto before = value;
      value = before + reach;
      const real above = objective(op, s);
      value = before - reach;
      const real difference = (above - objective(op, s)) / (2 * reach);
      value = before;
      const real error = std::abs(difference - gradient) / std::max(1.0L, std::abs(gradient));
      worst = error <= worst ? worst : error;
    };
    for (int64_t i = 0; i < s.size.size(); ++i) {
      if (s.is_live(i)) nudge(s.x.begin()[i], got.dx.begin()[i]);
    }
    for (std::size_t i = 0; i < s.weight.size() && op.kind != family::loss; ++i)
      nudge(s.weight[i], got.dweight[i]);
    for (std::size_t i = 0; i < got.dother.size(); ++i) nudge(s.other[i], got.dother[i]);
    for (std::size_t i = 0; i < got.dv.size(); ++i) nudge(s.extra[i], got.dv[i]);
    for (std::size_t i = 0; i < op.p.size(); ++i) nudge(s.p[i], got.dp[i][0]);
    if (op.is(not_a_derivative) ? worst > 1e-4 : worst < 1e-6) return "";
    return "off by " + std::to_string(static_cast<double>(worst)) + "; " + s.describe();
  });
}

TEST_CASE("sums over rows do not drift, and have the same bits on any threads",
          "[training][threads]") {
  expect_no_fault(2, [](const spec& op, chooser& choose, int turn) {
    step s = any_step(op, turn == 0 ? shape{3, 500, 45} : shape{1, 2, 66000}, f32, choose);
    s.has_sums = s.totals = true;
    const results serial = run(op, s);
    std::string fault = turn == 0 ? fault_of(op, s, serial) : "";
    for (const int workers : {2, 5}) {
      s.threads = workers;
      if (!same_bits(run(op, s), serial))
        fault = "other bits on " + std::to_string(workers) + " threads";
    }
    return fault.empty() ? fault : fault + "; " + s.describe();
  });
}

TEST_CASE("a team shares the rows of a backward pass, unless it sums over them",
          "[training][threads]") {
  expect_no_fault(4, [](const spec& op, chooser& choose, int turn) -> std::string {
    step s = any_step(op, {2, 9, 21}, f32, choose);
    s.has_sums = s.totals = turn % 2 == 0;
    const results alone = run(op, s);
    const bool has_weight = op.kind != family::scores && !op.is(by_channel);
    const bool refuses =
        op.kind == family::loss || op.is(by_group) || (s.has_sums && (has_weight || !op.p.empty()));
    s.team = 3;
    try {
      return same_bits(run(op, s), alone) && !refuses ? "" : "the team's result is wrong";
    } catch (const sn::error& error) {
      return refuses && std::strstr(error.what(), "team_member") != nullptr ? "" : error.what();
    }
  });
}

}  // namespace test::training
