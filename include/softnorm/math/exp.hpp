// The exponential. tests/math.cpp holds the bounds; a slow test sweeps every float.
#pragma once

#include <softnorm/math/tabled_exp.hpp>

SOFTNORM_BEGIN_DETAIL

// x = k ln 2 + rest, with an integer k and |rest| <= ln(2) / 2.
template <class V>
struct reduced_argument {
  using T = scalar_of<V>;

  V tagged;  // rounder + k
  V k;
  V rest;

  // `rounder` is format<T>::rounder plus the exponent field that k = 0 should get.
  SOFTNORM_INLINE reduced_argument(const V& x, const V& rounder)
      : reduced_argument(from_tagged(x, fma(x, format<T>::log2_e, rounder), rounder)) {}

  static SOFTNORM_INLINE reduced_argument from_tagged(const V& x, const V& with_rounder,
                                                      const V& rounder) {
    const V whole = with_rounder - rounder;
    return {with_rounder, whole,
            fma(whole, -format<T>::ln2_low, fma(whole, -format<T>::ln2_high, x))};
  }

  SOFTNORM_INLINE reduced_argument(const V& with_rounder, const V& whole, const V& remainder)
      : tagged(with_rounder), k(whole), rest(remainder) {}

  // The power of two with that exponent field, and +0 if the field is 0.
  SOFTNORM_INLINE V power() const {
    return V::from_bits(tagged.bits() << format<T>::mantissa_bits);
  }

  // gain * e^rest
  SOFTNORM_INLINE V mantissa(T gain = 1) const {
    return fma(fma(polynomial(rest, coefficients<T>::exp, gain), rest, gain), rest, gain);
  }
};

// The `rounder` with which `power()` is 2^k itself.
template <class T>
inline constexpr T unshifted = format<T>::rounder + format<T>::exponent_bias;

// 2^k for an integer k <= 127 (1023), and +0 where that is not a normal number.
template <class T>
SOFTNORM_INLINE vec<T> power_of_two(vec<T> k) {
  const vec<T> tagged = at_least(k, -format<T>::exponent_bias) + unshifted<T>;
  return vec<T>::from_bits(tagged.bits() << format<T>::mantissa_bits);
}

// Where there are tables, scaling overflows by itself and only x above 400 needs a clamp.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V exp_by_table(const V& x) {
  const tabled_exp<V, sixteenths<0>> parts(x);
  return scaled_from(format<T>::least_exp, x, parts.mantissa, parts.k);
}

// e^x for x <= 88 (709), within 1.3 ULP; +0 where it is not a normal number.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V exp_bounded(const V& x) {
  SOFTNORM_ASSERT(!any(x > T{is_float<T> ? 88 : 709}));
  if constexpr (vec<T>::has_tables) {
    return exp_by_table(x);
  } else {
    const reduced_argument<V> parts(at_least(x, format<T>::least_exp), unshifted<T>);
    return zero_where(x < format<T>::least_exp, parts.mantissa() * parts.power());
  }
}

// The same for any x.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V exp(const V& x) {
  if constexpr (vec<T>::has_tables) {
    return exp_by_table(at_most(x, T{89}));
  } else {
    // The largest results need 2^128 (2^1024), so positive arguments leave a factor of 2 for last.
    const V held_back = zero_where(x < T{1}, vec<T>(1));
    const V clamped = at_most(at_least(x, format<T>::least_exp), T{is_float<T> ? 89 : 710});
    const reduced_argument<V> parts(clamped, unshifted<T> - held_back);
    return zero_where(x < format<T>::least_exp,
                      parts.mantissa() * parts.power() * (held_back + T{1}));
  }
}

// 2^Power e^x for a negative power and x <= 40, within 1.3 + |x| / 20 ULP. It is never subnormal,
// it is +0 for -inf, and for NaN and from 40 on it is NaN or that of 40.
template <int Power, class V, class T = scalar_of<V>>
SOFTNORM_INLINE V scaled_exp(const V& x) {
  constexpr T floor = -(format<T>::exponent_bias + Power - 1) * format<T>::ln2;
  if constexpr (vec<T>::has_tables) {
    const tabled_exp<V, sixteenths<0>> parts(at_most(x, T{40}));
    return scaled_from(floor, x, parts.mantissa, parts.k + T{Power});
  } else {
    constexpr T rounder = unshifted<T> + (Power - 1);
    const V within = at_most_positive(at_least(x, floor), T{40});
    const V tagged = fma(within, format<T>::log2_e, rounder);
    const V k = tagged - rounder;
    const auto parts = vec<T>::has_fma && is_float<T>
                           ? reduced_argument<V>(tagged, k, fma(k, -format<T>::ln2, within))
                           : reduced_argument<V>(within, rounder);
    return parts.mantissa(2) * parts.power();
  }
}

