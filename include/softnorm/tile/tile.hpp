// The unit of work: up to a register's worth of rows, and where an array holds them.
#pragma once

#include <softnorm/core/executor.hpp>
#include <softnorm/core/range.hpp>
#include <softnorm/tile/lanes.hpp>
#include <softnorm/tile/tuning.hpp>

SOFTNORM_BEGIN_DETAIL

// What it takes for a loop to reach an array. A pass takes the union over its arrays.
enum access : std::uint8_t {
  as_is = 0,      // the rows are plain: arrays of the compute type
  converted = 1,  // they are arrays of halves or bytes, which convert in registers
  staged = 2,     // they have to go through a block on the stack
  uncached = 4    // they are written past the cache, from a cache line's start
};

// A tile's rows in one array. Columns keep the numbers that they have in x, so an array that holds
// only some of them has `data` where column 0 would be. For an 8-bit view, or rows that are
// `wrapped`, `data` is the view itself, in which the rows are found by their places.
struct tile_memory {
  char* data = nullptr;
  index row_bytes = 0;
  index col_stride = 1;
  element type = element::none;
  std::uint8_t needs = as_is;
  bool padded = false;  // a buffer of ours, which has room for a whole register at each column

  tile_memory() = default;
  SOFTNORM_METHOD tile_memory(char* first, index bytes, index stride, element stored,
                              std::uint8_t needed = as_is, bool is_padded = false)
      : data(first),
        row_bytes(bytes),
        col_stride(stride),
        type(stored),
        needs(needed),
        padded(is_padded) {}
  // Written out, because GCC would copy it in wide pieces, each of which waits for the narrow
  // stores that made it.
  SOFTNORM_METHOD tile_memory(const tile_memory& other)
      : tile_memory(other.data, other.row_bytes, other.col_stride, other.type, other.needs,
                    other.padded) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment,modernize-use-equals-default)
  SOFTNORM_METHOD tile_memory& operator=(const tile_memory& other) {
    data = other.data;
    row_bytes = other.row_bytes;
    col_stride = other.col_stride;
    type = other.type;
    needs = other.needs;
    padded = other.padded;
    return *this;
  }

  SOFTNORM_INLINE bool present() const { return type != element::none; }
  SOFTNORM_INLINE bool is_plain() const { return needs == as_is; }
  SOFTNORM_INLINE line row(index number) const {
    return {data + number * row_bytes, col_stride, type};
  }
  template <class T>
  SOFTNORM_INLINE T* row_as(index number) const {
    return reinterpret_cast<T*>(data + number * row_bytes);
  }

  SOFTNORM_INLINE tile_memory from_row(index number) const {
    tile_memory rest = *this;
    rest.skip_rows(number);
    return rest;
  }

  // By way of an integer, since the last tile's successor lies outside the array.
  SOFTNORM_INLINE void skip_rows(index count) {
    data = bit_cast<char*>(reinterpret_cast<std::uintptr_t>(data) +
                           static_cast<std::uintptr_t>(count * row_bytes));
  }

  // Asks for some columns of a row, which need not be within the array.
  template <class T>
  SOFTNORM_INLINE void prefetch(index row, interval cols) const {
    const auto first = reinterpret_cast<std::uintptr_t>(from_row(row).data);
    for (index col = cols.begin; col < cols.end; col += 64 / index{sizeof(T)})
      vec<T>::prefetch(first + static_cast<std::uintptr_t>(col) * sizeof(T));
  }

  // The same memory, for values that will be read again.
  SOFTNORM_INLINE tile_memory cached() const {
    return {data,  row_bytes, col_stride, type, static_cast<std::uint8_t>(needs & ~uncached),
            padded};
  }
};

// Rows of `pitch` elements at `buffer`, whose first element is that of `row` and `col`.
template <class T>
SOFTNORM_INLINE tile_memory memory_at(T* buffer, index pitch, index row = 0, index col = 0) {
  const auto before = static_cast<std::uintptr_t>(row * pitch + col) * sizeof(T);
  return {bit_cast<char*>(reinterpret_cast<std::uintptr_t>(buffer) - before),
          pitch * index{sizeof(T)},
          1,
          element_of<T>,
          as_is,
          pitch != 0};
}

// What a pass prefetches: the rows of the next tile, or a later part of a long row.
struct lookahead {
  std::uintptr_t rows;  // 0 for none
  index row_bytes;
  std::uintptr_t to_second;  // from there to the rows of a second array, or 0
  bool is_near;              // along a long row: then the L1 cache gets it, saving up to a fifth

