// What xsimd lacks, for 64-bit Arm. sse2.hpp describes the functions.
// MSVC has one type for all registers, so overloads must differ in a pointer or a tag as well.
#pragma once

#include <softnorm/simd/arch.hpp>

#ifdef SOFTNORM_NEON
#define SOFTNORM_HARDWARE_F16 1

#ifndef SOFTNORM_GNU
#include <intrin.h>
#endif

SOFTNORM_BEGIN_DETAIL
namespace isa {

inline constexpr bool has_fma = true;

SOFTNORM_INLINE float32x4_t fused(float32x4_t a, float32x4_t b, float32x4_t c, float /*of*/) {
  return vfmaq_f32(c, a, b);
}
SOFTNORM_INLINE float64x2_t fused(float64x2_t a, float64x2_t b, float64x2_t c, double /*of*/) {
  return vfmaq_f64(c, a, b);
}

SOFTNORM_INLINE float32x4_t load_first(const float* from, index count) {
  if (count == 4) return load_unaligned<float32x4_t>(from);
  const float32x2_t zero = vdup_n_f32(0);
  const float32x2_t last = vset_lane_f32(load_unaligned<float>(from + count - 1), zero, 0);
  if (count == 1) return vcombine_f32(last, zero);
  return vcombine_f32(load_unaligned<float32x2_t>(from), count == 2 ? zero : last);
}

SOFTNORM_INLINE float64x2_t load_first(const double* from, index count) {
  if (count == 2) return load_unaligned<float64x2_t>(from);
  return vsetq_lane_f64(load_unaligned<double>(from), vdupq_n_f64(0), 0);
}

SOFTNORM_INLINE void store_first(float* to, float32x4_t v, index count) {
  if (count == 4) return store_unaligned(to, v);
  if (count == 1) return store_unaligned(to, vgetq_lane_f32(v, 0));
  store_unaligned(to, vget_low_f32(v));
  if (count == 3) store_unaligned(to + 2, vgetq_lane_f32(v, 2));
}

SOFTNORM_INLINE void store_first(double* to, float64x2_t v, index count) {
  if (count == 2) return store_unaligned(to, v);
  store_unaligned(to, vgetq_lane_f64(v, 0));
}

// xsimd 8 divides floats by an estimate of the reciprocal, which is not rounded correctly.
SOFTNORM_INLINE float32x4_t divide(float32x4_t a, float32x4_t b, float /*of*/) {
  return vdivq_f32(a, b);
}
SOFTNORM_INLINE float64x2_t divide(float64x2_t a, float64x2_t b, double /*of*/) {
  return vdivq_f64(a, b);
}

// Arm cores detect a run of whole-line stores and bypass the cache by themselves.
SOFTNORM_INLINE void store_uncached(float* to, float32x4_t v) { vst1q_f32(to, v); }
SOFTNORM_INLINE void store_uncached(double* to, float64x2_t v) { vst1q_f64(to, v); }
SOFTNORM_INLINE void fence() {}

template <int Level>
SOFTNORM_INLINE void prefetch(const char* address) {
#ifdef SOFTNORM_GNU
  __builtin_prefetch(address);  // into the first cache, whatever the level
#else
  __prefetch(address);
#endif
}

template <int Bytes>
SOFTNORM_INLINE float32x4_t exchange(float32x4_t v) {
  return Bytes == 4 ? vrev64q_f32(v) : vextq_f32(v, v, 2);
}

template <int Bytes>
SOFTNORM_INLINE float32x4_t first_runs(float32x4_t a, float32x4_t b) {
  return Bytes == 4 ? vtrn1q_f32(a, b) : vcombine_f32(vget_low_f32(a), vget_low_f32(b));
}

template <int Bytes>
SOFTNORM_INLINE float32x4_t second_runs(float32x4_t a, float32x4_t b) {
  return Bytes == 4 ? vtrn2q_f32(a, b) : vcombine_f32(vget_high_f32(a), vget_high_f32(b));
}

SOFTNORM_INLINE unsigned lane_bits(uint32x4_t m, float /*of*/) {
  static constexpr std::uint32_t weights[] = {1, 2, 4, 8};
  return vaddvq_u32(vandq_u32(m, vld1q_u32(weights)));
}

SOFTNORM_INLINE unsigned lane_bits(uint64x2_t m, double /*of*/) {
  return static_cast<unsigned>((vgetq_lane_u64(m, 0) & 1U) | (vgetq_lane_u64(m, 1) & 2U));
}

SOFTNORM_INLINE uint32x4_t unordered(float32x4_t a, float32x4_t b, float /*of*/) {
  return vmvnq_u32(vandq_u32(vceqq_f32(a, a), vceqq_f32(b, b)));
}

SOFTNORM_INLINE uint64x2_t unordered(float64x2_t a, float64x2_t b, double /*of*/) {
  return vceqzq_u64(vandq_u64(vceqq_f64(a, a), vceqq_f64(b, b)));
}

SOFTNORM_INLINE float32x4_t and_not(float32x4_t m, float32x4_t v) {
  return vreinterpretq_f32_u32(vbicq_u32(vreinterpretq_u32_f32(v), vreinterpretq_u32_f32(m)));
}

SOFTNORM_INLINE float64x2_t widen_low(float32x4_t v) { return vcvt_f64_f32(vget_low_f32(v)); }
SOFTNORM_INLINE float64x2_t widen_high(float32x4_t v) { return vcvt_high_f64_f32(v); }
SOFTNORM_INLINE float32x4_t narrow(float64x2_t low, float64x2_t high) {
  return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
}

SOFTNORM_INLINE uint32x4_t load_u16(const void* from) {
  return vmovl_u16(load_unaligned<uint16x4_t>(from));
}

SOFTNORM_INLINE uint32x4_t load_u8(const void* from) {
  return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load_unaligned<std::uint32_t>(from)))));
}

