// Batch normalization with stored statistics.
#pragma once

#include <softnorm/row/channel_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct batch_norm_kernel {
  static constexpr const char* name = "batch_norm";

  template <class T>
  static void run(const input& x, const output& y, const input& mean, const input& variance,
                  number eps, const norm_options& o) {
    channel_call<T> call(name, x, y, eps, o);
    const line means = call.per_channel("mean", mean);
    const line variances = call.variances(variance);
    const auto describe = [&](const channel<T>& c) {
      const scaled_difference<T> d(static_cast<T>(means.get(c.number)),
                                   quotient(c.weight, root_of_sum(variances.get(c.number), eps)));
      return channel_terms<T>{{d.power, d.offset, static_cast<T>(d.rest), static_cast<T>(c.bias)}};
    };
    call.run(describe, [](vec<T> v, const vec<T>* terms) {
      return fma(fma(v, terms[0], terms[1]), terms[2], terms[3]);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// (x - mean) / sqrt(variance + eps), with a mean and variance for each channel (Ioffe and Szegedy,
/// 2015). Before a bias, within 4 ULP.
/// x is samples x channels x positions, from `channels_first` or `channels_last`.
template <class Array>
void batch_norm(const Array& x, const output_view& y, const input_view& mean,
                const input_view& variance, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::batch_norm_kernel>(x)(x, y, mean, variance, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(batch_norm_kernel)