  // The lines that a step of four registers will read.
  template <class T>
  SOFTNORM_INLINE void fetch(index row, index col) const {
    const std::uintptr_t first =
        rows + static_cast<std::uintptr_t>(row * row_bytes + col * index{sizeof(T)});
    if (is_near) return fetch_step<T, 1>(first);
    fetch_step<T, 2>(first);
    if (to_second != 0) fetch_step<T, 2>(first + to_second);
  }

  template <class T, int Level>
  static SOFTNORM_INLINE void fetch_step(std::uintptr_t first) {
    for (std::uintptr_t byte = 0; byte < 4 * sizeof(vec<T>); byte += 64)
      vec<T>::template prefetch<Level>(first + byte);
  }

  // A long row may have left the cache since the last pass, so a pass that prefetches follows its
  // first input. On a Zen 5 that saves up to a fifth.
  SOFTNORM_INLINE void follow(const tile_memory& input) {
    if (is_near && input.present() && input.is_plain())
      rows = reinterpret_cast<std::uintptr_t>(input.data) + near_prefetch_bytes;
  }

  // Has `fetch` ask for the rows of `second` too, if they are laid out as those of x are.
  SOFTNORM_INLINE void add(const tile_memory& x, const tile_memory& second) {
    if (second.present() && second.is_plain() && second.row_bytes == row_bytes)
      to_second =
          reinterpret_cast<std::uintptr_t>(second.data) - reinterpret_cast<std::uintptr_t>(x.data);
  }
};

// Some of a tile's rows, each with a run of its columns.
template <class T>
struct patch {
  index first_row;
  index last_row;  // one past it
  interval span;   // holds every row's columns
  bool ragged;     // false if they are the span in every row
  lookahead upcoming;
  interval cols[vec<T>::size];

  SOFTNORM_NOINLINE patch part(index first, index last, interval limit) const {
    patch result;
    result.first_row = first;
    result.last_row = last;
    result.span = limit;
    result.ragged = ragged;
    result.upcoming = upcoming;
    for (index row = first; row < last; ++row) {
      const index begin = clamp(cols[row].begin, limit.begin, limit.end);
      result.cols[row] = {begin, clamp(cols[row].end, begin, limit.end)};
    }
    return result;
  }

  patch only(row_set rows) const {
    patch result = part(first_row, last_row, span);
    result.leave_out(~rows);
    return result;
  }

  void leave_out(row_set rows) {
    for (index row = first_row; row < last_row; ++row) {
      if (has_row(rows, row)) cols[row].end = cols[row].begin;
    }
    ragged = true;
  }
};

// Which of a call's rows a tile has.
struct tile_place {
  place first{0, 0};
  place step{0, 1};  // from one row to the next: down a group, or through the groups

  SOFTNORM_INLINE place at(index row) const {
    return {first.group + row * step.group, first.row + row * step.row};
  }
  SOFTNORM_INLINE index row_stride_of(const tensor& array) const {
    return step.row != 0 ? array.row_stride : array.group_stride;
  }
  template <class T>
  SOFTNORM_INLINE strided<T> rows_of(const tensor& array) const {
    return {plain_row<T>(array, first), row_stride_of(array)};
  }
};

template <class T>
struct tile : patch<T>, tile_place {
  index width;            // of the call's arrays
  row_set active;         // the rows that have not been dropped
  bool across = false;    // its rows lie side by side in x, as along an axis that is not the last
  tile_memory x{};        // the call's main input, or a copy of these rows of it
  tile_memory y{};        // and its output of that shape, which may be absent
  tile_memory scratch{};  // absent if the tile does not fit the stack
  T outside = 0;          // what y has beyond a row's columns
  T guess = not_a_number<T>;          // at the max of its scores, which the next tile may use too
  int unguessed_tiles = 0;            // how many more go by before their max is guessed again
  const executor* threads = nullptr;  // not null if passes over its one row should be split

  // A tile that is no part of a call, with `size` columns in each row.
  tile(index height, index size) : width(size) {
    this->upcoming = {};
    open(height);
  }

  // The first row of a call, which has x and perhaps y.
  SOFTNORM_INLINE tile(const tensor& input, const tensor* output, const tile_memory& room)
      : width(input.cols),
        x(memory_of(input)),
        y(output != nullptr ? memory_of(*output) : tile_memory{}),
        scratch(room) {
    this->upcoming = {};
    open(1);
  }

  SOFTNORM_INLINE void open(index height) { open(height, {0, width}); }

