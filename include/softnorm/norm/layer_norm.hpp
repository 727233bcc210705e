// Layer normalization.
#pragma once

#include <softnorm/norm/standardize.hpp>

SOFTNORM_BEGIN_DETAIL

struct layer_norm_kernel {
  static constexpr const char* name = "layer_norm";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    norm_call<T> call(name, x, y, o, reports::mean_and_inv_std);
    standardize_rows<true>(call, eps);
  }
};

struct add_layer_norm_kernel {
  static constexpr const char* name = "add_layer_norm";

  template <class T>
  static void run(const input& x, const input& residual, const output& sum, const output& y,
                  number eps, const norm_options& o) {
    norm_call<T> call(name, x, y, o, reports::mean_and_inv_std);
    const addition add{residual, sum};
    standardize_rows<true>(call, eps, &add);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// (x - mean) / sqrt(variance + eps) (Ba et al., 2016), for any finite row. A constant row gives
/// exactly the bias, and an infinity makes the row NaN. Before weight and bias, within
/// 4 epsilon x max(1, |result|).
template <class Array>
void layer_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::layer_norm_kernel>(x)(x, y, eps, o);
}

/// `sum = x + residual`, rounded to its type, and then `layer_norm` of it, with the bits of those
/// two steps. `sum` may be `residual`, and `y` may be `x`.
template <class Array>
void add_layer_norm(const Array& x, const input_view& residual, const output_view& sum,
                    const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::add_layer_norm_kernel>(x)(x, residual, sum, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(layer_norm_kernel)
SOFTNORM_EXPORT(add_layer_norm_kernel)
