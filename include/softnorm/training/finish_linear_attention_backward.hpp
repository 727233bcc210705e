// The backward pass of the step after linear attention's matrix products.
#pragma once

#include <softnorm/linear/finish.hpp>
#include <softnorm/training/gradient_call.hpp>

SOFTNORM_BEGIN_SHARED

/// The options of `finish_linear_attention_backward`.
struct linear_attention_gradient_options {
  row_value scale = detail::one;  ///< the forward pass's scale
  /// The forward pass's mean of the values. The rules `mala` and `in_line` need it, and the others
  /// refuse it.
  operand_view mean_value{};
  /// Receives each query's part of the gradient of `mean_value`, in x's shape. It needs
  /// `mean_value`.
  output_view dmean_value{};
  bool accumulate = false;  ///< adds to every gradient, in place of writing them
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// Each rule is y = of_n N + of_mean mean_value, whose factors depend on Z alone.
template <class T>
struct rule_factors {
  wide<T> of_n;
  wide<T> of_mean;
  wide<T> inverse;  // the slope of `of_n` is minus the square of this

  static rule_factors at(linear_rule rule, const wide<T>& z, double eps) {
    if (rule == linear_rule::in_line) return {1.0, wide<T>(1) - z, 0.0};
    const wide<T> inverse = wide<T>(1) / guarded_divisor(rule, z, eps);
    if (rule == linear_rule::mala) return {inverse + 1.0, -z, inverse};
    return {inverse, 0.0,
            rule == linear_rule::at_least_eps ? select(z < eps, 0, inverse) : inverse};
  }
};

// to = factor values, for a tile's rows of two arrays of one width.
template <class T>
SOFTNORM_NOINLINE void write_multiple(const tile<T>& rows, const tensor& to, const tensor& values,
                                      const wide<T>& factor, bool accumulate) {
  tile<T> shape = feature_tile(rows, to);
  write_gradient(shape.memory_of(to), accumulate, no_slope(shape), factor.rounded(), unchanged,
                 source<T>(shape, values));
}

struct finish_linear_attention_backward_kernel {
  static constexpr const char* name = "finish_linear_attention_backward";

  template <class T>
  static void run(const input& x, const input& features, const input& key_sum, const input& dy,
                  const output& dx, const output& dfeatures, const output& dkey_sum,
                  linear_rule rule, number eps, const linear_attention_gradient_options& o) {
    checked_call call(name, "x", x);
    check_finish<T>(call, features, key_sum, rule, eps, o.scale, o.mean_value);
    call.reads("dy", dy);
    call.writes("dx", dx);
    const tensor of_features = call.writes_each_row("dfeatures", dfeatures, features.cols);
    const tensor of_key_sum = call.writes_each_row("dkey_sum", dkey_sum, features.cols);
    call.refuse("dmean_value", o.dmean_value.present() && !o.mean_value.present());
    const tensor of_mean = call.may_write_each_row("dmean_value", o.dmean_value, x.cols);
    if (x.cols == 0 && features.cols == 0) return;

    // The wider sets the height of the tiles.
    for_each_tile<T>({x.cols < features.cols ? features : x}, o.executor, [&](tile<T>& rows) {
      const vec<T> scale = rounded_for(o.scale, rows, x.rows);
      const auto by = rule_factors<T>::at(rule, dot_products(rows, features, key_sum, scale), eps);
      wide<T> dz = 0.0;
      if (rule != linear_rule::in_line)
        dz = -dot_products(rows, dy, x, scale) * by.inverse * by.inverse;
      if (o.mean_value.present()) dz = dz - dot_products(rows, dy, o.mean_value, vec<T>(1));
      write_multiple(rows, of_features, key_sum, dz * scale, o.accumulate);
      write_multiple(rows, of_key_sum, features, dz * scale, o.accumulate);
      if (of_mean.present()) write_multiple(rows, of_mean, dy, by.of_mean, o.accumulate);
      write_multiple(rows, dx, dy, by.of_n * scale, o.accumulate);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `finish_linear_attention`. With dN and dZ the gradients of the rule by N
/// and Z: dx = scale dN, dfeatures = scale dZ key_sum, and dkey_sum = scale dZ features.
/// @use Training with linear attention
/// @param x The forward pass's products, groups x queries x the values' width.
/// @param features The forward pass's features, groups x queries x any width.
/// @param key_sum The forward pass's sum of the keys' features. A dimension of size 1 broadcasts.
/// @param dy The gradient of the loss by the forward pass's output, of x's shape.
/// @param dx Receives the gradient of x. It may be dy or x.
/// @param dfeatures Receives the gradient of `features`, of that shape.
/// @param dkey_sum Receives each query's part of the gradient of `key_sum`, in the shape of
/// `features`. Add up the rows of the queries that share one.
/// @param rule The forward pass's rule.
/// @param eps The forward pass's eps, at least 0.
/// @special A term whose divisor is 0 has no gradient. At Z = eps, `at_least_eps` has the gradient
/// of N / Z. A Z beyond the compute type's range, or a NaN or an infinity in `features` or
/// `key_sum`, makes NaN of the gradients that depend on Z.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void finish_linear_attention_backward(const Array& x, const input_view& features,
                                      const input_view& key_sum, const input_view& dy,
                                      const output_view& dx, const output_view& dfeatures,
                                      const output_view& dkey_sum, linear_rule rule, any_real eps,
                                      const linear_attention_gradient_options& o = {}) {
  detail::kernel_for<detail::finish_linear_attention_backward_kernel>(x)(
      x, features, key_sum, dy, dx, dfeatures, dkey_sum, rule, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(finish_linear_attention_backward_kernel)
