// The reducers that add. reducers.hpp says what a reducer is.
#pragma once

#include <softnorm/pass/partials.hpp>
#include <softnorm/tile/steps.hpp>

SOFTNORM_BEGIN_DETAIL

// The wide end of every sum: floats go into doubles, and doubles into a compensated pair.
template <class T>
class wide_sum {
  using doubles = typename vec<T>::doubles;

 public:
  using partial = std::conditional_t<is_float<T>, doubles, compensated_sum<doubles>>;

  static SOFTNORM_INLINE partial empty() {
    if constexpr (is_float<T>) {
      return 0.0;
    } else {
      return {0.0, 0.0};
    }
  }

  static SOFTNORM_INLINE void absorb(partial& sum, vec<T> terms) {
    if constexpr (is_float<T>) {
      sum = sum + (widen(terms).first + widen(terms).second);
    } else {
      add_exactly(sum.high, sum.low, terms);
    }
  }

  static SOFTNORM_INLINE partial merge(const partial& a, const partial& b) { return a + b; }

  static SOFTNORM_INLINE wide<T> finish(partial_rows<partial> rows, index height) {
    if (height > 1) return finish_rows(rows);
    const doubles sum = value_of(merge_lanes<wide_sum, doubles::size / 2>(rows[0]));
    return {sum, sum};
  }

  static SOFTNORM_INLINE doubles value_of(const partial& sum) {
    if constexpr (is_float<T>) {
      return sum;
    } else {
      return select(abs(sum.high) < infinity<double>, sum.high + sum.low, sum.high);
    }
  }

 private:
  static wide<T> finish_rows(partial_rows<partial> rows) {
    const doubles low = value_of(merge_rows<wide_sum, doubles::size>(rows, 0));
    return {low,
            is_float<T> ? value_of(merge_rows<wide_sum, doubles::size>(rows, doubles::size)) : low};
  }
};

// The sum of the values, or of their squares. It is widened once in `Period` steps of four, so no
// term meets more than Period + 2 roundings in T. The last few registers are widened one by one,
// and with a period of 0 all are. A longer period than 1 starts anew in each block, so it is only
// for terms that add exactly.
template <class T, int Period = 1, bool Squares = false>
class sum : public wide_sum<T> {
 public:
  using typename wide_sum<T>::partial;

  SOFTNORM_INLINE explicit sum(const partial& earlier) : total_(earlier) {}

  SOFTNORM_INLINE void add(four_registers /*step*/, const four<vec<T>>& v) {
    if constexpr (Period == 0) {
      each([this](vec<T> terms) SOFTNORM_LAMBDA { return add(one_register{}, terms), 0; }, v);
    } else {
      const vec<T> terms =
          Squares ? fma(v.a, v.a, v.b * v.b) + fma(v.c, v.c, v.d * v.d) : (v.a + v.b) + (v.c + v.d);
      if constexpr (Period == 1) return this->absorb(total_, terms);
      recent_ = recent_ + terms;
      if (++steps_ != Period) return;
      steps_ = 0;
      this->absorb(total_, recent_);
      recent_ = T{0};
    }
  }

  SOFTNORM_INLINE void add(one_register /*step*/, vec<T> v) {
    if constexpr (Squares && is_float<T>) {
      const auto [low, high] = widen(v);  // whose squares are exact
      total_ = total_ + fma(low, low, high * high);
    } else {
      this->absorb(total_, Squares ? v * v : v);
    }
  }

  SOFTNORM_INLINE void add(first_lanes step, vec<T> v) {
    add(one_register{}, zero_unless(vec<T>::first(step.count), v));
  }

  // By a power of two that is the same in every lane.
  SOFTNORM_INLINE void multiply(vec<T> factor) {
    static_assert(Period == 1);
    if constexpr (is_float<T>) {
      total_ = total_ * widen(factor).first;
    } else {
      total_ = {total_.high * factor, total_.low * factor};
    }
  }

  SOFTNORM_INLINE partial result() const {
    partial all = total_;
    if (Period > 1 && steps_ != 0) this->absorb(all, recent_);
    return all;
  }

 private:
  partial total_;
  vec<T> recent_ = T{0};
  int steps_ = 0;
};

template <class T>
using sum_of_squares = sum<T, 1, true>;

// `sum` for terms that end a long chain, such as exponentials. It adds each step's after the next
// step's chain has begun, which saves a tenth and changes no bit.
template <class T>
class late_sum : public sum<T> {
 public:
  using sum<T>::add;

  SOFTNORM_INLINE explicit late_sum(const typename sum<T>::partial& earlier) : sum<T>(earlier) {}

  SOFTNORM_INLINE void add(four_registers step, const four<vec<T>>& v) {
    if (waits_) sum<T>::add(step, waiting_);
    waiting_ = v;
    waits_ = true;
  }

  SOFTNORM_INLINE auto result() const {
    sum<T> all = *this;
    if (waits_) all.add(four_registers{}, waiting_);
    return all.result();
  }

 private:
  four<vec<T>> waiting_ = T{0};
  bool waits_ = false;
};

