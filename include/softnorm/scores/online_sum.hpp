// The online algorithm (Milakov and Gimelshein, 2018) by blocks: one pass finds the max and the sum
// together, and rescales the sum when a block raises the max.
#pragma once

#include <softnorm/pass/scan.hpp>
#include <softnorm/scores/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

// The sum of shifted_exp(reference) over part of a row.
template <class T>
struct running_exp_sum {
  T max = -infinity<T>;        // if it is not finite, the rest means nothing
  T reference = -infinity<T>;  // at most `online_sum::slack` below the max
  compensated_sum<double> sum{0, 0};

  SOFTNORM_NOINLINE void merge(const running_exp_sum& other) {
    const running_exp_sum own = *this;
    max = is_nan(other.max) ? other.max : at_least(max, other.max);
    reference = at_least(reference, other.reference);
    if (is_finite(max)) sum = own.about(reference) + other.about(reference);
  }

 private:
  // The factor is a power of two, unless the references are large.
  compensated_sum<double> about(T higher) const {
    if (reference == -infinity<T>) return {0, 0};
    const vec<T> own = reference;
    const double factor =
        double{shifted_exp<T>(higher)(own).front()} / double{shifted_exp<T>(own)(own).front()};
    return {sum.high * factor, sum.low * factor};
  }
};

template <class T>
class online_sum {
 public:
  SOFTNORM_INLINE online_sum() : recent_(reducer::empty()), exp_(T{0}) {}

  // Tries the block with the reference as it is; only one that rises well above it is done again.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void add(const T* values, index count, bool prefetches) {
    const auto upcoming = prefetches ? reinterpret_cast<std::uintptr_t>(values + count) : 0;
    for (bool raise = !is_finite(settled_.max);; raise = true) {
      if (raise && !raise_to_max_of(values, count)) return;
      reducer tried(recent_);
      const auto terms = [exp = exp_](const auto& v) { return pair_of(exp(v), v); };
      reduce_array(tried, terms, values, count, upcoming);
      if (raise || !any(~(tried.result().second - settled_.reference <= slack))) {
        recent_ = tried.result();
        return;
      }
    }
  }

  running_exp_sum<T> result() {
    settle();
    return settled_;
  }

 private:
  using reducer = both<late_sum<T>, maximum<T>>;

  // The reference follows the max only in steps of this size, so that the sum is seldom rescaled.
  static constexpr T slack = 8;

  SOFTNORM_NOINLINE void settle() {
    const auto recent = reducer::finish({&recent_}, 1);
    settled_.sum = settled_.sum + compensated_sum<double>{recent.first[0], 0};
    settled_.max = at_least(settled_.max, recent.second.front());
    recent_ = reducer::empty();
  }

  // False if the max is then not finite.
  SOFTNORM_NOINLINE bool raise_to_max_of(const T* values, index count) {
    const T max = max_of<T>(single_row<T>(const_cast<T*>(values), count)).front();
    settle();
    settled_.merge({max, max});
    exp_ = shifted_exp<T>(settled_.reference);
    return is_finite(settled_.max);
  }

  running_exp_sum<T> settled_;
  typename reducer::partial recent_;
  shifted_exp<T> exp_;
};

// The online sums of a tile's rows, as an `exp_sum`.
template <class T>
class online_sums {
 public:
  // A row that fits the stack is a single block, which is just those two passes.
  static bool suits(const tile<T>& shape) { return shape.span.size() > scratch_size<T>; }

  void set(index row, running_exp_sum<T> found, T sink) {
    max_.set_lane(row, found.max);
    if (is_finite(sink)) found.merge({sink, sink});
    reference_.set_lane(row, found.reference);
    sum_.set(row, found.sum.high + found.sum.low);
  }

  vec<T> row_max() const { return max_; }

  exp_sum<T> result(score_tile<T>& z) const {
    return completed_exp_sum(z, max_, reference_, sum_, z.special_rows(max_));
  }

 private:
  vec<T> max_ = T{0};
  vec<T> reference_ = T{0};
  wide<T> sum_ = 0.0;
};

template <class T>
SOFTNORM_NOINLINE exp_sum<T> online_exp_sum_of(score_tile<T>& z) {
  if (!online_sums<T>::suits(z.shape)) return exp_sum_of(z);
  z.materialize();
  online_sums<T> sums;
  z.shape.each_row([&](index row) {
    const segments cut(z.shape.cols[row]);
    running_exp_sum<T> parts[most_segments];
    each_task(z.shape.threads, cut.count, [&](index nth) {
      online_sum<T> running;
      each_block(z, row, cut[nth], [&](index /*begin*/, const T* values, index count) {
        running.add(values, count, z.is_plain());
        return true;
      });
      parts[nth] = running.result();
    });
    for (index nth = 1; nth < cut.count; ++nth) parts[0].merge(parts[nth]);
    sums.set(row, parts[0], z.sink.lane(row));
  });
  return sums.result(z);
}

SOFTNORM_END
