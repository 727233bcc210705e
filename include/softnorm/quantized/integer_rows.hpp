// Rows of integers in 32-bit lanes, for the kernels that use no floating point. T is always
// `float`, and only names the register.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/call/checks.hpp>
#include <softnorm/driver/source.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
using lanes32 = typename vec<T>::integers;

// A lane holds its integer plus this, so that unsigned lanes compare and add as the integers do.
inline constexpr std::uint32_t lane_bias = 0x80000000U;

// The high and the low 32 bits of each lane's product.
template <class Lanes>
SOFTNORM_INLINE pair<Lanes> full_product(Lanes a, Lanes b) {
  using words = typename Lanes::words;
  constexpr std::uint64_t low = 0xFFFFFFFFU;
  const words even = multiply_low_halves(words::from_bits(a), words::from_bits(b));
  const words odd = multiply_low_halves(words::from_bits(a) >> 32, words::from_bits(b) >> 32);
  return {Lanes::from_bits((even >> 32) | (odd & ~low)),
          Lanes::from_bits((even & low) | (odd << 32))};
}

// The sum of up to 2^32 lanes.
template <class T>
class lane_total {
  using words = typename vec<T>::words;

 public:
  SOFTNORM_INLINE void add(lanes32<T> v) {
    const words both = words::from_bits(v);
    sums_ = sums_ + ((both & std::uint64_t{0xFFFFFFFFU}) + (both >> 32));
  }

  SOFTNORM_INLINE std::uint64_t result() const {
    return fold_lanes(sums_, [](words a, words b) { return a + b; }).front();
  }

 private:
  words sums_ = std::uint64_t{0};
};

template <class T, class Stored>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void read_integers_as(const line& from, index count,
                                                         bool is_signed, std::uint32_t* to) {
  constexpr index width = vec<T>::size;
  const std::uint32_t sign = is_signed ? 1U << (8 * sizeof(Stored) - 1) : 0;
  for (index done = 0; done < count; done += width) {
    Stored staged[width] = {};
    const void* stored = from.at(done);
    if (from.stride != 1 || done + width > count) {
      gather<Stored>(from.at(done), from.stride, at_most(width, count - done), staged);
      stored = staged;
    }
    lanes32<T> v;
    if constexpr (sizeof(Stored) == 4) {
      v = lanes32<T>::load(static_cast<const Stored*>(stored));
    } else {
      load_as(Stored{}, stored, v);
    }
    ((v ^ sign) + (lane_bias - sign)).store(to + done);
  }
}

// `to` has room for a whole number of registers.
template <class T>
void read_integers(const line& from, index count, std::uint32_t* to) {
  const bool is_signed = from.type >= element::i8;
  if (size_of(from.type) == 1) return read_integers_as<T, std::uint8_t>(from, count, is_signed, to);
  if (size_of(from.type) == 2)
    return read_integers_as<T, std::uint16_t>(from, count, is_signed, to);
  read_integers_as<T, std::uint32_t>(from, count, is_signed, to);
}

// Writes lanes that have no bias and fit the type of `to`, which is unsigned or of 32 bits. It
// narrows them in place, so `from` is overwritten.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_integers(std::uint32_t* from, index count,
                                                       const line& to) {
  constexpr index width = vec<T>::size;
  const index bytes = size_of(to.type);
  if (bytes == 4) return scatter<std::uint32_t>(from, count, to.data, to.stride);
  for (index done = 0; done < count; done += width) {
    const auto v = lanes32<T>::load(from + done);
    char* narrowed = reinterpret_cast<char*>(from) + done * bytes;
    // Only the first quarter of the packed bytes counts. The rest land on lanes already read.
    bytes == 2 ? store_as(std::uint16_t{}, narrowed, v)
               : (pack_bytes(v - 128U, v, v, v) ^ 0x80808080U).store_bytes(narrowed);
  }
  bytes == 2 ? scatter<std::uint16_t>(from, count, to.data, to.stride)
             : scatter<std::uint8_t>(from, count, to.data, to.stride);
}