// The largest of some terms that are not negative, and the sum of the others, which is NaN if a
// term is. Each lane holds back its own largest, so the small terms keep their digits.
template <class T>
class max_and_rest {
  using doubles = typename vec<T>::doubles;

 public:
  using partial = pair<vec<T>, typename sum<T>::partial>;
  static SOFTNORM_INLINE partial empty() { return {T{0}, sum<T>::empty()}; }

  SOFTNORM_INLINE explicit max_and_rest(const partial& earlier)
      : max_(earlier.first), rest_(earlier.second) {}

  SOFTNORM_INLINE void add(four_registers step, const four<vec<T>>& v) {
    rest_.add(step, four<vec<T>>{hold_back(v.a), hold_back(v.b), hold_back(v.c), hold_back(v.d)});
  }
  SOFTNORM_INLINE void add(one_register step, vec<T> v) { rest_.add(step, hold_back(v)); }
  SOFTNORM_INLINE void add(first_lanes step, vec<T> v) {
    add(one_register{}, zero_unless(vec<T>::first(step.count), v));
  }
  SOFTNORM_INLINE partial result() const { return {max_, rest_.result()}; }

  static SOFTNORM_INLINE partial merge(const partial& a, const partial& b) {
    max_and_rest all({a.first, a.second + b.second});
    all.add(one_register{}, b.first);
    return all.result();
  }

  // Of lanes or of rows, once they are wide.
  template <class Wide>
  static SOFTNORM_INLINE pair<Wide> merge(const pair<Wide>& a, const pair<Wide>& b) {
    return {at_least(a.first, b.first), (a.second + b.second) + at_most(b.first, a.first)};
  }

  static SOFTNORM_INLINE pair<wide<T>> finish(partial_rows<partial> rows, index height) {
    if (height > 1) return finish_rows(rows);
    const pair<doubles> row = merge_lanes<wide_lanes, doubles::size / 2>(widened(rows[0]));
    return {{row.first, row.first}, {row.second, row.second}};
  }

 private:
  struct wide_lanes {
    static SOFTNORM_INLINE pair<doubles> merge(const pair<doubles>& a, const pair<doubles>& b) {
      return max_and_rest::merge<doubles>(a, b);
    }
  };

  SOFTNORM_INLINE vec<T> hold_back(vec<T> terms) {
    const vec<T> lesser = at_most(terms, max_);
    max_ = at_least(max_, terms);
    return lesser;
  }

  static SOFTNORM_INLINE pair<doubles> widened(const partial& row) {
    const wide<T> maxima = row.first;
    pair<doubles> low{maxima.low, sum<T>::value_of(row.second)};
    if constexpr (!is_float<T>) return low;
    return {at_least(maxima.low, maxima.high), low.second + at_most(maxima.low, maxima.high)};
  }

  static pair<wide<T>> finish_rows(partial_rows<partial> rows) {
    pair<doubles> all[vec<T>::size];
    unroll<vec<T>::size>([&](index row) SOFTNORM_LAMBDA { all[row] = widened(rows[row]); });
    const partial_rows<pair<doubles>> each{all};
    const pair<doubles> low = merge_rows<wide_lanes, doubles::size>(each, 0);
    const pair<doubles> high =
        is_float<T> ? merge_rows<wide_lanes, doubles::size>(each, doubles::size) : low;
    return {{low.first, high.first}, {low.second, high.second}};
  }

  vec<T> max_;
  late_sum<T> rest_;
};

// Small integers add exactly, so a count of indicators seldom needs widening.
template <class T>
using count = sum<T, 64>;

template <class Reducer>
inline constexpr bool is_count = false;
template <class T>
inline constexpr bool is_count<count<T>> = true;

// How many of the masks' lanes are set, to T's precision. It takes one operation a register.
template <class T>
class rough_count {
 public:
  using partial = vec<T>;

  static SOFTNORM_INLINE partial empty() { return T{0}; }
  SOFTNORM_INLINE explicit rough_count(partial earlier) : earlier_(earlier) {}

  SOFTNORM_INLINE void add(four_registers /*step*/, const four<mask<T>>& m) {
    each([this](mask<T> one) SOFTNORM_LAMBDA { return add(one_register{}, one), 0; }, m);
  }
  SOFTNORM_INLINE void add(one_register /*step*/, mask<T> m) {
    counts_ = vec<T>::increment_where(m, counts_);
  }
  SOFTNORM_INLINE void add(first_lanes step, mask<T> m) {
    add(one_register{}, m & vec<T>::first(step.count));
  }

  SOFTNORM_INLINE partial result() const { return earlier_ + vec<T>::from_counts(counts_); }
  static SOFTNORM_INLINE partial merge(partial a, partial b) { return a + b; }
  static SOFTNORM_INLINE vec<T> finish(partial_rows<partial> rows, index height) {
    return finish_lanes<rough_count>(rows, height);
  }

 private:
  vec<T> earlier_;
  typename vec<T>::integers counts_ = 0U;
};

SOFTNORM_END
