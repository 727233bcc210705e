// The backward pass of Sinkhorn's normalization, through each of its half steps.
#pragma once

#include <softnorm/softmax/sinkhorn.hpp>
#include <softnorm/training/score_gradient_call.hpp>
#include <softnorm/training/stripe_sums.hpp>

SOFTNORM_BEGIN_DETAIL

// earlier + e^(z + row_log + col_log) by_row by_element, where those two arrays may be absent. The
// power is a share of a line, so it is at most 1.
template <class T>
struct sinkhorn_term : stepwise {
  template <class Step, class Row>
  SOFTNORM_INLINE auto operator()(Step step, const Row& scores, const Row& col_logs,
                                  const Row& by_element, const Row& earlier, vec<T> row_log,
                                  vec<T> by_row) const {
    const auto z = scores.load(step);
    auto term = exp_bounded(at_most((z + row_log) + col_logs.load(step), T{0})) * by_row;
    if (by_element.present()) term = term * by_element.load(step);
    term = zero_where(is_excluded(z), term);
    return earlier.present() ? term + earlier.load(step) : term;
  }
};

// Half step s is a log-softmax along rows or columns, with the probabilities P_s. So dz is dy y
// less the sum of P_s a_s, where a_s has the sums, along step s's lines, of dy y and the later
// steps' terms. Those sums are 0 once the term of step s + 2, along the same lines, is among them.
// Thus a_s needs only the term of step s + 1, and dy y for the last two steps.
//
// `work` is cut into sets of a number for each row and each column. The forward pass has the first.
// Each two half steps then have a set for their logarithms, and one for their a.
template <class T>
class sinkhorn_gradient {
 public:
  sinkhorn_gradient(const score_call<T>& forward, index group, const tensor& dy, const tensor& work,
                    index half_steps)
      : forward_(forward),
        matrix_(forward, group, work),
        group_(group),
        rows_(forward.x().rows),
        cols_(forward.x().cols),
        steps_(half_steps),
        dy_(dy),
        work_(work) {
    matrix_.normalize(steps_, [&](index step) {
      const line from = in_set(0, step);
      const line to = logs_of(step);
      for (index i = 0; i < line_count(step); ++i) to.set_as<T>(i, from.get_as<T>(i));
    });
    fill_line(logs_of(-1), cols_, T{0});
    for (index step = steps_ - 1; step >= 0; --step) {
      const interval later{step + 1, step + 2 < steps_ ? step + 2 : steps_ + 1};
      step % 2 == 0 ? sum_rows(later, sums_of(step)) : sum_columns(later, sums_of(step));
    }
  }

  auto of(const source<T>& z) const { return sum_of_terms(z, {0, steps_ + 1}); }

 private:
  index line_count(index step) const { return step % 2 == 0 ? rows_ : cols_; }

  line in_set(index set, index step) const {
    return line_of(work_, {}).from(set * (rows_ + cols_) + (step % 2 == 0 ? 0 : rows_));
  }

  // The columns' logarithms before the first step, which are 0, take the forward pass's place.
  line logs_of(index step) const { return in_set(step < 0 ? 0 : 1 + step / 2 * 2, step); }
  line sums_of(index step) const { return in_set(2 + step / 2 * 2, step); }

  // The terms -P_s a_s of some steps. The step after the last stands for dy y.
  auto sum_of_terms(const source<T>& z, interval steps) const {
    return generate(z.shape, [this, &z, steps](const patch<T>& area, const tile_memory& to) {
      for (index step = steps.begin; step < steps.end; ++step)
        add_term(z, step, area, step == steps.begin ? tile_memory{} : to, to);
    });
  }

  SOFTNORM_NOINLINE void add_term(const source<T>& scores, index step, const patch<T>& area,
                                  const tile_memory& earlier, const tile_memory& to) const {
    tile<T>& shape = scores.shape;
    // A step leaves its lines with the sum 1 / their number, and y is cols times the last matrix.
    vec<T> by_row = static_cast<T>(step == steps_ ? cols_ : -line_count(step));
    tensor by_element;
    if (step == steps_) {
      by_element = dy_;
      --step;
    } else if (step % 2 == 0) {
      const line sums = sums_of(step);
      by_row = by_row *
               shape.by_row([&](index row) { return sums.get_as<T>(shape.at(row).row); }).rounded();
    } else {
      by_element = work_;
      by_element.data = sums_of(step).data;
    }
    const sinkhorn_matrix<T> then =
        matrix_.with_logs(logs_of(step - step % 2), logs_of(step - 1 + step % 2));
    then.with_untagged(scores, [&](const source<T>& z) {
      map_patch(area, to, sinkhorn_term<T>{}, z, source<T>(shape, then.col_logs()),
                source<T>(shape, by_element), source<T>(shape, earlier),
                then.row_logs_of(shape).rounded(), by_row);
    });
  }

  void sum_rows(interval steps, const line& sums) const {
    forward_.for_each_tile_of(group_, false, [&](score_tile<T>& z, const tile_memory& /*none*/) {
      auto terms = sum_of_terms(z, steps);
      terms.materialize();
      const wide<T> found = sum_of<T>(terms);
      z.shape.each_row([&](index row) { sums.set_as<T>(z.shape.at(row).row, found[row]); });
    });
  }

  void sum_columns(interval steps, const line& sums) const {
    matrix_.for_each_stripe([&](interval cols) {
      stripe_sums<T> found(cols);
      matrix_.for_each_tile_of_stripe(cols, 0, [&](const source<T>& z) {
        sum_of_terms(z, steps).read(z.shape, z.shape.scratch);
        found.add(z.shape);
      });
      found.write(sums, false);
    });
  }

  const score_call<T>& forward_;
  sinkhorn_matrix<T> matrix_;
  index group_;
  index rows_;
  index cols_;
  index steps_;
  const tensor& dy_;
  const tensor& work_;
};

struct sinkhorn_backward_kernel {
  static constexpr const char* name = "sinkhorn_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const output& work,
                  number half_steps, const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o);
    check_sinkhorn(call, half_steps, o.executor, work, element_of<T>, half_steps + 2);
    score_options steps = call.score_steps();
    steps.executor = o.executor;
    const score_call<T> forward(name, x, steps);
    for (index group = 0; group < x.groups && !is_empty(x); ++group) {
      const sinkhorn_gradient<T> gradient(forward, group, dy, work, static_cast<index>(half_steps));
      call.groups = {group, group + 1};
      call.for_each_tile([&](score_gradient_tile<T>& t) {
        score_tile<T> z = call.scores_of(t);
        z.materialize();
        t.write(1.0, compact(unchanged), gradient.of(z));
      });
    }
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `sinkhorn`, through all its half steps: the gradient of what that wrote,
/// whether or not it had converged. It runs the forward pass again, and keeps each step's factors
/// in `work`. The executor may not be a `team_member`.
/// @use Training with doubly stochastic attention
/// @param work Scratch space: one row of at least (half_steps + 2) (rows + cols) values of the
///   compute type.
/// @param half_steps The forward pass's, an integer in [1, 2^31).
/// @also bias, keep
/// @refuses x
/// @special Scores of +inf give the limit of equal scores that grow. Each step spreads a NaN along
///   its rows or columns, on the way there and on the way back.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void sinkhorn_backward(const Array& x, const input_view& dy, const output_view& dx,
                       const output_view& work, any_real half_steps,
                       const gradient_options& o = {}) {
  detail::kernel_for<detail::sinkhorn_backward_kernel>(x)(x, dy, dx, work, half_steps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sinkhorn_backward_kernel)
