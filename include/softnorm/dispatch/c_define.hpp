// What the generated sources of the C interface are written in.
#pragma once

#include <softnorm/c/options.hpp>
#include <softnorm/dispatch/part.hpp>

namespace sn = softnorm;
namespace c = softnorm::detail::c;

namespace softnorm::detail::c {

inline softnorm_speculation in_c(const speculation& result) {
  return {result.accepted, result.token};
}

}  // namespace softnorm::detail::c

// With padding at its end, a later field could join a struct without changing `struct_size`.
#define SOFTNORM_EXPECT_LAST(options, field)                                          \
  static_assert(offsetof(options, field) + sizeof(options::field) == sizeof(options), \
                "options must not end in padding: add fields of 8 bytes, or flags in pairs")

#define SOFTNORM_DEFINE_float(name, x, parameters, arguments) \
  softnorm_status name##_in_float parameters { return name##_in<float> arguments; }

// The form that takes any type needs both, so it lies with the rarer.
#define SOFTNORM_DEFINE_double(name, x, parameters, arguments)                        \
  softnorm_status name##_in_double parameters { return name##_in<double> arguments; } \
  SOFTNORM_BY_TYPE(name, x, parameters, arguments)

#ifdef SOFTNORM_COMPUTE_TYPE
#define SOFTNORM_DEFINE SOFTNORM_JOIN_TWO(SOFTNORM_DEFINE_, SOFTNORM_COMPUTE_TYPE)
#else
#define SOFTNORM_DEFINE(name, x, parameters, arguments) \
  SOFTNORM_DEFINE_float(name, x, parameters, arguments) \
      SOFTNORM_DEFINE_double(name, x, parameters, arguments)
#endif
