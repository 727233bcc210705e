// The mean and variance of any finite values, without cancellation, overflow or underflow.
#pragma once

#include <softnorm/extended/extended_float.hpp>
#include <softnorm/pass/map_fold.hpp>

SOFTNORM_BEGIN_DETAIL

// The sums that a pass takes are those of d = x scale - pivot, and of d^2. Most rows have a mean
// well within their deviation and squares well within range, so d is x and one pass is enough.
template <class T>
struct scale_and_pivot {
  vec<T> scale = T{1};  // a power of two
  vec<T> pivot = T{0};
  bool is_identity = true;  // in every row
};

// The source of d, which is x itself where that will do.
template <class T>
class deviations : public source<T> {
 public:
  SOFTNORM_INLINE deviations(const source<T>& x, const scale_and_pivot<T>& about)
      : source<T>(x.shape, &make), x_(x), about_(about) {
    if (about.is_identity) this->lies_in(x);
  }

 private:
  static void make(const source<T>& self, const patch<T>& area, const tile_memory& to) {
    const auto& d = static_cast<const deviations&>(self);
    if (d.about_.is_identity) return d.x_.read(area, to);
    map_patch(area, to, times_plus, d.x_, d.about_.scale, -d.about_.pivot);
  }

  const source<T>& x_;
  const scale_and_pivot<T>& about_;
};

// sum / count. A double has no digits to spare for the rounding of 1 / count.
template <class T>
SOFTNORM_INLINE wide<T> mean_of(const wide<T>& sum, const wide<T>& count) {
  return is_float<T> ? sum * (wide<T>(1) / count) : sum / count;
}

// A variance below this may have lost squares to underflow.
template <class T>
inline constexpr double least_variance = is_float<T> ? 0x1p-100 : 0x1p-900;

// From this one on a factor could be subnormal. A short row's sums show it by no overflow.
template <class T>
inline constexpr double most_variance = is_float<T> ? 0x1p128 : infinity<double>;

// True where no square overflowed, and no underflow shows beside `eps`.
template <class T>
SOFTNORM_INLINE wide_mask<T> is_in_range(const wide<T>& variance, double eps) {
  const wide<T> spread = variance + eps;
  return ((is_float<T> ? variance : spread) < most_variance<T>)&(spread >= least_variance<T>);
}

// The largest mean, squared and in variances, at which the roundings of the sums do not show.
inline constexpr double usual_most_offset = 0.25;

// The mean of a short row is often half its deviation, but below a step of four registers the sums
// of floats round nothing.
template <class T>
SOFTNORM_INLINE double most_offset_in(index size) {
  return is_float<T> && size < 4 * vec<T>::size ? 1 : usual_most_offset;
}

template <class T>
SOFTNORM_INLINE wide_mask<T> is_near_zero(const wide<T>& mean, const wide<T>& variance,
                                          double most_offset) {
  return (mean == 0.0) | (mean * mean < variance * most_offset);
}

// -mean factor. Adding -0 changes no value, not even a zero's sign.
template <class T>
SOFTNORM_INLINE vec<T> centring_shift(const wide<T>& mean, const wide<T>& factor) {
  return select(mean == 0.0, -0.0, -mean * factor).rounded();
}

// y = d factor + shift. The pivot is the mean as nearly as matters, and the shift has the rest.
template <class T>
struct standardizer {
  scale_and_pivot<T> about;
  vec<T> factor;
  vec<T> shift;

  SOFTNORM_INLINE standardizer for_row(index row) const {
    return {{about.scale.lane(row), about.pivot.lane(row)}, factor.lane(row), shift.lane(row)};
  }

  template <class V>
  SOFTNORM_INLINE V operator()(const V& x) const {
    return fma(fma(x, about.scale, -about.pivot), factor, shift);
  }
};

template <class T>
struct moments {
  scale_and_pivot<T> about;
  wide<T> offset;       // the mean of d; 0 if the values are not to be centred
  wide<T> variance;     // the mean of (d - offset)^2; NaN if a value is not finite
  bool centred = true;  // if not, the offset is known to be 0
  double most_offset = usual_most_offset;

  // From the sums of d and of d^2 over `count` values, which is at least 1.
  SOFTNORM_INLINE void set(const pair<wide<T>>& sums, const wide<T>& count) {
    offset = centred ? mean_of(sums.first, count) : 0.0;
    variance = mean_of(sums.second, count);
    if (centred) variance = fma(-offset, offset, variance);
  }

  // In range, and no cancellation shows either.
  SOFTNORM_INLINE wide_mask<T> well_conditioned(double eps) const {
    return centred ? is_in_range(variance, eps) & is_centred() : is_in_range(variance, eps);
  }

