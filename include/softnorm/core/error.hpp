// The exception that reports misuse.
#pragma once

#include <softnorm/core/config.hpp>

SOFTNORM_BEGIN_SHARED

/// Names the kernel, the argument and the values. Nothing was written when it is thrown.
class error : public std::invalid_argument {
 public:
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit error(const char* message) : std::invalid_argument(message) {}
};

namespace detail {
// Compiled once, for the oldest CPU, so that no backend's object holds the members of `error`.
[[noreturn]] void raise_from_library(const char* message);
}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

[[noreturn]] inline void raise_error(const char* message) {
#if defined(SOFTNORM_COMPILING_BACKEND)
  raise_from_library(message);
#elif defined(SOFTNORM_EXCEPTIONS)
  throw error(message);
#else
  std::fprintf(stderr, "%s\n", message);
  std::abort();
#endif
}

inline constexpr std::size_t message_size = 384;

[[noreturn]] SOFTNORM_COLD SOFTNORM_PRINTF(2, 3) inline void fail(const char* kernel,
                                                                  const char* format, ...) {
  char reason[256];
  std::va_list values;
  va_start(values, format);
  std::vsnprintf(reason, sizeof reason, format, values);
  va_end(values);
  char message[message_size];
  std::snprintf(message, sizeof message, "softnorm::%s: %s", kernel, reason);
  raise_error(message);
}

// What "%lld" takes.
SOFTNORM_INLINE long long printable(index value) { return value; }

SOFTNORM_END
