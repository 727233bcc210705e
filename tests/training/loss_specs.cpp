// The losses. Each oracle gives a row's loss, and its gradient by z.
#include <numeric>

#include "spec.hpp"

namespace test::training {
namespace {

using std::size_t;

size_t position_of_max(const trackeds& z) {
  const auto less = [](tracked a, tracked b) { return a.value < b.value; };
  return static_cast<size_t>(std::max_element(z.begin(), z.end(), less) - z.begin());
}

// Of the values for which skips(i) is false.
template <class Skips>
tracked logsumexp(const trackeds& z, const Skips& skips) {
  const real top = largest_of([&] {
    reals kept;
    for (size_t i = 0; i < z.size(); ++i) kept.push_back(skips(i) ? -inf : z[i].value);
    return kept;
  }());
  if (top == -inf) return top;
  return top + log(total(z.size(), [&](size_t i) { return skips(i) ? 0 : exp(z[i] - top); }));
}

tracked logsumexp(const trackeds& z) {
  return logsumexp(z, [](size_t /*i*/) { return false; });
}

trackeds log_softmax(const trackeds& z) {
  const tracked whole = logsumexp(z);
  return each_of(z.size(), [&](size_t i) { return z[i] - whole; });
}

trackeds scaled(const trackeds& values, tracked by) {
  return each_of(values.size(), [&](size_t i) { return values[i] * by; });
}

expected cross_entropy(const row& r, bool is_soft, real smoothing, real z_loss) {
  const size_t n = r.count();
  const tracked whole = logsumexp(r.z);
  const trackeds mass = each_of(n, [&](size_t i) {
    const tracked target = is_soft ? r.other[i] : r.is_target(i);
    return r.weight[i] * ((1 - tracked(smoothing)) * target + smoothing / r.n());
  });
  const tracked pull = total(mass) + 2 * z_loss * whole * r.penalty_share;
  return {each_of(n, [&](size_t i) { return pull * exp(r.z[i] - whole) - mass[i]; }),
          {},
          {},
          total(n, [&](size_t i) { return mass[i] * (whole - r.z[i]); }),
          z_loss * whole * whole};
}

expected plain_cross_entropy(const row& r) { return cross_entropy(r, false, 0, 0); }

expected maxsup(const row& r) {
  const size_t best = position_of_max(r.z);
  expected want = plain_cross_entropy(r);
  for (size_t i = 0; i < r.count(); ++i)
    want.dz[i] = want.dz[i] + 0.125 * ((i == best ? 1 : 0) - 1 / r.n());
  want.loss = want.loss + 0.125 * (r.z[best] - total(r.z) / r.n());
  return want;
}

expected z_loss(const row& r) {
  const size_t n = r.count();
  const tracked mean = total(r.z) / r.n();
  const tracked deviation =
      sqrt(total(n, [&](size_t i) { return (r.z[i] - mean) * (r.z[i] - mean); }) / r.n());
  if (std::all_of(r.z.begin(), r.z.end(), [&](tracked z) { return z.value == r.z[0].value; }))
    return {trackeds(n), {}, {}, softplus(1.5 * 0.75) / 1.5};
  const trackeds h = each_of(n, [&](size_t i) { return (r.z[i] - mean) / deviation; });
  const tracked margin = 1.5 * (0.75 - h[r.target]);
  return {each_of(n,
                  [&](size_t i) {
                    return -sigmoid(margin) *
                           (r.is_target(i) - 1 / r.n() - h[r.target] * h[i] / r.n()) / deviation;
                  }),
          {},
          {},
          softplus(margin) / 1.5};
}

expected entmax_loss(const row& r, real alpha) {
  const size_t n = r.count();
  const real top = r.z[position_of_max(r.z)].value;
  const auto weight = [&](real z, real edge) {
    return std::pow(std::max((alpha - 1) * (z - top) + edge, 0.0L), 1 / (alpha - 1));
  };
  reals near;
  for (const tracked z : r.z) {
    if (weight(z.value, 1) > 0) near.push_back(z.value);
  }
  real edge = 0;
  for (int bit = 1; bit <= 64; ++bit)
    edge += sum(each(near, [&](real z) { return weight(z, edge + two_to(-bit)); })) <= 1
                ? two_to(-bit)
                : 0;
  // Each weight may be off by the forward's bound, and by what the errors of the scores move it.
  real moved = 0;
  for (const tracked z : r.z) moved = std::max(moved, weight(z.value, 1) > 0 ? z.size : 0);
  const trackeds q = each_of(n, [&](size_t i) {
    const real value = weight(r.z[i].value, edge);
    return weight(r.z[i].value, edge * 1.001L) > 0
               ? tracked(value, 2 * weight(top, edge) + 2 * moved)
               : 0;
  });
  const tracked powers = total(n, [&](size_t i) { return q[i] * std::pow(q[i].value, alpha - 1); });
  return {each_of(n, [&](size_t i) { return q[i] - r.is_target(i); }),
          {},
          {},
          (1 - powers) / (alpha * (alpha - 1)) +
              total(n, [&](size_t i) { return (q[i] - r.is_target(i)) * (r.z[i] - top); })};
}

struct distributions {
  trackeds log_q, log_p, q, p;

