// The arctangent.
#pragma once

#include <softnorm/math/polynomial.hpp>

SOFTNORM_BEGIN_DETAIL

// For any x, within 4 ULP. Two identities bring |x| below tan(pi / 8), where Taylor's series gains
// 2.5 bits a term.
template <class T>
SOFTNORM_INLINE vec<T> atan(vec<T> x) {
  constexpr T quarter_pi = T(0.7853981633974483);
  const vec<T> size = abs(x);
  const mask<T> steep = size > T(2.414213562373095);
  const mask<T> flat = size < T(0.414213562373095);
  const vec<T> r = select(steep, -1, select(flat, size, size - T{1})) /
                   select(steep, size, select(flat, 1, size + T{1}));
  vec<T> series = T{0};
  for (int odd = is_float<T> ? 19 : 41; odd > 1; odd -= 2)
    series = (T{1} / T(odd) + series) * -(r * r);
  return with_sign(select(steep, 2 * quarter_pi, select(flat, 0, quarter_pi)) + fma(series, r, r),
                   x);
}

SOFTNORM_END
