// The backward passes of the weights of InLine and MALA.
#pragma once

#include <softnorm/training/score_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// Over a row's live scores. Those with z in them are of z `shrink`.
template <class T>
struct live_sums {
  wide<T> mean_dy;
  wide<T> z;
  wide<T> dy_z;

  static SOFTNORM_NOINLINE live_sums of(const source<T>& scores, const source<T>& dy,
                                        vec<T> shrink) {
    const auto terms = [](vec<T> v, vec<T> g, vec<T> by) {
      const mask<T> excluded = is_excluded(v);
      return pair_of(pair_of(indicator(excluded), zero_where(excluded, g)),
                     pair_of(zero_where(excluded, v * by), zero_where(excluded, v * by * g)));
    };
    const auto [of_dy, of_z] =
        fold<both<both<count<T>, sum<T>>, both<sum<T>>>>(terms, scores, dy, shrink);
    return {of_dy.second / (scores.shape.sizes() - of_dy.first), of_z.first, of_z.second};
  }
};

// dz = dy factor - level
template <class T>
SOFTNORM_NOINLINE void write_centred_gradient(const score_gradient_tile<T>& t, const source<T>& z,
                                              const wide<T>& factor, const wide<T>& level) {
  const auto rule = [](vec<T> v, vec<T> g, vec<T> by, vec<T> shift) {
    return zero_where(is_excluded(v), fma(g, by, shift));
  };
  t.write(1.0, compact(rule), z, t.dy, factor.rounded(), -level.rounded());
}

struct inline_weights_backward_kernel {
  static constexpr const char* name = "inline_weights_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o);
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      score_tile<T> z = call.scores_of(t);
      z.materialize();
      write_centred_gradient<T>(t, z, 1.0, live_sums<T>::of(z, t.dy, 1).mean_dy);
    });
  }
};

struct mala_weights_backward_kernel {
  static constexpr const char* name = "mala_weights_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number eps,
                  const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      score_tile<T> z = call.scores_of(t);
      z.materialize();
      live_sums<T> sums = live_sums<T>::of(z, t.dy, 1);
      const wide_mask<T> fits = abs(sums.z) + abs(sums.dy_z) + eps.value < infinity<double>;
      const wide<T> shrink = select(fits, wide<T>(1), 0x1p-64);
      if (!t.shape.all(fits)) sums = live_sums<T>::of(z, t.dy, shrink.rounded());
      const wide<T> divisor = sums.z + shrink * eps.value;
      const wide<T> inverse = select(divisor == 0.0, 0, wide<T>(1) / divisor);
      write_centred_gradient<T>(t, z, inverse * shrink + 1.0,
                                sums.mean_dy + sums.dy_z * inverse * (inverse * shrink));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `inline_weights`: dz = dy - mean dy, over the live scores. It takes the
/// forward pass's input only to tell which those are.
/// @use Training InLine attention in its quadratic form
/// @also bias, keep
/// @refuses x
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void inline_weights_backward(const Array& x, const input_view& dy, const output_view& dx,
                             const gradient_options& o = {}) {
  detail::kernel_for<detail::inline_weights_backward_kernel>(x)(x, dy, dx, o);
}

/// The backward pass of `mala_weights`: dz = dy - mean dy + dy / D - sum(dy z) / D^2, with D = sum
/// z + eps, over the live scores.
/// @use Training MALA in its quadratic form
/// @param eps The forward pass's eps, at least 0.
/// @also bias, keep
/// @refuses x
/// @special The last two terms are left out if D is 0. A score of +inf makes the live gradients
/// NaN.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void mala_weights_backward(const Array& x, const input_view& dy, const output_view& dx,
                           any_real eps, const gradient_options& o = {}) {
  detail::kernel_for<detail::mala_weights_backward_kernel>(x)(x, dy, dx, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(inline_weights_backward_kernel)
SOFTNORM_EXPORT(mala_weights_backward_kernel)
