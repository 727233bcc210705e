// Scores whose steps leave T's range. They are computed again, shrunk by a power of two at which
// no step can overflow, so each rounds as if the exponent had no limit.
#pragma once

#include <softnorm/scores/score_steps.hpp>

SOFTNORM_BEGIN_DETAIL

// A row whose max is within this is so far from the ends of T's range that no score which
// overflowed can have any weight.
template <class T>
inline constexpr T overflow_safe_limit = largest<T> / T(0x1p32);

// Shrinking multiplies by 2^-130 (2^-1026), in two halves, as that is no normal T. A sum of two
// products of the largest T then fits.
template <class T>
inline constexpr T half_shrink = T(is_float<T> ? 0x1p-65 : 0x1p-513);

template <class T>
SOFTNORM_INLINE vec<T> shrunk(vec<T> v) {
  return v * half_shrink<T> * half_shrink<T>;
}

template <class T>
SOFTNORM_INLINE vec<T> unshrunk(vec<T> v) {
  return v * (1 / half_shrink<T>)*(1 / half_shrink<T>);
}

// A shrunk score less a shrunk origin, at full size and within `limit`. Equal infinities are ties.
template <class T>
SOFTNORM_INLINE vec<T> unshrunk_from(vec<T> origin, vec<T> score, T limit) {
  const vec<T> distance = zero_where(score == origin, score - origin);
  return select(distance == infinity<T>, distance,
                at_most(at_least(unshrunk(distance), -limit), limit));
}

// The definition of a score, for any factors. `origin` is shrunk, and 0 if there is none.
template <class T>
struct exact_score_steps : stepwise {
  static constexpr loop_form form = loop_form::compact;
  T cap;
  T limit;           // what a score beyond T's range becomes
  bool stay_shrunk;  // gives the shrunk scores themselves, which are right where they are huge

  template <class Step, class Row>
  SOFTNORM_INLINE vec<T> operator()(Step step, const Row& x, const Row& bias, const Row& keep,
                                    vec<T> scale, vec<T> bias_scale, vec<T> origin) const {
    const vec<T> v = x.load(step);
    mask<T> excluded = is_excluded(v);
    vec<T> z = v * scale;
    const auto shrunk_scaled = [&, first = z]()
                                   SOFTNORM_LAMBDA { return shrunk_product(v, scale, first); };
    if (SOFTNORM_UNLIKELY(cap != 0))
      z = soft_capped(z, select(abs(z) <= largest<T>, z / cap, shrunk_scaled() / shrunk<T>(cap)),
                      cap);
    const vec<T> unbiased = z;
    const vec<T> b = bias.present() ? bias.load(step) : T{0};
    if (bias.present()) z = z + b * bias_scale;
    excluded = excluded | is_excluded(b);
    if (keep.present()) excluded = excluded | (keep.load(step) == T{0});
    // A finite z has met no overflow on its way.
    const mask<T> finite = abs(z) <= largest<T>;
    vec<T> scaled_down = shrunk(zero_where(abs(z) < negligible, z));
    if (any(~(finite | excluded))) {
      const vec<T> sum = (cap != 0 ? shrunk_product(unbiased, T{1}, unbiased) : shrunk_scaled()) +
                         shrunk_product(b, bias_scale, b * bias_scale);
      // A negative factor makes -inf of +inf, which would read as excluded.
      scaled_down =
          select(finite, scaled_down, select(is_excluded(sum), shrunk<T>(-largest<T>), sum));
    }
    if (!stay_shrunk)
      scaled_down = select(finite & (origin == T{0}), z, unshrunk_from(origin, scaled_down, limit));
    return select(excluded, -infinity<T>, scaled_down);
  }

 private:
  // Under a quarter of the last place of any origin. Leaving such terms out keeps the rest normal.
  static constexpr T negligible = T(is_float<T> ? 0x1p70 : 0x1p600);

  // A factor too small to matter beside a finite v still gives an infinite one its sign.
  static SOFTNORM_INLINE vec<T> shrunk_product(vec<T> v, vec<T> factor, vec<T> product) {
    const vec<T> by =
        select(abs(factor) < negligible / largest<T>, factor, factor * half_shrink<T>);
    return zero_where(abs(product) < negligible, v) * half_shrink<T> * by;
  }
};

SOFTNORM_END
