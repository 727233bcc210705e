// Cuts a call's rows into tiles, and shares them among the host's threads.
#pragma once

#include <softnorm/core/row_value.hpp>
#include <softnorm/engine/panels.hpp>
#include <softnorm/engine/small_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The rows of a call.
struct row_plan {
  const tensor& x;
  const tensor* y = nullptr;  // an output of x's shape, all of which the work writes
  bool streams = false;       // y bypasses the cache
  bool ragged = false;        // the work narrows each row to columns of its own
  interval groups{0, x.groups};
  index tallness = 1;  // a tile may be this many times the usual size
};

template <class T>
SOFTNORM_INLINE void locate(tile<T>& rows, const row_plan& plan) {
  rows.x = rows.memory_of(plan.x);
  if (plan.y == nullptr) return;
  rows.y = rows.memory_of(*plan.y);
  if (plan.streams) rows.y.needs = streamed;
}

// Calls use(room for scratch_size values), so that only the calls that need it pay its stack.
template <class T>
SOFTNORM_NOINLINE void with_scratch(function_ref<void(T*)> use) {
  buffer<T, scratch_size<T>> scratch;
  use(scratch.values);
}

// Each is null if the operator has no such form, or if the call's options need the general one.
template <class T>
struct direct_forms {
  const direct_work<T>* along = nullptr;
  const direct_work<T>* across = nullptr;
};

template <class T>
struct tile_runner {
  tile_work<T> work;
  direct_forms<T> direct;
};

// Runs `count` rows from `rows` on, in tiles of up to `height`. It prefetches `ahead` bytes on,
// unless that is 0. `reopens` is for work that narrows its tile.
template <class T>
SOFTNORM_INLINE void run_tiles(tile<T>& rows, index count, index height, std::uintptr_t ahead,
                               bool reopens, const tile_runner<T>& runner) {
  const bool is_direct =
      runner.direct.along != nullptr && (rows.x.needs | rows.y.needs) == in_place;
  for (index waits = 0; count > 0; count -= rows.height(), rows.advance(rows.height())) {
    if (is_direct && --waits < 0) {
      const index done =
          (*runner.direct.along)({rows, count, rows.width, direct_rows_of<T>(rows.x),
                                  direct_rows_of<T>(rows.y), rows.x.padded && rows.y.padded});
      rows.advance(done);
      if ((count -= done) == 0) return;
      rows.detoured = true;
      waits = done == 0 ? declined_tiles : 0;
    }
    if (rows.ragged || reopens || lesser(height, count) != rows.height())
      rows.open(lesser(height, count));
    if (ahead != 0) rows.upcoming.rows = reinterpret_cast<std::uintptr_t>(rows.x.data) + ahead;
    runner.work(rows);
  }
}

// How the rows of x are grouped, which follows its shape and strides alone.
template <class T>
class tiling {
 public:
  SOFTNORM_INLINE explicit tiling(const row_plan& plan)
      : plan_(plan), x_(plan.x), pitch_(round_up(plan.x.cols, full)) {
    const bool is_short = pitch_ <= tile_size<T> / full;
    // A decoder has one query for each head, so its tiles run through the groups.
    by_groups_ = is_short && x_.rows <= full / 2 && plan.groups.size() > x_.rows;
    across_ =
        x_.col_stride != 1 && x_.cols > 1 && (by_groups_ ? x_.group_stride : x_.row_stride) == 1;
    if (is_short || (across_ && !plan.ragged)) {
      height_ = full;
    } else if (x_.rows > 1 && pitch_ < tile_size<T> * plan.tallness) {
      height_ = lesser(full, tile_size<T> * plan.tallness / pitch_);
    }
  }

  // Calls work(tile) for the rows [first, last), in an order of its own.
  SOFTNORM_INLINE void run(index first, index last, const executor* split,
                           const tile_runner<T>& work) const {
    const auto run_with = [&](T* scratch) { run_lines(first, last, split, scratch, work); };
    const bool fits = pitch_ * height_ <= scratch_size<T>;
    fits ? with_scratch<T>(run_with) : run_with(nullptr);
    if (elements() >= streaming_bytes / index{sizeof(T)}) vec<T>::fence();
  }

 private:
  static constexpr index full = vec<T>::size;

  index elements() const { return x_.groups * x_.rows * x_.cols; }
  index row_stride() const { return by_groups_ || x_.rows == 1 ? x_.group_stride : x_.row_stride; }

  // To the next tile, or a little way along a row that is too long to wait in the cache.
  index prefetch_distance() const {
    if (elements() < prefetch_bytes / index{sizeof(T)} || !has_plain_rows<T>(x_, x_.cols)) return 0;
    return x_.cols > prefetched_row ? near_prefetch_bytes / index{sizeof(T)}
                                    : height_ * row_stride();
  }

