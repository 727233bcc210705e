// The makers of dense arrays, which are compiled into the library and also inlined into callers.
#pragma once

#include <softnorm/c/arguments.h>

#ifdef SOFTNORM_DENSE_MAKER
SOFTNORM_BEGIN_C
// NOLINTBEGIN(misc-definitions-in-headers, modernize-use-auto)

SOFTNORM_DENSE_MAKER softnorm_array softnorm_view(const void* data, softnorm_dtype type,
                                                  int64_t groups, int64_t rows, int64_t cols) {
  softnorm_array array;
  array.data = data;
  array.type = type;
  array.zero_point = 0;
  array.groups = groups;
  array.rows = rows;
  array.cols = cols;
  // Sizes that overflow wrap here, and the kernel that gets the array refuses them.
  array.group_stride =
      SOFTNORM_CAST(int64_t, SOFTNORM_CAST(uint64_t, rows) * SOFTNORM_CAST(uint64_t, cols));
  array.row_stride = cols;
  array.col_stride = 1;
  array.codec = SOFTNORM_NULL;
  array.scales = SOFTNORM_NULL;
  array.scale = 0;
  return array;
}

SOFTNORM_DENSE_MAKER softnorm_array softnorm_rows(const void* data, softnorm_dtype type,
                                                  int64_t rows, int64_t cols) {
  return softnorm_view(data, type, 1, rows, cols);
}

SOFTNORM_DENSE_MAKER softnorm_array softnorm_row(const void* data, softnorm_dtype type,
                                                 int64_t cols) {
  return softnorm_view(data, type, 1, 1, cols);
}

SOFTNORM_DENSE_MAKER softnorm_array softnorm_channels_last(const void* data, softnorm_dtype type,
                                                           int64_t samples, int64_t channels,
                                                           int64_t positions) {
  softnorm_array array = softnorm_view(data, type, samples, channels, positions);
  array.row_stride = 1;
  array.col_stride = channels;
  return array;
}

// NOLINTEND(misc-definitions-in-headers, modernize-use-auto)
SOFTNORM_END_C
#endif
