// The logarithm of the softmax denominator, and of one probability, without writing a row.
#pragma once

#include <softnorm/scores/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

struct logsumexp_kernel {
  static constexpr const char* name = "logsumexp";

  template <class T>
  static void run(const input& x, const output& out, const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    call.writes_logsumexp(out);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      const log_sum<T> whole = log_sum_of(z);
      z.report_logsumexp([&] { return whole.logsumexp(); });
    });
  }
};

struct log_softmax_at_kernel {
  static constexpr const char* name = "log_softmax_at";

  template <class T>
  static void run(const input& x, const input& targets, const output& out, const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    call.uses("targets", targets, false, contents::numbers);
    const tensor columns = call.shaped("targets", targets, x.groups, x.rows, 1);
    call.expect_each("targets", columns, integers_in(-1, x.cols));
    const tensor results = call.writes_each_row("out", out);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      const patch<T> live = z.shape.part(0, z.shape.height(), z.shape.span);
      const log_sum<T> log_probability = log_sum_of(z);
      z.report_logsumexp([&] { return log_probability.logsumexp(); });
      vec<T> scores = -infinity<T>;
      for (index row = 0; row < live.last_row; ++row) {
        const auto col = static_cast<index>(line_of(columns, z.shape.at(row)).get(0));
        if (col >= live.cols[row].begin && col < live.cols[row].end)
          scores.set_lane(row, z.value_in_any_row(row, col));
      }
      report(results, z.shape, select(is_excluded(scores), scores, log_probability(scores)));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// out = ln sum e^z for each row.
/// @use The softmax denominator alone
/// @param out The output, with one value a row.
/// @also sink
/// @special A row with nothing live gives -inf, or the sink if there is one. A score of +inf gives
///   +inf.
/// @error Within 4 epsilon x max(1, |largest z|, |result|).
template <class Array>
void logsumexp(const Array& x, const output_view& out, const score_options& o = {}) {
  detail::kernel_for<detail::logsumexp_kernel>(x)(x, out, o);
}

/// out = z[target] - ln sum e^z, which is `log_softmax` at one column of each row. Its negation is
/// the cross-entropy.
/// @use Cross-entropy, perplexity
/// @param targets One column for each row: a whole number in [-1, cols), of any arithmetic type.
/// @param out The output, with one value a row.
/// @also sink, logsumexp
/// @special An excluded target gives -inf, and so does -1, which is the token of a failed draw.
/// @error Within 8 ULP, near 0 too, and 1 ULP for a half type.
/// @gradient `add_at()` scatters dy into zeros, and `log_softmax_backward()` takes that with the
///   whole row's `log_softmax`. Without a bias, a range or a sink, `cross_entropy()` does it in one
///   call, with `reduction::sum`, an `ignore_index` of -1 and a `row_weight` of -dy.
template <class Array>
void log_softmax_at(const Array& x, const input_view& targets, const output_view& out,
                    const score_options& o = {}) {
  detail::kernel_for<detail::log_softmax_at_kernel>(x)(x, targets, out, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(logsumexp_kernel)
SOFTNORM_EXPORT(log_softmax_at_kernel)
