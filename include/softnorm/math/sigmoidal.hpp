// tanh, the logistic function, erf and softplus, for any x. None branches or leaves its range.
// tests/math.cpp holds the bounds.
#pragma once

#include <softnorm/math/exp.hpp>
#include <softnorm/math/log.hpp>

SOFTNORM_BEGIN_DETAIL

// Within 3 ULP.
template <class T>
SOFTNORM_INLINE vec<T> tanh(vec<T> x) {
  const vec<T> size = at_most(abs(x), 20);  // the result is 1 from here on, in double too
  const vec<T> grown = expm1_bounded(size + size);
  return with_sign(grown / (grown + T{2}), x);
}

// 1 / (1 + e^-x), within 3 ULP; +0 where it is not a normal number.
template <class T>
SOFTNORM_INLINE vec<T> logistic(vec<T> x) {
  // The result is 1 from 40 on, so the exponential need not overflow.
  const vec<T> odds = exp_bounded(at_most(x, 40));
  return odds / (odds + T{1});
}

// Within 3 ULP.
template <class T>
SOFTNORM_INLINE vec<T> erf(vec<T> x) {
  const vec<T> size = at_most(abs(x), coefficients<T>::erf_end);
  const vec<T> square = size * size;
  const vec<T> inner = fma(polynomial(square, coefficients<T>::erf_inner), size, size);
  const reduced_argument<T> tail(polynomial(size - T{1}, coefficients<T>::erf_outer) - square,
                                 unshifted<T>);
  return with_sign(select(size < T{1}, inner, fma(tail.mantissa(-1), tail.power(), 1)), x);
}

// ln(1 + e^x), within 4 ULP.
template <class T>
SOFTNORM_INLINE vec<T> softplus(vec<T> x) {
  return at_least(x, 0) + log1p(exp_bounded(-abs(x)));
}

SOFTNORM_END
