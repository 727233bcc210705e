// The ways in which `softmax` takes many short rows at once. For contiguous rows they give the
// bits of the three-pass algorithm.
#pragma once

#include <softnorm/row/strip.hpp>
#include <softnorm/row/tiles.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void softmax_in_tiles(const score_call<T>& call, index first,
                                                         index last,
                                                         typename score_call<T>::row_work careful) {
  tile<T> t(call);
  const auto work = [&] {
    double sums[tile<T>::most_rows];
    const bool streams = t.streams();
    for (index i = 0; i < t.count; ++i) {
      const auto& row = t.rows[i];
      const shifted_exp<T> exp(t.tops[i]);
      sums[i] =
          reduce_arrays<sum<T>>(row.cols.size(),
                                writer<T>{streams ? row.room : row.y, row.upcoming}, exp, row.z)
              .result();
      if (t.sinks[i] > -infinity<T>) sums[i] += double{exp(t.sinks[i]).front()};
    }
    for (index i = 0; i < t.count; ++i) {
      const auto& row = t.rows[i];
      t.write(row, normalizer<T>(sums[i], row.cols.size()), streams ? row.room : row.y);
    }
    for (index i = 0; i < t.count && call.wants_logsumexp(); ++i) {
      call.report_logsumexp(t.rows[i].at,
                            exp_sum<T>{t.tops[i], t.tops[i], {sums[i], 0}}.logsumexp());
    }
  };
  t.each(first, last, work, careful);
}

template <class T>
SOFTNORM_INLINE void softmax_in_strip(strip<T>& z, vec<T> tops, index cols) {
  const shifted_exp<T> exp(tops);
  for (index col = 0; col < cols; ++col) z.columns[col] = exp(z.columns[col]);
  const normalizer<T> divide(z.sum(cols));
  for (index col = 0; col < cols; ++col) z.columns[col] = divide(z.columns[col]);
}

template <class T>
void softmax_in_panel(const tensor& y, score_panel<T>& scores) {
  sum<T> sums[panel<T>::most_registers];
  const auto exp_in = [&](index r) { return shifted_exp<T>(scores.tops[r]); };
  scores.z.template fold<true>(sums, exp_in);
  scores.write(y, [&](index r) {
    return [kept = scores.z.is_held(), exp = exp_in(r), divide = normalizer<T>(sums[r].lanes())](
               vec<T> v) { return divide(kept ? v : exp(v)); };
  });
}

SOFTNORM_END
