// What xsimd lacks, for AVX2 with FMA. sse2.hpp describes the functions.
#pragma once

#include <softnorm/simd/arch.hpp>

#ifdef SOFTNORM_AVX2
SOFTNORM_BEGIN_DETAIL
namespace isa {

inline constexpr bool has_fma = true;

SOFTNORM_INLINE __m256 fused(__m256 a, __m256 b, __m256 c, float /*of*/) {
  return _mm256_fmadd_ps(a, b, c);
}
SOFTNORM_INLINE __m256d fused(__m256d a, __m256d b, __m256d c, double /*of*/) {
  return _mm256_fmadd_pd(a, b, c);
}

SOFTNORM_INLINE __m256i first_words(index count) {
  alignas(64) static constexpr int window[] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                               0,  0,  0,  0,  0,  0,  0,  0};
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(window + 8 - count));
}

SOFTNORM_INLINE __m256 load_first(const float* from, index count) {
  return _mm256_maskload_ps(from, first_words(count));
}

SOFTNORM_INLINE __m256d load_first(const double* from, index count) {
  return _mm256_maskload_pd(from, first_words(2 * count));
}

// In pieces, because a masked store is microcoded on AMD.
SOFTNORM_INLINE void store_first(float* to, __m256 v, index count) {
  if (count == 8) return _mm256_storeu_ps(to, v);
  __m128 rest = _mm256_castps256_ps128(v);
  if ((count & 4) != 0) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(v, 1);
  }
  if ((count & 2) != 0) {
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to + (count & 4)), _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) store_unaligned(to + count - 1, _mm_cvtss_f32(rest));
}

SOFTNORM_INLINE void store_first(double* to, __m256d v, index count) {
  store_first(reinterpret_cast<float*>(to), _mm256_castpd_ps(v), 2 * count);
}

SOFTNORM_INLINE void store_uncached(float* to, __m256 v) { _mm256_stream_ps(to, v); }
SOFTNORM_INLINE void store_uncached(double* to, __m256d v) { _mm256_stream_pd(to, v); }
SOFTNORM_INLINE void fence() { _mm_sfence(); }
template <int Level>
SOFTNORM_INLINE void prefetch(const char* address) {
  Level == 1 ? _mm_prefetch(address, _MM_HINT_T0) : _mm_prefetch(address, _MM_HINT_T1);
}

template <int Bytes>
SOFTNORM_INLINE __m256 exchange(__m256 v) {
  if constexpr (Bytes == 16) return _mm256_permute2f128_ps(v, v, 1);
  return _mm256_shuffle_ps(v, v, Bytes == 4 ? 0xB1 : 0x4E);
}

template <int Bytes>
SOFTNORM_INLINE __m256 first_runs(__m256 a, __m256 b) {
  if constexpr (Bytes == 16) return _mm256_insertf128_ps(a, _mm256_castps256_ps128(b), 1);
  if constexpr (Bytes == 8) return _mm256_shuffle_ps(a, b, 0x44);
  return _mm256_blend_ps(a, _mm256_moveldup_ps(b), 0xAA);
}

template <int Bytes>
SOFTNORM_INLINE __m256 second_runs(__m256 a, __m256 b) {
  if constexpr (Bytes == 16) return _mm256_permute2f128_ps(a, b, 0x31);
  if constexpr (Bytes == 8) return _mm256_shuffle_ps(a, b, 0xEE);
  return _mm256_blend_ps(_mm256_movehdup_ps(a), b, 0xAA);
}

SOFTNORM_INLINE unsigned lane_bits(__m256 m, float /*of*/) {
  return static_cast<unsigned>(_mm256_movemask_ps(m));
}
SOFTNORM_INLINE unsigned lane_bits(__m256d m, double /*of*/) {
  return static_cast<unsigned>(_mm256_movemask_pd(m));
}
SOFTNORM_INLINE __m256 unordered(__m256 a, __m256 b, float /*of*/) {
  return _mm256_cmp_ps(a, b, _CMP_UNORD_Q);
}
SOFTNORM_INLINE __m256d unordered(__m256d a, __m256d b, double /*of*/) {
  return _mm256_cmp_pd(a, b, _CMP_UNORD_Q);
}

SOFTNORM_INLINE __m256 and_not(__m256 m, __m256 v) { return _mm256_andnot_ps(m, v); }

// For each set of lanes, their numbers in order, a byte each.
struct packing_orders {
  std::uint64_t of[256] = {};

  constexpr packing_orders() {
    for (unsigned lanes = 0; lanes < 256; ++lanes) {
      for (unsigned lane = 8; lane-- > 0;) {
        if ((lanes >> lane & 1U) != 0) of[lanes] = of[lanes] << 8U | lane;
      }
    }
  }
};

