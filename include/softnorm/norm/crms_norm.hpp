// RMSNorm of a zero-mean vector that is stored without its last element.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The sum may cancel, and rounding its terms would then cost sqrt(n) / 4 ULP.
template <class T>
using crms_sums = both<sum<T, 0>, sum_of_squares<T>>;

// From those, the sums of the whole vector, whose last value is minus the sum of the others.
template <class T>
SOFTNORM_INLINE pair<wide<T>> squares_with_last(const pair<wide<T>>& sums) {
  return with_sum(sums.second + sums.first * sums.first);
}

struct crms_norm_kernel {
  static constexpr const char* name = "crms_norm";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    const norm_call<T> call(name, x, y, o, reports::inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([&](norm_tile<T>& t) {
      const auto with_last = [](const source<T>& d) {
        return squares_with_last(fold<crms_sums<T>>(unchanged, d));
      };
      t.held(t.x);
      const moments<T> m = moments_by(
          t.shape, t.shape.sizes() + 1.0, eps,
          [&](const scale_and_pivot<T>& about) { return with_last(deviations<T>(t.x, about)); });
      t.template write_and_report<false>(t.x, m, m.root(eps));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = x / sqrt((sum x^2 + (sum x)^2) / (n + 1) + eps), for rows of n columns (Jiang et al., 2023).
/// This is `rms_norm` of a vector of n + 1 values with mean 0, stored without its last value.
/// @use LayerNorm on a compressed residual stream
/// @also inv_std
/// @special A row of zeros gives the bias.
/// @error Within 16 ULP before the weight and bias.
template <class Array>
void crms_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::crms_norm_kernel>(x)(x, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(crms_norm_kernel)
