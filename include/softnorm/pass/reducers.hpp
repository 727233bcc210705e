// What a pass can reduce its values to. Each row leaves a register of `partial` results, from which
// a later block of the row can go on. `finish` then combines the lanes of all the rows at once.
#pragma once

#include <softnorm/pass/sums.hpp>

SOFTNORM_BEGIN_DETAIL

struct no_reduction {
  struct partial {};

  static SOFTNORM_INLINE partial empty() { return {}; }
  SOFTNORM_INLINE explicit no_reduction(partial /*earlier*/) {}
  template <class Step, class Values>
  SOFTNORM_INLINE void add(Step /*step*/, const Values& /*values*/) {}
  static SOFTNORM_INLINE partial result() { return {}; }
  static SOFTNORM_INLINE partial merge(partial /*a*/, partial /*b*/) { return {}; }
  static SOFTNORM_INLINE void finish(partial_rows<partial> /*rows*/, index /*height*/) {}
};

// The largest value: NaN if any is, and -inf of none.
template <class T>
class maximum {
 public:
  using partial = vec<T>;

  static SOFTNORM_INLINE partial empty() { return -infinity<T>; }
  SOFTNORM_INLINE explicit maximum(partial earlier) : max_(earlier) {}

  SOFTNORM_INLINE void add(four_registers /*step*/, const four<vec<T>>& v) {
    max_ = at_least(max_, at_least(at_least(v.a, v.b), at_least(v.c, v.d)));
    nan_ = nan_ | (either_nan(v.a, v.b) | either_nan(v.c, v.d));
  }

  SOFTNORM_INLINE void add(one_register /*step*/, vec<T> v) {
    max_ = at_least(max_, v);
    nan_ = nan_ | either_nan(v, v);
  }

  SOFTNORM_INLINE void add(first_lanes step, vec<T> v) {
    add(one_register{}, select(vec<T>::first(step.count), v, -infinity<T>));
  }

  SOFTNORM_INLINE partial result() const { return nan_where(nan_, max_); }

  static SOFTNORM_INLINE partial merge(partial a, partial b) {
    return nan_where(either_nan(a, b), at_least(a, b));
  }

  static SOFTNORM_INLINE vec<T> finish(partial_rows<partial> rows, index height) {
    return finish_lanes<maximum>(rows, height);
  }

 private:
  vec<T> max_;
  mask<T> nan_ = vec<T>(0) < T{0};
};

template <class Reducer>
inline constexpr bool is_maximum = false;
template <class T>
inline constexpr bool is_maximum<maximum<T>> = true;

// Two reductions in one pass, of a pair of values or of the same one.
template <class First, class Second = First>
class both {
 public:
  using partial = pair<typename First::partial, typename Second::partial>;

  static SOFTNORM_INLINE partial empty() { return {First::empty(), Second::empty()}; }
  SOFTNORM_INLINE explicit both(const partial& earlier)
      : first_(earlier.first), second_(earlier.second) {}

  template <class Step, class Values>
  SOFTNORM_INLINE void add(Step step, const Values& v) {
    first_.add(step, v);
    second_.add(step, v);
  }

  template <class Step, class A, class B>
  SOFTNORM_INLINE void add(Step step, const pair<A, B>& v) {
    first_.add(step, v.first);
    second_.add(step, v.second);
  }

  template <class A, class B>
  SOFTNORM_INLINE void add(four_registers step, const four<pair<A, B>>& v) {
    first_.add(step, four<A>{v.a.first, v.b.first, v.c.first, v.d.first});
    second_.add(step, four<B>{v.a.second, v.b.second, v.c.second, v.d.second});
  }

  SOFTNORM_INLINE partial result() const { return {first_.result(), second_.result()}; }

  static SOFTNORM_INLINE partial merge(const partial& a, const partial& b) {
    return {First::merge(a.first, b.first), Second::merge(a.second, b.second)};
  }

  static SOFTNORM_INLINE auto finish(partial_rows<partial> rows, index height) {
    const auto first = First::finish({&rows.first->first, rows.apart}, height);
    const auto second = Second::finish({&rows.first->second, rows.apart}, height);
    return pair<bare<decltype(first)>, bare<decltype(second)>>{first, second};
  }

 private:
  First first_;
  Second second_;
};

// Room for the partial results of a tile, each that of no values to start with.
template <class Reducer, class T>
struct partial_results {
  typename Reducer::partial rows[vec<T>::size];

  SOFTNORM_INLINE explicit partial_results(index height) {
    rows[0] = Reducer::empty();
    if (height > 1)
      unroll<vec<T>::size>([this](index row) SOFTNORM_LAMBDA { rows[row] = Reducer::empty(); });
  }

  SOFTNORM_INLINE auto finish(index height) const { return Reducer::finish({rows}, height); }
};

SOFTNORM_END
