// Factors that may lie beyond the compute type's range, though their products lie within it.
#pragma once

#include <softnorm/math/polynomial.hpp>

SOFTNORM_BEGIN_DETAIL

// (value + low) 2^exponent, where `low` is what rounding took from the value.
struct wide_factor {
  double value;
  double low = 0;
  int exponent = 0;

  // The exponent of the leading bit, or 0 if there is none.
  int log2() const { return value != 0 && is_finite(value) ? std::ilogb(value) + exponent : 0; }

  // The factor over 2^shift. A finite one stays finite in T, so that it never makes NaN of 0.
  template <class T>
  double over(int shift) const {
    const double moved = exponent == shift ? value : std::ldexp(value, exponent - shift);
    return is_finite(value) ? clamp(moved, -double{largest<T>}, double{largest<T>}) : value;
  }
};

// For b > 0.
inline wide_factor quotient(double a, double b) {
  int above = 0;
  int below = 0;
  const double size = magnitude(a / b);
  if (!(size > 0x1p-900 && size < 0x1p900) && is_finite(a) && is_finite(b)) {
    a = std::frexp(a, &above);
    b = std::frexp(b, &below);
  }
  return {a / b, std::fma(-(a / b), b, a) / b, above - below};
}

// The nearest exponent that a normal T has.
template <class T>
int normal_exponent(int exponent) {
  constexpr int bias = static_cast<int>(format<T>::exponent_bias);
  return clamp(exponent, 1 - bias, bias);
}

// (x - origin) factor, as (x power + offset) rest. `power` is a power of two, which is 1 unless
// the factor or the difference could leave T's range.
template <class T>
struct scaled_difference {
  T power = 1;
  T offset;
  double rest;
  double rest_low;

  scaled_difference(T origin, const wide_factor& factor)
      : offset(-origin), rest(factor.value), rest_low(factor.low) {
    const double size = magnitude(factor.value);
    const bool usual = factor.exponent == 0 && size > 0x1p-60 && size < 0x1p60;
    if (!usual || magnitude(origin) > T(0x1p100)) share(factor);
  }

  // Without an origin: v power rest.
  SOFTNORM_INLINE vec<T> times(vec<T> v) const { return v * power * static_cast<T>(rest); }

 private:
  SOFTNORM_COLD void share(const wide_factor& factor) {
    // An offset below 2^this is less than half of the largest T's last place.
    constexpr int roomy = is_float<T> ? 101 : 968;
    int shift = normal_exponent<T>(factor.log2() / 2);
    if (offset != 0 && is_finite(offset)) shift = lesser(shift, roomy - std::ilogb(double{offset}));
    power = static_cast<T>(std::ldexp(1.0, shift));
    offset *= power;
    rest = factor.over<T>(shift);
    rest_low =
        magnitude(rest) < double{largest<T>} ? std::ldexp(factor.low, factor.exponent - shift) : 0;
  }
};

// sqrt(a + b), whose sum may overflow.
inline double root_of_sum(double a, double b) {
  return a + b < infinity<double> ? std::sqrt(a + b) : 2 * std::sqrt(a / 4 + b / 4);
}

SOFTNORM_END
