// The gradients of the norms' variants on rows at the edges of the range, and their misuse.
#include <numeric>
#include <softnorm/training.hpp>
#include <utility>

#include "../support/refusals.hpp"

using namespace test;

namespace {

floats scaled_by(floats values, float factor) {
  for (float& value : values) value *= factor;
  return values;
}

reals exactly_times(const floats& values, real factor) {
  return each(reals(values.begin(), values.end()), [=](real v) { return v * factor; });
}

struct short_row {
  const floats x{3, -1, 2, 0.5, -4};
  const floats other{1, 2, -2, 0.5, 3};
  const floats dy{1, -2, 0.5, 3, 1};
  floats dx = floats(5);
  floats dother = floats(5);
};

}  // namespace

TEST_CASE_METHOD(short_row, "a norm's variants scale their gradient with a huge or tiny row",
                 "[training]") {
  const floats v(1);
  const std::function<void(const floats&)> calls[] = {
      [&](const floats& z) { sn::crms_norm_backward(z, dy, dx, 0); },
      [&](const floats& z) { sn::partial_rms_norm_backward(z, dy, dx, 2, 0); },
      [&](const floats& z) { sn::l1_layer_norm_backward(z, dy, dx, 1.25, 0); },
      [&](const floats& z) { sn::weight_standardization_backward(z, dy, dx, 0); },
      [&](const floats& z) { sn::deep_norm_backward(z, z, dy, dx, dother, 3, 0); },
      [&](const floats& z) {
        sn::gated_rms_norm_backward(z, other, dy, dx, dother, sn::gating::before_norm, 0);
      },
      [&](const floats& z) {
        sn::gated_rms_norm_backward(z, other, dy, dx, dother, sn::gating::after_norm, 0);
      },
      [&](const floats& z) { sn::ngpt_update_backward(z, other, dy, dx, dother, floats{0.25}); },
      [&](const floats& z) { sn::ngpt_update_backward(other, z, dy, dother, dx, floats{0.25}); },
      [&](const floats& z) { sn::group_norm_silu_backward(z, dy, dx, 1, 0); },
      [&](const floats& z) { sn::evonorm_s0_backward(z, dy, dx, 1, v, 0); }};
  for (const auto& call : calls) {
    INFO("call " << &call - calls);
    call(x);
    const floats usual = dx;
    for (const float size : {0x1p110F, 0x1p-110F}) {
      call(scaled_by(x, size));
      CHECK_CLOSE(dx, exactly_times(usual, 1 / size), 16, 1e-7L / size);
    }
    call(floats(5));
    CHECK(dx == floats(5));
    call({1, not_a_number, 2, 3, 4});
    CHECK_CLOSE(dx, reals(5, test::nan));
  }
}

TEST_CASE_METHOD(short_row, "gradients where x silu(gate) is beyond the range", "[training]") {
  // silu(g) is g for a large g, and g / 2 for a tiny one, so the size of the gates cancels.
  const floats gate{1, 2, 4, 0.5, 3};
  floats product(5);
  floats by_product(5);
  std::transform(x.begin(), x.end(), gate.begin(), product.begin(), std::multiplies<>());
  sn::rms_norm_backward(product, dy, by_product, 0);
  for (const float size : {0x1p90F, 0x1p-90F}) {
    sn::gated_rms_norm_backward(scaled_by(x, size), scaled_by(gate, size), dy, dx, dother,
                                sn::gating::before_norm, 0);
    reals want_dx;
    reals want_dgate;
    for (std::size_t i = 0; i < 5; ++i) {
      want_dx.push_back(real{by_product[i]} * gate[i] / size);
      want_dgate.push_back(real{by_product[i]} * x[i] / size);
    }
    CHECK_CLOSE(dx, want_dx, 32);
    CHECK_CLOSE(dother, want_dgate, 32);
  }
}

