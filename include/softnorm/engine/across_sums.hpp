// Sums over the columns of rows that lie side by side. They round in the order that the reducers of
// sums.hpp do, so that a row has the same bits in either layout. What is there one lane of a
// partial result is here a `wide`, with a lane for each row.
#pragma once

#include <softnorm/engine/reducers.hpp>

SOFTNORM_BEGIN_DETAIL

// As `merge_lanes`, for the first `count` of so many `Lanes`. The others would add zeros.
template <index Lanes, index Run = 1, class OfLane, class Merge>
SOFTNORM_INLINE auto merge_first(index count, const OfLane& of_lane, const Merge& merge,
                                 index lane = 0) {
  if constexpr (Run == Lanes) {
    return of_lane(lane);
  } else {
    auto own = merge_first<Lanes, 2 * Run>(count, of_lane, merge, lane);
    if (lane + Run >= count) return own;
    return merge(own, merge_first<Lanes, 2 * Run>(count, of_lane, merge, lane + Run));
  }
}

// `terms` has a register for each of `width` columns.
template <class T>
class across_sums {
 public:
  SOFTNORM_INLINE across_sums(T* terms, index width) : terms_(terms), width_(width) {}

  SOFTNORM_NOINLINE SOFTNORM_FLATTEN wide<T> sum() const {
    return merged<wide<T>>([this](index col) { return wide<T>(term(col)); },
                           [this](index lane) { return lane_sum(lane); }, plus);
  }

  // It overwrites the terms.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN pair<wide<T>> top_and_rest() const {
    using partial = pair<wide<T>>;
    const auto of_lane = [this](index lane) {
      const vec<T> low = hold_back(lane);
      const vec<T> high = hold_back(lane + half);
      return partial{at_least(low, high), lane_sum(lane) + at_most(low, high)};
    };
    return merged<partial>(
        [this](index col) {
          return partial{term(col), 0.0};
        },
        of_lane,
        [](const partial& a, const partial& b) { return detail::top_and_rest<T>::merge(a, b); });
  }

 private:
  static_assert(is_float<T>);
  static constexpr index size = vec<T>::size;
  static constexpr index half = size / 2;

  SOFTNORM_INLINE vec<T> term(index col) const { return vec<T>::load(terms_ + col * size); }

  // A row of one register has a column in each lane, and needs no loop.
  template <class Partial, class OfColumn, class OfLane, class Merge>
  SOFTNORM_INLINE Partial merged(const OfColumn& of_column, const OfLane& of_lane,
                                 const Merge& merge) const {
    if (width_ <= size) return merge_first<size>(width_, of_column, merge);
    Partial lanes[half];
    for (index lane = 0; lane < half; lane = opaque(lane + 1)) lanes[lane] = of_lane(lane);
    return merge_first<half>(
        half, [&](index lane) { return lanes[lane]; }, merge);
  }

  // One double takes the floats of `lane` and of lane + half.
  SOFTNORM_INLINE wide<T> lane_sum(index lane) const {
    const auto of_four = [this](index col) SOFTNORM_LAMBDA {
      return wide<T>((term(col) + term(col + size)) +
                     (term(col + 2 * size) + term(col + 3 * size)));
    };
    wide<T> sum = 0.0;
    index col = lane;
    for (; col < (width_ & -(4 * size)); col += 4 * size)
      sum = sum + (of_four(col) + of_four(col + half));
    for (; col + half < width_; col += size) sum = sum + (wide<T>(term(col)) + term(col + half));
    return col < width_ ? sum + term(col) : sum;
  }

  // Takes a lane's largest term out of it.
  SOFTNORM_INLINE vec<T> hold_back(index lane) const {
    vec<T> top = T{0};
    for (index col = lane; col < width_; col += size) {
      const vec<T> own = term(col);
      at_most(own, top).store(terms_ + col * size);
      top = at_least(top, own);
    }
    return top;
  }

  T* terms_;
  index width_;
};

SOFTNORM_END
