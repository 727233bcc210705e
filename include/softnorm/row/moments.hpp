// The mean and variance of any finite values, without cancellation, overflow or underflow.
#pragma once

#include <softnorm/row/factor.hpp>
#include <softnorm/row/passes.hpp>

SOFTNORM_BEGIN_DETAIL

// The sums that a pass takes are those of d = x * scale - pivot, and of d^2.
template <class T>
struct frame {
  T scale = 1;  // a power of two
  T pivot = 0;

  SOFTNORM_INLINE auto deviation() const {
    return [by = vec<T>(scale), minus = vec<T>(-pivot)](vec<T> x) { return fma(x, by, minus); };
  }
};

// y = (x * scale - pivot) * factor + shift. The pivot is the mean as nearly as matters, and the
// shift holds the remainder.
template <class T>
struct standardizer {
  frame<T> about;
  T factor;
  T shift;

  SOFTNORM_INLINE auto function() const {
    return [d = about.deviation(), by = vec<T>(factor), on = vec<T>(shift)](vec<T> x) {
      return fma(d(x), by, on);
    };
  }
};

template <class T>
struct moments {
  frame<T> about;
  double offset = 0;    // the mean of d; 0 if the values are not to be centred
  double variance = 0;  // the mean of (d - offset)^2; NaN if a value is not finite

  // A variance below this may have lost squares to underflow.
  static constexpr double least_sound = is_float<T> ? 0x1p-100 : 0x1p-900;

  static SOFTNORM_INLINE moments from(frame<T> about, const pair<total>& sums, double count) {
    const auto found =
        offset_and_variance<typename vec<T>::wide>(double{sums.first}, double{sums.second}, count);
    return {about, found.first.front(), found.second.front()};
  }

  // For a register of rows at once.
  template <class Wide>
  static SOFTNORM_INLINE pair<Wide> offset_and_variance(Wide sums, Wide squares, double count) {
    // A double has no digits to spare for the rounding of 1 / count.
    const auto mean = [=](Wide sum) { return is_float<T> ? sum * (1 / count) : sum / count; };
    const Wide offset = mean(sums);
    return {offset, fma(-offset, offset, mean(squares))};
  }

  // True if nothing overflowed, and neither cancellation nor underflow shows beside `eps`.
  SOFTNORM_INLINE bool sound(double eps) const {
    return variance < infinity<double> && centred() && variance + eps >= least_sound;
  }

  SOFTNORM_INLINE bool centred() const { return offset == 0 || offset * offset < 0.25 * variance; }

  double mean() const { return (double{about.pivot} + offset) / double{about.scale}; }
  double deviation() const { return std::sqrt(variance) / double{about.scale}; }

  // The Euclidean norm of `count` centred values, in the frame.
  double norm(index count) const {
    return std::sqrt(variance) * std::sqrt(static_cast<double>(count));
  }

  // The same centre without the scale, for dividing by something other than the spread.
  moments unscaled() const {
    return {{1, about.pivot / about.scale}, offset / double{about.scale}, 0};
  }

  // sqrt(variance + eps), in the frame.
  SOFTNORM_INLINE double root(double eps) const {
    const double scale = about.scale;
    return root_of_sum(variance, scale == 1 ? eps : eps * scale * scale);
  }

  double inv_std(double eps) const {
    return variance == 0 ? 1 / std::sqrt(eps) : double{about.scale} / root(eps);
  }

  // Centres the values and divides them by `spread`, which is in the frame. A spread of 0 is that
  // of a constant row, and gives zeros.
  SOFTNORM_INLINE standardizer<T> dividing_by(double spread) const {
    const double factor = spread == 0 ? 0 : 1 / spread;
    // Shrinking as far as the squares need would flush small values; this keeps the factor normal.
    const double back = about.scale < 1 ? 0x1p-30 / double{about.scale} : 1;
    return {
        {static_cast<T>(double{about.scale} * back), static_cast<T>(double{about.pivot} * back)},
        static_cast<T>(lesser(factor / back, double{largest<T>})),
        static_cast<T>(offset == 0 ? -0.0 : -offset * factor)};
  }

  SOFTNORM_INLINE standardizer<T> standardize(double eps) const { return dividing_by(root(eps)); }
};

// Starts from `first`, and asks for the sums in other frames until they are sound.
template <class T>
SOFTNORM_NOINLINE moments<T> refine(moments<T> m, double count, double eps,
                                    function_ref<pair<total>(frame<T>)> sums_in) {
  constexpr T shrink = T(is_float<T> ? 0x1p-80 : 0x1p-560);
  constexpr T grow = T(is_float<T> ? 0x1p88 : 0x1p600);
  // At most one change of scale is needed, and each pivot is a precision's worth nearer the mean.
  for (int round = 0; round < 8 && !m.sound(eps); ++round) {
    frame<T> next = m.about;
    const auto mean = static_cast<T>(double{next.pivot} + m.offset);
    if (!is_finite(m.variance)) {
      if (next.scale != 1) break;
      next = {shrink, 0};
    } else if (m.variance + m.offset * m.offset + eps < moments<T>::least_sound &&
               next.scale == 1 && magnitude(mean) < 1) {
      next = {grow, mean * grow};
    } else if (!m.centred() && mean != next.pivot) {
      next.pivot = mean;
    } else {
      break;  // the pivot is the nearest T to the mean, so the offset is within one deviation
    }
    m = moments<T>::from(next, sums_in(next), count);
  }
  if (!is_finite(m.variance)) return {{}, not_a_number<double>, not_a_number<double>};
  m.variance = greater(m.variance, 0.0);
  return m;
}

// Most rows have a mean well within their deviation, and take one pass about 0.
template <class T>
moments<T> measure(double count, double eps, function_ref<pair<total>(frame<T>)> sums_in) {
  if (count == 0) return {};
  return refine(moments<T>::from({}, sums_in({}), count), count, eps, sums_in);
}

template <bool Centred, class T>
pair<total> sums_about(frame<T> about, const source<T>& x) {
  return fold<power_sums<T, Centred>>(about.deviation(), x);
}

// Without `Centred` the variance is the mean square.
template <bool Centred, class T>
moments<T> moments_of(const source<T>& x, double eps) {
  return measure<T>(static_cast<double>(x.size), eps,
                    [&](frame<T> about) { return sums_about<Centred>(about, x); });
}

// The moments of the `count` scores that are not -inf.
template <class T>
moments<T> live_moments_of(const source<T>& z, double count) {
  return measure<T>(count, 0, [&](frame<T> about) {
    const auto live = [d = about.deviation()](vec<T> v) {
      return zero_where(v == -infinity<T>, d(v));
    };
    return fold<power_sums<T, true>>(live, z);
  });
}

SOFTNORM_END
