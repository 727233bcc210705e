// The oracle of LayerNorm's and RMSNorm's gradients, on which those of other norms build.
#pragma once

#include "spec.hpp"

namespace test::training {

// z less its mean. That step is exact, so that a large mean is allowed no error but z's own.
inline trackeds less_mean(const trackeds& z) {
  const real first = z[0].value;
  const auto n = static_cast<real>(z.size());
  const real rest = total(z.size(), [&](std::size_t i) { return z[i].value - first; }).value / n;
  const real inherited = total(z.size(), [&](std::size_t i) { return z[i].size; }).value / n;
  trackeds d = z;
  for (tracked& each : d) {
    each.value = each.value - first - rest;
    each.size += inherited;
  }
  return d;
}

inline tracked dot(const trackeds& a, const trackeds& b) {
  return total(a.size(), [&](std::size_t i) { return a[i] * b[i]; });
}

// d / spread, where the forward pass's bound allows an error of `least_size` for any d.
inline trackeds divided(const trackeds& d, tracked spread, real least_size = 0) {
  return each_of(d.size(), [&](std::size_t i) {
    return tracked((d[i] / spread).value, (d[i] / spread).size + least_size);
  });
}

inline expected standardized(const row& r, bool centred) {
  const trackeds d = centred ? less_mean(r.z) : r.z;
  const tracked root = sqrt(dot(d, d) / r.n() + r.eps);
  const trackeds h = divided(d, root, centred ? 1 : 0);
  const tracked level = centred ? total(r.dy) / r.n() : 0;
  const tracked tilt = dot(r.dy, h) / r.n();
  return {each_of(r.count(), [&](std::size_t i) { return (r.dy[i] - level - h[i] * tilt) / root; }),
          h};
}

}  // namespace test::training
