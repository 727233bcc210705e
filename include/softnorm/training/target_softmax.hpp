// A softmax as a loss needs it: the target's term apart from the others.
#pragma once

#include <softnorm/scores/exp_sum.hpp>
#include <softnorm/training/loss_call.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct target_softmax {
  shifted_exp<T> exp;
  wide<T> total;   // of the terms
  wide<T> own;     // the target's
  wide<T> others;  // their sum, with all its digits as the target's probability nears 1
  wide<T> excess;  // logsumexp - max

  SOFTNORM_NOINLINE target_softmax(const loss_tile<T>& t, const source<T>& z, vec<T> max)
      : exp(max), own(exp(t.target)) {
    const pair<wide<T>> terms = t.terms(z, exp);
    total = terms.first + terms.second;
    others = select(wide<T>(t.target) == max, terms.second, total - own);
    excess = log_sum<T>(max, terms).excess;
  }

  // -ln p at the target.
  wide<T> surprise(vec<T> max, vec<T> target) const { return (wide<T>(max) - target) + excess; }
};

SOFTNORM_END
