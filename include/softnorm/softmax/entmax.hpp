// The maps between softmax and sparsemax, and beyond.
#pragma once

#include <softnorm/scores/normalize.hpp>
#include <softnorm/softmax/sparsemax.hpp>

SOFTNORM_BEGIN_DETAIL

// For alpha = 1.5, y = margin^2 / 4, so the margins have a norm of 2. That norm is convex in the
// width: Newton's method finds the support, on which a quadratic gives the exact width.
template <class T>
SOFTNORM_NOINLINE wide<T> entmax15_width(const source<T>& z, vec<T> max) {
  using margins = margin_within<T>;
  const auto powers = [](vec<T> v, vec<T> row_max, const margins& margin) {
    const vec<T> m = margin(v - row_max);
    return pair<pair<vec<T>>, vec<T>>{{m, m * m}, indicator(m > T{0})};
  };
  support_candidates<T> near_max(z, max);
  wide<T> width = 2.0;
  // Of each row's last step: its margins' sum, their squares' sum less 4, and their number.
  wide<T> total = 2.0;
  wide<T> excess = 0.0;
  wide<T> support = 1.0;
  for (wide_mask<T> solving = width > 0.0; near_max.rows() != 0; near_max.finish(~solving.bits())) {
    near_max.narrow(width);
    const auto [sums, number] =
        near_max.template fold<both<both<sum<T>>, count<T>>>(powers, margins(width));
    const wide<T> norm = sqrt(sums.second);
    const wide<T> newton = (norm - 2.0) * norm / sums.first;
    const wide_mask<T> unsettled = newton > width * (std::sqrt(double{epsilon<T>}) / 16);
    total = select(solving, sums.first, total);
    excess = select(solving, sums.second - 4.0, excess);
    support = select(solving, number, support);
    solving = solving & unsettled;
    width = select(solving, width - newton, width);
  }
  return width - excess / (total + sqrt(at_least(total * total - support * excess, 0)));
}

// For each row, a guess at the largest y, e^log_max, and the row that it implies:
// y = e^log_max max(1 + (z - max) / width, 0)^(1 / (alpha - 1)). This form stays accurate as alpha
// nears 1.
template <class T>
struct entmax_guess {
  wide<T> log_max;
  wide<T> width;
  wide<T> log_mass = 0.0;  // ln sum y

  entmax_guess(const wide<T>& at, const wide<T>& alpha)
      : log_max(at), width(exp((alpha - 1.0) * at) / (alpha - 1.0)) {}

  vec<T> slope() const { return at_most((wide<T>(1) / width).rounded(), largest<T>); }

  static SOFTNORM_INLINE vec<T> shape(vec<T> z, vec<T> max, vec<T> slope, vec<T> power) {
    const vec<T> ratio = at_most((z - max) * slope, 0);  // the lanes past a row's end may be above
    const mask<T> outside = ratio <= T{-1};
    if (!any(~outside)) return T{0};
    return zero_where(outside, exp_bounded(log1p(zero_where(outside, ratio)) * power));
  }

  SOFTNORM_NOINLINE void weigh(support_candidates<T>& near_max, const wide<T>& alpha) {
    const auto f = [](vec<T> z, vec<T> max, vec<T> by, vec<T> power) {
      return shape(z, max, by, power);
    };
    const vec<T> power = (wide<T>(1) / (alpha - 1.0)).rounded();
    log_mass = log_max + log(near_max.template fold<sum<T, 0>>(compact(f), slope(), power));
  }

  void take(const wide_mask<T>& chosen, const entmax_guess& other) {
    log_max = select(chosen, other.log_max, log_max);
    width = select(chosen, other.width, width);
    log_mass = select(chosen, other.log_mass, log_mass);
  }
};

