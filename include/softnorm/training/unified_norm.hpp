// Unified Normalization, which smooths its statistics over a window of steps.
#pragma once

#include <softnorm/training/unified_state.hpp>

SOFTNORM_BEGIN_SHARED

/// What `unified_norm` does, after the warm-up, with a batch that is far from its window.
enum class outliers : std::uint8_t {
  /// Every batch joins the window.
  kept,
  /// An outlier is normalized by its own statistics, and the running value takes its place in the
  /// window. A batch is an outlier if, with it, some channel's arithmetic and geometric means over
  /// the window differ by more than the window's length times the variance of all the root mean
  /// squares in the window before it.
  filtered
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

struct unified_norm_kernel {
  static constexpr const char* name = "unified_norm";

  template <class T>
  static void run(const input& x, const output& y, const output& state,
                  const norm_schedule& schedule, outliers filter, number eps,
                  const norm_options& o) {
    batch_call<T> call(name, x, y, eps, o);
    refuse_team(call, o.executor);
    if (filter > outliers::filtered) fail(name, "filter must be outliers::kept or filtered");
    const unified_state own(call, state, schedule);
    call.for_each_tile([&](channel_tile<T>& t) {
      const wide<T> batch = root_mean_square_of(t);
      t.each_channel([&](index c, index lane) { own.begin_forward(c, batch[lane]); });
    });
    const bool is_outlier = filter == outliers::filtered && own.has_outlier();
    call.write([&](channel_tile<T>& t) {
      return dividing_by(t.by_channel(
          [&](index c, index /*lane*/) { return own.finish_forward(c, is_outlier, eps); }));
    });
  }
};

struct unified_norm_backward_kernel {
  static constexpr const char* name = "unified_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const output& state,
                  const norm_schedule& schedule, number eps, const norm_gradient_options& o) {
    channel_gradient_call<T> call(name, x, dy, dx, eps, o);
    const unified_state own(call, state, schedule);
    expect_forward_pass(call, own.rows(), unified_state::used);
    call.run_on_batch(
        [&](channel_tile<T>& t) {
          return dividing_as_stored(t, own.rows(), unified_state::used, eps);
        },
        [&](const channel_tile<T>& t, const standardizer<T>& s, pair<wide<T>>& means) {
          const wide<T> w = call.weights_of(t);
          const wide<T> ratio = t.values_in(own.rows()[unified_state::ratio], 0);
          means.second = means.second * ratio;
          const wide<T> term = w * means.second;
          const wide<T> tilt =
              t.by_channel([&](index c, index lane) { return own.step_backward(c, term[lane]); });
          return channel_rule<T>{w * ratio, 0.0, tilt, s.factor, s.about.scale};
        });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Unified Normalization (Yang et al., 2022): x / sqrt(v + eps), where v is the geometric mean,
/// over a window of steps, of each channel's mean of x^2. During the warm-up v is the batch's own
/// mean of x^2. Its authors take a window of 4, a warm-up of 4,000 and a decay of 0.9. It refuses a
/// `team_member` as its executor.
/// @use A batch norm for transformers, smoothed over steps
/// @param x The input: samples x channels x positions, from `channels_first` or `channels_last`.
/// @param state (5 + 2 window) x channels of `float`, or of `double` if x is. Its number of rows
///   sets the window, which is at least 1. Step 1 fills it with zeros, which stand for a state that
///   has seen nothing: its window is empty, and its running v is 1. Its first row is the running v:
///   for inference, give that to `batch_norm` as the variance, with a mean of 0.
/// @param schedule The step, the length of the warm-up, and the decay of the running v. The warm-up
///   must be at least the window.
/// @param filter What to do with a batch that is far from the window: `outliers::kept` or
///   `outliers::filtered`.
/// @special A channel with a NaN or an infinity gets NaN in y, and adds nothing to the state. Nor
///   does an empty batch. The running v stops at the largest finite value of its type. Where v +
///   eps is 0, the normalized value is 0.
/// @error y and the running value are within 32 epsilon x max(1, |result|), as tested over a run of
///   steps.
template <class Array>
void unified_norm(const Array& x, const output_view& y, const output_view& state,
                  const norm_schedule& schedule, outliers filter, any_real eps,
                  const norm_options& o = {}) {
  detail::kernel_for<detail::unified_norm_kernel>(x)(x, y, state, schedule, filter, eps, o);
}

/// The backward pass of `unified_norm`: dx = (r t - psi h) / sqrt(v + eps). h is the normalized x,
/// t is dy times the weight, and v is what the forward pass used. psi is a running value that
/// stands in for the batch's mean(r t h). r corrects for the gap between v and the running v, and
/// multiplies `dweight` too: it is sqrt((v + eps) / (running v + eps)), clamped to [0.2, 5], but 1
/// up to step 1000 and during the warm-up. A filtered outlier has r = 1 and its own mean in the
/// place of psi. Neither dx nor `dweight` is a derivative. It changes the state, so call it once
/// after each forward pass. It needs no `work`.
/// @use Training with Unified Normalization
/// @param x The forward pass's input: samples x channels x positions, from `channels_first` or
///   `channels_last`.
/// @param state (5 + 2 window) x channels, as `unified_norm` left it.
/// @param schedule The one that the forward pass was given.
/// @special It takes the statistics from the state, and refuses one that has seen no forward pass.
///   A NaN or an infinity in x or dy makes NaN of the channel's dx, and its state stays as it was.
/// @error dx is within 32 epsilon x max(1, |result|), as tested over a run of steps. `dweight` and
///   `dbias` are within 32 epsilon x max(n, |result|), for a channel of n values.
template <class Array>
void unified_norm_backward(const Array& x, const input_view& dy, const output_view& dx,
                           const output_view& state, const norm_schedule& schedule, any_real eps,
                           const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::unified_norm_backward_kernel>(x)(x, dy, dx, state, schedule, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(unified_norm_kernel)
SOFTNORM_EXPORT(unified_norm_backward_kernel)
