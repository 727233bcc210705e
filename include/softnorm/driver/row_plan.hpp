// The rows of a call, as its checks leave them for the driver.
#pragma once

#include <softnorm/tile/tile.hpp>

SOFTNORM_BEGIN_DETAIL

struct row_plan {
  const tensor& x;
  const tensor* y = nullptr;       // an output of x's shape, all of which is written
  bool in_place = false;           // y is also an input
  const range* columns = nullptr;  // of each row, if they are not all of them
  double outside = 0;              // what y gets beyond those
  interval groups{0, x.groups};
  index tallness = 1;           // a tile may be this many times the usual size
  bool through_groups = false;  // the rows are numbered through the groups first, and tiled so
};

// The kind of store follows the size of the whole call, and never changes a value.
template <class T>
SOFTNORM_INLINE bool should_bypass_cache(const tensor& y, bool in_place) {
  return y.cols >= uncached_row_bytes / index{sizeof(T)} &&
         y.groups * y.rows * y.cols >= uncached_bytes / index{sizeof(T)} && !in_place &&
         has_plain_rows<T>(y, y.cols) && reinterpret_cast<std::uintptr_t>(y.data) % sizeof(T) == 0;
}

SOFTNORM_END
