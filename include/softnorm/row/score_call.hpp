// A call of the score family: checks its options, and hands its rows to an operator.
#pragma once

#include <softnorm/core/checks.hpp>
#include <softnorm/row/score_row.hpp>

SOFTNORM_BEGIN_DETAIL

// The options that only mean something where there is a softmax denominator.
enum class accepts { scores_only, sink_and_logsumexp };

// From this length on a row is read twice rather than kept anywhere: it outgrows the cache. That
// costs a second exponential, so narrow registers wait until memory is much the slower.
template <class T>
inline constexpr index long_row = (index{sizeof(vec<T>) == 64 ? 8 : 64} << 20U) / index{sizeof(T)};

template <class T>
class score_call : public checked_call {
 public:
  using row_work = function_ref<void(score_row<T>&, const target<T>&)>;

  SOFTNORM_NOINLINE score_call(const char* name, const tensor& input, const score_options& o,
                               accepts allowed = accepts::scores_only)
      : checked_call(name, "x", input), options_(o) {
    expect("scale", o.scale, any_finite<T>);
    expect("softcap", o.softcap, non_negative<T>);
    broadcasts("bias", o.bias);
    expect("bias_scale", o.bias_scale, any_finite<T>);
    broadcasts("keep", o.keep, contents::flags);
    expect_range(o.range);
    if (allowed == accepts::scores_only) {
      refuse("sink", is_given(o.sink));
      refuse("logsumexp", o.logsumexp.present());
    }
    if (is_given(o.sink)) expect("sink", o.sink, any_number);
    if (o.logsumexp.present()) logsumexp_ = writes_each_row("logsumexp", o.logsumexp);
  }

  // With a full-row output, which gets `outside` beyond each row's range.
  score_call(const char* name, const tensor& input, const tensor& output, const score_options& o,
             accepts allowed = accepts::scores_only, T outside = 0)
      : score_call(name, input, o, allowed) {
    writes_rows("y", output);
    outside_ = outside;
    only_rows_ = !wants_logsumexp();
  }

  void writes_rows(const char* name, const tensor& output) {
    writes(name, output);
    y_ = &output;
  }

  // Makes `out` the place where each row's logsumexp goes; the option would say the same twice.
  void writes_logsumexp(const tensor& out) {
    refuse("logsumexp", wants_logsumexp());
    logsumexp_ = writes_each_row("out", out);
  }

  const score_options& options() const { return options_; }
  bool has_rows() const { return y_ != nullptr; }
  const tensor& y() const { return *y_; }
  bool streams() const { return y_ != nullptr && should_stream<T>(*y_, in_place()); }

  interval columns(place at) const { return columns_at(options_.range, at, x().rows, x().cols); }

  const tensor& logsumexp() const { return logsumexp_; }
  bool wants_logsumexp() const { return logsumexp_.present(); }
  void report_logsumexp(place at, double value) const { report(logsumexp_, at, value); }

  // Calls work(z, y) for each row. y is the part of the output that the row's range covers.
  void each_row(row_work work) const {
    each_run([&](index first, index last, const executor* split) {
      place at = place_of(first, x().rows);
      for (; first < last; ++first, at = next_place(at, x().rows)) one_row(at, split, work);
    });
  }

  // Calls work(first, last, split) for runs of rows, on the executor's threads.
  void each_run(function_ref<void(index, index, const executor*)> work) const {
    if (only_rows_ && x().cols == 0) return;
    share_out(options_.executor, row_count(), x().cols, work);
  }

  SOFTNORM_NOINLINE void one_row(place at, const executor* split, row_work work,
                                 bool writes = true) const {
    const interval cols = columns(at);
    score_row<T> z(x(), options_, at, cols, split);
    z.upcoming = lookahead_for<T>(x(), at, cols.begin);
    writes = writes && y_ != nullptr;
    const target<T> out(writes ? z.slice(*y_) : line{}, z.size, streams());
    row_cache<T> cache;
    if (z.size <= cache_size<T>) {
      z.offer(cache.values);
    } else if (z.size < long_row<T> && !in_place()) {
      z.offer(out.direct());
    }
    work(z, out);
    if (writes) fill_outside(at, cols);
  }

  SOFTNORM_INLINE void fill_outside(place at, interval cols) const {
    if (cols.begin > 0) fill_line(line_of(*y_, at), cols.begin, outside_);
    if (cols.end < x().cols)
      fill_line(line_of(*y_, at).from(cols.end), x().cols - cols.end, outside_);
  }

 private:
  void expect_range(const range& cols) {
    if (cols.detail_kind == range_kind::between) {
      expect("the range's begin", cols.detail_first, whole_number);
      expect("the range's end", cols.detail_second, whole_number);
    } else if (cols.detail_kind == range_kind::causal) {
      if (is_given(cols.detail_first)) expect("the range's size", cols.detail_first, natural);
      if (is_given(cols.detail_second))
        expect("the range's offset", cols.detail_second, whole_number);
    }
  }

  const score_options& options_;
  const tensor* y_ = nullptr;
  tensor logsumexp_;
  T outside_ = 0;
  bool only_rows_ = false;  // then empty rows need no visit, however many they are
};

SOFTNORM_END