  explicit distributions(const row& r)
      : log_q(log_softmax(r.z)),
        log_p(log_softmax(scaled(r.other, r.scale))),
        q(each_of(r.count(), [&](size_t i) { return exp(log_q[i]); })),
        p(each_of(r.count(), [&](size_t i) { return exp(log_p[i]); })) {}

  // Q (h - Q . h)
  trackeds pulled_by(const trackeds& h) const {
    const tracked mean = total(q.size(), [&](size_t i) { return q[i] * h[i]; });
    return each_of(q.size(), [&](size_t i) { return q[i] * (h[i] - mean); });
  }

  expected blended(tracked forward) const {
    const trackeds h = each_of(q.size(), [&](size_t i) { return log_q[i] - log_p[i]; });
    const trackeds reverse = pulled_by(h);
    return {
        each_of(q.size(),
                [&](size_t i) { return forward * (q[i] - p[i]) + (1 - forward) * reverse[i]; }),
        {},
        {},
        total(q.size(), [&](size_t i) { return ((1 - forward) * q[i] - forward * p[i]) * h[i]; })};
  }
};

expected jensen_shannon(const row& r) {
  constexpr real beta = 0.375;
  const distributions d(r);
  const trackeds log_m =
      each_of(r.count(), [&](size_t i) { return log(beta * d.p[i] + (1 - beta) * d.q[i]); });
  const trackeds h =
      each_of(r.count(), [&](size_t i) { return (1 - beta) * (d.log_q[i] - log_m[i]); });
  return {d.pulled_by(h), {}, {}, total(r.count(), [&](size_t i) {
            return beta * d.p[i] * (d.log_p[i] - log_m[i]) + d.q[i] * h[i];
          })};
}

expected adaptive_kl(const row& r) {
  const distributions d(r);
  std::vector<size_t> order(r.count());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return d.p[a].value > d.p[b].value || (d.p[a].value == d.p[b].value && a < b);
  });
  const trackeds gaps =
      each_of(r.count(), [&](size_t i) { return abs(d.p[order[i]] - d.q[order[i]]); });
  size_t head = 1;
  for (real mass = d.p[order[0]].value;
       head < order.size() && (mass += d.p[order[head]].value) <= 0.5;)
    ++head;
  const tracked all = total(gaps);
  return d.blended(all.value == 0 ? 0.5 : total(head, [&](size_t i) { return gaps[i]; }) / all);
}

