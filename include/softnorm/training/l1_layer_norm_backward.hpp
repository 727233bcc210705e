// The backward pass of LayerNorm by the mean absolute deviation.
#pragma once

#include <softnorm/training/standardized_gradient.hpp>

SOFTNORM_BEGIN_DETAIL

// `size` with the sign of d - mean, and 0 where they are equal.
template <class V, class T>
SOFTNORM_INLINE V signed_by_side(const V& d, vec<T> mean, vec<T> size) {
  return zero_unless(d > mean, size) - zero_unless(d < mean, size);
}

// The tilt goes with the sign of h, and not with h.
struct l1_rule {
  static constexpr loop_form form = loop_form::compact;
  template <class V, class T>
  SOFTNORM_INLINE pair<V> operator()(const V& t, const V& d, const row_terms<T, 4>& by,
                                     vec<T> mean) const {
    return {fma(d, by[0], by[1]), fma(t, by[0], signed_by_side(d, mean, by[2]) + by[3])};
  }
};

template <class T>
void write_l1_gradient(norm_gradient_tile<T>& t, double constant, double eps) {
  // A tiny row is scaled up only if eps is tiny too, or that could overflow.
  const measured_gradient<true, T> found(t, norm_tile<T>::held(t.x), at_most(eps * eps, 1.0));
  const moments<T>& m = found.m;
  const auto terms = [](const auto& d, vec<T> mean) {
    return pair_of(abs(d - mean), signed_by_side(d, mean, vec<T>(1)));
  };
  const auto [distances, signs] =
      fold<both<sum<T>>>(terms, deviations<T>(t.x, m.about), m.offset.rounded());
  const wide<T> count = count_in(t.shape);
  const standardizer<T> s =
      m.dividing_by(fma(mean_of(distances, count), constant, wide<T>(m.about.scale) * eps));
  const pair<wide<T>> sums = found.sums_along(s);
  const wide<T> tilt = mean_of(sums.second, count) * constant;
  const wide<T> level = mean_of(sums.first - tilt * signs, count);
  write_by_rule<l1_rule>(t, s, rule_terms(s, level, tilt),
                         m.offset.rounded() * (s.about.scale / m.about.scale));
}

struct l1_layer_norm_backward_kernel {
  static constexpr const char* name = "l1_layer_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number constant, number eps,
                  const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o);
    call.expect("constant", constant, positive<T>);
    call.expect("eps", eps, non_negative<T>);
    call.tallness = summed_tallness;
    call.for_each_tile([=](norm_gradient_tile<T>& t) { write_l1_gradient(t, constant, eps); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `l1_layer_norm`: dx = (t - mean t - constant (sign h - mean sign h) mean(t
/// h)) / (constant d + eps). h is the normalized x, and t is dy times the weight.
/// @use Training without squares in the norms
/// @param constant The forward pass's constant, above 0.
/// @special The sign is 0 where x equals its mean, as that is rounded. A constant row at eps = 0
///   has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void l1_layer_norm_backward(const Array& x, const input_view& dy, const output_view& dx,
                            any_real constant, any_real eps, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::l1_layer_norm_backward_kernel>(x)(x, dy, dx, constant, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(l1_layer_norm_backward_kernel)
