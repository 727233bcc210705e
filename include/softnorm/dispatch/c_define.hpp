// What the generated sources of the C interface are written in.
#pragma once

#include <softnorm/c/options.hpp>
#include <softnorm/dispatch/part.hpp>
#include <softnorm/dispatch/selection.hpp>

namespace sn = softnorm;
namespace c = softnorm::detail::c;

namespace softnorm::detail::c {

inline softnorm_speculation in_c(const speculation& result) {
  return {result.accepted, result.token};
}

SOFTNORM_COLD inline softnorm_status status_as_left_out(const char* kernel, unsigned options) {
  return status_of([&] { fail_as_left_out(kernel, options); });
}

}  // namespace softnorm::detail::c

// With padding at its end, a later field could join a struct without changing `struct_size`.
#define SOFTNORM_EXPECT_LAST(options, field)                                          \
  static_assert(offsetof(options, field) + sizeof(options::field) == sizeof(options), \
                "options must not end in padding: add fields of 8 bytes, or flags in pairs")

// A kernel that was left out does not convert its arguments, which is most of the code.
#define SOFTNORM_DEFINE_IN(T, kernel, function, parameters, arguments)              \
  softnorm_status function##_in_##T parameters {                                    \
    if constexpr (constexpr unsigned options = SOFTNORM_OPTIONS_AGAINST(kernel, T); \
                  options != 0) {                                                   \
      return c::status_as_left_out(sn::detail::kernel::name, options);              \
    } else {                                                                        \
      return function##_in<T> arguments;                                            \
    }                                                                               \
  }

#define SOFTNORM_DEFINE_float(kernel, name, x, parameters, arguments) \
  SOFTNORM_DEFINE_IN(float, kernel, name, parameters, arguments)

// The form that takes any type needs both, so it lies with the rarer.
#define SOFTNORM_DEFINE_double(kernel, name, x, parameters, arguments) \
  SOFTNORM_DEFINE_IN(double, kernel, name, parameters, arguments)      \
  SOFTNORM_BY_TYPE(name, x, parameters, arguments)

#ifdef SOFTNORM_COMPUTE_TYPE
#define SOFTNORM_DEFINE SOFTNORM_JOIN_TWO(SOFTNORM_DEFINE_, SOFTNORM_COMPUTE_TYPE)
#else
#define SOFTNORM_DEFINE(kernel, name, x, parameters, arguments) \
  SOFTNORM_DEFINE_float(kernel, name, x, parameters, arguments) \
      SOFTNORM_DEFINE_double(kernel, name, x, parameters, arguments)
#endif
