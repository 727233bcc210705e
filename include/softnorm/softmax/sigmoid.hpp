// The logistic function in place of softmax.
#pragma once

#include <softnorm/row/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct sigmoid_kernel {
  static constexpr const char* name = "sigmoid";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).each_row([](score_row<T>& z, const target<T>& out) {
      map(
          out, [](vec<T> v) { return logistic(v); }, z);
    });
  }
};

struct sigmoid_attention_kernel {
  static constexpr const char* name = "sigmoid_attention";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).each_row([](score_row<T>& z, const target<T>& out) {
      // As e^z / (e^z + n), so that z - ln n is never rounded.
      const auto weight = [n = vec<T>(static_cast<T>(greater(z.count_live(), 1.0)))](vec<T> v) {
        const vec<T> odds = exp_bounded(at_most(v, 85));
        return odds / (odds + n);
      };
      map(out, weight, z);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = 1 / (1 + e^-z), within 4 ULP and never outside [0, 1].
template <class Array>
void sigmoid(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::sigmoid_kernel>(x)(x, y, o);
}

/// y = sigmoid(z - ln n), with n live scores (Ramapuram et al., 2024). Within 4 ULP.
template <class Array>
void sigmoid_attention(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::sigmoid_attention_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sigmoid_kernel)
SOFTNORM_EXPORT(sigmoid_attention_kernel)
