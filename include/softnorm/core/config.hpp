// Compiler settings, the standard headers that the library uses, and its namespaces.
#pragma once

// Windows headers define these as macros, which would break the standard headers.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max
#include <cfloat>
#include <cmath>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <type_traits>
#include <utility>
#pragma pop_macro("max")
#pragma pop_macro("min")

#include <softnorm/core/exact_math.hpp>

// clang-cl has GCC's attributes, builtins and asm, but poses as MSVC.
#if defined(__GNUC__) || defined(__clang__)
#define SOFTNORM_GNU 1
#define SOFTNORM_INLINE __attribute__((always_inline)) inline
#define SOFTNORM_NOINLINE __attribute__((noinline))
#ifdef __clang__
#define SOFTNORM_FLATTEN __attribute__((flatten))
#else
#define SOFTNORM_FLATTEN __attribute__((flatten, noclone))  // GCC flattens no clone, in or out
#endif
#define SOFTNORM_COLD __attribute__((cold, noinline))
#define SOFTNORM_LAMBDA __attribute__((always_inline))
#define SOFTNORM_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), 0)
#define SOFTNORM_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define SOFTNORM_INLINE __forceinline
#define SOFTNORM_NOINLINE __declspec(noinline)
#define SOFTNORM_FLATTEN
#define SOFTNORM_LAMBDA
#define SOFTNORM_UNLIKELY(condition) (condition)
#define SOFTNORM_COLD __declspec(noinline)
#define SOFTNORM_PRINTF(text, first)
#endif

// Under the sanitizers, forced inlining makes the library several times as slow to compile. Without
// it the backends share functions, so this is only for a CPU that can run them all.
#ifdef SOFTNORM_UNFORCED
#undef SOFTNORM_INLINE
#undef SOFTNORM_FLATTEN
#undef SOFTNORM_LAMBDA
#define SOFTNORM_INLINE inline
#define SOFTNORM_FLATTEN
#define SOFTNORM_LAMBDA
#endif

// For the layers of a loop whose function is flattened. GCC would optimize each forced-inline layer
// with all that is inside it, and Clang flattens only one level.
#if defined(__GNUC__) && !defined(__clang__)
#define SOFTNORM_IN_LOOP __attribute__((noclone))
// For the layer that calls an operator's lambda, which GCC must take in before it can clone it.
#define SOFTNORM_CALLS_BACK SOFTNORM_FLATTEN
#else
#define SOFTNORM_IN_LOOP SOFTNORM_LAMBDA
#define SOFTNORM_CALLS_BACK SOFTNORM_LAMBDA SOFTNORM_FLATTEN
#endif

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define SOFTNORM_EXCEPTIONS 1
#endif

// An inner precondition, which no input can break. It is checked only with SOFTNORM_DEBUG, as in
// the sanitizer build; a caller's mistakes get an `error` in every build.
#ifdef SOFTNORM_DEBUG
#define SOFTNORM_ASSERT(condition)                                                              \
  ((condition) ? void()                                                                         \
               : (std::fprintf(stderr, "%s:%d: softnorm's precondition failed: %s\n", __FILE__, \
                               __LINE__, #condition),                                           \
                  std::abort()))
#else
#define SOFTNORM_ASSERT(condition) void(sizeof(!(condition)))
#endif

// SOFTNORM_BIT(macro) is 1 if the macro is defined as 1, and 0 otherwise.
#define SOFTNORM_EXPAND(x) x
#define SOFTNORM_SECOND(a, b, ...) b
#define SOFTNORM_PICK(...) SOFTNORM_EXPAND(SOFTNORM_SECOND(__VA_ARGS__))
#define SOFTNORM_COMMA_1 ~,
#define SOFTNORM_BIT_OF(value) SOFTNORM_PICK(SOFTNORM_COMMA_##value 1, 0, ~)
#define SOFTNORM_BIT(macro) SOFTNORM_BIT_OF(macro)
#define SOFTNORM_PASTE(a, b, c, d, e, f) a##b##c##d##e##f
#define SOFTNORM_JOIN(a, b, c, d, e, f) SOFTNORM_PASTE(a, b, c, d, e, f)
#define SOFTNORM_JOIN_TWO(a, b) SOFTNORM_JOIN(a, b, , , , )
#define SOFTNORM_BITS(a, b, c, d, e, f)                                             \
  SOFTNORM_JOIN(SOFTNORM_BIT(a), SOFTNORM_BIT(b), SOFTNORM_BIT(c), SOFTNORM_BIT(d), \
                SOFTNORM_BIT(e), SOFTNORM_BIT(f))

#ifdef SOFTNORM_DISPATCH
#define SOFTNORM_BINDING dispatch_
#else
#define SOFTNORM_BINDING inline_
#endif

// The linker keeps one copy of each inline function. Naming our namespace after every flag that
// changes the generated instructions stops a wide copy from reaching a file built for an old CPU.
#define SOFTNORM_ABI                                                                               \
  SOFTNORM_JOIN(                                                                                   \
      SOFTNORM_JOIN(SOFTNORM_BINDING, SOFTNORM_BIT(__AVX512CD__), SOFTNORM_BIT(__AVX512VNNI__),    \
                    SOFTNORM_BIT(__AVX512VPOPCNTDQ__), SOFTNORM_BIT(__AVX512BF16__),               \
                    SOFTNORM_BIT(__AVXVNNI__)),                                                    \
      SOFTNORM_BITS(SOFTNORM_EXCEPTIONS, __SSE3__, __SSSE3__, __SSE4_1__, __SSE4_2__, __AVX__),    \
      SOFTNORM_BITS(__AVX2__, __FMA__, __F16C__, __BMI__, __BMI2__, __LZCNT__),                    \
      SOFTNORM_BITS(__POPCNT__, __MOVBE__, __AVX512F__, __AVX512VL__, __AVX512BW__, __AVX512DQ__), \
      SOFTNORM_BITS(__AVX512VBMI__, __AVX512VBMI2__, __AVX512FP16__, __GFNI__, __APX_F__,          \
                    __FMA4__),                                                                     \
      SOFTNORM_BITS(__AVX10_2__, __XOP__, __ARM_FEATURE_SVE, __ARM_FEATURE_SVE2,                   \
                    __ARM_FEATURE_SHA3, __ARM_FEATURE_FP16_VECTOR_ARITHMETIC))

// All functions live between one of these and SOFTNORM_END. The types that files with different
// flags share live outside, and each of their members is SOFTNORM_INLINE, so it leaves no copy.
#define SOFTNORM_BEGIN_PUBLIC \
  namespace softnorm {        \
  inline namespace SOFTNORM_ABI {
#define SOFTNORM_BEGIN_DETAIL  \
  namespace softnorm::detail { \
  inline namespace SOFTNORM_ABI {
#define SOFTNORM_END \
  }                  \
  }

namespace softnorm::detail {

using index = std::int64_t;

template <bool Condition>
using require = std::enable_if_t<Condition, int>;

template <class T>
using bare = std::remove_cv_t<std::remove_reference_t<T>>;

}  // namespace softnorm::detail
