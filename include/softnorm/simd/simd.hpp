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
#include <softnorm/simd/convert.hpp>
#include <softnorm/simd/vec.hpp>
#endif
