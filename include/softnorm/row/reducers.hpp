// What a loop can reduce its values to. A reducer takes four registers at once or one, masks the
// lanes past a row's end, gives a result, and merges the results of two segments.
#pragma once

#include <softnorm/simd/simd.hpp>

SOFTNORM_BEGIN_DETAIL

// Adds `term` to `high`, and what that rounds away to `low` (Knuth's two-sum).
template <class Number>
SOFTNORM_INLINE void add_exactly(Number& high, Number& low, Number term) {
  const Number sum = high + term;
  const Number taken = sum - high;
  low = low + ((high - (sum - taken)) + (term - taken));
  high = sum;
}

// A sum that does not drift, however many terms it has.
struct total {
  double high = 0;
  double low = 0;

  operator double() const { return low != 0 && is_finite(high) ? high + low : high; }

  total operator+(const total& other) const {
    total sum{high, low + other.low};
    add_exactly(sum.high, sum.low, other.high);
    return sum;
  }
};

struct no_reduction {
  struct result_type {};

  template <class... Values>
  SOFTNORM_INLINE void add(const Values&... /*values*/) {}
  template <class Value>
  SOFTNORM_INLINE void add_first(const Value& /*value*/, index /*count*/) {}
  static result_type result() { return {}; }
  static result_type merge(const result_type& a, const result_type& /*b*/) { return a; }
};

struct addition_of_values {
  template <class Value>
  SOFTNORM_INLINE Value operator()(Value a, Value b) const {
    return a + b;
  }
};
inline constexpr addition_of_values plus;

// No term meets more than three roundings in T: floats then go into doubles, and doubles into
// a compensated pair.
template <class T>
class sum {
 public:
  using result_type = total;

  SOFTNORM_INLINE void add(vec<T> a, vec<T> b, vec<T> c, vec<T> d) { absorb((a + b) + (c + d)); }

  // Only for the last, incomplete group of four.
  SOFTNORM_INLINE void add(vec<T> a) { pending_ = pending_ + a; }
  SOFTNORM_INLINE void add_first(vec<T> a, index count) {
    add(zero_unless(vec<T>::first(count), a));
  }

  SOFTNORM_INLINE void absorb(vec<T> partial) {
    if constexpr (is_float<T>) {
      const auto halves = widen(partial);
      first_ = first_ + halves.first;
      second_ = second_ + halves.second;
    } else {
      add_exactly(first_, second_, partial);
    }
  }

  // Multiplies each lane's sum by a power of two.
  SOFTNORM_INLINE void multiply(vec<T> factor) {
    pending_ = pending_ * factor;
    if constexpr (is_float<T>) {
      first_ = first_ * widen(factor).first;
      second_ = second_ * widen(factor).second;
    } else {
      first_ = first_ * factor;
      second_ = second_ * factor;
    }
  }

  SOFTNORM_INLINE total result() const {
    sum all = *this;
    all.absorb(pending_);
    if constexpr (is_float<T>) {
      return {fold_lanes(all.first_ + all.second_, plus).front(), 0};
    } else {
      double high[wide::size];
      double low[wide::size];
      all.first_.store(high);
      all.second_.store(low);
      total lanes;
      for (index lane = 0; lane < wide::size; ++lane) lanes = lanes + total{high[lane], low[lane]};
      return lanes;
    }
  }

  // The sum within each lane.
  SOFTNORM_INLINE vec<T> lanes() const {
    sum all = *this;
    all.absorb(pending_);
    if constexpr (is_float<T>) {
      return narrow(all.first_, all.second_);
    } else {
      return all.first_ + all.second_;
    }
  }

  static total merge(const total& a, const total& b) { return a + b; }

 private:
  using wide = typename vec<T>::wide;

  vec<T> pending_ = T{0};
  wide first_ = 0.0;   // the low lanes of floats, or the high part of doubles
  wide second_ = 0.0;  // the high lanes, or the low part
};

// A sum in which no term is rounded to T, for terms that may cancel.
template <class T>
struct exact_sum : sum<T> {
  template <class... Terms>
  SOFTNORM_INLINE void add(Terms... terms) {
    (this->absorb(terms), ...);
  }
  SOFTNORM_INLINE void add_first(vec<T> a, index count) {
    add(zero_unless(vec<T>::first(count), a));
  }
};

// A count of indicators in T, for short rows alone: a float stops counting at 2^24.
template <class T>
class tally {
 public:
  using result_type = total;

  SOFTNORM_INLINE void add(vec<T> a, vec<T> b, vec<T> c, vec<T> d) { add((a + b) + (c + d)); }
  SOFTNORM_INLINE void add(vec<T> a) { counts_ = counts_ + a; }
  SOFTNORM_INLINE void add_first(vec<T> a, index count) {
    add(zero_unless(vec<T>::first(count), a));
  }

