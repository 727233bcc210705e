// LayerNorm with the mean absolute deviation in place of the standard one.
#pragma once

#include <softnorm/row/norm_call.hpp>
#include <softnorm/row/unbounded.hpp>

SOFTNORM_BEGIN_DETAIL

struct l1_layer_norm_kernel {
  static constexpr const char* name = "l1_layer_norm";

  template <class T>
  static void run(const input& x, const output& y, number constant, number eps,
                  const norm_options& o) {
    const norm_call<T> call(name, x, y, o, reports::mean_and_inv_std);
    call.expect("constant", constant, positive<T>);
    call.expect("eps", eps, non_negative<T>);
    call.each_row([&](norm_row<T>& row) {
      row.hold_if_short(row.x);
      const moments<T> m = moments_of<true>(row.x, 0);
      const auto distance = [d = m.about.deviation(), offset = static_cast<T>(m.offset)](vec<T> v) {
        return abs(d(v) - offset);
      };
      const double mean_distance =
          is_nan(m.variance)
              ? m.variance
              : sum_of(distance, row.x) / static_cast<double>(greater<index>(x.cols, 1));
      const double scale = m.about.scale;
      const double spread = std::fma(constant.value, mean_distance, eps * scale);
      if (!(mean_distance > 0) || (spread > 0x1p-60 && spread < 0x1p60))
        return call.write_divided(row, row.x, m, spread, eps);
      // An extreme constant or eps: standardize first, and then multiply by what is left.
      using wide = unbounded<double>;
      const wide divisor = wide(constant) * mean_distance + wide(eps) * scale;
      const scaled_difference<T> left(0, divisor.dividing(mean_distance));
      map(
          row.y,
          [=, f = m.dividing_by(mean_distance).function()](vec<T> v) { return left.times(f(v)); },
          row.x);
      const wide_factor inverse = divisor.dividing(scale);
      call.report_row(row.at, m.mean(), std::ldexp(inverse.value, inverse.exponent));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// (x - mean) / (constant x mean |x - mean| + eps) (after Hoffer et al., 2018). A constant of
/// sqrt(pi / 2) matches `layer_norm` on normal data. Within 8 epsilon x max(1 / constant,
/// |result|).
template <class Array>
void l1_layer_norm(const Array& x, const output_view& y, any_real constant, any_real eps,
                   const norm_options& o = {}) {
  detail::kernel_for<detail::l1_layer_norm_kernel>(x)(x, y, constant, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(l1_layer_norm_kernel)
