// The k largest scores of each row, with their probabilities.
#pragma once

#include <softnorm/stats/best_scores.hpp>
#include <softnorm/stats/online_sum.hpp>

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
      running.add(values, count, z.needs == in_place);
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

/// The k largest scores, descending, in n + k log k steps. k is the width of `values`. Ties go to
/// the lower index, and slots past the live scores get -inf and -1. A score that overflows keeps
/// its rank, and has the last finite value.
template <class Array>
void top_k(const Array& x, const output_view& values, const output_view& indices,
           const score_options& o = {}) {
  detail::kernel_for<detail::top_k_kernel>(x)(x, values, indices, o);
}

/// The same with their values of `log_softmax`, to its bound.
template <class Array>
void log_softmax_top_k(const Array& x, const output_view& logprobs, const output_view& indices,
                       const score_options& o = {}) {
  detail::kernel_for<detail::log_softmax_top_k_kernel>(x)(x, logprobs, indices, o);
}

/// The same with their probabilities in the whole row's softmax (8 ULP), and 0 in the slots past
/// the live scores. Up to k = 256 (128 in double) it reads a long row once.
template <class Array>
void softmax_top_k(const Array& x, const output_view& probs, const output_view& indices,
                   const score_options& o = {}) {
  detail::kernel_for<detail::softmax_top_k_kernel>(x)(x, probs, indices, o);
}

/// The same, normalized over the k: the gate of a mixture of experts (Shazeer et al., 2017).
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
