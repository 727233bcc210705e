// The alternatives to softmax.
#include "oracles.hpp"

namespace test {
namespace {

template <class Function>
group_oracle pointwise(real ulps, Function f) {
  return by_row(
      [=](const row& r) { return within(each(r.z, [&](real z) { return f(z, r.n()); }), ulps); });
}

// Weights that sum to 1 treat a NaN and +inf as softmax does.
group_oracle unless_extreme(const row_oracle& oracle) {
  return by_row([=](const row& r) {
    return std::isfinite(largest_of(r.z)) ? oracle(r) : within(softmax_of(r.z), 8);
  });
}

expected within_top(const reals& y, real epsilons, format type) {
  return within(y, 0, epsilons * type.epsilon() * largest_size(y));
}

// Bisects on the largest weight, and interpolates what is left of the bracket.
row_oracle entmax(real alpha) {
  return [=](const row& r) {
    const real top = largest_of(r.z);
    const reals below = each(r.z, [=](real v) { return (v - top) * (alpha - 1); });
    const auto weights = [&](const reals& of, real base) {
      return each(of, [=](real d) {
        const real t = std::max(base + d, 0.0L);
        return alpha == 2 || t == 0 ? t : alpha == 1.5L ? t * t : std::pow(t, 1 / (alpha - 1));
      });
    };
    reals near = below;
    real low = std::pow(r.n(), 1 - alpha) / 2;
    real high = 1;
    while (high > low * (1 + std::max(0x1p-60L, 4 * std::numeric_limits<real>::epsilon()))) {
      near.erase(std::remove_if(near.begin(), near.end(), [=](real d) { return d <= -high; }),
                 near.end());
      const real middle = std::sqrt(low * high);
      (sum(weights(near, middle)) < 1 ? low : high) = middle;
    }
    // Above 2, normalizing would spread the error at the support's edge over the whole row.
    const reals y = alpha > 2 ? weights(below, high) : normalized(weights(below, high));
    expected want = within_top(y, alpha == 2 ? 4 : 16, r.compute);
    if (alpha > 2) {
      const real epsilon = r.compute.epsilon();
      const real shift = 4 * (alpha - 1) * epsilon * high;
      const reals least = weights(below, high - shift);
      const reals most = weights(below, high + shift);
      const real limit = 4 * std::pow(epsilon * high, 1 / (alpha - 1));
      for (std::size_t i = 0; i < y.size(); ++i) {
        const real moved = std::max(most[i] - y[i], y[i] - least[i]);
        want.y[i].absolute = std::min(want.y[i].absolute + moved, limit);
      }
      want.total = {1, 0, 8 * epsilon};
    }
    for (std::size_t i = 0; i < below.size(); ++i) {
      if (below[i] < -high * 1.001L) want.y[i] = {0};  // off the support, the zero is exact
    }
    return want;
  };
}

spec entmax_spec(const char* name, double alpha) {
  return {name, family::scores, 0, [=](arguments& a) { sn::entmax(a.x, a.y, alpha, a.scores); },
          unless_extreme(entmax(alpha))};
}

expected sa_softmax(const row& r) {
  const denominator whole(r.z);
  expected want;
  for (const real z : r.z) {
    const real p = whole.probability(z);
    want.y.push_back({z * p, 10, p < r.compute.least_normal() ? std::abs(z * p) : 0});
  }
  return want;
}

expected sa_softmax_normalized(const row& r) {
  const denominator whole(r.z);
  const real low = std::min(*std::min_element(r.z.begin(), r.z.end()), 0.0L);
  const real span = std::max(whole.top, 0.0L) - low;
  return within(
      each(r.z, [&](real z) { return span == 0 ? 0 : whole.probability(z) * (z - low) / span; }),
      12);
}

expected stablemax(const row& r) {
  return within(normalized(each(r.z, [](real z) { return z < 0 ? 1 / (1 - z) : z + 1; })), 8);
}

expected power_softmax(const row& r) {
  return within(normalized(each(r.z, [](real z) { return z * z * z * z; }), r.parameter(1e-3)), 20);
}

real softplus(real a) { return std::max(a, 0.0L) + std::log1p(std::exp(-std::abs(a))); }

expected softplus_attention(const row& r) {
  const real factor = std::log(64.0L) * std::log(r.n());
  const real top = factor * largest_of(r.z);
  const reals y = top < -100 ? tempered(r.z, factor)
                             : normalized(each(r.z, [=](real z) { return softplus(factor * z); }));
  expected want = within_top(y, 8 + 3 * std::clamp(-top, 0.0L, 40.0L), r.compute);
  for (std::size_t i = 0; i < y.size(); ++i) {
    const real ulps = 16 + 4 * std::log(r.n()) + 4 * std::max(-factor * r.z[i], 0.0L);
    want.y[i].absolute = std::min(want.y[i].absolute, ulps * r.compute.ulp(y[i]));
  }
  return want;
}

expected reweight(const row& r) {
  const real top = largest_of(r.z);
  const real least = 1 / r.n();
  expected want = within_top(
      normalized(each(r.z,
                      [=](real z) {
                        return top > least
                                   ? std::pow(std::max(z - least, 0.0L) / (top - least), 15.0L)
                               : z == top ? 1
                                          : 0;
                      })),
      64, r.compute);
  want.too_close = std::abs(top - least) < least / 32 && r.compute == f64;
  return want;
}

expected adaptive_temperature(const row& r) {
  const real h = -sum(each(softmax_of(r.z), [](real p) { return p > 0 ? p * std::log(p) : 0; }));
  const real fit =
      -0.037L * h * h * h * h + 0.481L * h * h * h - 2.3L * h * h + 4.917L * h - 1.791L;
  return within_log(tempered(r.z, h > 0.5 ? std::max(fit, 1.0L) : 1), 16, 16);
}

expected normalized_attention(const row& r) {
  const spread all(r.z);
  expected want = within_epsilons(all.divided_by(std::sqrt(all.variance) + 1e-3), 4, r.compute);
  for (bounded& y : want.y) y = {2 * y.value + 0.5L, 1, 2 * y.absolute};
  return want;
}

expected binary_softmax(const row& r) {
  const real top = largest_of(r.z);
  if (std::isnan(top)) return within(reals(r.z.size(), nan), 0);
  expected want;
  for (const real z : r.z) {
    const real margin = distance(z, top) + std::log(4.0L);
    want.y.push_back({margin >= 0 ? 1.0L : 0.0L});
    want.too_close |= std::abs(margin) < 2 * r.compute.epsilon();
  }
  return want;
}

expected bias_correction(const row& r) {
  const real size = std::max(sum(each(r.z, [](real p) { return std::abs(p); })), 1.0L);
  return r.z.empty() ? within({0}, 0)
                     : within({(1 - sum(r.z)) / r.n()}, 0, 2 * r.compute.epsilon() * size / r.n());
}

// Bisection on the threshold, comparing the tails on either side so that nothing cancels.
row_oracle soft_top_k(real k) {
  return [=](const row& r) {
    if (std::isnan(largest_of(r.z))) return within(reals(r.z.size(), nan), 0);
    if (k >= r.n()) return within(reals(r.z.size(), 1), 0);
    const real pivot = r.z[ranking(r.z)[static_cast<std::size_t>(std::ceil(k)) - 1]];
    const reals d = each(r.z, [=](real z) { return distance(z, pivot); });
    const reals odds = each(d, [](real v) { return std::exp(std::clamp<real>(v, -5000, 5000)); });
    real low = std::exp(-800.0L);
    real high = 1 / low;
    for (int step = 0; step < (r.compute == f64 ? 72 : 42); ++step) {
      const real middle = std::sqrt(low * high);
      real whole = 0;
      real tails[2] = {};
      real lost[2] = {};
      for (const real own : odds) {
        const bool above = own > middle;
        whole += above ? 1 : 0;
        const real term = (above ? middle : own) / (own + middle) - lost[above];
        lost[above] = (tails[above] + term - tails[above]) - term;
        tails[above] += term;
      }
      (whole - k + tails[0] > tails[1] ? low : high) = middle;
    }
    expected want = within_log(each(odds, [=](real own) { return own / (own + low); }),
                               16 + 4 * std::log(r.n()), 8);
    for (bounded& y : want.y) y.absolute = r.n() * r.compute.least_normal();
    want.total = {k, 32 + 8 * std::log(r.n())};
    return want;
  };
}

// A logarithm of the form `order` x M + `rest`, where M grows without limit and stands for +inf.
struct growing {
  int order = 0;
  real rest = 0;

