// How a register of values becomes 8-bit codes, and back. T is always `float`.
//
// `encode` gives lanes from -128 to 127, which are the bytes once `flip` is xored into them.
#pragma once

#include <softnorm/driver/quantized.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class integer_code {
  using integers = typename vec<T>::integers;

 public:
  static constexpr T largest_code = 127;

  std::uint32_t flip;
  bool clamps = true;  // false only if every value is known to be within the codes' range

  SOFTNORM_INLINE explicit integer_code(const coding& coded)
      : flip(coded.code_type == element::u8 ? 0x80808080U : 0U),
        zero_(coded.zero_point - (coded.code_type == element::u8 ? 128 : 0)),
        lowest_(static_cast<T>((coded.computes_scales ? -127 : -128) - zero_)),
        highest_(static_cast<T>(127 - zero_)) {}

  // With a byte as its low bits, the float 2^23 becomes 2^23 + that byte.
  SOFTNORM_INLINE vec<T> decode(integers bytes) const {
    return vec<T>::from_bits(bytes ^ (0x4B000080U ^ (flip & 0x80U))) -
           (T(0x1p23) + static_cast<T>(128 + zero_));
  }

  // The zero point comes after the rounding, or an odd one would turn the ties.
  SOFTNORM_INLINE integers encode(vec<T> v) const {
    // Only a computed scale turns the clamp off, and it has no zero point.
    if (!clamps) return nearest_integers(v);
    v = at_most(at_least(zero_where(either_nan(v, v), v), lowest_), highest_);
    return nearest_integers(v) + static_cast<std::uint32_t>(zero_);
  }

  // The most steps from zero that a code can be, up to `size`, which is from 1 to 2^22.
  static SOFTNORM_INLINE T round_down(T size) { return static_cast<T>(static_cast<int>(size)); }

 private:
  int zero_;
  T lowest_;
  T highest_;
};

template <class T, const float8_format& Format>
class float8_code {
  using integers = typename vec<T>::integers;

 public:
  static constexpr T largest_code = Format.has_infinity ? 57344 : 448;
  static constexpr std::uint32_t flip = 0x80808080U;

  bool clamps = true;

  SOFTNORM_INLINE vec<T> decode(integers bytes) const {
    const vec<T> normal = vec<T>::from_bits(((bytes & 0x7FU) << dropped) + Format.rebias());
    // Read as normal, a subnormal v comes out as (least + v) / 2.
    vec<T> size = at_most(normal, (normal + normal) - least_normal());
    if (Format.has_infinity) size = select(normal == T{65536}, infinity<T>, size);
    size = nan_where(normal > (Format.has_infinity ? T{65536} : largest_code), size);
    return vec<T>::from_bits((size.bits() & 0x7FFFFFFFU) | ((bytes & 0x80U) << 24));
  }

  // Adding a power of two whose last place is the code's rounds the size, and counts its steps.
  SOFTNORM_INLINE integers encode(vec<T> v) const {
    vec<T> size = abs(v);
    if (clamps) size = at_most(size, largest_code);
    const integers binade = at_least(size & infinity<T>, least_normal()).bits();
    const integers rounder = binade + (Format.dropped_bits() << 23U);
    const integers steps = (size + vec<T>::from_bits(rounder)).bits() - rounder;
    integers code = steps + ((binade - Format.least_normal_bits()) >> dropped);
    if (clamps)
      code = select(either_nan(v, v), vec<T>::from_bits(integers(0x7FU)), vec<T>::from_bits(code))
                 .bits();
    return code + ((v.bits() >> 24) & 0x80U) - 128U;
  }

  // The same as for an integer code.
  static SOFTNORM_INLINE T round_down(T size) {
    return bit_cast<T>(bit_cast<bits_of<T>>(size) >> dropped << dropped);
  }

 private:
  static constexpr int dropped = static_cast<int>(Format.dropped_bits());

  static SOFTNORM_INLINE vec<T> least_normal() {
    return vec<T>::from_bits(integers(Format.least_normal_bits()));
  }
};

// Calls use(the code that a view has).
template <class T, class Use>
SOFTNORM_INLINE void with_code(const coding& coded, const Use& use) {
  if (coded.code_type == element::f8_e4m3) return use(float8_code<T, e4m3>{});
  if (coded.code_type == element::f8_e5m2) return use(float8_code<T, e5m2>{});
  use(integer_code<T>(coded));
}

