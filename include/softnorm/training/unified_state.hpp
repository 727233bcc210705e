// The state of Unified Normalization, and each channel's steps.
#pragma once

#include <softnorm/training/running_state.hpp>

SOFTNORM_BEGIN_DETAIL

// It ends in two rings of a window each: of the batches' mean squares, and of their gradient terms.
// A slot that no batch has filled is left out of every mean.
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

  const running_state& rows() const { return rows_; }

  // The batch's root mean square waits in `used` until all the channels have theirs. A channel
  // whose root is NaN sits this step out.
  void begin_forward(index c, double root) const {
    if (schedule_.step == 1) rows_.clear(c);
    if (is_nan(root)) return;
    rows_.set_root(used, c, root);
    rows_[ratio].set(c, waiting);
  }

  // Call it between `begin_forward` and `finish_forward`.
  bool has_outlier() const {
    if (is_warming()) return false;
    double unit = 0;  // the largest root, over which no square overflows
    double count = 0;
    each_stored_root([&](double root) { unit = at_least(unit, root), count += 1; });
    for (index c = 0; c < channels_; ++c)
      unit = at_least(unit, is_waiting(c) ? rows_.root(used, c) : 0);
    if (count < 2 || unit == 0) return false;
    double total = 0;
    each_stored_root([&](double root) { total += root / unit; });
    double squares = 0;
    each_stored_root([&](double root) { squares += square(root / unit - total / count); });
    const double limit = static_cast<double>(window_) * squares / (count - 1);
    for (index c = 0; c < channels_; ++c) {
      if (!is_waiting(c)) continue;
      const double arithmetic = window_mean(c, square(rows_.root(used, c) / unit), [&](index each) {
        return square(rows_.root(rings + each, c) / unit);
      });
      if (arithmetic - square(geometric_root(c) / unit) > limit) return true;
    }
    return false;
  }

  // Returns what to divide the channel by.
  double finish_forward(index c, bool is_outlier, double eps) const {
    if (!is_waiting(c)) return not_a_number<double>;
    const double batch = rows_.root(used, c);
    const double before = std::sqrt(rows_.running_square(running, c));
    const bool is_plain = is_warming() || is_outlier;
    const double smoothed = is_plain ? batch : geometric_root(c);
    const double drift = with_eps(smoothed, eps) / with_eps(before, eps);
    const bool corrects = !is_plain && schedule_.step > 1000 && !is_nan(drift);
    rows_.set_root(rings + slot(), c, is_outlier ? before : batch);
    rows_.set_root(used, c, smoothed);
    rows_[ratio].set(c, corrects ? clamp(drift, 0.2, 5.0) : 1);
    rows_[filtered].set(c, is_outlier);
    rows_.blend_square(running, c, schedule_.decay, smoothed);
    return with_eps(rows_.root(used, c), eps);
  }

  // Returns what stands in dx for the batch's own term.
  double step_backward(index c, double term) const {
    if (!is_finite(term)) return not_a_number<double>;
    const bool is_outlier = rows_[filtered].get(c) != 0;
    const double before = rows_[correction].get(c);
    const double smoothed =
        is_warming() || is_outlier ? term : window_mean(c, term, [&](index each) {
          return rows_[rings + window_ + each].get(c);
        });
    const double after = schedule_.decay * before + (1 - schedule_.decay) * smoothed;
    if (rows_.can_hold(term) && rows_.can_hold(after)) {
      rows_[rings + window_ + slot()].set(c, is_outlier ? before : term);
      rows_[correction].set(c, after);
    }
    return is_outlier ? term : after;
  }

 private:
  static constexpr double waiting = -1;  // which no ratio is

  static index window_of(const checked_call& call, const tensor& state) {
    if (state.rows < rings + 2 || (state.rows - rings) % 2 != 0)
      fail(call.kernel(), "state has %lld rows, but must be (5 + 2 window) x channels",
           printable(state.rows));
    return (state.rows - rings) / 2;
  }

  static double square(double value) { return value * value; }

  bool is_warming() const { return schedule_.step <= schedule_.warm_up; }
  bool is_waiting(index c) const { return rows_[ratio].get(c) == waiting; }
  index slot() const { return (schedule_.step - 1) % window_; }

  void each_stored_root(function_ref<void(double)> visit) const {
    for (index row = rings; row < rings + window_; ++row) {
      for (index c = 0; c < channels_; ++c) {
        if (rows_.is_set(row, c)) visit(rows_.root(row, c));
      }
    }
  }

  // The mean of value(slot) over a channel's window, with `newest` in this step's slot.
  double window_mean(index c, double newest, function_ref<double(index)> value) const {
    double total = newest;
    double count = 1;
    for (index each = 0; each < window_; ++each) {
      if (each == slot() || !rows_.is_set(rings + each, c)) continue;
      total += value(each);
      count += 1;
    }
    return total / count;
  }

  // The geometric mean of the window's roots, with the waiting one in this step's slot. A
  // logarithm's error grows with its size, so they are taken about that of the waiting root.
  double geometric_root(index c) const {
    const double newest = rows_.root(used, c);
    if (newest == 0) return 0;
    const double half_log = window_mean(c, 0, [&](index each) {
      return std::log(std::sqrt(rows_.root(rings + each, c)) / std::sqrt(newest));
    });
    const double half_way = std::exp(half_log);  // whose square may be out of range
    return newest * half_way * half_way;
  }

  index window_;
  running_state rows_;
  index channels_;
  const norm_schedule& schedule_;
};

SOFTNORM_END