TEST_CASE_METHOD(short_row, "deep_norm's gradients where its sum overflows", "[training]") {
  floats usual(5);
  floats usual_dweight(5);
  floats dweight(5);
  std::vector<double> work(sn::work_size(x));
  sn::layer_norm_backward(other, dy, usual, 0, {{}, 0, usual_dweight, {}, work});
  sn::deep_norm_backward(x, scaled_by(other, 0x1p60F), dy, dx, dother, 0x1p80, 1e-5,
                         {{}, 0, dweight, {}, work});
  CHECK_CLOSE(dother, exactly_times(usual, 0x1p-60L), 16);
  CHECK_CLOSE(dweight, exactly_times(usual_dweight, 1), 16);
  CHECK_CLOSE(dx, exactly_times(usual, 0x1p-140L), 1);
}

TEST_CASE_METHOD(short_row, "either gradient of two may replace any input", "[training]") {
  for (const sn::gating order : {sn::gating::before_norm, sn::gating::after_norm}) {
    sn::gated_rms_norm_backward(x, other, dy, dx, dother, order, 0);
    for (std::size_t first = 0; first < 3; ++first) {
      for (const std::size_t second : {(first + 1) % 3, (first + 2) % 3}) {
        floats all[] = {x, other, dy};
        sn::gated_rms_norm_backward(all[0], all[1], all[2], all[first], all[second], order, 0);
        CHECK((all[first] == dx && all[second] == dother));
      }
    }
  }
}

TEST_CASE_METHOD(short_row, "the norms' gradients at their kinks and infinities", "[training]") {
  constexpr real nan = test::nan;
  sn::selu_backward(floats{-infinite, 0, infinite, not_a_number, -200}, floats(5, 1), dx);
  CHECK_CLOSE(dx, {0, 1.7580993408473768L, 1.0507009873554805L, nan, 0});

  sn::partial_rms_norm_backward(floats{2, 2, not_a_number, infinite, 1}, dy, dx, 2, 0);
  CHECK_CLOSE(dx, {nan, nan, 0.25, 1.5, 0.5});

  // The middle values have the sign 0, and d is 2 / 5.
  sn::l1_layer_norm_backward(floats{6, 7, 7, 7, 8}, floats{0, 0, 0, 0, 5}, dx, 1, 0);
  CHECK_CLOSE(dx, {3.75, -2.5, -2.5, -2.5, 3.75});
  sn::l1_layer_norm_backward(floats(5, 1e-40F), floats{0, 0, 0, 0, 5}, dx, 1, 1e30);
  CHECK_CLOSE(dx, {-1e-30L, -1e-30L, -1e-30L, -1e-30L, 4e-30L});

  for (const sn::gating order : {sn::gating::before_norm, sn::gating::after_norm}) {
    sn::gated_rms_norm_backward(x, floats{1, 2, -infinite, 1, 2}, dy, dx, dother, order, 0);
    CHECK((dother[2] == 0 && std::isfinite(dx[2]) && dother[0] != 0));
  }

  floats dalpha(5, 42);
  std::vector<double> work(sn::work_size(x));
  sn::ngpt_update_backward(x, other, dy, dx, dother, floats(5),
                           {{}, 0, {}, {}, work, false, dalpha});
  CHECK((dalpha == floats(5) && dother == floats(5)));

  // The divisors are both 2, so y is x / 2.
  sn::evonorm_b0_backward(floats{-2, 2, -2, 2}, floats{1, 2, 3, 4}, sn::row(dx.data(), 4),
                          floats{4}, floats{0}, 0);
  CHECK(floats(dx.begin(), dx.end() - 1) == floats{0.5, 1, 1.5, 2});
}

TEST_CASE("the gradient of EvoNorm-B0's variance", "[training]") {
  // Each channel's own root is 2. So x + 2 is the divisor where x is 2, and elsewhere it is 2 in
  // the first channel and 1 in the second.
  const floats x{-2, 2, -2, 2, -2, 2, -2, 2};
  floats dy{1, 2, 3, 4, 5, 6, 7, 8};
  const floats weight{3, -1};
  floats dvariance{10, 20};
  std::vector<double> work(sn::work_size(sn::rows(x.data(), 2, 4)));
  sn::norm_gradient_options o{weight, 0, {}, {}, work, true};
  o.dvariance = dvariance;
  floats dx(8);
  const auto call = [&](floats& to) {
    sn::evonorm_b0_backward(sn::rows(x.data(), 2, 4), sn::rows(dy.data(), 2, 4),
                            sn::rows(to.data(), 2, 4), floats{4, 1}, floats{1}, 0, o);
  };
  call(dx);
  CHECK(dvariance == floats{11.5, 8});
  o.accumulate = false;
  call(dy);
  CHECK(dvariance == floats{1.5, -12});
}

