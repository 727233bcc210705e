// Sums of exponentials, and the weights that come of them.
#pragma once

#include <softnorm/row/factor.hpp>
#include <softnorm/row/score_call.hpp>
#include <softnorm/row/selection.hpp>

SOFTNORM_BEGIN_DETAIL

// The longest row that is quicker to transpose than to reduce across its lanes.
template <class T>
inline constexpr index few_terms = 4 * vec<T>::size;

// Divides non-negative terms by their sum. What would be subnormal becomes +0 before the
// multiplication, which some CPUs would otherwise take a hundred cycles over.
template <class T>
class normalizer {
 public:
  normalizer() = default;

  // A sum that is exactly a T is usually that of one term or of a few ties; dividing then gives
  // exactly 1 or 0.5, as people expect. A few terms are divided too, as a strip does it.
  SOFTNORM_INLINE normalizer(double sum, index count)
      : divides_(count <= few_terms<T> || static_cast<double>(static_cast<T>(sum)) == sum),
        factor_(static_cast<T>(divides_ ? sum : 1 / sum)),
        least_(least_of(static_cast<T>(sum))) {}

  // With a sum for each lane.
  SOFTNORM_INLINE explicit normalizer(vec<T> sums)
      : divides_(true), factor_(sums), least_(least_of(sums)) {}

  SOFTNORM_INLINE vec<T> operator()(vec<T> term) const {
    term = zero_where(term < least_, term);
    return divides_ ? term / factor_ : term * factor_;
  }

 private:
  // A little under the smallest normal, so that rounding never zeroes a normal result.
  static SOFTNORM_INLINE vec<T> least_of(vec<T> sums) {
    return sums * T(0.99) * smallest_normal<T>;
  }

  bool divides_;
  vec<T> factor_;
  vec<T> least_;
};

// e^(z - top) for z <= top, exactly 1 at the top, without rounding the difference.
template <class T>
class relative_exp {
 public:
  SOFTNORM_INLINE explicit relative_exp(vec<T> top) : exp_(top), unit_(exp_(top)) {}
  SOFTNORM_INLINE vec<T> operator()(vec<T> z) const { return unit_(exp_(z)); }

 private:
  shifted_exp<T> exp_;
  normalizer<T> unit_;
};

// unit x e^(factor (z - top)) for z <= top and factor >= 0, and exactly `unit` at the top. The
// three roundings in the argument cost up to 3 |argument| ULP, which only small results have.
template <class T>
class tempered_exp {
 public:
  static constexpr double unit = 0x1p32;  // keeps each term that matters normal

  tempered_exp(T top, const wide_factor& factor)
      : tempered_exp(scaled_difference<T>(top, factor)) {}

  SOFTNORM_INLINE vec<T> argument(vec<T> z) const {
    return at_least(fma(z, power_, offset_) * factor_, floor);
  }

  SOFTNORM_INLINE vec<T> operator()(vec<T> z) const {
    if (flat_) return zero_where(is_excluded(z), vec<T>(T(unit)));
    const reduced_argument<T> parts(argument(z), unshifted<T> + 31);
    return parts.mantissa(2) * parts.power();
  }

 protected:
  static constexpr T floor = -(format<T>::exponent_bias + 31) * format<T>::ln2;  // gives +0

  explicit tempered_exp(const scaled_difference<T>& d)
      : power_(d.power),
        offset_(d.offset),
        factor_(static_cast<T>(d.rest)),
        flat_(factor_.front() == 0) {
    SOFTNORM_ASSERT(is_finite(d.offset) && d.rest >= 0);
  }

  vec<T> power_;
  vec<T> offset_;
  vec<T> factor_;
  bool flat_;
};

// The same with no rounding in the argument, at twice the cost. Many equal terms share their
// error, and through the sum 50,000 of them would put 17 ULP on the largest probability.
template <class T>
class exact_tempered_exp : tempered_exp<T> {
 public:
  exact_tempered_exp(T top, const wide_factor& factor)
      : exact_tempered_exp(scaled_difference<T>(top, factor)) {}

