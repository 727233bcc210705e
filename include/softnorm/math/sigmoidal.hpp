// tanh, the logistic function, erf and softplus, for any x. None branches or leaves its range.
// tests/math.cpp holds the bounds.
#pragma once

#include <softnorm/math/exp.hpp>
#include <softnorm/math/log.hpp>

SOFTNORM_BEGIN_DETAIL

// Within 3 ULP.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V tanh(const V& x) {
  const V size = at_most(abs(x), T{20});  // the result is 1 from here on, in double too
  const V grown = expm1_bounded(size + size);
  return with_sign(grown / (grown + T{2}), x);
}

// 1 / (1 + e^-x), within 3 ULP; +0 where it is not a normal number.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V logistic(const V& x) {
  // The result is 1 from 40 on, so the exponential need not overflow.
  const V odds = exp_bounded(at_most(x, T{40}));
  return odds / (odds + T{1});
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
