// What xsimd lacks, for AVX-512 F, CD, BW, DQ and VL. sse2.hpp describes the functions.
#pragma once

#include <softnorm/simd/arch.hpp>

#ifdef SOFTNORM_AVX512
#define SOFTNORM_HARDWARE_F16 1

SOFTNORM_BEGIN_DETAIL
namespace isa {

inline constexpr bool has_fma = true;

SOFTNORM_INLINE __m512 fused(__m512 a, __m512 b, __m512 c, float /*of*/) {
  return _mm512_fmadd_ps(a, b, c);
}
SOFTNORM_INLINE __m512d fused(__m512d a, __m512d b, __m512d c, double /*of*/) {
  return _mm512_fmadd_pd(a, b, c);
}

template <class Mask>
SOFTNORM_INLINE Mask first_lanes(index count) {
  return static_cast<Mask>((1U << static_cast<unsigned>(count)) - 1);
}

SOFTNORM_INLINE __m512 load_first(const float* from, index count) {
  return _mm512_maskz_loadu_ps(first_lanes<__mmask16>(count), from);
}

SOFTNORM_INLINE __m512d load_first(const double* from, index count) {
  return _mm512_maskz_loadu_pd(first_lanes<__mmask8>(count), from);
}

SOFTNORM_INLINE void store_first(float* to, __m512 v, index count) {
  _mm512_mask_storeu_ps(to, first_lanes<__mmask16>(count), v);
}

SOFTNORM_INLINE void store_first(double* to, __m512d v, index count) {
  _mm512_mask_storeu_pd(to, first_lanes<__mmask8>(count), v);
}

SOFTNORM_INLINE void store_uncached(float* to, __m512 v) { _mm512_stream_ps(to, v); }
SOFTNORM_INLINE void store_uncached(double* to, __m512d v) { _mm512_stream_pd(to, v); }
SOFTNORM_INLINE void fence() { _mm_sfence(); }
template <int Level>
SOFTNORM_INLINE void prefetch(const char* address) {
  Level == 1 ? _mm_prefetch(address, _MM_HINT_T0) : _mm_prefetch(address, _MM_HINT_T1);
}

template <int Bytes>
SOFTNORM_INLINE __m512 exchange(__m512 v) {
  if constexpr (Bytes >= 16) return _mm512_shuffle_f32x4(v, v, Bytes == 16 ? 0xB1 : 0x4E);
  return _mm512_shuffle_ps(v, v, Bytes == 4 ? 0xB1 : 0x4E);
}

// The lanes of the second of each two runs of `Bytes` bytes.
template <int Bytes>
inline constexpr __mmask16 second_lanes = Bytes == 4    ? 0xAAAA
                                          : Bytes == 8  ? 0xCCCC
                                          : Bytes == 16 ? 0xF0F0
                                                        : 0xFF00;

template <int Bytes>
SOFTNORM_INLINE __m512 exchange_into(__m512 kept, __mmask16 lanes, __m512 v) {
  if constexpr (Bytes >= 16)
    return _mm512_mask_shuffle_f32x4(kept, lanes, v, v, Bytes == 16 ? 0xB1 : 0x4E);
  return _mm512_mask_shuffle_ps(kept, lanes, v, v, Bytes == 4 ? 0xB1 : 0x4E);
}

template <int Bytes>
SOFTNORM_INLINE __m512 first_runs(__m512 a, __m512 b) {
  return exchange_into<Bytes>(a, second_lanes<Bytes>, b);
}

template <int Bytes>
SOFTNORM_INLINE __m512 second_runs(__m512 a, __m512 b) {
  return exchange_into<Bytes>(b, static_cast<__mmask16>(~second_lanes<Bytes>), a);
}

SOFTNORM_INLINE unsigned lane_bits(unsigned m, double /*of either*/) { return m; }
SOFTNORM_INLINE __mmask16 unordered(__m512 a, __m512 b, float /*of*/) {
  return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
}
SOFTNORM_INLINE __mmask8 unordered(__m512d a, __m512d b, double /*of*/) {
  return _mm512_cmp_pd_mask(a, b, _CMP_UNORD_Q);
}

SOFTNORM_INLINE __m512 look_up(__m512 numbers, __m512 table) {
  return _mm512_permutexvar_ps(_mm512_castps_si512(numbers), table);
}

SOFTNORM_INLINE __m512 scale_from(__m512 least, __m512 x, __m512 value, __m512 exponent) {
  return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, least, _CMP_NLT_UQ), value, exponent);
}

