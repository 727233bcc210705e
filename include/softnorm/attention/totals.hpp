// Merges the sums of a panel's segments in order, and writes the result. The totals are wider than
// the compute type, so the error does not grow with the number of keys.
#pragma once

#include <softnorm/attention/panel.hpp>
#include <softnorm/math/double_word.hpp>

SOFTNORM_BEGIN_DETAIL

// A softmax's weights are 2^weight_power e^(z - max). In a block, the exponentials of each lane sum
// to less than `most_lane_sum`. So the weights sum to less than 1 over a segment, and in double
// over all keys, and a sum of finite values is finite.
template <class T>
inline constexpr int weight_power = is_float<T> ? -16 : -64;
inline constexpr int most_lane_sum = 256;

template <class T>
inline constexpr double weight_unit = is_float<T> ? 0x1p-16 : 0x1p-64;

// The factor that makes sums about `from` into sums about `to`, which is no lower.
SOFTNORM_INLINE double factor_between(double from, double to) {
  return from == to ? 1 : from - to < -746 ? 0 : std::exp(from - to);
}

// `attention_sizes` has the layout of a row of sums.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void clear_sums(matrix<T> sums, index height, index cols) {
  for (index nth = 0; nth < height; ++nth) {
    for (index col = 0; col < cols; col += vec<T>::size) vec<T>(0).store(sums[nth] + col);
    sums[nth][cols] = -largest<T>;
  }
}

template <class T>
class panel_totals {
  using doubles = typename vec<T>::doubles;

 public:
  panel_totals(const panel<T>& rows, const attention_sizes<T>& sizes)
      : panel_(rows),
        totals_(rows.memory.totals),
        own_(rows.part.cols),
        width_(sizes.width),
        cols_(sizes.summed_cols()) {}

  // For each segment but the last.
  SOFTNORM_NOINLINE void add(matrix<T> sums) {
    for (index nth = 0; nth < panel_.height; ++nth) add_row(sums[nth], totals_[nth]);
    has_totals_ = true;
  }

  // With `divides` the sums are a softmax's, and otherwise they are the result. It overwrites them.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write(matrix<T> last, bool divides) const {
    const attention_call<T>& call = panel_.call;
    const interval cols = overlap(own_, {0, call.v.cols});
    const bool is_plain = has_plain_rows<T>(*call.out, call.v.cols) && call.v.cols == width_;
    for (index nth = 0; nth < panel_.height; ++nth) {
      double* total = totals_[has_totals_ ? nth : nth % 4];  // a few rows stay in the L1 cache
      add_row(last[nth], total);
      const place at = panel_.memory.rows[nth].at;
      const doubles factor = divides ? normalize(total, at) : 1;
      T* result = is_plain ? plain_row<T>(*call.out, at) : last[nth];
      for (index col = cols.begin; col < cols.end; col += vec<T>::size)
        scaled_register(total + col, factor).store(result + col);
      if (!is_plain)
        write_line(result + cols.begin, cols.size(), line_of(*call.out, at).from(cols.begin));
    }
  }

 private:
  index max_at() const { return is_float<T> ? cols_ : 2 * cols_; }

  // Those of the piece's columns, and that of the weights' sum.
  template <class Visit>
  SOFTNORM_INLINE void each_own_register(const Visit& visit) const {
    for (index col = own_.begin; col < own_.end; col += vec<T>::size) visit(col);
    visit(width_);
  }

  SOFTNORM_INLINE void add_row(const T* sums, double* total) const {
    const auto own_max = static_cast<double>(sums[cols_]);
    if (!has_totals_) {
      each_own_register([&](index col) SOFTNORM_LAMBDA {
        start_register(vec<T>::load(sums + col), total + col);
      });
      total[max_at()] = own_max;
      return;
    }
    const double row_max = at_least(own_max, total[max_at()]);
    const doubles kept = factor_between(total[max_at()], row_max);
    const doubles joined = factor_between(own_max, row_max);
    total[max_at()] = row_max;
    each_own_register([&](index col) SOFTNORM_LAMBDA {
      add_register(vec<T>::load(sums + col), joined, kept, total + col);
    });
  }

  SOFTNORM_INLINE void start_register(vec<T> sums, double* total) const {
    if constexpr (is_float<T>) {
      widen(sums).first.store(total);
      widen(sums).second.store(total + doubles::size);
    } else {
      sums.store(total);
      doubles(0).store(total + cols_);
    }
  }

  SOFTNORM_INLINE void add_register(vec<T> sums, doubles joined, doubles kept,
                                    double* total) const {
    if constexpr (is_float<T>) {
      const auto [low, high] = widen(sums);
      fma(low, joined, doubles::load(total) * kept).store(total);
      fma(high, joined, doubles::load(total + doubles::size) * kept).store(total + doubles::size);
    } else {
      const auto sum = double_word<T>::sum_of(doubles::load(total) * kept, sums * joined);
      sum.high.store(total);
      // What an infinite sum lost is NaN.
      const doubles lost = zero_where(either_nan(sum.low, sum.low), sum.low);
      fma(doubles::load(total + cols_), kept, lost).store(total + cols_);
    }
  }

  SOFTNORM_INLINE vec<T> scaled_register(const double* total, doubles factor) const {
    if constexpr (is_float<T>) {
      return narrow(doubles::load(total) * factor, doubles::load(total + doubles::size) * factor);
    } else {
      return (doubles::load(total) + doubles::load(total + cols_)) * factor;
    }
  }

  // Reports a row's logsumexp, and returns the factor that turns its totals into the result.
  SOFTNORM_INLINE double normalize(const double* total, place at) const {
    const attention_call<T>& call = panel_.call;
    const double* rest = total + width_ + (is_float<T> ? doubles::size : cols_);
    double sum = fold_lanes(doubles::load(total + width_) + doubles::load(rest), plus).front();
    double row_max = total[max_at()];
    double kept = 1;
    if (is_given(call.o.sink)) {
      const auto sink = static_cast<double>(panel_.rounded(call.o.sink, at));
      const double higher = at_least(row_max, sink);
      kept = factor_between(row_max, higher);
      sum = sum * kept + weight_unit<T> * factor_between(sink, higher);
      row_max = higher;
    }
    if (call.logsumexp.present() && own_.begin == 0)
      report(call.logsumexp, at,
             sum == 0 ? -infinity<double> : row_max + std::log(sum / weight_unit<T>));
    return sum == 0 ? 0 : kept / sum;
  }

  const panel<T>& panel_;
  matrix<double> totals_;
  interval own_;
  index width_;
  index cols_;
  bool has_totals_ = false;
};

SOFTNORM_END