  // Picks a better scale or pivot for each of `rows` that has one, and is true if any had. At most
  // one change of scale is needed, and each pivot is a precision's worth nearer the mean.
  SOFTNORM_COLD bool improve(row_set rows, double eps) {
    constexpr T shrink = T(is_float<T> ? 0x1p-80 : 0x1p-560);
    constexpr T grow = T(is_float<T> ? 0x1p88 : 0x1p600);
    const row_set near_pivot = is_centred().bits();
    bool changed = false;
    rows &= ~well_conditioned(eps).bits();
    for (index row = 0; row < vec<T>::size; ++row) {
      if (!has_row(rows, row)) continue;
      const T scale = about.scale.lane(row);
      const auto mean = static_cast<T>(double{about.pivot.lane(row)} + offset[row]);
      const double mean_square = variance[row] + offset[row] * offset[row];
      pair<T> next{scale, mean};
      if (!(magnitude(variance[row]) < most_variance<T>)) {
        if (scale != 1) continue;
        next = {shrink, 0};
      } else if (mean_square + eps < least_variance<T> && scale == 1 && magnitude(mean) < 1) {
        next = {grow, mean * grow};
      } else if (has_row(near_pivot, row) || mean == about.pivot.lane(row)) {
        continue;  // the pivot is the nearest T to the mean, so the offset is within one deviation
      }
      about.scale.set_lane(row, next.first);
      about.pivot.set_lane(row, next.second);
      changed = true;
    }
    about.is_identity = false;
    return changed;
  }

  // After the last improve().
  SOFTNORM_COLD void settle() {
    const wide_mask<T> finite = abs(variance) < infinity<double>;
    offset = select(finite, offset, not_a_number<double>);
    variance = select(finite, at_least(variance, 0), not_a_number<double>);
  }

  SOFTNORM_INLINE wide<T> mean() const { return (wide<T>(about.pivot) + offset) / about.scale; }
  SOFTNORM_INLINE wide<T> deviation() const { return sqrt(variance) / about.scale; }

  // sqrt(variance + eps), in the scale of d.
  SOFTNORM_INLINE wide<T> root(double eps) const {
    return SOFTNORM_UNLIKELY(!about.is_identity) ? rescaled_root(eps) : sqrt(variance + eps);
  }

  SOFTNORM_INLINE wide<T> inv_std(double eps) const {
    return select(variance == 0.0, 1 / std::sqrt(eps), wide<T>(about.scale) / root(eps));
  }

  // Drops the scale of the chosen rows and keeps their centre, for dividing by something other than
  // their spread.
  SOFTNORM_COLD void unscale(const wide_mask<T>& chosen) {
    const wide<T> by = select(chosen, about.scale, 1);
    about.scale = (wide<T>(about.scale) / by).rounded();
    about.pivot = (wide<T>(about.pivot) / by).rounded();
    offset = offset / by;
    variance = select(chosen, 0, variance);
  }

  // Makes `spread`, which is in the scale of d, at least `least`, which is in that of x. Returns
  // the rows that it raised.
  SOFTNORM_INLINE wide_mask<T> raise_to(double least, wide<T>& spread) {
    wide_mask<T> raised = spread < least;
    if (!about.is_identity) {
      const wide<T> scale = about.scale;
      raised =
          ((scale > 1.0) & (spread < scale * least)) | ((scale <= 1.0) & (spread / scale < least));
      unscale(least > 1 ? raised : raised & (scale < 1.0));  // or 1 / least could overflow
    }
    spread = select(raised, wide<T>(about.scale) * least, spread);
    return raised;
  }

  // Centres the values and divides them by `spread`, which is in the scale of d. A spread of 0 is
  // that of a constant row, and gives zeros.
  SOFTNORM_INLINE standardizer<T> dividing_by(const wide<T>& spread) const {
    wide<T> factor = select(spread == 0.0, 0, wide<T>(1) / spread);
    vec<T> shift = centred ? centring_shift(offset, factor) : T{-0.0};
    if (SOFTNORM_UNLIKELY(!about.is_identity)) return rescaled(factor, shift);
    return {about, at_most(factor.rounded(), largest<T>), shift};
  }

 private:
  SOFTNORM_INLINE wide_mask<T> is_centred() const {
    return is_near_zero(offset, variance, most_offset);
  }

  SOFTNORM_NOINLINE wide<T> rescaled_root(double eps) const {
    return root_of_sum<T>(variance, wide<T>(eps) * about.scale * about.scale);
  }

  // Shrinking as far as the squares need would flush small values; 2^-30 keeps the factor normal.
  SOFTNORM_NOINLINE standardizer<T> rescaled(const wide<T>& factor, vec<T> shift) const {
    const vec<T> back = select(about.scale < T{1}, T(0x1p-30) / about.scale, 1);
    return {{about.scale * back, about.pivot * back, false},
            at_most((factor / back).rounded(), largest<T>),
            shift};
  }
};

