// Locally typical sampling (Meister et al., 2023) keeps the tokens whose -ln p is nearest the
// entropy. Those are the scores nearest their mean under p, so it keeps a band of scores.
#pragma once

#include <softnorm/select/threshold_by_count.hpp>

SOFTNORM_BEGIN_DETAIL

// Of a row's probabilities p, relative to the largest. The entropy is ln(total) - mean_log.
struct relative_mass {
  double total;     // the sum of p / max p
  double mean_log;  // the mean, under p, of ln(p / max p)
};

// `weight` is the row's in every lane, and is 2^32 at its max.
template <class T>
SOFTNORM_NOINLINE relative_mass relative_mass_of(const source<T>& z, index row,
                                                 const tempered_exp<T>& weight) {
  const auto terms = [](const auto& v, const tempered_exp<T>& exp) {
    const auto term = exp(v);  // 0 from 1000 below the max, where it must not meet an infinity
    return pair_of(term, term * at_least(exp.log_ratio(v), T{-1000}));
  };
  const auto [mass, weighted] = fold<both<sum<T>>>(terms, single_row<T>(z, row), weight);
  return {mass[0] * 0x1p-32, weighted[0] / mass[0]};
}

// A key that ranks the most typical token first: minus its distance from the mean. The last bit is
// set above the mean, so that the key alone gives the token's mass.
template <class T>
struct typicality {
  tempered_exp<T> weight;
  vec<T> mean_log;

  SOFTNORM_INLINE vec<T> operator()(vec<T> z) const {
    const vec<T> last_bit = from_ordinal<T>(1);
    const vec<T> above = at_least(weight.log_ratio(z), -largest<T>) - mean_log;
    return select(z == -infinity<T>, z,
                  (-abs(above) | last_bit) ^ zero_where(above > T{0}, last_bit));
  }
};

// p / max p, from that key.
template <class T>
struct typical_mass {
  vec<T> mean_log;

  template <class V>
  SOFTNORM_INLINE V operator()(const V& key) const {
    constexpr int to_sign = 8 * sizeof(T) - 1;
    return exp_bounded(V::from_bits(key.bits() ^ (key.bits() << to_sign)) + mean_log);
  }
};

struct typical_rule {
  double share;     // of the mass, which the band reaches
  double least;     // how many tokens it holds at least
  bool keeps_ties;  // if false, it holds the fewest whose mass exceeds the share
};

// The ceiling and the threshold of a row's band.
template <class T>
SOFTNORM_NOINLINE pair<threshold<T>> typical_band(const source<T>& kept, index row,
                                                  const tempered_exp<T>& weight,
                                                  const typical_rule& rule) {
  const vec<T> mean_log = static_cast<T>(relative_mass_of<T>(kept, row, weight).mean_log);
  const typicality<T> key_of{weight, mean_log};
  const typical_mass<T> mass{mean_log};
  const single_row<T> scores(kept, row);
  const auto keys = derive(key_of, scores);

  constexpr index pool = 3 * scratch_size<T> / 4;  // the keys take some of the stack
  const double share = rule.keeps_ties ? rule.share : rule.share * (1 + 0x1p-52);
  threshold<T> edge = share > 0 ? threshold_by_mass<T, pool>(keys, 0, &mass, share, DBL_MIN)
                                : threshold_by_count<T>(keys, 0, 1);
  if (rule.keeps_ties) edge.last = INT64_MAX;
  if (rule.least > 1) edge = lower_of(edge, threshold_by_count<T>(keys, 0, rule.least));

  const auto in_band = [key_of, bound = edge.value](vec<T> z) {
    return select(key_of(z) >= bound, z, -infinity<T>);
  };
  const auto [high, low] = ends_of<T>(derive(in_band, scores), -infinity<T>, infinity<T>);
  const auto at_end = [&](T z) {
    return threshold<T>{z, key_of(z).front() == edge.value ? edge.last : INT64_MAX};
  };
  return {at_end(high), at_end(low)};
}

SOFTNORM_END
