// Declares an overload that only a mistaken call reaches, so that the compiler says what to write.
// Traits such as std::is_convertible still see the call fail. A compiler that cannot print the
// advice shows the declaration's line, so keep both on one line.
#pragma once

#if defined(__clang__) && !defined(__NVCC__)
#define SOFTNORM_MISTAKE(declaration, advice) __attribute__((unavailable(advice))) declaration
#elif defined(__cpp_deleted_function) && __cplusplus > 202302L
#define SOFTNORM_MISTAKE(declaration, advice) declaration = delete (advice)
#else
#define SOFTNORM_MISTAKE(declaration, advice) declaration = delete
#endif
