// The running state of a softmax whose row arrives in blocks: tiled attention, sharded
// vocabularies.
#pragma once

#include <softnorm/scores/state_update.hpp>

SOFTNORM_BEGIN_SHARED

template <class T>
struct softmax_state;
template <class T>
struct merged_states;

namespace detail {

template <class Array>
using if_states =
    require<outlives<Array> && (std::is_same_v<value_of<Array>, softmax_state<float>> ||
                                std::is_same_v<value_of<Array>, softmax_state<double>>)>;

}  // namespace detail

/// Any array of `softmax_state` that can be written and outlives the expression.
struct states_view {
  template <class Array, detail::if_states<Array> = 0, class = detail::own_copy>
  SOFTNORM_METHOD states_view(Array&& array) {
    refer_to(detail::view_of(array));
  }

  // clang-format off
  template <class Array, detail::require<!detail::detected<detail::if_states, Array> && !std::is_same_v<detail::bare<Array>, states_view>> = 0>
  SOFTNORM_MISTAKE(states_view(Array&&), "pass a named array of sn::softmax_state that is not const, or sn::row(p, n)");
  // clang-format on

  // Not part of the interface: the arrays of the two fields.
  detail::tensor detail_maxima;
  detail::tensor detail_sums;

 private:
  template <class T, class = detail::own_copy>
  SOFTNORM_METHOD void refer_to(const view<softmax_state<T>>& states) {
    detail_maxima = detail::field_of<T>(states, offsetof(softmax_state<T>, max));
    detail_sums = detail::field_of<double>(states, offsetof(softmax_state<T>, sum));
  }
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

struct softmax_update_kernel {
  static constexpr const char* name = "softmax_update";

  template <class T>
  static void run(const input& x, const output& weights, const states_view& states,
                  const output& factors, const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    call.refuse("sink", is_given(o.sink));
    if (o.range.detail_kind == range_kind::causal && !is_given(o.range.detail_second)) {
      fail(name, "range needs its offset, since columns count from the block's start");
    }
    if (weights.present()) call.writes_rows("weights", weights);
    const tensor maxima = call.writes_each_row("states", states.detail_maxima);
    const tensor sums = call.writes_each_row("states", states.detail_sums, 1, contents::numbers);
    const tensor scales = call.may_write_each_row("factors", factors);
    const state_arrays shaped{maxima, sums, scales, call.logsumexp()};
    call.for_each_tile(
        [&](score_tile<T>& z, const tile_memory& y) { update_states(z, y, shaped); });
  }
};

// These two are kernels, small as they are, so that neither the host's floating-point mode nor its
// -ffast-math reaches their arithmetic. A kernel has one signature for both T, hence the void*.
struct merge_kernel {
  static constexpr const char* name = "merge";

  template <class T>
  static void run(state_numbers a, state_numbers b, void* merged) {
    auto& result = *static_cast<merged_states<T>*>(merged);
    a.max = max_seen(a.max, a.sum);
    b.max = static_cast<T>(max_seen(b.max, b.sum));  // a sink may be any double
    result.first_factor = static_cast<T>(raise_state(a, b.max));
    result.second_factor = static_cast<T>(raise_state(b, a.max));
    result.state.max = static_cast<T>(a.max);
    result.state.sum = b.max != -infinity<double> ? a.sum + b.sum : a.sum;
  }
};

struct state_logsumexp_kernel {
  static constexpr const char* name = "softmax_state::logsumexp";

  template <class T>
  static void run(state_numbers state, void* result) {
    state.max = max_seen(state.max, state.sum);
    *static_cast<T*>(result) = static_cast<T>(log_of(state));
  }
};

template <class T>
SOFTNORM_INLINE state_numbers numbers_of(const softmax_state<T>& state) {
  return {cast_in_any_mode<double>(state.max), state.sum};
}

template <class T>
SOFTNORM_INLINE merged_states<T> merge_numbers(const softmax_state<T>& a, state_numbers b) {
  merged_states<T> result{softmax_state<T>(), 1, 1};
  entry_point<merge_kernel, T>()(numbers_of(a), b, &result);
  return result;
}

SOFTNORM_END

SOFTNORM_BEGIN_SHARED

/// The running max and sum of a softmax whose row arrives in blocks. `T` is the compute type,
/// `float` or `double`. Columns count from each block's start, so `update` and `observe` refuse a
/// sink, and a causal range or a window without its offset. They refuse a `team_member` too.
/// Weights are within 8 ULP. A score that overflows T counts as the largest finite one, since `max`
/// must hold it. A state whose `sum` is 0 has seen nothing, so zeroed memory is a fresh state.
template <class T>
struct softmax_state {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "a softmax_state is of float or double");

