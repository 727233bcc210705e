// Two-Pass softmax: exponentials as pairs of a mantissa and an exponent, which cannot overflow.
#pragma once

#include <softnorm/softmax/three_pass.hpp>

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
    const reduced_argument<T> parts(at_most(at_least(z, -reach), reach), format<T>::rounder);
    // Twice the mantissa is above 1, so no scaling of it is subnormal.
    return {parts.mantissa(2), parts.k};
  }

  SOFTNORM_INLINE vec<T> relative_to(vec<T> other) const {
    return mantissa * power_of_two(exponent - other);
  }
};

// Adds pairs, lane by lane: the sum takes the largest exponent so far.
template <class T>
class pair_sum {
 public:
  struct result_type {
    total mantissa;
    T exponent;
  };

  SOFTNORM_INLINE void add(const exp_pair<T>& a, const exp_pair<T>& b, const exp_pair<T>& c,
                           const exp_pair<T>& d) {
    raise(at_least(at_least(a.exponent, b.exponent), at_least(c.exponent, d.exponent)));
    sum_.add(a.relative_to(exponent_), b.relative_to(exponent_), c.relative_to(exponent_),
             d.relative_to(exponent_));
  }

  SOFTNORM_INLINE void add_first(exp_pair<T> a, index count) {
    a.exponent = select(vec<T>::first(count), a.exponent, lowest);
    raise(a.exponent);
    sum_.add_first(a.relative_to(exponent_), count);
  }

  result_type result() const {
    greatest<T> top;
    top.add(exponent_);
    pair_sum all = *this;
    all.raise(top.result());
    return {all.sum_.result(), top.result()};
  }

  static result_type merge(const result_type& a, const result_type& b) {
    if (a.exponent < b.exponent) return merge(b, a);
    const double by = std::exp2(double{b.exponent} - double{a.exponent});
    return {a.mantissa + total{b.mantissa.high * by, b.mantissa.low * by}, a.exponent};
  }

 private:
  static constexpr T lowest = -2 * exp_pair<T>::reach;

  SOFTNORM_INLINE void raise(vec<T> exponent) {
    if (!any(exponent > exponent_)) return;
    exponent = at_least(exponent_, exponent);
    sum_.multiply(power_of_two(exponent_ - exponent));
    exponent_ = exponent;
  }

  sum<T> sum_;
  vec<T> exponent_ = lowest;
};

// False, with nothing written, if the row has a NaN or is not within the pairs' reach.
template <class T>
bool softmax_by_pairs(const score_call<T>& call, const score_row<T>& z, const target<T>& y,
                      T shift) {
  const auto pairs = [by = vec<T>(shift)](vec<T> v) { return exp_pair<T>::of(v - by); };
  pair_sum<T> sink;
  sink.add_first(pairs(z.sink), 1);
  const auto whole = pair_sum<T>::merge(fold<pair_sum<T>>(pairs, z), sink.result());
  if (!(magnitude(whole.exponent) < exp_pair<T>::trusted_exponent) || is_nan(whole.mantissa.high))
    return false;

  const double log_whole =
      std::fma(double{whole.exponent}, format<double>::ln2, std::log(whole.mantissa / 2));
  call.report_logsumexp(z.at, z.origin() + double{shift} + log_whole);
  // The factor of 2^32 keeps each term that matters normal until it is divided.
  const normalizer<T> divide(whole.mantissa * 0x1p32, z.size);
  map(
      y,
      [=, exponent = vec<T>(whole.exponent - 32)](vec<T> v) {
        return divide(pairs(v).relative_to(exponent));
      },
      z);
  return true;
}

struct softmax_two_pass_kernel {
  static constexpr const char* name = "softmax_two_pass";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      z.prepare();
      if (softmax_by_pairs<T>(call, z, out, 0)) return;
      const T top = z.centre();
      const T shift = greatest<T>::merge(top, z.sink);
      if (!is_finite(shift) || !softmax_by_pairs(call, z, out, shift))
        write_softmax(call, z, out, {top, top, {}});
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// `softmax` by the Two-Pass algorithm (Dukhan and Ablavatski, 2020), which needs no top. A row
/// whose top is beyond about +-830 (+-363,000 in double) is shifted by it first, at the cost of
/// more passes.
template <class Array>
void softmax_two_pass(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_two_pass_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_two_pass_kernel)
