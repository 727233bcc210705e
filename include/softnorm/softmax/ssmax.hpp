// Scalable softmax, whose sharpness grows with the length of the row.
#pragma once

#include <softnorm/math/log_count.hpp>
#include <softnorm/scores/normalize.hpp>
#include <softnorm/scores/tempered_exp.hpp>

SOFTNORM_BEGIN_DETAIL

// s ln n + b, whose terms may cancel, overflow or underflow.
template <class T>
extended_float ssmax_factor(double s, double n, double b) {
  if (n < 2) return {b};
  const double size = at_least(magnitude(s), magnitude(b));
  const int exponent = size > 0x1p900 ? 100 : size < 0x1p-900 ? -200 : 0;
  if (exponent != 0) {
    s = std::ldexp(s, -exponent);
    b = std::ldexp(b, -exponent);
  }
  const double plain = scalar_fma(s, std::log(n), b);
  const double left = magnitude(plain / b);  // of b, after any cancellation
  if (is_float<T> && !(left < 0x1p-20)) return {plain, 0, exponent};
  const double_pair exact = multiply_add({s, 0}, log_count(n, left < 0.5), {b, 0});
  return {exact.first, exact.second, exponent};
}

// The sink is not multiplied, so it stays out of the shift, and joins the sum by its distance from
// the multiplied max. Returns the logsumexp.
template <class T>
SOFTNORM_NOINLINE wide<T> write_ssmax_with_sink(const score_tile<T>& z, const tile_memory& y,
                                                vec<T> max, const split_factor<T>& factor,
                                                const wide<T>& sink) {
  constexpr double half_growth = 1 / double{half_shrink<T>};
  const wide<T> rest = wide<T>(factor.high) + factor.low;
  const wide<T> origin = z.shrunk_origin();
  const wide<T> scaled_max = select(origin == 0.0, wide<T>(max) * factor.power * rest,
                                    origin * factor.power * (rest * half_growth) * half_growth);
  // A sink of +inf ties with a score of +inf, but not with a max that only overflowed.
  const wide_mask<T> sink_is_max = (sink == scaled_max) & (scaled_max == infinity<double>);
  const wide<T> rise = select(sink_is_max, select(origin == infinity<double>, 0, sink),
                              select(sink > -infinity<double>, sink - scaled_max, sink));
  // A sink far above the scores would overflow the sum while their weights are still normal.
  const tempered_exp<T> term(max, factor, false, select(rise > 30.0, wide<T>(-32), 32).rounded());
  const wide<T> unit = term(max);
  const wide<T> extra = unit * exp(rise);
  const wide<T> whole = write_normalized(y, extra, term, z);
  const wide_mask<T> sink_leads = rise > 0.0;
  const wide<T> ratio =
      select(extra < infinity<double>, whole / select(sink_leads, extra, unit), 1);
  return select(wide<T>(max) == -infinity<double>, sink,
                select(sink_leads, sink, scaled_max) + log(ratio));
}

template <class T>
void run_ssmax(const char* name, const tensor& x, const tensor& y, const row_value& s,
               const row_value& b, const score_options& o) {
  score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
  call.expect("s", s, any_finite<T>);
  call.expect("b", b, any_finite<T>);
  call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
    const tile<T>& shape = z.shape;
    const wide<T> n = z.count_live();
    const wide<T> slopes = z.values_of(s);
    const wide<T> offsets = z.values_of(b);
    split_factor<T> factor(
        shape, is_uniform(shape, n) && is_constant(s) && is_constant(b),
        [&](index row) { return ssmax_factor<T>(slopes[row], n[row], offsets[row]); });
    if (const row_set negative = shape.rows_where(factor.high < T{0})) {
      z.negate(negative);
      factor.low = select(factor.high < T{0}, -factor.low, factor.low);
      factor.high = abs(factor.high);
    }
    const vec<T> sink = z.sink;
    z.sink = -infinity<T>;
    const vec<T> max = z.centre();
    shape.each_row(z.has_infinite_origin().bits(), [&](index row) { factor.set(row, {1}); });
    if (!is_given(o.sink) && !call.wants_logsumexp())
      return normalize(out, tempered_exp<T>(max, factor), z);
    report(call.logsumexp(), shape, write_ssmax_with_sink<T>(z, out, max, factor, sink).rounded());
  });
}

struct ssmax_kernel {
  static constexpr const char* name = "ssmax";

  template <class T>
  static void run(const input& x, const output& y, const row_value& s, const score_options& o) {
    run_ssmax<T>(name, x, y, s, 0, o);
  }
};

struct ssmax_biased_kernel {
  static constexpr const char* name = "ssmax_biased";

  template <class T>
  static void run(const input& x, const output& y, const row_value& s, const row_value& b,
                  const score_options& o) {
    run_ssmax<T>(name, x, y, s, b, o);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = softmax(s ln(n) z), with n live scores: scalable softmax (Nakanishi, 2025).
/// @use Long contexts
/// @param s The learned scale, of either sign.
/// @also sink, logsumexp
/// @special n counts the live scores alone, and the sink is not multiplied. A negative factor
///   reverses the order of the scores.
/// @error Within 8 + 3 |ln y| ULP. With a sink, add 3 |the largest multiplied score| ULP.
template <class Array>
void ssmax(const Array& x, const output_view& y, const row_value& s, const score_options& o = {}) {
  detail::kernel_for<detail::ssmax_kernel>(x)(x, y, s, o);
}

/// y = softmax((s ln(n) + b) z), with n live scores: scalable softmax with a bias (Nakanishi,
/// 2025).
/// @use Long contexts
/// @param s The learned scale, of either sign.
/// @param b The learned bias of the factor, of either sign.
/// @also sink, logsumexp
/// @special n counts the live scores alone, and the sink is not multiplied. A negative factor
///   reverses the order of the scores.
/// @error Within 8 + 3 |ln y| ULP. With a sink, add 3 |the largest multiplied score| ULP.
template <class Array>
void ssmax_biased(const Array& x, const output_view& y, const row_value& s, const row_value& b,
                  const score_options& o = {}) {
  detail::kernel_for<detail::ssmax_biased_kernel>(x)(x, y, s, b, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(ssmax_kernel)
SOFTNORM_EXPORT(ssmax_biased_kernel)
