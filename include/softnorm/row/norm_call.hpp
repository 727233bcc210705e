// A call of the norm family: checks its options, and hands its rows to an operator.
#pragma once

#include <softnorm/core/checks.hpp>
#include <softnorm/core/options.hpp>
#include <softnorm/row/moments.hpp>

SOFTNORM_BEGIN_DETAIL

// Which of the options `mean` and `inv_std` an operator can fill.
enum class reports { nothing, inv_std, mean_and_inv_std };

// The checks that all norms share, whatever the shape of their weights.
template <class T>
void check_norm_options(const checked_call& call, const norm_options& o, reports offered) {
  call.expect("weight_offset", o.weight_offset, any_finite<T>);
  if (o.weight_offset != 0 && !o.weight.present()) {
    fail(call.kernel(), "weight_offset is %g, but there is no weight", o.weight_offset.value);
  }
  call.refuse("mean", o.mean.present() && offered != reports::mean_and_inv_std);
  call.refuse("inv_std", o.inv_std.present() && offered == reports::nothing);
}

template <class T>
struct norm_row {
  place at;
  stored<T> x;
  affine_target<T> y;
  row_cache<T>& cache;

  // Call before the first of several passes, for one source of the row.
  void hold_if_short(source<T>& values) const { cache.hold_if_short(values); }

  // This row of another input of x's shape.
  stored<T> of(const tensor& array) const { return {line_of(array, at), x.size, x.threads}; }
};

template <class T>
class norm_call : public checked_call {
 public:
  using row_work = function_ref<void(norm_row<T>&)>;

  SOFTNORM_NOINLINE norm_call(const char* name, const tensor& input, const tensor& output,
                              const norm_options& o, reports offered = reports::nothing)
      : checked_call(name, "x", input), options_(o), y_(output) {
    check_norm_options<T>(*this, o, offered);
    broadcasts("weight", o.weight);
    broadcasts("bias", o.bias);
    writes("y", output);
    if (o.mean.present()) mean_ = writes_each_row("mean", o.mean);
    if (o.inv_std.present()) inv_std_ = writes_each_row("inv_std", o.inv_std);
  }

  const norm_options& options() const { return options_; }
  const tensor& y() const { return y_; }
  bool streams() const { return should_stream<T>(y_, in_place()); }
  // Adding -0 changes no weight, not even a zero's sign.
  T weight_offset() const {
    return options_.weight_offset == 0 ? T{-0.0} : static_cast<T>(options_.weight_offset);
  }
  bool has_reports() const { return mean_.present() || inv_std_.present(); }

  vec<T> value_of(const row_value& parameter, const norm_row<T>& row) const {
    return static_cast<T>(value_at(parameter, row.at, x().rows));
  }

  SOFTNORM_NOINLINE void report_row(place at, double mean, double inv_std) const {
    report(mean_, at, mean);
    report(inv_std_, at, inv_std);
  }

  void each_row(row_work work) const {
    each_run([&](index first, index last, const executor* split) {
      place at = place_of(first, x().rows);
      for (; first < last; ++first, at = next_place(at, x().rows)) one_row(at, split, work);
    });
  }

  template <class Work>
  void each_run(const Work& work) const {
    if (x().cols == 0 && !has_reports()) return;
    share_out(options_.executor, row_count(), x().cols, work);
  }

  SOFTNORM_NOINLINE void one_row(place at, const executor* split, row_work work) const {
    const index size = x().cols;
    row_cache<T> cache;
    norm_row<T> row{at,
                    {line_of(x(), at), size, split},
                    {{line_of(y_, at), size, streams()},
                     {line_of(options_.weight, at), size},
                     {line_of(options_.bias, at), size},
                     weight_offset()},
                    cache};
    row.x.upcoming = lookahead_for<T>(x(), at, 0);
    work(row);
  }

  // Writes `values`, centred and divided by max(spread, least). `spread` is in the frame of `m`.
  SOFTNORM_NOINLINE void write_divided(const norm_row<T>& row, const source<T>& values,
                                       moments<T> m, double spread, double least = 0) const {
    const double scale = m.about.scale;
    if (scale > 1 ? spread < least * scale : spread / scale < least) {
      if (scale < 1 || least > 1) m = m.unscaled();  // 1 / least may overflow outside the frame
      spread = least * double{m.about.scale};
    }
    map(row.y, m.dividing_by(spread).function(), values);
    if (has_reports()) report_row(row.at, m.mean(), double{m.about.scale} / spread);
  }

  // Writes values / max(their Euclidean norm, eps).
  void write_unit_length(const norm_row<T>& row, source<T>& values, double eps) const {
    row.hold_if_short(values);
    const moments<T> m = moments_of<false>(values, 0);
    write_divided(row, values, m, m.norm(values.size), eps);
  }

  // Writes `values` with a variance, or without `Centred` a mean square, of 1.
  template <bool Centred>
  SOFTNORM_NOINLINE void write_standardized(const norm_row<T>& row, source<T>& values,
                                            double eps) const {
    row.hold_if_short(values);
    const moments<T> m = moments_of<Centred>(values, eps);
    map(row.y, m.standardize(eps).function(), values);
    if (has_reports()) report_row(row.at, m.mean(), m.inv_std(eps));
  }

 private:
  const norm_options& options_;
  const tensor& y_;
  tensor mean_;
  tensor inv_std_;
};

SOFTNORM_END
