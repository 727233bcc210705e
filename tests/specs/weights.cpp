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
    while (high > low * (1 + 0x1p-60L)) {
      near.erase(std::remove_if(near.begin(), near.end(), [=](real d) { return d <= -high; }),
                 near.end());
      const real middle = std::sqrt(low * high);
      (sum(weights(near, middle)) < 1 ? low : high) = middle;
    }
    const real epsilons = alpha == 2  ? 4
                          : alpha < 2 ? 16
                                      : 4 * std::pow(r.compute.epsilon(), 1 / (alpha - 1) - 1);
    expected want = within_top(normalized(weights(below, high)), epsilons, r.compute);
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
  return within(normalized(each(r.z, [](real z) { return z * z * z * z; }), 1e-3), 20);
}

real softplus(real a) { return std::max(a, 0.0L) + std::log1p(std::exp(-std::abs(a))); }

expected softplus_attention(const row& r) {
  const real factor = std::log(64.0L) * std::log(r.n());
  const real top = factor * largest_of(r.z);
  const reals y = top < -100 ? tempered(r.z, factor)
                             : normalized(each(r.z, [=](real z) { return softplus(factor * z); }));
  return within_top(y, 8 + 3 * std::min(std::abs(top), 40.0L), r.compute);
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
  want.too_close = std::abs(top - least) < least / 2 && r.compute == f64;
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

std::vector<expected> sinkhorn(const std::vector<row>& rows) {
  const auto cols = static_cast<std::size_t>(rows[0].cols);
  const auto height = static_cast<real>(rows.size());
  const auto factor = [](const reals& line, real count) {
    const denominator whole(line);
    return line.empty()       ? 0
           : whole.top == inf ? nan
                              : -(whole.top + whole.excess) - std::log(count);
  };
  reals u(rows.size());
  reals v(cols);
  real size = 0;
  for (int step = 0; step < 3; ++step) {
    std::vector<reals> columns(cols);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      reals line;
      for (std::size_t j = 0; j < rows[i].z.size(); ++j) {
        line.push_back(rows[i].z[j] + v[static_cast<std::size_t>(rows[i].columns[j])]);
        columns[static_cast<std::size_t>(rows[i].columns[j])].push_back(rows[i].z[j] + u[i]);
      }
      if (step != 1) u[i] = factor(line, height);
      size = std::max(size, largest_size(rows[i].z));
    }
    for (std::size_t j = 0; j < cols && step == 1; ++j)
      v[j] = factor(columns[j], static_cast<real>(cols));
  }
  const real error =
      16 * rows[0].compute.epsilon() * (size + std::log(height * static_cast<real>(cols)) + 1);
  std::vector<expected> all(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < rows[i].z.size(); ++j) {
      const real y =
          std::exp(rows[i].z[j] + u[i] + v[static_cast<std::size_t>(rows[i].columns[j])]) *
          static_cast<real>(cols);
      all[i].y.push_back({y, 0, y * std::expm1(error)});
    }
    all[i].too_close = error > 1;
  }
  return all;
}

// The bank's logsumexp is the scenario's second input. A dynamic bank here has no active item.
row_oracle inverted(real beta, real banks, real raw) {
  return [=](const row& r) {
    const bool undecided = raw > 0 && std::isnan(largest_of(r.z));
    expected want;
    for (std::size_t i = 0; i < r.z.size(); ++i) {
      const real power = banks == 0 ? 0 : beta * r.z[i] - banks * r.other[i];
      const real size =
          std::min(largest_size({beta * r.z[i]}) + banks * std::abs(r.other[i]), 2000.0L);
      const real y = undecided ? nan : std::exp(power) * (raw > 0 ? r.z[i] : 1);
      want.y.push_back({y, banks == 0 ? 0 : 4 + 2 * size});
    }
    return want;
  };
}

}  // namespace

std::vector<spec> weight_specs() {
  constexpr family scores = family::scores;
  static const std::uint8_t never[] = {0};
  const auto relu = [](real z) { return z < 0 ? 0 : z; };
  const auto bank = [](const arguments& a, double beta) {
    return sn::bank{beta, sn::detail::operand(static_cast<const sn::detail::tensor&>(a.other))};
  };
  return {
      {"sigmoid", scores, 0, [](arguments& a) { sn::sigmoid(a.x, a.y, a.scores); },
       pointwise(4, [](real z, real /*n*/) { return 1 / (1 + std::exp(-z)); })},
      {"sigmoid_attention", scores, 0,
       [](arguments& a) { sn::sigmoid_attention(a.x, a.y, a.scores); },
       pointwise(4, [](real z, real n) { return 1 / (1 + n * std::exp(-z)); })},
      {"relu_attention", scores, 0, [](arguments& a) { sn::relu_attention(a.x, a.y, a.scores); },
       pointwise(2, [=](real z, real n) { return relu(z) / n; })},
      {"reluformer", scores, 0, [](arguments& a) { sn::reluformer(a.x, a.y, 1.5, a.scores); },
       pointwise(4, [=](real z, real n) { return relu(z) / (1.5 * std::sqrt(n / 2)); })},
      {"sparsemax", scores, 0, [](arguments& a) { sn::sparsemax(a.x, a.y, a.scores); },
       unless_extreme(entmax(2))},
      {"entmax 1", scores, 0, [](arguments& a) { sn::entmax(a.x, a.y, 1, a.scores); },
       by_row([](const row& r) { return within(softmax_of(r.z), 8); })},
      entmax_spec("entmax 1.25", 1.25),
      entmax_spec("entmax 1.5", 1.5),
      entmax_spec("entmax 3", 3),
      {"sa_softmax", scores, saturates, [](arguments& a) { sn::sa_softmax(a.x, a.y, a.scores); },
       by_row(sa_softmax)},
      {"sa_softmax_normalized", scores, saturates,
       [](arguments& a) { sn::sa_softmax_normalized(a.x, a.y, a.scores); },
       unless_extreme(sa_softmax_normalized)},
      {"stablemax", scores, saturates, [](arguments& a) { sn::stablemax(a.x, a.y, a.scores); },
       unless_extreme(stablemax)},
      {"power_softmax", scores, saturates,
       [](arguments& a) { sn::power_softmax(a.x, a.y, 4, 1e-3, a.scores); },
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
      {"gumbel_activation", scores, 0,
       [](arguments& a) { sn::gumbel_activation(a.x, a.y, a.scores); }, by_row([](const row& r) {
         return within_log(each(r.z, [](real z) { return std::exp(-std::exp(-z)); }), 4, 3);
       })},
      {"sinkhorn", scores, saturates | by_position,
       [](arguments& a) { sn::sinkhorn(a.x, a.y, a.work, 3, a.scores); }, sinkhorn},
      {"inverted_softmax", scores, saturates,
       [=](arguments& a) { sn::inverted_softmax(a.x, a.y, bank(a, 2), a.scores); },
       by_row(inverted(2, 1, 0))},
      {"dynamic_inverted_softmax", scores, saturates,
       [=](arguments& a) {
         sn::dynamic_inverted_softmax(a.x, a.y, {2, bank(a, 2).logsumexp, never}, a.scores);
       },
       by_row(inverted(0, 0, 1))},
      {"dual_inverted_softmax", scores, saturates,
       [=](arguments& a) {
         sn::dual_inverted_softmax(a.x, a.y, bank(a, 0.5), bank(a, 3), a.scores);
       },
       by_row(inverted(3.5, 2, 0))},
  };
}

}  // namespace test
