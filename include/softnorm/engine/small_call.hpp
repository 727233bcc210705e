// A call on one short row, as a decoder makes. A few comparisons show it to be valid, and it is one
// direct tile. Whatever fails them gets the full checks, and their errors.
#pragma once

#include <softnorm/engine/direct.hpp>

SOFTNORM_BEGIN_DETAIL

// True if the array is one contiguous row of `cols` values of T.
template <class T>
SOFTNORM_INLINE bool is_plain_row(const tensor& array, index cols) {
  return array.type == element_of<T> && array.groups == 1 && array.rows == 1 &&
         array.cols == cols && array.col_stride == 1 && array.data != nullptr;
}

// True if [a, a + a_bytes) and [b, b + b_bytes) have no byte in common.
SOFTNORM_INLINE bool lie_apart(const void* a, index a_bytes, const void* b, index b_bytes) {
  const auto last_of_a =
      reinterpret_cast<std::uintptr_t>(a) + static_cast<std::uintptr_t>(a_bytes) - 1;
  return last_of_a - reinterpret_cast<std::uintptr_t>(b) >=
         static_cast<std::uintptr_t>(a_bytes) + static_cast<std::uintptr_t>(b_bytes) - 1;
}

// True if x and y are one short row each, as a decoder has, and a call on them would be valid.
template <class T>
SOFTNORM_INLINE bool is_small_call(const tensor& x, const tensor& y, const executor& threads) {
  if (x.cols < 1 || x.cols > scratch_size<T> || is_team_member(threads)) return false;
  const index bytes = x.cols * index{sizeof(T)};
  return is_plain_row<T>(x, x.cols) && is_plain_row<T>(y, x.cols) &&
         (x.data == y.data || lie_apart(x.data, bytes, y.data, bytes));
}

template <class T>
SOFTNORM_INLINE direct_tile<T> tile_of_small_call(const tensor& x, const tensor& y) {
  return {{},
          1,
          x.cols,
          {reinterpret_cast<T*>(x.data), x.cols},
          {reinterpret_cast<T*>(y.data), x.cols}};
}

SOFTNORM_END
