// Which backends the dispatch library holds, and which kernels one of its objects does.
#pragma once

#include <softnorm/core/config.hpp>

// A bit for each backend, with the oldest lowest.
#ifndef SOFTNORM_BUILT_BACKENDS
#define SOFTNORM_BUILT_BACKENDS 7
#endif

SOFTNORM_BEGIN_DETAIL

inline constexpr int built_backends = SOFTNORM_BUILT_BACKENDS;

SOFTNORM_INLINE constexpr bool is_built(int backend) {
  return (built_backends >> backend & 1) != 0;
}

SOFTNORM_END

// A linker takes an object whole, so the kernels that nearly every program calls each get their
// own. The build names kernels, as in -DSOFTNORM_NAMED_softmax_kernel=1. With SOFTNORM_ONLY_NAMED
// the object holds those, and without it all the others.
#ifdef SOFTNORM_ONLY_NAMED
#define SOFTNORM_IS_IN_PART(kernel) SOFTNORM_BIT(SOFTNORM_NAMED_##kernel)
#else
#define SOFTNORM_IS_IN_PART(kernel) !SOFTNORM_BIT(SOFTNORM_NAMED_##kernel)
#endif
