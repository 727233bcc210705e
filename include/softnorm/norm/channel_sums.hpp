// Two sums for each channel of a block.
#pragma once

#include <softnorm/norm/channel_block.hpp>
#include <softnorm/pass/columns.hpp>

SOFTNORM_BEGIN_DETAIL

// A sum of values with a lane for each row, which does not drift.
template <class T>
struct running_lanes {
  compensated_sum<wide<T>> sum{0.0, 0.0};

  SOFTNORM_INLINE void add(const wide<T>& term) { add_exactly(sum.high, sum.low, term); }
  SOFTNORM_INLINE wide<T> value() const {
    return select(abs(sum.high) < infinity<double>, sum.high + sum.low, sum.high);
  }
};

template <class T>
class channel_sums {
 public:
  // Sum 0 or 1 of each channel.
  double* operator[](int which) { return high_[which]; }

  SOFTNORM_INLINE wide<T> get(int which, index first) const { return load(high_[which] + first); }
  SOFTNORM_INLINE void set(index first, const pair<wide<T>>& sums) {
    store(high_[0] + first, sums.first);
    store(high_[1] + first, sums.second);
  }

  // Sums a pair with `Reducer` down the columns of `block`, and then over each channel's `repeat`
  // columns. make(step)(the row in its tile, x, dy) gives it. Without `HasDy`, x stands in for dy.
  template <class Reducer, bool HasDy, class Make>
  SOFTNORM_INLINE void take(const channel_block<T>& block, index repeat, const executor* split,
                            const Make& make) {
    const auto add = [&](channel_sums& sums, tile_memory x, tile_memory dy,
                         const patch<T>& area) SOFTNORM_FLATTEN {
      run_loop<T, false>(area.span, [&, height = area.last_row](auto step) SOFTNORM_LAMBDA {
        const auto f = make(step);
        Reducer reducer({sums.partial(0, step.at), sums.partial(1, step.at)});
        fold_down(reducer, height, [&](index row) SOFTNORM_LAMBDA {
          const vec<T> v = row_pointer<T>(x, row).load(step);
          return f(row, v, HasDy ? row_pointer<T>(dy, row).load(step) : v);
        });
        sums.keep(0, step.at, reducer.result().first);
        sums.keep(1, step.at, reducer.result().second);
      });
    };
    take(block, repeat, split, HasDy, add);
  }

  // Makes entry i the sum of the ith run of `run` entries, for `count` runs.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void add_runs(index run, index count) {
    if (run == 1) return;
    for (double* const sums : high_) {
      for (index first = 0; first < count; first += lanes) {
        const index height = at_most(lanes, count - first);
        partial_results<wide_sum<T>, T> runs(height);
        for (index row = 0; row < height; ++row) {
          const row_pointer<double> values(sums + (first + row) * run);
          auto total = wide_sum<T>::empty();
          run_loop<double, false>({0, run}, [&](auto step) SOFTNORM_LAMBDA {
            if constexpr (is_float<T>) {
              total = total + values.load(step);
            } else {
              wide_sum<T>::absorb(total, values.load(step));
            }
          });
          runs.rows[row] = total;
        }
        store(sums + first, runs.finish(height));
      }
    }
  }

 private:
  using doubles = typename vec<T>::doubles;
  using partial_sum = typename column_sum<T>::partial;
  using adder = function_ref<void(channel_sums&, tile_memory, tile_memory, const patch<T>&)>;
  static constexpr index lanes = vec<T>::size;

  static SOFTNORM_INLINE wide<T> load(const double* from) {
    return {doubles::load(from), doubles::load(from + lanes - doubles::size)};
  }
  static SOFTNORM_INLINE void store(double* to, const wide<T>& values) {
    values.low.store(to);
    if constexpr (is_float<T>) values.high.store(to + doubles::size);
  }

  SOFTNORM_INLINE partial_sum partial(int which, index at) const {
    return {get(which, at), is_float<T> ? 0.0 : load(low_[which] + at)};
  }
  SOFTNORM_INLINE void keep(int which, index at, const partial_sum& sum) {
    store(high_[which] + at, sum.high);
    if constexpr (!is_float<T>) store(low_[which] + at, sum.low);
  }

  SOFTNORM_NOINLINE void take(const channel_block<T>& block, index repeat, const executor* split,
                              bool has_dy, adder add) {
    if (block.copies == 1 && block.rows().size() <= segment_rows) {
      sum_rows(block, block.rows(), has_dy, add);
    } else {
      sum_segments(block, split, has_dy, add);
    }
    if (repeat > 1) add_runs(repeat, block.columns / repeat);
  }

  // Segments of the rows are added in order, whichever threads ran them.
  SOFTNORM_NOINLINE void sum_segments(const channel_block<T>& block, const executor* split,
                                      bool has_dy, adder add) {
    const segments cut(block.rows(), most_stripe_segments, segment_rows);
    channel_sums parts[most_stripe_segments];
    each_task(split, cut.count,
              [&](index nth) { parts[nth].sum_rows(block, cut[nth], has_dy, add); });
    for (int which = 0; which < 2; ++which) {
      for (index at = 0; at < block.columns; at += lanes) {
        running_lanes<T> total;
        for (index nth = 0; nth < cut.count; ++nth) {
          for (index copy = 0; copy < block.copies; ++copy)
            total.add(parts[nth].get(which, copy * block.columns + at));
        }
        store(high_[which] + at, total.value());
      }
    }
  }

  SOFTNORM_NOINLINE void sum_rows(const channel_block<T>& block, interval rows, bool has_dy,
                                  adder add) {
    const index width = block.x.cols;
    for (index at = 0; at < round_up(width, lanes) + lanes; at += lanes) {
      keep(0, at, column_sum<T>::empty());
      keep(1, at, column_sum<T>::empty());
    }
    block.for_each_tile(rows, [&](tile<T>& shape) {
      const source<T> x(shape, block.x);
      const source<T> dy(shape, has_dy ? shape.memory_of(block.dy) : tile_memory{});
      (x.needs | dy.needs) == as_is ? add(*this, x, dy, shape) : add_staged(x, dy, add);
    });
    for (index at = 0; at < width && !is_float<T>; at += lanes)
      set(at, {running_lanes<T>{partial(0, at)}.value(), running_lanes<T>{partial(1, at)}.value()});
  }

  SOFTNORM_NOINLINE void add_staged(const source<T>& x, const source<T>& dy, adder add) {
    const tile<T>& shape = x.shape;
    buffer<T, 2 * block_size<T>> room;
    const index width = (dy.present() ? 1 : 2) * block_size<T> / lanes;
    for (index begin = 0; begin < shape.span.end; begin += width) {
      const patch<T> area =
          shape.part(0, shape.height(), {begin, at_most(begin + width, shape.span.end)});
      const auto in_memory = [&](const source<T>& values, T* block) -> tile_memory {
        if (values.is_plain()) return values;
        values.read(area, memory_at(block, width, 0, begin));
        return memory_at(block, width, 0, begin);
      };
      add(*this, in_memory(x, room.values), in_memory(dy, room.values + block_size<T>), area);
    }
  }

  static constexpr index segment_rows = task_elements / stripe_width<T>;

  // A register may start at any entry. Floats add up in doubles that need no low parts.
  double high_[2][stripe_width<T> + lanes];
  double low_[2][is_float<T> ? 1 : stripe_width<T> + lanes];
};

SOFTNORM_END