// The Euclidean norm of the values whose mean square `m` has, in their scale.
template <class T>
SOFTNORM_INLINE wide<T> euclidean_norm(const moments<T>& m, const tile<T>& shape) {
  return sqrt(m.variance) * std::sqrt(static_cast<double>(shape.width));
}

// Eight pivots reach any mean that a double can hold.
inline constexpr int most_refinements = 8;

template <class T>
using sums_about = function_ref<pair<wide<T>>(const scale_and_pivot<T>&)>;

template <class T>
SOFTNORM_NOINLINE moments<T> refined(const pair<wide<T>>& first, double most_offset, row_set rows,
                                     const wide<T>& count, double eps, sums_about<T> sums) {
  moments<T> m;
  m.most_offset = most_offset;
  m.set(first, count);
  for (int round = 0; round < most_refinements && m.improve(rows, eps); ++round)
    m.set(sums(m.about), count);
  m.settle();
  return m;
}

// The moments of `count` values in each row, given their sums about 0 and a way to take others.
template <class T, class Sums>
SOFTNORM_INLINE moments<T> measure(const tile<T>& shape, moments<T> m, const pair<wide<T>>& first,
                                   const wide<T>& count, double eps, const Sums& sums) {
  m.set(first, count);
  const row_set doubtful = shape.rows_where(~m.well_conditioned(eps));
  return SOFTNORM_UNLIKELY(doubtful != 0)
             ? refined<T>(first, m.most_offset, doubtful, count, eps, sums)
             : m;
}

// Widening only once in four steps would take the error of `layer_norm` to 4.7 epsilon.
template <class T, bool Centred>
using power_sums = std::conditional_t<Centred, both<sum<T>, sum_of_squares<T>>, sum_of_squares<T>>;

template <class T>
SOFTNORM_INLINE pair<wide<T>> with_sum(const wide<T>& squares) {
  return {0.0, squares};
}

template <class T>
SOFTNORM_INLINE const pair<wide<T>>& with_sum(const pair<wide<T>>& sums) {
  return sums;
}

template <bool Centred, class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN pair<wide<T>> sums_of(const source<T>& d) {
  return with_sum(fold<power_sums<T, Centred>>(hot(unchanged), d));
}

template <bool Centred, class T>
SOFTNORM_INLINE pair<wide<T>> sums_in(const scale_and_pivot<T>& about, const source<T>& x) {
  return sums_of<Centred, T>(deviations<T>(x, about));
}

// How many values each row of a tile has, if they all have the same, and at least 1.
template <class T>
SOFTNORM_INLINE wide<T> count_in(const tile<T>& shape) {
  return static_cast<double>(at_least<index>(shape.span.size(), 1));
}

// From the `power_sums` of x. Without `Centred` the variance is the mean square.
template <bool Centred, class T>
SOFTNORM_INLINE moments<T> moments_from(const pair<wide<T>>& sums, const source<T>& x, double eps) {
  moments<T> m;
  m.centred = Centred;
  m.most_offset = most_offset_in<T>(x.shape.span.size());
  return measure<T>(x.shape, m, sums, count_in(x.shape), eps,
                    [&](const scale_and_pivot<T>& about) { return sums_in<Centred>(about, x); });
}

template <bool Centred, class T>
SOFTNORM_NOINLINE moments<T> moments_of(const source<T>& x, double eps) {
  return moments_from<Centred>(sums_of<Centred>(x), x, eps);
}

// For any sums(scale and pivot) of `count` values, which may be 0.
template <class T, class Sums>
SOFTNORM_INLINE moments<T> moments_by(const tile<T>& shape, const wide<T>& count, double eps,
                                      const Sums& sums) {
  return measure<T>(shape, moments<T>(), sums(scale_and_pivot<T>{}), at_least(count, 1), eps, sums);
}

// The moments of the scores that are not -inf, and their number.
template <class T>
SOFTNORM_NOINLINE pair<moments<T>, wide<T>> live_moments_of(const source<T>& z) {
  const auto excluded_and_sums = [&](const scale_and_pivot<T>& about) SOFTNORM_NOINLINE {
    const auto live = [](vec<T> v, vec<T> scale, vec<T> minus_pivot) {
      const mask<T> excluded = v == -infinity<T>;
      return pair<vec<T>>{indicator(excluded), zero_where(excluded, fma(v, scale, minus_pivot))};
    };
    return fold<both<count<T>, power_sums<T, true>>>(live, z, about.scale, -about.pivot);
  };
  const auto first = excluded_and_sums({});
  const wide<T> number = z.shape.sizes() - first.first;
  const auto sums = [&](const scale_and_pivot<T>& about) {
    return about.is_identity ? first.second : excluded_and_sums(about).second;
  };
  return {moments_by(z.shape, number, 0, sums), number};
}

SOFTNORM_END
