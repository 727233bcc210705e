// The backward passes of the norms that vary LayerNorm, RMSNorm and GroupNorm.
#include "standardized.hpp"

namespace test::training {
namespace norm_oracles {

using std::size_t;

constexpr double eps = 1e-5;
constexpr double deep_alpha = 1.75;
constexpr double l1_constant = 1.25;
constexpr double least_squares = 4;
constexpr double stored_variance = 1.5;

real sign_of(tracked a) { return a.value > 0 ? 1 : a.value < 0 ? -1 : 0; }

// As in the forward passes, a sigmoid below the smallest normal float may count as 0.
tracked gate(tracked a) {
  const tracked exact = sigmoid(a);
  const real lost = exact.value < f32.least_normal() ? exact.value / f32.epsilon() : 0;
  return {exact.value, exact.size - exact.value + lost};
}

tracked silu(tracked a) { return a * gate(a); }
tracked silu_slope(tracked a) { return gate(a) + silu(a) * (1 - gate(a)); }

int64_t measured_of(int64_t cols) { return (cols + 2) / 3; }

expected selu(const row& r) {
  constexpr real scale = 1.0507009873554804934L;
  constexpr real below = scale * 1.6732632423543772848L;
  expected want;
  for (size_t i = 0; i < r.count(); ++i) {
    const tracked z = r.z[i];
    want.dz.push_back(r.dy[i] * (z.value > 0 ? scale : below * exp(z)));
    want.h.push_back(z.value > 0 ? scale * z : below * through(z, std::expm1(z.value), 0));
  }
  return want;
}

expected weight_standardization(const row& r) {
  const trackeds d = less_mean(r.z);
  const bool is_floored = dot(d, d).value < least_squares;
  const tracked length = sqrt(is_floored ? least_squares : dot(d, d));
  const trackeds h = divided(d, length, 1 / std::sqrt(r.n().value));
  const tracked level = total(r.dy) / r.n();
  const tracked tilt = is_floored ? 0 : dot(r.dy, h);
  return {each_of(r.count(), [&](size_t i) { return (r.dy[i] - level - h[i] * tilt) / length; }),
          h};
}

// RMSNorm of the whole vector, whose last value has no dy.
expected crms_norm(row r) {
  const size_t n = r.count();
  r.z.emplace_back(-total(r.z).value, 0);
  r.dy.emplace_back(0);
  const expected whole = standardized(r, false);
  return {each_of(n, [&](size_t i) { return whole.dz[i] - whole.dz[n]; }), whole.h};
}

expected partial_rms_norm(const row& r) {
  const int64_t count = measured_of(r.size.cols);
  const trackeds start(r.z.begin(), r.z.begin() + count);
  const tracked root = sqrt(dot(start, start) / static_cast<real>(count) + r.eps);
  const trackeds h = divided(r.z, root);
  const tracked tilt = dot(r.dy, h) / static_cast<real>(count);
  return {
      each_of(r.count(),
              [&](size_t i) { return (r.dy[i] - (i < start.size() ? h[i] * tilt : 0)) / root; }),
      h};
}

expected l1_layer_norm(const row& r) {
  const size_t n = r.count();
  const trackeds d = less_mean(r.z);
  const tracked spread =
      l1_constant * total(n, [&](size_t i) { return abs(d[i]); }) / r.n() + r.eps;
  const trackeds h = divided(d, spread, 1);
  const tracked mean_sign = total(n, [&](size_t i) { return sign_of(d[i]); }).value / r.n();
  const tracked level = total(r.dy) / r.n();
  const tracked tilt = l1_constant * dot(r.dy, h) / r.n();
  return {each_of(n,
                  [&](size_t i) {
                    return (r.dy[i] - level - (sign_of(d[i]) - mean_sign) * tilt) / spread;
                  }),
          h};
}

expected deep_norm(row r) {
  r.z = each_of(r.count(), [&](size_t i) { return r.z[i] + deep_alpha * r.other[i]; });
  expected want = standardized(r, true);
  want.dother = each_of(r.count(), [&](size_t i) { return deep_alpha * want.dz[i]; });
  return want;
}

expected gated_first(const row& r) {
  row gated = r;
  gated.z = each_of(r.count(), [&](size_t i) { return r.z[i] * silu(r.other[i]); });
  expected want = standardized(gated, false);
  for (size_t i = 0; i < r.count(); ++i) {
    want.dother.push_back(want.dz[i] * r.z[i] * silu_slope(r.other[i]));
    want.dz[i] = want.dz[i] * silu(r.other[i]);
  }
  return want;
}

// For a norm whose result is multiplied by something, or goes through a function with this slope.
expected standardized_past(const trackeds& slopes, row r, bool centred) {
  r.dy = each_of(r.count(), [&](size_t i) { return r.dy[i] * slopes[i]; });
  expected want = standardized(r, centred);
  want.passed = each_of(r.count(), [&](size_t i) { return r.bare_dy[i] * slopes[i]; });
  return want;
}

expected gated_last(const row& r) {
  expected want =
      standardized_past(each_of(r.count(), [&](size_t i) { return silu(r.other[i]); }), r, false);
  want.dother = each_of(r.count(), [&](size_t i) {
    return r.bare_dy[i] * (want.h[i] * r.weight[i] + r.extra[i]) * silu_slope(r.other[i]);
  });
  return want;
}

expected group_norm_silu(const row& r) {
  const trackeds h = standardized(r, true).h;
  const auto slope = [&](size_t i) { return silu_slope(h[i] * r.weight[i] + r.extra[i]); };
  return standardized_past(each_of(r.count(), slope), r, true);
}

struct unit_row {
  tracked length;
  trackeds h;

