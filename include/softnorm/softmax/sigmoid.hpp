// The logistic function in place of softmax.
#pragma once

#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct sigmoid_kernel {
  static constexpr const char* name = "sigmoid";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).for_each_tile([](score_tile<T>& z, const tile_memory& out) {
      map(out, dual([](const auto& v) { return logistic(v); }), z);
    });
  }
};

struct sigmoid_attention_kernel {
  static constexpr const char* name = "sigmoid_attention";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    // As e^z / (e^z + n), so that z - ln n is never rounded.
    const auto weight = [](const auto& v, vec<T> n) {
      const auto odds = exp_bounded(at_most(v, T{85}));
      return odds / (odds + n);
    };
    score_call<T>(name, x, y, o).for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      const vec<T> n = at_least(z.count_live().rounded(), 1);
      map(out, weight, z, n);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = 1 / (1 + e^-z).
/// @use Gates, independent labels
/// @error Within 4 ULP, and never outside [0, 1].
template <class Array>
void sigmoid(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::sigmoid_kernel>(x)(x, y, o);
}

/// y = sigmoid(z - ln n), with n live scores (Ramapuram et al., 2024). n is each row's own, so
/// under a causal range the shift differs from row to row. The authors' code adds one constant b to
/// every score. For a model trained that way, call `sigmoid` with a `bias` that holds the one value
/// b.
/// @use Attention without a row sum
/// @error Within 4 ULP.
/// @gradient `sigmoid_backward()`.
template <class Array>
void sigmoid_attention(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::sigmoid_attention_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sigmoid_kernel)
SOFTNORM_EXPORT(sigmoid_attention_kernel)
