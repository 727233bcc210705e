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
  SOFTNORM_INLINE tile_memory memory() { return memory_at(first(), side); }

  template <index Run = side / 2>
  SOFTNORM_INLINE void transpose() {
    unroll<side / 2>([&](index pair) SOFTNORM_LAMBDA {
      const index first = pair / Run * 2 * Run + pair % Run;
      vec<T>::template cross<Run>(lines[first], lines[first + Run]);
    });
    if constexpr (Run > 1) transpose<Run / 2>();
  }
};

// Copies a square whose lines are so many bytes apart; `to` may be `from`. In a function of its own
// the square stays in registers, which saves a quarter of a norm along the channels.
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

// Calls move(the array's square at a row and a column, as a row of registers for each column; its
// number of columns; the row; the column). The rows go fastest, so each cache line is met once.
// The last columns come first: in a buffer without gaps, they run over into the next row's first.
template <class T, class Move>
SOFTNORM_INLINE void each_square(const tile_memory& array, index height, interval cols,
                                 const Move& move) {
  const index apart = array.col_stride * array.row_bytes;
  const index bytes = array.row_bytes;
  const element type = array.type;
  // The hardware does not follow so many short streams, so a later line of each is asked for.
  const auto ahead = static_cast<std::uintptr_t>(at_least(height * bytes, across_prefetch_bytes));
  for (index col = cols.begin + ((cols.size() - 1) & -vec<T>::size); col >= cols.begin;
       col -= vec<T>::size) {
    const index count = at_most(vec<T>::size, cols.end - col);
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
  each_square<T>(from, height, cols,
                 [&](tile_memory columns, index count, index row, index col) SOFTNORM_LAMBDA {
                   square<T> spare;
                   if (count != vec<T>::size || columns.type != element_of<T>) {
                     for (index i = 0; i < vec<T>::size; ++i)
                       spare.lines[i] = i < count
                                            ? pointer_for<T, true>(columns, i).load(one_register{0})
                                            : T{0};
                     columns = spare.memory();
                   }
                   if (count == vec<T>::size || to.padded)
                     return copy_transposed(columns.row_as<T>(0), columns.row_bytes,
                                            to.row_as<T>(row) + col, to.row_bytes);
                   copy_transposed(spare.first(), spare.apart, spare.first(), spare.apart);
                   for (index i = 0; i < vec<T>::size; ++i)
                     spare.lines[i].store_first(to.row_as<T>(row + i) + col, count);
                 });
}

// `from` is padded.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_across(const tile_memory from, index height,
                                                     interval cols, const tile_memory& to) {
  each_square<T>(
      to, height, cols,
      [&](const tile_memory& columns, index count, index row, index col) SOFTNORM_LAMBDA {
        const T* rows = from.row_as<T>(row) + col;
        if (count == vec<T>::size && columns.type == element_of<T>)
          return copy_transposed(rows, from.row_bytes, columns.row_as<T>(0), columns.row_bytes);
        square<T> spare;
        copy_transposed(rows, from.row_bytes, spare.first(), spare.apart);
        for (index i = 0; i < count; ++i)
          pointer_for<T, true>(columns, i).store(one_register{0}, spare.lines[i]);
      });
}

SOFTNORM_END
