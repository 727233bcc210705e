// Conversions between a register of float and the other element types.
#pragma once

#include <softnorm/simd/vec.hpp>

SOFTNORM_BEGIN_DETAIL

using floats = vec<float>;
using float_bits = vec<std::uint32_t>;

SOFTNORM_INLINE pair<vec<double>> widen(floats v) {
  return {vec<double>(isa::widen_low(v.raw)), vec<double>(isa::widen_high(v.raw))};
}

SOFTNORM_INLINE floats narrow(vec<double> low, vec<double> high) {
  return floats(isa::narrow(low.raw, high.raw));
}

// Narrow unsigned integers in memory, to and from the lanes.
SOFTNORM_INLINE void load_as(std::uint8_t /*type*/, const void* from, float_bits& v) {
  v = float_bits(isa::load_u8(from));
}
SOFTNORM_INLINE void load_as(std::uint16_t /*type*/, const void* from, float_bits& v) {
  v = float_bits(isa::load_u16(from));
}
SOFTNORM_INLINE void store_as(std::uint16_t /*type*/, void* to, float_bits v) {
  isa::store_u16(to, v.raw);
}

SOFTNORM_INLINE float_bits nearest_integers(floats v) {
  return float_bits(isa::nearest_integers(v.raw));
}

// The lanes, each from -128 to 127, as the bytes of one register.
SOFTNORM_INLINE float_bits pack_bytes(float_bits a, float_bits b, float_bits c, float_bits d) {
  return float_bits(isa::pack_bytes(a.raw, b.raw, c.raw, d.raw));
}

#ifdef SOFTNORM_AVX512
SOFTNORM_INLINE void store_halves(void* first, void* second, float_bits v) {
  isa::store_halves(first, second, v.raw);
}
#endif

// Each `load_as` fills `v` from a register's worth of elements, and each `store_as` is its inverse.
// Bytes are flags, so one becomes the exponent field: that is 0 only for 0, and never a NaN.
SOFTNORM_INLINE void load_as(std::uint8_t /*type*/, const void* from, floats& v) {
  v = floats::from_bits(float_bits(isa::load_u8(from)) << 23);
}

SOFTNORM_INLINE void load_as(bf16 /*type*/, const void* from, floats& v) {
  v = floats::from_register(isa::load_high_halves(from));
}

// The upper half of each lane is the nearest bf16, if the value is not a NaN with a long payload:
// rounding could carry that into infinity or the sign.
SOFTNORM_INLINE float_bits rounded_to_bf16(floats v) {
  return v.bits() + 0x7FFFU + ((v.bits() >> 16) & 1U);
}

SOFTNORM_INLINE floats with_short_nans(floats v) {
  return select(either_nan(v, v), floats::from_bits((v.bits() | 0x400000U) & 0xFFFF0000U), v);
}

SOFTNORM_INLINE void store_as(bf16 /*type*/, void* to, floats v) {
  isa::store_u16(to, (rounded_to_bf16(with_short_nans(v)) >> 16).raw);
}

SOFTNORM_INLINE void store_two_as_bf16(void* to, floats a, floats b) {
#ifdef SOFTNORM_AVX2
  isa::store_nearest_bf16(to, a.bits().raw, b.bits().raw);
#else
  isa::store_high_halves(to, rounded_to_bf16(a).raw, rounded_to_bf16(b).raw);
#endif
}

SOFTNORM_INLINE void store_as(bf16 /*type*/, void* to, floats a, floats b, floats c, floats d) {
  if (SOFTNORM_UNLIKELY(any(either_nan(a, b) | either_nan(c, d)))) {
    a = with_short_nans(a);
    b = with_short_nans(b);
    c = with_short_nans(c);
    d = with_short_nans(d);
  }
  store_two_as_bf16(to, a, b);
  store_two_as_bf16(static_cast<char*>(to) + sizeof a, c, d);
}

#ifdef SOFTNORM_HARDWARE_F16

SOFTNORM_INLINE void load_as(f16 /*type*/, const void* from, floats& v) {
  v = floats(isa::load_f16(from));
}

SOFTNORM_INLINE void store_as(f16 /*type*/, void* to, floats v) { isa::store_f16(to, v.raw); }

#else

SOFTNORM_INLINE void load_as(f16 /*type*/, const void* from, floats& v) {
  const float_bits half(isa::load_u16(from));
  const float_bits rebiased = ((half & 0x7FFFU) << 13) + 0x38000000U;
  const floats normal = floats::from_bits(rebiased);
  // Read as normal, a subnormal half v comes out as 2^-15 + v / 2.
  const floats size =
      select(normal < 0x1p-14F, (normal + normal) - 0x1p-14F,
             select(normal < 0x1p16F, normal, floats::from_bits(rebiased | 0x7F800000U)));
  v = with_sign(size, floats::from_bits(half << 16));
}

SOFTNORM_INLINE void store_as(f16 /*type*/, void* to, floats v) {
  const floats size = at_most(abs(v), 0x1p16F);
  const float_bits bits = size.bits();
  const float_bits normal = (bits - 0x38000000U + 0xFFFU + ((bits >> 13) & 1U)) >> 13;
  // The last bit of 0.5 is worth a subnormal half's, so the addition rounds as we need.
  const float_bits subnormal = (size + 0.5F).bits() - 0x3F000000U;
  const floats half =
      select(either_nan(v, v), floats::from_bits(float_bits(0x7E00U)),
             select(size < 0x1p-14F, floats::from_bits(subnormal), floats::from_bits(normal)));
  isa::store_u16(to, (half.bits() | ((v.bits() >> 16) & 0x8000U)).raw);
}

#endif

SOFTNORM_INLINE void store_as(f16 type, void* to, floats a, floats b, floats c, floats d) {
  char* bytes = static_cast<char*>(to);
  store_as(type, bytes, a);
  store_as(type, bytes + sizeof a / 2, b);
  store_as(type, bytes + sizeof a, c);
  store_as(type, bytes + 3 * sizeof a / 2, d);
}

SOFTNORM_END
