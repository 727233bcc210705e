// Standardized scores in place of softmax.
#pragma once

#include <softnorm/row/moments.hpp>
#include <softnorm/row/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct normalized_attention_kernel {
  static constexpr const char* name = "normalized_attention";

  template <class T>
  static void run(const input& x, const output& y, const row_value& gain, const row_value& shift,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("gain", gain, any_finite<T>);
    call.expect("shift", shift, any_finite<T>);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      const moments<T> m = live_moments_of<T>(z, z.count_live());
      const auto standard =
          m.dividing_by(std::sqrt(m.variance) + 1e-3 * double{m.about.scale}).function();
      map(
          out,
          [=, by = static_cast<T>(z.value_of(gain)), on = static_cast<T>(z.value_of(shift))](
              vec<T> v) { return zero_where(is_excluded(v), fma(standard(v), by, on)); },
          z);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = gain (z - mean) / (deviation + 0.001) + shift, over the live scores (Richter and
/// Wattenhofer, 2020). An infinity makes them NaN. Before gain and shift, within 4 epsilon x max(1,
/// |result|).
template <class Array>
void normalized_attention(const Array& x, const output_view& y, const row_value& gain,
                          const row_value& shift, const score_options& o = {}) {
  detail::kernel_for<detail::normalized_attention_kernel>(x)(x, y, gain, shift, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(normalized_attention_kernel)
