// Root mean square normalization.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// y = x / sqrt(mean of x^2 + eps), given each row's sum of x^2.
template <class T>
SOFTNORM_INLINE void divide_by_rms(const norm_tile<T>& t, const source<T>& x,
                                   const wide<T>& squares, double eps) {
  const wide<T> mean_square = mean_of(squares, count_in(t.shape));
  if (SOFTNORM_UNLIKELY(!t.shape.all(is_in_range(mean_square, eps))))
    return t.template rescale_and_retry<false>(x, {0.0, squares}, eps);
  const wide<T> inv_rms = wide<T>(1) / sqrt(mean_square + eps);
  t.template write<usually::weighted>(hot(times), x, inv_rms.rounded());
  t.report_inv_std(inv_rms);
}

struct rms_norm_kernel {
  static constexpr const char* name = "rms_norm";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    const norm_call<T> call(name, x, y, o, reports::inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([=](norm_tile<T>& t) SOFTNORM_FLATTEN {
      divide_by_rms(t, t.x, fold<sum_of_squares<T>>(hot(unchanged), t.held(t.x)), eps);
    });
  }
};

struct add_rms_norm_kernel {
  static constexpr const char* name = "add_rms_norm";

  template <class T>
  static void run(const input& x, const input& residual, const output& sum, const output& y,
                  number eps, const norm_options& o) {
    norm_call<T> call(name, x, y, o, reports::inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.reads("residual", residual);
    call.writes_early("sum", sum);
    call.for_each_tile([&](norm_tile<T>& t) SOFTNORM_FLATTEN {
      source<T> added = t.of(sum);
      divide_by_rms(t, added, add_and_fold<sum_of_squares<T>>(t.x, t.of(residual), added), eps);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = x / sqrt(mean of x^2 + eps), for each row (Zhang and Sennrich, 2019).
/// @use Llama, Gemma, T5
/// @also inv_std
/// @special A row of zeros gives the bias, at eps = 0 too.
/// @error Within 8 ULP before the bias, for any finite row.
template <class Array>
void rms_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::rms_norm_kernel>(x)(x, y, eps, o);
}

/// sum = x + residual, and then y = sum / sqrt(mean of sum^2 + eps). The norm sees `sum` as rounded
/// to its type, so the bits are those of an addition followed by `rms_norm`.
/// @use A residual stream and its RMSNorm in one call
/// @param residual The other term, of x's shape.
/// @param sum The output for x + residual, of x's shape. It may be `residual` or x, but not y, the
///   weight or the bias.
/// @also inv_std
/// @special A row of zeros in `sum` gives the bias, at eps = 0 too.
/// @error Within 8 ULP for the stored `sum`, before the bias.
template <class Array>
void add_rms_norm(const Array& x, const input_view& residual, const output_view& sum,
                  const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::add_rms_norm_kernel>(x)(x, residual, sum, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(rms_norm_kernel)
SOFTNORM_EXPORT(add_rms_norm_kernel)
