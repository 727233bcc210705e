// A smooth choice of k scores: sigmoids about a threshold at which they sum to k.
#pragma once

#include <softnorm/scores/score_call.hpp>
#include <softnorm/select/threshold_by_count.hpp>

SOFTNORM_BEGIN_DETAIL

// How far z is above the threshold, pivot + shift. Infinite scores tie with an infinite pivot.
template <class V, class T>
SOFTNORM_INLINE V above_threshold(const V& z, vec<T> pivot, vec<T> shift) {
  return at_least(at_most(zero_where(z == pivot, z - pivot), largest<T>), -largest<T>) - shift;
}

// The sum of the sigmoids less k is `surplus` - `deficit`. Each is a sum of small tails, so the two
// can be balanced where the sum itself would round to k.
template <class T>
struct sigmoid_balance {
  wide<T> surplus;
  wide<T> deficit;
  wide<T> slope;  // of ln(deficit / surplus), as the threshold rises

  sigmoid_balance(const source<T>& z, const wide<T>& k, vec<T> pivot, vec<T> shift) {
    const auto tails = [](const auto& v, vec<T> centre, vec<T> by) {
      const auto distance = above_threshold(v, centre, by);
      const auto is_above = distance > T{0};
      const auto tail = logistic(-abs(distance));
      const auto rate = fma(-tail, tail, tail);
      return pair_of(pair_of(pair_of(zero_where(is_above, tail), zero_unless(is_above, tail)),
                             pair_of(zero_where(is_above, rate), zero_unless(is_above, rate))),
                     zero_unless(is_above, vec<T>(1)));
    };
    const auto [sums, above] =
        fold<both<both<both<sum<T>>, both<sum<T>>>, count<T>>>(tails, z, pivot, shift);
    surplus = sums.first.first + at_least(above - k, 0);
    deficit = sums.first.second + at_least(k - above, 0);
    slope = sums.second.first / surplus + sums.second.second / deficit;
  }
};

// Newton's method on ln(surplus / deficit), which is nearly linear, within a bracket that bisection
// falls back on. With the ceil(k)-th largest score as the pivot, a shift beyond `reach` only moves
// what underflows.
template <class T>
SOFTNORM_NOINLINE vec<T> shift_to_sum(const source<T>& z, const wide<T>& k, vec<T> pivot) {
  constexpr double reach = is_float<T> ? 140 : 760;
  constexpr double last_step = is_float<T> ? 0x1p-13 : 0x1p-28;  // whose square does not show
  wide<T> low = -reach;
  wide<T> high = reach;
  wide<T> shift = 0.0;
  wide_mask<T> open = shift == 0.0;
  for (int round = 0; z.shape.rows_where(open) != 0; ++round) {
    const sigmoid_balance<T> at(z, k, pivot, shift.rounded());
    low = select(at.surplus > at.deficit, shift, low);
    high = select(at.surplus < at.deficit, shift, high);
    const wide<T> step =
        select(at.surplus == at.deficit, 0, log(at.surplus / at.deficit) / at.slope);
    const wide_mask<T> converged = abs(step) < last_step;
    const wide<T> middle = ((low + high) * 0.5).rounded();
    wide<T> next = (shift + step).rounded();
    const wide_mask<T> inside = (next > low) & (next < high);
    next = select(round < 8 || round % 2 == 0 ? inside | converged : converged, next, middle);
    shift = select(open, next, shift);
    open = open & ~converged & (middle > low) & (middle < high) & (high - low > double{epsilon<T>});
  }
  return shift.rounded();
}

struct soft_top_k_kernel {
  static constexpr const char* name = "soft_top_k";

  template <class T>
  static void run(const input& x, const output& y, const row_value& count, const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("k", count, non_negative<T>);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      z.max_of_live_rows();
      const wide<T> k = z.values_of(count);
      const wide_mask<T> between = (k > 0.0) & (k < z.count_live());
      vec<T> pivot = T{0};
      vec<T> found = T{0};
      z.shape.with_only(between.bits(), [&] {
        z.shape.each_row([&](index row) {
          pivot.set_lane(row, threshold_at_rank<T>(z, row, std::ceil(k[row])).value);
        });
        found = shift_to_sum<T>(z, k, pivot);
      });
      const wide<T> all_or_none = select(k > 0.0, wide<T>(-infinity<double>), infinity<double>);
      const auto weight = [](const auto& v, vec<T> centre, vec<T> shift) {
        return zero_where(is_excluded(v), logistic(above_threshold(v, centre, shift)));
      };
      map(out, weight, z, pivot, select(between, found, all_or_none).rounded());
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = sigmoid(z - t), with t such that the row sums to k (Gupta et al., 2024). The option `scale`
/// is the paper's sharpness.
/// @use A smooth choice of k labels
/// @param k At least 0. It need not be whole.
/// @special If k is at least n, every live score gets 1, and if k is 0, every score gets 0. A live
///   NaN makes the live outputs NaN for any k. A score that overflows counts as the largest finite
///   one.
/// @error Within 16 + 4 ln n + 8 |ln y| ULP, plus n times the smallest normal number.
template <class Array>
void soft_top_k(const Array& x, const output_view& y, const row_value& k,
                const score_options& o = {}) {
  detail::kernel_for<detail::soft_top_k_kernel>(x)(x, y, k, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(soft_top_k_kernel)
