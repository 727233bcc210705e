// The k largest scores of each row, with their probabilities.
#pragma once

#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

// The outputs of a top-k kernel, as groups x rows x k.
template <class T>
class best_outputs {
 public:
  best_outputs(score_call<T>& call, const char* name, const tensor& weights, const tensor& indices)
      : weights_(call.writes_best(name, weights, contents::reals)),
        indices_(call.writes_each_row("indices", indices, weights_.cols, contents::indices)) {}

  index k() const { return weights_.cols; }

  // Writes a run of the best, as shares of the sum.
  void write(const score_row<T>& z, const exp_sum<T>& sums, index rank, const candidate<T>* run,
             index count) const {
    T values[shortlist<T>::capacity];
    for (index i = 0; i < count; ++i) {
      values[i] = run[i].value;
      line_of(indices_, z.at).set(rank + i, static_cast<double>(z.first_col + run[i].position));
    }
    const normalizer<T> divide(sums.sum, count);
    run_compact_loop(
        count, values, [&, exp = sums.exp()](vec<T> v) { return divide(exp(v)); }, values);
    write_line(values, count, line_of(weights_, z.at).from(rank));
  }

  // In a row with a NaN, the slots that a live score would have had get NaN.
  void clear(score_row<T>& z, index used, T top) const {
    clear_indices(line_of(indices_, z.at), used, k());
    fill_line(line_of(weights_, z.at).from(used), k() - used, T{0});
    if (is_nan(top))
      fill_line(line_of(weights_, z.at), lesser(k(), static_cast<index>(z.count_live())), top);
  }

 private:
  tensor weights_;
  tensor indices_;
};

template <class T>
void top_k_gate_row(const score_call<T>& call, const best_outputs<T>& out, score_row<T>& z) {
  const T peak = z.centre();
  const T top = greatest<T>::merge(peak, z.sink);
  exp_sum<T> sums{top, top, {}};
  index used = 0;
  if (is_finite(top)) {
    sums.sum.high = sums.exp()(z.sink).front();
    const auto add = [&](index /*rank*/, const candidate<T>* run, index count) {
      T values[shortlist<T>::capacity];
      for (index i = 0; i < count; ++i) values[i] = run[i].value;
      sums.sum = sums.sum + fold<sum<T>>(sums.exp(), stored<T>(values, count));
    };
    shortlist<T> best(&z);
    // If the best come in several runs, their sum takes a round of its own.
    const bool one_run = out.k() <= shortlist<T>::capacity;
    if (!one_run) best.select(z, out.k(), add);
    used = best.select(z, out.k(), [&](index rank, const candidate<T>* run, index count) {
      if (one_run) add(rank, run, count);
      out.write(z, sums, rank, run, count);
    });
  }
  out.clear(z, used, top);
  if (call.wants_logsumexp()) call.report_logsumexp(z.at, z.origin() + sums.logsumexp());
}

struct softmax_top_k_kernel {
  static constexpr const char* name = "softmax_top_k";

  template <class T>
  static void run(const input& x, const output& probs, const output& indices,
                  const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    const best_outputs<T> out(call, "probs", probs, indices);
    call.each_row([&](score_row<T>& z, const target<T>& /*none*/) {
      shortlist<T> best(&z);
      const auto one_pass = [&] {
        best.start(out.k());
        return sum_online<T>(z, &best);
      };
      exp_sum<T> sums = one_pass();
      if (z.recentre(sums.top)) sums = one_pass();
      sums = sums.with_sink(z.sink);
      const auto write = [&](index rank, const candidate<T>* run, index count) {
        out.write(z, sums, rank, run, count);
      };
      out.clear(z, is_nan(sums.top) ? 0 : best.drain(z, out.k(), write), sums.top);
      if (call.wants_logsumexp()) call.report_logsumexp(z.at, z.origin() + sums.logsumexp());
    });
  }
};

struct top_k_gate_kernel {
  static constexpr const char* name = "top_k_gate";

  template <class T>
  static void run(const input& x, const output& weights, const output& indices,
                  const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    const best_outputs<T> out(call, "weights", weights, indices);
    call.each_row(
        [&](score_row<T>& z, const target<T>& /*none*/) { top_k_gate_row(call, out, z); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The k largest scores, descending, with their probabilities in the whole row's softmax (8 ULP).
/// k is the width of `probs`. Ties go to the lower index; slots past the live scores get 0 and -1.
/// It reads the row once for each 512 of k.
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

SOFTNORM_EXPORT(softmax_top_k_kernel)
SOFTNORM_EXPORT(top_k_gate_kernel)
