// The step of a normalized transformer, along the unit sphere.
#pragma once

#include <softnorm/row/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct ngpt_update_kernel {
  static constexpr const char* name = "ngpt_update";

  template <class T>
  static void run(const input& x, const input& block, const output& y, const input& alpha,
                  const norm_options& o) {
    norm_call<T> call(name, x, y, o);
    call.reads("block", block);
    call.broadcasts("alpha", alpha);
    call.each_row([&](norm_row<T>& row) {
      const auto unit = [](const source<T>& values) {
        const moments<T> m = moments_of<false>(values, 0);
        return m.dividing_by(m.norm(values.size)).function();
      };
      const stored<T> proposed = row.of(block);
      const stored<T> rates = row.of(alpha);
      // A step of up to twice the rate may overflow, and only its direction counts.
      const T shrink =
          peak_of([](vec<T> v) { return abs(v); }, rates) > largest<T> / 4 ? T(0.25) : 1;
      auto moved = derive(
          [from = unit(row.x), to = unit(proposed), shrink](vec<T> h, vec<T> b, vec<T> rate) {
            return fma(abs(rate) * shrink, to(b) - from(h), from(h) * shrink);
          },
          row.x, proposed, rates);
      call.write_unit_length(row, moved, 0);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// N(a + |alpha| (b - a)), where N scales to unit length, a = N(x) and b = N(block) (Loshchilov et
/// al., 2024). `alpha` broadcasts as a weight does. Within 16 epsilon x t, where t is (|a| + |b|)
/// max(1, |alpha|) / the last norm. If the step so nearly cancels that t's own norm is above 8,
/// which takes an |alpha| above 3/8, add 4 epsilon x that norm x |y|.
template <class Array>
void ngpt_update(const Array& x, const input_view& block, const output_view& y,
                 const input_view& alpha, const norm_options& o = {}) {
  detail::kernel_for<detail::ngpt_update_kernel>(x)(x, block, y, alpha, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(ngpt_update_kernel)
