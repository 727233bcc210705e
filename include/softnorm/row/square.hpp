// Rows no longer than a register, transposed so that each lane holds one of them.
#pragma once

#include <softnorm/row/loop.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct square {
  static constexpr index side = vec<T>::size;

  vec<T> lines[side];

  template <index Run = side / 2>
  SOFTNORM_INLINE void transpose() {
    unroll<side / 2>([&](index pair) {
      const index first = pair / Run * 2 * Run + pair % Run;
      vec<T>::template cross<Run>(lines[first], lines[first + Run]);
    });
    if constexpr (Run > 1) transpose<Run / 2>();
  }

  // The sum of the lines, in the order and precision in which sum<float> adds a register's lanes.
  SOFTNORM_INLINE vec<T> sum() const {
    const auto all = partial_sum<1>(0);
    return narrow(all.first, all.second);
  }

 private:
  template <index Step>
  SOFTNORM_INLINE pair<typename vec<T>::wide> partial_sum(index first) const {
    if constexpr (Step == side) {
      return widen(lines[first]);
    } else {
      const auto a = partial_sum<2 * Step>(first);
      const auto b = partial_sum<2 * Step>(first + Step);
      return {a.first + b.first, a.second + b.second};
    }
  }
};

SOFTNORM_END
