// Divergences between the softmax Q of a student and the softmax P of its teacher.
#pragma once

#include <softnorm/select/threshold_search.hpp>
#include <softnorm/training/teacher.hpp>

SOFTNORM_BEGIN_DETAIL

// forward KL(P | Q) + reverse KL(Q | P). A weight of 0 leaves its term out, finite or not.
template <class T>
SOFTNORM_NOINLINE wide<T> blended_kl(loss_tile<T>& t, const source<T>& teacher,
                                     const two_distributions<T>& both_of, const wide<T>& forward) {
  const auto terms = [](vec<T> z, vec<T> v, const two_distributions<T>& at) {
    const auto [q, p, log_ratio] = at(z, v);
    return pair_of(weighed(p, -log_ratio), weighed(q, log_ratio));
  };
  const auto rule = [](vec<T> z, vec<T> v, const two_distributions<T>& at,
                       const row_terms<T, 3>& by) {
    const auto [q, p, log_ratio] = at(z, v);
    return fma(q - p, by[0], weighed(by[1], weighed(q, log_ratio - by[2])));
  };
  const auto [to_student, to_teacher] =
      fold<both<sum<T, 0>>>(compact(terms), t.z, teacher, both_of);
  const wide<T> reverse = wide<T>(1) - forward;
  t.write(compact(rule), t.z, teacher, both_of,
          row_terms<T, 3>{{(forward * t.share).rounded(), (reverse * t.share).rounded(),
                           to_teacher.rounded()}});
  return select(forward == 0.0, 0, forward * to_student) +
         select(reverse == 0.0, 0, reverse * to_teacher);
}

// With the mixture m = beta P + (1 - beta) Q, ln(Q / m) = -ln(1 - beta) - softplus(logit beta -
// ln(Q / P)).
template <class T>
SOFTNORM_NOINLINE wide<T> jensen_shannon(loss_tile<T>& t, const source<T>& teacher,
                                         const two_distributions<T>& both_of, double beta) {
  const vec<T> logit = static_cast<T>(std::log(beta) - std::log1p(-beta));
  const auto terms = [](vec<T> z, vec<T> v, const two_distributions<T>& at, vec<T> shift) {
    const auto [q, p, log_ratio] = at(z, v);
    return pair_of(weighed(p, softplus(log_ratio - shift)),
                   weighed(q, softplus(shift - log_ratio)));
  };
  const auto rule = [](vec<T> z, vec<T> v, const two_distributions<T>& at,
                       const row_terms<T, 3>& by) {
    const auto point = at(z, v);
    return weighed(point.q, by[1] - softplus(by[0] - point.log_ratio)) * by[2];
  };
  const auto [of_teacher, of_student] =
      fold<both<sum<T, 0>>>(compact(terms), t.z, teacher, both_of, logit);
  t.write(compact(rule), t.z, teacher, both_of,
          row_terms<T, 3>{{logit, of_student.rounded(), (t.share * (1 - beta)).rounded()}});
  return (of_teacher + std::log(beta)) * -beta - (of_student + std::log1p(-beta)) * (1 - beta);
}

// The share of sum |P - Q| that lies in the teacher's head: its largest entries while their sum is
// at most a half, and at least one. It is a half where P is Q.
template <class T>
SOFTNORM_NOINLINE wide<T> head_share(loss_tile<T>& t, const source<T>& teacher,
                                     const two_distributions<T>& both_of) {
  const vec<T> max = both_of.teacher.max;
  const row_set usual = (abs(max) <= largest<T>).bits();
  const tempered_exp<T> weight(zero_unless(abs(max) <= largest<T>, max),
                               split_factor<T>(wide<T>(1)), true);
  thresholded<T> head(teacher);
  t.shape.each_row(usual, [&](index row) {
    const tempered_exp<T> own = weight.for_row(row);
    head.raise(row, threshold_by_mass<T, scratch_size<T> / 2>(teacher, row, &own, 0.5, 0));
  });
  const auto terms = [](vec<T> z, vec<T> v, vec<T> kept, const two_distributions<T>& at) {
    const auto point = at(z, v);
    const vec<T> gap = abs(point.p - point.q);
    return pair_of(pair_of(gap, zero_where(is_excluded(kept), gap)),
                   pair_of(zero_where(is_excluded(kept), point.p), indicator(kept > -infinity<T>)));
  };
  const auto [gaps, size] =
      fold<both<both<sum<T, 0>>>>(compact(terms), t.z, teacher, head, both_of);

  // The threshold keeps the entry that takes the sum past a half, which is the last of the lowest.
  const vec<T> lowest =
      -fold<maximum<T>>(compact([](vec<T> v) { return select(is_excluded(v), v, -v); }), head);
  const wide<T> ties = fold<count<T>>(
      compact([](vec<T> v, vec<T> low) { return indicator(v == low); }), head, lowest);
  vec<T> last = T{0};
  t.shape.each_row(usual, [&](index row) {
    last.set_lane(row, t.z.value(row, find_nth<T>(head, row, lowest.lane(row),
                                                  static_cast<index>(ties[row]))));
  });
  const auto point = both_of(last, lowest);
  const wide<T> beyond =
      select((size.first > 0.5) & (size.second > 1.0), abs(point.p - point.q), 0);
  return select(gaps.first == 0.0, 0.5, (gaps.second - beyond) / gaps.first);
}

