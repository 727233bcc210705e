// A router's scores, in forms whose ratios hold for any logits.
#pragma once

#include <softnorm/tile/lanes.hpp>

SOFTNORM_BEGIN_DETAIL

// e^z times a constant of the row's own. If the max is +inf, the logits that equal it share the
// mass.
template <class T>
struct softmax_term {
  vec<T> row_max;
  shifted_exp<T> exp{zero_unless(abs(row_max) <= largest<T>, row_max)};

  SOFTNORM_INLINE softmax_term for_row(index row) const {
    return {row_max.lane(row), exp.for_row(row)};
  }

  SOFTNORM_INLINE vec<T> operator()(vec<T> z) const {
    return exp(select(row_max == infinity<T>, zero_where(z == row_max, -row_max), z));
  }
};

// sigmoid(z) times a constant of the row's own, so that logits far below 0 keep their ratios.
template <class T>
struct sigmoid_term {
  shifted_exp<T> exp;

  static SOFTNORM_INLINE sigmoid_term below(vec<T> row_max) {
    return {shifted_exp<T>(at_most(at_least(row_max, -largest<T>), 0))};
  }

  SOFTNORM_INLINE sigmoid_term for_row(index row) const { return {exp.for_row(row)}; }

  SOFTNORM_INLINE vec<T> operator()(vec<T> z) const {
    return exp(at_most(z, 0)) / (exp_bounded(-abs(z)) + T{1});
  }
};

// sqrt(softplus(z)), over `decay` = e^(-|z| / 2) where z is negative. Softplus itself underflows
// long before its root does.
template <class T>
SOFTNORM_INLINE vec<T> undecayed_root(vec<T> z, vec<T> decay) {
  const vec<T> bounded = at_least(decay, T(0x1p-30));  // from here on ln(1 + u) / u is 1
  const vec<T> u = bounded * bounded;
  const vec<T> tail = log1p(u);
  return sqrt(wide<T>(select(z < T{0}, tail / u, z + tail))).rounded();
}

// sqrt(ln(1 + e^z))
template <class T>
SOFTNORM_INLINE vec<T> sqrt_softplus(vec<T> z) {
  const vec<T> decay = exp_bounded(abs(z) * T(-0.5));
  return select(z < T{0}, decay, T{1}) * undecayed_root(z, decay);
}

// The same times a constant of the row's own. If the max is +inf, the logits that equal it share
// the mass.
template <class T>
struct sqrt_softplus_term {
  vec<T> row_max;
  shifted_exp<T> exp{at_most(at_least(row_max, -largest<T>), 0) * T(0.5)};

  SOFTNORM_INLINE sqrt_softplus_term for_row(index row) const {
    return {row_max.lane(row), exp.for_row(row)};
  }

  SOFTNORM_INLINE vec<T> operator()(vec<T> z) const {
    const vec<T> root = undecayed_root(z, exp_bounded(abs(z) * T(-0.5)));
    return select(row_max == infinity<T>, indicator(z == row_max),
                  exp(at_most(z, 0) * T(0.5)) * root);
  }
};

SOFTNORM_END
