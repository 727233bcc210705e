// The option `row_weight` at the edges. The contract suite has it for every loss.
#include <softnorm/training.hpp>

#include "../support/refusals.hpp"
#include "../support/scenario.hpp"

using namespace test;

namespace {

using classes = std::vector<int>;

}  // namespace

TEST_CASE("a loss scale saves a gradient that f16 would lose", "[training]") {
  const std::vector<sn::f16> x{sn::f16(20.0F), sn::f16(0.0F)};
  std::vector<sn::f16> dx(2);
  sn::loss_options o;
  o.dx = dx;
  sn::cross_entropy(x, classes{0}, o);
  CHECK(static_cast<float>(dx[1]) == 0);

  o.row_weight = 0x1p17;  // which is itself beyond f16
  const real wanted = 0x1p17L / (1 + std::exp(20.0L));
  CHECK_CLOSE(floats{static_cast<float>(sn::cross_entropy(x, classes{0}, o))}, {wanted});
  CHECK(static_cast<float>(dx[0]) == f16.round(-wanted));
  CHECK(static_cast<float>(dx[1]) == f16.round(wanted));
}

TEMPLATE_TEST_CASE("a tiny or a huge weight scales the gradient exactly", "[training]", float,
                   double) {
  using T = TestType;
  const std::vector<T> x{0, 1, -infinite, 2};
  const std::vector<T> teacher{1, 0, -infinite, 1};
  const auto gradient = [&](const auto& loss, T weight) {
    std::vector<T> dx(4);
    sn::loss_options o;
    o.row_weight = weight;
    o.dx = dx;
    loss(o);
    return reals(dx.begin(), dx.end());
  };
  const auto check = [&](const auto& loss) {
    const T tiny = -std::numeric_limits<T>::min() * 1024;
    const T huge = std::ldexp(T{1}, std::numeric_limits<T>::max_exponent - 1);
    for (const T weight : {tiny, huge, -huge}) {
      CHECK(gradient(loss, weight) ==
            each(gradient(loss, 1), [&](real one) { return one * weight; }));
    }
  };
  check([&](const auto& o) { sn::cross_entropy(x, classes{0}, o); });
  check([&](const auto& o) { sn::maxsup_loss(x, classes{0}, 0.125, o); });
  check([&](const auto& o) { sn::nkd_loss(x, teacher, classes{0}, 1, 1, o); });
  // Each of these has a factor above 1 on the way to a gradient below 1.
  check([&](const auto& o) { sn::nkd_loss(x, teacher, classes{0}, 1.5, 4, o); });
  check([&](sn::loss_options o) {
    o.scale = 0.25;
    sn::psl_loss(x, classes{3}, sn::psl_activation::tanh, 0.125, o);
  });
  check([&](sn::loss_options o) {
    o.scale = 0.125;
    o.z_loss = 2;
    sn::cross_entropy(x, classes{0}, o);
  });
}

TEMPLATE_TEST_CASE("a huge weight beside a huge scale, a cap or a remote score", "[training]",
                   float, double) {
  using T = TestType;
  const T huge = std::ldexp(T{1}, std::numeric_limits<T>::max_exponent - 1);
  std::vector<T> dx(2);
  sn::loss_options o;
  o.row_weight = huge;
  o.dx = dx;

  // The weight lifts a gradient that would underflow without it.
  const T remote = std::ldexp(T{1}, std::numeric_limits<T>::max_exponent * 3 / 4);
  sn::stablemax_loss(std::vector<T>{0, -remote}, classes{0}, o);
  CHECK_CLOSE(dx, {-real{huge} / remote, real{huge} / remote / remote});

  o.scale = 0x1p100;
  sn::cross_entropy(std::vector<T>{0, T(-75 * 0x1p-100)}, classes{0}, o);
  const real wanted = huge * 0x1p100L * std::exp(-75.0L);
  CHECK_CLOSE(dx, {-wanted, wanted});

  // The cap's slope is 0 at both scores.
  o.scale = 8;
  o.softcap = 2;
  sn::cross_entropy(std::vector<T>{-100, 100}, classes{0}, o);
  CHECK(dx == std::vector<T>{0, 0});
}

TEST_CASE("a negative weight turns an infinite loss, and leaves no -0", "[training]") {
  const floats x{-infinite, 0, 0, 0};
  floats dx(4, 42);
  floats losses(2, 42);
  sn::loss_options o;
  o.row_weight = -3;
  o.dx = sn::rows(dx.data(), 2, 2);
  o.losses = losses;
  const auto logits = sn::rows(x.data(), 2, 2);
  CHECK(sn::cross_entropy(logits, classes{0, -100}, o) == -HUGE_VAL);
  CHECK(same_bits(reals(losses.begin(), losses.end()), {-inf, 0}));
  CHECK(same_bits(reals(dx.begin(), dx.end()), {0, -3, 0, 0}));
  CHECK(sn::stablemax_loss(logits, classes{0, -100}, o) == -HUGE_VAL);
  CHECK(same_bits(reals(dx.begin(), dx.end()), {0, 0, 0, 0}));
}

TEST_CASE("weighted shards add up to their rows, with a weight for each group", "[training]") {
  const floats x = ramp(24, 4);
  const classes targets{2, 5, -100, 0};
  const floats weights{-0.5, 3};
  floats whole(24);
  floats parts(24);
  floats logsumexp(4);
  sn::loss_options o;
  o.z_loss = 0.01;
  o.row_weight = sn::per_group(weights);
  o.dx = sn::view(whole.data(), {2, 2, 6});
  const double wanted = sn::cross_entropy(sn::view(x.data(), {2, 2, 6}), targets, o);
  sn::logsumexp(sn::rows(x.data(), 4, 6), logsumexp);
  o.logsumexp = sn::per_row(logsumexp);
  double total = 0;
  for (const int first : {0, 3}) {
    o.first_class = first;
    o.dx = sn::view(parts.data() + first, {2, 2, 3}, {12, 6, 1});
    total += sn::cross_entropy(sn::view(x.data() + first, {2, 2, 3}, {12, 6, 1}), targets, o);
  }
  CHECK_CLOSE(floats{static_cast<float>(total)}, {wanted});
  CHECK_CLOSE(parts, reals(whole.begin(), whole.end()), 16);
}

TEST_CASE_METHOD(fixture, "misused row weights", "[training][misuse]") {
  const classes targets{0, 1, 2};
  sn::loss_options o;
  o.dx = out;
  o.losses = few;
  for (const double weight : {HUGE_VAL, -1e39, std::nan("")}) {
    const std::vector<double> weights{1, 1, weight};
    o.row_weight = weight;
    REFUSES("row_weight must be finite", sn::cross_entropy(in, targets, o));
    o.row_weight = sn::per_row(weights);
    REFUSES("row_weight must be finite", sn::distillation_loss(in, in, 0, o));
  }
  o.row_weight = sn::per_row(x);
  REFUSES("row_weight has 12 values", sn::cross_entropy(in, targets, o));
  o.row_weight = sn::per_row(sn::row(y.data(), 3));
  REFUSES("overlaps", sn::cross_entropy(in, targets, o));
}