  static growing of(real z) { return z == inf ? growing{1, 0} : growing{0, z}; }
  growing operator+(const growing& other) const { return {order + other.order, rest + other.rest}; }
};

// The logarithm of the factor that makes a line sum to 1 / count.
growing sinkhorn_factor(const std::vector<growing>& line, real count) {
  if (line.empty()) return {};
  int top = line[0].order;
  for (const growing& term : line) top = std::max(top, term.order);
  reals leading;
  for (const growing& term : line) {
    if (term.order == top || std::isnan(term.rest)) leading.push_back(term.rest);
  }
  const denominator whole(leading);
  return {-top, -(whole.top + whole.excess) - std::log(count)};
}

std::vector<expected> sinkhorn(const std::vector<row>& rows) {
  const auto cols = static_cast<std::size_t>(rows[0].cols);
  const auto height = static_cast<real>(rows.size());
  const auto largest_rest = [](const std::vector<growing>& all) {
    reals rests;
    for (const growing& one : all) rests.push_back(one.rest);
    return largest_size(rests);
  };
  std::vector<growing> u(rows.size());
  std::vector<growing> v(cols);
  real size = 0;
  real reach = 0;
  for (int step = 0; step < 3; ++step) {
    std::vector<std::vector<growing>> columns(cols);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::vector<growing> line;
      for (std::size_t j = 0; j < rows[i].z.size(); ++j) {
        const growing z = growing::of(rows[i].z[j]);
        line.push_back(z + v[static_cast<std::size_t>(rows[i].columns[j])]);
        columns[static_cast<std::size_t>(rows[i].columns[j])].push_back(z + u[i]);
        size = std::max(size, std::abs(z.rest));
      }
      if (step != 1) u[i] = sinkhorn_factor(line, height);
    }
    reach = std::max(reach, largest_rest(u) + largest_rest(v));
    for (std::size_t j = 0; j < cols && step == 1; ++j)
      v[j] = sinkhorn_factor(columns[j], static_cast<real>(cols));
  }
  // Scores far below all the factors, such as masks, have no weight and add no error.
  size = std::min(size, reach + 100);
  const real error =
      16 * rows[0].compute.epsilon() * (size + std::log(height * static_cast<real>(cols)) + 1);
  std::vector<expected> all(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < rows[i].z.size(); ++j) {
      const growing log =
          growing::of(rows[i].z[j]) + u[i] + v[static_cast<std::size_t>(rows[i].columns[j])];
      const real y =
          log.order < 0 && !std::isnan(log.rest) ? 0 : std::exp(log.rest) * static_cast<real>(cols);
      all[i].y.push_back({y, 0, y * std::expm1(error)});
    }
    all[i].too_close = error > 1;
  }
  return all;
}

