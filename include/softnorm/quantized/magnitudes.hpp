// The largest magnitudes of blocks, from which their scales are computed.
#pragma once

#include <softnorm/pass/map_fold.hpp>

SOFTNORM_BEGIN_DETAIL

// Magnitudes are in the order of their bits, where a NaN comes last.
template <class T>
class largest_magnitude {
  using ordinals = vec<std::conditional_t<is_float<T>, std::int32_t, T>>;

 public:
  using partial = vec<T>;
  static SOFTNORM_INLINE partial empty() { return T{0}; }
  SOFTNORM_INLINE explicit largest_magnitude(partial earlier) : largest_(earlier) {}

  SOFTNORM_INLINE void add(four_registers /*step*/, const four<vec<T>>& v) {
    largest_ = merge(largest_, merge(merge(abs(v.a), abs(v.b)), merge(abs(v.c), abs(v.d))));
  }
  template <class Step>
  SOFTNORM_INLINE void add(Step /*step*/, vec<T> v) {
    largest_ = merge(largest_, abs(v));
  }
  SOFTNORM_INLINE partial result() const { return largest_; }

  static SOFTNORM_INLINE partial merge(partial a, partial b) {
    return vec<T>::from_bits(at_least(ordinals::from_bits(a), ordinals::from_bits(b)));
  }
  static SOFTNORM_INLINE vec<T> finish(partial_rows<partial> rows, index height) {
    return finish_lanes<largest_magnitude>(rows, height);
  }

 private:
  vec<T> largest_;
};

// The largest magnitude in each of `count` adjacent blocks, a lane for each. NaN if a value is.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN vec<T> largest_magnitudes(T* values, index count, index size) {
  tile<T> blocks(count, size);
  return fold<largest_magnitude<T>>(unchanged, source<T>(blocks, memory_at(values, size)));
}

// The largest magnitudes of some blocks, a lane for each.
template <class T>
struct block_reach {
  vec<T> of_all;
  vec<T> of_live;  // without -inf, which stands for an excluded position

  SOFTNORM_INLINE void merge(const block_reach& other) {
    of_all = largest_magnitude<T>::merge(of_all, other.of_all);
    of_live = largest_magnitude<T>::merge(of_live, other.of_live);
  }
};

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN vec<T> largest_live_magnitudes(T* values, index count,
                                                                  index size) {
  tile<T> blocks(count, size);
  return fold<largest_magnitude<T>>([](vec<T> v) { return zero_where(v == -infinity<T>, v); },
                                    source<T>(blocks, memory_at(values, size)));
}

template <class T>
SOFTNORM_INLINE block_reach<T> reach_of(T* values, index count, index size) {
  const vec<T> all = largest_magnitudes(values, count, size);
  const bool has_infinity = any((all == infinity<T>)&vec<T>::first(count));
  return {all, has_infinity ? largest_live_magnitudes(values, count, size) : all};
}

// largest_magnitudes() for a register's worth of Q8_0 blocks, unrolled.
template <class T>
SOFTNORM_INLINE vec<T> largest_in_q8_0(const T* values) {
  using reducer = largest_magnitude<T>;
  vec<T> blocks[vec<T>::size];
  unroll<vec<T>::size>([&](index nth) SOFTNORM_LAMBDA {
    const T* block = values + nth * q8_0_values;
    blocks[nth] = abs(vec<T>::load(block));
    unroll<q8_0_values / vec<T>::size - 1>([&](index i) SOFTNORM_LAMBDA {
      blocks[nth] = reducer::merge(blocks[nth], abs(vec<T>::load(block + (i + 1) * vec<T>::size)));
    });
  });
  return merge_rows<reducer, vec<T>::size>(partial_rows<vec<T>>{blocks}, 0);
}

SOFTNORM_END
