// Factors that may lie beyond the compute type's range, though their products lie within it.
#pragma once

#include <softnorm/tile/tile.hpp>

SOFTNORM_BEGIN_DETAIL

// (value + low) 2^exponent, where `low` is what rounding took from the value.
struct extended_float {
  double value;
  double low = 0;
  int exponent = 0;

  // The exponent of the leading bit, or 0 if there is none.
  int log2() const { return value != 0 && is_finite(value) ? std::ilogb(value) + exponent : 0; }

  // The number over 2^shift. A finite one stays finite in T, so that it never makes NaN of 0.
  template <class T>
  double over(int shift) const {
    const double moved = exponent == shift ? value : std::ldexp(value, exponent - shift);
    return is_finite(value) ? clamp(moved, -double{largest<T>}, double{largest<T>}) : value;
  }

  // True if the value can be used as it is: any product with it has 2^60 to spare.
  bool is_usual() const {
    return exponent == 0 && magnitude(value) > 0x1p-60 && magnitude(value) < 0x1p60;
  }
};

// For b > 0.
inline extended_float quotient(double a, double b) {
  int above = 0;
  int below = 0;
  const double size = magnitude(a / b);
  if (!(size > 0x1p-900 && size < 0x1p900) && is_finite(a) && is_finite(b)) {
    a = std::frexp(a, &above);
    b = std::frexp(b, &below);
  }
  return {a / b, scalar_fma(-(a / b), b, a) / b, above - below};
}

// The nearest exponent that a normal T has.
template <class T>
int normal_exponent(int exponent) {
  constexpr int bias = static_cast<int>(format<T>::exponent_bias);
  return clamp(exponent, 1 - bias, bias);
}

// A factor for each row, as power (high + low). `power` is a power of two, which is 1 unless the
// factor is extreme, and then takes half of its exponent.
template <class T>
struct split_factor {
  vec<T> power = T{1};
  vec<T> high;
  vec<T> low = T{0};

  // For factors that are usual, or 0.
  SOFTNORM_INLINE explicit split_factor(const wide<T>& factor)
      : high(factor.rounded()), low((factor - high).rounded()) {}

  // factor(i) for row i. It is asked once if `same` says that all rows have the same.
  SOFTNORM_NOINLINE split_factor(const tile<T>& shape, bool same,
                                 function_ref<extended_float(index)> factor) {
    const parts first = split(factor(0));
    power = first.power;
    high = first.high;
    low = first.low;
    for (index row = 1; row < shape.height() && !same; ++row) set(row, factor(row));
  }

  // `most` limits the power's exponent.
  void set(index row, const extended_float& factor, int most = INT32_MAX) {
    const parts own = split(factor, most);
    power.set_lane(row, own.power);
    high.set_lane(row, own.high);
    low.set_lane(row, own.low);
  }

  struct parts {
    T power, high, low;
  };

  static parts split(const extended_float& factor, int most = INT32_MAX) {
    const int shift = at_most(factor.is_usual() ? 0 : normal_exponent<T>(factor.log2() / 2), most);
    const double rest = factor.over<T>(shift);
    const double lost =
        shift == factor.exponent ? factor.low : std::ldexp(factor.low, factor.exponent - shift);
    const auto rounded = static_cast<T>(rest);
    return {
        shift == 0 ? 1 : static_cast<T>(std::ldexp(1.0, shift)), rounded,
        magnitude(rest) < double{largest<T>} ? static_cast<T>((rest - double{rounded}) + lost) : 0};
  }
};

template <class T>
SOFTNORM_INLINE wide_mask<T> is_usual(const wide<T>& factor) {
  return (abs(factor) > 0x1p-60) & (abs(factor) < 0x1p60);
}

// True if each row of a tile has the same value.
template <class T>
SOFTNORM_INLINE bool is_uniform(const tile<T>& shape, const wide<T>& values) {
  return (~(values == values[0]).bits() & (row_bit(shape.height()) - 1)) == 0;
}

// ln n for counts. They are mostly equal, and one scalar logarithm then serves all.
template <class T>
wide<T> log_of_counts(const tile<T>& shape, const wide<T>& n) {
  if (is_uniform(shape, n)) return std::log(n[0]);
  return shape.by_row([&](index row) { return std::log(n[row]); });
}

// numerator / divisor for each row, for positive divisors.
template <class T>
split_factor<T> split_quotient(const tile<T>& shape, const wide<T>& numerator,
                               const wide<T>& divisor) {
  return {shape, is_uniform(shape, numerator) && is_uniform(shape, divisor),
          [&](index row) { return quotient(numerator[row], divisor[row]); }};
}

// sqrt(a + b), whose sum may overflow.
template <class T>
SOFTNORM_INLINE wide<T> root_of_sum(const wide<T>& a, const wide<T>& b) {
  const wide_mask<T> fits = a + b < infinity<double>;
  return sqrt(select(fits, a + b, a * 0.25 + b * 0.25)) * select(fits, wide<T>(1), 2);
}

SOFTNORM_END
