// Refuses to compile the kernels under -ffast-math, or under any part of it that changes results.
#pragma once

#ifndef SOFTNORM_DISPATCH

// GCC before 12 has one macro for all the parts, and Clang has none.
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    defined(_M_FP_FAST) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) ||          \
    (defined(__GCC_IEC_559) && __GCC_IEC_559 == 0 && __GNUC__ < 12)
#error \
    "softnorm's kernels need infinities, NaN and exact rounding, which -ffast-math and its parts remove. Link softnorm::dispatch instead, or compile this file with -fno-fast-math."
#elif defined(__clang__) || defined(__GNUC__)

// Nor does `#pragma GCC optimize` set those macros in C++ under GCC 12.
#if !defined(__CUDACC__) && \
    (defined(__clang__) ? __has_attribute(error) && defined(__OPTIMIZE__) : __GNUC__ >= 11)
namespace softnorm::detail {

__attribute__((
    error("softnorm's kernels need infinities, NaN and exact rounding, which parts of -ffast-math "
          "remove. Link softnorm::dispatch instead, or compile this file with -fno-fast-math and "
          "no pragma that undoes it."))) void
relaxed_math();

// An optimiser that knows one of these for every x keeps the call, which is an error. Otherwise the
// function is empty, and never runs. Brackets in the sum would hide it under -fprotect-parens.
__attribute__((used)) static inline void refuse_relaxed_math(double x) {
  using bits = unsigned long long;
  if (__builtin_constant_p(__builtin_isunordered(x, x)) ||
      __builtin_constant_p(__builtin_isinf(x)) || __builtin_constant_p(x + 1 - x) ||
      __builtin_constant_p(__builtin_bit_cast(bits, x / 3) ==
                           __builtin_bit_cast(bits, x * (1.0 / 3)))) {
    relaxed_math();
  }
}

}  // namespace softnorm::detail
#elif defined(__clang__)

// Clang reorders a few sums even at -O0. It rejects the second float_control unless rounding is
// exact, and then prints its line; it also does under the harmless -fno-signed-zeros and
// -fapprox-func. The pragma covers no code. Old versions ignore it, as Arm does before Clang 16.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunknown-pragmas"
#pragma clang diagnostic ignored "-Wignored-pragmas"
// clang-format off
#pragma float_control(push)
#pragma float_control(except, on)  // softnorm's kernels need exact rounding, which parts of -ffast-math remove. Link softnorm::dispatch instead, or compile this file with -fno-fast-math.
#pragma float_control(pop)
// clang-format on
#pragma clang diagnostic pop

#endif

#endif
#endif
