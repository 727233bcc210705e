// The backward passes of the norms that divide a row by its spread.
#pragma once

#include <softnorm/training/standardized_gradient.hpp>

SOFTNORM_BEGIN_DETAIL

// `write_by_rule`, plus a gradient that is carried past the norm.
template <class T>
SOFTNORM_NOINLINE void write_with_carried(const norm_gradient_tile<T>& t, const standardizer<T>& s,
                                          const row_terms<T, 4>& by, const source<T>& carried) {
  if (s.about.is_identity && t.try_in_one_pass(carried, standardized_rule{}, by)) return;
  const deviations<T> d(t.x, s.about);
  t.add_to_columns(d, {{s.factor, s.shift}});
  const auto rule = [](const auto& g, const auto& v, const auto& more, const row_terms<T, 4>& own,
                       vec<T> scale) {
    return fma(standardized_rule{}(g, v, own).second, scale, more);
  };
  t.write(T{1}, rule, d, carried, by, s.about.scale);
}

template <bool Centred, class T>
void run_layer_norm_backward(const char* name, const tensor& x, const tensor& dy,
                             const tensor& dsum, const tensor& dx, double eps,
                             const norm_gradient_options& o) {
  norm_gradient_call<T> call(name, x, dy, dx, o, 0, dsum.present() ? "sum" : "x");
  call.expect("eps", eps, non_negative<T>);
  if (dsum.present()) call.reads("dsum", dsum);
  call.tallness = summed_tallness;
  call.for_each_tile([&](norm_gradient_tile<T>& t) {
    const measured_gradient<Centred, T> found(t, norm_tile<T>::held(t.x), eps);
    const standardizer<T> s = found.m.dividing_by(found.m.root(eps));
    const row_terms<T, 4> by = found.terms_of_means(s);
    dsum.present() ? write_with_carried(t, s, by, t.of(dsum))
                   : write_by_rule<standardized_rule>(t, s, by);
  });
}

struct layer_norm_backward_kernel {
  static constexpr const char* name = "layer_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number eps,
                  const norm_gradient_options& o) {
    run_layer_norm_backward<true, T>(name, x, dy, {}, dx, eps, o);
  }
};

struct rms_norm_backward_kernel {
  static constexpr const char* name = "rms_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number eps,
                  const norm_gradient_options& o) {
    run_layer_norm_backward<false, T>(name, x, dy, {}, dx, eps, o);
  }
};

struct add_layer_norm_backward_kernel {
  static constexpr const char* name = "add_layer_norm_backward";

  template <class T>
  static void run(const input& sum, const input& dy, const input& dsum, const output& dx,
                  number eps, const norm_gradient_options& o) {
    run_layer_norm_backward<true, T>(name, sum, dy, dsum, dx, eps, o);
  }
};

struct add_rms_norm_backward_kernel {
  static constexpr const char* name = "add_rms_norm_backward";

  template <class T>
  static void run(const input& sum, const input& dy, const input& dsum, const output& dx,
                  number eps, const norm_gradient_options& o) {
    run_layer_norm_backward<false, T>(name, sum, dy, dsum, dx, eps, o);
  }
};

struct l2_normalize_backward_kernel {
  static constexpr const char* name = "l2_normalize_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number eps,
                  const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile(
        [&](norm_gradient_tile<T>& t) { write_gradient_of_unit_row<false>(t, eps); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `layer_norm`: dx = (t - mean t - h mean(t h)) / sqrt(variance + eps). h is
/// the normalized x, and t is dy times the weight.
/// @use Training with LayerNorm
/// @special A constant row at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void layer_norm_backward(const Array& x, const input_view& dy, const output_view& dx, any_real eps,
                         const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::layer_norm_backward_kernel>(x)(x, dy, dx, eps, o);
}

/// The backward pass of `rms_norm`: dx = (t - h mean(t h)) / sqrt(mean x^2 + eps). h is the
/// normalized x, and t is dy times the weight.
/// @use Training with RMSNorm
/// @special A row of zeros at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void rms_norm_backward(const Array& x, const input_view& dy, const output_view& dx, any_real eps,
                       const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::rms_norm_backward_kernel>(x)(x, dy, dx, eps, o);
}

/// The backward pass of `add_layer_norm`: dx = dsum + (t - mean t - h mean(t h)) / sqrt(variance +
/// eps). The variance is that of `sum`, h is the normalized `sum`, and t is dy times the weight.
/// @use Training a residual block with LayerNorm
/// @param sum The sum that the forward pass wrote, groups x rows x cols.
/// @param dsum The gradient that reaches the sum along the residual stream, of the sum's shape, or
///   `operand_view{}` for none.
/// @param dx Receives the gradient of both x and the residual, of the sum's shape. It may be `dy`
///   or `dsum`.
/// @special A constant row at eps = 0 has dx = dsum.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void add_layer_norm_backward(const Array& sum, const input_view& dy, const input_view& dsum,
                             const output_view& dx, any_real eps,
                             const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::add_layer_norm_backward_kernel>(sum)(sum, dy, dsum, dx, eps, o);
}

/// The backward pass of `add_rms_norm`: dx = dsum + (t - h mean(t h)) / sqrt(mean `sum`^2 + eps). h
/// is the normalized `sum`, and t is dy times the weight.
/// @use Training a residual block with RMSNorm
/// @param sum The sum that the forward pass wrote, groups x rows x cols.
/// @param dsum The gradient that reaches the sum along the residual stream, of the sum's shape, or
///   `operand_view{}` for none.
/// @param dx Receives the gradient of both x and the residual, of the sum's shape. It may be `dy`
///   or `dsum`.
/// @special A row of zeros at eps = 0 has dx = dsum.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void add_rms_norm_backward(const Array& sum, const input_view& dy, const input_view& dsum,
                           const output_view& dx, any_real eps,
                           const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::add_rms_norm_backward_kernel>(sum)(sum, dy, dsum, dx, eps, o);
}

/// The backward pass of `l2_normalize`: dx = (t - h sum t h) / |x|, or t / eps for a row whose
/// length |x| is below eps. h is the normalized x, and t is dy times the weight.
/// @use Training with unit vectors, as for cosine logits
/// @special A row of zeros at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void l2_normalize_backward(const Array& x, const input_view& dy, const output_view& dx,
                           any_real eps, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::l2_normalize_backward_kernel>(x)(x, dy, dx, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(layer_norm_backward_kernel)
SOFTNORM_EXPORT(rms_norm_backward_kernel)
SOFTNORM_EXPORT(add_layer_norm_backward_kernel)
SOFTNORM_EXPORT(add_rms_norm_backward_kernel)
SOFTNORM_EXPORT(l2_normalize_backward_kernel)