  SOFTNORM_INLINE total result() const {
    SOFTNORM_ASSERT(!any(counts_ > T(0x1p20)));
    return {fold_lanes(counts_, plus).front(), 0};
  }
  SOFTNORM_INLINE vec<T> lanes() const { return counts_; }
  static total merge(const total& a, const total& b) { return a + b; }

 private:
  vec<T> counts_ = T{0};
};

// The largest value, and -inf of none. With `KeepsNan` it is NaN if any is; without, a NaN makes
// it meaningless.
template <class T, bool KeepsNan = true>
class greatest {
 public:
  using result_type = T;

  SOFTNORM_INLINE void add(vec<T> a, vec<T> b, vec<T> c, vec<T> d) {
    top_ = at_least(top_, at_least(at_least(a, b), at_least(c, d)));
    if constexpr (KeepsNan) nan_ = nan_ | (either_nan(a, b) | either_nan(c, d));
  }

  SOFTNORM_INLINE void add(vec<T> a) {
    top_ = at_least(top_, a);
    if constexpr (KeepsNan) nan_ = nan_ | either_nan(a, a);
  }

  SOFTNORM_INLINE void add_first(vec<T> a, index count) {
    add(select(vec<T>::first(count), a, -infinity<T>));
  }

  SOFTNORM_INLINE T result() const {
    if (KeepsNan && any(nan_)) return not_a_number<T>;
    return fold_lanes(top_, [](vec<T> a, vec<T> b) { return at_least(a, b); }).front();
  }

  SOFTNORM_INLINE vec<T> lanes() const {
    return KeepsNan ? select(nan_, not_a_number<T>, top_) : top_;
  }

  static T merge(const T& a, const T& b) { return is_nan(b) ? b : greater(a, b); }

 private:
  vec<T> top_ = -infinity<T>;
  mask<T> nan_ = vec<T>(0) < T{0};
};

// Two reductions in one pass, over pairs of values.
template <class First, class Second = First>
struct both {
  using result_type = pair<typename First::result_type, typename Second::result_type>;

  First first;
  Second second;

  template <class... Pairs>
  SOFTNORM_INLINE void add(const Pairs&... values) {
    first.add(values.first...);
    second.add(values.second...);
  }

  template <class Pair>
  SOFTNORM_INLINE void add_first(const Pair& values, index count) {
    first.add_first(values.first, count);
    second.add_first(values.second, count);
  }

  SOFTNORM_INLINE result_type result() const { return {first.result(), second.result()}; }

  static result_type merge(const result_type& a, const result_type& b) {
    return {First::merge(a.first, b.first), Second::merge(a.second, b.second)};
  }
};

// The sum of the squares, and with `Linear` that of the values first. There is so little else to
// do here that widening would dominate, so squares alone are widened once in four groups. A centred
// norm has no room for that in its bound: it would reach 4.7 epsilon.
template <class T, bool Linear>
class power_sums {
 public:
  using result_type = pair<total>;

  SOFTNORM_INLINE void add(vec<T> a, vec<T> b, vec<T> c, vec<T> d) {
    const vec<T> squares = fma(a, a, b * b) + fma(c, c, d * d);
    if constexpr (Linear) {
      values_.add(a, b, c, d);
      squares_.absorb(squares);
    } else {
      recent_squares_ = recent_squares_ + squares;
      if (++groups_ % 4 != 0) return;
      squares_.absorb(recent_squares_);
      recent_squares_ = T{0};
    }
  }

  SOFTNORM_INLINE void add(vec<T> a) {
    if constexpr (Linear) values_.add(a);
    recent_squares_ = fma(a, a, recent_squares_);
  }

  SOFTNORM_INLINE void add_first(vec<T> a, index count) {
    add(zero_unless(vec<T>::first(count), a));
  }

  SOFTNORM_INLINE result_type result() const {
    return {Linear ? values_.result() : total{}, with(squares_, recent_squares_).result()};
  }

  SOFTNORM_INLINE pair<vec<T>> lanes() const {
    return {values_.lanes(), with(squares_, recent_squares_).lanes()};
  }

  static result_type merge(const result_type& a, const result_type& b) {
    return both<sum<T>>::merge(a, b);
  }

 private:
  static SOFTNORM_INLINE sum<T> with(sum<T> earlier, vec<T> recent) {
    earlier.add(recent);
    return earlier;
  }

  sum<T> values_;
  sum<T> squares_;
  vec<T> recent_squares_ = T{0};
  unsigned groups_ = 0;
};

SOFTNORM_END
