// Layer normalization.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The function that takes the moments of x, and writes y and the reported statistics.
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
    call.writes_early("sum", sum);
    call.for_each_tile([&](norm_tile<T>& t) {
      source<T> added = t.of(sum);
      add_and_measure<true>(t.x, t.of(residual), added, eps, layer_norm_of(t, added, eps));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = (x - mean) / sqrt(variance + eps), with each row's mean and population variance
/// (Ba et al., 2016).
/// @use GPT-2, BERT, ViT
/// @also mean, inv_std
/// @special A constant row gives exactly the bias, at eps = 0 too.
/// @error Within 4 epsilon x max(1, |y|) before the weight and bias, for any finite row.
template <class Array>
void layer_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::layer_norm_kernel>(x)(x, y, eps, o);
}

/// sum = x + residual, and then y = (sum - mean) / sqrt(variance + eps). The norm sees `sum` as
/// rounded to its type, so the bits are those of an addition followed by `layer_norm`.
/// @use A residual stream and its LayerNorm in one call
/// @param residual The other term, of x's shape.
/// @param sum The output for x + residual, of x's shape. It may be `residual` or x, but not y, the
///   weight or the bias.
/// @also mean, inv_std
/// @special A constant row of `sum` gives exactly the bias, at eps = 0 too.
/// @error Within 4 epsilon x max(1, |y|) for the stored `sum`, before the weight and bias.
template <class Array>
void add_layer_norm(const Array& x, const input_view& residual, const output_view& sum,
                    const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::add_layer_norm_kernel>(x)(x, residual, sum, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(layer_norm_kernel)
SOFTNORM_EXPORT(add_layer_norm_kernel)
