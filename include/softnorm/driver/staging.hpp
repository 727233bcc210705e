// Moves blocks between a line of any type and stride and an array of the compute type.
#pragma once

#include <softnorm/driver/packed_flags.hpp>
#include <softnorm/driver/transpose.hpp>

SOFTNORM_BEGIN_DETAIL

// Stored elements are only ever touched as bytes. Four at a time save a third.
template <class Stored>
SOFTNORM_INLINE void copy_strided(const char* from, index from_stride, index count, char* to,
                                  index to_stride) {
  constexpr index bytes = sizeof(Stored);
  const auto copy = [&](index i) SOFTNORM_LAMBDA {
    std::memcpy(to + i * to_stride * bytes, from + i * from_stride * bytes, bytes);
  };
  index done = 0;
  for (; done + 4 <= count; done += 4) unroll<4>([&](index i) SOFTNORM_LAMBDA { copy(done + i); });
  for (; done < count; ++done) copy(done);
}

template <class Stored>
SOFTNORM_NOINLINE void gather(const char* from, index stride, index count, void* to) {
  constexpr index bytes = sizeof(Stored);
  if (stride == 1) {
    std::memmove(to, from, static_cast<std::size_t>(count * bytes));
    return;
  }
  copy_strided<Stored>(from, stride, count, static_cast<char*>(to), 1);
}

template <class Stored>
SOFTNORM_NOINLINE void scatter(const void* from, index count, char* to, index stride) {
  if (stride == 1) return gather<Stored>(static_cast<const char*>(from), 1, count, to);
  copy_strided<Stored>(static_cast<const char*>(from), 1, count, to, stride);
}

// `float`, by a name that depends on T.
template <class T>
using float_for = std::conditional_t<sizeof(T) != 0, float, T>;

template <class T, class From, class To>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void convert_row(From from, index count, To to) {
  run_loop<T>({0, count}, [&](auto step) SOFTNORM_LAMBDA { to.store(step, from.load(step)); });
}

// Narrow values that are not adjacent go through an array of this many.
inline constexpr index gathered_values = 128;

template <class Stored, class T>
void read_narrow(const line& from, index count, T* to) {
  using narrow = narrow_pointer<T, Stored>;
  if (from.stride == 1) return convert_row<T>(narrow{from.data}, count, row_pointer<T>(to));
  for (index done = 0; done < count; done += gathered_values) {
    const index some = at_most(gathered_values, count - done);
    char adjacent[gathered_values * sizeof(Stored)];
    gather<Stored>(from.at(done), from.stride, some, adjacent);
    convert_row<T>(narrow{adjacent}, some, row_pointer<T>(to + done));
  }
}

template <class Stored, class T>
void write_narrow(T* from, index count, const line& to) {
  using narrow = narrow_pointer<T, Stored>;
  if (to.stride == 1) return convert_row<T>(row_pointer<T>(from), count, narrow{to.data});
  for (index done = 0; done < count; done += gathered_values) {
    const index some = at_most(gathered_values, count - done);
    char adjacent[gathered_values * sizeof(Stored)];
    convert_row<T>(row_pointer<T>(from + done), some, narrow{adjacent});
    scatter<Stored>(adjacent, some, to.at(done), to.stride);
  }
}

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void fill_array(T* to, index count, T value) {
  const vec<T> lanes = value;
  index done = 0;
  for (; done + vec<T>::size <= count; done += vec<T>::size) lanes.store(to + done);
  if (done < count) lanes.store_first(to + done, count - done);
}

template <class Stored, class T>
void read_each_flag(const line& from, index count, T* to) {
  const index step = from.stride * index{sizeof(Stored)};
  const char* data = from.data;
  for (index i = 0; i < count; ++i)
    store_unaligned(to + i, static_cast<T>(load_unaligned<Stored>(data + i * step) != 0));
}

