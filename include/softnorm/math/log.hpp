// The natural logarithm. tests/math.cpp holds the bounds.
#pragma once

#include <softnorm/math/polynomial.hpp>

SOFTNORM_BEGIN_DETAIL

// ln(x 2^-shift) + correction for a positive, normal, finite x. `correction` is of the size of a
// rounding error.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V log_normal(const V& x, const V& correction = T{0}, vec<T> shift = T{0}) {
  constexpr int bits = format<T>::mantissa_bits;
  const auto root_half = vec<T>(T(0x1.6a09e667f3bcdp-1)).bits();
  const auto rounder = vec<T>(format<T>::rounder).bits();
  // x = 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const auto moved = x.bits() + (vec<T>(1).bits() - root_half);
  const V k = V::from_bits((moved >> bits) | rounder) -
              (shift + (format<T>::rounder + format<T>::exponent_bias));
  const V f = V::from_bits((moved & ((bits_of<T>{1} << bits) - 1)) + root_half) - T{1};
  // ln(1 + f) = 2 s + s^3 P(s^2) with s = f / (2 + f), and 2 s = f - s f keeps f exact.
  const V s = f / (f + T{2});
  const V square = s * s;
  const V tail = fma(square, polynomial(square, coefficients<T>::log), -f);
  const V low = fma(s, tail, fma(k, format<T>::ln2_low, correction));
  return fma(k, format<T>::ln2_high, f + low);
}

// ln x for any x, within 1.5 ULP.
template <class T>
SOFTNORM_INLINE vec<T> log(vec<T> x) {
  const auto normal = x >= smallest_normal<T>;
  const auto result =
      log_normal<vec<T>>(select(normal, x, x * T(0x1p60)), T{0}, zero_where(normal, vec<T>(60)));
  const vec<T> special = select(x == T{0}, -infinity<T>, select(x < T{0}, not_a_number<T>, x));
  return select((x > T{0}) & (x < infinity<T>), result, special);
}

// ln(1 + x) for a finite x > -1, within 2 ULP.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V log1p(const V& x) {
  SOFTNORM_ASSERT(!any((x <= T{-1}) | (x == infinity<T>)));
  const V sum = x + T{1};
  return log_normal(sum, (x - (sum - T{1})) / sum);
}

SOFTNORM_END
