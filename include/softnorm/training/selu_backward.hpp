// The backward pass of SELU.
#pragma once

#include <softnorm/norm/selu.hpp>
#include <softnorm/training/norm_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct selu_backward_kernel {
  static constexpr const char* name = "selu_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx,
                  const norm_gradient_options& o) {
    const auto rule = [](const auto& g, const auto& v) {
      const auto below = exp_bounded(at_most(v, T{0})) * T(scaled_elu::scale * scaled_elu::alpha);
      return g * select(v > T{0}, T(scaled_elu::scale), below);
    };
    norm_gradient_call<T>(name, x, dy, dx, o).for_each_tile([&](norm_gradient_tile<T>& t) {
      t.add_to_columns(derive(compact(scaled_elu{}), t.x));
      t.write(T{1}, rule, t.x);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `selu`: dx = 1.0507 t where x is above 0, and 1.7581 e^x t otherwise. t is
/// dy times the weight.
/// @use Training a self-normalizing network
/// @special Each element of dx stands alone: it is NaN where x is, and 0 where x is -inf.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void selu_backward(const Array& x, const input_view& dy, const output_view& dx,
                   const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::selu_backward_kernel>(x)(x, dy, dx, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(selu_backward_kernel)
