// The logarithm of softmax.
#pragma once

#include <softnorm/row/across.hpp>
#include <softnorm/row/tiles.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
void log_softmax_row(const score_call<T>& call, score_row<T>& z, const target<T>& y) {
  z.let_scores_overflow();
  const log_sum<T> sums = log_sum_of(z);
  call.report_logsumexp(z.at, z.origin() + sums.logsumexp());
  if (!write_if_degenerate<T>(z, y, sums.top, -infinity<T>)) map(y, sums.log_probability(), z);
}

template <class T>
void log_softmax_in_tiles(const score_call<T>& call, index first, index last,
                          typename score_call<T>::row_work careful) {
  const auto add_up = [](const tile_row<T>& row, lookahead<T> upcoming) {
    const shifted_exp<T> exp(row.top);
    const auto sums = reduce_arrays<both<sum<T>>>(row.cols.size(), no_writer<T>{upcoming},
                                                  log_sum<T>::terms(row.top, exp), row.z);
    return log_sum<T>::from(row.top, row.sink, exp, sums.result());
  };
  const auto subtract = [&call, streams = call.streams()](const tile_row<T>& row,
                                                          const log_sum<T>& sums) {
    close_row(call, row, streams, sums.log_probability(), row.z);
    call.report_logsumexp(row.at, sums.logsumexp());
  };
  each_tile(call, first, last, add_up, subtract, careful);
}

template <class T>
void log_softmax_in_panel(const score_call<T>& call, score_panel<T>& scores) {
  vec<T> excess[panel<T>::most_registers];
  scores.log_sums(call, excess);
  scores.write(call.y(), [&](index r) {
    return [top = scores.tops[r], rest = excess[r]](vec<T> z) { return (z - top) - rest; };
  });
}

struct log_softmax_kernel {
  static constexpr const char* name = "log_softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp, -infinity<T>);
    const auto one_row = [&](score_row<T>& z, const target<T>& out) {
      log_softmax_row(call, z, out);
    };
    // The quick ways turn a step that overflows into -inf, which is right only if it is the last.
    if (o.bias.present()) return call.each_row(one_row);
    if (lies_across(x) && has_only_scale(call)) {
      return each_panel<T>(
          call, [&](score_panel<T>& scores) { log_softmax_in_panel(call, scores); }, one_row);
    }
    if (!suits_tiles(call)) return call.each_row(one_row);
    call.each_run([&](index first, index last, const executor* /*split*/) {
      log_softmax_in_tiles(call, first, last, one_row);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = z - ln sum e^z, and -inf where excluded. Within 8 ULP, near 0 too, and 1 ULP for a half
/// type.
template <class Array>
void log_softmax(const Array& x, const detail::output& y, const score_options& o = {}) {
  detail::kernel_for<detail::log_softmax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(log_softmax_kernel)
