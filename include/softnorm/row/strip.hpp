// Rows of a few registers at most, transposed so that each lane holds one of them.
#pragma once

#include <softnorm/row/across.hpp>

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

// A register's worth of rows, as a register for each column.
template <class T>
struct strip {
  static constexpr index side = square<T>::side;

  vec<T> columns[few_terms<T>];

  // Each row's sum, in the order in which the general loop adds its registers.
  SOFTNORM_INLINE vec<T> sum(index cols) const {
    square<T> partial;
    if (cols == 4 * side) {
      unroll<side>([&](index i) {
        partial.lines[i] =
            (columns[i] + columns[i + side]) + (columns[i + 2 * side] + columns[i + 3 * side]);
      });
    } else {
      unroll<side>([&](index i) { partial.lines[i] = i < cols ? columns[i] : T{0}; });
      for (index col = side; col < cols; col += side) {
        unroll<side>([&](index i) {
          if (col + i < cols) partial.lines[i] = partial.lines[i] + columns[col + i];
        });
      }
    }
    return partial.sum();
  }
};

// Calls work(z, tops) on a strip, and stores what that leaves in z. False, with nothing written, if
// a row needs care.
template <class T, class Work>
SOFTNORM_INLINE bool try_strip(strided<const T> x, strided<T> y, index cols, T scale,
                               const Work& work) {
  constexpr index side = square<T>::side;
  SOFTNORM_ASSERT(cols >= 1 && cols <= few_terms<T>);
  strip<T> z;
  for (index col = 0; col < cols; col += side) {
    square<T> part;
    unroll<side>(
        [&](index i) { part.lines[i] = vec<T>::load_first(x[i] + col, lesser(side, cols - col)); });
    part.transpose();
    unroll<side>([&](index i) { z.columns[col + i] = part.lines[i] * scale; });
  }
  greatest<T> peak;
  for (index col = 0; col < cols; ++col) peak.add(z.columns[col]);
  if (any(~(abs(peak.lanes()) < moderate<T>))) return false;
  work(z, peak.lanes());
  for (index col = 0; col < cols; col += side) {
    square<T> part;
    unroll<side>([&](index i) { part.lines[i] = z.columns[col + i]; });
    part.transpose();
    if (cols - col >= side) {
      unroll<side>([&](index i) { part.lines[i].store(y[i] + col); });
    } else {
      for (index i = 0; i < side; ++i) part.lines[i].store_first(y[i] + col, cols - col);
    }
  }
  return true;
}

// Takes a call's rows in strips where it can, and gives runs of the others to leftover(first,
// last).
template <class T, class Work>
void each_strip(const score_call<T>& call, const Work& work,
                function_ref<void(index, index)> leftover) {
  const tensor& x = call.x();
  const bool suits = x.cols <= few_terms<T> && x.rows >= vec<T>::size && has_only_scale(call) &&
                     !call.wants_logsumexp() && has_plain_rows<T>(x, x.cols) &&
                     has_plain_rows<T>(call.y(), x.cols);
  call.each_run([&](index first, index last, const executor* /*split*/) SOFTNORM_FLATTEN {
    // Only the sums of floats are in an order that a strip can follow.
    if constexpr (is_float<T>) {
      if (suits) {
        const auto scale = static_cast<T>(value_at(call.options().scale, {}, 0));
        return each_run_of_rows(first, last, x.rows, vec<T>::size, [&](place at, index count) {
          if (count == vec<T>::size && try_strip<T>({x, at}, {call.y(), at}, x.cols, scale, work))
            return;
          leftover(at.group * x.rows + at.row, at.group * x.rows + at.row + count);
        });
      }
    }
    leftover(first, last);
  });
}

SOFTNORM_END
