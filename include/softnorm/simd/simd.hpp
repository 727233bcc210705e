// The door to the vector layer. Kernels are templates that reach it only through `vec<T>` and
// argument-dependent lookup, so with run-time dispatch they parse without xsimd.
#pragma once

#include <softnorm/simd/backend.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct vec;

template <class T>
struct mask;

SOFTNORM_END

#ifndef SOFTNORM_DISPATCH
// The x87 keeps extra bits in some results and not in others, which breaks the exact sums.
#if FLT_EVAL_METHOD == 2 || (FLT_EVAL_METHOD < 0 && !defined(__clang__))
#error "softnorm's kernels need exact rounding: link softnorm::dispatch, or pass -mfpmath=sse"
#endif
// GCC 12 warns of the undefined register that many of its own AVX-512 intrinsics start from.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <softnorm/simd/convert.hpp>
#include <softnorm/simd/vec.hpp>
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
#endif
