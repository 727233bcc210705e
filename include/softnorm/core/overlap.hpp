// Where a view lies in memory, and whether two views certainly share an element.
#pragma once

#include <softnorm/core/tensor.hpp>

SOFTNORM_BEGIN_DETAIL

SOFTNORM_INLINE bool is_empty(const tensor& array) {
  return array.groups == 0 || array.rows == 0 || array.cols == 0;
}

// True if no size is negative and every count and offset fits an index, in bytes too.
inline bool is_addressable(const tensor& array) {
  const auto bits = [](index value) { return static_cast<std::uint64_t>(value); };
  if ((bits(array.groups) | bits(array.rows) | bits(array.cols)) >> 19U == 0 &&
      (bits(array.group_stride) | bits(array.row_stride) | bits(array.col_stride)) >> 36U == 0) {
    return true;
  }
  const pair<index> dimensions[] = {{array.groups, array.group_stride},
                                    {array.rows, array.row_stride},
                                    {array.cols, array.col_stride}};
  double count = 1;
  double reach = 0;
  for (const pair<index>& dimension : dimensions) {
    if (dimension.first < 0) return false;
    const auto size = static_cast<double>(greater<index>(dimension.first, 1));
    count *= size;
    reach += (size - 1) * magnitude(static_cast<double>(dimension.second));
  }
  return count < 0x1p60 && reach < 0x1p58;
}

// The bytes from a view's lowest element to its highest.
struct footprint {
  std::uintptr_t low;
  std::uintptr_t high;

  bool meets(const footprint& other) const { return low < other.high && other.low < high; }
};

inline footprint footprint_of(const tensor& array) {
  const index reaches[] = {(array.groups - 1) * array.group_stride,
                           (array.rows - 1) * array.row_stride,
                           (array.cols - 1) * array.col_stride};
  index below = 0;
  index above = 1;
  for (const index reach : reaches) {
    below -= lesser<index>(reach, 0);
    above += greater<index>(reach, 0);
  }
  const auto start = reinterpret_cast<std::uintptr_t>(array.data);
  return {start - static_cast<std::uintptr_t>(below * size_of(array.type)),
          start + static_cast<std::uintptr_t>(above * size_of(array.type))};
}

// True if two positions of the view are certainly one element: a stride is 0, or a step in one
// dimension is a few steps in another.
inline bool overlaps_itself(const tensor& array) {
  const index sizes[] = {array.groups, array.rows, array.cols};
  const index steps[] = {magnitude(array.group_stride), magnitude(array.row_stride),
                         magnitude(array.col_stride)};
  for (int a = 0; a < 3; ++a) {
    if (sizes[a] == 1) continue;
    if (steps[a] == 0) return true;
    for (int b = 0; b < 3; ++b) {
      if (b != a && steps[b] >= steps[a] && steps[b] < sizes[a] * steps[a] &&
          steps[b] % steps[a] == 0) {
        return true;
      }
    }
  }
  return false;
}

inline bool same_layout(const tensor& a, const tensor& b) {
  return a.data == b.data && size_of(a.type) == size_of(b.type) && a.groups == b.groups &&
         a.rows == b.rows && a.cols == b.cols && a.group_stride == b.group_stride &&
         a.row_stride == b.row_stride && a.col_stride == b.col_stride;
}

// True if an element of the view holds the byte at `address`. It may miss, but never invents.
inline bool holds(const tensor& array, std::uintptr_t address) {
  const footprint bytes = footprint_of(array);
  if (address < bytes.low || address >= bytes.high) return false;
  index rest = static_cast<index>(address - bytes.low) / size_of(array.type);
  pair<index> dimensions[] = {{array.groups, magnitude(array.group_stride)},
                              {array.rows, magnitude(array.row_stride)},
                              {array.cols, magnitude(array.col_stride)}};
  for (int round = 0; round < 3; ++round) {
    pair<index>* widest = dimensions;
    for (pair<index>& dimension : dimensions) {
      if (dimension.second > widest->second) widest = &dimension;
    }
    if (widest->second == 0) break;
    rest -= lesser(rest / widest->second, widest->first - 1) * widest->second;
    widest->second = 0;
  }
  return rest == 0;
}

// Exact for dense views. Views that only interleave never collide.
inline bool collide(const tensor& a, const tensor& b) {
  const footprint first = footprint_of(a);
  const footprint second = footprint_of(b);
  return holds(a, second.low) || holds(a, second.high - 1) || holds(b, first.low) ||
         holds(b, first.high - 1);
}

SOFTNORM_END
