// Scalable softmax, whose sharpness grows with the length of the row.
#pragma once

#include <softnorm/math/log_count.hpp>
#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

// s ln n + b, whose terms may cancel, overflow or underflow.
template <class T>
wide_factor ssmax_factor(double s, double n, double b) {
  if (n < 2) return {b};
  const double size = greater(magnitude(s), magnitude(b));
  const int exponent = size > 0x1p900 ? 100 : size < 0x1p-900 ? -200 : 0;
  if (exponent != 0) {
    s = std::ldexp(s, -exponent);
    b = std::ldexp(b, -exponent);
  }
  const double plain = std::fma(s, std::log(n), b);
  const double left = magnitude(plain / b);  // of b, after any cancellation
  if (is_float<T> && !(left < 0x1p-20)) return {plain, 0, exponent};
  const double_pair exact = multiply_add({s, 0}, log_count(n, left < 0.5), {b, 0});
  return {exact.first, exact.second, exponent};
}

template <class T>
void run_ssmax(const char* name, const tensor& x, const tensor& y, const row_value& s,
               const row_value& b, const score_options& o) {
  score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
  call.expect("s", s, any_finite<T>);
  call.expect("b", b, any_finite<T>);
  call.each_row([&](score_row<T>& z, const target<T>& out) {
    // The sink is not multiplied, so it stays out of the shift.
    const T sink = z.sink;
    z.sink = -infinity<T>;
    wide_factor factor = ssmax_factor<T>(z.value_of(s), z.count_live(), z.value_of(b));
    if (factor.value < 0) {
      z.multiply(-1);
      factor = {-factor.value, -factor.low, factor.exponent};
    }
    const T top = z.centre();
    if (write_if_degenerate<T>(z, out, top))
      return call.report_logsumexp(z.at, is_nan(top) ? top : sink);

    if (z.has_infinite_origin()) factor = {1};
    const scaled_difference<T> size(0, factor);
    const unbounded<T> shift = (z.exact_origin() + top) * size.power * static_cast<T>(size.rest);
    const double rise = (unbounded<T>(sink) - shift).to_double();
    // A sink far above the scores would overflow the sum while their weights are still normal.
    const T shrink = rise > 30 ? T(0x1p-64) : 1;
    const double unit = tempered_exp<T>::unit * double{shrink};
    const double extra = unit * std::exp(rise);
    const auto term = [exp = exact_tempered_exp<T>(top, factor), shrink](vec<T> v) {
      return exp(v) * shrink;
    };
    const double whole = write_normalized<T>(z, out, term, extra);
    call.report_logsumexp(z.at, rise > 0
                                    ? double{sink} + std::log(is_finite(extra) ? whole / extra : 1)
                                    : shift.to_double() + std::log(whole / unit));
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

/// y = softmax(s ln(n) z), with n live scores (Nakanishi, 2025). Within 8 + 3 |ln y| ULP,
/// plus 3 x the largest multiplied score if there is a sink.
template <class Array>
void ssmax(const Array& x, const output_view& y, const row_value& s, const score_options& o = {}) {
  detail::kernel_for<detail::ssmax_kernel>(x)(x, y, s, o);
}

/// y = softmax((s ln(n) + b) z), to the same bound.
template <class Array>
void ssmax_biased(const Array& x, const output_view& y, const row_value& s, const row_value& b,
                  const score_options& o = {}) {
  detail::kernel_for<detail::ssmax_biased_kernel>(x)(x, y, s, b, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(ssmax_kernel)
SOFTNORM_EXPORT(ssmax_biased_kernel)
