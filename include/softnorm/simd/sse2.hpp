// What xsimd lacks, for SSE2. Each backend's file offers the same functions.
#pragma once

#include <softnorm/simd/arch.hpp>

#ifdef SOFTNORM_SSE2
SOFTNORM_BEGIN_DETAIL
namespace isa {

inline constexpr bool has_fma = false;

// The first `count` lanes, 1 <= count <= all; the rest are zero, and their memory is not touched.
// Eight bytes move as an integer: in 32 bits a double may pass through the x87, which alters NaNs.
SOFTNORM_INLINE __m128 load_first(const float* from, index count) {
  if (count == 4) return _mm_loadu_ps(from);
  const __m128 last = _mm_set_ss(load_unaligned<float>(from + count - 1));
  if (count == 1) return last;
  const __m128 two = _mm_castsi128_ps(_mm_set_epi64x(0, load_unaligned<long long>(from)));
  return count == 2 ? two : _mm_movelh_ps(two, last);
}

SOFTNORM_INLINE __m128d load_first(const double* from, index count) {
  return count == 2 ? _mm_loadu_pd(from) : _mm_set_sd(load_unaligned<double>(from));
}

SOFTNORM_INLINE void store_first(float* to, __m128 v, index count) {
  if (count == 4) return _mm_storeu_ps(to, v);
  if (count >= 2) _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_castps_si128(v));
  if (count != 2)
    store_unaligned(to + count - 1, _mm_cvtss_f32(count == 1 ? v : _mm_movehl_ps(v, v)));
}

SOFTNORM_INLINE void store_first(double* to, __m128d v, index count) {
  if (count == 2) return _mm_storeu_pd(to, v);
  store_unaligned(to, _mm_cvtsd_f64(v));
}

// A store that bypasses the cache, to an aligned address.
SOFTNORM_INLINE void store_uncached(float* to, __m128 v) { _mm_stream_ps(to, v); }
SOFTNORM_INLINE void store_uncached(double* to, __m128d v) { _mm_stream_pd(to, v); }
SOFTNORM_INLINE void fence() { _mm_sfence(); }

// Into the cache of level 1 or 2. The next tile goes to the second, since the first is full of the
// tile at hand. That saves a quarter out of cache.
template <int Level>
SOFTNORM_INLINE void prefetch(const char* address) {
  Level == 1 ? _mm_prefetch(address, _MM_HINT_T0) : _mm_prefetch(address, _MM_HINT_T1);
}

// Swaps each run of `Bytes` bytes with its neighbour.
template <int Bytes>
SOFTNORM_INLINE __m128 exchange(__m128 v) {
  return _mm_shuffle_ps(v, v, Bytes == 4 ? 0xB1 : 0x4E);
}

// Of each two runs of `Bytes` bytes: the first of a and of b, and the second of a and of b.
template <int Bytes>
SOFTNORM_INLINE __m128 first_runs(__m128 a, __m128 b) {
  if constexpr (Bytes == 8) return _mm_movelh_ps(a, b);
  return _mm_movelh_ps(_mm_unpacklo_ps(a, b), _mm_unpackhi_ps(a, b));
}

template <int Bytes>
SOFTNORM_INLINE __m128 second_runs(__m128 a, __m128 b) {
  if constexpr (Bytes == 8) return _mm_movehl_ps(b, a);
  return _mm_movehl_ps(_mm_unpackhi_ps(a, b), _mm_unpacklo_ps(a, b));
}

SOFTNORM_INLINE unsigned lane_bits(__m128 m, float /*of*/) {
  return static_cast<unsigned>(_mm_movemask_ps(m));
}
SOFTNORM_INLINE unsigned lane_bits(__m128d m, double /*of*/) {
  return static_cast<unsigned>(_mm_movemask_pd(m));
}
SOFTNORM_INLINE __m128 unordered(__m128 a, __m128 b, float /*of*/) { return _mm_cmpunord_ps(a, b); }
SOFTNORM_INLINE __m128d unordered(__m128d a, __m128d b, double /*of*/) {
  return _mm_cmpunord_pd(a, b);
}

SOFTNORM_INLINE __m128 and_not(__m128 m, __m128 v) { return _mm_andnot_ps(m, v); }

SOFTNORM_INLINE __m128d widen_low(__m128 v) { return _mm_cvtps_pd(v); }
SOFTNORM_INLINE __m128d widen_high(__m128 v) { return _mm_cvtps_pd(_mm_movehl_ps(v, v)); }
SOFTNORM_INLINE __m128 narrow(__m128d low, __m128d high) {
  return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
}

// Narrow integers in memory, to and from 32-bit lanes.
SOFTNORM_INLINE __m128i load_u16(const void* from) {
  return _mm_unpacklo_epi16(_mm_set_epi64x(0, load_unaligned<long long>(from)),
                            _mm_setzero_si128());
}

SOFTNORM_INLINE __m128i load_u8(const void* from) {
  const __m128i zero = _mm_setzero_si128();
  return _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(load_unaligned<int>(from)), zero),
                            zero);
}

SOFTNORM_INLINE void store_u16(void* to, __m128i v) {
  const __m128i extended = _mm_srai_epi32(_mm_slli_epi32(v, 16), 16);  // the pack is signed
  _mm_storel_epi64(static_cast<__m128i*>(to), _mm_packs_epi32(extended, extended));
}

// The lanes of four registers, each from -128 to 127, as the bytes of one.
SOFTNORM_INLINE __m128i pack_bytes(__m128i a, __m128i b, __m128i c, __m128i d) {
  return _mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d));
}

// 16-bit integers in memory, to and from the upper halves of the lanes. A store takes two
// registers.
SOFTNORM_INLINE __m128i load_high_halves(const void* from) {
  return _mm_unpacklo_epi16(_mm_setzero_si128(),
                            _mm_set_epi64x(0, load_unaligned<long long>(from)));
}

SOFTNORM_INLINE void store_high_halves(void* to, __m128i a, __m128i b) {
  store_unaligned(to, _mm_packs_epi32(_mm_srai_epi32(a, 16), _mm_srai_epi32(b, 16)));
}

SOFTNORM_INLINE __m128 load_i32(const std::int32_t* from, float /*as*/) {
  return _mm_cvtepi32_ps(load_unaligned<__m128i>(from));
}

SOFTNORM_INLINE __m128d load_i32(const std::int32_t* from, double /*as*/) {
  return _mm_cvtepi32_pd(_mm_set_epi64x(0, load_unaligned<long long>(from)));
}

// To nearest even, for lanes that an int32_t holds.
SOFTNORM_INLINE __m128i nearest_integers(__m128 v) { return _mm_cvtps_epi32(v); }

// The full products of the low halves of 64-bit lanes.
SOFTNORM_INLINE __m128i multiply_low_halves(__m128i a, __m128i b) { return _mm_mul_epu32(a, b); }

}  // namespace isa
SOFTNORM_END
#endif