SOFTNORM_INLINE void store_u16(void* to, uint32x4_t v) { store_unaligned(to, vmovn_u32(v)); }

SOFTNORM_INLINE uint32x4_t pack_bytes(uint32x4_t a, uint32x4_t b, uint32x4_t c, uint32x4_t d) {
  const uint16x8_t first = vuzp1q_u16(vreinterpretq_u16_u32(a), vreinterpretq_u16_u32(b));
  const uint16x8_t second = vuzp1q_u16(vreinterpretq_u16_u32(c), vreinterpretq_u16_u32(d));
  return vreinterpretq_u32_u8(vuzp1q_u8(vreinterpretq_u8_u16(first), vreinterpretq_u8_u16(second)));
}

SOFTNORM_INLINE uint32x4_t load_high_halves(const void* from) {
  return vshll_n_u16(load_unaligned<uint16x4_t>(from), 16);
}

SOFTNORM_INLINE void store_high_halves(void* to, uint32x4_t a, uint32x4_t b) {
  store_unaligned(to, vuzp2q_u16(vreinterpretq_u16_u32(a), vreinterpretq_u16_u32(b)));
}

SOFTNORM_INLINE float32x4_t load_i32(const std::int32_t* from, float /*as*/) {
  return vcvtq_f32_s32(vld1q_s32(from));
}

SOFTNORM_INLINE float64x2_t load_i32(const std::int32_t* from, double /*as*/) {
  return vcvtq_f64_s64(vmovl_s32(vld1_s32(from)));
}

SOFTNORM_INLINE uint32x4_t nearest_integers(float32x4_t v) {
  return vreinterpretq_u32_s32(vcvtnq_s32_f32(v));
}

SOFTNORM_INLINE uint64x2_t multiply_low_halves(uint64x2_t a, uint64x2_t b) {
  return vmull_u32(vmovn_u64(a), vmovn_u64(b));
}

SOFTNORM_INLINE float32x4_t load_f16(const void* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(load_unaligned<uint16x4_t>(from)));
}

SOFTNORM_INLINE void store_f16(void* to, float32x4_t v) {
  store_unaligned(to, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}

}  // namespace isa
SOFTNORM_END
#endif
