// LayerNorm after a weighted residual, which keeps very deep networks stable.
#pragma once

#include <softnorm/norm/layer_norm.hpp>

SOFTNORM_BEGIN_DETAIL

struct deep_norm_kernel {
  static constexpr const char* name = "deep_norm";

  template <class T>
  static void run(const input& x, const input& residual, const output& y, const row_value& alpha,
                  number eps, const norm_options& o) {
    norm_call<T> call(name, x, y, o, reports::mean_and_inv_std);
    call.reads("residual", residual);
    call.expect("alpha", alpha, any_finite<T>);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([&](norm_tile<T>& t) {
      const source<T> skipped = t.of(residual);
      const auto add = [](vec<T> v, vec<T> r, vec<T> by) {
        const vec<T> plain = v + r * by;
        const mask<T> overflowed = abs(plain) == infinity<T>;  // perhaps only the product did
        if (SOFTNORM_UNLIKELY(any(overflowed)))
          return select(overflowed, (v * T(0.5) + r * (by * T(0.5))) * T{2}, plain);
        return plain;
      };
      auto sum = derive(add, t.x, skipped, t.rounded(alpha));
      with_moments<true>(t.derived_once(sum), eps, layer_norm_of(t, sum, eps));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// `layer_norm` of x + alpha residual, each step rounded to the compute type (Wang et al., 2022).
template <class Array>
void deep_norm(const Array& x, const input_view& residual, const output_view& y,
               const row_value& alpha, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::deep_norm_kernel>(x)(x, residual, y, alpha, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(deep_norm_kernel)
