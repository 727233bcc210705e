// SiLU with its slope.
#pragma once

#include <softnorm/math/sigmoidal.hpp>

SOFTNORM_BEGIN_DETAIL

// The value has the bits of `silu`. The slope is 0 at -inf, and 1 at +inf.
template <class V>
struct silu_parts {
  V value;
  V slope;

  SOFTNORM_INLINE explicit silu_parts(const V& x) {
    using T = scalar_of<V>;
    const V share = logistic(x);
    value = at_least(x, -largest<T>) * share;
    slope = fma(at_most(value, largest<T>), T{1} - share, share);
  }
};

SOFTNORM_END
