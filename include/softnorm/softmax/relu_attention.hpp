// ReLU in place of softmax.
#pragma once

#include <softnorm/row/factor.hpp>
#include <softnorm/row/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
void write_relu(score_row<T>& z, const target<T>& y, wide_factor factor) {
  if (z.may_blur(largest<T>) && !(z.peak() < largest<T>)) {
    // A score that overflowed may come back into range.
    const int shift = lesser(factor.log2(), 0);
    z.multiply_finally(static_cast<T>(std::ldexp(1.0, shift)));
    factor.exponent -= shift;
  }
  map(
      y, [by = scaled_difference<T>(0, factor)](vec<T> v) { return by.times(at_least(v, 0)); }, z);
}

struct relu_attention_kernel {
  static constexpr const char* name = "relu_attention";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).each_row([](score_row<T>& z, const target<T>& out) {
      write_relu(z, out, {1 / greater(z.count_live(), 1.0)});
    });
  }
};

struct reluformer_kernel {
  static constexpr const char* name = "reluformer";

  template <class T>
  static void run(const input& x, const output& y, const row_value& gamma, const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("gamma", gamma, positive<T>);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      write_relu(z, out, quotient(std::sqrt(2 / greater(z.count_live(), 1.0)), z.value_of(gamma)));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = max(z, 0) / n, with n live scores (Wortsman et al., 2023). Within 2 ULP.
template <class Array>
void relu_attention(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::relu_attention_kernel>(x)(x, y, o);
}

/// y = max(z, 0) / (gamma sqrt(n / 2)) (Shen et al., 2023). Within 4 ULP.
template <class Array>
void reluformer(const Array& x, const output_view& y, const row_value& gamma,
                const score_options& o = {}) {
  detail::kernel_for<detail::reluformer_kernel>(x)(x, y, gamma, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(relu_attention_kernel)
SOFTNORM_EXPORT(reluformer_kernel)
