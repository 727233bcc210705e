// Solves for the largest weight of each row of entmax, at any alpha above 1.
#pragma once

#include <softnorm/select/support_candidates.hpp>

SOFTNORM_BEGIN_DETAIL

// max(1 + slope d, 0)^power, for a score's difference d from the max.
template <class V, class T = scalar_of<V>>
struct entmax_term {
  V ratio;  // slope d on the support, and 0 off it
  V value = T{0};

  SOFTNORM_INLINE entmax_term(const V& d, vec<T> slope, vec<T> power)
      : ratio(at_most(d * slope, T{0})) {  // the lanes past a row's end may be above the max
    const auto inside = ratio > T{-1};
    ratio = zero_unless(inside, ratio);
    if (any(inside)) value = zero_unless(inside, exp_bounded(log1p(ratio) * power));
  }
};

// For each row, a guess at the largest y, top = e^log_max, and the row that it implies:
// y = top max(1 + (z - max) / width, 0)^(1 / (alpha - 1)). This form stays accurate as alpha nears
// 1.
template <class T>
struct entmax_guess {
  wide<T> log_max;
  wide<T> top;
  wide<T> width;
  wide<T> log_mass = 0.0;  // ln sum y

  entmax_guess(const wide<T>& at, const wide<T>& alpha)
      : log_max(at), top(exp(at)), width(exp((alpha - 1.0) * at) / (alpha - 1.0)) {}

  vec<T> slope() const { return at_most((wide<T>(1) / width).rounded(), largest<T>); }

  // Finds `log_mass`. Returns the means under y of q and q^2, where q is a score's distance from
  // the max over its distance from the edge of the support.
  SOFTNORM_NOINLINE pair<wide<T>> weigh(support_candidates<T>& near_max, const wide<T>& alpha) {
    const auto f = [](const auto& z, vec<T> max, vec<T> by, vec<T> power) SOFTNORM_LAMBDA {
      const entmax_term<bare<decltype(z)>> term(z - max, by, power);
      const auto q = term.ratio / (-term.ratio - T{1});
      return pair_of(term.value, pair_of(term.value * q, term.value * q * q));
    };
    const vec<T> power = (wide<T>(1) / (alpha - 1.0)).rounded();
    const auto [total, moments] =
        near_max.template fold<both<sum<T, 0>, both<sum<T>>>>(f, slope(), power);
    log_mass = log(top * total);
    return {moments.first / total, moments.second / total};
  }

  SOFTNORM_NOINLINE void take(const wide_mask<T>& chosen, const entmax_guess& other) {
    log_max = select(chosen, other.log_max, log_max);
    top = select(chosen, other.top, top);
    width = select(chosen, other.width, width);
    log_mass = select(chosen, other.log_mass, log_mass);
  }
};

// An upper bound of log_max, from passes that take no powers. With a = alpha - 1, the mean of y^a
// over any n scores is at most n^-min(a, 1), and a (width - distance) is at most y^a. On a flat row
// the bound is all but exact below alpha = 2, and above 2 it leaves few candidates.
template <class T>
SOFTNORM_NOINLINE wide<T> bound_entmax(support_candidates<T>& near_max, const wide<T>& alpha) {
  const wide<T> a = alpha - 1.0;
  wide<T> top_power = 1.0;  // top^a, which is a x width
  for (wide_mask<T> shrinking = a > 0.0; near_max.has_any(shrinking);) {
    // What a row forgets must not depend on how long its neighbours take.
    near_max.narrow(select(shrinking, top_power / a, infinity<double>));
    const auto [number, distances] = near_max.within(top_power / a);
    const auto& [total, farthest] = distances;
    shrinking = shrinking & (number > static_cast<double>(bounded_support));
    if (!near_max.has_any(shrinking)) break;
    const wide<T> bound = (exp(-at_most(a, 1) * log(number)) + a * total / number) * (1 + 0x1p-20);
    const wide<T> last = top_power;
    top_power = select(shrinking, at_most(bound, last), last);
    shrinking = (top_power < last * 0.9375) & (top_power < a * farthest);
  }
  return log(top_power) / a;
}

