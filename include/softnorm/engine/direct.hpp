// The usual case, compiled into the operator: short rows of one length that are arrays of T. An
// operator that takes its tile as `auto&` gets this form as well as the general one. The loop and
// so the bits are the same, but a pass costs some 10 instructions where it would cost 100.
//
// A direct tile has no slow path. It declines instead, before an input has been written, and the
// general form then takes its rows.
#pragma once

#include <softnorm/engine/map_fold.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct direct_rows {
  T* data;  // null if the array is absent
  index stride;

  SOFTNORM_INLINE bool present() const { return data != nullptr; }
  SOFTNORM_INLINE T* row(index number) const { return data + number * stride; }
  SOFTNORM_INLINE plain_row_codec<T> for_row(index number) const { return opaque(row(number)); }
};

// Where `array`, which is of T, holds a tile.
template <class T>
SOFTNORM_INLINE direct_rows<T> rows_of(const tensor& array, const tile_place& rows) {
  return {plain_row<T>(array, rows.first), rows.row_stride_of(array)};
}

template <class T>
SOFTNORM_INLINE direct_rows<T> direct_rows_of(const tile_memory& memory) {
  return {memory.row_as<T>(0), memory.row_bytes / index{sizeof(T)}};
}

template <class T>
struct direct_tile : tile_place {
  index count;  // of rows
  index width;
  direct_rows<T> x;
  direct_rows<T> y;
  bool padded = false;  // x and y are buffers of ours, so what lies between their rows may be used
  bool declined = false;  // then every pass does nothing

  SOFTNORM_INLINE index height() const { return declined ? 0 : count; }
  SOFTNORM_INLINE void decline() { declined = true; }

  template <class Mask>
  SOFTNORM_INLINE row_set rows_where(const Mask& chosen) const {
    return chosen.bits() & (row_bit(count) - 1);
  }

  // Room for its rows in `scratch`, laid out so that a pass from x can take them as one.
  SOFTNORM_INLINE direct_rows<T> rows_in(T* scratch) const {
    return {scratch, padded ? x.stride : width};
  }
};

// across.hpp has the other kind of `Rows`.
template <class T, class Rows = direct_rows<T>>
struct direct_source : Rows {
  direct_tile<T>& shape;

  SOFTNORM_INLINE direct_source(direct_tile<T>& rows, const Rows& memory)
      : Rows(memory), shape(rows) {}
  SOFTNORM_INLINE direct_source(direct_tile<T>& rows, const tensor& array)
      : direct_source(rows, rows_of<T>(array, rows)) {}
};

template <class T, class Value>
SOFTNORM_INLINE auto in_direct_loop(const Value& value) {
  if constexpr (std::is_base_of_v<direct_rows<T>, Value>) {
    return direct_rows<T>(value);
  } else {
    return row_values<Value>{value};
  }
}

template <class Function, class = void>
inline constexpr bool differs_by_row = false;
template <class Function>
inline constexpr bool differs_by_row<Function, std::void_t<decltype(&Function::for_row)>> = true;

// Rows without gaps are one long row to a function that is the same for them all.
template <forms = forms::plain, class T, class Function, class... More>
SOFTNORM_INLINE void map(const direct_rows<T>& y, const Function& f, const direct_source<T>& first,
                         const More&... more) {
  const direct_tile<T>& shape = first.shape;
  if (shape.declined) return;
  const bool as_one = sizeof...(More) == 0 && !differs_by_row<Function> &&
                      first.stride == y.stride && (y.stride == shape.width || shape.padded);
  const index width = sizeof...(More) == 0 && shape.padded ? y.stride : shape.width;
  no_reduction::partial none[vec<T>::size];
  loop_over<T, no_reduction, true>({0, as_one ? 1 : shape.count},
                                   {0, as_one ? shape.count * y.stride : width}, lookahead{}, none,
                                   f, y, in_direct_loop<T>(first), in_direct_loop<T>(more)...);
}

template <class Reducer, bool Writes, class T, class Function, class... More>
SOFTNORM_INLINE auto sweep(const direct_rows<T>& y, const Function& f,
                           const direct_source<T>& first, const More&... more) {
  const direct_tile<T>& shape = first.shape;
  partial_results<Reducer, T> partials(shape.count);
  if (!shape.declined) {
    loop_over<T, Reducer, Writes>({0, shape.count}, {0, shape.width}, lookahead{}, partials.rows, f,
                                  y, in_direct_loop<T>(first), in_direct_loop<T>(more)...);
  }
  return partials.finish(shape.count);
}

template <class Reducer, class T, class Function, class... More>
SOFTNORM_INLINE auto fold(const Function& f, const direct_source<T>& first, const More&... more) {
  return sweep<Reducer, false>(direct_rows<T>{}, f, first, more...);
}

// A sum has a pass of its own, since the tile is in the L1 cache and the first may then take its
// rows as one.
template <class Reducer, class T, class Function, class... More>
SOFTNORM_INLINE auto map_fold(const direct_rows<T>& y, const Function& f,
                              const direct_source<T>& first, const More&... more) {
  if constexpr (is_maximum<Reducer>) {
    return sweep<Reducer, true>(y, f, first, more...);
  } else {
    map(y, f, first, more...);
    return fold<once_stored<Reducer>>(unchanged, direct_source<T>(first.shape, y));
  }
}

// Takes the first rows of a run, tile by tile, and returns how many they were.
template <class T>
using direct_work = function_ref<index(const direct_tile<T>& run)>;

// Calls work(tile) for each tile of a run until one declines, and returns the rows that were done.
template <class T, class Work>
SOFTNORM_INLINE index each_direct_tile(const direct_tile<T>& run, const Work& work) {
  direct_tile<T> rows = run;
  const index count = run.count;
  const index height = run.width * lesser(count, vec<T>::size) <= tile_size<T>
                           ? vec<T>::size
                           : greater<index>(tile_size<T> / run.width, 1);
  for (index done = 0;;) {
    rows.count = lesser(height, count - done);
    work(rows);
    if (rows.declined) return done;
    if ((done += rows.count) == count) return done;
    rows.first = rows.at(height);
    rows.x.data += height * rows.x.stride;
    rows.y.data += height * rows.y.stride;
  }
}

SOFTNORM_END
