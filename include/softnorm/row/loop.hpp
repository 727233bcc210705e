// The one loop over elements in memory, with its unrolling and its tail, and where it can write.
#pragma once

#include <softnorm/row/reducers.hpp>

SOFTNORM_BEGIN_DETAIL

// Rows that are not arrays of the compute type go through blocks of this many elements.
template <class T>
inline constexpr index block_size = 2048 / sizeof(T);

// A row of up to this many stays on the stack between passes, and within the L1 cache.
template <class T>
inline constexpr index cache_size = 16384 / sizeof(T);

// Calls step(i) for each i below Count, written out so that arrays stay in registers.
template <class Step, std::size_t... Each>
SOFTNORM_INLINE void unroll(const Step& step, std::index_sequence<Each...> /*each*/) {
  (step(index{Each}), ...);
}

template <index Count, class Step>
SOFTNORM_INLINE void unroll(const Step& step) {
  unroll(step, std::make_index_sequence<Count>{});
}

template <class T>
SOFTNORM_INLINE void prefetch_bytes(const void* memory, index begin, index end) {
  for (; begin < end; begin += 64) {
    vec<T>::prefetch(reinterpret_cast<std::uintptr_t>(memory) + static_cast<std::uintptr_t>(begin));
  }
}

// Memory that a later pass will need, fetched in step with this one. 0 is none.
template <class T>
struct lookahead {
  std::uintptr_t address = 0;
  std::uintptr_t also = 0;  // how far on a second stream is

  // None if `elements_on` is 0.
  static SOFTNORM_INLINE lookahead of(const void* memory, index elements_on) {
    const auto start = reinterpret_cast<std::uintptr_t>(memory);
    return {elements_on == 0 ? 0 : start + static_cast<std::uintptr_t>(elements_on) * sizeof(T)};
  }

  SOFTNORM_INLINE lookahead from(index position) const {
    return {address == 0 ? 0 : address + static_cast<std::uintptr_t>(position) * sizeof(T), also};
  }

  SOFTNORM_INLINE void fetch_group(index position) const {
    if (address == 0) return;
    const std::uintptr_t bytes = static_cast<std::uintptr_t>(position) * sizeof(T);
    constexpr index lines = 4 * sizeof(vec<T>) / 64;
    unroll<lines>([&](index nth) {
      vec<T>::prefetch(address + bytes + 64 * static_cast<std::uintptr_t>(nth));
    });
    if (also == 0) return;
    unroll<lines>([&](index nth) {
      vec<T>::prefetch(address + also + bytes + 64 * static_cast<std::uintptr_t>(nth));
    });
  }
};

template <class T>
struct no_writer {
  lookahead<T> upcoming{};

  template <class Value>
  SOFTNORM_INLINE void put(index at, const Value& /*a*/, const Value& /*b*/, const Value& /*c*/,
                           const Value& /*d*/) const {
    upcoming.fetch_group(at);
  }
  template <class Value>
  SOFTNORM_INLINE void put_first(index /*at*/, const Value& /*value*/, index /*count*/) const {}
};

template <class T>
struct writer {
  T* to;
  lookahead<T> upcoming{};
  bool streaming = false;  // then `to` is aligned to a cache line

  SOFTNORM_INLINE writer from(index at) const { return {to + at, upcoming.from(at), streaming}; }

  SOFTNORM_INLINE void put(index at, vec<T> a, vec<T> b, vec<T> c, vec<T> d) const {
    constexpr index width = vec<T>::size;
    upcoming.fetch_group(at);
    if (streaming) {
      a.stream(to + at);
      b.stream(to + at + width);
      c.stream(to + at + 2 * width);
      d.stream(to + at + 3 * width);
    } else {
      a.store(to + at);
      b.store(to + at + width);
      c.store(to + at + 2 * width);
      d.store(to + at + 3 * width);
    }
  }

  SOFTNORM_INLINE void put_first(index at, vec<T> value, index count) const {
    value.store_first(to + at, count);
  }
};

// Writes the first of each pair, for a loop that reduces the second.
template <class T>
struct writer_of_first {
  writer<T> out;

  template <class... Pairs>
  SOFTNORM_INLINE void put(index at, const Pairs&... values) const {
    out.put(at, values.first...);
  }

  SOFTNORM_INLINE void put_first(index at, const pair<vec<T>>& values, index count) const {
    out.put_first(at, values.first, count);
  }
};

// Writes value * (weight + offset) + bias. Either array may be null.
template <class T>
struct affine_writer {
  writer<T> out;
  const T* weight;
  const T* bias;
  T offset;

