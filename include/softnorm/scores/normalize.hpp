// Weights that are non-negative terms over their sum.
#pragma once

#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

// Divides terms by their row's sum. What would be subnormal becomes +0 before the multiplication,
// which some CPUs would otherwise take a hundred cycles over.
template <class T>
class normalizer {
 public:
  // A sum that is exactly a T is usually that of one term or of a few ties. Dividing by it then
  // gives exactly 1 or 0.5, which multiplying by its reciprocal may not.
  SOFTNORM_INLINE explicit normalizer(const wide<T>& sum) : normalizer(sum.rounded()) {
    if constexpr (is_float<T>) {
      wide_mask<T> exact = wide<T>(sum_) == sum;
      sum_ = select(exact, sum, wide<T>(1) / sum).rounded();
      divided_rows_ = exact.bits();
    }
  }

  // `least_` is a little under the smallest normal result, so that rounding never zeroes one.
  SOFTNORM_INLINE explicit normalizer(vec<T> sum)
      : sum_(sum), least_(sum * T(0.99) * smallest_normal<T>), divided_rows_(~0U) {}

  SOFTNORM_INLINE normalizer for_row(index row) const {
    return {has_row(divided_rows_, row), sum_.lane(row), least_.lane(row)};
  }

  // Only after for_row().
  template <class V>
  SOFTNORM_INLINE V operator()(const V& terms) const {
    const V normal = zero_where(terms < least_, terms);
    return is_float<T> && divided_rows_ == 0 ? normal * sum_ : normal / sum_;
  }

 private:
  SOFTNORM_INLINE normalizer(bool divides, T by, T least)
      : sum_(by), least_(least), divided_rows_(divides) {}

  vec<T> sum_;  // or its reciprocal, in a row that is not divided
  vec<T> least_;
  row_set divided_rows_;
};

// Where terms wait for their sum: in y, where writing them overlaps with the arithmetic, or on the
// stack. It is absent for a long row of another type, whose terms are computed twice. In a row
// shorter than a register a masked load would wait for the last row's masked store.
template <class T>
SOFTNORM_INLINE const tile_memory& room_for_terms(const tile_memory& y, const tile<T>& shape) {
  const bool fits_y = y.is_plain() && shape.width >= vec<T>::size;
  return fits_y || (y.cached().is_plain() && !shape.scratch.present()) ? y : shape.scratch;
}

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_quotients(const tile_memory& y,
                                                        const source<T>& terms,
                                                        const wide<T>& sum) {
  map(terms.data == y.data ? y.cached() : y,
      hot(normalizer<T>(at_least(sum, double{smallest_normal<T>}))), terms);
}

// Returns use(terms, their sum) for the terms f(arguments...), which wait in `room`. If that is
// absent they are computed again when they are read.
template <class T, class Use, class Function, class... More>
SOFTNORM_INLINE auto with_terms(const tile_memory& room, const Use& use, const Function& f,
                                const source<T>& z, const More&... more) {
  if (room.present()) return use(source<T>(z.shape, room.cached()), map_sum(room, f, z, more...));
  const auto terms = derive(f, z, more...);
  return use(terms, sum_of(terms));
}

// Writes f / (sum f + extra) of the arguments, and returns that sum. A sum of 0 gives zeros.
template <class T, class Function, class... More>
SOFTNORM_INLINE wide<T> write_normalized(const tile_memory& y, const wide<T>& extra,
                                         const Function& f, const source<T>& z,
                                         const More&... more) {
  const auto divide = [&](const source<T>& terms, const wide<T>& sum) SOFTNORM_LAMBDA {
    write_quotients(y, terms, sum + extra);
    return sum + extra;
  };
  return with_terms(room_for_terms(y, z.shape), divide, f, z, more...);
}

template <class T, class Function, class... More>
SOFTNORM_INLINE void normalize(const tile_memory& y, const Function& f, const source<T>& z,
                               const More&... more) {
  write_normalized(y, wide<T>(0), f, z, more...);
}

// In `rows`, which it drops, the scores that equal `max` share the mass.
template <class T>
SOFTNORM_NOINLINE void share_among_equals(score_tile<T>& z, const tile_memory& y, row_set rows,
                                          vec<T> max) {
  z.shape.with_only(rows, [&] {
    normalize(y, compact([](vec<T> v, vec<T> row_max) { return indicator(v == row_max); }), z, max);
  });
  z.shape.drop(rows);
}

// Each row's max, for weights that sum to 1 but do not ignore a shift. It writes and drops the rows
// with a NaN or nothing live, and those with scores of +inf, which share the mass.
template <class T>
vec<T> max_of_finite_rows(score_tile<T>& z, const tile_memory& y) {
  const vec<T> max = z.max_of_live_rows();
  const row_set infinite = z.shape.rows_where(max == infinity<T>);
  if (infinite != 0) share_among_equals(z, y, infinite, max);
  return max;
}

SOFTNORM_END
