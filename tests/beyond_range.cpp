// Results that the compute type holds, though a step on the way to them does not fit it.
#include "support/checks.hpp"

using namespace test;

namespace {

// Its square overflows, and that of its reciprocal underflows.
template <class T>
constexpr T huge = T(sizeof(T) == 4 ? 0x1p90 : 0x1p600);

}  // namespace

TEMPLATE_TEST_CASE("x silu(gate) may overflow or underflow before its norm", "", float, double) {
  using T = TestType;
  const T h = huge<T>;
  // silu(g) is g for the large gates, and g / 2 for the small ones.
  std::vector<T> x{3 * h, -4 * h, 3, -4, 3 / h, -4 / h};
  const std::vector<T> gate{h, h, 64, 64, 1 / h, 1 / h};
  std::vector<T> inv_std(3);
  sn::norm_options o;
  o.inv_std = inv_std;
  const auto rows = sn::rows(x.data(), 3, 2);
  sn::gated_rms_norm(rows, sn::rows(gate.data(), 3, 2), rows, sn::gating::before_norm, 0, o);
  const real unit = 1 / std::sqrt(12.5L);
  CHECK_CLOSE(x, {3 * unit, -4 * unit, 3 * unit, -4 * unit, 3 * unit, -4 * unit});
  CHECK_CLOSE(inv_std, {0, unit / 64, inf});
}

TEMPLATE_TEST_CASE("deep_norm's sum may overflow", "", float, double) {
  using T = TestType;
  const T most = std::numeric_limits<T>::max();
  const std::vector<T> x{most, 0, most, most};
  std::vector<T> y(4);
  std::vector<T> mean(2);
  sn::norm_options o;
  o.mean = mean;
  const auto rows = sn::rows(x.data(), 2, 2);
  sn::deep_norm(rows, rows, sn::rows(y.data(), 2, 2), 1, 1e-5, o);
  CHECK_CLOSE(y, {1, -1, 0, 0});
  CHECK_CLOSE(mean, {most, inf});
}

TEMPLATE_TEST_CASE("linear attention's divisor may overflow", "", float, double) {
  using T = TestType;
  const T h = huge<T>;
  const std::vector<T> features{h, h};
  const std::vector<T> key_sum{3 * h, h};
  for (const auto rule :
       {sn::linear_rule::plus_eps, sn::linear_rule::at_least_eps, sn::linear_rule::performer}) {
    std::vector<T> y{4 * h, -2 * h};
    sn::finish_linear_attention(y, features, key_sum, y, rule, 1e-6);
    CHECK_CLOSE(y, {1 / h, -0.5L / h});
  }
}

TEMPLATE_TEST_CASE("sinkhorn takes +inf as a score that grows", "", float, double) {
  using T = TestType;
  const auto sinkhorn = [](std::vector<T> x, int half_steps) {
    std::vector<T> work(6);
    const auto rows = sn::rows(x.data(), 3, 3);
    sn::sinkhorn(rows, rows, work, half_steps);
    return x;
  };
  const T m = infinite;
  CHECK_CLOSE(sinkhorn({m, 1, m, 0, 0, 0, 5, m, 5}, 1),
              {0.5, 0, 0.5, 1 / 3.0, 1 / 3.0, 1 / 3.0, 0, 1, 0}, 0, 1e-6);
  // In the first, no row gives the last column any weight until the columns are normalized.
  for (const std::vector<T>& x :
       {std::vector<T>{m, 1, 2, m, m, 0, 3, m, -1}, std::vector<T>{m, 1, 2, 0, 1, -m, 3, m, m}}) {
    std::vector<double> large(x.begin(), x.end());
    for (double& z : large) z = std::min(z, 100.0);
    for (const int half_steps : {1, 2, 3, 8}) {
      std::vector<double> want(9);
      std::vector<double> work(6);
      sn::sinkhorn(sn::rows(large.data(), 3, 3), sn::rows(want.data(), 3, 3), work, half_steps);
      CHECK_CLOSE(sinkhorn(x, half_steps), reals(want.begin(), want.end()), 0, 1e-5);
    }
  }
}

TEMPLATE_TEST_CASE("sinkhorn takes rows and columns that are all a finite mask", "", float,
                   double) {
  using T = TestType;
  using values = std::vector<T>;
  const auto sinkhorn = [](values x, int half_steps) {
    values work(6);
    const auto rows = sn::rows(x.data(), 3, 3);
    sn::sinkhorn(rows, rows, work, half_steps);
    return x;
  };
  const T none = -infinite;
  for (const T m : {T(-1e4), T(-1e9), T(-1e30), std::numeric_limits<T>::lowest() / 2}) {
    // A row's constant changes nothing. A column's only leaves it out of the first step, as a mask
    // that is just deep enough does.
    const T deep = -40;
    const std::pair<values, values> cases[] = {
        {{1, 2, 0, m, m, m, 3, 0, 1}, {1, 2, 0, 0, 0, 0, 3, 0, 1}},
        {{1, 2, 0, m, m, m, 2 * m, 2 * m, none}, {1, 2, 0, 0, 0, 0, 0, 0, none}},
        {{1, 2, m, 0, 1, m, 3, 0, m}, {1, 2, deep, 0, 1, deep, 3, 0, deep}},
        {{1, 2, m, 0, 3, m, m, m, 2 * m}, {1, 2, deep, 0, 3, deep, 0, 0, deep}},
        {{1, 2, m, 0, 3, m, m, m, m}, {1, 2, deep, 0, 3, deep, 0, 0, 0}},
        {{-none, 2, m, 0, 1, m, 3, 0, m}, {-none, 2, deep, 0, 1, deep, 3, 0, deep}},
        {{-none, 2, 0, m, m, m, 3, 0, 1}, {-none, 2, 0, 0, 0, 0, 3, 0, 1}}};
    for (const auto& [masked, same] : cases) {
      for (const int half_steps : {1, 2, 3, 8}) {
        CAPTURE(masked, half_steps);
        const values want = sinkhorn(same, half_steps);
        CHECK_CLOSE(sinkhorn(masked, half_steps), reals(want.begin(), want.end()), 0,
                    sizeof(T) == 4 ? 2e-5 : 1e-13);
      }
    }
  }
}
