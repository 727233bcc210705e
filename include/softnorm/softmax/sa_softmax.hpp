// Self-adjusting softmax: each probability times its own score.
#pragma once

#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

// Writes gain(z) * softmax(z), for a finite `top`.
template <class T, class Gain>
void write_adjusted(const source<T>& z, const target<T>& y, T top, const Gain& gain) {
  const shifted_exp<T> exp(top);
  const normalizer<T> divide(sum_of(exp, z), z.size);
  map(
      y, [=](vec<T> v) { return zero_where(is_excluded(v), gain(v) * divide(exp(v))); }, z);
}

struct sa_softmax_kernel {
  static constexpr const char* name = "sa_softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).each_row([](score_row<T>& z, const target<T>& out) {
      const T top = z.peak();
      if (top == infinity<T>)
        return map(
            out, [](vec<T> v) { return zero_where(v < infinity<T>, v); }, z);
      if (!write_if_degenerate<T>(z, out, top)) write_adjusted<T>(z, out, top, unchanged);
    });
  }
};

struct sa_softmax_normalized_kernel {
  static constexpr const char* name = "sa_softmax_normalized";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).each_row([](score_row<T>& z, const target<T>& out) {
      const T top = z.peak();
      if (write_if_extreme<T>(z, out, top)) return;
      const T low =
          -greater(peak_of([](vec<T> v) { return zero_where(is_excluded(v), -v); }, z), T{0});
      const T high = greater(top, T{0});
      if (low == high) return out.fill(0);
      const T shrink = is_finite(high - low) ? 1 : T(0.5);
      const T span = high * shrink - low * shrink;
      write_adjusted<T>(z, out, top, [=](vec<T> v) { return (v * shrink - low * shrink) / span; });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = z softmax(z) (Zheng et al., 2025). Within 10 ULP, or 0 where the softmax underflows.
template <class Array>
void sa_softmax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::sa_softmax_kernel>(x)(x, y, o);
}

/// y = softmax(z) (z - low) / (high - low), where [low, high] spans the live scores and 0. A row of
/// zeros gives zeros. Within 12 ULP.
template <class Array>
void sa_softmax_normalized(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::sa_softmax_normalized_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sa_softmax_kernel)
SOFTNORM_EXPORT(sa_softmax_normalized_kernel)
