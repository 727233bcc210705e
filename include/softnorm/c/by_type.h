// Each kernel also has a form for each compute type, such as softnorm_softmax_in_float. Where the
// compiler can see the type of x, a call goes straight to that form, and the other is not linked.
#pragma once

#include <softnorm/c/training.h>

#define SOFTNORM_BY_TYPE(name, x, parameters, arguments)                                    \
  softnorm_status name parameters {                                                         \
    return x.type == SOFTNORM_F64 ? name##_in_double arguments : name##_in_float arguments; \
  }

SOFTNORM_BEGIN_C

#define SOFTNORM_KERNEL(name, x, parameters, arguments)    \
  SOFTNORM_API softnorm_status name##_in_float parameters; \
  SOFTNORM_API softnorm_status name##_in_double parameters;
#include <softnorm/c/list.h>
#undef SOFTNORM_KERNEL

#ifdef SOFTNORM_INLINE_COPY
#define SOFTNORM_KERNEL(name, x, parameters, arguments) \
  SOFTNORM_INLINE_COPY SOFTNORM_BY_TYPE(name, x, parameters, arguments)
#include <softnorm/c/list.h>
#undef SOFTNORM_KERNEL
#endif

SOFTNORM_END_C
