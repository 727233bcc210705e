// A softmax loss for rows with several positives, none of which competes with another.
#pragma once

#include <softnorm/scores/exp_sum.hpp>
#include <softnorm/training/loss_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct decoupled_softmax_loss_kernel {
  static constexpr const char* name = "decoupled_softmax_loss";

  template <class T>
  static void run(const input& x, const operand& positives, const loss_options& o, double& result) {
    loss_call<T> call(name, x, o);
    call.needs("positives", positives);
    call.broadcasts("positives", positives, contents::flags);
    const auto negative = [](vec<T> z, vec<T> flag) {
      return select(flag == T{0}, z, -infinity<T>);
    };
    const auto terms = [](vec<T> z, vec<T> flag, const log_sum<T>& whole) {
      const mask<T> absent = (flag == T{0}) | is_excluded(z);
      const vec<T> margin = select(absent, -infinity<T>, -whole(z));
      return pair_of(pair_of(softplus(margin), logistic(margin)), indicator(~absent));
    };
    const auto rule = [](vec<T> z, vec<T> flag, const log_sum<T>& whole, vec<T> each, vec<T> all) {
      return select(flag == T{0}, probability_of(whole(z)) * all, -logistic(-whole(z)) * each);
    };
    const auto loss = [&](loss_tile<T>& t) {
      const source<T> flags(t.shape, positives);
      const auto negatives = derive(compact(negative), t.z, flags);
      const log_sum<T> whole = log_sum_of_all<T>(negatives);
      const auto [sums, found] =
          fold<both<both<sum<T, 0>>, count<T>>>(compact(terms), t.z, flags, whole);
      const wide<T> each = wide<T>(1) / at_least(found, 1);
      t.write(compact(rule), t.z, flags, whole, (each * t.share).rounded(),
              (sums.second * each * t.share).rounded());
      return sums.first * each;
    };
    result = call.run(loss, [&](loss_tile<T>& t) { return rows_without_positive(t, positives); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of the decoupled softmax loss (Gupta et al., 2024). A
/// row's loss is the mean over its positives of softplus(L - z), where L is the logsumexp of its
/// negatives, so that the positives do not compete.
/// @use Rows with several right answers, as in multi-label retrieval
/// @param positives A flag for each class, as `keep` has: integers or `bits`, where 0 marks a
///   negative. It has x's shape, and a dimension of size 1 broadcasts.
/// @special A row without a live positive is padding. One without a live negative has the loss 0
///   and the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double decoupled_softmax_loss(const Array& x, const operand_view& positives,
                              const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::decoupled_softmax_loss_kernel>(x)(x, positives, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(decoupled_softmax_loss_kernel)
