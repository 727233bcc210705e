// Rows no longer than a register, transposed so that each lane holds one of them.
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

// Calls work(z, tops) on a register's worth of rows, with -inf past their end, and stores what that
// leaves in z. False, with nothing written, if a row needs care.
template <class T, class Work>
SOFTNORM_INLINE bool try_square(strided<const T> x, strided<T> y, index cols, T scale,
                                const Work& work) {
  constexpr index side = square<T>::side;
  square<T> z;
  unroll<side>([&](index i) { z.lines[i] = vec<T>::load_first(x[i], cols); });
  z.transpose();
  greatest<T> peak;
  unroll<side>([&](index i) {
    z.lines[i] = i < cols ? z.lines[i] * scale : -infinity<T>;
    peak.add(z.lines[i]);
  });
  if (any(~(abs(peak.lanes()) < moderate<T>))) return false;
  work(z, peak.lanes());
  z.transpose();
  unroll<side>([&](index i) { z.lines[i].store_first(y[i], cols); });
  return true;
}

// Takes a call's rows in squares where it can, and gives runs of the others to leftover(first,
// last).
template <class T, class Work>
void each_square(const score_call<T>& call, const Work& work,
                 function_ref<void(index, index)> leftover) {
  const tensor& x = call.x();
  const bool suits = x.cols <= vec<T>::size && x.rows >= vec<T>::size && has_only_scale(call) &&
                     !call.wants_logsumexp() && has_plain_rows<T>(x, x.cols) &&
                     has_plain_rows<T>(call.y(), x.cols);
  call.each_run([&](index first, index last, const executor* /*split*/) SOFTNORM_FLATTEN {
    // Only the sums of floats are in an order that a square can follow.
    if constexpr (is_float<T>) {
      if (suits) {
        const auto scale = static_cast<T>(value_at(call.options().scale, {}, 0));
        return each_run_of_rows(first, last, x.rows, vec<T>::size, [&](place at, index count) {
          if (count == vec<T>::size && try_square<T>({x, at}, {call.y(), at}, x.cols, scale, work))
            return;
          leftover(at.group * x.rows + at.row, at.group * x.rows + at.row + count);
        });
      }
    }
    leftover(first, last);
  });
}

SOFTNORM_END
