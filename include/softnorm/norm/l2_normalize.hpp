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
      with_moments<false>(t.held(t.x), 0, [&](const moments<T>& m) SOFTNORM_LAMBDA {
        t.template write_and_report<false>(t.x, m, euclidean_norm(m, t.shape), eps);
      });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// x / max(|x|, eps), with the Euclidean norm. A row of zeros gives zeros. Within 8 ULP.
template <class Array>
void l2_normalize(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::l2_normalize_kernel>(x)(x, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(l2_normalize_kernel)
