// Scaling rows to unit length, in the compute type or in double words.
#pragma once

#include <softnorm/math/double_word.hpp>
#include <softnorm/moments/moments.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct unit_scaling {
  vec<T> scale;
  vec<T> factor;

  static SOFTNORM_INLINE unit_scaling of(const moments<T>& m, const tile<T>& shape) {
    const standardizer<T> s = m.dividing_by(euclidean_norm(m, shape));
    return {s.about.scale, s.factor};
  }
  static SOFTNORM_NOINLINE unit_scaling of(const source<T>& x) {
    return of(moments_of<false>(x, 0), x.shape);
  }

  SOFTNORM_INLINE unit_scaling for_row(index row) const {
    return {scale.lane(row), factor.lane(row)};
  }
  template <class V>
  SOFTNORM_INLINE V operator()(const V& v) const {
    return v * scale * factor;
  }
};

// A register of T, with about 104 bits in each lane.
template <class T>
using precise = double_word<T, wide<T>>;

// The reducer that adds such registers. The lanes past a row's end must be 0.
template <class T>
class precise_sum {
 public:
  using partial = double_word<T>;

  static SOFTNORM_INLINE partial empty() { return {0.0}; }
  SOFTNORM_INLINE explicit precise_sum(const partial& earlier) : total_(earlier) {}

  template <class Step>
  SOFTNORM_INLINE void add(Step /*step*/, const precise<T>& v) {
    total_ = total_ + partial{v.high.low, v.low.low};
    if (is_float<T>) total_ = total_ + partial{v.high.high, v.low.high};
  }

  SOFTNORM_INLINE partial result() const { return total_; }
  static SOFTNORM_INLINE partial merge(const partial& a, const partial& b) { return a + b; }

  static SOFTNORM_NOINLINE SOFTNORM_FLATTEN precise<T> finish(partial_rows<partial> rows,
                                                              index height) {
    constexpr index lanes = partial::lanes::size;
    const partial low = height == 1 ? merge_lanes<precise_sum, lanes / 2>(rows[0])
                                    : merge_rows<precise_sum, lanes>(rows, 0);
    const partial high =
        is_float<T> && height > lanes ? merge_rows<precise_sum, lanes>(rows, lanes) : low;
    return {{low.high, high.high}, {low.low, high.low}};
  }

 private:
  partial total_;
};

template <class T>
struct precise_unit_scaling {
  wide<T> scale;
  precise<T> factor;

  SOFTNORM_INLINE explicit precise_unit_scaling(const unit_scaling<T>& rough)
      : scale(rough.scale), factor{rough.factor} {}

  // Takes the sum of the squares that it gave so far, which is near 1 but for a row of zeros.
  SOFTNORM_NOINLINE void refine(const precise<T>& squares) {
    factor = factor * precise<T>{at_least(squares.high, 0.5), squares.low}.inverse_root();
  }

  SOFTNORM_INLINE precise_unit_scaling for_row(index row) const {
    precise_unit_scaling one = *this;
    one.scale = scale[row];
    one.factor = {factor.high[row], factor.low[row]};
    return one;
  }
  SOFTNORM_INLINE precise<T> operator()(const precise<T>& v) const {
    return v.scaled(scale) * factor;
  }

  static SOFTNORM_NOINLINE precise_unit_scaling of(const source<T>& x) {
    const auto square = [](vec<T> v, const precise_unit_scaling& unit) {
      return unit({v}).squared();
    };
    precise_unit_scaling found(unit_scaling<T>::of(x));
    found.refine(fold<precise_sum<T>>(compact(square), x, found));
    return found;
  }
};

SOFTNORM_END
