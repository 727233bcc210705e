// PowerNorm, which divides each channel by a running quadratic mean.
#pragma once

#include <softnorm/training/running_state.hpp>

SOFTNORM_BEGIN_DETAIL

// The rows of its state: the running mean square, the backward pass's running term, this batch's
// mean square, and the one that the forward pass divided by.
struct power_norm_rows {
  enum : std::uint8_t { running, correction, batch, used, count };
};

// The root of the running mean square. If that has stopped at its type's largest value, the last
// step's blend is made again from its two roots, which have the range.
inline double running_root(const running_state& state, index c, double decay) {
  using rows = power_norm_rows;
  const double stored = std::sqrt(state.running_square(rows::running, c));
  if (!state.is_saturated(rows::running, c)) return stored;
  return at_least(stored, std::hypot(std::sqrt(decay) * state.root(rows::used, c),
                                     std::sqrt(1 - decay) * state.root(rows::batch, c)));
}

struct power_norm_kernel {
  static constexpr const char* name = "power_norm";

  template <class T>
  static void run(const input& x, const output& y, const output& state,
                  const norm_schedule& schedule, number eps, const norm_options& o) {
    using rows = power_norm_rows;
    batch_call<T> call(name, x, y, eps, o);
    check_schedule(call, schedule);
    const running_state own(call, state, rows::count, x.rows);
    // During the warm-up, the running value first moves to the mean of all the steps.
    const double kept =
        schedule.decay *
        (schedule.step < schedule.warm_up ? 1 - 1 / static_cast<double>(schedule.step) : 1);
    call.write([&](channel_tile<T>& t) {
      const wide<T> batch = root_mean_square_of(t);
      const wide<T> divisor = t.by_channel([&](index c, index lane) {
        if (schedule.step == 1) own.clear(c);
        if (is_nan(batch[lane])) return not_a_number<double>;
        const bool is_warming = schedule.step <= schedule.warm_up;
        const double used = is_warming ? batch[lane] : running_root(own, c, schedule.decay);
        own.set_root(rows::batch, c, batch[lane]);
        own.set_root(rows::used, c, used);
        if (!is_warming && own.is_saturated(rows::running, c)) {
          own.set_running_square(rows::running, c,
                                 kept * used * used + (1 - kept) * batch[lane] * batch[lane]);
        } else {
          own.blend_square(rows::running, c, kept, batch[lane]);
        }
        return with_eps(own.root(rows::used, c), eps);
      });
      return dividing_by(divisor);
    });
  }
};

struct power_norm_backward_kernel {
  static constexpr const char* name = "power_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const output& state,
                  const norm_schedule& schedule, number eps, const norm_gradient_options& o) {
    using rows = power_norm_rows;
    channel_gradient_call<T> call(name, x, dy, dx, eps, o);
    check_schedule(call, schedule);
    const running_state own(call, state, rows::count, x.rows);
    expect_forward_pass(call, own, rows::used);
    call.run_on_batch(
        [&](channel_tile<T>& t) { return dividing_as_stored(t, own, rows::used, eps); },
        [&](channel_tile<T>& t, const standardizer<T>& s, pair<wide<T>>& means) {
          const wide<T> w = call.weights_of(t);
          const wide<T> correction = t.values_in(own[rows::correction], 0);
          const wide<T> tilt = correction * (1 - schedule.decay);
          const wide<T> spread =  // the root mean square of h
              t.by_channel([&](index c, index /*lane*/) { return own.root(rows::batch, c); }) *
              s.about.scale * s.factor;
          const wide<T> next = correction + w * means.second - tilt * spread * spread;
          t.each_channel([&](index c, index lane) {
            if (own.can_hold(next[lane])) own[rows::correction].set(c, next[lane]);
          });
          standardizer<T> by = dividing_as_stored(t, own, rows::batch, eps);
          // If x is to blame, the forward pass stored nothing of this batch.
          if (t.shape().rows_where(~(abs(means.second) < infinity<double>)) != 0)
            by.factor = nan_where(~(root_mean_square_of(t).rounded() >= T{0}), by.factor);
          return channel_rule<T>{w, 0.0, tilt, by.factor, by.about.scale};
        });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// PowerNorm (Shen et al., 2020): x / sqrt(R + eps), where R is each channel's running mean of x^2
/// from before this batch. During the warm-up it divides by the batch's own mean of x^2 instead.
/// Its authors take a warm-up of 10,000 and a decay of 0.9, and call `rms_norm` on each token
/// first.
/// @use A batch norm for transformers, by running statistics
/// @param x The input: samples x channels x positions, from `channels_first` or `channels_last`.
/// @param state 4 x channels of `float`, or of `double` if x is. Step 1 fills it with zeros, which
///   stand for a state that has seen nothing and has R = 1. Its first row is R: for inference, give
///   that to `batch_norm` as the variance, with a mean of 0.
/// @param schedule The step, the length of the warm-up, and the decay of R.
/// @special A channel with a NaN or an infinity gets NaN in y, and adds nothing to the state. Nor
///   does an empty batch. The first row stops at the largest finite value of its type, but y
///   follows an R beyond that; if the warm-up ends there, R goes on from its last batch's mean of
///   x^2. Where R + eps is 0, the normalized value is 0.
/// @error y and the running value are within 32 epsilon x max(1, |result|), as tested over a run of
///   steps.
template <class Array>
void power_norm(const Array& x, const output_view& y, const output_view& state,
                const norm_schedule& schedule, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::power_norm_kernel>(x)(x, y, state, schedule, eps, o);
}

/// The backward pass of `power_norm`: dx = (t - (1 - decay) nu h) / sqrt(m + eps). h is the
/// normalized x, t is dy times the weight, and m is the batch's mean of x^2. nu is a running value
/// that stands in for the batch's mean(t h), so dx is not a derivative. It changes the state, so
/// call it once after each forward pass. It needs no `work`.
/// @use Training with PowerNorm
/// @param x The forward pass's input: samples x channels x positions, from `channels_first` or
///   `channels_last`.
/// @param state 4 x channels, as `power_norm` left it.
/// @param schedule The one that the forward pass was given.
/// @special It takes the statistics from the state, and refuses one that has seen no forward pass.
///   A NaN or an infinity in x makes NaN of the channel's dx. nu stays as it was if its next value
///   would not be finite, as after an overflow in dy.
/// @error dx is within 32 epsilon x max(1, |result|), as tested over a run of steps. `dweight` and
///   `dbias` are within 32 epsilon x max(n, |result|), for a channel of n values.
template <class Array>
void power_norm_backward(const Array& x, const input_view& dy, const output_view& dx,
                         const output_view& state, const norm_schedule& schedule, any_real eps,
                         const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::power_norm_backward_kernel>(x)(x, dy, dx, state, schedule, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(power_norm_kernel)
SOFTNORM_EXPORT(power_norm_backward_kernel)
