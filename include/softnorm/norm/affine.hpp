// The weight and bias of a norm on their own.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct affine_kernel {
  static constexpr const char* name = "affine";

  template <class T>
  static void run(const input& x, const output& y, const norm_options& o) {
    norm_call<T>(name, x, y, o).for_each_tile([](norm_tile<T>& t) {
      t.template write<usually::weighted_and_biased>(unchanged, t.x);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = x (weight + weight_offset) + bias: a norm's weight and bias without the normalization. With
/// neither, it copies x to y and converts the element type.
/// @use FiLM, SPADE, converting types
/// @special Each element stands alone, so a NaN or an infinity affects only its own output.
/// @error The product and the sum are each rounded at most once.
template <class Array>
void affine(const Array& x, const output_view& y, const norm_options& o = {}) {
  detail::kernel_for<detail::affine_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(affine_kernel)