// In a register first: the form that compresses into memory is microcoded on Zen 4.
SOFTNORM_INLINE index compress(float* to, __m512 v, __mmask16 chosen) {
  _mm512_storeu_ps(to, _mm512_maskz_compress_ps(chosen, v));
  return _mm_popcnt_u32(chosen);
}

SOFTNORM_INLINE index compress(double* to, __m512d v, __mmask8 chosen) {
  _mm512_storeu_pd(to, _mm512_maskz_compress_pd(chosen, v));
  return _mm_popcnt_u32(chosen);
}

SOFTNORM_INLINE __m512d widen_low(__m512 v) {
  return _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, 0));
}

SOFTNORM_INLINE __m512d widen_high(__m512 v) {
  return _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, 1));
}

SOFTNORM_INLINE __m512 narrow(__m512d low, __m512d high) {
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1);
}

SOFTNORM_INLINE __m256i load_32_bytes(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

SOFTNORM_INLINE __m512i load_u16(const void* from) {
  return _mm512_cvtepu16_epi32(load_32_bytes(from));
}

SOFTNORM_INLINE __m512i load_u8(const void* from) {
  return _mm512_cvtepu8_epi32(load_unaligned<__m128i>(from));
}

SOFTNORM_INLINE void store_u16(void* to, __m512i v) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), _mm512_cvtepi32_epi16(v));
}

SOFTNORM_INLINE __m512i pack_bytes(__m512i a, __m512i b, __m512i c, __m512i d) {
  const __m512i by_quarters =
      _mm512_packs_epi16(_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d));
  return _mm512_permutexvar_epi32(
      _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), by_quarters);
}

SOFTNORM_INLINE void store_halves(void* first, void* second, __m512i v) {
  _mm256_storeu_si256(static_cast<__m256i*>(first), _mm512_extracti32x8_epi32(v, 0));
  _mm256_storeu_si256(static_cast<__m256i*>(second), _mm512_extracti32x8_epi32(v, 1));
}

SOFTNORM_INLINE __m512i load_high_halves(const void* from) {
  return _mm512_slli_epi32(load_u16(from), 16);
}

SOFTNORM_INLINE void store_high_halves(void* to, __m512i a, __m512i b) {
  const __m512i packed = _mm512_packus_epi32(_mm512_srli_epi32(a, 16), _mm512_srli_epi32(b, 16));
  _mm512_storeu_si512(to,
                      _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed));
}

SOFTNORM_INLINE __m512 load_i32(const std::int32_t* from, float /*as*/) {
  return _mm512_cvtepi32_ps(_mm512_loadu_si512(from));
}

SOFTNORM_INLINE __m512d load_i32(const std::int32_t* from, double /*as*/) {
  return _mm512_cvtepi32_pd(load_32_bytes(from));
}

SOFTNORM_INLINE __m512i nearest_integers(__m512 v) { return _mm512_cvtps_epi32(v); }

SOFTNORM_INLINE __m512i multiply_low_halves(__m512i a, __m512i b) { return _mm512_mul_epu32(a, b); }

SOFTNORM_INLINE __m512 load_f16(const void* from) { return _mm512_cvtph_ps(load_32_bytes(from)); }

SOFTNORM_INLINE void store_f16(void* to, __m512 v) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

}  // namespace isa
SOFTNORM_END
#endif
