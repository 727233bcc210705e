// Dynamic tanh, which stands in for a norm without any statistics.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct dyt_kernel {
  static constexpr const char* name = "dyt";

  template <class T>
  static void run(const input& x, const output& y, const row_value& alpha, const norm_options& o) {
    norm_call<T> call(name, x, y, o);
    call.expect("alpha", alpha, any_finite<T>);
    call.for_each_tile([&](norm_tile<T>& t) {
      const auto f = [](const auto& v, vec<T> by) { return tanh(v * by); };
      o.weight.present() ? t.template write<usually::weighted_and_biased>(f, t.x, t.rounded(alpha))
                         : t.template write<usually::bare>(f, t.x, t.rounded(alpha));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = tanh(alpha x), or Dynamic Tanh, which replaces a norm by a pointwise function
/// (Zhu et al., 2025).
/// @use A norm without statistics
/// @param alpha The learned scale, of either sign.
/// @special Each element stands alone: a NaN gives NaN, and an infinite argument gives 1 or -1.
/// @error Before the weight and bias, within 4 ULP for the rounded alpha x, and never outside [-1,
///   1].
template <class Array>
void dyt(const Array& x, const output_view& y, const row_value& alpha, const norm_options& o = {}) {
  detail::kernel_for<detail::dyt_kernel>(x)(x, y, alpha, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(dyt_kernel)
