// The gradients of what attention learns beside q, k and v: its bias and its row values.
#pragma once

#include <softnorm/training/attention/sums.hpp>
#include <softnorm/training/row_gradient.hpp>

SOFTNORM_BEGIN_DETAIL

// The gradient of a row value: one for each of its own numbers, or as `row_gradient` has it. The
// queries' shares wait in the work, and are summed in order at the end.
class value_gradient {
 public:
  value_gradient() = default;

  SOFTNORM_NOINLINE value_gradient(checked_call& call, const char* name, const tensor& out,
                                   const row_value& value)
      : out_(out), rows_(call.row_count()) {
    if (!out.present()) return;
    if (admit_sums_of_heads(call, name, out, value, out_)) {
      run_ = call.x().rows;
      return;
    }
    call.uses(name, out, true);
    if (!flatten(out_)) fail(call.kernel(), "%s must be evenly spaced in memory", name);
    const bool is_like_value =
        is_given(value) && !is_constant(value) && out_.cols == value.detail_count;
    if (!is_like_value && out_.cols != rows_) {
      fail(call.kernel(),
           "%s has %lld values, but must have one, one for each query of each head, or as many as "
           "what it is the gradient of",
           name, printable(out_.cols));
    }
  }

  bool is_wanted() const { return out_.present(); }

  template <class T>
  void write(const T* shares, bool accumulate) const {
    for (index position = 0; position < out_.cols; ++position) {
      compensated_sum<double> sum{0, 0};
      for (index first = position * run_; first < rows_; first += out_.cols * run_) {
        for (index row = first; row < first + run_; ++row)
          add_exactly(sum.high, sum.low, static_cast<double>(shares[row]));
      }
      write_or_add(line_of(out_, {}), position, value_of_sum(sum), accumulate);
    }
  }

 private:
  tensor out_;
  index rows_ = 0;  // of all heads
  index run_ = 1;   // so many in a row have the same value
};

// The bias's gradient is summed where it lies, a query at a time. If the queries share elements,
// what each addition loses is kept for the next, so that the sums do not drift.
template <class T>
class bias_gradient {
 public:
  explicit bias_gradient(const tensor& out)
      : out_(out),
        elements_(out),
        is_by_distance_(out.rows > 1 && out.col_stride != 0 && is_addressable(out) &&
                        out.row_stride == -out.col_stride) {
    if (!is_by_distance_) return;
    if (out.data != nullptr) elements_.data = line_of(out, {0, out.rows - 1}).data;
    elements_.cols += out.rows - 1;
    elements_.rows = 1;
    elements_.row_stride = 0;
  }

  SOFTNORM_NOINLINE void check(attention_call<T>& call) const {
    if (!out_.present()) return;
    const tensor& bias = call.o.bias;
    if (!bias.present()) fail(call.kernel(), "dbias needs the option bias");
    if (out_.type != element_of<T>) {
      fail(call.kernel(), "dbias is %s, but must be %s, since it holds sums", name_of(out_.type),
           name_of(element_of<T>));
    }
    call.expect_shape("dbias", out_, bias.groups, bias.rows, bias.cols);
    call.uses("dbias", elements_, true);
  }

  bool is_wanted() const { return out_.present() && !is_empty(out_); }
  index groups() const { return out_.groups; }

  // How many values `start` needs room for. A bias with a row for each query needs none, but the
  // same work must serve it with one query, and that row is shared.
  static index room_for(const tensor& out) { return out.groups * (out.rows + out.cols); }

  void start(T* room, bool accumulate) {
    lost_ = room;
    if (!is_wanted()) return;
    fill_array(lost_, lost_count(), T{0});
    for (index group = 0; group < elements_.groups && !accumulate; ++group) {
      for (index row = 0; row < elements_.rows; ++row)
        fill_line(line_of(elements_, {group, row}), elements_.cols, T{0});
    }
  }

  // `dz` is the gradient by the query's scores.
  SOFTNORM_NOINLINE void add(const query_row<T>& query, T* dz) const {
    const place at{query.at.group % out_.groups, query.at.row};
    each_cut(query.keys, most_terms, [&](interval keys) {
      if (out_.cols > 1) return add_run(at, keys, dz + keys.begin, query.bias_scale);
      vec<T> sum = T{0};
      run_loop<T, false>(
          keys, [&](auto step) SOFTNORM_LAMBDA { sum = sum + row_pointer<T>(dz).load(step); });
      T total = fold_lanes(sum, plus).front();
      add_run(at, {0, 1}, &total, query.bias_scale);
    });
  }

 private:
  index lost_count() const { return elements_.rows == 1 ? elements_.groups * elements_.cols : 0; }

  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void add_run(place at, interval cols, row_pointer<T> terms,
                                                  T factor) const {
    T sums[most_terms];
    const line to = line_of(out_, at).from(cols.begin);
    const index first = at.group * elements_.cols + (is_by_distance_ ? out_.rows - 1 - at.row : 0);
    const row_pointer<T> lost(lost_count() > 0 ? lost_ + first + cols.begin : nullptr);
    read_padded(to, cols.size(), sums);
    run_loop<T, false>({0, cols.size()}, [&](auto step) SOFTNORM_LAMBDA {
      vec<T> high = vec<T>::load(sums + step.at);
      vec<T> low = fma(terms.load(step), factor, lost.present() ? lost.load(step) : T{0});
      carry(high, low);
      high.store(sums + step.at);
      if (lost.present()) lost.store(step, low);
    });
    write_line(sums, cols.size(), to);
  }

  const tensor& out_;
  tensor elements_;  // each of them once
  bool is_by_distance_;
  T* lost_ = nullptr;
};

SOFTNORM_END