// Two guesses whose masses enclose 1, by false position with the rule of Anderson and Bjorck
// (1973), and some bisection.
template <class T>
SOFTNORM_NOINLINE pair<entmax_guess<T>> bracket_entmax(const source<T>& z, vec<T> max,
                                                       const wide<T>& alpha) {
  constexpr double tolerance = epsilon<T>;
  support_candidates<T> near_max(z, max);
  entmax_guess<T> high(0.0, alpha);
  near_max.narrow(high.width);
  high.weigh(near_max, alpha);
  entmax_guess<T> low(-high.log_mass, alpha);
  low.weigh(near_max, alpha);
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

// Long, but not compact: most of a long row is zeros, which an unrolled loop can write past the
// cache.
template <class T>
struct entmax_blend {
  SOFTNORM_CALLS_BACK vec<T> operator()(vec<T> v, vec<T> row_max, vec<T> power, vec<T> low_slope,
                                        vec<T> low_weight, vec<T> high_slope,
                                        vec<T> high_weight) const {
    if (!any((v - row_max) * at_most(low_slope, high_slope) > T{-1})) return T{0};
    return fma(entmax_guess<T>::shape(v, row_max, low_slope, power), low_weight,
               entmax_guess<T>::shape(v, row_max, high_slope, power) * high_weight);
  }
};

// Blends the two ends so that the row sums to 1. Above alpha = 2 the last score to enter the
// support jumps between neighbouring guesses, and this gives it just the mass that is left.
template <class T, class Output>
void write_entmax(const source<T>& z, const Output& y, vec<T> max, const wide<T>& alpha) {
  const auto [low, high] = bracket_entmax(z, max, alpha);
  const auto expm1 = [](auto v) { return expm1_bounded(at_most(at_least(v, -80), 80)); };
  const wide<T> lacking = -low.log_mass.through(expm1);
  // If the low end will do, the high one may be far off, and its support too wide.
  const wide<T> share = select(lacking > double{epsilon<T>},
                               lacking / (lacking + at_least(high.log_mass.through(expm1), 0)), 0);
  map(y, entmax_blend<T>{}, z, max, (wide<T>(1) / (alpha - 1.0)).rounded(), low.slope(),
      ((wide<T>(1) - share) * exp(low.log_max)).rounded(), high.slope(),
      (share * exp(high.log_max)).rounded());
}

template <class T, class Output>
void write_entmax15(const source<T>& z, const Output& y, vec<T> max) {
  const auto weight = [](vec<T> v, vec<T> row_max, const margin_within<T>& margin) {
    return margin(v - row_max) * margin(v - row_max) * T(0.25);
  };
  map(y, weight, z, max, margin_within<T>(entmax15_width(z, max)));
}

// The rows whose alpha is above 1. `y` is whatever `map` can write to.
template <class T, class Output>
void write_sparse_rows(const source<T>& z, const Output& y, vec<T> max, const wide<T>& order) {
  tile<T>& shape = z.shape;
  const row_set special_cases = ((order == 1.0) | (order == 1.5) | (order == 2.0)).bits();
  shape.with_only((order == 2.0).bits(), [&] { write_sparsemax<T>(z, y, max); });
  shape.with_only((order == 1.5).bits(),
                  [&] { by_fitting_rows<T>(shape, [&] { write_entmax15<T>(z, y, max); }); });
  shape.with_only(~special_cases,
                  [&] { by_fitting_rows<T>(shape, [&] { write_entmax<T>(z, y, max, order); }); });
}

struct entmax_kernel {
  static constexpr const char* name = "entmax";

  template <class T>
  static void run(const input& x, const output& y, const row_value& alpha, const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("alpha", alpha, {1, double{largest<T>}, ">= 1 and finite in the compute type"});
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      tile<T>& shape = z.shape;
      const vec<T> max = z.centre();
      const wide<T> order = z.values_of(alpha);
      shape.with_only((order == 1.0).bits(), [&] { normalize(out, shifted_exp<T>(max), z); });
      write_sparse_rows<T>(z, out, max, order);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = max((alpha - 1) z - tau, 0)^(1 / (alpha - 1)), with tau such that the row sums to 1 (Peters
/// et al., 2019). alpha = 1 is softmax and 2 is sparsemax. Those two and 1.5 have fast paths.
/// @use Weights between softmax and sparsemax, or sparser
/// @param alpha At least 1.
/// @special With `alpha` above 2, scores closer than the smallest normal number count as equal.
/// @error Within 16 epsilon x the largest y. Above alpha = 2 the map is steep at the edge of the
///   support, so y^(alpha - 1) may also move by 4 (alpha - 1) epsilon x the largest such power.
///   There the error is never above 4 epsilon^(1 / (alpha - 1)) x the largest y, and the sum is
///   within 8 epsilon of 1.
template <class Array>
void entmax(const Array& x, const output_view& y, const row_value& alpha,
            const score_options& o = {}) {
  detail::kernel_for<detail::entmax_kernel>(x)(x, y, alpha, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(entmax_kernel)
