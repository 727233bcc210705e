// The row kernels of linear attention.
#include "oracles.hpp"

namespace test {
namespace {

expected elu_plus_one(const row& r) {
  return within(each(r.z, [](real z) { return z > 0 ? z + 1 : std::exp(z); }), 2);
}

// Without a `top`, the row's own.
spec exp_features(const char* name, std::optional<double> top, double offset, double eps,
                  double gain) {
  const auto oracle = [=](const row& r) {
    const real from = top ? *top : largest_of(r.z);
    expected want;
    for (const real z : r.z) {
      const real below = std::isnan(from) ? nan : z > from ? 0 : distance(z, from);
      const real term = std::exp(below - offset);
      const real ulps = 4 + 2 * std::min(-below, 2000.0L) + std::abs(offset);
      const real flushed = term < r.compute.least_normal() ? term : 0;
      want.y.push_back({gain * (term + eps), eps == 0 ? 0 : 2.0L,
                        gain * (ulps * r.compute.ulp(term) + flushed)});
    }
    return want;
  };
  const sn::exp_map f{top ? sn::row_value(*top) : sn::row_value(), offset, eps, gain};
  return {name, family::scores, saturates,
          [=](arguments& a) { sn::exp_features(a.x, a.y, f, a.scores); }, by_row(oracle)};
}

// first(z) in each live column, and second(z) a row's width further on.
template <class First, class Second>
expected joined(const row& r, const First& first, const Second& second) {
  expected want;
  want.y.resize(static_cast<std::size_t>(r.width));
  for (std::size_t i = 0; i < r.z.size(); ++i) {
    want.y.begin()[r.columns[i]] = first(r.z[i]);
    want.y.begin()[r.columns[i] + r.cols] = second(r.z[i]);
  }
  return want;
}

real positive_part(real z) { return z < 0 ? 0 : z; }

constexpr int64_t cosformer_length = 400;

std::vector<expected> cosformer(const std::vector<row>& rows) {
  std::vector<expected> all;
  for (const row& r : rows) {
    const real t =
        std::acos(0.0L) * (5 + r.number % static_cast<int64_t>(rows.size()) + 1) / cosformer_length;
    all.push_back(joined(
        r,
        [=](real z) {
          return bounded{positive_part(z) * std::sin(t), 8};
        },
        [=](real z) {
          return bounded{positive_part(z) * std::cos(t), 8};
        }));
  }
  return all;
}

expected nalaformer_query(const row& r) {
  const real norm = std::sqrt(spread(r.z, false).variance * r.n());
  const auto power = [&](real z) {
    const real y = norm == 0 ? 0 : std::pow(positive_part(z / norm), 1.5L + 3 * std::tanh(norm));
    return within_log({y}, 32, 8).y[0];
  };
  return joined(r, power, [&](real z) { return power(-z); });
}

expected nalaformer_key(const row& r) {
  const auto cube = [](real z) { return bounded{std::pow(positive_part(z), 3), 2}; };
  return joined(r, cube, [&](real z) { return cube(-z); });
}

expected inline_weights(const row& r) {
  const spread all(r.z);
  const real share = std::isnan(all.variance) ? nan : 1 / r.n();
  return within_epsilons(each(all.centred, [=](real v) { return v + share; }), 4, r.compute,
                         std::max(std::sqrt(all.variance), share));
}

// How far a quotient can move if its divisor is within `doubt`.
real slack(real quotient, real divisor, real doubt) {
  if (quotient == 0 || doubt == 0) return 0;
  return doubt < std::abs(divisor) ? std::abs(quotient) * doubt / (std::abs(divisor) - doubt) : inf;
}

real sum_of_sizes(const reals& terms) {
  return sum(each(terms, [](real v) { return std::abs(v); }));
}

expected mala_weights(const row& r) {
  const spread all(r.z);
  const real divisor = sum(r.z) + 0x1p-20L;
  const real cancelled = sum_of_sizes(r.z) + 0x1p-20L - std::abs(divisor);
  expected want;
  want.too_close = divisor == 0;  // the kernel's sum is rounded, and may not be 0
  for (std::size_t i = 0; i < r.z.size(); ++i) {
    const real term = std::isnan(all.variance) ? nan : r.z[i] / divisor;
    const real y = all.centred[i] + term;
    want.y.push_back({y, 0,
                      8 * r.compute.epsilon() * largest_size({y, std::sqrt(all.variance), term}) +
                          slack(term, divisor, 4 * r.compute.epsilon() * cancelled)});
  }
  return want;
}

// The features are `other`, and `third` is both the keys' sum and the values' mean.
spec finish(const char* name, sn::linear_rule rule) {
  using sn::linear_rule;
  constexpr double scale = 0.25;
  const bool blends = rule == linear_rule::mala || rule == linear_rule::in_line;
  const auto call = [=](arguments& a) {
    sn::finish_linear_attention(
        a.x, a.other, a.third, a.y, rule, a.eps,
        {scale, blends ? sn::operand_view(a.third) : sn::operand_view(), a.norm.executor});
  };
  const auto oracle = [=](const row& r) {
    const format type = r.compute;
    reals terms;
    for (std::size_t i = 0; i < r.z.size(); ++i) terms.push_back(r.other[i] * r.third[i]);
    const real sizes = sum_of_sizes(terms);
    const real dot = std::isfinite(sizes) ? scale * sum(terms) : nan;
    const real doubt = 3 * type.epsilon() * scale * sizes + (r.n() + 1) * type.ulp(0);
    const real guard = rule == linear_rule::at_least_eps ? std::max(r.eps - dot, 0.0L)
                       : rule == linear_rule::performer  ? (std::abs(dot) <= r.eps ? 2 * r.eps : 0)
                                                         : r.eps;
    const real divisor = rule == linear_rule::at_least_eps && guard > 0 ? r.eps : dot + guard;
    // Where a term overflows, no later step is held to the type's range.
    const bool unbounded = largest_size(terms) > type.largest();
    const bool is_eps = unbounded && rule == linear_rule::at_least_eps && dot + doubt < r.eps;
    expected want;
    if (rule != linear_rule::in_line && !is_eps)
      want.too_close |= !r.z.empty() && std::abs(divisor) <= 2 * doubt;
    if (rule == linear_rule::performer)
      want.too_close |= !r.z.empty() && std::abs(std::abs(dot) - r.eps) < doubt;
    for (std::size_t i = 0; i < r.z.size(); ++i) {
      const real own = scale * r.z[i];
      const real quotient = rule == linear_rule::in_line ? 0 : own / (divisor == 0 ? inf : divisor);
      const real mean = blends ? ((rule == linear_rule::in_line ? 1 : 0) - dot) * r.third[i] : 0;
      const real y = blends ? own + quotient + mean : quotient;
      real error = (is_eps ? 0 : slack(quotient, divisor, doubt)) + 4 * type.ulp(quotient);
      if (rule != linear_rule::in_line && !is_eps) error += type.ulp(0) / std::abs(divisor);
      if (blends) error += doubt * std::abs(r.third[i]) + 4 * (type.ulp(own) + type.ulp(mean));
      want.too_close |= blends && !unbounded && largest_size({mean, quotient}) > type.largest() / 2;
      want.y.push_back({y, 0, error});
    }
    return want;
  };
  return {name, family::norm, unweighted | reads_more | needs_moderate, call, by_row(oracle)};
}

}  // namespace

std::vector<spec> linear_specs() {
  constexpr family scores = family::scores;
  constexpr unsigned doubling = saturates | no_range;
  return {
      {"elu_plus_one", scores, saturates,
       [](arguments& a) { sn::elu_plus_one(a.x, a.y, a.scores); }, by_row(elu_plus_one)},
      exp_features("exp_features", {}, 0, 0, 1),
      exp_features("exp_features given top", 6.5, 1.25, 0x1p-20, 0.0625),
      {"cosformer_features", scores, doubling | joins_rows,
       [](arguments& a) { sn::cosformer_features(a.x, a.y, 5, cosformer_length, a.scores); },
       cosformer, width::twice},
      {"nalaformer_query_features", scores, doubling,
       [](arguments& a) { sn::nalaformer_query_features(a.x, a.y, a.scores); },
       by_row(nalaformer_query), width::twice},
      {"nalaformer_key_features", scores, doubling,
       [](arguments& a) { sn::nalaformer_key_features(a.x, a.y, a.scores); },
       by_row(nalaformer_key), width::twice},
      {"inline_weights", scores, saturates,
       [](arguments& a) { sn::inline_weights(a.x, a.y, a.scores); }, by_row(inline_weights)},
      {"mala_weights", scores, saturates,
       [](arguments& a) { sn::mala_weights(a.x, a.y, 0x1p-20, a.scores); }, by_row(mala_weights)},
      finish("finish_linear_attention", sn::linear_rule::plus_eps),
      finish("finish_linear_attention at_least_eps", sn::linear_rule::at_least_eps),
      finish("finish_linear_attention performer", sn::linear_rule::performer),
      finish("finish_linear_attention mala", sn::linear_rule::mala),
      finish("finish_linear_attention in_line", sn::linear_rule::in_line),
  };
}

}  // namespace test
