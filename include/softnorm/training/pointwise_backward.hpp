// The backward passes of sigmoid and ReLU attention.
#pragma once

#include <softnorm/training/score_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// dz = factor(n) dy where z is positive.
template <class T>
void run_relu_backward(
    score_gradient_call<T>& call,
    function_ref<wide<T>(const score_gradient_tile<T>&, const wide<T>& n)> factor) {
  const auto rule = [](vec<T> z, vec<T> g) {
    return nan_where(either_nan(z, z), zero_unless(z > T{0}, g));
  };
  call.for_each_tile([&](score_gradient_tile<T>& t) {
    score_tile<T> z = call.scores_of(t);
    t.write(factor(t, at_least(z.count_live(), 1)), rule, z, t.dy);
  });
}

struct sigmoid_backward_kernel {
  static constexpr const char* name = "sigmoid_backward";

  template <class T>
  static void run(const input& y, const input& dy, const output& dx, const gradient_options& o) {
    const auto rule = [](const auto& p, const auto& g) {
      return zero_where(p == T{0}, p * (T{1} - p) * g);
    };
    score_gradient_call<T>(name, saves::output, y, dy, dx, o)
        .for_each_tile([&](score_gradient_tile<T>& t) { t.write(1.0, rule, t.saved, t.dy); });
  }
};

struct relu_attention_backward_kernel {
  static constexpr const char* name = "relu_attention_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o);
    run_relu_backward<T>(
        call, [](const score_gradient_tile<T>& /*t*/, const wide<T>& n) { return wide<T>(1) / n; });
  }
};

struct reluformer_backward_kernel {
  static constexpr const char* name = "reluformer_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const row_value& gamma,
                  const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o);
    call.expect("gamma", gamma, positive<T>);
    run_relu_backward<T>(call, [&](const score_gradient_tile<T>& t, const wide<T>& n) {
      return sqrt(wide<T>(2) / n) / t.values_of(gamma);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of both `sigmoid` and `sigmoid_attention`: dz = y (1 - y) dy.
/// @use Training with sigmoid gates or sigmoid attention
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void sigmoid_backward(const Array& y, const input_view& dy, const output_view& dx,
                      const gradient_options& o = {}) {
  detail::kernel_for<detail::sigmoid_backward_kernel>(y)(y, dy, dx, o);
}

/// The backward pass of `relu_attention`: dz = dy / n where z > 0, and 0 elsewhere. It takes the
/// forward pass's input, to count the n live scores.
/// @use Training with ReLU attention
/// @also bias, keep
/// @refuses x
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void relu_attention_backward(const Array& x, const input_view& dy, const output_view& dx,
                             const gradient_options& o = {}) {
  detail::kernel_for<detail::relu_attention_backward_kernel>(x)(x, dy, dx, o);
}

/// The backward pass of `reluformer`: dz = dy / (gamma sqrt(n / 2)) where z > 0, and 0 elsewhere.
/// It takes the forward pass's input, to count the n live scores.
/// @use Training with ReLUFormer's attention
/// @param gamma The forward pass's gamma, above 0.
/// @also bias, keep
/// @refuses x
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void reluformer_backward(const Array& x, const input_view& dy, const output_view& dx,
                         const row_value& gamma, const gradient_options& o = {}) {
  detail::kernel_for<detail::reluformer_backward_kernel>(x)(x, dy, dx, gamma, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sigmoid_backward_kernel)
SOFTNORM_EXPORT(relu_attention_backward_kernel)
SOFTNORM_EXPORT(reluformer_backward_kernel)
