// The weights of InLine and MALA, which centre a row of scores where softmax would divide it.
#pragma once

#include <softnorm/moments/moments.hpp>
#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

// z - mean + constant, for any finite z.
template <class T>
SOFTNORM_INLINE standardizer<T> centring(const moments<T>& m, const wide<T>& constant) {
  const standardizer<T> s = m.dividing_by(m.about.scale);
  return {s.about, s.factor, (wide<T>(s.shift) + constant).rounded()};
}

struct inline_weights_kernel {
  static constexpr const char* name = "inline_weights";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).for_each_tile([](score_tile<T>& z, const tile_memory& out) {
      z.materialize();
      const auto [m, n] = live_moments_of<T>(z);
      const auto weight = [](const auto& v, const standardizer<T>& centred) {
        return zero_where(is_excluded(v), centred(v));
      };
      map(out, weight, z, centring(m, wide<T>(1) / n));
    });
  }
};

struct mala_weights_kernel {
  static constexpr const char* name = "mala_weights";

  template <class T>
  static void run(const input& x, const output& y, number eps, const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("eps", eps, non_negative<T>);
    const auto weight = [](const auto& v, const standardizer<T>& centred, vec<T> shrink,
                           vec<T> by) {
      return zero_where(is_excluded(v), centred(v) + v * shrink / by);
    };
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      z.materialize();
      const auto [m, n] = live_moments_of<T>(z);
      const standardizer<T> centred = centring<T>(m, 0.0);
      // So that the sum of the scores cannot overflow.
      const vec<T> shrink = select(abs(m.mean()) * n < 0x1p64, wide<T>(1), 0x1p-64).rounded();
      const vec<T> divisor = (m.mean() * shrink * n + wide<T>(shrink) * eps.value).rounded();
      map(out, weight, z, centred, shrink, select(divisor == T{0}, infinity<T>, divisor));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = z - mean + 1 / n, over the n live scores (Han et al., 2024). The weights sum to 1, and may
/// be negative.
/// @use InLine attention in its quadratic form
/// @special A score of +inf makes the live outputs NaN. A score that overflows counts as the
///   largest finite one.
/// @error Within 4 epsilon x max(|result|, the standard deviation of z, 1 / n).
template <class Array>
void inline_weights(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::inline_weights_kernel>(x)(x, y, o);
}

/// y = z - mean + z / (sum z + eps), over the live scores (Fan et al., 2025).
/// @use MALA in its quadratic form
/// @param eps At least 0.
/// @special The last term is left out if its divisor comes to 0, as for scores of 0 at eps = 0.
///   Where negative scores cancel the divisor, only its rounding error may be left. A score of +inf
///   makes the live outputs NaN. A score that overflows counts as the largest finite one.
/// @error For scores of at least 0, within 8 epsilon x max(|result|, the standard deviation of z,
///   the last term).
template <class Array>
void mala_weights(const Array& x, const output_view& y, any_real eps, const score_options& o = {}) {
  detail::kernel_for<detail::mala_weights_kernel>(x)(x, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(inline_weights_kernel)
SOFTNORM_EXPORT(mala_weights_kernel)
