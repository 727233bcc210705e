// The steps from x to the score z: scale, soft cap, bias and keep. An excluded position becomes
// -inf, which a live one never does unless scores are allowed to overflow.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/pass/map_fold.hpp>

SOFTNORM_BEGIN_DETAIL

template <class V>
SOFTNORM_INLINE auto is_excluded(const V& z) {
  return z == -infinity<scalar_of<V>>;
}

struct zero_if_excluded {
  template <class V>
  SOFTNORM_INLINE V operator()(const V& z) const {
    return zero_where(is_excluded(z), z);
  }
};

// The option `softcap` as every pass uses it. 0 is off, so no other cap may round to that.
template <class T>
SOFTNORM_INLINE T cap_in(double softcap) {
  return softcap == 0 ? 0 : at_least(static_cast<T>(softcap), smallest_normal<T>);
}

// cap tanh(z / cap). A ratio below 2^-60 is its own tanh, and may have underflowed.
template <class V, class T>
SOFTNORM_INLINE V soft_capped(const V& z, const V& ratio, T cap) {
  return select(abs(ratio) < T(0x1p-60), z, tanh(ratio) * cap);
}

// What a tile's scores are made from.
template <class T>
struct score_inputs {
  source<T> x;
  source<T> bias;
  flag_source<T> keep;
  vec<T> scale;
  vec<T> bias_scale;
  T cap;

  // With these factors -inf stays -inf, and no step overflows only for the next to come back.
  SOFTNORM_INLINE mask<T> suit_quick_steps() const {
    const mask<T> positive = (scale > T{0}) & (vec<T>(cap) < largest<T> / 32);
    if (!bias.present()) return positive;
    return positive & (scale <= (cap != 0 ? largest<T> : 1)) & (bias_scale > T{0}) &
           (bias_scale <= T{1});
  }
};

// The quick steps are right wherever they give neither NaN nor +inf, on the rows that suit them.
// overflow.hpp has the rest. The cap has a pass of its own, since it needs every register.
template <class T>
struct capped_score {
  T cap;

  template <class V>
  SOFTNORM_INLINE V operator()(const V& x, vec<T> scale) const {
    const V z = x * scale;
    return select(is_excluded(x), x, soft_capped(z, z / cap, cap));
  }
};

// Without `Masks`, it has no `keep` and never saturates.
template <class T, bool Masks>
struct score_steps : stepwise {
  static constexpr loop_form form = Masks ? loop_form::converting : loop_form::unrolled;
  bool saturates;  // a live score that overflows downwards becomes the lowest T

  template <class Step, class Row, class Flags>
  SOFTNORM_INLINE auto operator()(Step step, const Row& x, const Row& bias, const Flags& keep,
                                  vec<T> scale, vec<T> bias_scale) const {
    using V = vec<T>;
    auto z = each(times, x.load(step), scale);
    if (bias.present()) z = each(plus, z, each(times, bias.load(step), bias_scale));
    if constexpr (Masks) {
      if (saturates) {
        auto least = x.load(step);  // -inf where x or the bias excludes
        if (bias.present())
          least =
              each([](V v, V b) SOFTNORM_LAMBDA { return at_most(v, b); }, least, bias.load(step));
        z = each([](V s, V v) SOFTNORM_LAMBDA { return at_least(s, at_most(v, -largest<T>)); }, z,
                 least);
      }
      if (keep.present())
        z = each([](V s, V kept) SOFTNORM_LAMBDA { return select(kept == T{0}, -infinity<T>, s); },
                 z, keep.load(step));
    }
    return z;
  }
};

SOFTNORM_END
