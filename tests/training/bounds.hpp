// The bound that docs/training.md states for a result.
#pragma once

#include "tracked.hpp"

namespace test {

// 8 epsilon of the size, and one more rounding if the result is stored in a narrower type. A term
// may underflow. A result of exactly 0 has no size, and is allowed nothing.
inline real allowed_error(tracked want, format computed, format stored) {
  if (!(want.size > 0)) return 0;
  const real rounding = stored.digits < computed.digits ? stored.ulp(want.value) * 0.51L : 0;
  return 8 * computed.epsilon() * want.size + computed.least_normal() * 0x1p10L + rounding;
}

// The largest error, as a share of the allowed one. It is NaN if a value is.
inline real worst_share(const reals& got, const trackeds& want, format computed, format stored) {
  reals shares{0};
  for (std::size_t i = 0; i < want.size() && (computed != f64 || judges_double); ++i) {
    if (got.at(i) != want[i].value)
      shares.push_back(std::abs(got[i] - want[i].value) / allowed_error(want[i], computed, stored));
  }
  return largest_of(shares);
}

}  // namespace test
