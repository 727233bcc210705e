// The backward passes of the learned position biases: from the bias to its table, and from a table
// to KERPLE's numbers.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/softmax/position_bias.hpp>
#include <softnorm/training/row_gradient.hpp>
#include <softnorm/training/stripe_sums.hpp>

SOFTNORM_BEGIN_SHARED

/// For the backward passes of a table of position biases.
struct table_gradient_options {
  /// Adds to the gradients, in place of writing them.
  bool accumulate = false;
  /// The threads to use.
  softnorm::executor executor = detail::this_thread;
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// Adds one group of dy to the sums of a table's columns `cols`, along the diagonals that read them.
// The first query's first key reads the column `first`.
template <class T>
void add_diagonals(stripe_sums<T>& sums, const tensor& dy, index group, index first,
                   interval cols) {
  const interval queries{at_least<index>(first + 1 - cols.end, 0),
                         at_most(dy.cols > 0 ? first + dy.cols - cols.begin : 0, dy.rows)};
  for_each_stripe_tile<T>(group, queries, cols, cols.end, [&](tile<T>& shape) {
    fill_rows(shape.scratch, shape, shape.active, T{0});
    shape.each_row([&](index row) {
      const index start = first - shape.at(row).row;
      const interval read{at_least(cols.begin, start), at_most(cols.end, start + dy.cols)};
      read_line(line_of(dy, shape.at(row)).from(read.begin - start), read.size(),
                shape.scratch.template row_as<T>(row) + read.begin);
    });
    sums.add(shape);
  });
}

struct by_distance_backward_kernel {
  static constexpr const char* name = "by_distance_backward";

  template <class T>
  static void run(const input& dy, const output& dtable, any_integer offset,
                  const table_gradient_options& o) {
    checked_call call(name, "dy", dy);
    call.uses("dtable", dtable, true);
    const index heads = lay_out_distances(name, dtable, dy.rows, dy.cols, offset).shape.group;
    if (dtable.repeats) {
      call.expect_period("dtable", heads);
    } else if (heads != 1 && heads != dy.groups) {
      fail(name, "dtable has %lld heads, but dy has %lld", printable(heads), printable(dy.groups));
    }
    const index first = is_empty(dy) ? 0 : dtable.cols / 2 - offset;
    const index stripes = divide_up(dtable.cols, stripe_width<T>);
    const auto sum_stripes = [&](index item, index end) {
      for (; item < end; ++item) {
        const index head = item / stripes;
        const index begin = item % stripes * stripe_width<T>;
        const interval cols{begin, at_most(begin + stripe_width<T>, dtable.cols)};
        stripe_sums<T> sums(cols);
        for (index group = head; group < dy.groups; group += heads)
          add_diagonals(sums, dy, group, first, cols);
        sums.write(line_of(dtable, place_of(head, dtable.rows)), o.accumulate);
      }
    };
    const index rows_of_head = call.row_count() / at_least<index>(heads, 1);
    share_whole_items(o.executor, heads * stripes, rows_of_head * stripe_width<T>, sum_stripes);
  }
};

// For a table of -factor f(distance, number): dy times f, and times its slope by the number.
template <class T, class Curve>
struct kerple_terms : stepwise {
  static constexpr loop_form form = loop_form::compact;
  index middle;

  template <class Step, class Row>
  SOFTNORM_INLINE pair<vec<T>> operator()(Step step, const Row& dy, vec<T> number) const {
    const vec<T> distance = abs(vec<T>::ramp() + static_cast<T>(step.at - middle));
    const vec<T> g = zero_where(distance == T{0}, dy.load(step));
    const auto [value, slope] = Curve::at(at_least(distance, 1), number);
    return {g * value, g * slope};
  }
};

struct logarithmic_curve {
  template <class T>
  static SOFTNORM_INLINE pair<vec<T>> at(vec<T> distance, vec<T> rate) {
    return {log1p(distance * rate), distance / fma(distance, rate, T{1})};
  }
};

struct power_curve {
  template <class T>
  static SOFTNORM_INLINE pair<vec<T>> at(vec<T> distance, vec<T> exponent) {
    const vec<T> log_distance = log_normal(distance);
    const vec<T> value = exp_bounded(log_distance * exponent);
    return {value, value * log_distance};
  }
};

template <class T>
using kerple_sums = pair<wide<T>> (*)(const source<T>& dy, vec<T> number);

template <class T, class Curve>
pair<wide<T>> sums_along(const source<T>& dy, vec<T> number) {
  return fold<both<sum<T>>>(kerple_terms<T, Curve>{{}, dy.shape.width / 2}, dy, number);
}

template <class T>
SOFTNORM_NOINLINE void run_kerple_backward(checked_call& call, const row_value& factor,
                                           const row_value& number, const tensor& by_factor,
                                           const char* number_name, const tensor& by_number,
                                           const table_gradient_options& o, kerple_sums<T> sums) {
  const tensor& dy = call.x();
  expect_odd_width(call.kernel(), dy.cols);
  call.expect("factor", factor, non_negative<T>);
  const tensor dfactor = call.writes_each_row("dfactor", by_factor);
  const tensor dnumber = call.writes_each_row(number_name, by_number);
  for_each_tile<T>({dy}, o.executor, [&](tile<T>& shape) {
    const pair<wide<T>> found = sums({shape, shape.x}, rounded_for(number, shape, dy.rows));
    const wide<T> of_number = found.second * values_for(factor, shape, dy.rows);
    shape.each_row([&](index row) {
      write_or_add(line_of(dfactor, shape.at(row)), 0, -found.first[row], o.accumulate);
      write_or_add(line_of(dnumber, shape.at(row)), 0, -of_number[row], o.accumulate);
    });
  });
}

struct kerple_log_backward_kernel {
  static constexpr const char* name = "kerple_log_backward";