// Integers are flags: all that is kept of one is whether it is 0.
template <class T>
SOFTNORM_NOINLINE void read_flags(const line& from, index count, T* to) {
  const index bytes = size_of(from.type);
  if constexpr (is_float<T>) {
    if (bytes == 1) return read_narrow<std::uint8_t>(from, count, to);
  }
  if (bytes == 1) return read_each_flag<std::uint8_t>(from, count, to);
  if (bytes == 2) return read_each_flag<std::uint16_t>(from, count, to);
  if (bytes == 4) return read_each_flag<std::uint32_t>(from, count, to);
  read_each_flag<std::uint64_t>(from, count, to);
}

template <class T>
SOFTNORM_NOINLINE void read_line(const line& from, index count, T* to) {
  if (count == 0) return;
  if (from.stride == 0) return fill_array(to, count, static_cast<T>(from.get(0)));
  if (is_integer(from.type)) return read_flags(from, count, to);
  if constexpr (is_float<T>) {
    if (from.type == element::f16) return read_narrow<f16>(from, count, to);
    if (from.type == element::bf16) return read_narrow<bf16>(from, count, to);
  }
  SOFTNORM_ASSERT(from.type == element_of<T>);
  gather<T>(from.data, from.stride, count, to);
}

template <class T>
SOFTNORM_NOINLINE void write_line(const T* from, index count, const line& to) {
  if (count == 0) return;
  if constexpr (is_float<T>) {
    if (to.type == element::f16) return write_narrow<f16>(const_cast<T*>(from), count, to);
    if (to.type == element::bf16) return write_narrow<bf16>(const_cast<T*>(from), count, to);
  }
  SOFTNORM_ASSERT(to.type == element_of<T>);
  scatter<T>(from, count, to.data, to.stride);
}

template <class T>
SOFTNORM_NOINLINE void fill_line(const line& to, index count, T value) {
  if (count == 0) return;
  if (value == 0 && to.stride == 1) {
    std::memset(to.data, 0, static_cast<std::size_t>(count * size_of(to.type)));
    return;
  }
  T block[block_size<T>];
  fill_array(block, at_most(count, block_size<T>), value);
  for (index done = 0; done < count; done += block_size<T>) {
    write_line(block, at_most(block_size<T>, count - done), to.from(done));
  }
}

template <class T>
SOFTNORM_INLINE void fill_outside(const line& row, interval cols, index width, T value) {
  if (cols.begin > 0) fill_line(row, cols.begin, value);
  if (cols.end < width) fill_line(row.from(cols.end), width - cols.end, value);
}

template <class T>
SOFTNORM_INLINE bool is_full(const patch<T>& area) {
  return area.last_row - area.first_row == vec<T>::size && !area.ragged;
}

// From an array of any kind to rows of T.
template <class T>
SOFTNORM_NOINLINE void read_patch(const tile_memory& from, const patch<T>& area,
                                  const tile_memory& to) {
  if (is_full(area) && lies_across<T>(from))
    return read_across<T>(from, vec<T>::size, area.span, to);
  for (index row = area.first_row; row < area.last_row; ++row) {
    const interval cols = area.cols[row];
    if (from.type == element::bits) {
      read_bits(from.row(row), cols, to.row_as<T>(row));
    } else {
      read_line(from.row(row).from(cols.begin), cols.size(), to.row_as<T>(row) + cols.begin);
    }
  }
}

// From a padded block to an array of any kind.
template <class T>
SOFTNORM_NOINLINE void write_patch(const tile_memory& from, const patch<T>& area,
                                   const tile_memory& to) {
  if (is_full(area) && lies_across<T>(to))
    return write_across<T>(from, vec<T>::size, area.span, to);
  for (index row = area.first_row; row < area.last_row; ++row) {
    const interval cols = area.cols[row];
    write_line(from.row_as<T>(row) + cols.begin, cols.size(), to.row(row).from(cols.begin));
  }
}

SOFTNORM_END