// The first bank has the scenario's `other` as its logsumexp, and the second has `third`.
struct banks {
  double betas[2];  // 0 if there is no second
  bool dynamic[2];

  sn::bank at(const arguments& a, int nth) const {
    using sn::detail::operand;
    return {nth == 0 ? a.parameter(betas[0]) : betas[1], operand(nth == 0 ? a.other : a.third),
            dynamic[nth] ? operand(a.active[nth]) : operand()};
  }

  expected operator()(const row& r) const {
    const real top = largest_of(r.z);
    if (std::isnan(top) && (dynamic[0] || dynamic[1])) return within(reals(r.z.size(), nan), 0);
    const auto best =
        static_cast<std::size_t>(std::find(r.z.begin(), r.z.end(), top) - r.z.begin());
    expected want;
    for (std::size_t i = 0; i < r.z.size(); ++i) {
      real power = 0;
      real size = 0;
      real raw = 1;
      for (int nth = 0; nth < 2 && betas[nth] > 0; ++nth) {
        if (dynamic[nth] && r.active[nth][best] == 0) {
          raw *= r.z[i];
          continue;
        }
        const real scaled = (nth == 0 ? r.parameter(betas[0]) : betas[1]) * r.z[i];
        const real logsumexp = nth == 0 ? r.other[i] : r.third[i];
        power += scaled - logsumexp;
        size += largest_size({scaled}) + std::abs(logsumexp);
      }
      const bool unchanged = betas[1] == 0 && dynamic[0] && r.active[0][best] == 0;
      want.y.push_back({std::exp(power) * raw, unchanged ? 0 : 4 + 2 * std::min(size, 2000.0L)});
    }
    return want;
  }
};

spec dual_spec(const char* name, banks both) {
  return {name, family::scores, saturates | has_banks,
          [=](arguments& a) {
            sn::dual_inverted_softmax(a.x, a.y, both.at(a, 0), both.at(a, 1), a.scores);
          },
          by_row(both)};
}

}  // namespace

