// xsimd's operations, on bare registers. Before version 13 its own are several calls deep on
// objects in memory, which GCC would carry unoptimized through every forced-inline layer above.
// Flattening each once here takes a quarter off the time to compile a kernel.
#pragma once

#include <softnorm/simd/arch.hpp>

SOFTNORM_BEGIN_DETAIL

#define SOFTNORM_LEAF static SOFTNORM_FLATTEN inline

template <class T>
struct portable {
  using batch = xsimd::batch<T, arch>;
  using choice = xsimd::batch_bool<T, arch>;
  using lanes = typename batch::register_type;
  using flags = typename choice::register_type;

  SOFTNORM_LEAF lanes broadcast(T value) { return batch(value).data; }
  SOFTNORM_LEAF lanes load(const T* from) { return batch::load_unaligned(from).data; }
  SOFTNORM_LEAF void store(T* to, lanes a) { batch(a).store_unaligned(to); }

  SOFTNORM_LEAF lanes add(lanes a, lanes b) { return (batch(a) + batch(b)).data; }
  SOFTNORM_LEAF lanes subtract(lanes a, lanes b) { return (batch(a) - batch(b)).data; }
  SOFTNORM_LEAF lanes multiply(lanes a, lanes b) { return (batch(a) * batch(b)).data; }
  SOFTNORM_LEAF lanes divide(lanes a, lanes b) { return (batch(a) / batch(b)).data; }
  // xsimd's own is 0 - a on AVX-512, which leaves +0 as it is.
  SOFTNORM_LEAF lanes negate(lanes a) { return (batch(a) ^ batch(T(-0.0))).data; }
  SOFTNORM_LEAF lanes absolute(lanes a) { return xsimd::abs(batch(a)).data; }
  SOFTNORM_LEAF lanes root(lanes a) { return xsimd::sqrt(batch(a)).data; }

  SOFTNORM_LEAF lanes bits_and(lanes a, lanes b) { return (batch(a) & batch(b)).data; }
  SOFTNORM_LEAF lanes bits_or(lanes a, lanes b) { return (batch(a) | batch(b)).data; }
  SOFTNORM_LEAF lanes bits_xor(lanes a, lanes b) { return (batch(a) ^ batch(b)).data; }
  SOFTNORM_LEAF lanes shift_left(lanes a, int count) { return (batch(a) << count).data; }
  SOFTNORM_LEAF lanes shift_right(lanes a, int count) { return (batch(a) >> count).data; }

  SOFTNORM_LEAF flags less(lanes a, lanes b) { return (batch(a) < batch(b)).data; }
  SOFTNORM_LEAF flags less_or_equal(lanes a, lanes b) { return (batch(a) <= batch(b)).data; }
  SOFTNORM_LEAF flags equal(lanes a, lanes b) { return (batch(a) == batch(b)).data; }
  SOFTNORM_LEAF flags both(flags a, flags b) { return (choice(a) & choice(b)).data; }
  SOFTNORM_LEAF flags either(flags a, flags b) { return (choice(a) | choice(b)).data; }
  SOFTNORM_LEAF flags opposite(flags a) { return (~choice(a)).data; }
  SOFTNORM_LEAF lanes select(flags chosen, lanes a, lanes b) {
    return xsimd::select(choice(chosen), batch(a), batch(b)).data;
  }

  // Both return `value` where it is NaN. x86 returns its second operand then, and xsimd 14 swapped
  // the operands; NEON returns NaN from either side.
  SOFTNORM_LEAF lanes at_least(lanes value, lanes bound) {
    return (xsimd::max)(batch(swaps ? value : bound), batch(swaps ? bound : value)).data;
  }
  SOFTNORM_LEAF lanes at_most(lanes value, lanes bound) {
    return (xsimd::min)(batch(swaps ? value : bound), batch(swaps ? bound : value)).data;
  }

 private:
  static constexpr bool swaps = XSIMD_VERSION_MAJOR >= 14;
};

#undef SOFTNORM_LEAF

SOFTNORM_END
