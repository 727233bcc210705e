// How a loop loads and stores the steps of one row: as it is, or converting it in registers.
#pragma once

#include <softnorm/tile/steps.hpp>
#include <softnorm/tile/tile.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct row_pointer {
  static constexpr index width = vec<T>::size;

  T* data;
  bool bypasses_cache = false;  // then each step of four starts at a cache line

  SOFTNORM_INLINE row_pointer(T* values) : data(values) {}
  SOFTNORM_INLINE row_pointer(const tile_memory& memory, index row)
      : data(opaque(memory.row_as<T>(row))) {}
  // NOLINTNEXTLINE(readability-non-const-parameter): the row is written through `data`
  SOFTNORM_INLINE row_pointer(char* row, element /*of T*/, bool bypasses)
      : data(reinterpret_cast<T*>(row)), bypasses_cache(bypasses) {}

  SOFTNORM_INLINE bool present() const { return data != nullptr; }

  SOFTNORM_INLINE four<vec<T>> load(four_registers step) const {
    const T* from = data + step.at;
    return {vec<T>::load(from), vec<T>::load(from + width), vec<T>::load(from + 2 * width),
            vec<T>::load(from + 3 * width)};
  }
  SOFTNORM_INLINE vec<T> load(one_register step) const { return vec<T>::load(data + step.at); }
  SOFTNORM_INLINE vec<T> load(first_lanes step) const {
    return vec<T>::load_first(data + step.at, step.count);
  }

  SOFTNORM_INLINE void store(four_registers step, const four<vec<T>>& v) const {
    T* to = data + step.at;
    if (SOFTNORM_UNLIKELY(bypasses_cache)) {
      v.a.store_uncached(to);
      v.b.store_uncached(to + width);
      v.c.store_uncached(to + 2 * width);
      v.d.store_uncached(to + 3 * width);
    } else {
      v.a.store(to);
      v.b.store(to + width);
      v.c.store(to + 2 * width);
      v.d.store(to + 3 * width);
    }
  }
  SOFTNORM_INLINE void store(one_register step, vec<T> v) const { v.store(data + step.at); }
  SOFTNORM_INLINE void store(first_lanes step, vec<T> v) const {
    v.store_first(data + step.at, step.count);
  }
};

// A row of halves or of flags, as floats.
template <class T, class Stored>
struct narrow_pointer {
  static constexpr index width = vec<T>::size;

  char* data;

  SOFTNORM_INLINE four<vec<T>> load(four_registers step) const {
    const char* from = address(step.at);
    constexpr index apart = width * index{sizeof(Stored)};
    return {load_at(from), load_at(from + apart), load_at(from + 2 * apart),
            load_at(from + 3 * apart)};
  }
  SOFTNORM_INLINE vec<T> load(one_register step) const { return load_at(address(step.at)); }
  SOFTNORM_INLINE vec<T> load(first_lanes step) const {
    return load_few(address(step.at), step.count);
  }

  SOFTNORM_INLINE void store(four_registers step, const four<vec<T>>& v) const {
    store_as(Stored{}, address(step.at), v.a, v.b, v.c, v.d);
  }
  SOFTNORM_INLINE void store(one_register step, vec<T> v) const {
    store_as(Stored{}, address(step.at), v);
  }
  SOFTNORM_INLINE void store(first_lanes step, vec<T> v) const {
    store_few(address(step.at), step.count, v);
  }

 private:
  // Hiding the column keeps GCC from stepping a pointer for each type that the row might have.
  SOFTNORM_INLINE char* address(index col) const {
    return data + opaque(col) * index{sizeof(Stored)};
  }

  static SOFTNORM_INLINE vec<T> load_at(const char* from) {
    vec<T> v;
    load_as(Stored{}, from, v);
    return v;
  }

  // In pieces of 1, 2, 4 and so on, each a plain move, since a call of memcpy takes longer.
  static SOFTNORM_INLINE void copy_few(char* to, const char* from, index count) {
    for (index piece = width / 2, done = 0; piece > 0; piece /= 2) {
      if ((count & piece) == 0) continue;
      std::memcpy(to + done, from + done, static_cast<std::size_t>(piece) * sizeof(Stored));
      done += piece * index{sizeof(Stored)};
    }
  }

  static SOFTNORM_NOINLINE vec<T> load_few(const char* from, index count) {
    char whole[width * sizeof(Stored)] = {};
    copy_few(whole, from, count);
    return load_at(whole);
  }

  static SOFTNORM_NOINLINE void store_few(char* to, index count, vec<T> v) {
    char whole[width * sizeof(Stored)];
    store_as(Stored{}, whole, v);
    copy_few(to, whole, count);
  }
};

// A row of either kind. With `Flags` its type is uint8_t, if it is not T.
template <class T, bool Flags = false>
struct converting_pointer {
  row_pointer<T> plain;
  element type;

  SOFTNORM_INLINE converting_pointer(const tile_memory& memory, index row)
      : plain(memory, row), type(memory.type) {}
  // NOLINTNEXTLINE(readability-non-const-parameter): the row is written through `plain`
  SOFTNORM_INLINE converting_pointer(char* row, element stored, bool bypasses)
      : plain(row, stored, bypasses), type(stored) {}

  SOFTNORM_INLINE bool present() const { return plain.present(); }

  template <class Step>
  SOFTNORM_INLINE auto load(Step step) const {
    if (type == element_of<T>) return plain.load(step);
    if constexpr (Flags) {
      return as<std::uint8_t>().load(step);
    } else {
      if constexpr (vec<T>::converts_f16) {
        if (type == element::f16) return as<f16>().load(step);
      }
      return as<bf16>().load(step);
    }
  }

  template <class Step, class Values>
  SOFTNORM_INLINE void store(Step step, const Values& v) const {
    if (type == element_of<T>) return plain.store(step, v);
    if constexpr (vec<T>::converts_f16) {
      if (type == element::f16) return as<f16>().store(step, v);
    }
    as<bf16>().store(step, v);
  }

 private:
  template <class Stored>
  SOFTNORM_INLINE narrow_pointer<T, Stored> as() const {
    return {reinterpret_cast<char*>(plain.data)};
  }
};

template <class T, bool Converts, bool Flags = false>
using pointer_for =
    std::conditional_t<Converts && is_float<T>, converting_pointer<T, Flags>, row_pointer<T>>;

// A pass gives a function's arguments as pointers, for rows, or as they are, for a row's own
// values.
template <class T, class Step>
SOFTNORM_INLINE auto load(const row_pointer<T>& row, Step step) {
  return row.load(step);
}

template <class T, bool Flags, class Step>
SOFTNORM_INLINE auto load(const converting_pointer<T, Flags>& row, Step step) {
  return row.load(step);
}

template <class Value, class Step>
SOFTNORM_INLINE const Value& load(const Value& value, Step /*step*/) {
  return value;
}

SOFTNORM_END
