// Horner's rule, and the layout of the floating-point formats.
#pragma once

#include <softnorm/math/coefficients.hpp>
#include <softnorm/simd/four.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct format {
  static constexpr int mantissa_bits = is_float<T> ? 23 : 52;
  static constexpr T exponent_bias = is_float<T> ? 127 : 1023;
  // Adding this rounds to an integer, which the low bits of the sum then hold.
  static constexpr T rounder = T(is_float<T> ? 0x1.8p23 : 0x1.8p52);
  static constexpr T log2_e = T(0x1.71547652b82fep0);
  static constexpr T ln2 = T(0x1.62e42fefa39efp-1);
  // The high part is short, so its product with any exponent is exact even without FMA.
  static constexpr T ln2_high = T(is_float<T> ? 0x1.63p-1 : 0x1.62e42feep-1);
  static constexpr T ln2_low = T(is_float<T> ? -0x1.bd0105c610ca8p-13 : 0x1.a39ef35793c76p-33);
  // The least x whose e^x is a normal number.
  static constexpr T least_exp = T(is_float<T> ? -0x1.5d589ep6 : -0x1.6232bdd7abcd2p9);
};

// gain * P(stretch x), with the lowest power first. `gain` and `stretch` are powers of two.
template <std::size_t First = 0, class V, class T, std::size_t Count>
SOFTNORM_INLINE V polynomial(const V& x, const T (&terms)[Count], T gain = 1, T stretch = 1) {
  if constexpr (First + 1 == Count) {
    return gain * terms[First];
  } else {
    return fma(polynomial<First + 1>(x, terms, gain * stretch, stretch), x, gain * terms[First]);
  }
}

// x^power for power >= 1, by squaring: within `power` ULP.
template <class T>
SOFTNORM_INLINE vec<T> integer_power(vec<T> x, unsigned power) {
  SOFTNORM_ASSERT(power >= 1);
  for (; power % 2 == 0; power /= 2) x = x * x;
  vec<T> result = x;
  while ((power /= 2) != 0) {
    x = x * x;
    if (power % 2 != 0) result = result * x;
  }
  return result;
}

SOFTNORM_END
