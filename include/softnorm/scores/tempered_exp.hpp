// The exponential of scores times a factor, such as the inverse of a temperature.
#pragma once

#include <softnorm/extended/extended_float.hpp>

SOFTNORM_BEGIN_DETAIL

// e^(factor z) times a constant that brings it to about 2^max_exponent at z = max, for factor >= 0.
// As in `shifted_exp` the constant goes into the exponent. The product is never rounded either:
// equal terms would share its error, and 50,000 of them would put 20 ULP on the largest
// probability.
template <class T>
class tempered_exp {
 public:
  // With `from_max` the max is subtracted first. That rounds z - max, but makes the result at the
  // max exactly 2^max_exponent, so that ties there add up exactly.
  SOFTNORM_NOINLINE tempered_exp(vec<T> max, const split_factor<T>& factor, bool from_max = false,
                                 vec<T> max_exponent = T{32}) {
    // Below least^2 no finite score has any effect. A max that `power` would carry out of range is
    // so large that `high` alone leaves nothing of any other score.
    constexpr T least = T(is_float<T> ? 0x1p-100 : 0x1p-550);
    const mask<T> flat = factor.high < least;
    power_ =
        select(flat, least,
               select(abs(max * factor.power) > 1 / least, at_most(factor.power, 1), factor.power));
    const vec<T> high = at_most(at_least(factor.high, least), largest<T> / 2);
    high_ = isa_fuses ? high : leading_half(high);
    low_ = (high - high_) + zero_unless(high == factor.high, factor.low);
    to_exponent_ = high * format<T>::log2_e;

    // From this size on, z - max is exact for every z whose result is not 0 (Sterbenz's lemma).
    const vec<T> scaled_max = max * power_;
    const T exact_from = from_max ? 0 : is_float<T> ? 256 : 2048;
    offset_ = zero_where(abs(scaled_max * high) < exact_from, -scaled_max);
    const vec<T> k =
        fma(scaled_max + offset_, to_exponent_, format<T>::rounder) - format<T>::rounder;
    rounder_ = (max_exponent + (has_tables ? 0 : unshifted<T> - 1)) - k;
    constexpr T least_exponent = format<T>::exponent_bias - T(has_tables ? 1.5 : 1);
    floor_ = (k - (max_exponent + least_exponent)) * format<T>::ln2 / high;
    if constexpr (has_tables) {
      constexpr auto log2_e_low = static_cast<T>(format<double>::log2_e - format<T>::log2_e);
      low_ = fma(low_, format<T>::log2_e,
                 fma(high, log2_e_low, fma(high, format<T>::log2_e, -to_exponent_)));
    }
  }

  SOFTNORM_INLINE tempered_exp for_row(index row) const {
    return {power_.lane(row),       offset_.lane(row),  high_.lane(row), low_.lane(row),
            to_exponent_.lane(row), rounder_.lane(row), floor_.lane(row)};
  }

  // Never subnormal: +0 far below the max, and for -inf.
  template <class V>
  SOFTNORM_INLINE V operator()(const V& z) const {
    const V d = fma(z, power_, offset_);
    if constexpr (has_tables) {
      const tabled_exp<V, sixteenths<0>> parts(d, to_exponent_, low_);
      return scaled_from(floor_, d, parts.mantissa, parts.k + rounder_);
    } else {
      return by_polynomial(at_least(d, floor_));
    }
  }

  // factor (z - max), the logarithm of z's result over the max's. Only with `from_max`.
  template <class V>
  SOFTNORM_INLINE V log_ratio(const V& z) const {
    return fma(z, power_, offset_) * (to_exponent_ * format<T>::ln2);
  }

 private:
  static constexpr bool isa_fuses = vec<T>::has_fma;
  static constexpr bool has_tables = vec<T>::has_tables;

  template <class V>
  SOFTNORM_INLINE V by_polynomial(const V& d) const {
    const V tagged = fma(d, to_exponent_, rounder_);
    const V k = tagged - rounder_;
    const V head = isa_fuses ? d : leading_half(d);
    V rest = fma(k, -format<T>::ln2_low, fma(head, high_, k * -format<T>::ln2_high));
    rest = isa_fuses ? fma(d, low_, rest) : rest + fma(d - head, high_, d * low_);
    const reduced_argument<V> parts(tagged, k, rest);
    return parts.mantissa(2) * parts.power();
  }

  SOFTNORM_INLINE tempered_exp(T power, T offset, T high, T low, T to_exponent, T rounder, T floor)
      : power_(power),
        offset_(offset),
        high_(high),
        low_(low),
        to_exponent_(to_exponent),
        rounder_(rounder),
        floor_(floor) {}

  // The product of two such halves is exact, without FMA too.
  template <class V>
  static SOFTNORM_INLINE V leading_half(const V& v) {
    return V::from_bits(v.bits() & (~bits_of<T>{0} << (is_float<T> ? 12U : 27U)));
  }

  vec<T> power_;
  vec<T> offset_;
  vec<T> high_;
  vec<T> low_;  // what `high_` leaves over, or with tables what `to_exponent_` does
  vec<T> to_exponent_;
  vec<T> rounder_;  // with tables, only the shift of the exponent
  vec<T> floor_;
};

SOFTNORM_END
