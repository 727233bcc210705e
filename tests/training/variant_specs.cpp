// The backward passes of the variants of softmax.
#include "spec.hpp"

namespace test::training {
namespace {

using std::size_t;

constexpr double head_dim = 64;
constexpr double power = 4;
constexpr double odd_power = 3;

// For y = f(z) / sum f(z), given f' / f.
template <class Rate>
expected quotient(const row& r, const Rate& rate) {
  const tracked mean = total(r.count(), [&](size_t i) { return r.y[i] * r.dy[i]; });
  return {each_of(r.count(), [&](size_t i) {
    return r.y[i].value == 0 ? 0 : rate(r.z[i]) * r.y[i] * (r.dy[i] - mean);
  })};
}

expected stablemax(const row& r) {
  return quotient(r, [](tracked z) { return z.value < 0 ? 1 / (1 - z) : 1 / (z + 1); });
}

expected power_softmax(const row& r) {
  return quotient(r, [](tracked z) { return power / z; });
}

expected softplus_attention(const row& r) {
  const tracked c = log(tracked(head_dim)) * log(r.n());
  return quotient(r, [&](tracked z) { return c * sigmoid(c * z) / softplus(c * z); });
}

expected reweight(const row& r) {
  return quotient(r, [&](tracked z) {
    const tracked base = r.n() * z - 1;
    return base.value > 0 ? odd_power * r.n() / base : 0;
  });
}

trackeds softmax_of(const trackeds& z, tracked extra = 0) {
  const trackeds terms = each_of(z.size(), [&](size_t i) { return exp(z[i]); });
  const tracked whole = total(terms) + extra;
  return each_of(z.size(), [&](size_t i) { return terms[i] / whole; });
}

expected sa_softmax(const row& r) {
  const trackeds p = softmax_of(r.z);
  const tracked mean = total(r.count(), [&](size_t i) { return r.z[i] * p[i] * r.dy[i]; });
  return {each_of(r.count(), [&](size_t i) { return p[i] * ((1 + r.z[i]) * r.dy[i] - mean); })};
}

expected sa_softmax_normalized(const row& r) {
  const size_t n = r.count();
  tracked low = 0;
  tracked high = 0;
  for (const tracked& z : r.z) {
    if (z.value < low.value) low = z;
    if (z.value > high.value) high = z;
  }
  const tracked width = high - low;
  if (width.value == 0) return {trackeds(n)};
  const trackeds p = softmax_of(r.z);
  const trackeds a = each_of(n, [&](size_t i) { return (r.z[i] - low) / width; });
  const tracked mean = total(n, [&](size_t i) { return r.dy[i] * p[i] * a[i]; });
  trackeds dz = each_of(n, [&](size_t i) { return p[i] * (r.dy[i] * (a[i] + 1 / width) - mean); });
  const auto share = [&](tracked end, tracked gradient) {
    const auto is_end = [&](tracked z) { return z.value == end.value && end.value != 0; };
    const auto ties = static_cast<real>(std::count_if(r.z.begin(), r.z.end(), is_end));
    for (size_t i = 0; i < n; ++i) dz[i] = is_end(r.z[i]) ? dz[i] + gradient / ties : dz[i];
  };
  share(low, total(n, [&](size_t i) { return r.dy[i] * p[i] * (a[i] - 1); }) / width);
  share(high, -mean / width);
  return {dz};
}

expected normalized_attention(const row& r) {
  const size_t n = r.count();
  const tracked mean = total(r.z) / r.n();
  const trackeds d = each_of(n, [&](size_t i) { return r.z[i] - mean; });
  const tracked deviation = sqrt(total(n, [&](size_t i) { return d[i] * d[i]; }) / r.n());
  const tracked divisor = deviation + 0.001L;
  const tracked dgain = total(n, [&](size_t i) { return r.dy[i] * d[i] / divisor; });
  const tracked dshift = total(r.dy);
  const tracked tilt = deviation.value == 0 ? 0 : dgain / r.n() / deviation;
  return {
      each_of(
          n, [&](size_t i) { return r.p[0] * (r.dy[i] - dshift / r.n() - d[i] * tilt) / divisor; }),
      {},
      {dgain, dshift}};
}

expected soft_top_k(const row& r) {
  const size_t n = r.count();
  const trackeds v = each_of(n, [&](size_t i) { return r.y[i] * (1 - r.y[i]); });
  const tracked mean = total(n, [&](size_t i) { return v[i] * r.dy[i]; }) / total(v);
  return {each_of(n, [&](size_t i) { return v[i].value == 0 ? 0 : v[i] * (r.dy[i] - mean); })};
}

expected gumbel_activation(const row& r) {
  return {each_of(r.count(), [&](size_t i) {
    return r.y[i].value == 0 ? 0 : -r.y[i] * log(r.y[i]) * r.dy[i];
  })};
}

expected logsumexp(const row& r, tracked sink_term) {
  const trackeds p = softmax_of(r.z, sink_term);
  const tracked whole = total(r.count(), [&](size_t i) { return exp(r.z[i]); }) + sink_term;
  return {each_of(r.count(), [&](size_t i) { return r.upstream * p[i]; }),
          {},
          {r.upstream * sink_term / whole}};
}

expected entropy(const row& r) {
  const trackeds p = softmax_of(r.z);
  const tracked h = -total(r.count(), [&](size_t i) { return p[i] * log(p[i]); });
  return {each_of(r.count(), [&](size_t i) { return -r.upstream * p[i] * (log(p[i]) + h); })};
}

// Each half step is a log-softmax along the rows or the columns, and is undone as one.
expected sinkhorn(const row& r, int half_steps) {
  const size_t n = r.count();
  const auto rows = static_cast<size_t>(r.size.rows);
  const auto cols = static_cast<size_t>(r.size.cols);
  // For each element, the sum of the terms in its line.
  const auto line_sums = [&](int step, const trackeds& terms) {
    const auto line = [&](size_t i) {
      const auto element = static_cast<size_t>(r.elements[i]);
      return step % 2 == 0 ? element / cols % rows : element % cols;
    };
    trackeds sums(std::max(rows, cols));
    for (size_t i = 0; i < n; ++i) {
      sums[line(i)].value += terms[i].value;
      sums[line(i)].size += terms[i].size + std::abs(terms[i].value);
    }
    return each_of(n, [&](size_t i) { return sums[line(i)]; });
  };
  std::vector<trackeds> shares;
  trackeds now = each_of(n, [&](size_t i) { return exp(r.z[i]); });
  for (int step = 0; step < half_steps; ++step) {
    const trackeds sums = line_sums(step, now);
    now = shares.emplace_back(each_of(n, [&](size_t i) { return now[i] / sums[i]; }));
  }
  const real line_total =
      half_steps % 2 == 0 ? 1 : static_cast<real>(cols) / static_cast<real>(rows);
  trackeds dz = each_of(n, [&](size_t i) { return r.dy[i] * now[i] * line_total; });
  for (int step = half_steps - 1; step >= 0; --step, shares.pop_back()) {
    const trackeds sums = line_sums(step, dz);
    dz = each_of(n, [&](size_t i) { return dz[i] - shares.back()[i] * sums[i]; });
  }
  return {dz};
}

spec sinkhorn_spec(const char* name, int half_steps) {
  // The forward pass sizes it, since the backward pass is watched for allocations.
  static std::vector<double> room;
  const auto work = [half_steps](const arguments& a) {
    const int64_t count = (half_steps + 2) * (a.x.rows + a.x.cols);
    room.resize(static_cast<size_t>(count), static_cast<double>(nan));
    return sn::any_view(room.data(), static_cast<sn::dtype>(a.logsumexp.type), {1, 1, count});
  };
  return {name,
          family::scores,
          takes_x | by_group,
          [=](arguments& a) { sn::sinkhorn(a.x, a.y, work(a), half_steps, a.scores); },
          [=](arguments& a) {
            sn::sinkhorn_backward(a.x, a.dy, a.dx, work(a), half_steps, a.of_scores);
          },
          [=](const row& r) { return sinkhorn(r, half_steps); }};
}

sn::input_view upstream_of(const arguments& a) {
  sn::input_view first_column = a.other;
  first_column.cols = 1;
  first_column.col_stride = 0;
  return first_column;
}

}  // namespace

std::vector<spec> variant_specs() {
  constexpr family scores = family::scores;
  return {
      {"stablemax_backward", scores, takes_x, CALL(sn::stablemax(a.x, a.y, a.scores)),
       CALL(sn::stablemax_backward(a.x, a.y, a.dy, a.dx, a.of_scores)), stablemax},
      {"power_softmax_backward", scores, takes_x,
       CALL(sn::power_softmax(a.x, a.y, power, 0.5, a.scores)),
       CALL(sn::power_softmax_backward(a.x, a.y, a.dy, a.dx, power, a.of_scores)), power_softmax},
      {"softplus_attention_backward", scores, takes_x,
       CALL(sn::softplus_attention(a.x, a.y, head_dim, a.scores)),
       CALL(sn::softplus_attention_backward(a.x, a.y, a.dy, a.dx, head_dim, a.of_scores)),
       softplus_attention},
      {"softplus_attention_reweight_backward", scores, takes_x,
       CALL(sn::softplus_attention_reweight(a.x, a.y, odd_power, 1, a.scores)),
       CALL(sn::softplus_attention_reweight_backward(a.x, a.y, a.dy, a.dx, odd_power, 1,
                                                     a.of_scores)),
       reweight},
      {"sa_softmax_backward", scores, takes_x, CALL(sn::sa_softmax(a.x, a.y, a.scores)),
       CALL(sn::sa_softmax_backward(a.x, a.dy, a.dx, a.of_scores)), sa_softmax},
      {"sa_softmax_normalized_backward", scores, takes_x,
       CALL(sn::sa_softmax_normalized(a.x, a.y, a.scores)),
       CALL(sn::sa_softmax_normalized_backward(a.x, a.dy, a.dx, a.of_scores)),
       sa_softmax_normalized},
      {"normalized_attention_backward",
       scores,
       takes_x,
       CALL(sn::normalized_attention(a.x, a.y, a.p[0], a.p[1], a.scores)),
       CALL(a.of_scores.dgain = a.dp[0]; a.of_scores.dshift = a.dp[1];
            sn::normalized_attention_backward(a.x, a.dy, a.dx, a.p[0], a.of_scores)),
       normalized_attention,
       {-0.75, 0.25}},
      {"soft_top_k_backward", scores, 0, CALL(sn::soft_top_k(a.x, a.y, 2.5, a.scores)),
       CALL(sn::soft_top_k_backward(a.y, a.dy, a.dx, a.of_scores)), soft_top_k},
      {"gumbel_activation_backward", scores, 0, CALL(sn::gumbel_activation(a.x, a.y, a.scores)),
       CALL(sn::gumbel_activation_backward(a.y, a.dy, a.dx, a.of_scores)), gumbel_activation},
      {"logsumexp_backward", scores, takes_x | reduces,
       CALL(sn::logsumexp(a.x, a.logsumexp, a.scores)),
       CALL(sn::logsumexp_backward(a.x, upstream_of(a), a.dx, a.of_scores)),
       [](const row& r) { return logsumexp(r, 0); }},
      {"logsumexp_backward with a sink",
       scores,
       takes_x | reduces,
       CALL(a.scores.sink = a.p[0]; sn::logsumexp(a.x, a.logsumexp, a.scores)),
       CALL(a.of_scores.sink = a.p[0]; a.of_scores.dsink = a.dp[0];
            sn::logsumexp_backward(a.x, upstream_of(a), a.dx, a.of_scores)),
       [](const row& r) { return logsumexp(r, exp(tracked(r.p[0]))); },
       {1.5}},
      {"entropy_backward", scores, takes_x | reduces, CALL(sn::entropy(a.x, a.logsumexp, a.scores)),
       CALL(sn::entropy_backward(a.x, upstream_of(a), a.dx, a.of_scores)), entropy},
      sinkhorn_spec("sinkhorn_backward 3", 3),
      sinkhorn_spec("sinkhorn_backward 4", 4),
  };
}

}  // namespace test::training
