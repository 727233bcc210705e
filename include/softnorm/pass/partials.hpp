// Partial results, a register of them for each row, and how their lanes are merged.
#pragma once

#include <softnorm/tile/lanes.hpp>

SOFTNORM_BEGIN_DETAIL

// Adds `term` to `high`, and what that rounds away to `low` (Knuth's two-sum).
template <class Number>
SOFTNORM_INLINE void add_exactly(Number& high, Number& low, Number term) {
  const Number sum = high + term;
  const Number taken = sum - high;
  low = low + ((high - (sum - taken)) + (term - taken));
  high = sum;
}

// A sum of doubles that does not drift, however many terms it has.
template <class Number>
struct compensated_sum {
  Number high, low;

  SOFTNORM_INLINE compensated_sum operator+(const compensated_sum& other) const {
    compensated_sum sum{high, low + other.low};
    add_exactly(sum.high, sum.low, other.high);
    return sum;
  }
};

template <index Lanes, class Number>
SOFTNORM_INLINE compensated_sum<Number> exchange(const compensated_sum<Number>& sum) {
  return {exchange<Lanes>(sum.high), exchange<Lanes>(sum.low)};
}

template <index Lanes, class T>
SOFTNORM_INLINE void cross(vec<T>& a, vec<T>& b) {
  vec<T>::template cross<Lanes>(a, b);
}

template <index Lanes, class Number>
SOFTNORM_INLINE void cross(compensated_sum<Number>& a, compensated_sum<Number>& b) {
  cross<Lanes>(a.high, b.high);
  cross<Lanes>(a.low, b.low);
}

template <index Lanes, class T>
SOFTNORM_INLINE pair<vec<T>> exchange(const pair<vec<T>>& two) {
  return {exchange<Lanes>(two.first), exchange<Lanes>(two.second)};
}

template <index Lanes, class T>
SOFTNORM_INLINE void cross(pair<vec<T>>& a, pair<vec<T>>& b) {
  cross<Lanes>(a.first, b.first);
  cross<Lanes>(a.second, b.second);
}

// The partial results of a tile's rows, which may be fields of larger ones.
template <class Partial>
struct partial_rows {
  const Partial* first;
  index apart = sizeof(Partial);

  SOFTNORM_INLINE const Partial& operator[](index row) const {
    return *reinterpret_cast<const Partial*>(reinterpret_cast<const char*>(first) + row * apart);
  }
};

// Merges the lanes of one row, lane i with lane i + Lanes first. Every lane gets the result.
template <class Reducer, index Lanes, class Partial>
SOFTNORM_INLINE Partial merge_lanes(const Partial& row) {
  Partial merged = Reducer::merge(row, exchange<Lanes>(row));
  if constexpr (Lanes == 1) {
    return merged;
  } else {
    return merge_lanes<Reducer, Lanes / 2>(merged);
  }
}

// The same merges for `Count` rows, transposing on the way, so that lane i gets row first + i.
template <class Reducer, index Count, index Run = 1, class Partial>
SOFTNORM_INLINE Partial merge_rows(partial_rows<Partial> rows, index first) {
  if constexpr (Run == Count) {
    return rows[first];
  } else {
    Partial a = merge_rows<Reducer, Count, 2 * Run>(rows, first);
    Partial b = merge_rows<Reducer, Count, 2 * Run>(rows, first + Run);
    cross<Run>(a, b);
    return Reducer::merge(a, b);
  }
}

// A lane for each row, where the partial results are plain registers.
template <class Reducer, class T>
vec<T> finish_lanes(partial_rows<vec<T>> rows, index height) {
  return height > 1 ? merge_rows<Reducer, vec<T>::size>(rows, 0)
                    : merge_lanes<Reducer, vec<T>::size / 2>(rows[0]);
}

SOFTNORM_END