inline void clear_integers(const line& row, interval cols) {
  if (cols.size() == 0) return;
  if (row.stride == 1)
    return void(std::memset(row.at(cols.begin), 0,
                            static_cast<std::size_t>(cols.size() * size_of(row.type))));
  for (index col = cols.begin; col < cols.end; ++col) row.set(col, 0);
}

// One row, which waits on the stack between passes if it fits.
template <class T>
class integer_row {
 public:
  static constexpr index capacity = scratch_size<T>;

  SOFTNORM_INLINE integer_row(const line& values, index count) : values_(values), count_(count) {
    if (is_held()) read_integers<T>(values, count, room_.values);
  }

  index size() const { return count_; }

  // True if a pass sees what the last one made of its lanes.
  bool is_held() const { return count_ <= capacity; }

  // Calls visit(the lanes, which it may change; all ones in those that are within the row).
  template <class Visit>
  SOFTNORM_INLINE void each_register(const Visit& visit) {
    each_piece([&](index /*begin*/, index count) SOFTNORM_LAMBDA {
      for (index at = 0; at < count; at += vec<T>::size) {
        auto v = lanes32<T>::load(room_.values + at);
        visit(v, lanes32<T>::load(first_lanes_ + 16 - at_most(count - at, vec<T>::size)));
        v.store(room_.values + at);
      }
    });
  }

  // y = f(lanes, those of `other`), where `other` may be absent and then is 0.
  template <class Function>
  SOFTNORM_INLINE void write(const line& y, const line& other, const Function& f) {
    each_piece([&](index begin, index count) SOFTNORM_LAMBDA {
      buffer<std::uint32_t> others;
      for (index at = 0; at < count; at += vec<T>::size) {
        const index within = at % block_size<T>;
        if (other.type != element::none && within == 0)
          read_integers<T>(other.from(begin + at), at_most(block_size<T>, count - at),
                           others.values);
        const auto second =
            other.type != element::none ? lanes32<T>::load(others.values + within) : lane_bias;
        f(lanes32<T>::load(room_.values + at), second).store(room_.values + at);
      }
      write_integers<T>(room_.values, count, y.from(begin));
    });
  }

 private:
  static constexpr std::uint32_t all = ~0U;
  static constexpr std::uint32_t first_lanes_[32] = {all, all, all, all, all, all, all, all,
                                                     all, all, all, all, all, all, all, all};

  template <class Visit>
  SOFTNORM_INLINE void each_piece(const Visit& visit) {
    for (index begin = 0; begin < count_; begin += capacity) {
      const index count = at_most(capacity, count_ - begin);
      if (!is_held()) read_integers<T>(values_.from(begin), count, room_.values);
      visit(begin, count);
    }
  }

  line values_;
  index count_;
  buffer<std::uint32_t, capacity> room_;
};

class integer_call : public checked_call {
 public:
  integer_call(const char* name, const tensor& x, const tensor& y)
      : checked_call(name, "x", x, false, contents::numbers) {
    expect_lanes("x", x);
    writes("y", y);
    if (x.cols > INT32_MAX && !is_empty(x))
      fail(name, "a row has %lld columns, but may have 2^31 - 1", printable(x.cols));
  }

  void expect_lanes(const char* name, const tensor& array) const {
    const element type = array.type;
    if (type != element::u8 && type != element::u16 && (type < element::i8 || type > element::i32))
      fail(kernel(), "%s is %s, but must be an integer type that int32_t holds", name,
           name_of(type));
  }

  void for_each_row(const executor& threads, function_ref<void(place)> work) const {
    if (x().cols == 0) return;
    parallel_for(threads, row_count(), x().cols,
                 [&](index first, index last, const executor* /*split*/) {
                   for (; first < last; ++first) work(place_of(first, x().rows));
                 });
  }
};

SOFTNORM_END