  explicit unit_row(const trackeds& z) : length(sqrt(dot(z, z))), h(divided(z, length)) {}

  trackeds backward(const trackeds& dy) const {
    const tracked along = dot(dy, h);
    return each_of(h.size(), [&](size_t i) { return (dy[i] - h[i] * along) / length; });
  }
};

expected ngpt_update(const row& r) {
  const size_t n = r.count();
  const unit_row a(r.z);
  const unit_row b(r.other);
  const auto rate = [&](size_t i) { return std::abs(r.weight[i].value); };
  const unit_row u(each_of(n, [&](size_t i) { return a.h[i] + rate(i) * (b.h[i] - a.h[i]); }));
  expected want;
  want.passed = u.backward(r.dy);
  want.dz =
      a.backward(each_of(n, [&](size_t i) { return (1 - tracked(rate(i))) * want.passed[i]; }));
  want.dother = b.backward(each_of(n, [&](size_t i) { return rate(i) * want.passed[i]; }));
  want.h = each_of(n, [&](size_t i) { return sign_of(r.weight[i]) * (b.h[i] - a.h[i]); });
  return want;
}

// The root of the variance + eps, and its slope by each z times their number.
struct deviation {
  tracked root;
  trackeds slopes;

  explicit deviation(const row& r) {
    const trackeds d = less_mean(r.z);
    root = sqrt(dot(d, d) / r.n() + r.eps);
    slopes = divided(d, root, 1);
  }
};

expected evonorm_s0(const row& r) {
  const deviation s(r);
  expected want;
  want.h =
      each_of(r.count(), [&](size_t i) { return r.z[i] * gate(r.extra[i] * r.z[i]) / s.root; });
  const tracked tilt = dot(r.dy, want.h) / r.n();
  for (size_t i = 0; i < r.count(); ++i) {
    const tracked inner = r.extra[i] * r.z[i];
    want.dz.push_back((r.dy[i] * silu_slope(inner) - s.slopes[i] * tilt) / s.root);
    want.dv.push_back(r.dy[i] * want.h[i] * r.z[i] * (1 - gate(inner)));
  }
  return want;
}

expected evonorm_b0(const row& r) {
  const deviation s(r);
  const tracked stored = sqrt(stored_variance + tracked(r.eps));
  expected want;
  trackeds by_divisor;  // the gradient by v z + root
  for (size_t i = 0; i < r.count(); ++i) {
    const tracked own = r.extra[i] * r.z[i] + s.root;
    const bool is_own = own.value > stored.value;
    const tracked divisor = is_own ? own : stored;
    want.h.push_back(r.z[i] / divisor);
    by_divisor.push_back(is_own ? -r.dy[i] * want.h[i] / divisor : 0);
    want.dz.push_back(r.dy[i] / divisor + by_divisor[i] * r.extra[i]);
    want.dv.push_back(by_divisor[i] * r.z[i]);
  }
  const tracked by_root = total(by_divisor) / r.n();
  for (size_t i = 0; i < r.count(); ++i) want.dz[i] = want.dz[i] + by_root * s.slopes[i];
  return want;
}

sn::input_view variance_for(const arguments& a) {
  static const float as_float[] = {stored_variance};
  static const double as_double[] = {stored_variance};
  return a.x.type == sn::detail::element::f64 ? sn::input_view(as_double)
                                              : sn::input_view(as_float);
}

// The suite takes nGPT's alpha for the weight.
sn::norm_gradient_options with_dalpha(sn::norm_gradient_options o) {
  std::swap(o.dalpha, o.dweight);
  return o;
}

spec gated_spec(const char* name, sn::gating order, expected (*oracle)(const row&)) {
  return {name,
          family::norm,
          two_inputs | with_bias,
          [=](arguments& a) { sn::gated_rms_norm(a.x, a.other, a.y, order, eps, a.norm); },
          [=](arguments& a) {
            sn::gated_rms_norm_backward(a.x, a.other, a.dy, a.dx, a.dother, order, eps, a.of_norm);
          },
          oracle};
}

std::vector<spec> specs() {
  constexpr family norm = family::norm;
  constexpr family channels = family::channels;
  return {
      {"selu_backward", norm, 0, CALL(sn::selu(a.x, a.y, a.norm)),
       CALL(sn::selu_backward(a.x, a.dy, a.dx, a.of_norm)), selu},
      {"weight_standardization_backward", norm, 0,
       CALL(sn::weight_standardization(a.x, a.y, least_squares, a.norm)),
       CALL(sn::weight_standardization_backward(a.x, a.dy, a.dx, least_squares, a.of_norm)),
       weight_standardization},
      {"crms_norm_backward", norm, 0, CALL(sn::crms_norm(a.x, a.y, eps, a.norm)),
       CALL(sn::crms_norm_backward(a.x, a.dy, a.dx, eps, a.of_norm)), crms_norm},
      {"partial_rms_norm_backward", norm, 0,
       CALL(sn::partial_rms_norm(a.x, a.y, measured_of(a.x.cols), eps, a.norm)),
       CALL(sn::partial_rms_norm_backward(a.x, a.dy, a.dx, measured_of(a.x.cols), eps, a.of_norm)),
       partial_rms_norm},
      {"l1_layer_norm_backward", norm, 0,
       CALL(sn::l1_layer_norm(a.x, a.y, l1_constant, eps, a.norm)),
       CALL(sn::l1_layer_norm_backward(a.x, a.dy, a.dx, l1_constant, eps, a.of_norm)),
       l1_layer_norm},
      {"deep_norm_backward", norm, two_inputs,
       CALL(sn::deep_norm(a.x, a.other, a.y, deep_alpha, eps, a.norm)),
       CALL(sn::deep_norm_backward(a.x, a.other, a.dy, a.dx, a.dother, deep_alpha, eps, a.of_norm)),
       deep_norm},
      gated_spec("gated_rms_norm_backward before", sn::gating::before_norm, gated_first),
      gated_spec("gated_rms_norm_backward after", sn::gating::after_norm, gated_last),
      {"ngpt_update_backward", norm, two_inputs | signed_weight,
       CALL(sn::ngpt_update(a.x, a.other, a.y, a.weight)),
       CALL(sn::ngpt_update_backward(a.x, a.other, a.dy, a.dx, a.dother, a.weight,
                                     with_dalpha(a.of_norm))),
       ngpt_update},
      {"group_norm_backward of instance_norm", channels, by_instance,
       CALL(sn::instance_norm(a.x, a.y, eps, a.norm)),
       CALL(sn::group_norm_backward(a.x, a.dy, a.dx, a.x.rows, eps, a.of_norm)),
       [](const row& r) { return standardized(r, true); }},
      {"group_norm_silu_backward", channels, with_bias,
       CALL(sn::group_norm_silu(a.x, a.y, 2, eps, a.norm)),
       CALL(sn::group_norm_silu_backward(a.x, a.dy, a.dx, 2, eps, a.of_norm)), group_norm_silu},
      {"evonorm_s0_backward", channels, with_v,
       CALL(sn::evonorm_s0(a.x, a.y, 2, a.extra, eps, a.norm)),
       CALL(sn::evonorm_s0_backward(a.x, a.dy, a.dx, 2, a.extra, eps, a.of_norm)), evonorm_s0},
      {"evonorm_b0_backward", channels, with_v | by_instance,
       CALL(sn::evonorm_b0(a.x, a.y, variance_for(a), a.extra, eps, a.norm)),
       CALL(sn::evonorm_b0_backward(a.x, a.dy, a.dx, variance_for(a), a.extra, eps, a.of_norm)),
       evonorm_b0},
  };
}

}  // namespace norm_oracles

std::vector<spec> norm_specs() { return norm_oracles::specs(); }

}  // namespace test::training
