// Softmax with a function that grows only linearly in place of the exponential.
#pragma once

#include <softnorm/scores/normalize.hpp>

SOFTNORM_BEGIN_DETAIL

// A common factor that keeps the largest term, and so the sum, well within range.
template <class T>
SOFTNORM_INLINE vec<T> stablemax_unit(vec<T> max) {
  return select(max < T{0}, at_most(T{1} - max, T(is_float<T> ? 0x1p100 : 0x1p996)),
                select(max > T(0x1p64), T(0x1p-64), vec<T>(1)));
}

// s(z) times that factor.
template <class T>
struct stablemax_term {
  SOFTNORM_INLINE vec<T> operator()(vec<T> z, vec<T> unit) const {
    return select(z < T{0}, unit / (T{1} - z), (z + T{1}) * unit);
  }
};

struct stablemax_kernel {
  static constexpr const char* name = "stablemax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).for_each_tile([](score_tile<T>& z, const tile_memory& out) {
      const vec<T> max = max_of_finite_rows(z, out);
      normalize(out, stablemax_term<T>{}, z, stablemax_unit(max));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = s(z) / sum s(z), where s(z) is z + 1 from 0 up and 1 / (1 - z) below (Prieto et al., 2025).
/// @use Logits that grow without bound
/// @special A score that overflows counts as the largest finite one.
/// @error Within 8 ULP.
template <class Array>
void stablemax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::stablemax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(stablemax_kernel)
