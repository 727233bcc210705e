// Dynamic erf, which stands in for a norm without any statistics.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct derf_kernel {
  static constexpr const char* name = "derf";

  template <class T>
  static void run(const input& x, const output& y, const row_value& alpha, const row_value& shift,
                  const norm_options& o) {
    norm_call<T> call(name, x, y, o);
    call.expect("alpha", alpha, any_finite<T>);
    call.expect("shift", shift, any_finite<T>);
    call.for_each_tile([&](norm_tile<T>& t) {
      const auto f = [](const auto& v, vec<T> by, vec<T> on) { return erf(v * by + on); };
      t.template write<usually::weighted_and_biased>(f, t.x, t.rounded(alpha), t.rounded(shift));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = erf(alpha x + shift), or Dynamic erf, which replaces a norm by a pointwise function
/// (Chen et al., 2025).
/// @use A norm without statistics
/// @param alpha The learned scale, of either sign.
/// @param shift The learned shift, of either sign.
/// @special Each element stands alone: a NaN gives NaN, and an infinite argument gives 1 or -1.
/// @error Before the weight and bias, within 4 ULP and never outside [-1, 1]. The bound is for the
///   argument as rounded after the product and after the sum.
template <class Array>
void derf(const Array& x, const output_view& y, const row_value& alpha, const row_value& shift,
          const norm_options& o = {}) {
  detail::kernel_for<detail::derf_kernel>(x)(x, y, alpha, shift, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(derf_kernel)
