// The logarithm of softmax.
#pragma once

#include <softnorm/row/strip.hpp>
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
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void log_softmax_in_tiles(
    const score_call<T>& call, index first, index last, typename score_call<T>::row_work careful) {
  tile<T> t(call);
  const auto work = [&] {
    T below[tile<T>::most_rows] = {};
    T ties[tile<T>::most_rows];
    T excess[tile<T>::most_rows];
    for (T& count : ties) count = 1;  // for the lanes that no row fills
    for (index i = 0; i < t.count; ++i) {
      const auto& row = t.rows[i];
      const auto terms = log_sum<T>::terms(t.tops[i]);
      const auto sums = reduce_arrays<both<sum<T>, tally<T>>>(
          row.cols.size(), no_writer<T>{row.upcoming}, terms, row.z);
      const pair<T> all = log_sum<T>::with_sink(sums.result(), terms, t.sinks[i]);
      below[i] = all.first;
      ties[i] = all.second;
    }
    for (index i = 0; i < t.count; i += vec<T>::size) {
      log_sum<T>::excess_of(vec<T>::load(t.tops + i), vec<T>::load(below + i),
                            vec<T>::load(ties + i))
          .store(excess + i);
    }
    for (index i = 0; i < t.count; ++i) {
      const log_sum<T> sums{t.tops[i], excess[i]};
      t.write(t.rows[i], sums.log_probability(), t.rows[i].z);
      call.report_logsumexp(t.rows[i].at, sums.logsumexp());
    }
  };
  t.each(first, last, work, careful);
}

template <class T>
SOFTNORM_INLINE void log_softmax_in_strip(strip<T>& z, vec<T> tops, index cols) {
  const auto terms = log_sum<T>::terms(tops);
  strip<T> below;
  tally<T> ties;
  for (index col = 0; col < cols; ++col) {
    const pair<vec<T>> both = terms(z.columns[col]);
    below.columns[col] = both.first;
    ties.add(both.second);
  }
  const vec<T> excess = log_sum<T>::excess_of(tops, below.sum(cols), ties.lanes());
  for (index col = 0; col < cols; ++col) z.columns[col] = (z.columns[col] - tops) - excess;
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
    each_strip<T>(
        call, [&](auto& z, vec<T> tops) { log_softmax_in_strip<T>(z, tops, x.cols); },
        [&](index first, index last) { log_softmax_in_tiles(call, first, last, one_row); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = z - ln sum e^z, and -inf where excluded. Within 8 ULP, near 0 too, and 1 ULP for a half
/// type.
template <class Array>
void log_softmax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::log_softmax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(log_softmax_kernel)
