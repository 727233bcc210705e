// Values with a lane for each row of a tile. A `vec<T>` is one; `wide<T>` holds them as doubles.
#pragma once

#include <softnorm/math/exp.hpp>
#include <softnorm/math/log.hpp>

SOFTNORM_BEGIN_DETAIL

// Bit i stands for row i of a tile.
using row_set = unsigned;

SOFTNORM_INLINE constexpr row_set row_bit(index row) { return 1U << static_cast<unsigned>(row); }
SOFTNORM_INLINE constexpr bool has_row(row_set rows, index row) {
  return (rows & row_bit(row)) != 0;
}

// 1 in the chosen lanes and 0 in the others, for counting.
template <class T>
SOFTNORM_INLINE vec<T> indicator(mask<T> chosen) {
  return zero_unless(chosen, vec<T>(1));
}

template <class Bits>
inline constexpr Bits lane_bits[] = {1,   2,   4,    8,    16,   32,   64,    128,
                                     256, 512, 1024, 2048, 4096, 8192, 16384, 32768};

template <class T>
mask<T> lanes_of(row_set rows) {
  using integers = typename vec<T>::integers;
  return vec<T>::from_counts(integers::load(lane_bits<bits_of<T>>) & rows) > T{0};
}

template <class T>
struct wide;

// Floats widen into a low and a high register. Doubles need only the low one, and what is computed
// for the other is never read.
template <class T>
struct wide_mask {
  using doubles = decltype(std::declval<typename vec<T>::doubles>() < 0.0);
  doubles low, high;

  SOFTNORM_INLINE row_set bits() const {
    return is_float<T> ? low.bits() | high.bits() << unsigned{vec<T>::size / 2} : low.bits();
  }
  SOFTNORM_INLINE wide_mask operator&(const wide_mask& b) const {
    return {low & b.low, high & b.high};
  }
  SOFTNORM_INLINE wide_mask operator|(const wide_mask& b) const {
    return {low | b.low, high | b.high};
  }
  SOFTNORM_INLINE wide_mask operator~() const { return {~low, ~high}; }

  friend SOFTNORM_INLINE wide<T> select(const wide_mask& chosen, const wide<T>& a,
                                        const wide<T>& b) {
    return {select(chosen.low, a.low, b.low), select(chosen.high, a.high, b.high)};
  }
};

// The same expression `call` of a and b, for the low and the high register.
#define SOFTNORM_HALVES(result, name, call)                                   \
  friend SOFTNORM_INLINE result name(const wide& first, const wide& second) { \
    const auto f = [](doubles a, doubles b) SOFTNORM_LAMBDA { return call; }; \
    const auto lower = f(first.low, second.low);                              \
    return {lower, is_float<T> ? f(first.high, second.high) : lower};         \
  }

template <class T>
struct wide {
  using doubles = typename vec<T>::doubles;
  doubles low, high;

  wide() = default;
  SOFTNORM_METHOD wide(double value) : low(value), high(value) {}
  SOFTNORM_INLINE wide(doubles first, doubles second) : low(first), high(second) {}
  SOFTNORM_INLINE wide(vec<T> values) {
    if constexpr (is_float<T>) {
      low = widen(values).first;
      high = widen(values).second;
    } else {
      low = high = values;
    }
  }

  // Rounded to T.
  SOFTNORM_INLINE vec<T> rounded() const {
    if constexpr (is_float<T>) {
      return narrow(low, high);
    } else {
      return low;
    }
  }

  SOFTNORM_INLINE double operator[](index row) const {
    return row < doubles::size ? low.lane(row) : high.lane(row - doubles::size);
  }
  SOFTNORM_INLINE void set(index row, double value) {
    (row < doubles::size ? low : high).set_lane(row % doubles::size, value);
  }

  template <class Function>
  SOFTNORM_INLINE wide through(const Function& f) const {
    const doubles first = f(low);
    return {first, is_float<T> ? f(high) : first};
  }

  SOFTNORM_HALVES(wide, operator+, a + b)
  SOFTNORM_HALVES(wide, operator-, a - b)
  SOFTNORM_HALVES(wide, operator*, a* b)
  SOFTNORM_HALVES(wide, operator/, a / b)
  SOFTNORM_HALVES(wide, at_least, at_least(a, b))
  SOFTNORM_HALVES(wide, at_most, at_most(a, b))
  SOFTNORM_HALVES(wide_mask<T>, operator<, a < b)
  SOFTNORM_HALVES(wide_mask<T>, operator<=, a <= b)
  SOFTNORM_HALVES(wide_mask<T>, operator>, a > b)
  SOFTNORM_HALVES(wide_mask<T>, operator>=, a >= b)
  SOFTNORM_HALVES(wide_mask<T>, operator==, a == b)

  friend SOFTNORM_INLINE wide operator-(const wide& a) { return {-a.low, -a.high}; }
  friend SOFTNORM_INLINE wide abs(const wide& a) { return {abs(a.low), abs(a.high)}; }
  friend SOFTNORM_INLINE wide sqrt(const wide& a) { return {sqrt(a.low), sqrt(a.high)}; }
  friend SOFTNORM_INLINE wide fma(const wide& a, const wide& b, const wide& c) {
    return {fma(a.low, b.low, c.low), fma(a.high, b.high, c.high)};
  }
};

#undef SOFTNORM_HALVES

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN wide<T> log(const wide<T>& x) {
  return x.through([](typename wide<T>::doubles v) { return log(v); });
}

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN wide<T> exp(const wide<T>& x) {
  return x.through([](typename wide<T>::doubles v) { return exp(v); });
}

// What a value with a lane for each row is to one row: that lane, in all of them. Other types do
// it with a member of this name, and a function that has none is the same for every row.
template <class T>
SOFTNORM_INLINE vec<T> for_row(const vec<T>& values, index row, int /*preferred*/ = 0) {
  return values.lane(row);
}

template <class Value>
SOFTNORM_INLINE auto for_row(const Value& value, index row, int /*preferred*/)
    -> decltype(value.for_row(row)) {
  return value.for_row(row);
}

template <class Value>
SOFTNORM_INLINE Value for_row(const Value& value, index /*row*/, long /*otherwise*/) {
  return value;
}

SOFTNORM_END
