// The logarithm of the softmax denominator, and of one probability, without writing a row.
#pragma once

#include <softnorm/row/across.hpp>

SOFTNORM_BEGIN_DETAIL

struct logsumexp_kernel {
  static constexpr const char* name = "logsumexp";

  template <class T>
  static void run(const input& x, const output& out, const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    call.writes_logsumexp(out);
    const auto one_row = [&](score_row<T>& z, const target<T>& /*none*/) {
      const log_sum<T> sums = log_sum_of(z);
      call.report_logsumexp(z.at, z.origin() + sums.logsumexp());
    };
    if (!lies_across(x) || !has_only_scale(call)) return call.each_row(one_row);
    const auto one_panel = [&](score_panel<T>& scores) {
      vec<T> excess[panel<T>::most_registers];
      scores.log_sums(call, excess);
    };
    each_panel<T>(call, one_panel, one_row);
  }
};

struct log_softmax_at_kernel {
  static constexpr const char* name = "log_softmax_at";

  template <class T>
  static void run(const input& x, const input& targets, const output& out, const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    const tensor columns = call.expect_targets(targets);
    const tensor results = call.writes_each_row("out", out);
    call.each_row([&](score_row<T>& z, const target<T>& /*none*/) {
      z.let_scores_overflow();
      const log_sum<T> sums = log_sum_of(z);
      call.report_logsumexp(z.at, z.origin() + sums.logsumexp());
      const index position = static_cast<index>(line_of(columns, z.at).get(0)) - z.first_col;
      const T score = position >= 0 && position < z.size ? z.value(position) : -infinity<T>;
      report(results, z.at, score == -infinity<T> ? score : sums.log_probability()(score).front());
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// out = ln sum e^z, one value a row; -inf if nothing is live.
/// Within 4 epsilon x max(1, |largest z|, |result|).
template <class Array>
void logsumexp(const Array& x, const output_view& out, const score_options& o = {}) {
  detail::kernel_for<detail::logsumexp_kernel>(x)(x, out, o);
}

/// `log_softmax` at one column of each row, to the same bound. Its negation is the cross-entropy.
template <class Array>
void log_softmax_at(const Array& x, const input_view& targets, const output_view& out,
                    const score_options& o = {}) {
  detail::kernel_for<detail::log_softmax_at_kernel>(x)(x, targets, out, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(logsumexp_kernel)
SOFTNORM_EXPORT(log_softmax_at_kernel)
