// Scaling to unit length.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct l2_normalize_kernel {
  static constexpr const char* name = "l2_normalize";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    const norm_call<T> call(name, x, y, o, reports::inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([=](norm_tile<T>& t) {
      const moments<T> m = moments_of<false>(t.held(t.x), 0);
      t.template write_and_report<false>(t.x, m, euclidean_norm(m, t.shape), eps);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = x / max(sqrt(sum x^2), eps), which scales each row to unit length.
/// @use Embeddings, cosine scores
/// @param eps The least divisor. At least 0.
/// @also inv_std
/// @special A row of zeros gives zeros before the bias, at eps = 0 too.
/// @error Within 8 ULP before the weight and bias.
template <class Array>
void l2_normalize(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::l2_normalize_kernel>(x)(x, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(l2_normalize_kernel)
