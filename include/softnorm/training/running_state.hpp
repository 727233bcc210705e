// The state of a norm that learns its statistics: rows of a value for each channel, which the
// caller owns.
#pragma once

#include <softnorm/training/batch_call.hpp>

namespace softnorm {

/// Where training stands, for `power_norm` and `unified_norm`. Give a backward pass the schedule
/// that its forward pass had.
struct norm_schedule {
  any_integer step;     ///< counts from 1, and step 1 starts the state anew
  any_integer warm_up;  ///< how many steps use the batch's own statistics. At least 0
  any_real decay;       ///< how much of itself a running value keeps at each step. In [0, 1]
};

}  // namespace softnorm

SOFTNORM_BEGIN_DETAIL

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

 private:
  const tensor& state_;
};

inline void check_schedule(const checked_call& call, const norm_schedule& schedule) {
  call.expect("step", static_cast<double>(schedule.step), counting);
  call.expect("warm_up", static_cast<double>(schedule.warm_up), natural);
  call.expect("decay", schedule.decay, probability);
}

// Divides by the root of `square`, and gives zeros where that is 0.
template <class T>
standardizer<T> dividing_by_root(const wide<T>& square) {
  return moments<T>{{}, 0.0, 0.0, false}.dividing_by(sqrt(square));
}

template <class T>
wide<T> mean_square_of(channel_tile<T>& t) {
  const moments<T> m = t.measure(0);
  return m.mean() * m.mean() + m.deviation() * m.deviation();
}

SOFTNORM_END
