// Some channels of samples x channels x positions, with a lane for each, in either layout.
#pragma once

#include <softnorm/norm/channel_call.hpp>
#include <softnorm/training/gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// With one position, the samples take its place, so that a row is not a single value.
inline tensor by_positions(tensor array) {
  if (array.cols != 1) return array;
  array.cols = array.groups;
  array.col_stride = array.group_stride;
  array.groups = 1;
  array.group_stride = 0;
  return array;
}

// dx = ((dy gain - level - h tilt) factor) scale, where h is the normalized x.
template <class T>
struct channel_rule {
  wide<T> gain, level, tilt;
  vec<T> factor;
  vec<T> scale = T{1};
};

template <class T>
class channel_tile {
 public:
  // Its passes cover these samples.
  channel_tile(const tensor& x, interval samples, interval channels)
      : shape_(channels.size(), x.cols), x_(x), samples_(samples) {
    shape_.first = {samples.begin, channels.begin};
    shape_.across = x.row_stride == 1 && x.col_stride != 1;
  }

  const tile<T>& shape() const { return shape_; }
  double count() const { return static_cast<double>(samples_.size() * x_.cols); }

  // value(a channel's number, its lane) in each lane. It is called once for each, in order.
  SOFTNORM_NOINLINE wide<T> by_channel(function_ref<double(index, index)> value) const {
    return shape_.by_row([&](index lane) { return value(shape_.first.row + lane, lane); });
  }

  // Calls visit(a channel's number, its lane).
  template <class Visit>
  void each_channel(const Visit& visit) const {
    shape_.each_row([&](index lane) { visit(shape_.first.row + lane, lane); });
  }

  SOFTNORM_NOINLINE wide<T> values_in(const line& array, double otherwise) const {
    return is_given(array)
               ? shape_.by_row([&](index row) { return array.get(shape_.first.row + row); })
               : otherwise;
  }

  SOFTNORM_NOINLINE void put(const line& array, const wide<T>& values,
                             bool accumulate = false) const {
    for (index row = 0; row < shape_.height() && is_given(array); ++row)
      write_or_add(array, shape_.first.row + row, values[row], accumulate);
  }

  // The sums of the deviations and of their squares, as `moments` takes them.
  SOFTNORM_NOINLINE pair<wide<T>> sums_about(const scale_and_pivot<T>& about) {
    return over_samples([&] { return sums_in<true>(about, source<T>(shape_, x_)); });
  }

  moments<T> measure(double eps) {
    return moments_by<T>(shape_, count(), eps,
                         [this](const scale_and_pivot<T>& about) { return sums_about(about); });
  }

  // The sums of dy and of dy h, with h = s(x).
  SOFTNORM_NOINLINE pair<wide<T>> gradient_sums(const tensor& dy, const standardizer<T>& s) {
    const auto terms = [](const auto& g, const auto& v, const standardizer<T>& own) {
      return pair_of(g, g * own(v));
    };
    return over_samples(
        [&] { return fold<both<sum<T>>>(terms, source<T>(shape_, dy), source<T>(shape_, x_), s); });
  }

  // y = s(x) weight + bias
  SOFTNORM_NOINLINE void write(const tensor& y, const standardizer<T>& s, const wide<T>& weight,
                               const wide<T>& bias) {
    const auto f = [](const auto& v, const standardizer<T>& own, vec<T> w, vec<T> b) {
      return fma(own(v), w, b);
    };
    each_sample([&] {
      map(shape_.memory_of(y), f, source<T>(shape_, x_), s, weight.rounded(), bias.rounded());
    });
  }

  SOFTNORM_NOINLINE void write_backward(const tensor& dy, const tensor& dx, bool accumulate,
                                        const standardizer<T>& s, const channel_rule<T>& rule) {
    const auto f = [](const auto& g, const auto& v, const standardizer<T>& own,
                      const row_terms<T, 4>& by) {
      return fma(own(v), by[2], fma(g, by[0], by[1])) * by[3];
    };
    const row_terms<T, 4> terms{
        {rule.gain.rounded(), -rule.level.rounded(), -rule.tilt.rounded(), rule.factor}};
    each_sample([&] {
      write_gradient(shape_.memory_of(dx), accumulate, no_slope(shape_), rule.scale, f,
                     source<T>(shape_, dy), source<T>(shape_, x_), s, terms);
    });
  }

 private:
  template <class Visit>
  void each_sample(const Visit& visit) {
    for (index sample = samples_.begin; sample < samples_.end; ++sample) {
      shape_.first.group = sample;
      visit();
    }
  }

  template <class Sums>
  pair<wide<T>> over_samples(const Sums& sums) {
    pair<compensated_sum<wide<T>>> all{{0.0, 0.0}, {0.0, 0.0}};
    each_sample([&] {
      const pair<wide<T>> own = sums();
      add_exactly(all.first.high, all.first.low, own.first);
      add_exactly(all.second.high, all.second.low, own.second);
    });
    return {value_of_sum(all.first), value_of_sum(all.second)};
  }

  tile<T> shape_;
  const tensor& x_;
  interval samples_;
};

template <class T>
using channel_work = function_ref<void(channel_tile<T>&)>;

template <class T>
SOFTNORM_NOINLINE void for_each_channel_tile(const tensor& x, interval samples, interval channels,
                                             channel_work<T> work) {
  for (index first = channels.begin; first < channels.end; first += vec<T>::size) {
    channel_tile<T> some(x, samples, {first, at_most(first + vec<T>::size, channels.end)});
    work(some);
  }
}

SOFTNORM_END
