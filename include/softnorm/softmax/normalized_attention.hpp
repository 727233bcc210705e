// Standardized scores in place of softmax.
#pragma once

#include <softnorm/moments/moments.hpp>
#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The deviation + 0.001, in the scale of the moments.
template <class T>
SOFTNORM_INLINE wide<T> padded_deviation(const moments<T>& m) {
  return sqrt(m.variance) + wide<T>(m.about.scale) * 1e-3;
}

struct normalized_attention_kernel {
  static constexpr const char* name = "normalized_attention";

  template <class T>
  static void run(const input& x, const output& y, const row_value& gain, const row_value& shift,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("gain", gain, any_finite<T>);
    call.expect("shift", shift, any_finite<T>);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      z.materialize();
      const moments<T> m = live_moments_of<T>(z).first;
      const standardizer<T> s = m.dividing_by(padded_deviation(m));
      const auto weight = [](const auto& v, const standardizer<T>& standard, vec<T> by, vec<T> on) {
        return zero_where(is_excluded(v), fma(standard(v), by, on));
      };
      map(out, weight, z, s, z.rounded(gain), z.rounded(shift));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = gain (z - mean) / (deviation + 0.001) + shift, with the mean and the standard deviation of
/// the live scores (Richter and Wattenhofer, 2020).
/// @use Weights of either sign
/// @param gain The learned scale, of either sign.
/// @param shift The learned offset, of either sign.
/// @special A score of +inf makes the live outputs NaN. A constant row gives `shift`. A score that
///   overflows counts as the largest finite one.
/// @error Before `gain` and `shift`, within 4 epsilon x max(1, |result|).
template <class Array>
void normalized_attention(const Array& x, const output_view& y, const row_value& gain,
                          const row_value& shift, const score_options& o = {}) {
  detail::kernel_for<detail::normalized_attention_kernel>(x)(x, y, gain, shift, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(normalized_attention_kernel)
