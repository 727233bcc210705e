// Softmax, without a pass for the max where the scores allow.
#pragma once

#include <softnorm/stats/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

// 2^33 e^(scale x)
template <class T>
struct unshifted_terms : converting_loop {
  scaling<T> scaled;

  template <class V>
  SOFTNORM_INLINE V operator()(const V& x) const {
    return unshifted_exp(scaled(x));
  }
};

// 2^33 e^z, with a bias or a `keep`.
template <class T>
struct unshifted_masked_terms : stepwise, coded_loop {
  template <class... Arguments>
  SOFTNORM_INLINE auto operator()(const Arguments&... arguments) const {
    return unshifted_exp(score_steps<T, true>{{}, false}(arguments...));
  }
};

// The shift by the max is a power of two here, so leaving it out gives the same quotients. That
// holds if no term overflowed and none that matters underflowed, which a sum in [4, 2^118) shows:
// the max is then between about -21 and 58. False, with x intact, for any other sum.
template <class T, class Rows, class... Terms>
SOFTNORM_INLINE bool try_without_max(const Rows& y, const Rows& room,
                                     const Terms&... f_and_arguments) {
  const auto divide = [&](const auto& terms, const wide<T>& sum) SOFTNORM_LAMBDA {
    if (terms.shape.rows_where(~((sum >= 4.0) & (sum < 0x1p118))) != 0) return false;
    write_quotients(y, terms, sum);
    return true;
  };
  return with_terms(room, divide, f_and_arguments...);
}

template <class T, class Scores, class Rows>
SOFTNORM_INLINE bool try_scaled(const Scores& z, const Rows& y, const Rows& room) {
  return try_without_max<T>(y, room, unshifted_terms<T>{{}, {z.common_scale()}}, z.unscaled());
}

// The quick steps give NaN or +inf where they are wrong, and the sum shows that too.
template <class T>
SOFTNORM_NOINLINE bool try_masked(const score_tile<T>& z, const tile_memory& y,
                                  const tile_memory& room) {
  const score_inputs<T> in = z.inputs();
  return z.shape.rows_where(~in.suit_quick_steps()) == 0 &&
         try_without_max<T>(y, room, unshifted_masked_terms<T>{}, in.x, in.bias, in.keep, in.scale,
                            in.bias_scale);
}

// A shorter way than a shift for `rows`, which have a +inf. Scores that only overflowed to it may
// differ, so with arithmetic it takes just the rows that have a single one.
template <class T>
SOFTNORM_NOINLINE void write_infinite_rows(score_tile<T>& z, const tile_memory& y, row_set rows) {
  if (z.may_saturate()) {
    const auto is_infinite = [](vec<T> v) { return v == infinity<T>; };
    rows &= (fold<rough_count<T>>(compact(is_infinite), z) == T{1}).bits();
  }
  share_among_equals(z, y, rows, vec<T>(infinity<T>));
}

template <class T, class Rows>
SOFTNORM_INLINE void write_softmax(direct_scores<T, Rows>& z, const Rows& y) {
  // A masked load waits for a masked store that it overlaps, which doubles the time of short rows.
  const bool terms_fit_y = !z.lies_across && y.data != z.data && z.shape.width >= vec<T>::size;
  if (!try_scaled<T>(z, y, terms_fit_y ? y : z.scratch())) z.shape.decline();
}

template <class T>
SOFTNORM_INLINE void write_softmax(score_tile<T>& z, const tile_memory& y) {
  tile<T>& shape = z.shape;
  const tile_memory room = z.overwrites_input() ? shape.scratch : room_for_terms(y, shape);
  // A long row in place is better off with a pass for its max than with two exponentials.
  const bool suits = room.present() || y.needs != in_place;
  if (z.has_only_weights() && !z.is_capped() && suits && z.looks_moderate()) {
    if (z.only_scales() ? try_scaled<T>(z, y, room) : try_masked(z, y, room)) return;
    shape.detoured = true;
  }
  z.let_scores_overflow();
  const row_set infinite = shape.rows_where(z.row_max() == infinity<T>);
  if (SOFTNORM_UNLIKELY(infinite != 0) && z.has_only_weights()) write_infinite_rows(z, y, infinite);
  if (shape.active == 0) return;
  write_softmax(z, z, y, z.centre());
}

struct softmax_kernel {
  static constexpr const char* name = "softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const auto softmax = [](auto& z, const auto& out) SOFTNORM_LAMBDA { write_softmax(z, out); };
    if (run_small_call<T>(x, y, o, softmax)) return;
    score_call<T>(name, x, y, o, accepts::sink_and_logsumexp).template for_each_tile<true>(softmax);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = e^z / sum e^z along each row.
/// @use By default
/// @also sink, logsumexp
/// @error Within 8 ULP of the exact softmax of z, and 1 ULP for a half type.
template <class Array>
void softmax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_kernel)
