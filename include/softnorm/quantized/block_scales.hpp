// The scales by which blocks are written, a register of them at a time. None lets a finite value
// read back as infinite.
#pragma once

#include <softnorm/quantized/blocks.hpp>
#include <softnorm/quantized/magnitudes.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct block_scales {
  vec<T> values;
  row_set usual;  // the blocks that need no rare case
};

template <class T>
SOFTNORM_INLINE block_scales<T> computed_scales(const block_reach<T>& reach, T largest_code) {
  vec<T> scales = reach.of_live / largest_code;
  const auto usual = (scales >= smallest_normal<T>)&(reach.of_all < largest<T>);
  // A quotient that was rounded up can overflow on the way back, and then goes down by one place.
  scales = select((scales * largest_code > largest<T>)&(scales < infinity<T>),
                  vec<T>::from_bits(scales.bits() - 1U), scales);
  // At a scale of 0, -inf would read back as 0. Any scale suits the zeros beside it.
  scales =
      select((scales == T{0}) & (reach.of_all == infinity<T>), T(0x1p126) / largest_code, scales);
  return {scales, usual.bits()};
}

// Those of `count` blocks, from the cursor's on.
template <class T>
SOFTNORM_INLINE block_scales<T> given_scales(block_cursor block, index count) {
  vec<T> scales = block.scale();
  for (index nth = 1; nth < count; ++nth) {
    block.advance();
    scales.set_lane(nth, block.scale());
  }
  return {scales, (scales <= largest<T> / 65536).bits()};  // no code is that many steps from zero
}

// Keeps finite values from rounding up to a code whose product with a huge scale overflows.
template <class Code, class T>
SOFTNORM_COLD void keep_finite(T* values, index count, T scale) {
  T steps = Code::round_down(largest<T> / scale);
  if (steps * scale > largest<T>) steps = Code::round_down(next_below(steps));
  const T most = steps * scale;
  for (index i = 0; i < count; ++i) {
    if (magnitude(values[i]) <= largest<T>) values[i] = clamp(values[i], -most, most);
  }
}

SOFTNORM_END
