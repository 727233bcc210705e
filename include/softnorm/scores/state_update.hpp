// How a tile of scores updates the running max and sum of each of its rows.
#pragma once

#include <softnorm/scores/normalize.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {

// A state's numbers, whatever its type.
struct state_numbers {
  double max;
  double sum;
};

}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// e^(from - to) for from <= to, and exactly 1 if they are equal, infinite ones too.
inline double rescaling(double from, double to) {
  if (from == to) return 1;
  double lost = 0;
  add_exactly(from, lost, -to);
  const double factor = std::exp(from);
  return is_finite(from) ? scalar_fma(factor, lost, factor) : factor;
}

// A live score adds at least 1 to the sum. So a state whose sum is 0, as in zeroed memory, has seen
// nothing, and its max must not hold later scores down.
template <class T>
SOFTNORM_INLINE T max_seen(T max, double sum) {
  return sum == 0 && !is_nan(max) ? -infinity<T> : max;
}

inline double log_of(const state_numbers& state) { return state.max + std::log(state.sum); }

// Moves `state` to a max of at least `row_max`, and returns the factor for what it has summed so
// far.
inline double raise_state(state_numbers& state, double row_max) {
  row_max = is_nan(row_max) ? row_max : at_least(state.max, row_max);
  const double factor = rescaling(state.max, row_max);
  state = {row_max, state.sum * factor};
  return factor;
}

// e^(z - max). The quotient of two shifted exponentials is exactly 1 at the max, and rounds no
// difference.
template <class T>
struct weight_below_max {
  shifted_exp<T> exp;
  normalizer<T> by_max;

  static SOFTNORM_INLINE weight_below_max of(vec<T> max) {
    const shifted_exp<T> term(max);
    return {term, normalizer<T>(term(max))};
  }
  SOFTNORM_INLINE weight_below_max for_row(index row) const {
    return {exp.for_row(row), by_max.for_row(row)};
  }
  template <class V>
  SOFTNORM_INLINE V operator()(const V& z) const {
    return by_max(exp(z));
  }
};

// Writes the weights if there is a `y`, and returns each row's sum of them.
template <class T>
SOFTNORM_INLINE wide<T> add_weights(const source<T>& z, const tile_memory& y, vec<T> max) {
  wide<T> special = 0.0;
  if (const row_set rows = z.shape.rows_where(~(abs(max) < infinity<T>));
      SOFTNORM_UNLIKELY(rows != 0)) {
    const auto limit = [](vec<T> v, vec<T> row_max) {
      return zero_where(is_excluded(v),
                        nan_where(either_nan(row_max, row_max), indicator(v == row_max)));
    };
    z.shape.with_only(rows, [&] {
      special =
          y.present() ? map_sum(y, compact(limit), z, max) : sum_of(derive(compact(limit), z, max));
    });
    z.shape.drop(rows);
  }
  const auto weight = weight_below_max<T>::of(max);
  return (y.present() ? map_sum(y, weight, z) : fold<late_sum<T>>(weight, z)) + special;
}

// A call's arrays of one value for each row.
struct state_arrays {
  const tensor& maxima;
  const tensor& sums;
  const tensor& factors;
  const tensor& logsumexp;
};

template <class T>
SOFTNORM_INLINE void update_states(score_tile<T>& z, const tile_memory& y,
                                   const state_arrays& states) {
  const strided<T> maxima = z.shape.template rows_of<T>(states.maxima);
  const strided<double> sums = z.shape.template rows_of<double>(states.sums);
  const auto earlier_max = [&](index row) SOFTNORM_LAMBDA {
    return max_seen(load_unaligned<T>(maxima[row]), load_unaligned<double>(sums[row]));
  };
  vec<T> before = earlier_max(0);
  for (index row = 1; row < z.shape.height(); ++row) before.set_lane(row, earlier_max(row));
  const vec<T> block_max = z.row_max();
  const vec<T> max = nan_where(either_nan(before, block_max), at_least(before, block_max));
  const row_set raised = ~(before == max).bits();
  const wide<T> added = add_weights<T>(z, y, max);
  vec<T> factors = T{1};
  for (index row = 0; row < z.shape.height(); ++row) {
    state_numbers state{before.lane(row), load_unaligned<double>(sums[row])};
    if (has_row(raised, row)) {
      factors.set_lane(row, static_cast<T>(raise_state(state, max.lane(row))));
      store_unaligned(maxima[row], max.lane(row));
    }
    state.sum += added[row];
    store_unaligned(sums[row], state.sum);
    if (states.logsumexp.present()) report(states.logsumexp, z.shape.at(row), log_of(state));
  }
  report(states.factors, z.shape, factors);
}

SOFTNORM_END
