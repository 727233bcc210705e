// The projection of a row onto the probability simplex.
#pragma once

#include <softnorm/row/contenders.hpp>

SOFTNORM_BEGIN_DETAIL

// Michelot's algorithm. It is Newton's method on a convex, piecewise linear function, so the width
// only shrinks, and is exact once the support stops changing.
template <class T>
SOFTNORM_NOINLINE double sparsemax_width(const source<T>& z, T top) {
  contenders<T> near_top(z, top);
  double width = 1;
  for (double support = infinity<double>;;) {
    near_top.narrow(width);
    const pair<double> sums = near_top.sums([edge = vec<T>(static_cast<T>(-width))](vec<T> d) {
      return pair<vec<T>>{indicator(d > edge), zero_where(d <= edge, d)};
    });
    if (sums.first >= support) return width;
    support = sums.first;
    width = lesser(width, (1 - sums.second) / support);
  }
}

template <class T>
void write_sparsemax(const source<T>& z, const target<T>& y, T top) {
  map(
      y,
      [margin = margin_within<T>(sparsemax_width(z, top)), top](vec<T> v) {
        return margin(v - top);
      },
      z);
}

struct sparsemax_kernel {
  static constexpr const char* name = "sparsemax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).each_row([](score_row<T>& z, const target<T>& out) {
      const T top = z.centre();
      if (!write_if_degenerate<T>(z, out, top)) write_sparsemax<T>(z, out, top);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = max(z - tau, 0), with tau such that the row sums to 1 (Martins and Astudillo, 2016).
/// Within 4 epsilon x the largest y, and exactly 0 off the support.
template <class Array>
void sparsemax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::sparsemax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sparsemax_kernel)
