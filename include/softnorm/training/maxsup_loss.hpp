// Cross-entropy that suppresses the largest score, where smoothing would suppress the target.
#pragma once

#include <softnorm/pass/scan.hpp>
#include <softnorm/training/target_softmax.hpp>

SOFTNORM_BEGIN_DETAIL

struct maxsup_loss_kernel {
  static constexpr const char* name = "maxsup_loss";

  template <class T>
  static void run(const input& x, const input& targets, number lambda, const loss_options& o,
                  double& result) {
    loss_call<T> call(name, x, o);
    call.expect("lambda", lambda, non_negative<T>);
    call.reads_targets(targets);
    const auto below_max = [](vec<T> v, vec<T> max) { return zero_where(is_excluded(v), max - v); };
    const auto rule = [](vec<T> v, const shifted_exp<T>& exp, vec<T> by, vec<T> even) {
      return fma(exp(v), by, -even);
    };
    result = call.run([&](loss_tile<T>& t) {
      const target_softmax<T> p(t, t.z, t.max);
      const wide<T> even = wide<T>(lambda) / t.z.count_live();
      const wide<T> suppression = even * fold<sum<T>>(below_max, t.z, t.max);
      index best[vec<T>::size] = {};
      find_first<T>(t.z, t.max, best);
      const wide<T> is_right =
          t.shape.by_row([&](index row) { return best[row] == t.columns[row]; });
      t.write(rule, t.z, p.exp, (t.share / p.total).rounded(), (even * t.share).rounded());
      t.write_at(best, t.max, (wide<T>(p.exp(t.max)) / p.total - even + lambda.value) * t.share);
      t.write_at_targets((is_right * lambda.value - p.others / p.total - even) * t.share);
      return p.surprise(t.max, t.target) + suppression;
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of -ln softmax(z) at the target + lambda (max z - mean
/// z), with the mean over the live scores (Zhou et al., 2025).
/// @use In the place of label smoothing, to hold down the largest score
/// @param lambda At least 0. Its authors raise it from 0.1 to 0.2 during training.
/// @special Where scores tie for the largest, the first gets the gradient of max z.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double maxsup_loss(const Array& x, const input_view& targets, any_real lambda,
                   const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::maxsup_loss_kernel>(x)(x, targets, lambda, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(maxsup_loss_kernel)
