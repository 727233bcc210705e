// The steps from x to the score z: scale, soft cap, bias and keep. An excluded position becomes
// -inf, which a live one never does unless `limit` is infinite.
#pragma once

#include <softnorm/engine/map_fold.hpp>
#include <softnorm/math/sigmoidal.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
SOFTNORM_INLINE mask<T> is_excluded(vec<T> z) {
  return z == -infinity<T>;
}

// cap tanh(z / cap). A ratio below 2^-60 is its own tanh, and may have underflowed.
template <class T>
SOFTNORM_INLINE vec<T> soft_capped(vec<T> z, vec<T> ratio, T cap) {
  return select(abs(ratio) < T(0x1p-60), z, tanh(ratio) * cap);
}

// Right wherever it gives neither NaN nor +inf, on the rows that `suits` picks. overflow.hpp has
// the rest.
template <class T>
struct score_steps : stepwise {
  T cap;           // 0 for none
  bool saturates;  // a live score that overflows downwards becomes the lowest T

  // With these factors -inf stays -inf, and no step overflows only for the next to come back.
  SOFTNORM_INLINE mask<T> suits(vec<T> scale, vec<T> bias_scale, bool biased) const {
    const mask<T> positive = (scale > T{0}) & (vec<T>(cap) < largest<T> / 32);
    if (!biased) return positive;
    return positive & (scale <= (cap != 0 ? largest<T> : 1)) & (bias_scale > T{0}) & (bias_scale <= T{1});
  }

  template <class Step, class Row, class Flags>
  SOFTNORM_INLINE auto operator()(Step step, const Row& x, const Row& bias, const Flags& keep,
                                  vec<T> scale, vec<T> bias_scale) const {
    using V = vec<T>;
    auto least = x.load(step);  // -inf where x or the bias excludes
    auto z = each(times, least, scale);
    if (cap != 0) {
      z = each([this](V s, V v) SOFTNORM_LAMBDA { return select(is_excluded(v), v, soft_capped(s, s / cap, cap)); }, z, least);
    }
    if (bias.present()) {
      auto b = bias.load(step);
      z = each(plus, z, each(times, b, bias_scale));
      if (saturates) least = each([](V v, V w) SOFTNORM_LAMBDA { return at_most(v, w); }, least, b);
    }
    if (saturates)
      z = each([](V s, V v) SOFTNORM_LAMBDA { return at_least(s, at_most(v, -largest<T>)); }, z, least);
    if (keep.present()) {
      z = each([](V s, V kept) SOFTNORM_LAMBDA { return select(kept == T{0}, -infinity<T>, s); }, z, keep.load(step));
    }
    return z;
  }
};

SOFTNORM_END