  T max = -detail::infinity<T>;  ///< the largest z so far, and -inf at first
  alignas(8) double sum = 0;     ///< the sum of e^(z - max) so far

  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr softmax_state() {}  // NOLINT(modernize-use-equals-default)
  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr softmax_state(any_real top, any_real total)
      : max{detail::cast_in_any_mode<T>(top.value)}, sum(total) {}

  /// Writes weights = e^(z - max) for one row, after raising `max`. Returns the factor by which to
  /// multiply whatever was made from earlier weights: 1 if `max` is unchanged.
  template <class Array, class = detail::own_copy>
  SOFTNORM_METHOD T update(const Array& block, const output_view& weights,
                           const score_options& o = {}) {
    detail::refuse_team("softmax_update", o.executor, "returns one result");
    T factor = 1;
    detail::kernel_for<detail::softmax_update_kernel>(block)(block, weights, row(this, 1),
                                                             row(&factor, 1), o);
    return factor;
  }

  /// Adds a block to the state as `update` does, and returns its factor, but writes no weights.
  template <class Array, class = detail::own_copy>
  SOFTNORM_METHOD T observe(const Array& block, const score_options& o = {}) {
    return update(block, {}, o);
  }

  /// Counts one more logit, which has no weight, and returns a factor as `update` does.
  template <class = detail::own_copy>
  SOFTNORM_METHOD T add_sink(any_real logit) {
    const merged_states<T> both = detail::merge_numbers(*this, {logit, 1});
    *this = both.state;
    return both.first_factor;
  }

  /// Returns ln sum e^z, or -inf before anything live was seen.
  template <class = detail::own_copy>
  SOFTNORM_METHOD T logsumexp() const {
    T result = 0;
    detail::entry_point<detail::state_logsumexp_kernel, T>()(detail::numbers_of(*this), &result);
    return result;
  }
};

/// What `merge` returns.
template <class T>
struct merged_states {
  softmax_state<T> state;  ///< the state of both parts together
  T first_factor;          ///< multiplies whatever was made from the first state's weights
  T second_factor;         ///< multiplies whatever was made from the second state's weights
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_PUBLIC

/// Adds a block of each row to that row's running softmax, as in FlashAttention (Dao et al., 2022).
/// It raises the state's `max` to the block's, writes weights = e^(z - max), and adds them to the
/// rescaled `sum`. It is `softmax_state::update` for a whole tile. Columns count from the block's
/// start, so a causal range or a window needs its offset. The option `logsumexp` receives that of
/// all the blocks so far.
/// @use Tiled attention, sharded vocabularies
/// @param tile The block's input, groups x rows x cols.
/// @param weights The output, of `tile`'s shape. It may be `tile`, or `{}` to update the states
///   alone.
/// @param states One `softmax_state` of the compute type for each row, updated in place.
/// @param factors Receives e^(old max - new max), one value a row. Multiply whatever was made from
///   the row's earlier weights by it. It may be `{}`.
/// @also logsumexp
/// @special A factor is exactly 1 if `max` is unchanged. A block with nothing live gets zeros, and
///   leaves its state as it was. Once `max` is +inf, scores of +inf get 1 and the others 0. A live
///   NaN makes the state NaN for good. A score that overflows counts as the largest finite one,
///   since `max` must hold it.
/// @error The weights and `sum` are within 8 ULP, and the factors within 2 ULP.
/// @gradient None of its own: it is one step of a `softmax`, whose gradient needs the whole row's
///   sum.
template <class Array>
void softmax_update(const Array& tile, const output_view& weights, const states_view& states,
                    const output_view& factors, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_update_kernel>(tile)(tile, weights, states, factors, o);
}

/// Returns the state of two parts of a row together, and a factor for each part. The new `max` is
/// the larger one, a part's factor is e^(its max - the new max), and the new `sum` adds each part's
/// sum times its factor.
/// @use Split-K attention, sharded vocabularies
/// @param a The state of one part.
/// @param b The state of the other.
/// @special A part whose `max` is the new one has a factor of exactly 1, even if that is infinite.
///   A part that has seen nothing live adds nothing. A NaN `max` in either makes the result NaN.
/// @error The new `max` is exact, and the factors are within 2 ULP.
/// @gradient None of its own: it is one step of a `softmax`, whose gradient needs the whole row's
///   sum.
template <class T>
merged_states<T> merge(const softmax_state<T>& a, const softmax_state<T>& b) {
  return detail::merge_numbers(a, detail::numbers_of(b));
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_update_kernel)
SOFTNORM_EXPORT(merge_kernel)
SOFTNORM_EXPORT(state_logsumexp_kernel)
