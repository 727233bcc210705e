// Hands out numbers to threads. It stands in for std::atomic, whose inline members the linker would
// share between files built for different CPUs.
#pragma once

#include <softnorm/core/config.hpp>

#ifndef SOFTNORM_GNU
#include <intrin.h>
#endif

SOFTNORM_BEGIN_DETAIL

class shared_counter {
 public:
  explicit shared_counter(index first) : next_(first) {}

  index take() {
#ifdef SOFTNORM_GNU
    return __atomic_fetch_add(&next_, 1, __ATOMIC_RELAXED);
#else
    return _InterlockedExchangeAdd64(&next_, 1);
#endif
  }

 private:
  alignas(8) index next_;
};

SOFTNORM_END