TEST_CASE("the calls that give a frozen batch_norm's gradients", "[training]") {
  using doubles = std::vector<double>;
  const floats values = ramp(24, 3);
  doubles x(values.begin(), values.end());
  const doubles dy(values.rbegin(), values.rend());
  const doubles mean{1, -2, 0.5};
  const doubles variance{4, 0.25, 1};
  doubles weight{1.5, -1, 2};
  doubles bias{0, 1, 2};
  const auto view = [](auto& all) { return sn::channels_last(all.data(), 2, 3, 4); };
  const auto column = [](doubles& all) { return sn::rows(all.data(), 3, 1); };

  doubles dx(24);
  doubles dweight(3);
  doubles dbias(3);
  doubles work(sn::work_size(view(x)));
  sn::batch_norm(view(x), view(dx), mean, variance, 1e-5);
  sn::affine_backward(view(dx), view(dy), view(dx),
                      {column(weight), 0, column(dweight), column(dbias), work});
  sn::batch_norm(view(dx), view(dx), doubles{0}, variance, 1e-5);

  const auto objective = [&](double& value, double step) {
    const double before = std::exchange(value, value + step);
    doubles y(24);
    sn::batch_norm(view(x), view(y), mean, variance, 1e-5, {weight, 0, bias});
    value = before;
    return std::inner_product(y.begin(), y.end(), dy.begin(), 0.0);
  };
  for (const auto& [given, found] : {std::pair(&x, &dx), {&weight, &dweight}, {&bias, &dbias}}) {
    for (std::size_t i = 0; i < given->size(); ++i) {
      const double difference =
          (objective((*given)[i], 1e-4) - objective((*given)[i], -1e-4)) / 2e-4;
      CHECK(std::abs(difference - (*found)[i]) < 1e-8);
    }
  }
}

TEST_CASE_METHOD(fixture, "misused backward passes of the norms' variants", "[training][misuse]") {
  floats spare(12, 42);
  const auto second = sn::rows(spare.data(), 3, 4);
  const floats one{1};
  constexpr sn::gating after = sn::gating::after_norm;
  REFUSES("count must be an integer from 1", sn::partial_rms_norm_backward(in, in, out, 5, 0));
  REFUSES("constant must be", sn::l1_layer_norm_backward(in, in, out, 0, 0));
  REFUSES("eps must be", sn::crms_norm_backward(in, in, out, -1));
  REFUSES("eps must be", sn::weight_standardization_backward(in, in, out, -1));
  REFUSES("alpha must be", sn::deep_norm_backward(in, in, in, out, second, HUGE_VAL, 0));
  REFUSES("overlaps", sn::deep_norm_backward(in, in, in, out, out, 1, 0));
  REFUSES("dgate is 1 x 1 x 3", sn::gated_rms_norm_backward(in, in, in, out, few, after, 0));
  REFUSES("order must be", sn::gated_rms_norm_backward(in, in, in, out, second, sn::gating{2}, 0));
  REFUSES("weight has no meaning", sn::ngpt_update_backward(in, in, in, out, second, one, {one}));
  REFUSES("variance and eps are both 0", sn::evonorm_b0_backward(in, in, out, floats{0}, one, 0));
  sn::norm_gradient_options o;
  o.dv = few;
  REFUSES("work must be given", sn::evonorm_s0_backward(in, in, out, 1, one, 0, o));
  REFUSES("dv has no meaning", sn::group_norm_silu_backward(in, in, out, 1, 0, o));
  o = {};
  o.dvariance = few;
  REFUSES("work must be given", sn::evonorm_b0_backward(in, in, out, one, one, 0, o));
  REFUSES("dvariance has no meaning", sn::evonorm_s0_backward(in, in, out, 1, one, 0, o));
  o = {};
  o.bias = one;
  REFUSES("bias has no meaning", sn::selu_backward(in, in, out, o));
  CHECK(spare == floats(12, 42));
}
