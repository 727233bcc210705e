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
    if (bypasses_cache) {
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

// Only floats have narrower types to convert. With `Flags` the type is uint8_t, if it is not T.
template <class T, bool Flags = false>
struct converting_pointer {
  static constexpr index width = vec<T>::size;
  static constexpr index narrow_bytes = Flags ? 1 : 2;

  row_pointer<T> plain;
  element type;

  SOFTNORM_INLINE converting_pointer(T* values, element stored) : plain(values), type(stored) {}
  SOFTNORM_INLINE converting_pointer(const tile_memory& memory, index row)
      : plain(memory, row), type(memory.type) {}
  SOFTNORM_INLINE converting_pointer(char* row, element stored, bool bypasses)
      : plain(row, stored, bypasses), type(stored) {}

  SOFTNORM_INLINE bool present() const { return plain.present(); }

  template <class Step>
  SOFTNORM_INLINE auto load(Step step) const {
    if (type == element_of<T>) return plain.load(step);
    if constexpr (std::is_same_v<Step, first_lanes>) {
      return load_tail(address(step.at), type, step.count);
    } else if constexpr (Flags) {
      return decode(std::uint8_t{}, step);
    } else {
      if constexpr (vec<T>::converts_f16) {
        if (type == element::f16) return decode(f16{}, step);
      }
      return decode(bf16{}, step);
    }
  }

  template <class Step, class Values>
  SOFTNORM_INLINE void store(Step step, const Values& v) const {
    if (type == element_of<T>) return plain.store(step, v);
    if constexpr (std::is_same_v<Step, first_lanes>) {
      store_tail(address(step.at), type, step.count, v);
    } else {
      if constexpr (vec<T>::converts_f16) {
        if (type == element::f16) return encode(f16{}, step, v);
      }
      encode(bf16{}, step, v);
    }
  }

 private:
  SOFTNORM_INLINE char* address(index col) const {
    return reinterpret_cast<char*>(plain.data) + col * narrow_bytes;
  }

  template <class Stored>
  SOFTNORM_INLINE vec<T> decode(Stored stored, one_register step) const {
    vec<T> v;
    load_as(stored, address(step.at), v);
    return v;
  }
  template <class Stored>
  SOFTNORM_INLINE four<vec<T>> decode(Stored stored, four_registers step) const {
    const converting_pointer from(reinterpret_cast<T*>(opaque(address(step.at))), type);
    return {from.decode(stored, one_register{0}), from.decode(stored, one_register{width}),
            from.decode(stored, one_register{2 * width}),
            from.decode(stored, one_register{3 * width})};
  }

  template <class Stored>
  SOFTNORM_INLINE void encode(Stored stored, one_register step, vec<T> v) const {
    store_as(stored, address(step.at), v);
  }
  template <class Stored>
  SOFTNORM_INLINE void encode(Stored stored, four_registers step, const four<vec<T>>& v) const {
    store_as(stored, address(step.at), v.a, v.b, v.c, v.d);
  }

  // In pieces of 1, 2, 4 and so on, each a plain move, since a call of memcpy takes longer.
  static SOFTNORM_INLINE void copy_few(char* to, const char* from, index count) {
    for (index piece = width / 2, done = 0; piece > 0; piece /= 2) {
      if ((count & piece) == 0) continue;
      std::memcpy(to + done, from + done, static_cast<std::size_t>(piece * narrow_bytes));
      done += piece * narrow_bytes;
    }
  }

  static SOFTNORM_NOINLINE vec<T> load_tail(const char* from, element type, index count) {
    T padded[width] = {};
    copy_few(reinterpret_cast<char*>(padded), from, count);
    return converting_pointer(padded, type).load(one_register{0});
  }

  static SOFTNORM_NOINLINE void store_tail(char* to, element type, index count, vec<T> v) {
    T padded[width];
    converting_pointer(padded, type).store(one_register{0}, v);
    copy_few(to, reinterpret_cast<const char*>(padded), count);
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
