// Root mean square normalization.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// What to do with the moments of x. Their variance is the mean of x^2, and the root has eps under
// it.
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
    call.writes("sum", sum);
    call.for_each_tile([&](norm_tile<T>& t) {
      source<T> added = t.of(sum);
      add_and_measure<false>(t.x, t.of(residual), added, eps, rms_norm_of(t, added, eps));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// x / sqrt(mean of x^2 + eps) (Zhang and Sennrich, 2019), for any finite row. A row of zeros gives
/// the bias, and an infinity makes the row NaN. Before a bias, within 8 ULP.
template <class Array>
void rms_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::rms_norm_kernel>(x)(x, y, eps, o);
}

/// `sum = x + residual`, rounded to its type, and then `rms_norm` of it, with the bits of those two
/// steps. `sum` may be `residual`, and `y` may be `x`.
template <class Array>
void add_rms_norm(const Array& x, const input_view& residual, const output_view& sum,
                  const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::add_rms_norm_kernel>(x)(x, residual, sum, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(rms_norm_kernel)
SOFTNORM_EXPORT(add_rms_norm_kernel)
