// The weightings that need no whole row. A strip's scores over one block become weights, meet the
// values and are gone, so they never leave the L1 cache (Dao et al., 2022).
#pragma once

#include <softnorm/attention/totals.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class streamed_weighting {
 public:
  // Each variant is the exponential, the logistic function or the ramp, of gain z + shift.
  explicit streamed_weighting(panel<T>& rows) : panel_(rows), kind_(rows.call.weighting.stream) {
    for (index nth = 0; nth < rows.height && rows.call.has_gain(); ++nth)
      set_gain(rows.memory.rows[nth]);
    rows.load_queries();
  }

  static bool divides(const attention_call<T>& call) { return call.weighting.has_denominator; }

  // `keys` lie within a segment.
  SOFTNORM_NOINLINE void add_segment(interval keys, matrix<T> sums, index summed_cols) const {
    alignas(cache_line) T room[2][packed_cuts.strip * packed_cuts.block];
    const matrix<T> z{room[0], packed_cuts.block};
    const matrix<T> weights{room[divides(panel_.call) ? 1 : 0], packed_cuts.block};
    panel_.each_strip_and_block(
        keys, true, true, [&](interval strip, index /*start*/) SOFTNORM_LAMBDA {
          const interval live = panel_.score(strip, z);
          if (live.size() == 0) return;
          const interval registers = rounded_out(live, vec<T>::size);
          if (divides(panel_.call)) {
            exponentiate(z, weights, strip.size(), registers, sums.from(strip.begin), summed_cols);
          } else {
            weigh_each(z, strip.size(), registers);
          }
          add_values(weights, strip.size(), panel_.values(), live, panel_.part.cols,
                     sums.from(strip.begin));
        });
  }

 private:
  void set_gain(query_row<T>& row) const {
    const weighting_form& form = panel_.call.weighting;
    const auto n = static_cast<double>(at_least<index>(row.keys.size(), 1));
    const auto parameter = [&](const row_value& value) {
      return is_given(value) ? panel_.value_of(value, row.at) : 0;
    };
    double gain = 1;
    if (kind_ == streams_as::ssmax)
      gain = parameter(form.first) * std::log(n) + parameter(form.second);
    if (kind_ == streams_as::relu_attention) gain = 1 / n;
    if (kind_ == streams_as::reluformer) gain = std::sqrt(2 / n) / parameter(form.first);
    if (kind_ == streams_as::sigmoid_attention) row.shift = static_cast<T>(-std::log(n));
    row.gain = static_cast<T>(clamp(gain, -double{largest<T>}, double{largest<T>}));
  }

  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void weigh_each(matrix<T> z, index height,
                                                     interval keys) const {
    const bool is_ramp = kind_ == streams_as::relu_attention || kind_ == streams_as::reluformer;
    for (index nth = 0; nth < height; ++nth) {
      if (is_ramp) {
        transform(z[nth], keys, [](const auto& v) SOFTNORM_LAMBDA { return at_least(v, T{0}); });
      } else {
        transform(z[nth], keys, [](const auto& v) SOFTNORM_LAMBDA { return logistic(v); });
      }
    }
  }

  // The max is not the max, but any score near enough to it. So after a segment's first block, a
  // row is tried with the max that it has, and the sum of its weights shows whether that held.
  static SOFTNORM_NOINLINE SOFTNORM_FLATTEN void exponentiate(matrix<T> z, matrix<T> weights,
                                                              index height, interval keys,
                                                              matrix<T> sums, index cols) {
    for (index nth = 0; nth < height; ++nth) {
      if (sums[nth][cols] == -largest<T>) raise_max(z[nth], keys, sums[nth], cols);
    }
    for (index nth = 0; nth < height; ++nth) {
      const T& row_max = sums[nth][cols];
      vec<T> sum = write_weights(z[nth], weights[nth], keys, row_max);
      if (SOFTNORM_UNLIKELY(any(~is_moderate(sum))))
        sum = write_again(z[nth], weights[nth], keys, sums[nth], cols);
      T* total = sums[nth] + cols - vec<T>::size;
      (vec<T>::load(total) + sum).store(total);
    }
  }

  static SOFTNORM_INLINE mask<T> is_moderate(vec<T> sum) {
    return sum < T{weight_unit<T> * most_lane_sum};
  }

  // Returns their sum in each lane.
  static SOFTNORM_INLINE vec<T> write_weights(T* z, T* weights, interval keys, vec<T> row_max) {
    vec<T> sum = T{0};
    for (index key = keys.begin; key < keys.end; key += vec<T>::size) {
      const vec<T> some = scaled_exp<weight_power<T>>(vec<T>::load(z + key) - row_max);
      some.store(weights + key);
      sum = sum + some;
    }
    return sum;
  }

  static SOFTNORM_NOINLINE SOFTNORM_FLATTEN vec<T> write_again(T* z, T* weights, interval keys,
                                                               T* sums, index cols) {
    raise_max(z, keys, sums, cols);
    const T row_max = sums[cols];
    // Scores of +inf share the mass.
    if (row_max == infinity<T>)
      transform(z, keys,
                [&](vec<T> v) SOFTNORM_LAMBDA { return zero_where(v == row_max, v - row_max); });
    const vec<T> sum = write_weights(z, weights, keys, row_max == infinity<T> ? 0 : row_max);
    return nan_where(~is_moderate(sum), sum);  // only a NaN can still be too large
  }

  // Makes the max at least the largest score. A NaN may be missed, but shows in the sum.
  static SOFTNORM_INLINE void raise_max(T* z, interval keys, T* sums, index cols) {
    const T row_max = sums[cols];
    const T max = max_over<T>(z, keys, row_max);
    if (!(max > row_max)) return;
    sums[cols] = max;
    if (!any(~(vec<T>::load(sums + cols - vec<T>::size) == T{0}))) return;
    const vec<T> factor = exp_bounded(vec<T>(row_max - max));
    transform(sums, {0, cols}, [&](vec<T> sum) SOFTNORM_LAMBDA { return sum * factor; });
  }

  panel<T>& panel_;
  streams_as kind_;
};

SOFTNORM_END
