// Cuts a call's rows into tiles, and shares them among the host's threads.
#pragma once

#include <softnorm/core/row_value.hpp>
#include <softnorm/engine/map_fold.hpp>

SOFTNORM_BEGIN_DETAIL

// How the rows of x are grouped, which follows its shape and strides alone.
template <class T>
class tiling {
 public:
  // `ragged` says that the rows will be narrowed, each to columns of its own.
  SOFTNORM_INLINE tiling(const tensor& x, bool ragged) : x_(x), ragged_(ragged) {
    constexpr index full = vec<T>::size;
    const index pitch = round_up(x.cols, full);
    const bool is_short = pitch <= tile_size<T> / full;
    // A decoder has one query for each head, so its tiles run through the groups.
    by_groups_ = is_short && x.rows <= full / 2 && x.groups > x.rows;
    across_ = x.col_stride != 1 && x.cols > 1 && (by_groups_ ? x.group_stride : x.row_stride) == 1;
    if (is_short || (across_ && !ragged)) {
      height_ = full;
    } else if (x.rows > 1 && pitch < tile_size<T>) {
      height_ = tile_size<T> / pitch;
    }
  }

  // Calls work(tile) for the rows [first, last), in an order of its own.
  SOFTNORM_NOINLINE void run(index first, index last, const executor* split,
                             function_ref<void(tile<T>&)> work) const {
    buffer<T, scratch_size<T>> scratch;
    tile<T> rows;
    rows.step = by_groups_ ? place{1, 0} : place{0, 1};
    rows.width = x_.cols;
    rows.across = across_;
    rows.threads = split;
    const index pitch = round_up(x_.cols, vec<T>::size);
    const tile_memory whole_rows =
        pitch * height_ <= scratch_size<T> ? memory_at(scratch.values, pitch) : tile_memory{};
    rows.spare = height_ == 1 ? scratch.values : nullptr;
    const auto ahead = static_cast<std::uintptr_t>(prefetch_distance()) * sizeof(T);
    rows.upcoming = 0;
    rows.upcoming_row_bytes = ahead == 0 ? 0 : row_stride() * index{sizeof(T)};
    rows.ragged = true;
    const index most = split != nullptr ? 1 : height_;
    const index line_length = by_groups_ ? x_.groups : x_.rows;
    for (place at = place_of(first, line_length); first < last; at = {at.group + 1, 0}) {
      const index end = lesser(line_length, at.row + (last - first));
      first += end - at.row;
      for (; at.row < end; at.row += most) {
        const index height = lesser(most, end - at.row);
        rows.first = by_groups_ ? place{at.row, at.group} : at;
        if (ragged_ || rows.ragged || height != rows.height()) {
          rows.open(height);
          rows.scratch = whole_rows;
        }
        if (ahead != 0) rows.upcoming = reinterpret_cast<std::uintptr_t>(plain_row<T>(x_, rows.first)) + ahead;
        work(rows);
      }
    }
    if (elements() >= streaming_bytes / index{sizeof(T)}) vec<T>::fence();
  }

 private:
  index elements() const { return x_.groups * x_.rows * x_.cols; }
  index row_stride() const { return by_groups_ || x_.rows == 1 ? x_.group_stride : x_.row_stride; }

  // To the next tile, or a little way along a row that is too long to wait in the cache.
  index prefetch_distance() const {
    if (elements() < prefetch_bytes / index{sizeof(T)} || !has_plain_rows<T>(x_, x_.cols)) return 0;
    return x_.cols > 2 * task_elements ? block_size<T> : height_ * row_stride();
  }

  const tensor& x_;
  bool ragged_;
  index height_ = 1;
  bool by_groups_;
  bool across_;
};

template <class T>
SOFTNORM_NOINLINE void for_many_tiles(const tensor& x, const executor& threads, bool ragged,
                                      function_ref<void(tile<T>&)> work) {
  const tiling<T> tiles(x, ragged);
  parallel_for(threads, x.groups * x.rows, x.cols, [&](index first, index last, const executor* split) SOFTNORM_LAMBDA {
    tiles.run(first, last, split, work);
  });
}

// One short row, as a decoder has, needs no plan.
template <class T>
SOFTNORM_NOINLINE void for_one_row(index cols, function_ref<void(tile<T>&)> work) {
  buffer<T, scratch_size<T>> scratch;
  tile<T> row(1, cols);
  row.scratch = memory_at(scratch.values, 0);
  work(row);
}

// Calls work(tile) for each tile of x, on the executor's threads.
template <class T>
SOFTNORM_INLINE void for_each_tile(const tensor& x, const executor& threads, bool ragged,
                                   function_ref<void(tile<T>&)> work) {
  if (x.groups == 1 && x.rows == 1 && x.cols <= scratch_size<T>) return for_one_row<T>(x.cols, work);
  for_many_tiles<T>(x, threads, ragged, work);
}

// The kind of store follows the size of the whole call, and never changes a value.
template <class T>
SOFTNORM_INLINE bool should_stream(const tensor& y, bool in_place) {
  return y.cols >= streaming_row_bytes / index{sizeof(T)} && !in_place &&
         y.groups * y.rows * y.cols >= streaming_bytes / index{sizeof(T)} &&
         has_plain_rows<T>(y, y.cols) && reinterpret_cast<std::uintptr_t>(y.data) % sizeof(T) == 0;
}

// A parameter's value for each row of a tile, in a call with `rows` rows in each group.
template <class T>
SOFTNORM_NOINLINE wide<T> look_up_rows(const row_value& parameter, const tile<T>& shape, index rows) {
  return shape.by_row([&](index row) { return look_up(parameter, shape.at(row), rows); });
}

template <class T>
SOFTNORM_INLINE wide<T> values_for(const row_value& parameter, const tile<T>& shape, index rows) {
  return is_constant(parameter) ? wide<T>(parameter.detail_constant) : look_up_rows(parameter, shape, rows);
}

// The same, rounded to T.
template <class T>
SOFTNORM_INLINE vec<T> rounded_for(const row_value& parameter, const tile<T>& shape, index rows) {
  return is_constant(parameter) ? vec<T>(static_cast<T>(parameter.detail_constant))
                                : look_up_rows(parameter, shape, rows).rounded();
}

// Writes a tile's values of an output that has one value a row, if the caller asked for it.
template <class T>
SOFTNORM_NOINLINE void report(const tensor& out, const tile<T>& shape, const vec<T>& values) {
  if (!out.present()) return;
  const index apart = shape.step.row != 0 ? out.row_stride : out.group_stride;
  if (out.type == element_of<T> && apart == 1)
    return values.store_first(plain_row<T>(out, shape.first), shape.height());
  for (index row = 0; row < shape.height(); ++row) report(out, shape.at(row), values.lane(row));
}

SOFTNORM_END