// Moves the chosen lanes to the front, and returns how many they are.
SOFTNORM_INLINE index compress(float* to, __m256 v, __m256 chosen) {
  static constexpr packing_orders orders;
  const unsigned lanes = lane_bits(chosen, float{});
  const __m128i order = _mm_set_epi64x(0, static_cast<long long>(orders.of[lanes]));
  _mm256_storeu_ps(to, _mm256_permutevar8x32_ps(v, _mm256_cvtepu8_epi32(order)));
  return _mm_popcnt_u32(lanes);
}

SOFTNORM_INLINE index compress(double* to, __m256d v, __m256d chosen) {
  return compress(reinterpret_cast<float*>(to), _mm256_castpd_ps(v), _mm256_castpd_ps(chosen)) / 2;
}

SOFTNORM_INLINE __m256d widen_low(__m256 v) { return _mm256_cvtps_pd(_mm256_castps256_ps128(v)); }
SOFTNORM_INLINE __m256d widen_high(__m256 v) {
  return _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1));
}
SOFTNORM_INLINE __m256 narrow(__m256d low, __m256d high) {
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}

SOFTNORM_INLINE __m256i load_u16(const void* from) {
  return _mm256_cvtepu16_epi32(load_unaligned<__m128i>(from));
}

SOFTNORM_INLINE __m256i load_u8(const void* from) {
  return _mm256_cvtepu8_epi32(_mm_set_epi64x(0, load_unaligned<long long>(from)));
}

SOFTNORM_INLINE void store_u16(void* to, __m256i v) {
  store_unaligned(to, _mm_packus_epi32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1)));
}

SOFTNORM_INLINE __m256i pack_bytes(__m256i a, __m256i b, __m256i c, __m256i d) {
  const __m256i by_sides = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
  return _mm256_permutevar8x32_epi32(by_sides, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

// The load fills both sides of the register, so one shuffle within the sides does the rest.
SOFTNORM_INLINE __m256i load_high_halves(const void* from) {
  const __m256i order = _mm256_setr_epi32(0x0100FFFF, 0x0302FFFF, 0x0504FFFF, 0x0706FFFF,
                                          0x0908FFFF, 0x0B0AFFFF, 0x0D0CFFFF, 0x0F0EFFFF);
  return _mm256_shuffle_epi8(
      _mm256_broadcastsi128_si256(_mm_loadu_si128(static_cast<const __m128i*>(from))), order);
}

// The nearest bf16 of each float that is no NaN. Splitting 16 of them into halves first takes 9
// operations, where rounding each register takes 12.
SOFTNORM_INLINE void store_nearest_bf16(void* to, __m256i a, __m256i b) {
  const __m256i split = _mm256_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15, 0, 1,
                                         4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
  a = _mm256_shuffle_epi8(a, split);
  b = _mm256_shuffle_epi8(b, split);
  const __m256i high = _mm256_unpackhi_epi64(a, b);
  // A tie is 0x8000, and loses its top bit if the high half is even.
  const __m256i low = _mm256_subs_epu16(_mm256_unpacklo_epi64(a, b),
                                        _mm256_andnot_si256(high, _mm256_set1_epi16(1)));
  const __m256i rounded = _mm256_add_epi16(high, _mm256_srli_epi16(low, 15));
  _mm256_storeu_si256(static_cast<__m256i*>(to), _mm256_permute4x64_epi64(rounded, 0xD8));
}

SOFTNORM_INLINE __m256 load_i32(const std::int32_t* from, float /*as*/) {
  return _mm256_cvtepi32_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}

SOFTNORM_INLINE __m256d load_i32(const std::int32_t* from, double /*as*/) {
  return _mm256_cvtepi32_pd(load_unaligned<__m128i>(from));
}

SOFTNORM_INLINE __m256i nearest_integers(__m256 v) { return _mm256_cvtps_epi32(v); }

SOFTNORM_INLINE __m256i multiply_low_halves(__m256i a, __m256i b) { return _mm256_mul_epu32(a, b); }

#if defined(__F16C__) || !defined(SOFTNORM_GNU)
#define SOFTNORM_HARDWARE_F16 1

SOFTNORM_INLINE __m256 load_f16(const void* from) {
  return _mm256_cvtph_ps(load_unaligned<__m128i>(from));
}

SOFTNORM_INLINE void store_f16(void* to, __m256 v) {
  store_unaligned(to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
#endif

}  // namespace isa
SOFTNORM_END
#endif
