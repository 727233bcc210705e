// The backward passes of linear attention whose arrays all have one shape.
#include "spec.hpp"

namespace test::training {
namespace {

constexpr double feature_gain = -0.75;
constexpr double mala_eps = 0.125;

expected elu_plus_one(const row& r) {
  return {each_of(r.count(),
                  [&](std::size_t i) { return r.y[i].value < 1 ? r.y[i] * r.dy[i] : r.dy[i]; })};
}

// dy times each exponential.
trackeds exp_terms(const row& r, tracked top, tracked offset) {
  return each_of(r.count(), [&](std::size_t i) {
    return r.dy[i] * feature_gain * exp((r.z[i].value > top.value ? 0 : r.z[i] - top) - offset);
  });
}

expected exp_features_below_top(const row& r) {
  const trackeds terms = exp_terms(r, r.p[0], r.p[1]);
  const trackeds dz =
      each_of(r.count(), [&](std::size_t i) { return r.z[i].value > r.p[0] ? 0 : terms[i]; });
  return {dz, {}, {-total(dz), -total(terms)}};
}

expected exp_features(const row& r) {
  const tracked top = *std::max_element(r.z.begin(), r.z.end(),
                                        [](tracked a, tracked b) { return a.value < b.value; });
  const auto is_top = [&](tracked z) { return z.value == top.value; };
  const auto ties = static_cast<real>(std::count_if(r.z.begin(), r.z.end(), is_top));
  const trackeds terms = exp_terms(r, top, r.p[0]);
  const tracked all = total(terms);
  return {each_of(r.count(),
                  [&](std::size_t i) { return is_top(r.z[i]) ? terms[i] - all / ties : terms[i]; }),
          {},
          {-all}};
}

expected inline_weights(const row& r) {
  const tracked mean = total(r.dy) / r.n();
  return {each_of(r.count(), [&](std::size_t i) { return r.dy[i] - mean; })};
}

expected mala_weights(const row& r) {
  const trackeds centred = inline_weights(r).dz;
  const tracked divisor = total(r.z) + mala_eps;
  if (divisor.value == 0) return {centred};
  const tracked mean = total(r.count(), [&](std::size_t i) { return r.dy[i] * r.z[i]; }) / divisor;
  return {
      each_of(r.count(), [&](std::size_t i) { return centred[i] + (r.dy[i] - mean) / divisor; })};
}

sn::exp_map map_with(const sn::row_value& top, double offset) {
  return {top, offset, 0.01, feature_gain};
}

}  // namespace

std::vector<spec> linear_gradient_specs() {
  constexpr family scores = family::scores;
  return {
      {"elu_plus_one_backward", scores, 0, CALL(sn::elu_plus_one(a.x, a.y, a.scores)),
       CALL(sn::elu_plus_one_backward(a.y, a.dy, a.dx, a.of_scores)), elu_plus_one},
      {"exp_features_backward",
       scores,
       takes_x,
       CALL(sn::exp_features(a.x, a.y, map_with({}, a.p[0]), a.scores)),
       CALL(a.of_scores.doffset = a.dp[0];
            sn::exp_features_backward(a.x, a.dy, a.dx, map_with({}, a.p[0]), a.of_scores)),
       exp_features,
       {0.375}},
      {"exp_features_backward given top",
       scores,
       takes_x,
       CALL(sn::exp_features(a.x, a.y, map_with(a.p[0], a.p[1]), a.scores)),
       CALL(a.of_scores.dtop = a.dp[0]; a.of_scores.doffset = a.dp[1];
            sn::exp_features_backward(a.x, a.dy, a.dx, map_with(a.p[0], a.p[1]), a.of_scores)),
       exp_features_below_top,
       {1.25, 0.375}},
      {"inline_weights_backward", scores, takes_x, CALL(sn::inline_weights(a.x, a.y, a.scores)),
       CALL(sn::inline_weights_backward(a.x, a.dy, a.dx, a.of_scores)), inline_weights},
      {"mala_weights_backward", scores, takes_x,
       CALL(sn::mala_weights(a.x, a.y, mala_eps, a.scores)),
       CALL(sn::mala_weights_backward(a.x, a.dy, a.dx, mala_eps, a.of_scores)), mala_weights},
  };
}

}  // namespace test::training
