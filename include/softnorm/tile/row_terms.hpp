// Several numbers for each row of a tile, as one argument of a pass.
#pragma once

#include <softnorm/tile/steps.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T, int Count>
struct row_terms {
  vec<T> of[Count];

  SOFTNORM_INLINE row_terms for_row(index row) const {
    row_terms one;
    unroll<Count>([&](index nth) SOFTNORM_LAMBDA { one.of[nth] = of[nth].lane(row); });
    return one;
  }
  SOFTNORM_INLINE vec<T> operator[](int nth) const { return of[nth]; }
};

SOFTNORM_END