expected nkd(const row& r) {
  constexpr real gamma = 1.5;
  constexpr real temperature = 2;
  const distributions d(r);
  const auto is_target = [&](size_t i) { return i == r.target; };
  const trackeds student = scaled(r.z, 1 / temperature);
  const trackeds teacher = scaled(r.other, r.scale / temperature);
  const tracked of_student = logsumexp(student, is_target);
  const tracked of_teacher = logsumexp(teacher, is_target);
  const auto p = [&](size_t i) { return exp(teacher[i] - of_teacher); };
  const tracked trust = d.p[r.target];
  return {each_of(r.count(),
                  [&](size_t i) {
                    return trust * (d.q[i] - r.is_target(i)) +
                           (is_target(i)
                                ? 0
                                : gamma * temperature * (exp(student[i] - of_student) - p(i)));
                  }),
          {},
          {},
          gamma * temperature * temperature * total(r.count(), [&](size_t i) {
            return is_target(i) ? 0 : p(i) * (of_student - student[i]);
          }) - trust * d.log_q[r.target]};
}

expected siglip(const row& r) {
  const auto sign = [&](size_t i) { return 1 - 2 * r.is_target(i); };
  return {each_of(r.count(), [&](size_t i) { return sign(i) * sigmoid(sign(i) * (r.z[i] - 2.5)); }),
          {},
          {},
          total(r.count(), [&](size_t i) { return softplus(sign(i) * (r.z[i] - 2.5)); })};
}

expected sphereface2(const row& r, real power) {
  const auto sign = [&](size_t i) { return 1 - 2 * r.is_target(i); };
  const auto share = [&](size_t i) { return i == r.target ? 0.75L : 0.25L; };
  const auto wrongness = [&](size_t i) {
    return sign(i) * (10 * (2 * pow((r.z[i] + 1) / 2, power) - 1 + sign(i) * 0.375) - 3);
  };
  return {each_of(r.count(), [&](size_t i) { return share(i) * sign(i) * sigmoid(wrongness(i)); }),
          {},
          {},
          total(r.count(), [&](size_t i) { return share(i) * softplus(wrongness(i)); }) / 10};
}

spec psl_spec(const char* name, sn::psl_activation activation, tracked (*f)(tracked),
              tracked (*slope)(tracked)) {
  constexpr double tau = 0.125;
  const auto oracle = [=](const row& r) {
    const auto d = [&](size_t i) { return (r.z[i] - r.z[r.target]) / 2; };
    const auto skips = [&](size_t i) { return i == r.target || f(d(i)).value <= 0; };
    const trackeds u =
        each_of(r.count(), [&](size_t i) { return skips(i) ? 0 : log(f(d(i))) / tau; });
    expected want{{}, {}, {}, logsumexp(u, skips)};
    want.dz = each_of(r.count(), [&](size_t i) {
      return skips(i) ? 0 : exp(u[i] - want.loss) * slope(d(i)) / (2 * tau * f(d(i)));
    });
    want.dz[r.target] = -total(want.dz);
    return want;
  };
  return {name,
          family::loss,
          cosines | needs_negative,
          nullptr,
          [=](arguments& a) { a.result = sn::psl_loss(a.x, a.targets, activation, tau, a.loss); },
          oracle};
}

expected decoupled_softmax(const row& r) {
  const auto is_positive = [&](size_t i) { return r.other[i].value > 0; };
  const tracked whole = logsumexp(r.z, is_positive);
  const real found = total(r.count(), [&](size_t i) { return is_positive(i) ? 1 : 0; }).value;
  if (found == 0 || whole.value == -inf) return {trackeds(r.count())};
  const auto miss = [&](size_t i) { return is_positive(i) ? sigmoid(whole - r.z[i]) / found : 0; };
  const tracked missed = total(r.count(), miss);
  return {
      each_of(r.count(),
              [&](size_t i) { return is_positive(i) ? -miss(i) : exp(r.z[i] - whole) * missed; }),
      {},
      {},
      total(r.count(), [&](size_t i) { return is_positive(i) ? softplus(whole - r.z[i]) : 0; }) /
          found};
}

