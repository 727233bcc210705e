// Batch normalization by the batch's own statistics.
#pragma once

#include <softnorm/training/batch_call.hpp>
#include <softnorm/training/saturation.hpp>

SOFTNORM_BEGIN_DETAIL

struct batch_norm_training_kernel {
  static constexpr const char* name = "batch_norm_training";

  template <class T>
  static void run(const input& x, const output& y, const output& running_mean,
                  const output& running_variance, number momentum, number eps,
                  const norm_options& o) {
    batch_call<T> call(name, x, y, eps, o, reports::mean_and_inv_std);
    call.expect("momentum", momentum, probability);
    if (x.rows > 0 && values_per_channel(x) == 1)
      fail(name, "a channel has 1 value, but its statistics need 2");
    const line means = channel_line(call, "running_mean", running_mean, true);
    const line variances = channel_line(call, "running_variance", running_variance, true);
    const line mean = channel_line(call, "mean", o.mean, true);
    const line inv_std = channel_line(call, "inv_std", o.inv_std, true);
    if (values_per_channel(x) == 0) return;
    call.write([&](channel_tile<T>& t) {
      const moments<T> m = t.measure(eps);
      // `share` is the batch's value times the momentum.
      const auto blend = [&](const line& running, const wide<T>& share) {
        t.each_channel([&](index c, index lane) {
          if (!is_given(running) || is_nan(m.variance[lane])) return;
          running.set(c, saturated(running.get(c) * (1 - momentum) + share[lane], running.type));
        });
      };
      blend(means, m.mean() * momentum.value);
      blend(variances,
            m.deviation() * momentum.value * m.deviation() * (t.count() / (t.count() - 1)));
      t.put(mean, m.mean());
      t.put(inv_std, m.inv_std(eps));
      return m.dividing_by(m.root(eps));
    });
  }
};

struct batch_norm_backward_kernel {
  static constexpr const char* name = "batch_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number eps,
                  const norm_gradient_options& o) {
    const channel_gradient_call<T> call(name, x, dy, dx, eps, o);
    call.run_on_batch(
        [=](channel_tile<T>& t) {
          const moments<T> m = t.measure(eps);
          return m.dividing_by(m.root(eps));
        },
        [&](const channel_tile<T>& t, const standardizer<T>& s, pair<wide<T>>& means) {
          const wide<T> w = call.weights_of(t);
          return channel_rule<T>{w, w * means.first, w * means.second, s.factor, s.about.scale};
        });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// (x - mean) / sqrt(variance + eps), with each channel's mean and variance over all samples and
/// positions of this batch. It also updates the running values as PyTorch does:
/// running = (1 - momentum) running + momentum x the batch's value. Give those to `batch_norm` for
/// inference. The options `mean` and `inv_std` receive a value for each channel.
/// @use BatchNorm while training
/// @param x The input: samples x channels x positions, from `channels_first` or `channels_last`. A
///   channel needs at least 2 values in the batch, unless it has none: then nothing is written.
/// @param running_mean A value for each channel, updated in place, or `{}` for none. PyTorch starts
///   it at 0.
/// @param running_variance A value for each channel, updated in place with the batch's unbiased
///   variance, or `{}` for none. PyTorch starts it at 1.
/// @param momentum In [0, 1]: how far a running value moves towards the batch's.
/// @also mean, inv_std
/// @special A channel with a NaN or an infinity gets NaN in y, and its running values stay as they
///   were. A running value stops at the largest finite one of its type, which is 65504 for `f16`.
/// @error Before weight and bias, within 4 epsilon x max(1, |result|), as `layer_norm` is. The
///   running values are within 32 epsilon x max(1, |result|).
/// @gradient `batch_norm_backward()`.
template <class Array>
void batch_norm_training(const Array& x, const output_view& y, const output_view& running_mean,
                         const output_view& running_variance, any_real momentum, any_real eps,
                         const norm_options& o = {}) {
  detail::kernel_for<detail::batch_norm_training_kernel>(x)(x, y, running_mean, running_variance,
                                                            momentum, eps, o);
}

/// The backward pass of `batch_norm_training`: dx = (t - mean t - h mean(t h)) / sqrt(variance +
/// eps), with the means taken over all samples and positions of each channel. h is the normalized
/// x, and t is dy times its channel's weight. It needs no `work`.
/// @use Training with BatchNorm
/// @param x The forward pass's input: samples x channels x positions, from `channels_first` or
///   `channels_last`.
/// @special A constant channel at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void batch_norm_backward(const Array& x, const input_view& dy, const output_view& dx, any_real eps,
                         const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::batch_norm_backward_kernel>(x)(x, dy, dx, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(batch_norm_training_kernel)
SOFTNORM_EXPORT(batch_norm_backward_kernel)
