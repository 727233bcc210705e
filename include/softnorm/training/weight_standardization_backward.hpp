// The backward pass of scaled weight standardization.
#pragma once

#include <softnorm/training/standardized_gradient.hpp>

SOFTNORM_BEGIN_DETAIL

struct weight_standardization_backward_kernel {
  static constexpr const char* name = "weight_standardization_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number eps,
                  const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o);
    call.expect("eps", eps, non_negative<T>);
    call.tallness = summed_tallness;
    call.for_each_tile([least = std::sqrt(eps.value)](norm_gradient_tile<T>& t) {
      write_gradient_of_unit_row<true>(t, least);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `weight_standardization`: dx = (t - mean t - h sum t h) / sqrt(n variance),
/// or (t - mean t) / sqrt(eps) for a row whose n variance is below eps. h is the standardized x,
/// and t is dy times the weight. For an NFNet's gain of each output channel, the weight and
/// `dweight` are columns of rows x 1.
/// @use Training an NFNet
/// @param x A layer's weights, with a row for each output channel.
/// @special A constant row at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void weight_standardization_backward(const Array& x, const input_view& dy, const output_view& dx,
                                     any_real eps, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::weight_standardization_backward_kernel>(x)(x, dy, dx, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(weight_standardization_backward_kernel)