// Calls body(step) for whole registers that cover `count` >= one register. The last may overlap.
template <class T, class Body>
SOFTNORM_INLINE void cover(index count, const Body& body) {
  constexpr index width = vec<T>::size;
  index at = 0;
  for (; at + 4 * width <= count; at += 4 * width) body(four_registers{at});
  for (; at < count; at += width) body(one_register{at_most(at, count - width)});
}

template <class T, class Code>
SOFTNORM_INLINE void decode_adjacent(const Code& code, const char* from, index count, T scale,
                                     T* to) {
  constexpr index width = vec<T>::size;
  const auto value_at = [&](index col) SOFTNORM_LAMBDA {
    typename vec<T>::integers bytes;
    load_as(std::uint8_t{}, from + col, bytes);
    return code.decode(bytes) * scale;
  };
  cover<T>(count, [&](auto step) SOFTNORM_LAMBDA {
    unroll<std::is_same_v<decltype(step), four_registers> ? 4 : 1>([&](index nth) SOFTNORM_LAMBDA {
      value_at(step.at + nth * width).store(to + step.at + nth * width);
    });
  });
}

// Measures values in steps of a scale. A product with its reciprocal would round twice, and so
// break ties either way.
template <class T>
struct divided_by {
  T scale;

  SOFTNORM_INLINE vec<T> operator()(vec<T> v) const { return v / scale; }
};

template <class T, class Code, class InSteps>
SOFTNORM_INLINE void encode_adjacent(const Code& code, T* from, index count, InSteps in_steps,
                                     char* to) {
  const auto encode = [&](vec<T> v) SOFTNORM_LAMBDA { return code.encode(in_steps(v)); };
  cover<T>(count, [&](auto step) SOFTNORM_LAMBDA {
    const four<typename vec<T>::integers> lanes = each(encode, row_pointer<T>(from).load(step));
    const auto bytes = pack_bytes(lanes.a, lanes.b, lanes.c, lanes.d) ^ code.flip;
    constexpr std::size_t registers = std::is_same_v<decltype(step), four_registers> ? 4 : 1;
    std::memcpy(to + step.at, &bytes.raw, registers * vec<T>::size);
  });
}

// Codes that are strided, or fewer than a register, go by way of the stack.
template <class T>
struct code_stage {
  static constexpr index capacity = 64;

  char codes[capacity] = {};
  T values[capacity] = {};
};

template <class T, class Code>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void decode_staged(const Code& code, const line& from,
                                                      index count, T scale, T* to) {
  code_stage<T> stage;
  for (index done = 0; done < count; done += stage.capacity) {
    const index some = at_most(stage.capacity, count - done);
    gather<char>(from.at(done), from.stride, some, stage.codes);
    decode_adjacent(code, stage.codes, round_up(some, vec<T>::size), scale, stage.values);
    gather<T>(reinterpret_cast<const char*>(stage.values), 1, some, to + done);
  }
}

template <class T, class Code>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void encode_staged(const Code& code, T* from, index count,
                                                      T scale, const line& to) {
  code_stage<T> stage;
  for (index done = 0; done < count; done += stage.capacity) {
    const index some = at_most(stage.capacity, count - done);
    gather<T>(reinterpret_cast<const char*>(from + done), 1, some, stage.values);
    encode_adjacent(code, stage.values, round_up(some, vec<T>::size), divided_by<T>{scale},
                    stage.codes);
    scatter<char>(stage.codes, some, to.at(done), to.stride);
  }
}

// to = scale x the codes
template <class T, class Code>
SOFTNORM_INLINE void decode_run(const Code& code, const line& from, index count, T scale, T* to) {
  from.stride == 1 && count >= vec<T>::size ? decode_adjacent(code, from.data, count, scale, to)
                                            : decode_staged(code, from, count, scale, to);
}

// to = the codes of the values / scale
template <class T, class Code>
SOFTNORM_INLINE void encode_run(const Code& code, T* from, index count, T scale, const line& to) {
  to.stride == 1 && count >= vec<T>::size
      ? encode_adjacent(code, from, count, divided_by<T>{scale}, to.data)
      : encode_staged(code, from, count, scale, to);
}

SOFTNORM_END