// e^x - 1 for |x| <= 80, within 2 ULP.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V expm1_bounded(const V& x) {
  SOFTNORM_ASSERT(!any(abs(x) > T{80}));
  const reduced_argument<V> parts(x, unshifted<T>);
  const V r = parts.rest;
  const V power = parts.power();
  return fma(power, fma(polynomial(r, coefficients<T>::exp), r * r, r), power - T{1});
}

// The max term of a softmax is about 2^(headroom + 1). A weight of 2^-126 (2^-1022) then has a
// normal term, and a sum of 2^63 terms is finite.
inline constexpr int headroom = 32;

// A term is +0 from this many powers of two below the max. The table's last one is half a step in.
template <class T>
inline constexpr T lowest_exponent = format<T>::exponent_bias + headroom -
                                     T(vec<T>::has_tables ? 0.5 : 0);

// e^x over a power of two that brings e^max to about 2^33, for a max within 256 (2048) of 0. The
// power goes into the exponent, so nothing is lost to rounding x - max.
template <class T>
struct exponent_shift {
  vec<T> shift;  // in the form that the backend adds it
  vec<T> floor;

  static SOFTNORM_INLINE exponent_shift about(vec<T> max) {
    // An even k, so that no shift changes which way a tie rounds.
    constexpr T to_even = 2 * format<T>::rounder;
    const vec<T> k = fma(max, format<T>::log2_e, to_even) - to_even;
    return {(headroom + (vec<T>::has_tables ? 1 : unshifted<T>)) - k,
            (k - lowest_exponent<T>)*format<T>::ln2};
  }

  // With `ShowsOverflow`, a result beyond 2^120 is NaN or at least that.
  template <bool ShowsOverflow, class V>
  SOFTNORM_INLINE V exp(const V& x) const {
    if constexpr (vec<T>::has_tables) {
      const tabled_exp<V, sixteenths<0>> parts(x);
      return scaled_from(floor, x, parts.mantissa, parts.k + shift);
    } else {
      const V within = at_least(x, floor);
      V tagged = fma(within, format<T>::log2_e, shift);
      if constexpr (ShowsOverflow) tagged = at_most_positive(tagged, unshifted<T> + 120);
      const auto parts = reduced_argument<V>::from_tagged(within, tagged, shift);
      return parts.mantissa(2) * parts.power();
    }
  }
};

// e^z times a constant that brings e^max to about 2^33. Lanes may have different maxima, which must
// be finite.
template <class T>
class shifted_exp {
 public:
  shifted_exp() = default;

  SOFTNORM_INLINE explicit shifted_exp(vec<T> max)
      : origin_(zero_where(abs(max) < exact_from, max)),
        by_(exponent_shift<T>::about(max - origin_)) {}

  // With the max of one lane in all.
  SOFTNORM_INLINE shifted_exp for_row(index lane) const {
    shifted_exp one;
    one.origin_ = origin_.lane(lane);
    one.by_ = {by_.shift.lane(lane), by_.floor.lane(lane)};
    return one;
  }

  // Within 1.3 ULP for z <= max + 40. Never subnormal: +0 far below the max, and for -inf.
  template <class V>
  SOFTNORM_INLINE V operator()(const V& z) const {
    return by_.template exp<false>(z - origin_);
  }

 private:
  // From here on z - max is exact for every z whose result is not 0 (Sterbenz's lemma).
  static constexpr T exact_from = is_float<T> ? 256 : 2048;

  vec<T> origin_;
  exponent_shift<T> by_;
};

// `shifted_exp` about a guess of the max. If the sum of a row's terms is trusted, its max was from
// about 21 below the guess to 58 above, and they are that one's terms times a power of two.
template <class T>
class guessed_exp {
 public:
  // A max that is trusted must be one that `shifted_exp` does not subtract.
  SOFTNORM_INLINE explicit guessed_exp(vec<T> guess)
      : by_(exponent_shift<T>::about(zero_unless(abs(guess) < T{180}, guess))) {}

  template <class V>
  SOFTNORM_INLINE V operator()(const V& z) const {
    return by_.template exp<true>(z);
  }

  template <class Sum>
  static SOFTNORM_INLINE auto is_trusted(const Sum& sum) {
    return (sum >= 4.0) & (sum < 0x1p118);
  }

 private:
  exponent_shift<T> by_;
};

SOFTNORM_END
