// RMSNorm of a zero-mean vector that is stored without its last element.
#pragma once

#include <softnorm/row/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct crms_norm_kernel {
  static constexpr const char* name = "crms_norm";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    const norm_call<T> call(name, x, y, o, reports::inv_std);
    call.expect("eps", eps, non_negative<T>);
    call.each_row([&](norm_row<T>& row) {
      row.hold_if_short(row.x);
      const auto with_last = [&](frame<T> about) {
        // The sum may cancel, and rounding its terms would then cost an error that grows as
        // sqrt(n).
        const auto terms = [d = about.deviation()](vec<T> v) {
          return pair<vec<T>>{d(v), d(v) * d(v)};
        };
        const pair<total> sums = fold<both<exact_sum<T>, sum<T>>>(terms, row.x);
        return pair<total>{{}, sums.second + total{sums.first * sums.first, 0}};
      };
      const moments<T> m = measure<T>(static_cast<double>(x.cols + 1), eps, with_last);
      call.write_divided(row, row.x, m, m.root(eps));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// x / sqrt((sum x^2 + (sum x)^2) / (n + 1) + eps) (Jiang et al., 2023). Within 16 ULP.
template <class Array>
void crms_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::crms_norm_kernel>(x)(x, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(crms_norm_kernel)
