// Running values stay finite, since an infinity in one would never decay.
#pragma once

#include <softnorm/core/tensor.hpp>

SOFTNORM_BEGIN_DETAIL

inline double largest_in(element real) {
  if (real == element::f16) return 65504;
  if (real == element::bf16) return 0x1.fep127;
  return real == element::f32 ? double{largest<float>} : largest<double>;
}

// The nearest finite value that an array of this type can hold. NaN stays NaN.
inline double saturated(double value, element real) {
  return clamp(value, -largest_in(real), largest_in(real));
}

SOFTNORM_END
