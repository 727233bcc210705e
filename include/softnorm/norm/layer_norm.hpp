// Layer normalization.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// y = (x - mean) / sqrt(variance + eps), given each row's sums of x and of x^2.
template <class T>
SOFTNORM_INLINE void centre_and_divide(const norm_tile<T>& t, const source<T>& x,
                                       const pair<wide<T>>& sums, double eps) {
  const wide<T> mean = mean_of(sums.first, count_in(t.shape));
  const wide<T> variance = fma(-mean, mean, mean_of(sums.second, count_in(t.shape)));
  const wide_mask<T> is_sound =
      is_in_range(variance, eps) & is_near_zero(mean, variance, most_offset_in<T>(t.shape.width));
  if (SOFTNORM_UNLIKELY(!t.shape.all(is_sound)))
    return t.template rescale_and_retry<true>(x, sums, eps);
  const wide<T> inv_std = wide<T>(1) / sqrt(variance + eps);
  t.template write<usually::weighted_and_biased>(hot(times_plus), x, inv_std.rounded(),
                                                 centring_shift(mean, inv_std));
  t.report_mean(mean);
  t.report_inv_std(inv_std);
}

struct layer_norm_kernel {
  static constexpr const char* name = "layer_norm";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    const norm_call<T> call(name, x, y, o, reports::mean_and_inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([=](norm_tile<T>& t) SOFTNORM_FLATTEN {
      centre_and_divide(t, t.x, fold<power_sums<T, true>>(hot(unchanged), t.held(t.x)), eps);
    });
  }
};

struct add_layer_norm_kernel {
  static constexpr const char* name = "add_layer_norm";

  template <class T>
  static void run(const input& x, const input& residual, const output& sum, const output& y,
                  number eps, const norm_options& o) {
    norm_call<T> call(name, x, y, o, reports::mean_and_inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.reads("residual", residual);
    call.writes_early("sum", sum);
    call.for_each_tile([&](norm_tile<T>& t) SOFTNORM_FLATTEN {
      source<T> added = t.of(sum);
      centre_and_divide(t, added, add_and_fold<power_sums<T, true>>(t.x, t.of(residual), added),
                        eps);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = (x - mean) / sqrt(variance + eps), with each row's mean and population variance
/// (Ba et al., 2016).
/// @use GPT-2, BERT, ViT
/// @also mean, inv_std
/// @special A constant row gives exactly the bias, at eps = 0 too.
/// @error Within 4 epsilon x max(1, |y|) before the weight and bias, for any finite row.
template <class Array>
void layer_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::layer_norm_kernel>(x)(x, y, eps, o);
}

/// sum = x + residual, and then y = (sum - mean) / sqrt(variance + eps). The norm sees `sum` as
/// rounded to its type, so the bits are those of an addition followed by `layer_norm`.
/// @use A residual stream and its LayerNorm in one call
/// @param residual The other term, of x's shape.
/// @param sum The output for x + residual, of x's shape. It may be `residual` or x, but not y, the
///   weight or the bias.
/// @also mean, inv_std
/// @special A constant row of `sum` gives exactly the bias, at eps = 0 too.
/// @error Within 4 epsilon x max(1, |y|) for the stored `sum`, before the weight and bias.
template <class Array>
void add_layer_norm(const Array& x, const input_view& residual, const output_view& sum,
                    const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::add_layer_norm_kernel>(x)(x, residual, sum, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(layer_norm_kernel)
SOFTNORM_EXPORT(add_layer_norm_kernel)