  template <class T>
  static void run(const input& dy, const output& dfactor, const output& drate,
                  const row_value& factor, const row_value& rate, const table_gradient_options& o) {
    checked_call call(name, "dy", dy);
    call.expect("rate", rate, kerple_rate);
    run_kerple_backward<T>(call, factor, rate, dfactor, "drate", drate, o,
                           &sums_along<T, logarithmic_curve>);
  }
};

struct kerple_power_backward_kernel {
  static constexpr const char* name = "kerple_power_backward";

  template <class T>
  static void run(const input& dy, const output& dfactor, const output& dexponent,
                  const row_value& factor, const row_value& exponent,
                  const table_gradient_options& o) {
    checked_call call(name, "dy", dy);
    call.expect("exponent", exponent, kerple_exponent);
    run_kerple_backward<T>(call, factor, exponent, dfactor, "dexponent", dexponent, o,
                           &sums_along<T, power_curve>);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `by_distance`: each column of the table gets the sum of dy over the queries
/// and keys that read it.
/// @use Learning a table of position biases, such as KERPLE's
/// @param dy The gradient of the loss by the bias, heads x queries x keys. That is the gradient by
///   the scores, dz, times `bias_scale`.
/// @param dtable Receives the gradient by the table, of its shape: heads x (2 reach + 1), with the
///   heads as its rows or as its groups. A table of one head, or a `repeating` one, gets the sum
///   over the groups of dy that share a head.
/// @param offset The first query's position. Where the forward call had none, it is keys - queries.
/// @special A column that nothing reads gets 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void by_distance_backward(const Array& dy, const output_view& dtable, any_integer offset,
                          const table_gradient_options& o = {}) {
  detail::kernel_for<detail::by_distance_backward_kernel>(dy)(dy, dtable, offset, o);
}

/// The backward pass of `kerple_log`. With the distances d, dfactor = -sum dy ln(1 + rate d), and
/// drate = -factor sum dy d / (1 + rate d).
/// @use Learning KERPLE's logarithmic bias
/// @param dy The gradient of the loss by the table, heads x (2 reach + 1).
/// @param dfactor Receives the gradient of the factor: a value for each head.
/// @param drate Receives the gradient of the rate, likewise.
/// @param factor The forward pass's factor, at least 0.
/// @param rate The forward pass's rate, in [0, 2^64].
/// @special The middle column of dy has no effect, whatever it holds.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void kerple_log_backward(const Array& dy, const output_view& dfactor, const output_view& drate,
                         const row_value& factor, const row_value& rate,
                         const table_gradient_options& o = {}) {
  detail::kernel_for<detail::kerple_log_backward_kernel>(dy)(dy, dfactor, drate, factor, rate, o);
}

/// The backward pass of `kerple_power`. With the distances d, dfactor = -sum dy d^exponent, and
/// dexponent = -factor sum dy d^exponent ln d.
/// @use Learning KERPLE's power bias
/// @param dy The gradient of the loss by the table, heads x (2 reach + 1).
/// @param dfactor Receives the gradient of the factor: a value for each head.
/// @param dexponent Receives the gradient of the exponent, likewise.
/// @param factor The forward pass's factor, at least 0.
/// @param exponent The forward pass's exponent, in (0, 2].
/// @special The middle column of dy has no effect, whatever it holds.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void kerple_power_backward(const Array& dy, const output_view& dfactor,
                           const output_view& dexponent, const row_value& factor,
                           const row_value& exponent, const table_gradient_options& o = {}) {
  detail::kernel_for<detail::kerple_power_backward_kernel>(dy)(dy, dfactor, dexponent, factor,
                                                               exponent, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(by_distance_backward_kernel)
SOFTNORM_EXPORT(kerple_log_backward_kernel)
SOFTNORM_EXPORT(kerple_power_backward_kernel)