  SOFTNORM_INLINE void open(index height, interval columns) {
    SOFTNORM_ASSERT(height >= 1 && height <= vec<T>::size);
    this->first_row = 0;
    this->last_row = height;
    this->span = columns;
    this->ragged = false;
    for (index row = 0; row < height; ++row) this->cols[row] = columns;
    active = row_bit(height) - 1;
  }

  SOFTNORM_INLINE void advance(index count) {
    first = at(count);
    x.skip_rows(count);
    y.skip_rows(count);
  }

  // Gives row i the columns columns(i).
  template <class Columns>
  SOFTNORM_INLINE void narrow(const Columns& columns) {
    interval hull{INT64_MAX, 0};
    for (index row = 0; row < height(); ++row) {
      const interval own = this->cols[row] = columns(row);
      hull = {at_most(hull.begin, own.begin), at_least(hull.end, own.end)};
    }
    this->span = hull;
    this->ragged = height() > 1;
  }

  SOFTNORM_INLINE index height() const { return this->last_row; }
  SOFTNORM_INLINE index size(index row) const { return this->cols[row].size(); }
  SOFTNORM_INLINE bool is_segmented() const { return this->span.size() > task_elements; }

  template <class Mask>
  SOFTNORM_INLINE row_set rows_where(const Mask& chosen) const {
    return chosen.bits() & active;
  }

  template <class Mask>
  SOFTNORM_INLINE bool all(const Mask& holds) const {
    return (~holds.bits() & active) == 0;
  }

  // Calls visit(i) for each of `rows` that is active.
  template <class Visit>
  SOFTNORM_INLINE void each_row(row_set rows, const Visit& visit) const {
    for (index row = 0; row < height(); ++row) {
      if (has_row(rows & active, row)) visit(row);
    }
  }
  template <class Visit>
  SOFTNORM_INLINE void each_row(const Visit& visit) const {
    each_row(active, visit);
  }

  // value(i) in lane i. The lanes of no row repeat the first.
  template <class Value>
  SOFTNORM_INLINE wide<T> by_row(const Value& value) const {
    wide<T> values = static_cast<double>(value(0));
    for (index row = 1; row < height(); ++row) values.set(row, static_cast<double>(value(row)));
    return values;
  }

  SOFTNORM_INLINE wide<T> sizes() const {
    if (!this->ragged) return static_cast<double>(size(0));
    return by_row([this](index row) { return size(row); });
  }

  // Later passes skip these rows, whose outputs are written.
  void drop(row_set rows) {
    this->leave_out(rows);
    active &= ~rows;
  }

  // Runs `work` as if the tile had only these rows.
  SOFTNORM_NOINLINE void with_only(row_set rows, function_ref<void()> work) {
    const row_set others = active & ~rows;
    if (others == active) return;
    if (others == 0) return work();
    const patch<T> before = this->part(0, height(), this->span);
    drop(others);
    work();
    active |= others;
    each_row(others, [&](index row) { this->cols[row] = before.cols[row]; });
  }

  // Where `array`, of x's shape or broadcasting to it, holds this tile.
  SOFTNORM_INLINE tile_memory memory_of(const tensor& array) const {
    if (!array.present()) return {};
    if (SOFTNORM_UNLIKELY(array.type != element_of<T> || array.repeats || array.col_stride != 1)) {
      const tile_memory any =
          memory_of_any(array);  // apart, so that the usual result stays in registers
      return tile_memory(any);
    }
    return {reinterpret_cast<char*>(plain_row<T>(array, first)),
            row_stride_of(array) * index{sizeof(T)}, 1, array.type};
  }

 private:
  SOFTNORM_NOINLINE tile_memory memory_of_any(const tensor& array) const {
    if (is_quantized(array.type))
      return {reinterpret_cast<char*>(const_cast<array_argument*>(&as_argument(array))), 0, 1,
              array.type, staged};
    if (array.repeats && array.groups > 1 && step.group != 0 &&
        first.group % array.groups + height() > array.groups)
      return {reinterpret_cast<char*>(const_cast<tensor*>(&array)), 0, 1, element::wrapped, staged};
    const bool contiguous = array.col_stride == 1 || width <= 1;
    const bool converts = is_float<T> && (array.type == element::bf16 || size_of(array.type) == 1 ||
                                          (array.type == element::f16 && vec<T>::converts_f16));
    const access needs = array.type == element_of<T> ? as_is : converts ? converted : staged;
    return {line_of(array, first).data, row_stride_of(array) * size_of(array.type),
            contiguous ? 1 : array.col_stride, array.type, contiguous ? needs : staged};
  }
};

template <class T>
using tile_work = function_ref<void(tile<T>&)>;

SOFTNORM_END
