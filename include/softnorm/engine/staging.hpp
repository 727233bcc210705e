// Moves blocks between a line of any type and stride and an array of the compute type.
#pragma once

#include <softnorm/engine/codec.hpp>

SOFTNORM_BEGIN_DETAIL

// Stored elements are only ever touched as bytes, through these two.
template <class Stored>
void gather(const char* from, index stride, index count, void* to) {
  constexpr index bytes = sizeof(Stored);
  if (stride == 1) {
    std::memmove(to, from, static_cast<std::size_t>(count * bytes));
    return;
  }
  for (index i = 0; i < count; ++i) {
    std::memcpy(static_cast<char*>(to) + i * bytes, from + i * stride * bytes, bytes);
  }
}

template <class Stored>
void scatter(const void* from, index count, char* to, index stride) {
  constexpr index bytes = sizeof(Stored);
  if (stride == 1) return gather<Stored>(static_cast<const char*>(from), 1, count, to);
  for (index i = 0; i < count; ++i) {
    std::memcpy(to + i * stride * bytes, static_cast<const char*>(from) + i * bytes, bytes);
  }
}

// The register of floats, by a name that depends on T.
template <class T>
using float_vec = vec<std::conditional_t<sizeof(T) != 0, float, T>>;

template <class Stored, class T>
void read_narrow(const line& from, index count, T* to) {
  constexpr index width = float_vec<T>::size;
  const auto convert = [](const void* stored, T* converted) {
    float_vec<T> lanes;
    load_as(Stored{}, stored, lanes);
    if constexpr (is_float<T>) {
      lanes.store(converted);
    } else {
      widen(lanes).first.store(converted);
      widen(lanes).second.store(converted + width / 2);
    }
  };
  const char* data = from.data;
  index done = 0;
  if (from.stride == 1) {
    for (; done + width <= count; done += width)
      convert(data + done * index{sizeof(Stored)}, to + done);
    if (done < count && done > 0) return convert(from.at(count - width), to + count - width);
  }
  for (; done < count; done += width) {
    const index lanes = lesser(width, count - done);
    Stored stored[width] = {};
    T converted[width];
    gather<Stored>(from.at(done), from.stride, lanes, stored);
    convert(stored, converted);
    gather<T>(reinterpret_cast<const char*>(converted), 1, lanes, to + done);
  }
}

