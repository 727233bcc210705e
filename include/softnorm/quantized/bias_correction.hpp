// What rounding took from the rows of a quantized softmax.
#pragma once

#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct softmax_bias_correction_kernel {
  static constexpr const char* name = "softmax_bias_correction";

  template <class T>
  static void run(const input& x, const output& beta, const score_options& o) {
    score_call<T> call(name, x, o);
    call.refuse("scale", !equals(o.scale, 1));
    call.refuse("softcap", o.softcap != 0);
    call.refuse("bias", o.bias.present());
    const tensor results = call.writes_each_row("beta", beta);
    static constexpr T unit = T(is_float<T> ? 1 : 0x1p-64);  // so that no sum of doubles overflows
    const auto shrunk_if_live = [](const auto& v) { return zero_if_excluded{}(v)*unit; };
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      const wide<T> n = z.count_live();
      const wide<T> mass = fold<sum<T, 0>>(shrunk_if_live, z);
      report(results, z.shape, select(n == 0.0, 0, (wide<T>(unit) - mass) / n / unit).rounded());
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// beta = (1 - sum x) / n for each row of probabilities, over its n live positions (after Pandey et
/// al., 2023). Adding beta to each of those makes the row sum to 1 again. Pass the same `keep` and
/// `range` as to the softmax.
/// @use Long rows of quantized probabilities
/// @param x The probabilities, groups x rows x cols, usually as an 8-bit view.
/// @param beta The output, one value for each row.
/// @refuses scale, softcap, bias
/// @special A row with nothing live gives 0.
/// @error Within 2 epsilon x max(1, sum |x|) / n.
/// @gradient None: it corrects a trained model's rounding.
template <class Array>
void softmax_bias_correction(const Array& x, const output_view& beta, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_bias_correction_kernel>(x)(x, beta, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_bias_correction_kernel)
