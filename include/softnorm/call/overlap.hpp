// Where a view lies in memory, and whether two views share an element.
#pragma once

#include <softnorm/core/bits.hpp>

SOFTNORM_BEGIN_DETAIL

SOFTNORM_INLINE bool is_empty(const tensor& array) {
  return array.groups == 0 || array.rows == 0 || array.cols == 0;
}

// The words or bytes that hold a packed array. Any other array is itself.
inline tensor as_stored(tensor array) {
  if (array.type == element::bits) array.cols = words_for(array.cols);
  if (array.type == element::q8_0) array.cols = array.cols / q8_0_values * q8_0_bytes;
  return array;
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
    const auto size = static_cast<double>(at_least<index>(dimension.first, 1));
    count *= size;
    reach += (size - 1) * magnitude(static_cast<double>(dimension.second));
  }
  return count < 0x1p60 && reach < 0x1p58;
}

SOFTNORM_INLINE bool has_no_gaps(const tensor& array) {
  return (array.cols == 1 || array.col_stride == 1) &&
         (array.rows == 1 || array.row_stride == array.cols) &&
         (array.groups == 1 || array.group_stride == array.rows * array.cols);
}

// The bytes from a view's lowest element to its highest.
struct footprint {
  std::uintptr_t low;
  std::uintptr_t high;

  bool meets(const footprint& other) const { return low < other.high && other.low < high; }
};

inline footprint footprint_of(const tensor& array) {
  SOFTNORM_ASSERT(is_addressable(array));
  const index reaches[] = {(array.groups - 1) * array.group_stride,
                           (array.rows - 1) * array.row_stride,
                           (array.cols - 1) * array.col_stride};
  index below = 0;
  index above = 1;
  for (const index reach : reaches) {
    below -= at_most<index>(reach, 0);
    above += at_least<index>(reach, 0);
  }
  const auto start = reinterpret_cast<std::uintptr_t>(array.data);
  return {start - static_cast<std::uintptr_t>(below * size_of(array.type)),
          start + static_cast<std::uintptr_t>(above * size_of(array.type))};
}

// Not std::gcd, whose inline copy the linker would share between files built for different CPUs.
inline index common_divisor(index a, index b) { return b == 0 ? a : common_divisor(b, a % b); }

// The offsets that can be made of at most so many steps of each of a few lengths.
class step_sums {
 public:
  SOFTNORM_COLD void add(index length, index most) {
    SOFTNORM_ASSERT(length >= 0 && most >= 0 && count_ < 6);
    if (length == 0 || most == 0) return;
    int at = 0;
    while (at < count_ && steps_[at].length > length) ++at;
    if (at == count_ || steps_[at].length != length) {
      for (int later = count_++; later > at; --later) steps_[later] = steps_[later - 1];
      steps_[at] = {length, 0};
    }
    steps_[at].most += most;
    reach_ += length * most;
  }

  // True if one lies in [target - slack, target]. Two views that interleave take a few tries for
  // each row, and at worst for each element.
  bool reach(index target, index slack = 0) const { return search(0, reach_, target, slack); }

 private:
  struct step {
    index length;
    index most;
  };

  // `rest` is the reach of the steps from `first` on.
  SOFTNORM_COLD bool search(int first, index rest, index target, index slack) const {
    if (target < 0 || target - slack > rest) return false;
    if (first == count_) return true;
    const step& own = steps_[first];
    index grain = own.length;  // of every offset that is left
    for (int later = first + 1; later < count_; ++later)
      grain = common_divisor(grain, steps_[later].length);
    if (target % grain > slack) return false;
    rest -= own.length * own.most;
    for (index taken = at_most(own.most, target / own.length);
         taken >= 0 && target - taken * own.length - slack <= rest; --taken) {
      if (search(first + 1, rest, target - taken * own.length, slack)) return true;
    }
    return false;
  }

  step steps_[6];  // the longest first
  int count_ = 0;
  index reach_ = 0;
};

// True if steps forward in one dimension can be undone in the later ones.
SOFTNORM_COLD inline bool returns_to_itself(const index (&sizes)[3], const index (&steps)[3]) {
  for (int a = 0; a < 3; ++a) {
    if (sizes[a] == 1) continue;
    if (steps[a] == 0) return true;
    step_sums sums;
    sums.add(steps[a], sizes[a] - 2);
    index back = 0;
    for (int b = a + 1; b < 3; ++b) {
      sums.add(steps[b], 2 * (sizes[b] - 1));
      back += steps[b] * (sizes[b] - 1);
    }
    if (sums.reach(back - steps[a])) return true;
  }
  return false;
}

// True if two positions of the view are one element.
inline bool overlaps_itself(const tensor& array) {
  const index sizes[] = {array.groups, array.rows, array.cols};
  const index steps[] = {magnitude(array.group_stride), magnitude(array.row_stride),
                         magnitude(array.col_stride)};
  // Usually each step clears all that the shorter ones reach.
  for (int a = 0; a < 3; ++a) {
    if (sizes[a] == 1) continue;
    index shorter = 0;
    for (int b = 0; b < 3; ++b) {
      if (b != a && steps[b] <= steps[a]) shorter += steps[b] * (sizes[b] - 1);
    }
    if (steps[a] <= shorter) return returns_to_itself(sizes, steps);
  }
  return false;
}

inline bool same_layout(const tensor& a, const tensor& b) {
  if (a.type != b.type && !(is_number(a.type) && is_number(b.type))) return false;
  return a.data == b.data && size_of(a.type) == size_of(b.type) && a.groups == b.groups &&
         a.rows == b.rows && a.cols == b.cols && a.group_stride == b.group_stride &&
         a.row_stride == b.row_stride && a.col_stride == b.col_stride;
}

inline void add_steps(step_sums& sums, const tensor& array) {
  sums.add(magnitude(array.group_stride) * size_of(array.type), array.groups - 1);
  sums.add(magnitude(array.row_stride) * size_of(array.type), array.rows - 1);
  sums.add(magnitude(array.col_stride) * size_of(array.type), array.cols - 1);
}

// True if two views share a byte: steps up from a's lowest meet steps down from b's highest.
SOFTNORM_COLD inline bool collide(const tensor& a, const tensor& b) {
  const footprint first = footprint_of(a);
  const footprint second = footprint_of(b);
  SOFTNORM_ASSERT(!is_empty(a) && !is_empty(b) && first.meets(second));
  step_sums sums;
  add_steps(sums, a);
  add_steps(sums, b);
  return sums.reach(static_cast<index>(second.high - 1 - first.low),
                    size_of(a.type) + size_of(b.type) - 2);
}

SOFTNORM_END
