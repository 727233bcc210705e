// The k largest scores of each row, with their probabilities.
#pragma once

#include <softnorm/scores/online_sum.hpp>
#include <softnorm/select/best_scores.hpp>

SOFTNORM_BEGIN_DETAIL

// Long rows are read once: the online sum shares the pass that ranks them.
template <class T>
exp_sum<T> rank_and_sum_rows(score_tile<T>& z, best_scores<T>& best) {
  if (!online_sums<T>::suits(z.shape)) {
    best.rank_all();
    return exp_sum_of(z);
  }
  online_sums<T> sums;
  z.shape.each_row([&](index row) {
    online_sum<T> running;
    const auto add = [&](const T* values, index count) {
      running.add(values, count, z.is_plain());
    };
    const block_visitor<T> also = add;
    best.rank(row, z, row, &also);
    sums.set(row, running.result(), z.sink.lane(row));
  });
  best.settle(sums.row_max());
  return sums.result(z);
}

struct top_k_kernel {
  static constexpr const char* name = "top_k";

  template <class T>
  static void run(const input& x, const output& values, const output& indices,
                  const score_options& o) {
    score_call<T> call(name, x, o);
    const best_outputs out(call, "values", values, indices, -infinity<double>);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      best_scores<T> best(z, out);
      best.rank_all();
      best.with_values([&](const source<T>& scores) { map(best.weights(), unchanged, scores); });
    });
  }
};

struct log_softmax_top_k_kernel {
  static constexpr const char* name = "log_softmax_top_k";

  template <class T>
  static void run(const input& x, const output& logprobs, const output& indices,
                  const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    const best_outputs out(call, "logprobs", logprobs, indices, -infinity<double>);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      best_scores<T> best(z, out);
      best.rank_all();
      if (best.saturated_rows() != 0) z.reload_exactly(best.saturated_rows());
      const log_sum<T> log_probability = log_sum_of(z);
      best.with_values(
          [&](const source<T>& scores) { map(best.weights(), log_probability, scores); });
      z.report_logsumexp([&] { return log_probability.logsumexp(); });
    });
  }
};

struct softmax_top_k_kernel {
  static constexpr const char* name = "softmax_top_k";

  template <class T>
  static void run(const input& x, const output& probs, const output& indices,
                  const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    const best_outputs out(call, "probs", probs, indices);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      best_scores<T> best(z, out);
      const exp_sum<T> whole = rank_and_sum_rows(z, best);
      best.with_values(
          [&](const source<T>& values) { write_probabilities(best.weights(), values, whole); });
      z.report_logsumexp([&] { return whole.logsumexp(); });
    });
  }
};

struct top_k_gate_kernel {
  static constexpr const char* name = "top_k_gate";

  template <class T>
  static void run(const input& x, const output& weights, const output& indices,
                  const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    const best_outputs out(call, "weights", weights, indices);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      best_scores<T> best(z, out);
      best.rank_all();
      const vec<T> max = z.centre();
      best.with_values(
          [&](const source<T>& values) { write_softmax(z, values, best.weights(), max); });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The k largest scores of each row and their columns, in descending order. k is the width of
/// `values`. It takes n + k log k steps.
/// @use Beam search, retrieval
/// @param values Receives the scores, groups x rows x k. For k = 1 it may be one row of them all.
/// @param indices Receives their columns. It has the shape of `values`, and an integer type that
///   holds each column and -1. Up to k = 64 it may be `{}`.
/// @special Slots past the live scores get -inf and the index -1. A live NaN makes every index -1,
///   and gives NaN to each slot that a live score would have filled. A score that overflows keeps
///   its rank, and is written as the nearest finite value.
/// @error Exact.
/// @gradient `add_at()` scatters dy into zeros, which gives dz.
template <class Array>
void top_k(const Array& x, const output_view& values, const output_view& indices,
           const score_options& o = {}) {
  detail::kernel_for<detail::top_k_kernel>(x)(x, values, indices, o);
}

/// The k largest log-probabilities z - ln sum e^z of each row and their columns, in descending
/// order. The sum is over the whole row, and k is the width of `logprobs`.
/// @use A server's top log-probabilities
/// @param logprobs Receives the log-probabilities, groups x rows x k. For k = 1 it may be one row
///   of them all.
/// @param indices Receives their columns. It has the shape of `logprobs`, and an integer type that
///   holds each column and -1. Up to k = 64 it may be `{}`.
/// @also sink, logsumexp
/// @special Slots past the live scores get -inf and the index -1. A live NaN makes every index -1,
///   and gives NaN to each slot that a live score would have filled.
/// @error Within 8 ULP, near 0 too, and 1 ULP for a half type.
/// @gradient `add_at()` scatters dy into zeros, and `log_softmax_backward()` takes that with the
///   whole row's `log_softmax`.
template <class Array>
void log_softmax_top_k(const Array& x, const output_view& logprobs, const output_view& indices,
                       const score_options& o = {}) {
  detail::kernel_for<detail::log_softmax_top_k_kernel>(x)(x, logprobs, indices, o);
}

/// The k largest probabilities e^z / sum e^z of each row and their columns, in descending order
/// (Milakov and Gimelshein, 2018). The sum is over the whole row, and k is the width of `probs`. Up
/// to k = 256 (128 in double) it reads a long row once.
/// @use Top classes or tokens
/// @param probs Receives the probabilities, groups x rows x k. For k = 1 it may be one row of them
///   all.
/// @param indices Receives their columns. It has the shape of `probs`, and an integer type that
///   holds each column and -1. Up to k = 64 it may be `{}`.
/// @also sink, logsumexp
/// @special Slots past the live scores get 0 and the index -1. A live NaN makes every index -1, and
///   gives NaN to each slot that a live score would have filled.
/// @error Within 8 ULP.
/// @gradient `add_at()` scatters dy into zeros, and `softmax_backward()` takes that with the whole
///   row's `softmax`. Without score options, `route_backward()` with `normalize` false does it in
///   one call.
template <class Array>
void softmax_top_k(const Array& x, const output_view& probs, const output_view& indices,
                   const score_options& o = {}) {
  detail::kernel_for<detail::softmax_top_k_kernel>(x)(x, probs, indices, o);
}

/// The softmax of the k largest scores of each row, and their columns, in descending order. The sum
/// is over those k alone, as in the gate of a mixture of experts (Shazeer et al., 2017). k is the
/// width of `weights`.
/// @use Expert routing
/// @param weights Receives the weights, groups x rows x k. For k = 1 it may be one row of them all.
/// @param indices Receives their columns. It has the shape of `weights`, and an integer type that
///   holds each column and -1. Up to k = 64 it may be `{}`.
/// @also sink, logsumexp
/// @special Slots past the live scores get 0 and the index -1. A live NaN makes every index -1, and
///   gives NaN to each slot that a live score would have filled.
/// @error Within 8 ULP.
/// @gradient `softmax_backward()` without options on the k weights, whose result `add_at()`
///   scatters into zeros, which gives dz. Without score options, `route_backward()` does both.
template <class Array>
void top_k_gate(const Array& x, const output_view& weights, const output_view& indices,
                const score_options& o = {}) {
  detail::kernel_for<detail::top_k_gate_kernel>(x)(x, weights, indices, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(top_k_kernel)
SOFTNORM_EXPORT(log_softmax_top_k_kernel)
SOFTNORM_EXPORT(softmax_top_k_kernel)
SOFTNORM_EXPORT(top_k_gate_kernel)
