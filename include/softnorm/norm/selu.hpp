// The activation of self-normalizing networks.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct scaled_elu {
  static constexpr double scale = 1.0507009873554804934;
  static constexpr double alpha = 1.6732632423543772848;

  template <class V, class T = scalar_of<V>>
  SOFTNORM_INLINE V operator()(const V& v) const {
    // From -40 down, e^x - 1 rounds to -1.
    return select(v > T{0}, v * T(scale),
                  expm1_bounded(at_most(at_least(v, T{-40}), T{0})) * T(scale * alpha));
  }
};

struct selu_kernel {
  static constexpr const char* name = "selu";

  template <class T>
  static void run(const input& x, const output& y, const norm_options& o) {
    norm_call<T>(name, x, y, o).for_each_tile([](norm_tile<T>& t) {
      t.template write<usually::bare>(scaled_elu{}, t.x);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = 1.0507 x above 0, and 1.7581 (e^x - 1) otherwise (Klambauer et al., 2017). The constants are
/// rounded here, but have full precision in the kernel.
/// @use Self-normalizing networks
/// @special Each element stands alone: a NaN gives NaN, +inf gives +inf, and -inf gives -1.7581.
/// @error Within 4 ULP before the weight and bias.
template <class Array>
void selu(const Array& x, const output_view& y, const norm_options& o = {}) {
  detail::kernel_for<detail::selu_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(selu_kernel)
