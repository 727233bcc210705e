// The backward passes of the EvoNorms.
#pragma once

#include <softnorm/norm/evonorm.hpp>
#include <softnorm/training/group_gradient_call.hpp>
#include <softnorm/training/silu_parts.hpp>

SOFTNORM_BEGIN_DETAIL

// The terms of dv and of dweight. A channel's own term is v.
struct evonorm_s0_products {
  template <class V, class Terms>
  SOFTNORM_INLINE pair<V> operator()(const V& x, const V& dy, const Terms& by) const {
    const V gate = logistic(x * by[gradient_term::own]);
    const V product = dy * (x * by[0] * gate * by[2]);
    return {product * (x * (scalar_of<V>{1} - gate)) * by[gradient_term::gain], product};
  }
};

// The numerator is not centred, so dx has no level.
struct evonorm_s0_rule {
  template <class V, class Terms>
  SOFTNORM_INLINE V operator()(const V& x, const V& dy, const Terms& by) const {
    using term = gradient_term;
    const V direct = dy * by[term::gain] * silu_parts<V>(x * by[term::own]).slope;
    return fma(standardized(x, by), by[term::tilt], direct) * by[term::factor] * by[term::scale];
  }
};

// A channel's own terms are v, the root of the given variance, and that of the sample's.
template <class V>
struct evonorm_b0_parts {
  V least;
  V divisor;
  V quotient;
  decltype(divisor < quotient) follows_x;

  template <class Terms>
  SOFTNORM_INLINE evonorm_b0_parts(const V& x, const Terms& by) {
    constexpr int own = gradient_term::own;
    // Past a row's end all the terms are 0, and so must the quotient be.
    least = at_least(by[own + 1], smallest_normal<scalar_of<V>>);
    divisor = at_least(fma(x, by[own], by[own + 2]), least);
    quotient = evonorm_b0_quotient(x, divisor, by[own], by[own + 2]);
    follows_x = divisor > least;
  }
};

// The terms of dbias and of dweight.
struct evonorm_b0_outer_products {
  template <class V, class Terms>
  SOFTNORM_INLINE pair<V> operator()(const V& x, const V& dy, const Terms& by) const {
    return {dy, dy * evonorm_b0_parts<V>(x, by).quotient};
  }
};

// The terms of dvariance. There is no second sum.
struct evonorm_b0_variance_products {
  static constexpr loop_form form = loop_form::compact;
  template <class V, class Terms>
  SOFTNORM_INLINE pair<V> operator()(const V& x, const V& dy, const Terms& by) const {
    using T = scalar_of<V>;
    const evonorm_b0_parts<V> y(x, by);
    const V inverse = T{1} / y.least;
    const V t = dy * by[gradient_term::gain];
    return {t * zero_where(y.follows_x, x * inverse) * inverse * (inverse * T{-0.5}), T{0}};
  }
};

// The terms of dv and of the tilt.
struct evonorm_b0_inner_products {
  template <class V, class Terms>
  SOFTNORM_INLINE pair<V> operator()(const V& x, const V& dy, const Terms& by) const {
    const evonorm_b0_parts<V> y(x, by);
    const V product = dy * zero_unless(y.follows_x, y.quotient);
    return {-product * y.quotient * by[gradient_term::gain], product / y.divisor};
  }
};

struct evonorm_b0_rule {
  static constexpr loop_form form = loop_form::compact;
  template <class V, class Terms>
  SOFTNORM_INLINE V operator()(const V& x, const V& dy, const Terms& by) const {
    using term = gradient_term;
    const evonorm_b0_parts<V> y(x, by);
    const V inverse = scalar_of<V>{1} / y.divisor;
    const V slope = select(y.follows_x, inverse * by[term::own + 2] * inverse, inverse);
    return fma(standardized(x, by), by[term::tilt], dy * by[term::gain] * slope);
  }
};

