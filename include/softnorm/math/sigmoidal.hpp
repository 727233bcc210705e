// tanh, the logistic function, silu, erf and softplus, for any x. None branches or leaves its
// range. tests/math.cpp holds the bounds.
#pragma once

#include <softnorm/math/exp.hpp>
#include <softnorm/math/log.hpp>

SOFTNORM_BEGIN_DETAIL

// Within 3 ULP, as g / (g + 1) with g = (e^2|x| - 1) / 2. A rational function of x would save a
// third of the time, but is 5 ULP off and exceeds 1.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V tanh(const V& x) {
  const V size = at_most(abs(x), T{20});  // the result is 1 from here on, in double too
  const V tagged = fma(size, 2 * format<T>::log2_e, unshifted<T>);
  const V k = tagged - unshifted<T>;
  // |x| = k ln(2) / 2 + r. One fused step will do, since the result flattens as k grows.
  const V r = vec<T>::has_fma
                  ? fma(k, -format<T>::ln2 / 2, size)
                  : fma(k, -format<T>::ln2_low / 2, fma(k, -format<T>::ln2_high / 2, size));
  const V power = reduced_argument<V>(tagged, k, r).power();
  const V own = fma(polynomial(r, coefficients<T>::exp, T{2}, T{2}), r * r, r);
  const V grown = fma(power, own, fma(power, T(0.5), T(-0.5)));
  return with_sign(grown / (grown + T{1}), x);
}

// 1 / (1 + e^-x), within 3 ULP; +0 from just below the smallest normal number.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V logistic(const V& x) {
  // The result is 1 from 40 on, and at the floor the power of two is +0.
  constexpr T floor = -format<T>::exponent_bias * format<T>::ln2;
  if constexpr (vec<T>::has_tables) {
    const tabled_exp<V, scaled_sixteenths> parts(at_most(x, T{40}));
    const V odds = scaled_from(floor + format<T>::ln2 / 2, x, parts.mantissa, parts.k);
    return odds / (odds + scaled_sixteenths::of[0]);
  }
  const reduced_argument<V> parts(at_most(at_least(x, floor), T{40}), unshifted<T>);
  const V odds = parts.mantissa(2) * parts.power();  // twice e^x, which keeps it normal
  return odds / (odds + T{2});
}

// x logistic(x), within 7 ULP where the logistic function is normal, and 0 below that.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V silu(const V& x) {
  return at_least(x, -largest<T>) * logistic(x);
}

// Within 3 ULP.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V erf(const V& x) {
  const V size = at_most(abs(x), coefficients<T>::erf_end);
  const V square = size * size;
  const V inner = fma(polynomial(square, coefficients<T>::erf_inner), size, size);
  const reduced_argument<V> tail(polynomial(size - T{1}, coefficients<T>::erf_outer) - square,
                                 unshifted<T>);
  return with_sign(select(size < T{1}, inner, fma(tail.mantissa(-1), tail.power(), T{1})), x);
}

// ln(1 + e^x), within 4 ULP.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V softplus(const V& x) {
  return at_least(x, T{0}) + log1p(exp_bounded(-abs(x)));
}

SOFTNORM_END