expected stablemax_loss(const row& r) {
  const trackeds s = each_of(
      r.count(), [&](size_t i) { return r.z[i].value < 0 ? 1 / (1 - r.z[i]) : r.z[i] + 1; });
  const tracked whole = total(s);
  return {each_of(r.count(),
                  [&](size_t i) {
                    const tracked slope = r.z[i].value < 0 ? s[i] * s[i] : 1;
                    return slope * (1 / whole - r.is_target(i) / s[i]);
                  }),
          {},
          {},
          -log(s[r.target] / whole)};
}

expected gumbel_loss(const row& r) {
  expected want;
  trackeds terms;
  for (size_t i = 0; i < r.count(); ++i) {
    const real clamped = std::clamp(r.z[i].value, -4.0L, 10.0L);
    const tracked u = exp(clamped == r.z[i].value ? -r.z[i] : -clamped);
    const tracked rise = through(u, std::expm1(u.value), std::exp(u.value));
    const real miss =
        u.value < 1 ? std::log(-std::expm1(-u.value)) : std::log1p(-std::exp(-u.value));
    terms.push_back(i == r.target ? u : through(u, -miss, 1 / rise.value));
    want.dz.push_back(clamped != r.z[i].value ? 0 : i == r.target ? -u : u / rise);
  }
  want.loss = total(terms);
  return want;
}

// Where the sigmoids of z sum to k: by bisection, and then by Newton's steps, of which the last
// carries the errors of the scores.
tracked soft_threshold(const trackeds& z, double k) {
  double rough = 0;
  for (double step = 32; step > 1e-5; step /= 2) {
    double mass = 0;
    for (const tracked v : z) mass += 1 / (1 + std::exp(rough - static_cast<double>(v.value)));
    rough += mass > k ? step : -step;
  }
  tracked t = rough;
  for (int round = 0; round < 3; ++round) {
    trackeds tails;
    real whole = -k;
    real slope = 0;
    for (const tracked v : z) {
      const tracked tail = sigmoid(-abs(v - t.value));
      tails.push_back(v.value > t.value ? -tail : tail);
      whole += v.value > t.value ? 1 : 0;
      slope += tail.value * (1 - tail.value);
    }
    t = t.value + (total(tails) + whole) / slope;
  }
  return t;
}

expected soft_top_k_loss(const row& r) {
  const size_t n = r.count();
  if (n <= 3) return {trackeds(n)};
  const auto is_positive = [&](size_t i) { return r.other[i].value > 0; };
  const real found = total(n, [&](size_t i) { return is_positive(i) ? 1 : 0; }).value;
  const tracked t = soft_threshold(r.z, 3);
  const trackeds rest = each_of(n, [&](size_t i) { return sigmoid(t - r.z[i]); });
  const trackeds v = each_of(n, [&](size_t i) { return sigmoid(r.z[i] - t) * rest[i]; });
  const trackeds u = each_of(n, [&](size_t i) { return is_positive(i) ? -rest[i] / found : 0; });
  const tracked ratio = total(u) / total(v);
  return {each_of(n, [&](size_t i) { return u[i] - v[i] * ratio; }),
          {},
          {},
          total(n, [&](size_t i) { return is_positive(i) ? softplus(t - r.z[i]) : 0; }) / found};
}

}  // namespace

#define LOSS(...) nullptr, CALL(a.result = __VA_ARGS__)

