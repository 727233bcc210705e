// Cuts a call's rows into tiles, and shares them among the host's threads.
#pragma once

#include <softnorm/driver/ranges.hpp>
#include <softnorm/driver/row_values.hpp>
#include <softnorm/driver/slabs.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
SOFTNORM_INLINE void run_tile(const row_plan& plan, tile<T>& rows, tile_work<T> work) {
  plan.columns != nullptr ? run_within_range(plan, rows, work) : work(rows);
}

// How the rows of x are grouped, which follows its shape and strides alone.
template <class T>
class tiling {
 public:
  SOFTNORM_INLINE tiling(const row_plan& plan, const executor* split, tile_work<T> work)
      : plan_(plan), x_(plan.x), split_(split), work_(work), pitch_(scratch_pitch<T>(x_.cols)) {
    const bool is_short = pitch_ <= tile_size<T> / full;
    // A decoder has one query for each head, so its tiles run through the groups.
    by_groups_ =
        plan.through_groups || (is_short && x_.rows <= full / 2 && plan.groups.size() > x_.rows);
    across_ =
        x_.col_stride != 1 && x_.cols > 1 && (by_groups_ ? x_.group_stride : x_.row_stride) == 1;
    if (is_short || (across_ && plan.columns == nullptr)) {
      height_ = full;
    } else if (x_.rows > 1 && pitch_ < tile_size<T> * plan.tallness) {
      height_ = at_most(full, tile_size<T> * plan.tallness / pitch_);
    }
  }

  SOFTNORM_INLINE void run(interval numbers) const {
    const auto run_with = [&](T* scratch) { run_lines(numbers, scratch); };
    pitch_* height_ <= scratch_size<T> ? with_scratch<T>(run_with) : run_with(nullptr);
    if (elements() >= uncached_bytes / index{sizeof(T)}) vec<T>::fence();
  }

 private:
  static constexpr index full = vec<T>::size;

  index elements() const { return x_.groups * x_.rows * x_.cols; }
  index row_stride() const { return by_groups_ || x_.rows == 1 ? x_.group_stride : x_.row_stride; }

  // In bytes: to the next tile, or a little way along a row that is too long to wait in the cache.
  index prefetch_distance() const {
    if (elements() < prefetch_bytes / index{sizeof(T)} || !has_plain_rows<T>(x_, x_.cols)) return 0;
    return x_.cols > prefetched_row ? near_prefetch_bytes
                                    : height_ * row_stride() * index{sizeof(T)};
  }

  // A line is the rows of one group, or one row of all the groups.
  SOFTNORM_NOINLINE void run_lines(interval numbers, T* scratch) const {
    tile<T> rows(1, x_.cols);
    rows.step = by_groups_ ? place{1, 0} : place{0, 1};
    rows.across = across_;
    rows.threads = split_;
    if (scratch != nullptr) rows.scratch = memory_at(scratch, pitch_);
    const index ahead = prefetch_distance();
    rows.upcoming.row_bytes = ahead == 0 ? 0 : row_stride() * index{sizeof(T)};
    rows.upcoming.is_near = ahead != 0 && x_.cols > prefetched_row;
    const bool bypasses = plan_.y != nullptr && should_bypass_cache<T>(*plan_.y, plan_.in_place);
    const index line_length = by_groups_ ? plan_.groups.size() : x_.rows;
    for (place at = place_of(numbers.begin, line_length); numbers.size() > 0;
         at = {at.group + 1, 0}) {
      index left = at_most(line_length - at.row, numbers.size());
      numbers.begin += left;
      rows.first = by_groups_ ? place{at.row, at.group} : at;
      rows.first.group += plan_.groups.begin;
      rows.x = rows.memory_of(x_);
      if (plan_.y != nullptr) rows.y = rows.memory_of(*plan_.y);
      if (bypasses) rows.y.needs = uncached;
      if (ahead != 0) rows.upcoming.add(rows.x, rows.y);
      const auto run_rows = [&](index count) { run_tiles(rows, count, ahead); };
      if (is_strided(rows.x) && plan_.columns == nullptr && scratch != nullptr)
        left -= run_slabs<T>(rows, left, run_rows);
      run_rows(left);
    }
  }

  SOFTNORM_NOINLINE void run_tiles(tile<T>& rows, index count, index ahead) const {
    const index most = split_ != nullptr ? 1 : height_;
    for (; count > 0; count -= rows.height(), rows.advance(rows.height())) {
      const index height = at_most(most, count);
      if (rows.ragged || plan_.columns != nullptr || height != rows.height()) rows.open(height);
      if (ahead != 0)
        rows.upcoming.rows =
            reinterpret_cast<std::uintptr_t>(rows.x.data) + static_cast<std::uintptr_t>(ahead);
      run_tile(plan_, rows, work_);
    }
  }

  const row_plan& plan_;
  const tensor& x_;
  const executor* split_;
  tile_work<T> work_;
  index pitch_;
  index height_ = 1;
  bool by_groups_;
  bool across_;
};

// Calls work(tile) for the rows with these numbers, counted through the groups, in an order of its
// own. `split` is not null if the threads should share each row.
template <class T>
SOFTNORM_NOINLINE void run_rows(const row_plan& plan, interval numbers, const executor* split,
                                tile_work<T> work) {
  tiling<T>(plan, split, work).run(numbers);
}

// One short row, as a decoder has, needs no tiling.
template <class T>
SOFTNORM_NOINLINE void run_one_row(const row_plan& plan, tile_work<T> work) {
  scratch_buffer<T> scratch;
  tile<T> row(plan.x, plan.y, memory_at(scratch.values, 0));
  run_tile(plan, row, work);
}

template <class T>
SOFTNORM_NOINLINE void share_rows(const row_plan& plan, const executor& threads,
                                  tile_work<T> work) {
  parallel_for(threads, plan.groups.size() * plan.x.rows, plan.x.cols,
               [&](index first, index last, const executor* split) SOFTNORM_LAMBDA {
                 run_rows<T>(plan, {first, last}, split, work);
               });
}

// Calls work(tile) for each tile of x, on the executor's threads.
template <class T>
SOFTNORM_INLINE void for_each_tile(const row_plan& plan, const executor& threads,
                                   tile_work<T> work) {
  const tensor& x = plan.x;
  if (x.groups != 1 || x.rows != 1 || x.cols > scratch_size<T>)
    return share_rows<T>(plan, threads, work);
  if (threads.detail_team().member == 0) run_one_row<T>(plan, work);
}

SOFTNORM_END
