// Compiler settings, the standard headers that the library uses, and its namespaces.
#pragma once

// Every type is laid out as if the host had no `#pragma pack`, since the dispatch library has none.
#define SOFTNORM_OWN_PACKING _Pragma("pack(push)") _Pragma("pack()")
#define SOFTNORM_HOST_PACKING _Pragma("pack(pop)")

// Windows headers define these as macros, which would break the standard headers.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max
SOFTNORM_OWN_PACKING
#include <cfenv>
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
SOFTNORM_HOST_PACKING
#pragma pop_macro("max")
#pragma pop_macro("min")

#include <softnorm/version.h>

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

// Under the sanitizers, forced inlining makes the library several times as slow to compile.
#ifdef SOFTNORM_UNFORCED
#undef SOFTNORM_INLINE
#undef SOFTNORM_FLATTEN
#undef SOFTNORM_LAMBDA
#define SOFTNORM_INLINE inline
#define SOFTNORM_FLATTEN
#define SOFTNORM_LAMBDA
#endif

#if defined(SOFTNORM_COMPILING_BACKEND) || defined(SOFTNORM_COMPILING_C)
#define SOFTNORM_COMPILING_LIBRARY 1
#endif

// For a member that the host's code calls, or that a member made by the compiler does. Such a
// caller may have another `target` than the member, and GCC then fails where it is forced to
// inline.
#if defined(__GNUC__) && !defined(__clang__) && !defined(SOFTNORM_COMPILING_LIBRARY)
#define SOFTNORM_METHOD inline
// A newer GCC gives a template's lambdas the target of a pragma that follows the include.
#if __GNUC__ > 12
#undef SOFTNORM_LAMBDA
#define SOFTNORM_LAMBDA
#endif
#else
#define SOFTNORM_METHOD SOFTNORM_INLINE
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

// Before a loop. GCC keeps its pointers in registers, which it does not if it is unrolled by hand.
#if defined(__GNUC__) && !defined(__CUDACC__)
#define SOFTNORM_UNROLLED _Pragma("GCC unroll 4")
#else
#define SOFTNORM_UNROLLED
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
#define SOFTNORM_PASTE(a, b) a##b
#define SOFTNORM_JOIN_TWO(a, b) SOFTNORM_PASTE(a, b)

// A linker keeps one copy of each inline function, perhaps one for a newer CPU, and a loader may
// bind one plugin to another's. No macro tells all that changes a copy, such as a `#pragma GCC
// target`, so in a host's file our namespace has no name, and the file has copies of its own. The
// dispatch library's objects share theirs with those of the same backend.
#if !defined(SOFTNORM_COMPILING_LIBRARY)
#define SOFTNORM_COPIES
#elif !defined(SOFTNORM_COMPILING_BACKEND)
#define SOFTNORM_COPIES for_c
#elif defined(__AVX512F__)
#define SOFTNORM_COPIES for_avx512
#elif defined(__AVX2__)
#define SOFTNORM_COPIES for_avx2
#else
#define SOFTNORM_COPIES for_any_cpu
#endif

// A file uses few of its own copies, which is nothing to warn a host about.
#if defined(__clang__)
#define SOFTNORM_MAY_BE_UNUSED                                                           \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wunused-template\"") \
      _Pragma("GCC diagnostic ignored \"-Wunused-member-function\"")
#define SOFTNORM_HOST_WARNINGS _Pragma("GCC diagnostic pop")
#elif defined(__GNUC__) && !defined(__CUDACC__)
#define SOFTNORM_MAY_BE_UNUSED \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wunused-const-variable\"")
#define SOFTNORM_HOST_WARNINGS _Pragma("GCC diagnostic pop")
#else
#define SOFTNORM_MAY_BE_UNUSED
#define SOFTNORM_HOST_WARNINGS
#endif

// All functions and variables live between one of these and SOFTNORM_END.
#define SOFTNORM_BEGIN_PUBLIC \
  SOFTNORM_OWN_PACKING        \
  SOFTNORM_MAY_BE_UNUSED      \
  namespace softnorm {        \
  inline namespace SOFTNORM_COPIES {
#define SOFTNORM_BEGIN_DETAIL  \
  SOFTNORM_OWN_PACKING         \
  SOFTNORM_MAY_BE_UNUSED       \
  namespace softnorm::detail { \
  inline namespace SOFTNORM_COPIES {
#define SOFTNORM_END     \
  }                      \
  }                      \
  SOFTNORM_HOST_WARNINGS \
  SOFTNORM_HOST_PACKING

// The types that files pass to each other live between these. Each of their member functions is a
// SOFTNORM_METHOD, and a template whose last parameter is `class = detail::own_copy`.
#define SOFTNORM_BEGIN_SHARED \
  SOFTNORM_OWN_PACKING        \
  namespace softnorm {
#define SOFTNORM_END_SHARED \
  }                         \
  SOFTNORM_HOST_PACKING

SOFTNORM_BEGIN_DETAIL

// As a template argument, it makes a function as private as those of this namespace are.
struct own_copy;

using index = std::int64_t;

template <bool Condition>
using require = std::enable_if_t<Condition, int>;

template <class T>
using bare = std::remove_cv_t<std::remove_reference_t<T>>;

// No pragma undoes these flags, which change the standard library's types too.
struct packing_probe {
  char byte;
  void* pointer;
#ifndef SOFTNORM_DISPATCH
  alignas(64) char vector;
#endif
};
static_assert(offsetof(packing_probe, pointer) == sizeof(void*) &&
                  (sizeof(packing_probe) == 2 * sizeof(void*) || alignof(packing_probe) == 64),
              "softnorm's types need their usual layout: compile this file without -fpack-struct "
              "or /Zp, and put `#pragma pack` round your own types");

SOFTNORM_END
