// The maps between softmax and sparsemax, and beyond.
#pragma once

#include <softnorm/scores/normalize.hpp>
#include <softnorm/select/entmax_search.hpp>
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

// Long, but not compact: most of a long row is zeros, which an unrolled loop can write past the
// cache.
template <class T>
struct entmax_blend {
  template <class V>
  SOFTNORM_CALLS_BACK V operator()(const V& v, vec<T> row_max, vec<T> power, vec<T> low_slope,
                                   vec<T> low_weight, vec<T> high_slope, vec<T> high_weight) const {
    V low = entmax_term<V>(v - row_max, low_slope, power).value * low_weight;
    if (high_weight.front() == 0) return low;
    return fma(entmax_term<V>(v - row_max, high_slope, power).value, V(high_weight), low);
  }
};

// Blends the two ends so that the row sums to 1. Above alpha = 2 the last score to enter the
// support jumps between neighbouring guesses, and this gives it just the mass that is left.
template <class T, class Output>
void write_entmax(const source<T>& z, const Output& y, vec<T> max, const wide<T>& alpha) {
  const auto [low, high] = search_entmax(z, max, alpha);
  const auto expm1 = [](auto v) { return expm1_bounded(at_most(at_least(v, -80), 80)); };
  const wide<T> lacking = -low.log_mass.through(expm1);
  // If the low end will do, the high one may be far off, and its support too wide.
  const wide<T> share = select(lacking > double{epsilon<T>},
                               lacking / (lacking + at_least(high.log_mass.through(expm1), 0)), 0);
  map(y, entmax_blend<T>{}, z, max, (wide<T>(1) / (alpha - 1.0)).rounded(), low.slope(),
      ((wide<T>(1) - share) * low.top).rounded(), high.slope(), (share * high.top).rounded());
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
