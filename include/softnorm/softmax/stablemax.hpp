// Softmax with a function that grows only linearly in place of the exponential.
#pragma once

#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

struct stablemax_kernel {
  static constexpr const char* name = "stablemax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).each_row([](score_row<T>& z, const target<T>& out) {
      const T top = z.peak();
      if (write_if_extreme<T>(z, out, top)) return;
      // A common factor that keeps the largest term, and so the sum, well within range.
      const T unit = top < 0 ? lesser(1 - top, T(0x1p100)) : top > T(0x1p64) ? T(0x1p-64) : 1;
      write_normalized<T>(
          z, out, [=](vec<T> v) { return select(v < T{0}, unit / (T{1} - v), (v + T{1}) * unit); });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = s(z) / sum s(z), where s(z) is z + 1 from 0 up and 1 / (1 - z) below (Prieto et al., 2025).
/// Within 8 ULP.
template <class Array>
void stablemax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::stablemax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(stablemax_kernel)
