// Includes xsimd, gives it an architecture tag of our own, and hides its version.
#pragma once

#include <softnorm/simd/backend.hpp>

// Macros of the Windows headers and of <complex.h>, which xsimd uses as names.
#pragma push_macro("I")
#pragma push_macro("min")
#pragma push_macro("max")
#pragma push_macro("small")
#pragma push_macro("near")
#pragma push_macro("far")
#undef I
#undef min
#undef max
#undef small
#undef near
#undef far

// From version 13 xsimd refuses AVX-512 DQ without CD. Such flags get a lower backend from us, so
// none of its AVX-512 code is instantiated, and it only has to parse.
#if defined(__AVX512DQ__) && !defined(__AVX512CD__)
#include <xsimd/config/xsimd_config.hpp>
#if XSIMD_VERSION_MAJOR >= 13
#undef XSIMD_WITH_AVX512CD
#define XSIMD_WITH_AVX512CD 1
#endif
#endif

SOFTNORM_OWN_PACKING
#include <xsimd/xsimd.hpp>
SOFTNORM_HOST_PACKING

#if XSIMD_VERSION_MAJOR * 100 + XSIMD_VERSION_MINOR < 801
#error "softnorm needs xsimd 8.1 or newer"
#endif

SOFTNORM_BEGIN_DETAIL

#if defined(SOFTNORM_AVX512)
using xsimd_arch = xsimd::avx512bw;
#elif defined(SOFTNORM_AVX2)
using xsimd_arch = xsimd::fma3<xsimd::avx2>;  // plain avx2 does not fuse multiply-add
#elif defined(SOFTNORM_SSE2)
using xsimd_arch = xsimd::sse2;
#else
using xsimd_arch = xsimd::neon64;
#endif

#ifdef SOFTNORM_NEON
using arch = xsimd_arch;  // xsimd's NEON code names its own tag, and NEON has just one encoding
#else
// As a template argument this makes each xsimd function that we call as private as our own are, so
// that unoptimised files built with other flags share none of them.
struct arch : xsimd_arch {};
#endif

SOFTNORM_END

#pragma pop_macro("far")
#pragma pop_macro("near")
#pragma pop_macro("small")
#pragma pop_macro("max")
#pragma pop_macro("min")
#pragma pop_macro("I")

#ifndef SOFTNORM_NEON
SOFTNORM_OWN_PACKING
namespace xsimd::types {

template <class T>
struct simd_register<T, softnorm::detail::arch> {
  using register_type = typename simd_register<T, softnorm::detail::xsimd_arch>::register_type;
  register_type data;
  SOFTNORM_INLINE operator register_type() const noexcept { return data; }
};

template <class T>
struct has_simd_register<T, softnorm::detail::arch>
    : has_simd_register<T, softnorm::detail::xsimd_arch> {};

#if defined(SOFTNORM_AVX512)
template <class T>
struct get_bool_simd_register<T, softnorm::detail::arch> {
  struct type {
    using register_type = typename simd_avx512_bool_register<T>::register_type;
    register_type data;
    SOFTNORM_INLINE operator register_type() const noexcept { return data; }
  };
};
#endif

}  // namespace xsimd::types
SOFTNORM_HOST_PACKING
#endif
