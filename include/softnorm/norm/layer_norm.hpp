// Layer normalization.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// What to do with the moments of x.
template <class Tile, class Source>
SOFTNORM_INLINE auto layer_norm_of(const Tile& t, const Source& x, double eps) {
  return [&t, &x, eps](const auto& m) SOFTNORM_LAMBDA {
    t.template write_divided<true>(x, m, m.root(eps));
    t.report(m, [&]() SOFTNORM_LAMBDA { return m.inv_std(eps); });
  };
}

struct layer_norm_kernel {
  static constexpr const char* name = "layer_norm";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    const auto layer_norm = [=](auto& t) SOFTNORM_LAMBDA {
      with_moments<true>(t.held(t.x), eps, layer_norm_of(t, t.x, eps));
    };
    if (run_small_call<T>(x, y, eps, o, layer_norm)) return;
    const norm_call<T> call(name, x, y, o, reports::mean_and_inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile(layer_norm);
  }
};

struct add_layer_norm_kernel {
  static constexpr const char* name = "add_layer_norm";

  template <class T>
  static void run(const input& x, const input& residual, const output& sum, const output& y,
                  number eps, const norm_options& o) {
    norm_call<T> call(name, x, y, o, reports::mean_and_inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.reads("residual", residual);
    call.writes("sum", sum);
    call.for_each_tile([&](norm_tile<T>& t) {
      source<T> added = t.of(sum);
      add_and_measure<true>(t.x, t.of(residual), added, eps, layer_norm_of(t, added, eps));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// (x - mean) / sqrt(variance + eps) (Ba et al., 2016), for any finite row. A constant row gives
/// exactly the bias, and an infinity makes the row NaN. Before weight and bias, within
/// 4 epsilon x max(1, |result|).
template <class Array>
void layer_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::layer_norm_kernel>(x)(x, y, eps, o);
}

/// `sum = x + residual`, rounded to its type, and then `layer_norm` of it, with the bits of those
/// two steps. `sum` may be `residual`, and `y` may be `x`.
template <class Array>
void add_layer_norm(const Array& x, const input_view& residual, const output_view& sum,
                    const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::add_layer_norm_kernel>(x)(x, residual, sum, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(layer_norm_kernel)
SOFTNORM_EXPORT(add_layer_norm_kernel)
