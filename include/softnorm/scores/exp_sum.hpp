// The softmax denominator and its logarithm.
#pragma once

#include <softnorm/scores/guess.hpp>

SOFTNORM_BEGIN_DETAIL

// For each row, the sum of exp(z), where `exp` is e^z times a constant of the row's own.
template <class T>
struct exp_sum {
  vec<T> max;  // sink included; if it is not finite, the rest means nothing
  shifted_exp<T> exp;
  wide<T> sum;

  // Of the sink alone, to which the scores' terms are then added.
  SOFTNORM_INLINE exp_sum(vec<T> max_score, vec<T> sink)
      : exp_sum(max_score, sink, at_least(max_score, sink)) {}

  // About another reference, which is at most 40 below the max.
  SOFTNORM_INLINE exp_sum(vec<T> max_score, vec<T> sink, vec<T> reference)
      : max{at_least(max_score, sink)}, exp(reference), sum(0) {
    if (any(sink > -infinity<T>)) sum = term_of(sink);
  }

  SOFTNORM_NOINLINE wide<T> logsumexp() const {
    const wide<T> wide_max = max;
    return select(abs(wide_max) < infinity<double>, wide_max + log(sum / term_of(max)), wide_max);
  }

 private:
  SOFTNORM_NOINLINE vec<T> term_of(vec<T> z) const { return exp(z); }
};

// The first two passes of the classic algorithm, which keep no terms.
template <class T>
SOFTNORM_NOINLINE exp_sum<T> exp_sum_of(score_tile<T>& z) {
  const vec<T> max = z.centre();
  exp_sum<T> whole(max, z.sink);
  whole.sum = fold<late_sum<T>>(whole.exp, z) + whole.sum;
  return whole;
}

// Completes sums that were taken about `reference`, without the sink. The `failed` rows, among
// which are all special ones, are done again about their max.
template <class T>
SOFTNORM_NOINLINE exp_sum<T> completed_exp_sum(score_tile<T>& z, vec<T> max, vec<T> reference,
                                               wide<T> scores, row_set failed) {
  if (failed != 0) {
    max = z.centre();
    const mask<T> redone = lanes_of<T>(failed);
    reference = select(redone, at_least(max, z.sink), reference);
    wide<T> again = 0.0;
    z.shape.with_only(failed, [&] { again = fold<late_sum<T>>(shifted_exp<T>(reference), z); });
    scores = select(wide<T>(indicator(redone)) > 0.0, again, scores);
  }
  exp_sum<T> whole(max, z.sink, reference);
  whole.sum = scores + whole.sum;
  return whole;
}

// exp(z) / sum, computing the terms again.
template <class T>
SOFTNORM_NOINLINE void write_probabilities(const tile_memory& y, const source<T>& z,
                                           const exp_sum<T>& whole) {
  const auto share = [](const auto& v, const shifted_exp<T>& exp, const normalizer<T>& divide) {
    return divide(exp(v));
  };
  map(y, converting(share), z, whole.exp, normalizer<T>(whole.sum));
}

// The last two passes of the classic algorithm, over `scores`, which are z or some of it. `max` is
// from z.centre().
template <class T>
SOFTNORM_NOINLINE void write_softmax(const score_tile<T>& z, const source<T>& scores,
                                     const tile_memory& y, vec<T> max) {
  exp_sum<T> whole(max, z.sink);
  whole.sum = write_normalized(y, whole.sum, whole.exp, scores);
  z.report_logsumexp([&] { return whole.logsumexp(); });
}

// The parts of ln sum e^z = max + ln(1 + rest). Keeping the max's own 1 out of the sum is what
// makes a log-probability near 0 accurate.
template <class T>
struct log_sum {
  vec<T> max;     // sink included
  vec<T> excess;  // ln(1 + rest)

  // From the `max_and_rest` of the terms.
  SOFTNORM_INLINE log_sum(vec<T> row_max, const pair<wide<T>>& terms)
      : max{row_max},
        excess(log1p(
            zero_unless(abs(row_max) <= largest<T>, (terms.second / terms.first).rounded()))) {}

  SOFTNORM_INLINE wide<T> logsumexp() const { return wide<T>(max) + excess; }

  SOFTNORM_INLINE log_sum for_row(index row) const { return {max.lane(row), excess.lane(row)}; }

  // The log-probability of z. The two terms have one sign, so nothing cancels.
  template <class V>
  SOFTNORM_INLINE V operator()(const V& z) const {
    return (z - max) - excess;
  }

 private:
  SOFTNORM_INLINE log_sum(T row_max, T rest) : max{row_max}, excess(rest) {}
};

template <class T>
SOFTNORM_NOINLINE log_sum<T> log_sum_of(const source<T>& z, vec<T> max_score, vec<T> sink) {
  const vec<T> max = at_least(max_score, sink);
  const shifted_exp<T> exp(max);
  pair<wide<T>> terms = fold<max_and_rest<T>>(exp, z);
  if (any(sink > -infinity<T>))
    terms = max_and_rest<T>::merge(terms, pair<wide<T>>{exp(sink), 0.0});
  return {max, terms};
}

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN log_sum<T> log_sum_of(score_tile<T>& z) {
  z.let_scores_overflow();
  if (const guessed_sums<T> found(z); found.hold) return {z.known_max(), found.terms};
  const vec<T> max = z.centre();
  return log_sum_of<T>(z, max, z.sink);
}

SOFTNORM_END
