// The state of a norm that learns its statistics: rows of a value for each channel, which the
// caller owns.
#pragma once

#include <softnorm/training/batch_call.hpp>
#include <softnorm/training/saturation.hpp>

SOFTNORM_BEGIN_SHARED

/// Where training stands, for `power_norm` and `unified_norm`. Give a backward pass the schedule
/// that its forward pass had.
struct norm_schedule {
  any_integer step;     ///< counts from 1, and step 1 starts the state anew
  any_integer warm_up;  ///< how many steps use the batch's own statistics. At least 0
  any_real decay;       ///< how much of itself a running value keeps at each step. In [0, 1]
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// A state of zero bits has seen nothing. So a statistic that really is 0 is stored as -0.
class running_state {
 public:
  running_state(checked_call& call, const tensor& state, index rows, index channels)
      : state_(state) {
    call.uses("state", state, true);
    call.expect_shape("state", state, 1, rows, channels);
    if (state.type != element::f32 && state.type != element::f64)
      fail(call.kernel(), "state is %s, but must be float or double", name_of(state.type));
  }

  line operator[](index row) const { return line_of(state_, {0, row}); }

  void clear(index c) const {
    for (index row = 0; row < state_.rows; ++row) (*this)[row].set(c, 0);
  }

  bool is_set(index row, index c) const {
    return bit_cast<std::uint64_t>((*this)[row].get(c)) != 0;
  }

  // False for a NaN too.
  bool can_hold(double value) const { return magnitude(value) <= largest_in(state_.type); }

  // A running mean square, which starts at 1.
  double running_square(index row, index c) const {
    return is_set(row, c) ? (*this)[row].get(c) : 1;
  }

  // It keeps the share `kept` of itself, and takes the rest from root^2.
  void blend_square(index row, index c, double kept, double root) const {
    set_running_square(row, c, kept * running_square(row, c) + (1 - kept) * root * root);
  }

  bool is_saturated(index row, index c) const {
    return (*this)[row].get(c) == largest_in(state_.type);
  }

  void set_running_square(index row, index c, double square) const {
    (*this)[row].set(c, saturated(square, state_.type));
    if (!is_set(row, c)) (*this)[row].set(c, -0.0);
  }

  // The root of a mean square that `set_root` stored.
  double root(index row, index c) const {
    const double stored = (*this)[row].get(c);
    return stored > 0 ? std::sqrt(stored) : -stored;
  }

  // It stores the square, or minus the root if the square is not a normal number of the state's
  // type.
  void set_root(index row, index c, double root) const {
    const double least =
        state_.type == element::f32 ? double{smallest_normal<float>} : smallest_normal<double>;
    const double square = root * root;
    (*this)[row].set(c,
                     square >= least && can_hold(square) ? square : -saturated(root, state_.type));
  }

 private:
  const tensor& state_;
};

inline void check_schedule(const checked_call& call, const norm_schedule& schedule) {
  call.expect("step", static_cast<double>(schedule.step), counting);
  call.expect("warm_up", static_cast<double>(schedule.warm_up), natural);
  call.expect("decay", schedule.decay, probability);
}

// A forward pass sets the row `used` in each channel whose values are finite.
inline void expect_forward_pass(const checked_call& call, const running_state& state, index used) {
  const tensor& x = call.x();
  for (index c = 0; c < x.rows && values_per_channel(x) > 0; ++c) {
    bool is_missing = !state.is_set(used, c);
    for (index i = 0; is_missing && i < values_per_channel(x); ++i)
      is_missing = is_finite(line_of(x, {i / x.cols, c}).get(i % x.cols));
    if (is_missing)
      fail(call.kernel(), "state has seen no forward pass for channel %lld", printable(c));
  }
}

// sqrt(root^2 + eps), though the square may be out of range.
inline double with_eps(double root, double eps) { return std::hypot(root, std::sqrt(eps)); }

// It gives zeros where the divisor is 0. A power of two keeps an extreme one's reciprocal normal.
template <class T>
standardizer<T> dividing_by(const wide<T>& divisor) {
  constexpr double extreme = is_float<T> ? 0x1p100 : 0x1p900;
  const wide<T> scale =
      select(divisor > extreme, 0x1p-30, select(divisor < 1 / extreme, wide<T>(0x1p60), 1));
  const wide<T> factor = select(divisor == 0.0, 0, wide<T>(1) / (divisor * scale));
  return {{scale.rounded(), T{0}, false}, at_most(factor, double{largest<T>}).rounded(), T{-0.0}};
}

// Divides by sqrt(the mean square in a row of the state + eps).
template <class T>
standardizer<T> dividing_as_stored(const channel_tile<T>& t, const running_state& state, index row,
                                   double eps) {
  return dividing_by(
      t.by_channel([&](index c, index /*lane*/) { return with_eps(state.root(row, c), eps); }));
}

// Each channel's root mean square. It is NaN for one that has no values, a NaN or an infinity.
template <class T>
wide<T> root_mean_square_of(channel_tile<T>& t) {
  if (t.count() == 0) return not_a_number<double>;
  const moments<T> m = t.measure(0);
  const pair<wide<T>> parts{m.mean(), m.deviation()};
  return t.by_channel([&](index /*c*/, index lane) {
    return at_most(std::hypot(parts.first[lane], parts.second[lane]), double{largest<T>});
  });
}

SOFTNORM_END
