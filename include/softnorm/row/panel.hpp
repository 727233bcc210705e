// Rows that lie side by side in memory, worked on with one in each lane. This serves an axis that
// is not the last, and the columns of a matrix.
#pragma once

#include <softnorm/row/passes.hpp>

SOFTNORM_BEGIN_DETAIL

// Asks for the `count` elements that follow the first `count` of a contiguous line.
template <class T>
SOFTNORM_INLINE void prefetch_after(const line& values, index count) {
  prefetch_bytes<T>(values.data, count * size_of(values.type), 2 * count * size_of(values.type));
}

template <class T>
class panel {
 public:
  static constexpr index most_lanes = 512 / sizeof(T);
  static constexpr index most_registers = most_lanes / vec<T>::size;

  // read(step, to) gives element `step` of each of the `lanes` rows, which are `depth` long.
  using reader = function_ref<void(index, T*)>;

  panel(index lanes, index depth, reader read)
      : lanes_(lanes),
        depth_(depth),
        pitch_(round_up(lanes, vec<T>::size)),
        chunk_(cache_size<T> / pitch_ / 4 * 4),
        read_(read) {
    SOFTNORM_ASSERT(lanes >= 1 && lanes <= most_lanes);
  }

  // The number of lanes at which a panel stays on the stack if it can, with whole cache lines.
  static index lanes_for(index depth) {
    constexpr index line_lanes = 64 / sizeof(T);
    const index fitting =
        cache_size<T> / round_up(greater<index>(depth, 1), 4) / line_lanes * line_lanes;
    return fitting == 0 ? most_lanes : lesser(fitting, most_lanes);
  }

  index registers() const { return pitch_ / vec<T>::size; }

  // True if the rows are read only once, so that a pass may leave its results for the next.
  bool is_held() const { return depth_ <= chunk_; }

  // Gives make(r)(values) to reducers[r], for each register r of lanes. With `Keep`, and if the
  // panel is held, the results replace the values.
  template <bool Keep = false, class Reducer, class Make>
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void fold(Reducer* reducers, const Make& make) {
    each_register(
        [&](index r, T* values, index steps) {
          const auto f = make(r);
          const auto at = [&](index nth) {
            auto value = f(vec<T>::load(values + nth * pitch_));
            if constexpr (Keep) value.store(values + nth * pitch_);
            return value;
          };
          Reducer reducer = reducers[r];
          index step = 0;
          for (; step + 4 <= steps; step += 4)
            reducer.add(at(step), at(step + 1), at(step + 2), at(step + 3));
          for (; step < steps; ++step) reducer.add(at(step));
          reducers[r] = reducer;
        },
        [](index /*step*/, const T* /*values*/) {});
  }

  // Calls write(step, results) with make(r)(values).
  template <class Make>
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void map(const Make& make,
                                              function_ref<void(index, const T*)> write) {
    each_register(
        [&](index r, T* values, index steps) {
          const auto f = make(r);
          for (const T* end = values + steps * pitch_; values != end; values += pitch_)
            f(vec<T>::load(values)).store(values);
        },
        write);
  }

 private:
  template <class Work, class After>
  SOFTNORM_INLINE void each_register(const Work& work, const After& after) {
    for (index first = 0; first < depth_; first += chunk_) {
      const index steps = lesser(chunk_, depth_ - first);
      if (!loaded_) load(first, steps);
      for (index r = 0; r < registers(); ++r) work(r, values_ + r * vec<T>::size, steps);
      for (index step = 0; step < steps; ++step) after(first + step, values_ + step * pitch_);
    }
  }

  SOFTNORM_NOINLINE void load(index first, index steps) {
    for (index step = 0; step < steps; ++step) {
      T* to = values_ + step * pitch_;
      if (lanes_ < pitch_) vec<T>(0).store(to + pitch_ - vec<T>::size);
      read_(first + step, to);
    }
    loaded_ = is_held();
  }

  index lanes_;
  index depth_;
  index pitch_;
  index chunk_;
  reader read_;
  bool loaded_ = false;
  alignas(64) T values_[cache_size<T> + most_lanes];
};

SOFTNORM_END
