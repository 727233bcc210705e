// Root mean square normalization.
#pragma once

#include <softnorm/norm/standardize.hpp>

SOFTNORM_BEGIN_DETAIL

struct rms_norm_kernel {
  static constexpr const char* name = "rms_norm";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    norm_call<T> call(name, x, y, o, reports::inv_std);
    standardize_rows<false>(call, eps);
  }
};

struct add_rms_norm_kernel {
  static constexpr const char* name = "add_rms_norm";

  template <class T>
  static void run(const input& x, const input& residual, const output& sum, const output& y,
                  number eps, const norm_options& o) {
    norm_call<T> call(name, x, y, o, reports::inv_std);
    const addition add{residual, sum};
    standardize_rows<false>(call, eps, &add);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// x / sqrt(mean of x^2 + eps) (Zhang and Sennrich, 2019), for any finite row. A row of zeros gives
/// the bias, and an infinity makes the row NaN. Before a bias, within 8 ULP.
template <class Array>
void rms_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::rms_norm_kernel>(x)(x, y, eps, o);
}

/// `sum = x + residual`, rounded to its type, and then `rms_norm` of it, with the bits of those two
/// steps. `sum` may be `residual`, and `y` may be `x`.
template <class Array>
void add_rms_norm(const Array& x, const input_view& residual, const output_view& sum,
                  const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::add_rms_norm_kernel>(x)(x, residual, sum, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(rms_norm_kernel)
SOFTNORM_EXPORT(add_rms_norm_kernel)