  // A line is the rows of one group, or one row of all the groups.
  SOFTNORM_NOINLINE void run_lines(index first, index last, const executor* split, T* scratch,
                                   const tile_runner<T>& work) const {
    tile<T> rows(1, x_.cols);
    rows.step = by_groups_ ? place{1, 0} : place{0, 1};
    rows.across = across_;
    rows.threads = split;
    if (scratch != nullptr) rows.scratch = memory_at(scratch, pitch_);
    const auto ahead = static_cast<std::uintptr_t>(prefetch_distance()) * sizeof(T);
    rows.upcoming.row_bytes = ahead == 0 ? 0 : row_stride() * index{sizeof(T)};
    rows.upcoming.is_near = ahead != 0 && x_.cols > prefetched_row;
    const bool is_worth_copying = across_ || (x_.col_stride != 1 && work.direct.along != nullptr);
    const bool in_panels = is_worth_copying && !plan_.ragged && scratch != nullptr;
    const index most = split != nullptr ? 1 : height_;
    const index line_length = by_groups_ ? plan_.groups.size() : x_.rows;
    for (place at = place_of(first, line_length); first < last; at = {at.group + 1, 0}) {
      index left = lesser(line_length - at.row, last - first);
      first += left;
      rows.first = by_groups_ ? place{at.row, at.group} : at;
      rows.first.group += plan_.groups.begin;
      locate(rows, plan_);
      if (ahead != 0) rows.upcoming.add(rows.x, rows.y);
      const auto run_rows = [&](index count) SOFTNORM_NOINLINE {
        run_tiles(rows, count, most, ahead, plan_.ragged, work);
      };
      const auto run_any = [&](index count) {
        run_rows(in_panels ? count - run_panels<T>(rows, count, run_rows) : count);
      };
      if (across_ && work.direct.across != nullptr)
        left -= offer_across<T>(rows, left, *work.direct.across, run_any);
      run_any(left);
    }
  }

  const row_plan& plan_;
  const tensor& x_;
  index pitch_;
  index height_ = 1;
  bool by_groups_;
  bool across_;
};

template <class T>
SOFTNORM_NOINLINE void for_many_tiles(const row_plan& plan, const executor& threads,
                                      const tile_runner<T>& work) {
  const tiling<T> tiles(plan);
  parallel_for(threads, plan.groups.size() * plan.x.rows, plan.x.cols,
               [&](index first, index last, const executor* split)
                   SOFTNORM_LAMBDA { tiles.run(first, last, split, work); });
}

// One short row, as a decoder has, needs no tiling.
template <class T>
SOFTNORM_NOINLINE void for_one_row(const row_plan& plan, tile_work<T> work) {
  buffer<T, scratch_size<T>> scratch;
  tile<T> row(1, plan.x.cols);
  row.scratch = memory_at(scratch.values, 0);
  locate(row, plan);
  work(row);
}

// True if the array has at least so many bytes, in rows whose cost is mostly that of their memory.
template <class T>
SOFTNORM_INLINE bool outgrows(const tensor& array, index bytes) {
  return array.cols >= streaming_row_bytes / index{sizeof(T)} &&
         array.groups * array.rows * array.cols >= bytes / index{sizeof(T)};
}

// Calls work(tile) for each tile of x, on the executor's threads. The direct forms are
// offered the rows first, unless there is only one, which `is_small_call` has had.
template <class T>
SOFTNORM_INLINE void for_each_tile(const row_plan& plan, const executor& threads, tile_work<T> work,
                                   const direct_forms<T>& direct = {}) {
  const tensor& x = plan.x;
  if (x.groups == 1 && x.rows == 1 && x.cols <= scratch_size<T> && !is_team_member(threads))
    return for_one_row<T>(plan, work);
  const bool is_short = x.cols >= 1 && x.cols <= scratch_size<T>;
  const bool suits_direct =
      is_short && plan.y != nullptr && !plan.ragged && !outgrows<T>(x, direct_bytes);
  for_many_tiles<T>(plan, threads, {work, suits_direct ? direct : direct_forms<T>{}});
}

// The kind of store follows the size of the whole call, and never changes a value.
template <class T>
SOFTNORM_INLINE bool should_stream(const tensor& y, bool in_place) {
  return outgrows<T>(y, streaming_bytes) && !in_place && has_plain_rows<T>(y, y.cols) &&
         reinterpret_cast<std::uintptr_t>(y.data) % sizeof(T) == 0;
}

// A parameter's value for each row of a tile, in a call with `rows` rows in each group.
template <class T>
SOFTNORM_NOINLINE wide<T> look_up_rows(const row_value& parameter, const tile<T>& shape,
                                       index rows) {
  return shape.by_row([&](index row) { return look_up(parameter, shape.at(row), rows); });
}

template <class T>
SOFTNORM_INLINE wide<T> values_for(const row_value& parameter, const tile<T>& shape, index rows) {
  return is_constant(parameter) ? wide<T>(parameter.detail_constant)
                                : look_up_rows(parameter, shape, rows);
}

// The same, rounded to T.
template <class T>
SOFTNORM_INLINE vec<T> rounded_for(const row_value& parameter, const tile<T>& shape, index rows) {
  return is_constant(parameter) ? vec<T>(static_cast<T>(parameter.detail_constant))
                                : look_up_rows(parameter, shape, rows).rounded();
}

// Writes a tile's values of an output that has one value a row, if the caller asked for it.
template <class T>
SOFTNORM_NOINLINE void report_rows(const tensor& out, tile_place rows, index height,
                                   vec<T> values) {
  if (out.type == element_of<T> && rows.row_stride_of(out) == 1)
    return values.store_first(plain_row<T>(out, rows.first), height);
  for (index row = 0; row < height; ++row) report(out, rows.at(row), values.lane(row));
}

template <class T, class Tile>
SOFTNORM_INLINE void report(const tensor& out, const Tile& shape, const vec<T>& values) {
  if (shape.height() == 1 && out.type == element_of<T>)
    return store_unaligned(plain_row<T>(out, shape.first), values.front());
  if (out.present() && shape.height() > 0) report_rows(out, shape, shape.height(), values);
}

SOFTNORM_END
