// Chooses the best backend that the including file's flags allow.
#pragma once

#include <softnorm/call/bind.hpp>

// xsimd builds its AVX-512 BW on CD. MSVC has no macros for FMA and F16C; /arch:AVX2 implies both.
#if defined(__AVX512F__) && defined(__AVX512CD__) && defined(__AVX512BW__) && \
    defined(__AVX512DQ__) && defined(__AVX512VL__)
#define SOFTNORM_AVX512 1
#define SOFTNORM_BACKEND_NAME "avx512"
#elif defined(__AVX2__) && (defined(__FMA__) || !defined(SOFTNORM_GNU))
#define SOFTNORM_AVX2 1
#define SOFTNORM_BACKEND_NAME "avx2"
#elif defined(__SSE2__) || (defined(_M_X64) && !defined(_M_ARM64EC)) || \
    (defined(_M_IX86_FP) && _M_IX86_FP >= 2)
#define SOFTNORM_SSE2 1
#define SOFTNORM_BACKEND_NAME "sse2"
#elif defined(__aarch64__) || defined(_M_ARM64)
#define SOFTNORM_NEON 1
#define SOFTNORM_BACKEND_NAME "neon"
#else
#error "softnorm needs 64-bit Arm, or x86 with SSE2 (in 32 bits, pass -msse2 -mfpmath=sse)"
#endif

SOFTNORM_BEGIN_DETAIL

// This file's place among the dispatch library's backends.
#if defined(SOFTNORM_AVX512)
inline constexpr int this_backend = 2;
#elif defined(SOFTNORM_AVX2)
inline constexpr int this_backend = 1;
#else
inline constexpr int this_backend = 0;
#endif

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// "avx512", "avx2", "sse2" or "neon": the backend that this file's calls run on.
inline const char* backend() {
#ifdef SOFTNORM_DISPATCH
  return detail::active_backend_name();
#else
  return SOFTNORM_BACKEND_NAME;
#endif
}

SOFTNORM_END
