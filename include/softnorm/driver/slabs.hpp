// Strided rows reach a formula as plain ones: a slab of several tiles is copied at once. A tile
// alone may take half a cache line of each column, and lose the other half if they share a set.
#pragma once

#include <softnorm/driver/staging.hpp>

SOFTNORM_BEGIN_DETAIL

SOFTNORM_INLINE bool is_strided(const tile_memory& array) { return array.col_stride != 1; }

template <class T>
SOFTNORM_INLINE void read_slab(const tile_memory& x, index height, index width,
                               const tile_memory& slab) {
  if (lies_across<T>(x)) return read_across<T>(x, height, {0, width}, slab);
  for (index row = 0; row < height; ++row) read_line(x.row(row), width, slab.row_as<T>(row));
}

template <class T>
SOFTNORM_INLINE void write_slab(const tile_memory& slab, index height, index width,
                                const tile_memory& y) {
  if (lies_across<T>(y)) return write_across<T>(slab, height, {0, width}, y);
  for (index row = 0; row < height; ++row) write_line(slab.row_as<T>(row), width, y.row(row));
}

// Calls run_rows(how many) for full tiles from `rows` on, of `count` strided rows, and returns how
// many rows those were. The slabs lie in the scratch that one tile leaves over, without gaps.
template <class T>
SOFTNORM_NOINLINE index run_slabs(tile<T>& rows, index count, function_ref<void(index)> run_rows) {
  constexpr index full = vec<T>::size;
  const index width = rows.width;
  const index taken = full * round_up(width, full);
  const index room = (scratch_size<T> - taken) / 2 & -full;
  const index most = at_most(most_slab_rows, (room - (width % full != 0) * full) / width) & -full;
  if (most < full || count < full) return 0;
  T* const spare = rows.scratch.template row_as<T>(0) + taken;
  const tile_memory x_slab = memory_at(spare, width);
  const tile_memory y_slab = memory_at(spare + room, width);
  const bool stages_y = is_strided(rows.y);
  index done = 0;
  for (index height = 0; (height = at_most(most, (count - done) & -full)) > 0; done += height) {
    const tile_memory x = rows.x;
    const tile_memory y = rows.y;
    read_slab<T>(x, height, width, x_slab);
    rows.x = x_slab;
    if (stages_y) rows.y = y_slab;
    run_rows(height);
    if (stages_y) write_slab<T>(y_slab, height, width, y);
    rows.x = x.from_row(height);
    rows.y = y.from_row(height);
  }
  return done;
}

SOFTNORM_END
