// Unified Normalization, which smooths its statistics over a window of steps.
#pragma once

#include <softnorm/training/running_state.hpp>

namespace softnorm {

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

}  // namespace softnorm

SOFTNORM_BEGIN_DETAIL

// The state's rows, and each channel's steps. It ends in two rings of a window each: of the
// batches' mean squares, and of their gradient terms.
class unified_state {
 public:
  enum : std::uint8_t { running, correction, used, ratio, filtered, rings };

  unified_state(checked_call& call, const tensor& state, const norm_schedule& schedule)
      : window_(window_of(call, state)),
        rows_(call, state, rings + 2 * window_, call.x().rows),
        channels_(call.x().rows),
        schedule_(schedule) {
    check_schedule(call, schedule);
    if (schedule.warm_up < window_)
      fail(call.kernel(), "warm_up is %lld, but must fill the window of %lld",
           printable(schedule.warm_up), printable(window_));
  }

  line operator[](index row) const { return rows_[row]; }

  // Call it while the row `used` holds this batch's mean squares.
  bool has_outlier() const {
    if (is_warming()) return false;
    const auto sum_over_roots = [&](const auto& f) {
      double total = 0;
      for (index each = 0; each < window_; ++each) {
        for (index c = 0; c < channels_; ++c) total += f(std::sqrt(rows_[rings + each].get(c)));
      }
      return total;
    };
    const auto count = static_cast<double>(window_ * channels_);
    const double mean = sum_over_roots([](double root) { return root; }) / count;
    const double variance =
        sum_over_roots([=](double root) { return (root - mean) * (root - mean); }) / (count - 1);
    bool found = false;
    for (index c = 0; c < channels_; ++c) {
      const pair<double> means = window_means(rings, c, rows_[used].get(c));
      found |= means.first - means.second > static_cast<double>(window_) * variance;
    }
    return found;
  }

  // Turns the batch's mean square in `used` into the one to divide by.
  void step_forward(index c, bool is_outlier, double eps) const {
    const double batch = rows_[used].get(c);
    const double before = schedule_.step == 1 ? 1 : rows_[running].get(c);
    const bool is_plain = is_warming() || is_outlier;
    const double smoothed = is_plain ? batch : window_means(rings, c, batch).second;
    const double drift = clamp(std::sqrt((smoothed + eps) / (before + eps)), 0.2, 5.0);
    if (schedule_.step == 1) rows_[correction].set(c, 0);
    rows_[rings + slot()].set(c, is_outlier ? before : batch);
    rows_[used].set(c, smoothed);
    rows_[ratio].set(c, is_plain || schedule_.step <= 1000 ? 1 : drift);
    rows_[filtered].set(c, is_outlier);
    rows_[running].set(c, blend(before, smoothed));
  }

  // Returns what stands in dx for the batch's own term.
  double step_backward(index c, double term) const {
    const bool is_outlier = rows_[filtered].get(c) != 0;
    const double before = rows_[correction].get(c);
    const double after = blend(
        before, is_warming() || is_outlier ? term : window_means(rings + window_, c, term).first);
    rows_[rings + window_ + slot()].set(c, is_outlier ? before : term);
    rows_[correction].set(c, after);
    return is_outlier ? term : after;
  }

 private:
  static index window_of(const checked_call& call, const tensor& state) {
    if (state.rows < rings + 2 || (state.rows - rings) % 2 != 0)
      fail(call.kernel(), "state has %lld rows, but must be (5 + 2 window) x channels",
           printable(state.rows));
    return (state.rows - rings) / 2;
  }

  bool is_warming() const { return schedule_.step <= schedule_.warm_up; }
  index slot() const { return (schedule_.step - 1) % window_; }
  double blend(double before, double own) const {
    return schedule_.decay * before + (1 - schedule_.decay) * own;
  }

  // The arithmetic and the geometric mean of a ring, with `newest` in this step's slot.
  pair<double> window_means(index ring, index c, double newest) const {
    pair<double> sums{0, 0};
    for (index each = 0; each < window_; ++each) {
      const double value = each == slot() ? newest : rows_[ring + each].get(c);
      sums = {sums.first + value, sums.second + std::log(magnitude(value))};
    }
    return {sums.first / static_cast<double>(window_),
            std::exp(sums.second / static_cast<double>(window_))};
  }

  index window_;
  running_state rows_;
  index channels_;
  const norm_schedule& schedule_;
};

struct unified_norm_kernel {
  static constexpr const char* name = "unified_norm";

  template <class T>
  static void run(const input& x, const output& y, const output& state,
                  const norm_schedule& schedule, outliers filter, number eps,
                  const norm_options& o) {
    batch_call<T> call(name, x, y, eps, o);
    refuse_team(call, o.executor);
    if (filter > outliers::filtered) fail(name, "filter must be outliers::kept or filtered");
    call.expect_values(1);
    const unified_state own(call, state, schedule);
    call.for_each_tile(
        [&](channel_tile<T>& t) { t.put(own[unified_state::used], mean_square_of(t)); });
    const bool is_outlier = filter == outliers::filtered && own.has_outlier();
    for (index channel = 0; channel < x.rows; ++channel) own.step_forward(channel, is_outlier, eps);
    call.for_each_tile([&](channel_tile<T>& t) {
      call.write(t, dividing_by_root(t.values_in(own[unified_state::used], 0) + eps.value));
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
    call.run_on_batch(
        [&](channel_tile<T>& t) {
          return dividing_by_root(t.values_in(own[unified_state::used], 0) + eps.value);
        },
        [&](const channel_tile<T>& t, const standardizer<T>& s, pair<wide<T>>& means) {
          const wide<T> w = call.weights_of(t);
          const wide<T> ratio = t.values_in(own[unified_state::ratio], 0);
          means.second = means.second * ratio;
          const wide<T> term = w * means.second;
          const wide<T> tilt = t.shape().by_row(
              [&](index row) { return own.step_backward(t.shape().first.row + row, term[row]); });
          return channel_rule<T>{w * ratio, 0.0, tilt, s.factor};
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
/// @param x The input: samples x channels x positions, from `channels_first` or `channels_last`. A
///   channel needs at least 1 value in the batch.
/// @param state (5 + 2 window) x channels of `float`, or of `double` if x is. Its number of rows
///   sets the window, which is at least 1. Step 1 initializes it. Its first row is the running v:
///   for inference, give that to `batch_norm` as the variance, with a mean of 0.
/// @param schedule The step, the length of the warm-up, and the decay of the running v. The warm-up
///   must be at least the window.
/// @param filter What to do with a batch that is far from the window: `outliers::kept` or
///   `outliers::filtered`.
/// @special A channel's mean of x^2 must be finite in the compute type. Where v + eps is 0, the
///   normalized value is 0. A NaN or an infinity in x reaches the state, and so the later steps.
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
/// @special It takes the statistics from the state, and does not compute them again. A NaN or an
///   infinity in x or dy reaches the state, and so the later steps.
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
