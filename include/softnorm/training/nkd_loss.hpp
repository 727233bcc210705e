// Distillation that takes the target apart from the other classes.
#pragma once

#include <softnorm/training/target_softmax.hpp>
#include <softnorm/training/teacher.hpp>

SOFTNORM_BEGIN_DETAIL

struct nkd_loss_kernel {
  static constexpr const char* name = "nkd_loss";

  template <class T>
  static void run(const input& x, const input& teacher, const input& targets, number gamma,
                  number temperature, const loss_options& o, double& result) {
    loss_call<T> call(name, x, o);
    call.expect("gamma", gamma, non_negative<T>);
    call.expect("temperature", temperature, invertible<T>);
    call.reads("teacher", teacher);
    call.reads_targets(targets);
    const auto share_of = [](vec<T> v, const log_sum<T>& whole) {
      return zero_where(is_excluded(v), probability_of(whole(v)));
    };
    const auto term = [=](vec<T> z, vec<T> v, const log_sum<T>& q, const log_sum<T>& p) {
      return weighed(share_of(v, p), -q(z));
    };
    const auto rule = [=](vec<T> z, vec<T> cooled, vec<T> v, const shifted_exp<T>& exp,
                          const two_distributions<T>& others, const row_terms<T, 2>& by) {
      return fma(exp(z), by[0],
                 (share_of(cooled, others.student) - share_of(v, others.teacher)) * by[1]);
    };
    const auto loss = [&](loss_tile<T>& t) {
      const source<T> logits(t.shape, teacher);
      const auto scores = teacher_scores(t, logits, t.z.rounded(o.scale));
      vec<T> at_target = T{0};
      t.shape.each_row(
          [&](index row) { at_target.set_lane(row, scores.value(row, t.columns[row])); });
      const wide<T> trust = probability_of(log_sum_of_all<T>(scores)(at_target));
      const target_softmax<T> q(t, t.z, t.max);

      const auto cooled_student = derive(times, t.z, vec<T>(static_cast<T>(1 / temperature)));
      const auto cooled_teacher =
          teacher_scores(t, logits, (t.z.values_of(o.scale) / temperature.value).rounded());
      const auto student = t.without_targets(cooled_student);
      const auto taught = t.without_targets(cooled_teacher);
      const two_distributions<T> others{log_sum_of_all<T>(student), log_sum_of_all<T>(taught)};
      const wide<T> cross =
          fold<sum<T, 0>>(compact(term), student, taught, others.student, others.teacher);
      // A teacher that gives the other classes nothing has nothing to teach of them.
      const vec<T> pull =
          zero_where(is_excluded(others.teacher.max), (t.share * (gamma * temperature)).rounded());
      t.write(compact(rule), t.z, student, taught, q.exp, others,
              row_terms<T, 2>{{(trust * t.share / q.total).rounded(), pull}});
      t.write_at_targets(-trust * q.others / q.total * t.share);
      return trust * q.surprise(t.max, t.target) + cross * (gamma * temperature * temperature);
    };
    result = call.run(loss, [&](loss_tile<T>& t) { return untaught_rows(t, teacher); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of the NKD loss (Yang et al., 2023): -P ln Q at the
/// target, plus gamma temperature^2 times -sum P' ln Q' over the other classes. Q = softmax(z) is
/// the student's, and P = softmax(scale teacher) is the teacher's. Q' and P' are their softmaxes
/// without the target, with the scores divided by `temperature`.
/// @use Distilling the target and the other classes apart
/// @param x The student's logits, groups x rows x classes.
/// @param teacher The teacher's logits, of x's shape. They get the same `scale`, but no soft cap.
/// @param gamma At least 0. Its authors take 1.5.
/// @param temperature Above 0, with a finite reciprocal. Its authors take 1.
/// @special What the student excludes is excluded for the teacher too. A row in which that leaves
///   the teacher nothing live is padding. A teacher's NaN or +inf makes the row's loss and gradient
///   NaN. If the teacher has -inf at every class but the target, the second term is 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double nkd_loss(const Array& x, const input_view& teacher, const input_view& targets,
                any_real gamma, any_real temperature, const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::nkd_loss_kernel>(x)(x, teacher, targets, gamma, temperature, o,
                                                 result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(nkd_loss_kernel)