template <class Stored, class T>
void write_narrow(const T* from, index count, const line& to) {
  constexpr index width = vec<T>::size;
  char* data = to.data;
  index done = 0;
  if (to.stride == 1) {
    for (; done + width <= count; done += width) {
      store_as(Stored{}, data + done * index{sizeof(Stored)}, vec<T>::load(from + done));
    }
    if (done < count && done > 0) {
      return store_as(Stored{}, to.at(count - width), vec<T>::load(from + count - width));
    }
  }
  for (; done < count; done += width) {
    const index lanes = lesser(width, count - done);
    Stored stored[width];
    store_as(Stored{}, stored, vec<T>::load_first(from + done, lanes));
    scatter<Stored>(stored, lanes, to.at(done), to.stride);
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
void read_wide_flags(const line& from, index count, T* to) {
  const index step = from.stride * index{sizeof(Stored)};
  const char* data = from.data;
  for (index i = 0; i < count; ++i)
    store_unaligned(to + i, static_cast<T>(load_unaligned<Stored>(data + i * step) != 0));
}

// Integers are flags: all that is kept of one is whether it is 0.
template <class T>
SOFTNORM_NOINLINE void read_flags(const line& from, index count, T* to) {
  const index bytes = size_of(from.type);
  if (bytes == 1) return read_narrow<std::uint8_t>(from, count, to);
  if (bytes == 2) return read_wide_flags<std::uint16_t>(from, count, to);
  if (bytes == 4) return read_wide_flags<std::uint32_t>(from, count, to);
  read_wide_flags<std::uint64_t>(from, count, to);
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

// The first `count` elements of a line: where they lie if possible, and otherwise in `buffer`.
template <class T>
SOFTNORM_INLINE const T* borrow_line(const line& from, index count, T* buffer) {
  if (const T* array = from.as_array<T>(count)) return array;
  read_line(from, count, buffer);
  return buffer;
}

template <class T>
SOFTNORM_NOINLINE void write_line(const T* from, index count, const line& to) {
  if (count == 0) return;
  if constexpr (is_float<T>) {
    if (to.type == element::f16) return write_narrow<f16>(from, count, to);
    if (to.type == element::bf16) return write_narrow<bf16>(from, count, to);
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
  fill_array(block, lesser(count, block_size<T>), value);
  for (index done = 0; done < count; done += block_size<T>) {
    write_line(block, lesser(block_size<T>, count - done), to.from(done));
  }
}

// A register's worth of registers.
template <class T>
struct square {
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

// True if a register's worth of rows lie side by side, as along an axis that is not the last. They
// are then moved by transposing squares.
template <class T>
SOFTNORM_INLINE bool lies_across(const tile_memory& memory, const window<T>& w) {
  return w.last_row - w.first_row == vec<T>::size && !w.ragged && memory.col_stride != 1 &&
         memory.row_bytes == size_of(memory.type) &&
         (memory.type == element_of<T> || memory.type == element::bf16 ||
          (memory.type == element::f16 && vec<T>::converts_f16));
}

// The columns of such rows, each of which is one register.
template <class T>
class columns_of {
 public:
  SOFTNORM_INLINE explicit columns_of(const tile_memory& memory)
      : data_(memory.data), apart_(memory.col_stride * memory.row_bytes), type_(memory.type) {}

  // The hardware does not follow so many short streams, so a later tile's line is asked for too.
  SOFTNORM_INLINE row_codec<T, true> operator[](index col) const {
    char* address = data_ + col * apart_;
    vec<T>::prefetch(reinterpret_cast<std::uintptr_t>(address) + across_prefetch_bytes);
    return {tile_memory{address, 0, 1, type_}, 0};
  }

 private:
  char* data_;
  index apart_;
  element type_;
};

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void read_across(const tile_memory& from, interval cols, const tile_memory to) {
  const columns_of<T> columns(from);
  for (index col = cols.begin; col < cols.end; col += vec<T>::size) {
    const index count = lesser(vec<T>::size, cols.end - col);
    square<T> part;
    unroll<vec<T>::size>([&](index i) SOFTNORM_LAMBDA { part.lines[i] = columns[col + lesser(i, count - 1)].load(one_register{0}); });
    part.transpose();
    if (count == vec<T>::size || to.padded) {
      unroll<vec<T>::size>([&](index i) SOFTNORM_LAMBDA { part.lines[i].store(to.row_as<T>(i) + col); });
    } else {
      for (index i = 0; i < vec<T>::size; ++i) part.lines[i].store_first(to.row_as<T>(i) + col, count);
    }
  }
}

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_across(const tile_memory from, interval cols, const tile_memory& to) {
  const columns_of<T> columns(to);
  for (index col = cols.begin; col < cols.end; col += vec<T>::size) {
    square<T> part;
    unroll<vec<T>::size>([&](index i) SOFTNORM_LAMBDA { part.lines[i] = vec<T>::load(from.row_as<T>(i) + col); });
    part.transpose();
    for (index i = 0; i < lesser(vec<T>::size, cols.end - col); ++i) columns[col + i].store(one_register{0}, part.lines[i]);
  }
}

// From an array of any kind to rows of T.
template <class T>
SOFTNORM_NOINLINE void read_window(const tile_memory& from, const window<T>& w, const tile_memory& to) {
  if (lies_across(from, w)) return read_across<T>(from, w.span, to);
  for (index row = w.first_row; row < w.last_row; ++row) {
    const interval cols = w.cols[row];
    read_line(from.row(row).from(cols.begin), cols.size(), to.row_as<T>(row) + cols.begin);
  }
}

// From a block of ours, whose rows are whole registers, to an array of any kind.
template <class T>
SOFTNORM_NOINLINE void write_window(const tile_memory& from, const window<T>& w, const tile_memory& to) {
  if (lies_across(to, w)) return write_across<T>(from, w.span, to);
  for (index row = w.first_row; row < w.last_row; ++row) {
    const interval cols = w.cols[row];
    write_line(from.row_as<T>(row) + cols.begin, cols.size(), to.row(row).from(cols.begin));
  }
}

SOFTNORM_END
