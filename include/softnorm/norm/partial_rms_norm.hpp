// RMSNorm with its statistic taken from the start of the row.
#pragma once

#include <softnorm/row/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct partial_rms_norm_kernel {
  static constexpr const char* name = "partial_rms_norm";

  template <class T>
  static void run(const input& x, const output& y, number count, number eps,
                  const norm_options& o) {
    const norm_call<T> call(name, x, y, o, reports::inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.expect("count", count,
                {1, is_empty(x) ? DBL_MAX : static_cast<double>(x.cols),
                 "an integer from 1 to the row's length", true});
    call.each_row([&](norm_row<T>& row) {
      const stored<T> start(line_of(x, row.at),
                            static_cast<index>(lesser(count.value, static_cast<double>(x.cols))),
                            row.x.threads);
      moments<T> m = moments_of<false>(start, eps);
      double root = m.root(eps);
      if (root == 0) {
        map(
            row.y, [](vec<T> v) { return zero_unless(either_nan(v, v), v); }, row.x);
        return call.report_row(row.at, 0, infinity<double>);
      }
      // The rest of the row may be far larger, so it is scaled only if the factor needs that.
      if (m.about.scale > 1 && root / double{m.about.scale} > double{smallest_normal<T>}) {
        root /= double{m.about.scale};
        m = m.unscaled();
      }
      call.write_divided(row, row.x, m, root);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// x / sqrt(mean of the first `count` squares + eps) (Zhang and Sennrich, 2019). Within 8 ULP. If
/// that root is 0, all but a NaN gives 0.
template <class Array>
void partial_rms_norm(const Array& x, const output_view& y, any_real count, any_real eps,
                      const norm_options& o = {}) {
  detail::kernel_for<detail::partial_rms_norm_kernel>(x)(x, y, count, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(partial_rms_norm_kernel)