  SOFTNORM_INLINE vec<T> operator()(vec<T> z) const {
    if (this->flat_) return zero_where(is_excluded(z), vec<T>(T(this->unit)));
    vec<T> distance = z * this->power_;
    vec<T> lost = T{0};
    add_exactly(distance, lost, this->offset_);
    const vec<T> head = leading_half(distance);
    const vec<T> high = head * high_;
    const vec<T> low = fma(head, low_, ((distance - head) + lost) * this->factor_);
    const vec<T> argument = high + low;
    reduced_argument<T> parts(argument, unshifted<T> + 31);
    parts.rest = parts.rest + (low - (argument - high));
    return zero_unless(argument > this->floor, parts.mantissa(2) * parts.power());
  }

 private:
  explicit exact_tempered_exp(const scaled_difference<T>& d)
      : tempered_exp<T>(d),
        high_(leading_half(this->factor_)),
        low_(static_cast<T>((d.rest - double{high_.front()}) + d.rest_low)) {}

  // The product of two such halves is exact, without FMA too.
  static SOFTNORM_INLINE vec<T> leading_half(vec<T> v) {
    return vec<T>::from_bits(v.bits() & (~bits_of<T>{0} << (is_float<T> ? 12U : 27U)));
  }

  vec<T> high_;
  vec<T> low_;
};

// The sum of shifted_exp(reference) over some scores.
template <class T>
struct exp_sum {
  T top = -infinity<T>;        // the largest score; if it is not finite, the rest means nothing
  T reference = -infinity<T>;  // at most `slack` below the top
  total sum;

  // The reference follows the top only in steps of this size, so that the sum is seldom rescaled.
  static constexpr T slack = 8;

  shifted_exp<T> exp() const { return shifted_exp<T>(reference); }

  // What turns a sum about `from` into one about `to`: a power of two, unless they are large.
  static SOFTNORM_NOINLINE double factor(T from, T to) {
    if (from == -infinity<T>) return 0;
    return double{shifted_exp<T>(to)(from).front()} / double{shifted_exp<T>(from)(from).front()};
  }

  static exp_sum merge(const exp_sum& a, const exp_sum& b) {
    exp_sum both{greatest<T>::merge(a.top, b.top), greater(a.reference, b.reference), {}};
    if (!is_finite(both.top)) return both;
    const auto moved = [&](const exp_sum& part) {
      const double by = factor(part.reference, both.reference);
      return total{part.sum.high * by, part.sum.low * by};
    };
    both.sum = moved(a) + moved(b);
    return both;
  }

  SOFTNORM_NOINLINE exp_sum with_sink(T sink) const {
    if (sink == -infinity<T> || is_nan(top)) return *this;
    return merge(*this, {sink, sink, {double{shifted_exp<T>(sink)(sink).front()}, 0}});
  }

  // The sum of e^(z - top), which is at least 1.
  double relative() const { return sum / double{exp()(top).front()}; }

  SOFTNORM_NOINLINE double logsumexp() const {
    return is_finite(top) ? double{top} + std::log(relative()) : double{top};
  }
};

// The online algorithm (Milakov and Gimelshein, 2018) by blocks: one pass finds the top and the
// sum together, and rescales the sum when a block raises the top. Blocks also go to `best`.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN exp_sum<T> sum_online(const source<T>& z, index begin, index end,
                                                         shortlist<T>* best) {
  exp_sum<T> state;
  shifted_exp<T> exp(T{0});
  both<sum<T>, greatest<T, false>> running;
  const auto flush = [&] {
    state.sum = state.sum + running.first.result();
    running.first = {};
    if (is_nan(state.sum.high)) state.top = not_a_number<T>;
  };
  each_block(z, begin, end, [&](index at, const T* values, index count) {
    if (best != nullptr) best->consider(at, values, count);
    // Try the block with the reference as it is; only one that rises well above it is done again.
    for (bool raise = !is_finite(state.top);; raise = true) {
      if (raise) {
        const T top = reduce_arrays<greatest<T>>(count, no_writer<T>{}, unchanged, values).result();
        flush();
        state = exp_sum<T>::merge(state, {top, top, {}});
        if (!is_finite(state.top)) return !is_nan(state.top);  // a NaN may follow +inf
        exp = state.exp();
      }
      auto tried = running;
      const no_writer<T> ahead{lookahead<T>::of(values, z.direct != nullptr ? block_size<T> : 0)};
      run_loop(
          count, tried, ahead,
          [=](vec<T> v) {
            return pair<vec<T>>{exp(v), v};
          },
          values);
      if (raise || !any(~(tried.second.lanes() - state.reference <= exp_sum<T>::slack))) {
        running = tried;
        return true;
      }
    }
  });
  flush();
  state.top = greatest<T>::merge(state.top, running.second.result());
  return state;
}

