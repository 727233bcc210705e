// The channel norms with few positions or few channels, whose rows are joined into longer ones.
#include "../support/stack.hpp"
#include "../support/suite.hpp"

using namespace test;

namespace {

std::string fault_on(const spec& op, scenario s) {
  footprint used;
  const outcome got = run(op, s, [&](const auto& call) { used.watch(call); });
  std::string fault = judge(op, s, got).fault;
  if (!used.is_allowed()) fault = used.describe();
  s.threads = 3;
  s.in_place = true;
  return same_bits(run(op, s), got) ? fault : "other bits in place on threads; " + s.describe();
}

}  // namespace

TEST_CASE("the channel norms with few positions or few channels", "[contract]") {
  // Groups that share a table and that outgrow it, and joined rows with a shorter last one.
  const std::pair<shape, layout> cases[] = {
      {{19, 44, 1}, layout::dense},  {{3, 1100, 1}, layout::dense}, {{5, 210, 5}, layout::dense},
      {{203, 2, 1}, layout::dense},  {{141, 4, 3}, layout::dense},  {{4, 12, 49}, layout::dense},
      {{3, 300, 2}, layout::across}, {{2, 6, 331}, layout::across}};
  const format types[] = {f32, f64, f32, bf16, f32};
  std::uint64_t turn = 0;
  for (const spec& op : all_specs()) {
    for (const auto& [size, order] : cases) {
      if (op.kind != family::channels || static_cast<int64_t>(++turn) % stride() != 0) continue;
      chooser choose(turn);
      const format type = types[turn % 5];
      scenario s = plain(op, size, type, turn % 3 == 0 ? values::offset : values::normal, turn);
      s.x_layout = s.y_layout = order;
      s.weight = make_operand(values::normal, {1, size.rows, 1}, type, choose);
      s.bias = make_operand(values::normal, {1, size.rows, 1}, type, choose);
      s.statistics = true;
      if (turn % 7 == 0) s.x[1] = inf;
      INFO(op.name);
      CHECK(fault_on(op, s) == std::string());
    }
  }
}
