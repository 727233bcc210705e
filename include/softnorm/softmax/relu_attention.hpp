// ReLU in place of softmax.
#pragma once

#include <softnorm/extended/extended_float.hpp>
#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
void write_relu(score_tile<T>& z, const tile_memory& y, const split_factor<T>& factor) {
  const auto relu = [](vec<T> v, vec<T> power, vec<T> rest) {
    return at_least(v, 0) * power * rest;
  };
  if (const row_set saturated =
          z.may_saturate() ? z.shape.rows_where(~(z.row_max() < largest<T>)) : 0) {
    // A score that overflowed may come back into range.
    const auto brought_back = [=](vec<T> v, vec<T> shrunk, vec<T> power, vec<T> rest) {
      constexpr T half_growth = 1 / half_shrink<T>;
      return select(v == largest<T>, shrunk * (power * half_growth) * (rest * half_growth),
                    relu(v, power, rest));
    };
    z.shape.with_only(saturated, [&] {
      map(y, compact(brought_back), z, z.shrunk_scores(), factor.power, factor.high);
    });
    z.shape.drop(saturated);
  }
  map(y, relu, z, factor.power, factor.high);
}

struct relu_attention_kernel {
  static constexpr const char* name = "relu_attention";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).for_each_tile([](score_tile<T>& z, const tile_memory& out) {
      write_relu(z, out, split_factor<T>(wide<T>(1) / at_least(z.count_live(), 1)));
    });
  }
};

struct reluformer_kernel {
  static constexpr const char* name = "reluformer";

  template <class T>
  static void run(const input& x, const output& y, const row_value& gamma, const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("gamma", gamma, positive<T>);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      const wide<T> root = sqrt(wide<T>(2) / at_least(z.count_live(), 1));
      write_relu(z, out, split_quotient(z.shape, root, z.values_of(gamma)));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = max(z, 0) / n, with n live scores (Wortsman et al., 2023).
/// @use Attention without a row sum or an exponential
/// @error Within 2 ULP.
template <class Array>
void relu_attention(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::relu_attention_kernel>(x)(x, y, o);
}

/// y = max(z, 0) / (gamma sqrt(n / 2)), with n live scores (Shen et al., 2023).
/// @use ReLU attention that keeps the variance
/// @param gamma Above 0. In `float`, one below 1e-75 may count as larger than it is.
/// @error Within 4 ULP.
template <class Array>
void reluformer(const Array& x, const output_view& y, const row_value& gamma,
                const score_options& o = {}) {
  detail::kernel_for<detail::reluformer_kernel>(x)(x, y, gamma, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(relu_attention_kernel)
SOFTNORM_EXPORT(reluformer_kernel)
