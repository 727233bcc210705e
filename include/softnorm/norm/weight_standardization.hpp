// Scaled weight standardization, for networks without norms.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct weight_standardization_kernel {
  static constexpr const char* name = "weight_standardization";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    const norm_call<T> call(name, x, y, o, reports::mean_and_inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([least = std::sqrt(eps.value)](norm_tile<T>& t) {
      const moments<T> m = moments_of<true>(t.held(t.x), 0);
      t.template write_and_report<true>(t.x, m, euclidean_norm(m, t.shape), least);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = (x - mean) / sqrt(max(n variance, eps)), for rows of n columns (Brock et al., 2021). It
/// standardizes a layer's weights, and not its activations.
/// @use Loading an NFNet
/// @param x A layer's weights, with a row for each output channel.
/// @param eps A floor under n variance, 1e-4 in the paper. At least 0.
/// @also mean, inv_std
/// @special A constant row gives exactly the bias, at eps = 0 too.
/// @error Within 4 epsilon x max(1 / sqrt(n), |y|) before the weight and bias.
template <class Array>
void weight_standardization(const Array& x, const output_view& y, any_real eps,
                            const norm_options& o = {}) {
  detail::kernel_for<detail::weight_standardization_kernel>(x)(x, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(weight_standardization_kernel)