// With a shortlist, which needs the blocks in order, the row is not split among threads.
template <class T>
exp_sum<T> sum_online(const source<T>& z, shortlist<T>* best = nullptr) {
  const auto part = [&](index begin, index end) { return sum_online(z, begin, end, best); };
  if (z.size <= task_elements) return part(0, z.size);
  return reduce_segments<exp_sum<T>>(z.size, best == nullptr ? z.threads : nullptr, part,
                                     exp_sum<T>::merge);
}

// The parts of ln sum e^z = top + ln(1 + rest). Keeping the top's own 1 out of the sum is what
// makes a log-probability near 0 accurate.
template <class T>
struct log_sum {
  using reducer = both<sum<T>>;

  T top;     // sink included
  T excess;  // ln(1 + rest)

  double logsumexp() const { return double{top} + double{excess}; }

  // The log-probability of z. The two terms have one sign, so nothing cancels.
  SOFTNORM_INLINE auto log_probability() const {
    return
        [first = vec<T>(top), second = vec<T>(excess)](vec<T> z) { return (z - first) - second; };
  }

  // The terms below the top, and 1 for each that equals it.
  static SOFTNORM_INLINE auto terms(vec<T> tops) {
    return [tops, exp = shifted_exp<T>(tops)](vec<T> z) {
      return pair<vec<T>>{zero_where(z == tops, exp(z)), indicator(z == tops)};
    };
  }

  template <class Terms>
  static SOFTNORM_INLINE pair<T> with_sink(pair<total> sums, const Terms& terms_of, T sink) {
    if (sink > -infinity<T>) {
      const pair<vec<T>> own = terms_of(sink);
      sums =
          reducer::merge(sums, {{double{own.first.front()}, 0}, {double{own.second.front()}, 0}});
    }
    return {static_cast<T>(sums.first), static_cast<T>(sums.second)};
  }

  static SOFTNORM_INLINE vec<T> excess_of(vec<T> tops, vec<T> below, vec<T> ties) {
    return log1p(below / shifted_exp<T>(tops)(tops) + (ties - T{1}));
  }
};

// `top` is the largest score of z.
template <class T>
log_sum<T> log_sum_of(const source<T>& z, T top, T sink = -infinity<T>) {
  top = greatest<T>::merge(top, sink);
  if (!is_finite(top)) return {top, 0};
  const auto terms = log_sum<T>::terms(top);
  const pair<T> sums =
      log_sum<T>::with_sink(fold<typename log_sum<T>::reducer>(terms, z), terms, sink);
  return {top, log_sum<T>::excess_of(top, sums.first, sums.second).front()};
}

template <class T>
log_sum<T> log_sum_of(score_row<T>& z) {
  const T top = z.centre();
  return log_sum_of<T>(z, top, z.sink);
}

template <class T>
SOFTNORM_NOINLINE double normalize_terms(source<T>& terms, const target<T>& y, double extra) {
  row_cache<T> cache;
  if (y.is_direct()) {
    terms.hold(y.direct());
  } else {
    cache.hold_if_short(terms);
  }
  const double whole = sum_of(unchanged, terms) + extra;
  if (whole == 0) {
    y.fill(0);
  } else {
    map(y.cached(), normalizer<T>(whole, terms.size), terms);
  }
  return whole;
}

// Writes f(z) / sum(f(z)) for f >= 0, with `extra` added to the sum, which it returns. A sum of 0
// gives zeros. The terms wait in y or on the stack, and are computed again if neither can be.
template <class T, class Function>
double write_normalized(const source<T>& z, const target<T>& y, const Function& f,
                        double extra = 0) {
  auto terms = derive(f, z);
  return normalize_terms<T>(terms, y, extra);
}

// For weights that sum to 1 but do not ignore a shift: deals with a row that has a NaN, nothing
// live, or scores of +inf, which share the mass. False if the row is none of those.
template <class T>
bool write_if_extreme(const source<T>& z, const target<T>& y, T top) {
  if (top != infinity<T>) return write_if_degenerate(z, y, top);
  write_normalized(z, y, [](vec<T> v) { return indicator(v == infinity<T>); });
  return true;
}

SOFTNORM_END
