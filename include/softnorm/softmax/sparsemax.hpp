// The projection of a row onto the probability simplex.
#pragma once

#include <softnorm/scores/score_call.hpp>
#include <softnorm/select/support_candidates.hpp>

SOFTNORM_BEGIN_DETAIL

// Michelot's algorithm. It is Newton's method on a convex, piecewise linear function, so the width
// only shrinks, and is exact once the farthest score of the support stays within it.
template <class T>
SOFTNORM_NOINLINE wide<T> sparsemax_width(const source<T>& z, vec<T> max) {
  support_candidates<T> near_max(z, max);
  wide<T> width = 1.0;
  for (wide<T> support = infinity<double>; near_max.rows() != 0;) {
    near_max.narrow(width);
    const auto [number, distances] = near_max.within(width);
    const auto& [total, farthest] = distances;
    const wide_mask<T> shrinks = (number < support) & (number > 0.0);
    support = select(shrinks, number, 0);
    width = select(shrinks, at_most(width, (total + 1.0) / number), width);
    near_max.finish(~shrinks.bits() | (farthest < width.rounded()).bits());
  }
  return width;
}

template <class T, class Output>
void write_sparsemax(const source<T>& z, const Output& y, vec<T> max) {
  by_fitting_rows<T>(z.shape, [&] {
    const auto weight = [](vec<T> v, vec<T> row_max, const margin_within<T>& margin) {
      return margin(v - row_max);
    };
    map(y, weight, z, max, margin_within<T>(sparsemax_width(z, max)));
  });
}

struct sparsemax_kernel {
  static constexpr const char* name = "sparsemax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).for_each_tile([](score_tile<T>& z, const tile_memory& out) {
      z.let_scores_overflow();
      write_sparsemax<T>(z, out, z.centre());
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = max(z - tau, 0), with tau such that the row sums to 1 (Martins and Astudillo, 2016).
/// @use Weights with exact zeros
/// @error Within 4 epsilon x the largest y, and exactly 0 off the support.
template <class Array>
void sparsemax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::sparsemax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sparsemax_kernel)