std::vector<spec> loss_specs() {
  constexpr family loss = family::loss;
  const auto smoothed = [](bool is_soft) {
    return [=](arguments& a) {
      a.loss.label_smoothing = 0.125;
      a.loss.z_loss = 0.0625;
      a.result = sn::cross_entropy(a.x, is_soft ? a.other : a.targets, a.loss);
    };
  };
  return {
      {"cross_entropy", loss, class_weights, LOSS(sn::cross_entropy(a.x, a.targets, a.loss)),
       plain_cross_entropy},
      {"cross_entropy smoothed", loss, class_weights, nullptr, smoothed(false),
       [](const row& r) { return cross_entropy(r, false, 0.125, 0.0625); }},
      {"cross_entropy soft", loss, class_weights | soft_targets,
       LOSS(sn::cross_entropy(a.x, a.other, a.loss)),
       [](const row& r) { return cross_entropy(r, true, 0, 0); }},
      {"cross_entropy soft smoothed", loss, class_weights | soft_targets, nullptr, smoothed(true),
       [](const row& r) { return cross_entropy(r, true, 0.125, 0.0625); }},
      {"maxsup_loss", loss, 0, LOSS(sn::maxsup_loss(a.x, a.targets, 0.125, a.loss)), maxsup},
      {"z_loss", loss, 0, LOSS(sn::z_loss(a.x, a.targets, 1.5, 0.75, a.loss)), z_loss},
      {"sparsemax_loss", loss, 0, LOSS(sn::sparsemax_loss(a.x, a.targets, a.loss)),
       [](const row& r) { return entmax_loss(r, 2); }},
      {"entmax_loss 1.5", loss, 0, LOSS(sn::entmax_loss(a.x, a.targets, 1.5, a.loss)),
       [](const row& r) { return entmax_loss(r, 1.5); }},
      {"entmax_loss 1.25", loss, 0, LOSS(sn::entmax_loss(a.x, a.targets, 1.25, a.loss)),
       [](const row& r) { return entmax_loss(r, 1.25); }},
      {"distillation_loss forward", loss, no_targets,
       LOSS(sn::distillation_loss(a.x, a.other, 0, a.loss)),
       [](const row& r) { return distributions(r).blended(1); }},
      {"distillation_loss reverse", loss, no_targets,
       LOSS(sn::distillation_loss(a.x, a.other, 1, a.loss)),
       [](const row& r) { return distributions(r).blended(0); }},
      {"distillation_loss mixed", loss, no_targets,
       LOSS(sn::distillation_loss(a.x, a.other, 0.375, a.loss)), jensen_shannon},
      {"adaptive_kl_loss", loss, no_targets | not_a_derivative,
       LOSS(sn::adaptive_kl_loss(a.x, a.other, a.loss)), adaptive_kl},
      {"nkd_loss", loss, 0, LOSS(sn::nkd_loss(a.x, a.other, a.targets, 1.5, 2, a.loss)), nkd},
      {"siglip_loss", loss, 0, LOSS(sn::siglip_loss(a.x, a.targets, -2.5, a.loss)), siglip},
      {"sphereface2_loss", loss, cosines | not_a_derivative,
       LOSS(sn::sphereface2_loss(a.x, a.targets, {0.75, 10, 0.375, 3, -3}, a.loss)),
       [](const row& r) { return sphereface2(r, 3); }},
      {"sphereface2_loss unbent", loss, cosines,
       LOSS(sn::sphereface2_loss(a.x, a.targets, {0.75, 10, 0.375, 1, -3}, a.loss)),
       [](const row& r) { return sphereface2(r, 1); }},
      psl_spec(
          "psl_loss tanh", sn::psl_activation::tanh, [](tracked d) { return 1 + tanh(d); },
          [](tracked d) { return 1 - tanh(d) * tanh(d); }),
      psl_spec(
          "psl_loss atan", sn::psl_activation::atan, [](tracked d) { return 1 + atan(d); },
          [](tracked d) { return 1 / (1 + d * d); }),
      psl_spec(
          "psl_loss relu", sn::psl_activation::relu, [](tracked d) { return 1 + d; },
          [](tracked /*d*/) { return tracked(1); }),
      {"decoupled_softmax_loss", loss, no_targets | needs_positive,
       LOSS(sn::decoupled_softmax_loss(a.x, a.flags, a.loss)), decoupled_softmax},
      {"stablemax_loss", loss, 0, LOSS(sn::stablemax_loss(a.x, a.targets, a.loss)), stablemax_loss},
      {"gumbel_loss", loss, 0, LOSS(sn::gumbel_loss(a.x, a.targets, a.loss)), gumbel_loss},
      {"soft_top_k_loss", loss, no_targets | needs_positive,
       LOSS(sn::soft_top_k_loss(a.x, a.flags, 3, a.loss)), soft_top_k_loss},
  };
}

}  // namespace test::training
