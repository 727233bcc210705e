// Weights that are non-negative terms over their sum.
#pragma once

#include <softnorm/stats/score_call.hpp>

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

  // The same for a register with a term of each row.
  SOFTNORM_INLINE auto for_lanes() const {
    return [*this, divides = lanes_of<T>(divided_rows_)](vec<T> terms) SOFTNORM_LAMBDA {
      const vec<T> normal = zero_where(terms < least_, terms);
      return select(divides, normal / sum_, normal * sum_);
    };
  }

 private:
  SOFTNORM_INLINE normalizer(bool divides, T by, T least)
      : sum_(by), least_(least), divided_rows_(divides) {}

  vec<T> sum_;  // or its reciprocal, in a row that is not divided
  vec<T> least_;
  row_set divided_rows_;
};

// Where terms wait for their sum: in y, where writing them overlaps with the arithmetic, or on the
// stack. It is absent for a long row of another type, whose terms are computed twice.
template <class T>
SOFTNORM_INLINE tile_memory room_for_terms(const tile_memory& y, const tile<T>& shape) {
  return y.needs == in_place || (y.needs == streamed && !shape.scratch.present()) ? y.cached()
                                                                                  : shape.scratch;
}

template <class T>
SOFTNORM_NOINLINE void write_quotients(const tile_memory& y, const source<T>& terms,
                                       const wide<T>& sum) {
  map(terms.data == y.data ? y.cached() : y,
      normalizer<T>(at_least(sum, double{smallest_normal<T>})), terms);
}

template <class T>
SOFTNORM_INLINE void write_quotients(const direct_rows<T>& y, const direct_source<T>& terms,
                                     const wide<T>& sum) {
  map(y, normalizer<T>(sum), terms);
}

template <class T>
SOFTNORM_INLINE void write_quotients(const across_rows<T>& y, const across_source<T>& terms,
                                     const wide<T>& sum) {
  map(y, normalizer<T>(sum).for_lanes(), terms);
}

// Returns use(terms, their sum) for the terms f(arguments...), which wait in `room`. If that is
// absent they are computed again when they are read.
template <class T, class Use, class Function, class... More>
SOFTNORM_INLINE auto with_terms(const tile_memory& room, const Use& use, const Function& f,
                                const source<T>& z, const More&... more) {
  constexpr bool is_compact = std::is_base_of_v<compact_loop, Function>;
  using reducer = std::conditional_t<is_compact, sum<T, 0>, late_sum<T>>;
  if (room.present()) return use(source<T>(z.shape, room), map_fold<reducer>(room, f, z, more...));
  const auto terms = derive<std::conditional_t<is_compact, reducer, no_reduction>>(f, z, more...);
  return use(terms, fold<once_stored<reducer>>(unchanged, terms));
}

template <class T, class Rows, class Use, class Function>
SOFTNORM_INLINE auto with_terms(const Rows& room, const Use& use, const Function& f,
                                const direct_source<T, Rows>& z) {
  return use(direct_source<T, Rows>(z.shape, room), map_fold<sum<T>>(room, f, z));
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
    normalize(y, compact([](vec<T> v, vec<T> top) { return indicator(v == top); }), z, max);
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
