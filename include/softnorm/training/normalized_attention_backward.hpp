// The backward pass of standardized scores.
#pragma once

#include <softnorm/softmax/normalized_attention.hpp>
#include <softnorm/training/score_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct normalized_attention_backward_kernel {
  static constexpr const char* name = "normalized_attention_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const row_value& gain,
                  const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o, offers::dgain_and_dshift);
    call.expect("gain", gain, any_finite<T>);
    row_gradient dgain(call, "dgain", o.dgain, o.accumulate, gain);
    row_gradient dshift(call, "dshift", o.dshift, o.accumulate, gain);
    call.differentiates(dgain);
    call.differentiates(dshift);
    const auto terms = [](vec<T> z, vec<T> g, const standardizer<T>& h) {
      return pair_of(zero_where(is_excluded(z), g * h(z)), zero_where(is_excluded(z), g));
    };
    const auto rule = [](vec<T> z, vec<T> g, const standardizer<T>& h, vec<T> level, vec<T> tilt) {
      return zero_where(is_excluded(z), fma(h(z), -tilt, g - level));
    };
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      score_tile<T> z = call.scores_of(t);
      z.materialize();
      const auto [m, n] = live_moments_of<T>(z);
      const wide<T> spread = padded_deviation(m);
      const standardizer<T> h = m.dividing_by(spread);
      const auto [of_gain, of_shift] = fold<both<sum<T>>>(compact(terms), z, t.dy, h);
      dgain.add(t.chunk, t.shape, of_gain);
      dshift.add(t.chunk, t.shape, of_shift);
      const wide<T> tilt = select(m.variance == 0.0, 0, of_gain / n / sqrt(m.variance) * spread);
      t.write(t.values_of(gain) * (wide<T>(m.about.scale) / spread), compact(rule), z, t.dy, h,
              (of_shift / n).rounded(), tilt.rounded());
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `normalized_attention`. With h = (z - mean) / (deviation + 0.001), it is dz
/// = gain ((dy - mean dy) / (deviation + 0.001) - h mean(h dy) / deviation), where the means are
/// over the live scores. The options `dgain` and `dshift` receive sum h dy and sum dy.
/// @use Training with normalized attention
/// @param gain The forward pass's gain, of either sign.
/// @also bias, keep, dgain, dshift
/// @refuses x
/// @special In a constant row the second term is 0. A score of +inf makes the live gradients NaN.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void normalized_attention_backward(const Array& x, const input_view& dy, const output_view& dx,
                                   const row_value& gain, const gradient_options& o = {}) {
  detail::kernel_for<detail::normalized_attention_backward_kernel>(x)(x, dy, dx, gain, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(normalized_attention_backward_kernel)
