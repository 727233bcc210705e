// The norm of values that a kernel makes of two arrays, in rows where the compute type cannot hold
// them. A norm does not change if its values are multiplied by c, and eps by c^2.
#pragma once

#include <softnorm/extended/unbounded.hpp>
#include <softnorm/norm/norm_tile.hpp>

SOFTNORM_BEGIN_DETAIL

// Writes the norm of term(row, a, b) in those of `doubtful` where a and b are finite, and has
// `usual` write all the other rows.
template <bool Centred, class T>
SOFTNORM_COLD void normalize_beyond_range(const norm_tile<T>& t, row_set doubtful,
                                          typename unbounded_row<T>::term_of term,
                                          const source<T>& a, const source<T>& b, double eps,
                                          function_ref<void()> usual) {
  const unbounded<double> exact_eps = eps;
  row_set done = 0;
  wide<T> means = 0.0;
  wide<T> inv_stds = 0.0;
  t.shape.each_row(doubtful, [&](index row) {
    const unbounded_row<T> values(term, a, b, row);
    if (!values.are_numbers()) return;
    const int shift = values.shift_with(exact_eps.exponent() / 2);
    const double shifted_eps = exact_eps.rounded(2 * shift);
    values.with_shifted(shift, [&](const source<T>& shifted) {
      const moments<T> m = moments_of<Centred>(shifted, shifted_eps);
      t.template write_divided<Centred>(shifted, m, m.root(shifted_eps));
      means.set(row, std::ldexp(m.mean()[row], -shift));
      inv_stds.set(row, m.variance[row] == 0 ? 1 / std::sqrt(eps)
                                             : std::ldexp(m.inv_std(shifted_eps)[row], shift));
    });
    done |= row_bit(row);
  });
  t.shape.with_only(~done, usual);
  // Last, since `usual` reports for every row of the tile.
  t.shape.each_row(done, [&](index row) { t.report_row(row, means[row], inv_stds[row]); });
}

SOFTNORM_END
