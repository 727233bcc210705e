// Rows that lie side by side, as along an axis that is not the last. They are moved to and from
// rows of the compute type by transposing squares of registers.
#pragma once

#include <softnorm/tile/row_pointer.hpp>

SOFTNORM_BEGIN_DETAIL

// The reserved name is the compiler's own, in the copy constructor.
template <class T>
struct square {  // NOLINT(bugprone-reserved-identifier)
  static constexpr index side = vec<T>::size;

  static constexpr index apart = sizeof(vec<T>);

  vec<T> lines[side];

  SOFTNORM_INLINE T* first() { return reinterpret_cast<T*>(lines); }

  template <index Run = side / 2>
  SOFTNORM_INLINE void transpose() {
    unroll<side / 2>([&](index pair) SOFTNORM_LAMBDA {
      const index first = pair / Run * 2 * Run + pair % Run;
      vec<T>::template cross<Run>(lines[first], lines[first + Run]);
    });
    if constexpr (Run > 1) transpose<Run / 2>();
  }
};

// Copies a square whose lines are so many bytes apart. In a function of its own the square stays in
// registers, which saves a quarter of a norm along the channels.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void copy_transposed(const T* from, index from_apart, T* to,
                                                        index to_apart) {
  square<T> part;
  unroll<vec<T>::size>([&](index i) SOFTNORM_LAMBDA {
    part.lines[i] = vec<T>::load(
        reinterpret_cast<const T*>(reinterpret_cast<const char*>(from) + i * from_apart));
  });
  part.transpose();
  unroll<vec<T>::size>([&](index i) SOFTNORM_LAMBDA {
    part.lines[i].store(reinterpret_cast<T*>(reinterpret_cast<char*>(to) + i * to_apart));
  });
}

template <class T>
SOFTNORM_INLINE bool lies_across(const tile_memory& memory) {
  return memory.col_stride != 1 && memory.row_bytes == size_of(memory.type) &&
         (memory.type == element_of<T> || memory.type == element::bf16 ||
          (memory.type == element::f16 && vec<T>::converts_f16));
}

// The hardware does not follow so many short streams, so a later line of each column is asked for.
template <class T>
SOFTNORM_INLINE void prefetch_across(const tile_memory& array, index height, interval cols) {
  const index bytes = height * array.row_bytes;
  const index apart = array.col_stride * array.row_bytes;
  const auto later = reinterpret_cast<std::uintptr_t>(array.data) +
                     static_cast<std::uintptr_t>(at_least(bytes, across_prefetch_bytes));
  for (index byte = 0; byte < bytes; byte += 64) {
    for (index col = cols.begin; col < cols.end; ++col)
      vec<T>::prefetch(later + static_cast<std::uintptr_t>(col * apart + byte));
  }
}

// Calls move(the array's square at a row and a column, as a row of registers for each column; the
// row; the column). The rows go fastest, so each cache line is met once. The last square overlaps
// the one before, so a square lacks columns only if all the rows are that short.
template <class T, class Move>
SOFTNORM_INLINE void each_square(const tile_memory array, index height, interval cols,
                                 const Move& move) {
  const index apart = array.col_stride * array.row_bytes;
  const index count = at_most(vec<T>::size, cols.size());
  for (index next = cols.begin; next < cols.end; next += vec<T>::size) {
    const index col = at_most(next, cols.end - count);
    prefetch_across<T>(array, height, {next, col + count});
    for (index row = 0; row < height; row += vec<T>::size)
      move(tile_memory{array.data + col * apart + row * array.row_bytes, apart, 1, array.type}, row,
           col);
  }
}

// `height` is a whole number of registers.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void read_across(const tile_memory& from, index height,
                                                    interval cols, const tile_memory to) {
  const index count = at_most(vec<T>::size, cols.size());
  if (count == vec<T>::size && from.type == element_of<T>) {
    return each_square<T>(from, height, cols,
                          [&](const tile_memory& columns, index row, index col) SOFTNORM_LAMBDA {
                            copy_transposed(columns.row_as<T>(0), columns.row_bytes,
                                            to.row_as<T>(row) + col, to.row_bytes);
                          });
  }
  square<T> gathered;
  for (vec<T>& line : gathered.lines) line = T{0};
  each_square<T>(from, height, cols,
                 [&](const tile_memory& columns, index row, index col) SOFTNORM_LAMBDA {
                   for (index i = 0; i < count; ++i)
                     gathered.lines[i] = pointer_for<T, true>(columns, i).load(one_register{0});
                   if (count == vec<T>::size || to.padded)
                     return copy_transposed(gathered.first(), gathered.apart,
                                            to.row_as<T>(row) + col, to.row_bytes);
                   square<T> rows;
                   copy_transposed(gathered.first(), gathered.apart, rows.first(), rows.apart);
                   for (index i = 0; i < vec<T>::size; ++i)
                     rows.lines[i].store_first(to.row_as<T>(row + i) + col, count);
                 });
}

// `from` is padded.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_across(const tile_memory from, index height,
                                                     interval cols, const tile_memory& to) {
  const index count = at_most(vec<T>::size, cols.size());
  if (count == vec<T>::size && to.type == element_of<T>) {
    return each_square<T>(to, height, cols,
                          [&](const tile_memory& columns, index row, index col) SOFTNORM_LAMBDA {
                            copy_transposed(from.row_as<T>(row) + col, from.row_bytes,
                                            columns.row_as<T>(0), columns.row_bytes);
                          });
  }
  each_square<T>(
      to, height, cols, [&](const tile_memory& columns, index row, index col) SOFTNORM_LAMBDA {
        square<T> spare;
        copy_transposed(from.row_as<T>(row) + col, from.row_bytes, spare.first(), spare.apart);
        for (index i = 0; i < count; ++i)
          pointer_for<T, true>(columns, i).store(one_register{0}, spare.lines[i]);
      });
}

SOFTNORM_END
