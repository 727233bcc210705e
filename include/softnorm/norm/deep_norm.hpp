// LayerNorm after a weighted residual, which keeps very deep networks stable.
#pragma once

#include <softnorm/norm/beyond_range.hpp>
#include <softnorm/norm/norm_call.hpp>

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
      const vec<T> by = t.rounded(alpha);
      auto sum = derive([](vec<T> v, vec<T> r, vec<T> a) { return v + r * a; }, t.x, skipped, by);
      const moments<T> m = moments_of<true>(t.derived_once(sum), eps);
      const auto write = [&] { t.template standardize<true>(sum, m, eps); };
      if (m.about.is_identity) return write();
      const auto term = [&](index row, T v, T r) { return unbounded<T>(r) * by.lane(row) + v; };
      normalize_beyond_range<true>(t, t.shape.rows_where(~(m.variance >= 0.0)), term, t.x, skipped,
                                   eps, write);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = (s - mean) / sqrt(variance + eps), the `layer_norm` of s = x + alpha residual
/// (Wang et al., 2022). The product and the sum are each rounded to the compute type, as if the
/// exponent could not overflow, and s is not written out.
/// @use Very deep post-norm models
/// @param x The sublayer's output, groups x rows x cols.
/// @param residual The sublayer's input, of x's shape.
/// @param alpha The residual's multiplier, of either sign.
/// @also mean, inv_std
/// @special A constant row of s gives exactly the bias.
/// @error Within 4 epsilon x max(1, |y|) for the rounded s, before the weight and bias.
template <class Array>
void deep_norm(const Array& x, const input_view& residual, const output_view& y,
               const row_value& alpha, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::deep_norm_kernel>(x)(x, residual, y, alpha, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(deep_norm_kernel)
