// Softmax, by the fastest algorithm for the length of the row.
#pragma once

#include <softnorm/softmax/online.hpp>
#include <softnorm/softmax/short_rows.hpp>

SOFTNORM_BEGIN_DETAIL

struct softmax_kernel {
  static constexpr const char* name = "softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    const auto one_row = [&](score_row<T>& z, const target<T>& out) {
      if (z.size >= long_row<T>) return softmax_by_online_sum(call, z, out);
      softmax_by_reloading<T>(call, z, z, out, z.centre());
    };
    if (lies_across(x) && has_only_scale(call) && !call.wants_logsumexp()) {
      return each_panel<T>(
          call, [&](score_panel<T>& scores) { softmax_in_panel(y, scores); }, one_row);
    }
    if (!suits_tiles(call)) return call.each_row(one_row);

    each_strip<T>(
        call, [&](auto& z, vec<T> tops) { softmax_in_strip<T>(z, tops, x.cols); },
        [&](index first, index last) { softmax_in_tiles(call, first, last, one_row); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = e^z / sum e^z along each row. Scores of +inf share the mass; a row with nothing live is 0.
/// Within 8 ULP of the exact softmax of z, and 1 ULP for a half type.
template <class Array>
void softmax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_kernel)
