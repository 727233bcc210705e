// Rows that lie side by side, as along an axis that is not the last. They are moved to and from
// rows of the compute type by transposing squares of registers.
#pragma once

#include <softnorm/engine/codec.hpp>

SOFTNORM_BEGIN_DETAIL

// The reserved name is the compiler's own, in the copy constructor.
template <class T>
struct square {  // NOLINT(bugprone-reserved-identifier)
  static constexpr index side = vec<T>::size;

  vec<T> lines[side];

  template <index Run = side / 2>
  SOFTNORM_INLINE void transpose() {
    unroll<side / 2>([&](index pair) SOFTNORM_LAMBDA {
      const index first = pair / Run * 2 * Run + pair % Run;
      vec<T>::template cross<Run>(lines[first], lines[first + Run]);
    });
    if constexpr (Run > 1) transpose<Run / 2>();
  }
};

template <class T>
SOFTNORM_INLINE bool lies_across(const tile_memory& memory) {
  return memory.col_stride != 1 && memory.row_bytes == size_of(memory.type) &&
         (memory.type == element_of<T> || memory.type == element::bf16 ||
          (memory.type == element::f16 && vec<T>::converts_f16));
}

// Calls move(the array's square at a row and a column, as a row of registers for each column; its
// number of columns; the row; the column). The rows go fastest, so each cache line is met once.
template <class T, class Move>
SOFTNORM_INLINE void each_square(const tile_memory& array, index height, interval cols,
                                 const Move& move) {
  const index apart = array.col_stride * array.row_bytes;
  const index bytes = array.row_bytes;
  const element type = array.type;
  // The hardware does not follow so many short streams, so a later line of each is asked for.
  const auto ahead = static_cast<std::uintptr_t>(greater(height * bytes, across_prefetch_bytes));
  for (index col = cols.begin; col < cols.end; col += vec<T>::size) {
    const index count = lesser(vec<T>::size, cols.end - col);
    char* corner = array.data + col * apart;
    for (index row = 0; row < height; row += vec<T>::size) {
      char* first = corner + row * bytes;
      move(tile_memory{first, apart, 1, type}, count, row, col);
      if (row * bytes % 64 != 0) continue;
      for (index i = 0; i < count; ++i)
        vec<T>::prefetch(reinterpret_cast<std::uintptr_t>(first + i * apart) + ahead);
    }
  }
}

// `height` is a whole number of registers.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void read_across(const tile_memory& from, index height,
                                                    interval cols, const tile_memory to) {
  each_square<T>(
      from, height, cols,
      [&](const tile_memory& columns, index count, index row, index col) SOFTNORM_LAMBDA {
        square<T> part;
        if (count == vec<T>::size && columns.type == element_of<T>) {
          unroll<vec<T>::size>(
              [&](index i) SOFTNORM_LAMBDA { part.lines[i] = vec<T>::load(columns.row_as<T>(i)); });
        } else {
          square<T> read;
          for (index i = 0; i < vec<T>::size; ++i)
            read.lines[i] = i < count ? row_codec<T, true>(columns, i).load(one_register{0}) : T{0};
          part = read;
        }
        part.transpose();
        unroll<vec<T>::size>([&](index i) SOFTNORM_LAMBDA {
          T* place = to.row_as<T>(row + i) + col;
          count == vec<T>::size || to.padded ? part.lines[i].store(place)
                                             : part.lines[i].store_first(place, count);
        });
      });
}

// The rows of `from` are whole registers.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_across(const tile_memory from, index height,
                                                     interval cols, const tile_memory& to) {
  each_square<T>(to, height, cols,
                 [&](const tile_memory& columns, index count, index row, index col)
                     SOFTNORM_LAMBDA {
                       square<T> part;
                       unroll<vec<T>::size>([&](index i) SOFTNORM_LAMBDA {
                         part.lines[i] = vec<T>::load(from.row_as<T>(row + i) + col);
                       });
                       part.transpose();
                       if (columns.type == element_of<T>) {
                         unroll<vec<T>::size>([&](index i) SOFTNORM_LAMBDA {
                           if (i < count) part.lines[i].store(columns.row_as<T>(i));
                         });
                       } else {
                         square<T> halves = part;
                         for (index i = 0; i < count; ++i)
                           row_codec<T, true>(columns, i).store(one_register{0}, halves.lines[i]);
                       }
                     });
}

// Calls run_rows(how many) for full tiles from `rows` on, of `count` rows that lie across, and
// returns how many rows those were. A panel of several tiles is transposed at once, in the scratch
// that one tile leaves over: a tile alone takes half a cache line of each column, and loses the
// other half if they share a set.
template <class T>
SOFTNORM_NOINLINE index run_panels(tile<T>& rows, index count, function_ref<void(index)> run_rows) {
  constexpr index full = vec<T>::size;
  const index pitch = round_up(rows.width, full);
  const index most = lesser(most_panel_rows, (scratch_size<T> / pitch - full) / 2) & -full;
  if (most < full || count < full || !lies_across<T>(rows.x)) return 0;
  const tile_memory x_panel = memory_at(rows.scratch.template row_as<T>(full), pitch);
  const tile_memory y_panel = memory_at(x_panel.row_as<T>(most), pitch);
  const bool stages_y = lies_across<T>(rows.y);
  index done = 0;
  for (index height = 0; (height = lesser(most, (count - done) & -full)) > 0; done += height) {
    const tile_memory x = rows.x;
    const tile_memory y = rows.y;
    read_across<T>(x, height, {0, rows.width}, x_panel);
    rows.x = x_panel;
    if (stages_y) rows.y = y_panel;
    run_rows(height);
    if (stages_y) write_across<T>(y_panel, height, {0, rows.width}, y);
    rows.x = x.from_row(height);
    rows.y = y.from_row(height);
  }
  return done;
}

SOFTNORM_END
