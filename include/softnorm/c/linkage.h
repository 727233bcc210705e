// How the C interface's functions are declared.
#pragma once

// NOLINTBEGIN(modernize-deprecated-headers)
#include <stddef.h>
#include <stdint.h>
// NOLINTEND(modernize-deprecated-headers)

#ifdef __cplusplus
#define SOFTNORM_BEGIN_C extern "C" {
#define SOFTNORM_END_C }
#define SOFTNORM_CAST(type, value) static_cast<type>(value)
#define SOFTNORM_NULL nullptr
#else
#define SOFTNORM_BEGIN_C
#define SOFTNORM_END_C
#define SOFTNORM_CAST(type, value) ((type)(value))
#define SOFTNORM_NULL NULL
#endif

#if !defined(SOFTNORM_BUILDING_SHARED)
#define SOFTNORM_API
#elif defined(_WIN32)
#define SOFTNORM_API __declspec(dllexport)
#else
#define SOFTNORM_API __attribute__((visibility("default")))
#endif

// A copy of a library function that is only ever inlined. With these an optimising compiler sees
// the type of x, so a program that has no doubles links no kernel for them, which halves its size.
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(SOFTNORM_COMPILING_C)
#define SOFTNORM_INLINE_COPY extern __inline __attribute__((__gnu_inline__, __always_inline__))
#endif
