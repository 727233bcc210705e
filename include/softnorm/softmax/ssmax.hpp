// Scalable softmax, whose sharpness grows with the length of the row.
#pragma once

#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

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
    const double factor = z.value_of(s) * std::log(greater(z.count_live(), 1.0)) + z.value_of(b);
    if (factor < 0) z.multiply(-1);
    const T top = z.centre();
    if (write_if_degenerate<T>(z, out, top))
      return call.report_logsumexp(z.at, is_nan(top) ? top : sink);

    const auto size =
        static_cast<T>(z.has_infinite_origin() ? 1 : lesser(magnitude(factor), double{largest<T>}));
    const unbounded<T> shift = (z.exact_origin() + top) * size;
    const double rise = (unbounded<T>(sink) - shift).to_double();
    // A sink far above the scores would overflow the sum while their weights are still normal.
    const T shrink = rise > 30 ? T(0x1p-64) : 1;
    const double unit = tempered_exp<T>::unit * double{shrink};
    const double extra = unit * std::exp(rise);
    const auto term = [exp = tempered_exp<T>(top, size), shrink](vec<T> v) {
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