std::vector<spec> weight_specs() {
  constexpr family scores = family::scores;
  constexpr unsigned banked = saturates | has_banks;
  const auto relu = [](real z) { return z < 0 ? 0 : z; };
  // No float holds these betas.
  constexpr banks fixed{{2.1, 0}, {false, false}};
  constexpr banks dynamic{{1.7, 0}, {true, false}};
  return {
      {"sigmoid", scores, 0, [](arguments& a) { sn::sigmoid(a.x, a.y, a.scores); },
       pointwise(4, [](real z, real /*n*/) { return 1 / (1 + std::exp(-z)); })},
      {"sigmoid_attention", scores, 0,
       [](arguments& a) { sn::sigmoid_attention(a.x, a.y, a.scores); },
       pointwise(4, [](real z, real n) { return 1 / (1 + n * std::exp(-z)); })},
      {"relu_attention", scores, 0, [](arguments& a) { sn::relu_attention(a.x, a.y, a.scores); },
       pointwise(2, [=](real z, real n) { return relu(z) / n; })},
      {"reluformer", scores, 0,
       [](arguments& a) { sn::reluformer(a.x, a.y, a.parameter(1.5), a.scores); },
       by_row([=](const row& r) {
         const real divisor = r.parameter(1.5) * std::sqrt(r.n() / 2);
         return within(each(r.z, [=](real z) { return relu(z) / divisor; }), 4);
       })},
      {"sparsemax", scores, 0, [](arguments& a) { sn::sparsemax(a.x, a.y, a.scores); },
       unless_extreme(entmax(2))},
      {"entmax 1", scores, 0, [](arguments& a) { sn::entmax(a.x, a.y, 1, a.scores); },
       by_row([](const row& r) { return within(softmax_of(r.z), 8); })},
      entmax_spec("entmax 1.25", 1.25),
      entmax_spec("entmax 1.5", 1.5),
      entmax_spec("entmax 3", 3),
      entmax_spec("entmax 4.5", 4.5),
      {"sa_softmax", scores, saturates, [](arguments& a) { sn::sa_softmax(a.x, a.y, a.scores); },
       by_row(sa_softmax)},
      {"sa_softmax_normalized", scores, saturates,
       [](arguments& a) { sn::sa_softmax_normalized(a.x, a.y, a.scores); },
       unless_extreme(sa_softmax_normalized)},
      {"stablemax", scores, saturates, [](arguments& a) { sn::stablemax(a.x, a.y, a.scores); },
       unless_extreme(stablemax)},
      {"power_softmax", scores, saturates,
       [](arguments& a) { sn::power_softmax(a.x, a.y, 4, a.parameter(1e-3), a.scores); },
       unless_extreme(power_softmax)},
      {"softplus_attention", scores, saturates,
       [](arguments& a) { sn::softplus_attention(a.x, a.y, 64, a.scores); },
       unless_extreme(softplus_attention)},
      {"softplus_attention_reweight", scores, saturates,
       [](arguments& a) { sn::softplus_attention_reweight(a.x, a.y, 15, 1, a.scores); },
       unless_extreme(reweight)},
      {"adaptive_temperature_softmax", scores, 0,
       [](arguments& a) { sn::adaptive_temperature_softmax(a.x, a.y, a.scores); },
       unless_extreme(adaptive_temperature)},
      {"normalized_attention", scores, saturates,
       [](arguments& a) { sn::normalized_attention(a.x, a.y, 2, 0.5, a.scores); },
       by_row(normalized_attention)},
      {"soft_top_k", scores, saturates, [](arguments& a) { sn::soft_top_k(a.x, a.y, 3, a.scores); },
       by_row(soft_top_k(3))},
      {"soft_top_k fractional", scores, saturates,
       [](arguments& a) { sn::soft_top_k(a.x, a.y, 0.375, a.scores); }, by_row(soft_top_k(0.375))},
      {"binary_softmax", scores, 0,
       [](arguments& a) { sn::binary_softmax(a.x, a.y, 0.25, a.scores); }, by_row(binary_softmax)},
      {"softmax_bias_correction", scores, mask_only,
       [](arguments& a) {
         sn::softmax_bias_correction(
             a.x, a.y, {1, 0, {}, 1, a.scores.keep, a.scores.range, {}, {}, a.scores.executor});
       },
       by_row(bias_correction), width::one},
      {"gumbel_activation", scores, 0,
       [](arguments& a) { sn::gumbel_activation(a.x, a.y, a.scores); }, by_row([](const row& r) {
         return within_log(each(r.z, [](real z) { return std::exp(-std::exp(-z)); }), 4, 3);
       })},
      {"sinkhorn", scores, saturates | joins_rows | needs_moderate | refuses_team,
       [](arguments& a) { sn::sinkhorn(a.x, a.y, a.work, 3, a.scores); }, sinkhorn},
      {"inverted_softmax", scores, banked,
       [=](arguments& a) { sn::inverted_softmax(a.x, a.y, fixed.at(a, 0), a.scores); },
       by_row(fixed)},
      {"dynamic_inverted_softmax", scores, banked,
       [=](arguments& a) { sn::dynamic_inverted_softmax(a.x, a.y, dynamic.at(a, 0), a.scores); },
       by_row(dynamic)},
      dual_spec("dual_inverted_softmax", {{0.6, 3.1}, {false, false}}),
      dual_spec("dual_inverted_softmax dynamic", {{0.6, 3.1}, {true, true}}),
  };
}

}  // namespace test
