// The backward pass of a row norm: its weight, and the sums down the columns.
#pragma once

#include <softnorm/norm/norm_call.hpp>
#include <softnorm/training/column_sums.hpp>
#include <softnorm/training/gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// dy (weight + offset), where the weight may be absent.
template <class T, class Step, class Row>
SOFTNORM_INLINE auto through_weight(Step step, const Row& dy, const Row& weight, T offset) {
  return weight.present() ? dy.load(step) * (weight.load(step) + offset) : dy.load(step);
}

// f(dy through the weight, arguments...)
template <class T, class Function>
struct of_weighted_dy : stepwise {
  static constexpr loop_form form = loop_form_of<Function>;
  Function f;
  T offset;

  template <class Step, class Row, class... Arguments>
  SOFTNORM_INLINE auto operator()(Step step, const Row& dy, const Row& weight,
                                  const Arguments&... arguments) const {
    return each(f, through_weight(step, dy, weight, offset), load(arguments, step)...);
  }
};

template <class T>
class norm_gradient_tile {
 public:
  tile<T>& shape;
  index chunk;
  source<T> x;
  source<T> dy;
  source<T> weight;

  norm_gradient_tile(tile<T>& rows, index number, const tensor& gradient,
                     const norm_gradient_options& o, const column_sums<T>* sums)
      : shape(rows),
        chunk(number),
        x(rows, rows.x),
        dy(rows, gradient),
        weight(rows, o.weight),
        options_(o),
        sums_(sums),
        rows_(gradient.rows) {}

  vec<T> rounded(const row_value& parameter) const { return rounded_for(parameter, shape, rows_); }

  // Adds dy h to dweight, and dy to dbias. Call it before `write`, since dx may be dy.
  void add_to_columns(const source<T>& h) const {
    if (sums_ != nullptr) sums_->add(chunk, h, dy);
  }

  // In these two, the first argument of f is dy through the weight.
  template <class Reducer, class Function, class... Arguments>
  SOFTNORM_INLINE auto fold(const Function& f, const Arguments&... arguments) const {
    return detail::fold<Reducer>(weighted(f), dy, weight, arguments...);
  }

  // dx = f(...) scale
  template <class Function, class... Arguments>
  SOFTNORM_INLINE void write(vec<T> scale, const Function& f, const Arguments&... arguments) const {
    write_gradient(shape.y, options_.accumulate, no_slope(shape), scale, weighted(f), dy, weight,
                   arguments...);
  }

  // `add_to_columns` and `write` in one pass, where f(dy through the weight, x, terms) gives h and
  // dx. False, with nothing done, unless every array is of T and the rows share their weight.
  template <class Function, class Terms>
  SOFTNORM_INLINE bool try_in_one_pass(const source<T>& carried, const Function& f,
                                       const Terms& terms) const {
    if (sums_ == nullptr || options_.accumulate || weight.row_bytes != 0 ||
        (x.needs | dy.needs | weight.needs | carried.needs | shape.y.cached().needs) != as_is)
      return false;
    const auto at = [&terms, f, xs = tile_memory(x), dys = tile_memory(dy),
                     more = tile_memory(carried), dxs = shape.y, w = row_in<T>(weight, 0),
                     offset = static_cast<T>(options_.weight_offset)](index row,
                                                                      auto step) SOFTNORM_LAMBDA {
      const auto g = row_in<T>(dys, row).load(step);
      const auto [h, dx] = f(w.present() ? g * (w.load(step) + offset) : g,
                             row_in<T>(xs, row).load(step), terms.for_row(row));
      row_in<T>(dxs, row).store(step, more.present() ? dx + row_in<T>(more, row).load(step) : dx);
      return pair_of(h, g);
    };
    sums_->add_each(chunk, shape.height(), shape.span, at);
    return true;
  }

 private:
  template <class Function>
  SOFTNORM_INLINE of_weighted_dy<T, Function> weighted(const Function& f) const {
    return {{}, f, static_cast<T>(options_.weight_offset)};
  }

  const norm_gradient_options& options_;
  const column_sums<T>* sums_;
  index rows_;
};

// The checks that the backward passes of all norms share, whatever the shape of their weights.
template <class T>
void check_norm_gradient_options(const checked_call& call, const norm_gradient_options& o,
                                 int parameters = 0) {
  check_norm_options<T>(call, {o.weight, o.weight_offset}, reports::nothing);
  call.refuse("dalpha", o.dalpha.present() && parameters < 1);
  call.refuse("dshift", o.dshift.present() && parameters < 2);
}

// The same for a kernel that has no weight.
template <class T>
void refuse_weights(const checked_call& call, const norm_gradient_options& o) {
  check_norm_gradient_options<T>(call, o);
  call.refuse("weight", o.weight.present());
  call.refuse("dweight", o.dweight.present());
  call.refuse("dbias", o.dbias.present());
}

template <class T>
class norm_gradient_call : public gradient_call<T> {
 public:
  // `parameters` is how many of `dalpha` and `dshift` the kernel has.
  SOFTNORM_NOINLINE norm_gradient_call(const char* name, const tensor& x, const tensor& dy,
                                       const tensor& dx, const norm_gradient_options& o,
                                       int parameters = 0, const char* x_name = "x")
      : gradient_call<T>(name, x_name, x, dy, dx, o.accumulate), options_(o) {
    check_norm_gradient_options<T>(*this, o, parameters);
    this->broadcasts("weight", o.weight);
    if (o.dweight.present() && o.weight.present() && o.weight.groups * o.weight.rows > 1)
      fail(name, "dweight is a sum over all rows, but they do not share one weight");
    const auto for_each_column = [&](const char* option, const tensor& out) {
      if (!out.present()) return;
      this->expect_shape(option, out, 1, 1, x.cols);
      this->uses(option, out, true);
      has_sums_ = true;
    };
    for_each_column("dweight", o.dweight);
    for_each_column("dbias", o.dbias);
    if (has_sums_) {
      refuse_team(*this, o.executor);
      work_ = expect_work(*this, o.work);
    }
  }

  SOFTNORM_NOINLINE void for_each_tile(function_ref<void(norm_gradient_tile<T>&)> work) const {
    const norm_gradient_options& o = options_;
    const column_sums<T> sums(has_sums_ ? this->x() : tensor(), work_, o.dbias.present());
    this->run(o.executor, nullptr, has_sums_, [&](tile<T>& shape, index chunk) {
      norm_gradient_tile<T> t(shape, chunk, this->dy_, o, has_sums_ ? &sums : nullptr);
      work(t);
    });
    if (o.dweight.present()) sums.write(0, line_of(o.dweight, {}), this->x().cols, o.accumulate);
    if (o.dbias.present()) sums.write(1, line_of(o.dbias, {}), this->x().cols, o.accumulate);
  }

 private:
  const norm_gradient_options& options_;
  bool has_sums_ = false;
  double* work_ = nullptr;
};

SOFTNORM_END