// Below alpha = 2, the mass to the power alpha - 1 is convex in the width, so Newton's method
// descends on it from `high`. A step of t in log_max leaves the mass within t^2 mean(q^2) of 1, so
// the last one needs no pass. Finishes the rows that it solves, and puts their solution in `high`.
template <class T>
SOFTNORM_NOINLINE void descend_entmax(support_candidates<T>& near_max, const wide<T>& alpha,
                                      entmax_guess<T>& high) {
  const wide<T> a = alpha - 1.0;
  entmax_guess<T> last = high;
  for (wide_mask<T> descending = a > 0.0;;) {
    const auto [mean, mean_square] = last.weigh(near_max, alpha);
    // The first guess is known to be high, whatever rounding makes of its mass.
    high.take(descending & ((last.log_mass > 0.0) | (last.log_max == high.log_max)), last);
    descending = descending & (a < 1.0);
    const wide<T> lack = at_most(at_least(-a * last.log_mass, -30), 30).through([](auto v) {
      return expm1_bounded(v);
    });
    const wide<T> growth = select(descending & (mean >= 0.0), lack / (mean + 1.0), 0);
    const wide<T> step = growth / ((lack + 1.0) * a);
    // Near -1 the logarithm of 1 + growth loses digits, so such a step is never the last.
    const wide_mask<T> settles = (step * step * mean_square < double{epsilon<T>}) & (growth > -0.5);
    const wide<T> log_growth = growth.through([](auto v) { return log1p(v); });
    last = {last.log_max + log_growth / a, alpha};
    // With much mass near the edge, no rounded slope gives a sum near enough to 1, but a blend
    // does.
    const wide_mask<T> solved = descending & settles & (mean < a * 8.0);
    high.take(solved, last);
    near_max.finish(solved.bits());
    descending = descending & ~settles & (growth < -64 * double{epsilon<T>});
    near_max.narrow(high.width);
    if (!near_max.has_any(descending)) return;
  }
}

// Two guesses whose masses enclose 1, or one that has it. What Newton's method leaves is found by
// false position with the rule of Anderson and Bjorck (1973), and some bisection.
template <class T>
SOFTNORM_NOINLINE pair<entmax_guess<T>> search_entmax(const source<T>& z, vec<T> max,
                                                      const wide<T>& alpha) {
  constexpr double tolerance = epsilon<T>;
  support_candidates<T> near_max(z, max);
  entmax_guess<T> high(bound_entmax(near_max, alpha), alpha);
  descend_entmax(near_max, alpha, high);
  if (near_max.rows() == 0) return {high, high};
  entmax_guess<T> low(high.log_max - high.log_mass, alpha);
  low.weigh(near_max, alpha);
  low.take(high.log_mass == 0.0, high);
  pair<wide<T>> pull{1.0, 1.0};
  wide_mask<T> solving = alpha > 0.0;
  for (int step = 1;; ++step) {
    const wide<T> span = high.log_max - low.log_max;
    const wide<T> below = -low.log_mass * pull.first;
    const wide<T> share =
        step % 4 == 0 && step > 4
            ? 0.5
            : at_most(at_least(below / (below + high.log_mass * pull.second), 0x1p-12),
                      1 - 0x1p-12);
    const auto is_inside = [&](const wide<T>& at) {
      return (at > low.log_max) & (at < high.log_max);
    };
    wide<T> at = low.log_max + share * span;
    at = select(is_inside(at), at, low.log_max + span * 0.5);
    solving = solving & (low.log_mass < -tolerance) & (high.log_mass > tolerance) &
              (span > tolerance / 4) & is_inside(at);
    near_max.finish(~solving.bits());
    if (near_max.rows() == 0) return {low, high};
    entmax_guess<T> next(at, alpha);
    next.weigh(near_max, alpha);
    const wide_mask<T> lacks = next.log_mass < 0.0;
    const wide<T> gain = wide<T>(1) - next.log_mass / select(lacks, low.log_mass, high.log_mass);
    const wide<T> damping = select(gain > 0.0, gain, 0.5);
    low.take(solving & lacks, next);
    high.take(solving & ~lacks, next);
    pull = {select(lacks, 1, pull.first * damping), select(lacks, pull.second * damping, 1)};
    near_max.narrow(high.width);
  }
}

SOFTNORM_END
