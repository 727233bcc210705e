// Two-Pass softmax: exponentials as pairs of a mantissa and an exponent, which cannot overflow.
#pragma once

#include <softnorm/scores/normalize.hpp>

SOFTNORM_BEGIN_DETAIL

// e^z = mantissa * 2^exponent, for z within `reach`.
template <class T>
struct exp_pair {
  // Up to here the reduction of z keeps its accuracy, without FMA too.
  static constexpr T reach = is_float<T> ? 1024 : 0x1p19;
  // A row whose exponent is within this has no score that matters beyond the reach.
  static constexpr T trusted_exponent = is_float<T> ? 1200 : 0x1p19;

  vec<T> mantissa;
  vec<T> exponent;

  static SOFTNORM_INLINE exp_pair of(vec<T> z) {
    const reduced_argument<vec<T>> parts(at_most(at_least(z, -reach), reach), format<T>::rounder);
    // Twice the mantissa is above 1, so no scaling of it is subnormal.
    return {parts.mantissa(2), parts.k};
  }

  SOFTNORM_INLINE vec<T> relative_to(vec<T> other) const {
    return mantissa * power_of_two(exponent - other);
  }
};

// Adds pairs: the sum takes the largest exponent so far, which is the same in every lane.
template <class T>
class pair_sum {
 public:
  using partial = pair<typename sum<T>::partial, vec<T>>;

  static SOFTNORM_INLINE partial empty() { return {sum<T>::empty(), lowest}; }
  SOFTNORM_INLINE explicit pair_sum(const partial& earlier)
      : sum_(earlier.first), exponent_(earlier.second) {}

  SOFTNORM_INLINE void add(four_registers step, const four<exp_pair<T>>& v) {
    const vec<T> highest =
        at_least(at_least(v.a.exponent, v.b.exponent), at_least(v.c.exponent, v.d.exponent));
    if (SOFTNORM_UNLIKELY(any(highest > exponent_))) raise(highest);
    sum_.add(step,
             each([this](const exp_pair<T>& term) { return term.relative_to(exponent_); }, v));
  }

  template <class Step>
  SOFTNORM_INLINE void add(Step step, const exp_pair<T>& v) {
    if constexpr (std::is_same_v<Step, first_lanes>) {
      raise(select(vec<T>::first(step.count), v.exponent, lowest));
    } else {
      raise(v.exponent);
    }
    sum_.add(step, v.relative_to(exponent_));
  }

  SOFTNORM_INLINE partial result() const { return {sum_.result(), exponent_}; }

  static partial merge(const partial& a, const partial& b) {
    pair_sum first(a);
    pair_sum second(b);
    first.raise(b.second);
    second.raise(a.second);
    return {sum<T>::merge(first.sum_.result(), second.sum_.result()), first.exponent_};
  }

  static pair<wide<T>, vec<T>> finish(partial_rows<partial> rows, index height) {
    return both<sum<T>, maximum<T>>::finish(rows, height);
  }

 private:
  static constexpr T lowest = -2 * exp_pair<T>::reach;

  SOFTNORM_INLINE void raise(vec<T> exponents) {
    const vec<T> highest = at_least(
        exponent_, fold_lanes(exponents, [](vec<T> a, vec<T> b) { return at_least(a, b); }));
    sum_.multiply(power_of_two(exponent_ - highest));
    exponent_ = highest;
  }

  sum<T> sum_;
  vec<T> exponent_;
};

// The sum of e^(z - shift) for each row, sink included, as a mantissa and an exponent.
template <class T>
SOFTNORM_NOINLINE pair<wide<T>, vec<T>> sum_of_pairs(const score_tile<T>& z, vec<T> shift) {
  const auto [mantissa, exponent] =
      fold<pair_sum<T>>([](vec<T> v, vec<T> by) { return exp_pair<T>::of(v - by); }, z, shift);
  if (!any(z.sink > -infinity<T>)) return {mantissa, exponent};
  const exp_pair<T> sink = exp_pair<T>::of(z.sink - shift);
  const vec<T> highest = at_least(exponent, sink.exponent);
  return {mantissa * power_of_two(exponent - highest) + sink.relative_to(highest), highest};
}

template <class T>
void write_two_pass_softmax(score_tile<T>& z, const tile_memory& y) {
  z.let_scores_overflow();
  z.materialize();
  vec<T> shift = T{0};
  auto whole = sum_of_pairs(z, shift);
  const row_set beyond_reach =
      z.shape.rows_where(~(abs(whole.second) < exp_pair<T>::trusted_exponent)) |
      z.shape.rows_where(~(whole.first >= 0.0));
  if (beyond_reach != 0) {
    const vec<T> max = z.centre();
    shift = zero_unless(lanes_of<T>(beyond_reach), at_least(max, z.sink));
    whole = sum_of_pairs(z, shift);
  }
  // The factor of 2^32 keeps each term that matters normal until it is divided.
  const auto share = [](vec<T> v, vec<T> by, vec<T> exponent, const normalizer<T>& divide) {
    return divide(exp_pair<T>::of(v - by).relative_to(exponent));
  };
  map(y, share, z, shift, whole.second - T{32}, normalizer<T>(whole.first * 0x1p32));
  z.report_logsumexp([&] {
    const wide<T> row_max = shift;
    return select(abs(row_max) < infinity<double>,
                  row_max + fma(whole.second, format<double>::ln2, log(whole.first * 0.5)),
                  row_max);
  });
}

struct softmax_two_pass_kernel {
  static constexpr const char* name = "softmax_two_pass";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.for_each_tile(
        [&](score_tile<T>& z, const tile_memory& out) { write_two_pass_softmax(z, out); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = e^z / sum e^z, by the Two-Pass algorithm (Dukhan and Ablavatski, 2020). It holds each
/// exponential as a mantissa and an exponent, so it needs no pass for the max. A row whose max is
/// beyond about +-830 (+-363,000 in double) is shifted by it first, at the cost of more passes. On
/// AVX2 it measures slower than `softmax`, beyond the cache too.
/// @use To match the paper
/// @also sink, logsumexp
/// @error Within 8 ULP of the exact softmax of z, and 1 ULP for a half type.
/// @gradient `softmax_backward()`.
template <class Array>
void softmax_two_pass(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_two_pass_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_two_pass_kernel)
