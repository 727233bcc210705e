// Batch normalization with stored statistics.
#pragma once

#include <softnorm/norm/channel_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct batch_norm_kernel {
  static constexpr const char* name = "batch_norm";

  template <class T>
  static void run(const input& x, const output& y, const input& mean, const input& variance,
                  number eps, const norm_options& o) {
    channel_call<T> call(name, x, y, eps, o);
    const line means = per_channel(call, "mean", mean);
    const line variances = expect_variances<T>(call, variance, eps);
    // (x - mean) factor is (x power - mean power) high, so that no step leaves the range.
    const auto describe = [&](const channel_lanes<T>& c) {
      const vec<T> centre = c.values_in(means);
      const wide<T> root = root_of_sum<T>(c.values_in(variances), eps.value);
      split_factor<T> factor(c.weight / root);
      const row_set extreme = c.shape.rows_where(~is_usual(c.weight / root)) |
                              c.shape.rows_where(abs(centre) > T(0x1p100));
      c.shape.each_row(extreme, [&](index row) {
        // A mean below 2^this is less than half of the largest T's last place.
        constexpr int roomy = is_float<T> ? 101 : 968;
        const double own = centre.lane(row);
        factor.set(row, quotient(c.weight[row], root[row]),
                   own != 0 && is_finite(own) ? roomy - std::ilogb(own) : INT32_MAX);
      });
      return row_terms<T, 4>{{factor.power, -centre * factor.power, factor.high, c.bias}};
    };
    call.run(describe, [](vec<T> v, const channel_terms<T>& terms) {
      return fma(fma(v, terms[0], terms[1]), terms[2], terms[3]);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = (x - mean) / sqrt(variance + eps), with a stored mean and variance for each channel, as at
/// inference (Ioffe and Szegedy, 2015). The weight and bias have a value for each channel.
/// @use Convolutional networks
/// @param x The input, samples x channels x positions, from `channels_first` or `channels_last`.
///   Neither x nor y can be an 8-bit view.
/// @param mean One value for each channel, or one for all.
/// @param variance One value for each channel, or one for all. At least 0, and above 0 if eps is 0.
/// @special No statistics are taken from x, so a NaN or an infinity affects only its own output.
/// @error Within 4 ULP before the bias. In `float`, a variance + eps between 0 and 1e-75 may count
///   as larger than it is.
/// @gradient With the statistics frozen, three calls give it. Call `batch_norm()` without the
///   weight and the bias. Give its result to `affine_backward()` as x, with the weight, `dweight`
///   and `dbias` as columns of channels x 1. Then call `batch_norm()` on that dx, with a mean of 0
///   and no weight or bias. (`batch_norm_backward()` is for a batch's own statistics.)
template <class Array>
void batch_norm(const Array& x, const output_view& y, const input_view& mean,
                const input_view& variance, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::batch_norm_kernel>(x)(x, y, mean, variance, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(batch_norm_kernel)
