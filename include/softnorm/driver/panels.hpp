// Strided rows reach a formula as plain ones: several tiles of them are copied at once. A tile
// alone may take half a cache line of each column, and lose the other half if they share a set.
#pragma once

#include <softnorm/driver/staging.hpp>

SOFTNORM_BEGIN_DETAIL

SOFTNORM_INLINE bool is_strided(const tile_memory& array) { return array.col_stride != 1; }

template <class T>
SOFTNORM_INLINE void read_panel(const tile_memory& x, index height, index width,
                                const tile_memory& panel) {
  if (lies_across<T>(x)) return read_across<T>(x, height, {0, width}, panel);
  for (index row = 0; row < height; ++row) read_line(x.row(row), width, panel.row_as<T>(row));
}

template <class T>
SOFTNORM_INLINE void write_panel(const tile_memory& panel, index height, index width,
                                 const tile_memory& y) {
  if (lies_across<T>(y)) return write_across<T>(panel, height, {0, width}, y);
  for (index row = 0; row < height; ++row) write_line(panel.row_as<T>(row), width, y.row(row));
}

// Calls run_rows(how many) for full tiles from `rows` on, of `count` strided rows, and returns how
// many rows those were. The panels lie in the scratch that one tile leaves over, without gaps.
template <class T>
SOFTNORM_NOINLINE index run_panels(tile<T>& rows, index count, function_ref<void(index)> run_rows) {
  constexpr index full = vec<T>::size;
  const index width = rows.width;
  const index taken = full * round_up(width, full);
  const index room = (scratch_size<T> - taken) / 2 & -full;
  const index most = at_most(most_panel_rows, (room - (width % full != 0) * full) / width) & -full;
  if (most < full || count < full) return 0;
  T* const spare = rows.scratch.template row_as<T>(0) + taken;
  const tile_memory x_panel = memory_at(spare, width);
  const tile_memory y_panel = memory_at(spare + room, width);
  const bool stages_y = is_strided(rows.y);
  index done = 0;
  for (index height = 0; (height = at_most(most, (count - done) & -full)) > 0; done += height) {
    const tile_memory x = rows.x;
    const tile_memory y = rows.y;
    read_panel<T>(x, height, width, x_panel);
    rows.x = x_panel;
    if (stages_y) rows.y = y_panel;
    run_rows(height);
    if (stages_y) write_panel<T>(y_panel, height, width, y);
    rows.x = x.from_row(height);
    rows.y = y.from_row(height);
  }
  return done;
}

SOFTNORM_END