  SOFTNORM_INLINE affine_writer from(index at) const {
    return {out.from(at), weight != nullptr ? weight + at : nullptr,
            bias != nullptr ? bias + at : nullptr, offset};
  }

  SOFTNORM_INLINE void put(index at, vec<T> a, vec<T> b, vec<T> c, vec<T> d) const {
    const auto load = [at](const T* array, index nth) {
      return vec<T>::load(array + at + nth * vec<T>::size);
    };
    const auto each = [&](auto change) {
      a = change(a, 0);
      b = change(b, 1);
      c = change(c, 2);
      d = change(d, 3);
    };
    if (weight != nullptr && bias != nullptr) {
      each(
          [&](vec<T> v, index nth) { return fma(v, load(weight, nth) + offset, load(bias, nth)); });
    } else if (weight != nullptr) {
      each([&](vec<T> v, index nth) { return v * (load(weight, nth) + offset); });
    } else if (bias != nullptr) {
      each([&](vec<T> v, index nth) { return v + load(bias, nth); });
    }
    out.put(at, a, b, c, d);
  }

  SOFTNORM_INLINE void put_first(index at, vec<T> v, index count) const {
    const auto load = [=](const T* array) { return vec<T>::load_first(array + at, count); };
    if (weight != nullptr) {
      v = bias != nullptr ? fma(v, load(weight) + offset, load(bias)) : v * (load(weight) + offset);
    } else if (bias != nullptr) {
      v = v + load(bias);
    }
    out.put_first(at, v, count);
  }
};

struct identity {
  template <class Value>
  SOFTNORM_INLINE Value operator()(Value value) const {
    return value;
  }
};
inline constexpr identity unchanged;

// Gives f(in[i]...) to the reducer and the writer, for each i in [0, count). In the tail, the
// lanes past the end hold 0 on the way in and are ignored on the way out.
template <class T, class Reducer, class Writer, class Function, class... More>
SOFTNORM_INLINE void run_loop(index count, Reducer& reducer, Writer out, Function f, const T* in,
                              const More*... more) {
  constexpr index width = vec<T>::size;
  const auto at = [&](index position) {
    return f(vec<T>::load(in + position), vec<T>::load(more + position)...);
  };
  index done = 0;
  for (; done + 4 * width <= count; done += 4 * width) {
    const auto a = at(done);
    const auto b = at(done + width);
    const auto c = at(done + 2 * width);
    const auto d = at(done + 3 * width);
    reducer.add(a, b, c, d);
    out.put(done, a, b, c, d);
  }
  for (; done < count; done += width) {
    const index lanes = lesser(width, count - done);
    const auto a =
        f(vec<T>::load_first(in + done, lanes), vec<T>::load_first(more + done, lanes)...);
    reducer.add_first(a, lanes);
    out.put_first(done, a, lanes);
  }
}

// The same without unrolling, for a long function off the hot path.
template <class T, class Function, class... More>
SOFTNORM_INLINE void run_compact_loop(index count, T* to, Function f, const More*... in) {
  for (index done = 0; done < count; done += vec<T>::size) {
    const index lanes = lesser(vec<T>::size, count - done);
    f(vec<T>::load_first(in + done, lanes)...).store_first(to + done, lanes);
  }
}

// Reduces f over arrays, writing through `out`.
template <class Reducer, class Writer, class Function, class... Arrays>
SOFTNORM_INLINE Reducer reduce_arrays(index count, const Writer& out, const Function& f,
                                      Arrays... in) {
  Reducer reducer;
  run_loop(count, reducer, out, f, in...);
  return reducer;
}

// How many elements from `to` lie before the next cache line.
template <class T>
SOFTNORM_INLINE index to_cache_line(const T* to) {
  return static_cast<index>((0 - reinterpret_cast<std::uintptr_t>(to)) % 64 / sizeof(T));
}

// Maps arrays through a writer that may stream. The first `head` elements, up to a cache line, are
// stored plainly.
template <class T, class Writer, class Function, class... More>
SOFTNORM_INLINE void map_array(index count, index head, const Writer& out, const Function& f,
                               const T* in, const More*... more) {
  head = lesser(head, count);
  for (index done = 0; done < head; done += vec<T>::size) {
    const index lanes = lesser(vec<T>::size, head - done);
    out.put_first(
        done, f(vec<T>::load_first(in + done, lanes), vec<T>::load_first(more + done, lanes)...),
        lanes);
  }
  reduce_arrays<no_reduction>(count - head, out.from(head), f, in + head, more + head...);
}

SOFTNORM_END
