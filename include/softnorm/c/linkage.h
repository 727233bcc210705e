// How the C interface's functions are declared.
#pragma once

#include <softnorm/version.h>

// NOLINTBEGIN(modernize-deprecated-headers, bugprone-reserved-identifier)
#ifndef __cplusplus
// The rest of stddef.h has an attribute, which cffi cannot read.
#define __need_size_t
#define __need_NULL
#endif
#include <stddef.h>
#include <stdint.h>
// NOLINTEND(modernize-deprecated-headers, bugprone-reserved-identifier)

// The structs have the library's layout, whatever `#pragma pack` the host has set.
#ifdef _MSC_VER
#define SOFTNORM_C_PACKING __pragma(pack(push, 8))
#define SOFTNORM_END_C_PACKING __pragma(pack(pop))
#else
#define SOFTNORM_C_PACKING _Pragma("pack(push, 8)")
#define SOFTNORM_END_C_PACKING _Pragma("pack(pop)")
#endif

#ifdef __cplusplus
#define SOFTNORM_BEGIN_C SOFTNORM_C_PACKING extern "C" {
#define SOFTNORM_END_C \
  }                    \
  SOFTNORM_END_C_PACKING
#define SOFTNORM_CAST(type, value) static_cast<type>(value)
#define SOFTNORM_NULL nullptr
#else
#define SOFTNORM_BEGIN_C SOFTNORM_C_PACKING
#define SOFTNORM_END_C SOFTNORM_END_C_PACKING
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

// Each `_defaults()` is compiled into its caller, who alone knows how large its struct is. In GNU C
// it is a macro, so that the preprocessed header has no body for cffi to stop at. Go's cgo, which
// defines the name below, cannot call a macro.
#if defined(__GNUC__) && !defined(__cplusplus) && !defined(GO_CGO_GOSTRING_TYPEDEF)
#define SOFTNORM_DEFAULTS(options, init)        \
  __extension__({                               \
    options softnorm_made;                      \
    init(&softnorm_made, sizeof softnorm_made); \
    softnorm_made;                              \
  })
#endif

// A copy of a library function that is only ever inlined. With these an optimising compiler sees
// the type of x, so a program that has no doubles links no kernel for them, which halves its size.
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(SOFTNORM_COMPILING_C)
#define SOFTNORM_INLINE_COPY extern __inline __attribute__((__gnu_inline__, __always_inline__))
#endif
