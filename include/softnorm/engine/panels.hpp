// Runs of short rows whose elements are not contiguous, as along an axis that is not the last.
#pragma once

#include <softnorm/engine/across.hpp>

SOFTNORM_BEGIN_DETAIL

SOFTNORM_INLINE bool is_strided(const tile_memory& array) { return array.col_stride != 1; }

template <class T>
SOFTNORM_INLINE void read_panel(const tile_memory& x, index height, index width,
                                const tile_memory& panel) {
  if (lies_across<T>(x)) return read_across<T>(x, height, {0, width}, panel);
  for (index row = 0; row < height; ++row) {
    // A direct pass runs over the padding too, where a subnormal number would slow it.
    vec<T>(T{0}).store(panel.row_as<T>(row) + ((width - 1) & -vec<T>::size));
    read_line(x.row(row), width, panel.row_as<T>(row));
  }
}

template <class T>
SOFTNORM_INLINE void write_panel(const tile_memory& panel, index height, index width,
                                 const tile_memory& y) {
  if (lies_across<T>(y)) return write_across<T>(panel, height, {0, width}, y);
  for (index row = 0; row < height; ++row) write_line(panel.row_as<T>(row), width, y.row(row));
}

// Calls run_rows(how many) for full tiles from `rows` on, of `count` strided rows, and returns how
// many rows those were. A panel of several tiles is copied at once, into the scratch that one tile
// leaves over: a tile alone may take half a cache line of each column, and lose the other half if
// they share a set.
template <class T>
SOFTNORM_NOINLINE index run_panels(tile<T>& rows, index count, function_ref<void(index)> run_rows) {
  constexpr index full = vec<T>::size;
  const index pitch = round_up(rows.width, full);
  const index most = lesser(most_panel_rows, (scratch_size<T> / pitch - full) / 2) & -full;
  if (most < full || count < full || !is_strided(rows.x)) return 0;
  const tile_memory x_panel = memory_at(rows.scratch.template row_as<T>(full), pitch);
  const tile_memory y_panel = memory_at(x_panel.row_as<T>(most), pitch);
  const bool stages_y = is_strided(rows.y);
  index done = 0;
  for (index height = 0; (height = lesser(most, (count - done) & -full)) > 0; done += height) {
    const tile_memory x = rows.x;
    const tile_memory y = rows.y;
    read_panel<T>(x, height, rows.width, x_panel);
    rows.x = x_panel;
    if (stages_y) rows.y = y_panel;
    run_rows(height);
    if (stages_y) write_panel<T>(y_panel, height, rows.width, y);
    rows.x = x.from_row(height);
    rows.y = y.from_row(height);
  }
  return done;
}

// Offers `direct` the whole tiles of `count` rows that lie side by side, and returns how many rows
// those were. What it declines goes to otherwise(how many).
template <class T>
SOFTNORM_NOINLINE index offer_across(tile<T>& rows, index count, const direct_work<T>& direct,
                                     function_ref<void(index)> otherwise) {
  const auto suits = [](const tile_memory& array) {
    return array.type == element_of<T> && lies_across<T>(array);
  };
  if (rows.width > most_across_cols || !suits(rows.x) || !suits(rows.y)) return 0;
  count &= -vec<T>::size;
  for (index left = count; left > 0;) {
    const index done = direct({rows,
                               left,
                               rows.width,
                               {rows.x.template row_as<T>(0), rows.x.col_stride},
                               {rows.y.template row_as<T>(0), rows.y.col_stride}});
    rows.advance(done);
    const index declined = lesser(left - done, declined_tiles * vec<T>::size);
    otherwise(declined);
    left -= done + declined;
  }
  return count;
}

SOFTNORM_END