template <class T>
using divergence =
    function_ref<wide<T>(loss_tile<T>&, const source<T>&, const two_distributions<T>&)>;

template <class T>
double run_distillation(loss_call<T>& call, const tensor& teacher, const loss_options& o,
                        divergence<T> measure) {
  call.reads("teacher", teacher);
  const auto loss_of = [&](loss_tile<T>& t) {
    const source<T> logits(t.shape, teacher);
    const auto scores = teacher_scores(t, logits, t.z.rounded(o.scale));
    const wide<T> loss =
        measure(t, scores, {log_sum_of<T>(t.z, t.max, -infinity<T>), log_sum_of_all<T>(scores)});
    return at_least(loss, 0);  // which rounding may take it below
  };
  return call.run(loss_of, [&](loss_tile<T>& t) { return untaught_rows(t, teacher); });
}

struct distillation_loss_kernel {
  static constexpr const char* name = "distillation_loss";

  template <class T>
  static void run(const input& x, const input& teacher, number beta, const loss_options& o,
                  double& result) {
    loss_call<T> call(name, x, o);
    call.expect("beta", beta, probability);
    result = run_distillation<T>(
        call, teacher, o,
        [=](loss_tile<T>& t, const source<T>& scores, const two_distributions<T>& both_of) {
          return beta == 0 || beta == 1 ? blended_kl<T>(t, scores, both_of, 1 - beta)
                                        : jensen_shannon(t, scores, both_of, beta);
        });
  }
};

struct adaptive_kl_loss_kernel {
  static constexpr const char* name = "adaptive_kl_loss";

  template <class T>
  static void run(const input& x, const input& teacher, const loss_options& o, double& result) {
    loss_call<T> call(name, x, o);
    result = run_distillation<T>(
        call, teacher, o,
        [](loss_tile<T>& t, const source<T>& scores, const two_distributions<T>& both_of) {
          return blended_kl(t, scores, both_of, head_share(t, scores, both_of));
        });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of a divergence between the student's Q = softmax(z)
/// and the teacher's P = softmax(scale teacher). It is KL(P | Q) at beta = 0 and KL(Q | P) at beta
/// = 1. Between them it is the Jensen-Shannon divergence beta KL(P | m) + (1 - beta) KL(Q | m),
/// with m = beta P + (1 - beta) Q. There is no factor temperature^2.
/// @use Distillation by forward KL, reverse KL or Jensen-Shannon
/// @param x The student's logits, groups x rows x classes.
/// @param teacher The teacher's logits, of x's shape. They get the same `scale`, which is
///   1 / temperature, but no soft cap.
/// @param beta In [0, 1].
/// @special What the student excludes is excluded for the teacher too. A row in which that leaves
///   the teacher nothing live is padding. A teacher's NaN or +inf makes the row's loss and gradient
///   NaN. Where only the teacher has -inf, as a top-k teacher has, KL(Q | P) is infinite and has no
///   gradient, so exclude those positions with `keep`.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double distillation_loss(const Array& x, const input_view& teacher, any_real beta,
                         const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::distillation_loss_kernel>(x)(x, teacher, beta, o, result);
  return result;
}

/// Returns the mean or the sum over the rows of u KL(P | Q) + (1 - u) KL(Q | P) (Wu et al., 2024),
/// with the student's Q = softmax(z) and the teacher's P = softmax(scale teacher). u is the share
/// of sum |P - Q| that lies in the teacher's head: its likeliest classes while their mass is at
/// most a half, and at least one. dx holds u constant, as the authors do, so it is not a
/// derivative. There is no factor temperature^2.
/// @use Distillation that balances forward and reverse KL in each row
/// @param x The student's logits, groups x rows x classes.
/// @param teacher The teacher's logits, of x's shape. They get the same `scale`, which is
///   1 / temperature, but no soft cap.
/// @special What the student excludes is excluded for the teacher too. A row in which that leaves
///   the teacher nothing live is padding. A teacher's NaN or +inf makes the row's loss and gradient
///   NaN. Where only the teacher has -inf, as a top-k teacher has, KL(Q | P) is infinite and has no
///   gradient, so exclude those positions with `keep`.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double adaptive_kl_loss(const Array& x, const input_view& teacher, const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::adaptive_kl_loss_kernel>(x)(x, teacher, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(distillation_loss_kernel)
SOFTNORM_EXPORT(adaptive_kl_loss_kernel)
