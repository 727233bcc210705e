// WCDAS's logits against their definition. The contract's suite has their gradient.
#include <softnorm/training.hpp>

#include "../support/checks.hpp"
#include "../support/scenario.hpp"
#include "bounds.hpp"

using namespace test;

TEST_CASE("WCDAS's logits keep their bound", "[training]") {
  const format types[] = {f32, f64, f16, bf16};
  const layout layouts[] = {layout::dense, layout::padded, layout::strided, layout::across};
  for (int64_t turn = 0; turn < 140; ++turn) {
    chooser choose(static_cast<std::uint64_t>(turn));
    const shape size{1 + choose.below(2), 1 + choose.below(20), 1 + turn};
    const format type = choose.among(types);
    // Many cosines are near 1 or -1, and near 1 the divisor is small.
    const reals cosines = each(make_values(values::normal, size.size(), type, choose),
                               [&](real v) { return type.round(std::tanh(v)); });
    const reals concentrations = make_values(values::normal, size.cols, type, choose);
    array x(type, size, choose.among(layouts));
    array y(type, size, choose.among(layouts));
    array w(type, {1, 1, size.cols});
    x.assign(cosines);
    w.assign(concentrations);
    sn::wcdas_logits(sn::input_view(x.erased()), w.erased(), sn::output_view(y.erased()));

    const trackeds want = each_of(cosines.size(), [&](std::size_t i) {
      const tracked rho = sigmoid(concentrations[i % concentrations.size()]);
      return (1 - rho * rho) / (2 * std::acos(-1.0L) * (1 + rho * rho - 2 * rho * cosines[i]));
    });
    INFO(size.cols << " classes of " << type.name);
    CHECK(worst_share(y.values(), want, type == f64 ? f64 : f32, type) <= 1);
    CHECK(y.gaps_are_intact());
  }
}
