// Root mean square normalization.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The function that takes the moments of x, and writes y and `inv_std`. The moments are not
// centred, so their variance is the mean of x^2.
template <class Tile, class Source>
SOFTNORM_INLINE auto rms_norm_of(const Tile& t, const Source& x, double eps) {
  return [&t, &x, eps](const auto& m) SOFTNORM_LAMBDA {
    t.template write_divided<false>(x, m, m.root(eps));
    t.report(m, [&]() SOFTNORM_LAMBDA { return m.inv_std(eps); });
  };
}

struct rms_norm_kernel {
  static constexpr const char* name = "rms_norm";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    const auto rms_norm = [=](auto& t) SOFTNORM_LAMBDA {
      with_moments<false>(t.held(t.x), eps, rms_norm_of(t, t.x, eps));
    };
    if (run_small_call<T>(x, y, eps, o, rms_norm)) return;
    const norm_call<T> call(name, x, y, o, reports::inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile(rms_norm);
  }
};

struct add_rms_norm_kernel {
  static constexpr const char* name = "add_rms_norm";

  template <class T>
  static void run(const input& x, const input& residual, const output& sum, const output& y,
                  number eps, const norm_options& o) {
    norm_call<T> call(name, x, y, o, reports::inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.reads("residual", residual);
    call.writes_early("sum", sum);
    call.for_each_tile([&](norm_tile<T>& t) {
      source<T> added = t.of(sum);
      add_and_measure<false>(t.x, t.of(residual), added, eps, rms_norm_of(t, added, eps));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = x / sqrt(mean of x^2 + eps), for each row (Zhang and Sennrich, 2019).
/// @use Llama, Gemma, T5
/// @also inv_std
/// @special A row of zeros gives the bias, at eps = 0 too.
/// @error Within 8 ULP before the bias, for any finite row.
template <class Array>
void rms_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::rms_norm_kernel>(x)(x, y, eps, o);
}

/// sum = x + residual, and then y = sum / sqrt(mean of sum^2 + eps). The norm sees `sum` as rounded
/// to its type, so the bits are those of an addition followed by `rms_norm`.
/// @use A residual stream and its RMSNorm in one call
/// @param residual The other term, of x's shape.
/// @param sum The output for x + residual, of x's shape. It may be `residual` or x, but not y, the
///   weight or the bias.
/// @also inv_std
/// @special A row of zeros in `sum` gives the bias, at eps = 0 too.
/// @error Within 8 ULP for the stored `sum`, before the bias.
template <class Array>
void add_rms_norm(const Array& x, const input_view& residual, const output_view& sum,
                  const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::add_rms_norm_kernel>(x)(x, residual, sum, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(rms_norm_kernel)
SOFTNORM_EXPORT(add_rms_norm_kernel)
