// Arithmetic on runs of keys.
#pragma once

#include <softnorm/core/range.hpp>

SOFTNORM_BEGIN_DETAIL

SOFTNORM_INLINE interval overlap(interval a, interval b) {
  const index begin = at_least(a.begin, b.begin);
  return {begin, at_least(begin, at_most(a.end, b.end))};
}

// The least interval that holds both. An empty one counts for nothing.
SOFTNORM_INLINE interval hull(interval a, interval b) {
  if (a.size() == 0 || b.size() == 0) return a.size() == 0 ? b : a;
  return {at_most(a.begin, b.begin), at_least(a.end, b.end)};
}

SOFTNORM_INLINE interval rounded_out(interval cols, index unit) {
  return {cols.begin / unit * unit, round_up(cols.end, unit)};
}

// Of `count` things in runs of `size`.
SOFTNORM_INLINE interval nth_run(index nth, index size, index count) {
  return {nth * size, at_most(count, (nth + 1) * size)};
}

// Calls visit(part) for each part of `keys` that lies between two multiples of `size`.
template <class Visit>
SOFTNORM_INLINE void each_cut(interval keys, index size, const Visit& visit) {
  for (index begin = keys.begin, end = 0; begin < keys.end; begin = end) {
    end = at_most(keys.end, (begin / size + 1) * size);
    visit(interval{begin, end});
  }
}

SOFTNORM_END
