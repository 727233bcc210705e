// A teacher's scores beside a student's.
#pragma once

#include <softnorm/scores/exp_sum.hpp>
#include <softnorm/training/loss_call.hpp>

SOFTNORM_BEGIN_DETAIL

// teacher x factor, which saturates as z does. A position that the student excludes is excluded
// here too.
template <class T>
auto teacher_scores(const loss_tile<T>& t, const source<T>& teacher, vec<T> factor) {
  const auto score = [](vec<T> z, vec<T> v, vec<T> by) {
    const vec<T> scaled =
        nan_where(v == infinity<T>, at_most(at_least(v * by, -largest<T>), largest<T>));
    return select(is_excluded(z) | is_excluded(v), -infinity<T>, scaled);
  };
  return derive(score, t.z, teacher, factor);
}

// The rows in which no class is live for both the student and the teacher.
template <class T>
row_set untaught_rows(loss_tile<T>& t, const tensor& teacher) {
  const source<T> logits(t.shape, teacher);
  return rows_with_nothing_live<T>(teacher_scores(t, logits, vec<T>(1)));
}

// The softmax Q of the student and P of the teacher.
template <class T>
struct two_distributions {
  log_sum<T> student;
  log_sum<T> teacher;

  struct point {
    vec<T> q, p;
    vec<T> log_ratio;  // ln(q / p)
  };

  SOFTNORM_INLINE two_distributions for_row(index row) const {
    return {student.for_row(row), teacher.for_row(row)};
  }

  SOFTNORM_INLINE point operator()(vec<T> z, vec<T> v) const {
    return {probability_of(student(z)), probability_of(teacher(v)), student(z) - teacher(v)};
  }
};

// p v, and 0 where p is, whatever v.
template <class T>
SOFTNORM_INLINE vec<T> weighed(vec<T> p, vec<T> v) {
  return zero_where(p == T{0}, p * v);
}

SOFTNORM_END
