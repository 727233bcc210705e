// Numbers as the sum of two doubles, for the rare steps whose errors a double would not hide.
#pragma once

#include <softnorm/math/exp.hpp>
#include <softnorm/math/log.hpp>

SOFTNORM_BEGIN_DETAIL

// `T` only keeps the names dependent: the lanes are always doubles. Values are below 2^990.
template <class T, class Lanes = typename vec<T>::doubles>
struct double_word {
  using lanes = Lanes;

  lanes high;
  lanes low = 0.0;

  // Knuth's two-sum.
  static SOFTNORM_INLINE double_word sum_of(lanes a, lanes b) {
    const lanes sum = a + b;
    const lanes taken = sum - a;
    return {sum, (a - (sum - taken)) + (b - taken)};
  }

  // Exact. Without FMA it is Dekker's product.
  static SOFTNORM_INLINE double_word product_of(lanes a, lanes b) {
    const lanes product = a * b;
    if constexpr (vec<T>::has_fma) return {product, fma(a, b, -product)};
    const auto leading_half = [](lanes v) { return v * 0x1.0000002p27 + (v - v * 0x1.0000002p27); };
    const lanes a_high = leading_half(a);
    const lanes b_high = leading_half(b);
    const lanes lost = (a_high * b_high - product) + a_high * (b - b_high) + (a - a_high) * b_high;
    return {product, lost + (a - a_high) * (b - b_high)};
  }

  double_word operator-() const { return {-high, -low}; }

  double_word operator+(const double_word& b) const {
    const double_word sum = sum_of(high, b.high);
    return sum_of(sum.high, sum.low + (low + b.low));
  }

  double_word operator*(const double_word& b) const {
    const double_word product = product_of(high, b.high);
    const lanes rest = product.low + (high * b.low + low * b.high);
    const lanes sum = product.high + rest;
    return {sum, rest - (sum - product.high)};  // exact, since `rest` is the smaller
  }

  SOFTNORM_INLINE double_word scaled(lanes power_of_two) const {
    return {high * power_of_two, low * power_of_two};
  }

  double_word squared() const { return *this * *this; }

  double_word operator/(const double_word& b) const {
    const lanes first = high / b.high;
    return sum_of(first, (*this + -(b * double_word{first})).high / b.high);
  }

  // One step of Newton's method from the root in double.
  double_word inverse_root() const {
    const double_word guess{lanes(1.0) / sqrt(high)};
    const double_word lacking = double_word{1.0} + -(*this * guess.squared());
    return sum_of(guess.high, guess.high * lacking.high * 0.5);
  }

  // In every lane.
  double_word sum_of_lanes() const {
    double_word all{0.0};
    for (index lane = 0; lane < lanes::size; ++lane)
      all = all + double_word{high.lane(lane), low.lane(lane)};
    return all;
  }
};

// For |x| <= 600, within 2^-57 of the result: only the series from its cubic term on is rounded.
template <class T>
SOFTNORM_NOINLINE double_word<T> exp(const double_word<T>& x) {
  using number = double_word<T>;
  using constants = format<double>;
  const reduced_argument<typename vec<T>::doubles> parts(x.high, unshifted<double>);
  const number r =
      number::sum_of(x.high - parts.k * constants::ln2_high, x.low - parts.k * constants::ln2_low);
  typename number::lanes series = 1.0;
  for (int n = 16; n > 3; --n) series = series * r.high * (1.0 / n) + 1.0;
  const number one{1.0};
  const number mantissa = one + r * (one + r * number::sum_of(0.5, series * r.high * (1.0 / 6)));
  return {mantissa.high * parts.power(), mantissa.low * parts.power()};
}

// One step of Newton's method from the logarithm in double.
template <class T>
double_word<T> log(const double_word<T>& x) {
  const double_word<T> guess{log(x.high)};
  return guess + (x * exp(-guess) + double_word<T>{-1.0});
}

// For merging lanes, as `pass/partials.hpp` does.
template <index Lanes, class T>
SOFTNORM_INLINE double_word<T> exchange(const double_word<T>& v) {
  return {exchange<Lanes>(v.high), exchange<Lanes>(v.low)};
}

template <index Lanes, class T>
SOFTNORM_INLINE void cross(double_word<T>& a, double_word<T>& b) {
  double_word<T>::lanes::template cross<Lanes>(a.high, b.high);
  double_word<T>::lanes::template cross<Lanes>(a.low, b.low);
}

SOFTNORM_END
