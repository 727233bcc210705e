// Self-adjusting softmax: each probability times its own score.
#pragma once

#include <softnorm/scores/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

// Writes gain(z, arguments...) softmax(z), for a finite `max`.
template <class T, class Gain, class... More>
void write_adjusted(const source<T>& z, const tile_memory& y, vec<T> max, const Gain& gain,
                    const More&... more) {
  const shifted_exp<T> exp(max);
  const auto adjusted = [gain](vec<T> v, const shifted_exp<T>& term, const normalizer<T>& divide,
                               auto... own) {
    return zero_where(is_excluded(v), gain(v, own...) * divide(term(v)));
  };
  map(y, adjusted, z, exp, normalizer<T>(fold<sum<T>>(exp, z)), more...);
}

// Where a score lies in [low, high], which spans the row's live scores and 0: from 0 up to 1.
template <class T>
struct place_in_span {
  vec<T> low;
  vec<T> shrink;  // a half if high - low would overflow
  vec<T> width;   // shrunk, and 1 for a row of zeros

  static SOFTNORM_NOINLINE place_in_span of(const source<T>& z, vec<T> max) {
    const vec<T> depth =
        at_least(fold<maximum<T>>([](vec<T> v) { return zero_where(is_excluded(v), -v); }, z), 0);
    const vec<T> height = at_least(max, 0);
    const vec<T> by = select(height + depth < infinity<T>, vec<T>(1), T(0.5));
    const vec<T> span = height * by + depth * by;
    return {-depth, by, select(span == T{0}, 1, span)};
  }

  SOFTNORM_INLINE place_in_span for_row(index row) const {
    return {low.lane(row), shrink.lane(row), width.lane(row)};
  }

  SOFTNORM_INLINE vec<T> operator()(vec<T> z) const { return (z * shrink - low * shrink) / width; }
};

struct sa_softmax_kernel {
  static constexpr const char* name = "sa_softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).for_each_tile([](score_tile<T>& z, const tile_memory& out) {
      const vec<T> max = z.max_of_live_rows();
      if (const row_set infinite = z.shape.rows_where(max == infinity<T>)) {
        const auto only_infinities = [](vec<T> v) { return zero_where(v < infinity<T>, v); };
        z.shape.with_only(infinite, [&] { map(out, compact(only_infinities), z); });
        z.shape.drop(infinite);
      }
      write_adjusted<T>(z, out, max, unchanged);
    });
  }
};

struct sa_softmax_normalized_kernel {
  static constexpr const char* name = "sa_softmax_normalized";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).for_each_tile([](score_tile<T>& z, const tile_memory& out) {
      const vec<T> max = max_of_finite_rows(z, out);
      const auto place = [](vec<T> v, const place_in_span<T>& span) { return span(v); };
      write_adjusted<T>(z, out, max, place, place_in_span<T>::of(z, max));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = z softmax(z): self-adjusting softmax (Zheng et al., 2025).
/// @use Models trained with it
/// @special A score of +inf gets +inf, and the rest of its row gets 0. A score that overflows
///   counts as the largest finite one.
/// @error Within 10 ULP, or 0 where the softmax underflows.
template <class Array>
void sa_softmax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::sa_softmax_kernel>(x)(x, y, o);
}

/// y = softmax(z) (z - low) / (high - low), where [low, high] spans the live scores and 0 (Zheng et
/// al., 2025).
/// @use Self-adjusting softmax that is never negative
/// @special A row of zeros gives zeros. Scores of +inf share a mass of 1. A score that overflows
///   counts as the largest finite one.
/// @error Within 12 ULP.
template <class Array>
void sa_softmax_normalized(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::sa_softmax_normalized_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sa_softmax_kernel)
SOFTNORM_EXPORT(sa_softmax_normalized_kernel)
