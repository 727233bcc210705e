// The backward passes of weights that are terms f(z) over their sum.
#pragma once

#include <softnorm/softmax/power_softmax.hpp>
#include <softnorm/softmax/softplus_attention.hpp>
#include <softnorm/training/softmax_backward.hpp>

SOFTNORM_BEGIN_DETAIL

// Such weights are the softmax of ln f(z), so dz is softmax's gradient over the subtangent f / f'.
// That stays within range where f and its sum do not. Here it is subtangent(z, more...) / factor.
template <class T, class Subtangent, class... More>
SOFTNORM_INLINE void write_quotient_gradient(const score_gradient_tile<T>& t, const source<T>& z,
                                             const tensor& weights, const wide<T>& factor,
                                             const Subtangent& subtangent, const More&... more) {
  const auto rule = [subtangent](vec<T> v, vec<T> p, vec<T> g, vec<T> mean, const More&... own) {
    return zero_where(p == T{0}, p * (g - mean) / subtangent(v, own...));
  };
  const source<T> y(t.shape, weights);
  t.write(factor, compact(rule), z, y, t.dy, mean_under(y, t.dy).rounded(), more...);
}

// softplus(z) / logistic(z). It is 1 from -40 down, in double too.
template <class T>
SOFTNORM_INLINE vec<T> softplus_subtangent(vec<T> z) {
  const vec<T> tail = exp_bounded(-abs(at_least(z, T{-40})));
  return (at_least(z, T{0}) + log1p(tail)) * ((tail + T{1}) / select(z < T{0}, tail, 1));
}

struct stablemax_backward_kernel {
  static constexpr const char* name = "stablemax_backward";

  template <class T>
  static void run(const input& x, const input& y, const input& dy, const output& dx,
                  const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o);
    call.reads("y", y);
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      write_quotient_gradient<T>(t, call.scores_of(t), y, 1.0,
                                 [](vec<T> z) { return abs(z) + T{1}; });
    });
  }
};

struct power_softmax_backward_kernel {
  static constexpr const char* name = "power_softmax_backward";

  template <class T>
  static void run(const input& x, const input& y, const input& dy, const output& dx, number power,
                  const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o);
    call.reads("y", y);
    expect_even_power(name, power.value);
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      write_quotient_gradient<T>(t, call.scores_of(t), y, power.value, unchanged);
    });
  }
};

struct softplus_attention_backward_kernel {
  static constexpr const char* name = "softplus_attention_backward";

  template <class T>
  static void run(const input& x, const input& y, const input& dy, const output& dx,
                  number head_dim, const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o);
    call.reads("y", y);
    call.expect("head_dim", head_dim, counting);
    const double log_dim = std::log(head_dim.value);
    const auto subtangent = [](vec<T> z, vec<T> factor) {
      return softplus_subtangent(select(z == infinity<T>, z, z * factor));  // the factor may be 0
    };
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      score_tile<T> z = call.scores_of(t);
      const wide<T> factor = log_of_counts(t.shape, at_least(z.count_live(), 1)) * log_dim;
      write_quotient_gradient<T>(t, z, y, factor, subtangent, factor.rounded());
    });
  }
};

struct softplus_attention_reweight_backward_kernel {
  static constexpr const char* name = "softplus_attention_reweight_backward";

  template <class T>
  static void run(const input& x, const input& y, const input& dy, const output& dx, number power,
                  const row_value& shift, const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o);
    call.reads("y", y);
    call.expect("power", power, reweighting_power);
    call.expect("shift", shift, non_negative<T>);
    // A score with weight and no margin is in a row whose largest scores share the mass.
    const auto subtangent = [](vec<T> z, const margin_within<T>& margin) {
      return select(margin(z) == T{0}, infinity<T>, margin(z));
    };
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      score_tile<T> z = call.scores_of(t);
      const margin_within<T> margin(-t.values_of(shift) / z.count_live());
      write_quotient_gradient<T>(t, z, y, power.value, subtangent, margin);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `stablemax`: dz = y (dy - sum y dy) / (1 + |z|).
/// @use Training with StableMax
/// @param y The forward pass's output, of x's shape.
/// @also bias, keep
/// @refuses x
/// @special A row with a score of +inf gets 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void stablemax_backward(const Array& x, const input_view& y, const input_view& dy,
                        const output_view& dx, const gradient_options& o = {}) {
  detail::kernel_for<detail::stablemax_backward_kernel>(x)(x, y, dy, dx, o);
}

/// The backward pass of `power_softmax`: dz = power y (dy - sum y dy) / z, and 0 where y is. It
/// needs no eps, since y shows what that did.
/// @use Training with PowerSoftmax
/// @param y The forward pass's output, of x's shape.
/// @param power The forward pass's power, an even integer in [2, 1024].
/// @also bias, keep
/// @refuses x
/// @special A row of zeros gets 0, and so does a row with a score of +inf.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void power_softmax_backward(const Array& x, const input_view& y, const input_view& dy,
                            const output_view& dx, any_real power, const gradient_options& o = {}) {
  detail::kernel_for<detail::power_softmax_backward_kernel>(x)(x, y, dy, dx, power, o);
}

/// The backward pass of `softplus_attention`: dz = c y (dy - sum y dy) sigmoid(c z) / softplus(c
/// z), with c = ln(head_dim) ln(n) and n live scores.
/// @use Training with softplus attention
/// @param y The forward pass's output, of x's shape.
/// @param head_dim The forward pass's, a whole number of at least 1.
/// @also bias, keep
/// @refuses x
/// @special A row with a score of +inf gets 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void softplus_attention_backward(const Array& x, const input_view& y, const input_view& dy,
                                 const output_view& dx, any_real head_dim,
                                 const gradient_options& o = {}) {
  detail::kernel_for<detail::softplus_attention_backward_kernel>(x)(x, y, dy, dx, head_dim, o);
}

/// The backward pass of `softplus_attention_reweight`: dz = power y (dy - sum y dy) / (z - shift /
/// n) with n live scores, and 0 where y is.
/// @use Training with re-weighted softplus attention
/// @param y The forward pass's output, of x's shape.
/// @param power The forward pass's power, an integer in [1, 1024].
/// @param shift The forward pass's shift, at least 0.
/// @also bias, keep
/// @refuses x
/// @special A row with no score above shift / n gets 0, and so does a row with a score of +inf.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void softplus_attention_reweight_backward(const Array& x, const input_view& y, const input_view& dy,
                                          const output_view& dx, any_real power,
                                          const row_value& shift, const gradient_options& o = {}) {
  detail::kernel_for<detail::softplus_attention_reweight_backward_kernel>(x)(x, y, dy, dx, power,
                                                                             shift, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(stablemax_backward_kernel)
SOFTNORM_EXPORT(power_softmax_backward_kernel)
SOFTNORM_EXPORT(softplus_attention_backward_kernel)
SOFTNORM_EXPORT(softplus_attention_reweight_backward_kernel)