struct evonorm_s0_backward_kernel {
  static constexpr const char* name = "evonorm_s0_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number groups, const input& v,
                  number eps, const norm_gradient_options& o) {
    group_gradient_call<T> call(name, x, dy, dx, groups, eps, o, takes_dv);
    const line slopes = per_channel(call, "v", v);
    const auto describe = [&](index first, index count, const row_terms<T, 4>& /*h*/) {
      return row_terms<T, 3>{{lanes_from<T>(slopes, first, count), T{0}, T{0}}};
    };
    call.write_dbias();
    call.run({&sum_gradient<T, evonorm_s0_products>,
              &write_channel_gradient<T, evonorm_s0_rule>,
              {call.dv, call.dweight}},
             describe);
  }
};

struct evonorm_b0_backward_kernel {
  static constexpr const char* name = "evonorm_b0_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const input& variance,
                  const input& v, number eps, const norm_gradient_options& o) {
    const auto groups = static_cast<double>(at_least<index>(x.rows, 1));
    group_gradient_call<T> call(name, x, dy, dx, groups, eps, o, takes_dv | takes_dvariance);
    const line variances = expect_variances<T>(call, variance, eps);
    const line slopes = per_channel(call, "v", v);
    const auto describe = [&](index first, index count, const row_terms<T, 4>& h) {
      const wide<T> root = wide<T>(1) / h[2] / h[0];
      return row_terms<T, 3>{{lanes_from<T>(slopes, first, count),
                              least_b0_divisor(lanes_from<T>(variances, first, count), eps),
                              zero_where(h[2] == T{0}, at_most(root.rounded(), largest<T>))}};
    };
    call.run({&sum_gradient<T, evonorm_b0_outer_products>, nullptr, {call.dbias, call.dweight}},
             describe);
    call.run({&sum_gradient<T, evonorm_b0_variance_products>, nullptr, {call.dvariance, {}}},
             describe);
    call.run({&sum_gradient<T, evonorm_b0_inner_products>,
              &write_channel_gradient<T, evonorm_b0_rule>,
              {call.dv, {}}},
             describe);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `evonorm_s0`: dx = (t silu'(v x) - h mean(t y)) / sqrt(variance + eps),
/// with the mean taken over each group of channels in each sample. h is the result of `group_norm`
/// and y that of `evonorm_s0`, both before the weight, and t is dy times its channel's weight.
/// @use Training with EvoNorm-S0
/// @param x The forward pass's input: samples x channels x positions, from `channels_first` or
///   `channels_last`.
/// @param groups A whole number, at least 1, that divides the number of channels.
/// @param v The forward pass's slope. One value for each channel, or one for all.
/// @also dv
/// @special As in the forward pass, a sigmoid below the smallest normal number is 0. A constant
///   group at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void evonorm_s0_backward(const Array& x, const input_view& dy, const output_view& dx,
                         any_real groups, const input_view& v, any_real eps,
                         const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::evonorm_s0_backward_kernel>(x)(x, dy, dx, groups, v, eps, o);
}

/// The backward pass of `evonorm_b0`. Let D be the divisor, r = sqrt(s + eps), and c be 1 where D
/// is v x + r and 0 elsewhere. Then dx = t (1 - c v x / D) / D - h mean(c t x / D^2), with the mean
/// taken over each channel in each sample. h is the result of `instance_norm`, and t is dy times
/// its channel's weight. In dx the variance counts as a constant. The option `dvariance` receives
/// each channel's sum of (c - 1) t x / (2 D^3), with which a recipe in docs/training-recipes.md
/// trains through the batch's own variance, as the paper does.
/// @use Training with EvoNorm-B0
/// @param x The forward pass's input: samples x channels x positions, from `channels_first` or
///   `channels_last`.
/// @param variance The forward pass's variance. One value for each channel, or one for all.
/// @param v The forward pass's slope. One value for each channel, or one for all.
/// @also dv, dvariance
/// @special Where the two divisors are equal, c is 0. So is h in a constant channel.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void evonorm_b0_backward(const Array& x, const input_view& dy, const output_view& dx,
                         const input_view& variance, const input_view& v, any_real eps,
                         const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::evonorm_b0_backward_kernel>(x)(x, dy, dx, variance, v, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(evonorm_s0_backward_kernel)
SOFTNORM_EXPORT(evonorm_b0_backward_kernel)
