// Sums of exponentials without a pass for the max. The shift by the max is a power of two, so any
// other gives the same quotients, if no term overflowed and none that matters underflowed. The sum
// shows whether that held.
#pragma once

#include <softnorm/scores/normalize.hpp>

SOFTNORM_BEGIN_DETAIL

// A factor that is usually 1.
template <class T>
struct scaling {
  T scale;
  int scales = opaque(int{scale != 1});  // or GCC compares the floats again in every step

  template <class V>
  SOFTNORM_INLINE V operator()(const V& x) const {
    return SOFTNORM_UNLIKELY(scales != 0) ? x * scale : x;
  }
};

// A guess at the max of a tile's scores, from the start of its first active row: from one register,
// or from a sixteenth of a longer row.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN T guess_max(tile<T>& shape, T scale) {
  constexpr index lanes = vec<T>::size;
  index row = 0;
  while (!has_row(shape.active, row)) ++row;
  const interval cols = shape.cols[row];
  const index count = at_most(cols.size(), clamp(cols.size() / 16, lanes, block_size<T>));
  if (count == 0) return 0;
  buffer<T> block;
  const T* values =
      source<T>(shape, shape.x).fetch(row, {cols.begin, cols.begin + count}, block.values);
  vec<T> max = count < lanes
                   ? select(vec<T>::first(count), vec<T>::load_first(values, count), -infinity<T>)
                   : vec<T>::load(values);
  for (index at = lanes; at + lanes <= count; at += lanes)
    max = at_least(max, vec<T>::load(values + at));
  return fold_lanes(max, [](vec<T> a, vec<T> b) { return at_least(a, b); }).front() * scale;
}

// The exponential of scale x, about one guess for all the rows of a tile.
template <class T>
struct guessed_terms {
  static constexpr loop_form form = loop_form::hot;
  scaling<T> scaled;
  guessed_exp<T> exp;

  SOFTNORM_INLINE explicit guessed_terms(const score_tile<T>& z)
      : scaled{z.common_scale()}, exp(guess_for(z.shape, scaled.scale)) {}

  template <class V>
  SOFTNORM_INLINE V operator()(const V& x) const {
    return exp(scaled(x));
  }

 private:
  // A lone row's max is not below its sample, so all the room goes above. Tiles of short rows tend
  // to be alike, so one guess serves them until it fails.
  static SOFTNORM_INLINE T guess_for(tile<T>& shape, T scale) {
    if (shape.height() == 1) return guess_max(shape, scale) + 18;
    if (SOFTNORM_UNLIKELY(is_nan(shape.guess))) shape.guess = guess_max(shape, scale);
    return shape.guess;
  }
};

template <class T>
SOFTNORM_INLINE bool is_worth_guessing(const score_tile<T>& z) {
  if (SOFTNORM_UNLIKELY(z.shape.unguessed_tiles != 0)) {
    --z.shape.unguessed_tiles;
    return false;
  }
  return z.only_scales() && !z.knows_max() && z.shape.active != 0;
}

template <class T>
SOFTNORM_INLINE bool confirm_guess(tile<T>& shape, const wide_mask<T>& held) {
  if (!SOFTNORM_UNLIKELY(!shape.all(held))) return true;
  if (shape.height() > 1) shape.unguessed_tiles = tiles_after_wrong_guess;
  shape.guess = not_a_number<T>;
  return false;
}

// Writes softmax(z). False, with x intact, if the guess was wrong or not worth making.
template <class T>
SOFTNORM_INLINE bool try_softmax_by_guess(const score_tile<T>& z, const tile_memory& y) {
  tile<T>& shape = z.shape;
  const tile_memory& room = z.overwrites_input() ? shape.scratch : room_for_terms(y, shape);
  // A long row in place is better off with a pass for its max than with two exponentials.
  if (!z.has_only_weights() || (!room.present() && y.is_plain()) || !is_worth_guessing(z))
    return false;
  const auto divide = [&](const source<T>& terms, const wide<T>& sum) SOFTNORM_LAMBDA {
    if (!confirm_guess(shape, guessed_exp<T>::is_trusted(sum))) return false;
    map(terms.data == y.data ? y.cached() : y, hot(normalizer<T>(sum)), terms);
    return true;
  };
  return with_terms(room, divide, guessed_terms<T>(z), z.unscaled());
}

template <class T>
struct scores_and_terms : guessed_terms<T> {
  template <class V>
  SOFTNORM_INLINE auto operator()(const V& x) const {
    const V z = this->scaled(x);
    return pair_of(z, this->exp(z));
  }
};

// The `max_and_rest` of the terms, from one pass that also has z learn its max.
template <class T>
struct guessed_sums {
  bool hold = false;  // if not, the guess was wrong or not worth making
  pair<wide<T>> terms;
  vec<T> term_of_max;

  SOFTNORM_INLINE explicit guessed_sums(score_tile<T>& z) {
    if (z.has_sink() || z.shape.x.needs == staged || !is_worth_guessing(z)) return;
    const scores_and_terms<T> f{guessed_terms<T>(z)};
    const auto [max, found] = fold<both<maximum<T>, max_and_rest<T>>>(f, z.unscaled());
    const auto& [first, rest] = terms = found;
    term_of_max = f.exp(max);
    // The rest must be far enough from underflow too.
    hold = confirm_guess(z.shape, f.exp.is_trusted(first) & f.exp.is_trusted(first + rest) &
                                      (rest > first * 0x1p-60));
    if (hold) z.learn_max(max);
  }
};

SOFTNORM_END
