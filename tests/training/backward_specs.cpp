// The backward passes.
#include "standardized.hpp"

namespace test::training {
namespace {

using std::size_t;

constexpr double tau = 0.7;
constexpr double gamma = 1.5;

tracked mean_of_dy(const row& r) {
  return total(r.count(), [&](size_t i) { return r.y[i] * r.dy[i]; });
}

trackeds softmax_rule(const row& r, tracked factor = 1) {
  const tracked mean = mean_of_dy(r);
  return each_of(r.count(), [&](size_t i) { return r.y[i] * (r.dy[i] - mean) * factor; });
}

tracked sink_share(const row& r) { return exp(r.p[0] - r.logsumexp); }

expected softmax(const row& r) { return {softmax_rule(r), {}, {-sink_share(r) * mean_of_dy(r)}}; }

expected log_softmax(const row& r) {
  const tracked all = total(r.dy);
  return {each_of(r.count(), [&](size_t i) { return r.dy[i] - exp(r.y[i]) * all; }),
          {},
          {-sink_share(r) * all}};
}

expected ssmax(const row& r) {
  const tracked log_n = r.z.empty() ? 0 : log(r.n());
  const trackeds plain = softmax_rule(r);
  const tracked db = total(r.count(), [&](size_t i) { return plain[i] * r.z[i]; });
  return {softmax_rule(r, r.p[0] * log_n + r.p[1]), {}, {db * log_n, db}};
}

// dalpha as its authors have it, for a row that sums to 1.
expected entmax(const row& r, real alpha) {
  const size_t n = r.count();
  const trackeds s = each_of(n, [&](size_t i) { return pow(r.y[i], 2 - tracked(alpha)); });
  const tracked mass = total(s);
  const tracked mean = total(n, [&](size_t i) { return s[i] * r.dy[i]; }) / mass;
  const tracked whole = total(r.y);
  const trackeds h =
      each_of(n, [&](size_t i) { return r.y[i].value == 0 ? 0 : r.y[i] * log(r.y[i]); });
  const tracked entropy = total(h);
  const tracked a = tracked(alpha) - 1;
  const tracked dalpha = total(n, [&](size_t i) {
    return r.dy[i] *
           ((r.y[i] - whole * s[i] / mass) / (a * a) - (h[i] - s[i] / mass * entropy) / a);
  });
  return {each_of(n, [&](size_t i) { return s[i] * (r.dy[i] - mean); }), {}, {dalpha}};
}

spec entmax_spec(const char* name, double alpha) {
  return {
    name, family::scores, 0, CALL(sn::entmax(a.x, a.y, a.p[0], a.scores)),
        CALL(a.of_scores.dalpha = a.dp[0];
             sn::entmax_backward(a.y, a.dy, a.dx, a.p[0], a.of_scores)),
        [](const row& r) { return entmax(r, r.p[0]); }, {
      alpha
    }
  };
}

expected sigmoid_rule(const row& r) {
  return {each_of(r.count(), [&](size_t i) { return r.y[i] * (1 - r.y[i]) * r.dy[i]; })};
}

expected relu(const row& r, tracked divisor) {
  return {each_of(r.count(), [&](size_t i) { return r.z[i].value > 0 ? r.dy[i] / divisor : 0; })};
}

expected layer_norm(const row& r) { return standardized(r, true); }
expected rms_norm(const row& r) { return standardized(r, false); }

constexpr double least_length = 4;

expected l2_normalize(const row& r) {
  const size_t n = r.count();
  const tracked length = sqrt(total(n, [&](size_t i) { return r.z[i] * r.z[i]; }));
  const bool is_short = length.value < least_length;
  const tracked divisor = is_short ? least_length : length;
  const trackeds h = each_of(n, [&](size_t i) { return r.z[i] / divisor; });
  const tracked along = is_short ? 0 : total(n, [&](size_t i) { return r.dy[i] * h[i]; });
  return {each_of(n, [&](size_t i) { return (r.dy[i] - h[i] * along) / divisor; }), h};
}

template <class Value, class Slope>
expected squashed(const row& r, const Value& value, const Slope& slope) {
  const size_t n = r.count();
  const trackeds u = each_of(n, [&](size_t i) { return r.p[0] * r.z[i] + r.p[1]; });
  const trackeds v = each_of(n, [&](size_t i) { return r.dy[i] * slope(u[i]); });
  return {each_of(n, [&](size_t i) { return v[i] * r.p[0]; }),
          each_of(n, [&](size_t i) { return value(u[i]); }),
          {total(n, [&](size_t i) { return v[i] * r.z[i]; }), total(v)}};
}

expected dyt(const row& r) {
  return squashed(
      r, [](tracked u) { return tanh(u); }, [](tracked u) { return 1 - tanh(u) * tanh(u); });
}

expected derf(const row& r) {
  return squashed(
      r, [](tracked u) { return erf(u); },
      [](tracked u) { return 2 / std::sqrt(std::acos(-1.0L)) * exp(-u * u); });
}

expected wcdas(const row& r) {
  const real pi = std::acos(-1.0L);
  expected want;
  for (size_t i = 0; i < r.count(); ++i) {
    const tracked rho = sigmoid(r.weight[i]);
    const tracked d = 1 + rho * rho - 2 * rho * r.z[i];
    want.dz.push_back(r.dy[i] * 2 * rho * (1 - rho * rho) / (2 * pi * d) / d);
    want.h.push_back((r.z[i] * (1 + rho * rho) - 2 * rho) / (pi * d * d) * rho * (1 - rho));
  }
  return want;
}

void with_sink(arguments& a) {
  a.scores.sink = a.of_scores.sink = a.p[0];
  a.scores.logsumexp = a.logsumexp;
  a.of_scores.logsumexp = sn::per_row(sn::operand_view(a.logsumexp));
  a.of_scores.dsink = a.dp[0];
}

}  // namespace

std::vector<spec> backward_specs() {
  constexpr family scores = family::scores;
  constexpr family norm = family::norm;
  constexpr double eps = 1e-5;
  return {
      {"softmax_backward", scores, 0, CALL(sn::softmax(a.x, a.y, a.scores)),
       CALL(sn::softmax_backward(a.y, a.dy, a.dx, a.of_scores)), softmax},
      {"softmax_backward with a sink",
       scores,
       0,
       CALL(with_sink(a); sn::softmax(a.x, a.y, a.scores)),
       CALL(with_sink(a); sn::softmax_backward(a.y, a.dy, a.dx, a.of_scores)),
       softmax,
       {1.5}},
      {"log_softmax_backward",
       scores,
       0,
       CALL(with_sink(a); sn::log_softmax(a.x, a.y, a.scores)),
       CALL(with_sink(a); sn::log_softmax_backward(a.y, a.dy, a.dx, a.of_scores)),
       log_softmax,
       {-0.5}},
      {"gumbel_softmax_backward", scores, 0,
       CALL(sn::rng r(1); sn::gumbel_softmax(a.x, a.y, tau, r, a.scores)),
       CALL(sn::gumbel_softmax_backward(a.y, a.dy, a.dx, tau, a.of_scores)),
       [](const row& r) { return expected{softmax_rule(r, 1 / tracked(tau))}; }},
      {"ssmax_backward",
       scores,
       takes_x,
       CALL(sn::ssmax(a.x, a.y, a.p[0], a.scores)),
       CALL(a.of_scores.ds = a.dp[0];
            sn::ssmax_backward(a.x, a.y, a.dy, a.dx, a.p[0], a.of_scores)),
       ssmax,
       {0.43}},
      {"ssmax_biased_backward",
       scores,
       takes_x,
       CALL(sn::ssmax_biased(a.x, a.y, a.p[0], a.p[1], a.scores)),
       CALL(a.of_scores.ds = a.dp[0]; a.of_scores.db = a.dp[1];
            sn::ssmax_biased_backward(a.x, a.y, a.dy, a.dx, a.p[0], a.p[1], a.of_scores)),
       ssmax,
       {0.25, 0.375}},
      {"sparsemax_backward", scores, 0, CALL(sn::sparsemax(a.x, a.y, a.scores)),
       CALL(sn::sparsemax_backward(a.y, a.dy, a.dx, a.of_scores)),
       [](const row& r) { return entmax(r, 2); }},
      entmax_spec("entmax_backward 1.125", 1.125),
      entmax_spec("entmax_backward 1.5", 1.5),
      entmax_spec("entmax_backward 2.5", 2.5),
      {"sigmoid_backward", scores, 0, CALL(sn::sigmoid(a.x, a.y, a.scores)),
       CALL(sn::sigmoid_backward(a.y, a.dy, a.dx, a.of_scores)), sigmoid_rule},
      {"sigmoid_backward of attention", scores, 0, CALL(sn::sigmoid_attention(a.x, a.y, a.scores)),
       CALL(sn::sigmoid_backward(a.y, a.dy, a.dx, a.of_scores)), sigmoid_rule},
      {"relu_attention_backward", scores, takes_x, CALL(sn::relu_attention(a.x, a.y, a.scores)),
       CALL(sn::relu_attention_backward(a.x, a.dy, a.dx, a.of_scores)),
       [](const row& r) { return relu(r, r.n()); }},
      {"reluformer_backward", scores, takes_x, CALL(sn::reluformer(a.x, a.y, gamma, a.scores)),
       CALL(sn::reluformer_backward(a.x, a.dy, a.dx, gamma, a.of_scores)),
       [](const row& r) { return relu(r, gamma * sqrt(r.n() / 2)); }},

      {"layer_norm_backward", norm, 0, CALL(sn::layer_norm(a.x, a.y, eps, a.norm)),
       CALL(sn::layer_norm_backward(a.x, a.dy, a.dx, eps, a.of_norm)), layer_norm},
      {"rms_norm_backward", norm, 0, CALL(sn::rms_norm(a.x, a.y, eps, a.norm)),
       CALL(sn::rms_norm_backward(a.x, a.dy, a.dx, eps, a.of_norm)), rms_norm},
      {"add_layer_norm_backward", norm, adds_other, CALL(sn::layer_norm(a.x, a.y, eps, a.norm)),
       CALL(sn::add_layer_norm_backward(a.x, a.dy, a.other, a.dx, eps, a.of_norm)), layer_norm},
      {"add_rms_norm_backward", norm, adds_other, CALL(sn::rms_norm(a.x, a.y, eps, a.norm)),
       CALL(sn::add_rms_norm_backward(a.x, a.dy, a.other, a.dx, eps, a.of_norm)), rms_norm},
      {"l2_normalize_backward", norm, 0, CALL(sn::l2_normalize(a.x, a.y, least_length, a.norm)),
       CALL(sn::l2_normalize_backward(a.x, a.dy, a.dx, least_length, a.of_norm)), l2_normalize},
      {"dyt_backward",
       norm,
       0,
       CALL(sn::dyt(a.x, a.y, a.p[0], a.norm)),
       CALL(a.of_norm.dalpha = a.dp[0]; sn::dyt_backward(a.x, a.dy, a.dx, a.p[0], a.of_norm)),
       dyt,
       {0.5}},
      {"derf_backward",
       norm,
       0,
       CALL(sn::derf(a.x, a.y, a.p[0], a.p[1], a.norm)),
       CALL(a.of_norm.dalpha = a.dp[0]; a.of_norm.dshift = a.dp[1];
            sn::derf_backward(a.x, a.dy, a.dx, a.p[0], a.p[1], a.of_norm)),
       derf,
       {0.375, -0.25}},
      {"affine_backward", norm, 0, CALL(sn::affine(a.x, a.y, a.norm)),
       CALL(sn::affine_backward(a.x, a.dy, a.dx, a.of_norm)),
       [](const row& r) {
         return expected{r.dy, r.z};
       }},
      {"wcdas_logits_backward", norm, cosines | own_weight,
       CALL(sn::wcdas_logits(a.x, a.weight, a.y)),
       CALL(sn::wcdas_logits_backward(a.x, a.weight, a.dy, a.dx, a.of_norm)), wcdas},
      {"group_norm_backward", family::channels, 0, CALL(sn::group_norm(a.x, a.y, 2, eps, a.norm)),
       CALL(sn::group_norm_backward(a.x, a.dy, a.dx, 2, eps, a.of_norm)), layer_norm},
      {"batch_norm_backward", family::channels, by_channel,
       CALL(sn::batch_norm_training(a.x, a.y, {}, {}, 0.1, eps, a.norm)),
       CALL(sn::batch_norm_backward(a.x, a.dy, a.dx, eps, a.of_norm)), layer_norm},
  };
}

}  // namespace test::training
