// The backward pass of a row norm: its checks, and its tiles, which see dy through the weight.
#pragma once

#include <softnorm/norm/norm_call.hpp>
#include <softnorm/training/weight_gradients.hpp>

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

// Which a kernel is to take of a tile. One that differentiates row values may see each tile twice.
enum class gradients : std::uint8_t { all, of_row_values, of_arrays };

template <class T>
class norm_gradient_tile {
 public:
  tile<T>& shape;
  index chunk;
  source<T> x;
  source<T> dy;
  source<T> weight;
  gradients wanted = gradients::all;

  norm_gradient_tile(tile<T>& rows, index number, const source<T>& gradient, index rows_in_group,
                     const norm_gradient_options& o, const weight_gradients<T>& sums)
      : shape(rows),
        chunk(number),
        x(rows, rows.x),
        dy(gradient),
        weight(rows, o.weight),
        options_(o),
        sums_(sums),
        rows_(rows_in_group) {}

  // For an earlier step of the forward pass, which this gradient reaches.
  norm_gradient_tile with_dy(const source<T>& gradient) const {
    return {shape, chunk, gradient, rows_, options_, sums_};
  }

  // This tile of another array.
  SOFTNORM_INLINE source<T> of(const tensor& array) const { return {shape, array}; }

  vec<T> rounded(const row_value& parameter) const { return rounded_for(parameter, shape, rows_); }
  bool accumulates() const { return options_.accumulate; }

  // Adds dy h to dweight, and dy to dbias, where h = values by[0] + by[1]. Call it once, and before
  // `write`, since dx may be dy.
  void add_to_columns(const source<T>& values, const row_terms<T, 2>& by = as_they_are<T>()) const {
    sums_.add(chunk, values, by, dy);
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

  // `add_to_columns` and `write` in one pass, where f(dy through the weight, x, terms...) gives h
  // and dx. False, with nothing done, unless every array is of T and the rows share their weight.
  template <class Function, class... Terms>
  SOFTNORM_INLINE bool try_in_one_pass(const source<T>& carried, const Function& f,
                                       const Terms&... terms) const {
    const column_sums<T>* const sums = sums_.by_column();
    if (sums == nullptr || options_.accumulate || weight.row_bytes != 0 ||
        (x.needs | dy.needs | weight.needs | carried.needs | shape.y.cached().needs) != as_is)
      return false;
    const auto at = [&terms..., f, xs = tile_memory(x), dys = tile_memory(dy),
                     more = tile_memory(carried), dxs = shape.y, w = row_in<T>(weight, 0),
                     offset = weight_offset()](index row, auto step) SOFTNORM_LAMBDA {
      const auto g = row_in<T>(dys, row).load(step);
      const auto [h, dx] = f(w.present() ? g * (w.load(step) + offset) : g,
                             row_in<T>(xs, row).load(step), load(for_row(terms, row, 0), step)...);
      row_in<T>(dxs, row).store(step, more.present() ? dx + row_in<T>(more, row).load(step) : dx);
      return pair_of(h, g);
    };
    sums->add_each(chunk, shape.height(), shape.span, at);
    return true;
  }

  T weight_offset() const { return static_cast<T>(options_.weight_offset); }

  // f as a function whose first two arguments are dy and the weight.
  template <class Function>
  SOFTNORM_INLINE of_weighted_dy<T, Function> weighted(const Function& f) const {
    return {{}, f, weight_offset()};
  }

 private:
  const norm_gradient_options& options_;
  const weight_gradients<T>& sums_;
  index rows_;
};

// The options that only some norms' backward passes take.
enum rare_option : std::uint8_t {
  takes_dalpha = 1,
  takes_dshift = 2,
  takes_bias = 4,
  takes_dv = 8,
  takes_dvariance = 16
};

// The checks that the backward passes of all norms share, whatever the shape of their weights.
template <class T>
SOFTNORM_NOINLINE void check_norm_gradient_options(const checked_call& call,
                                                   const norm_gradient_options& o,
                                                   unsigned rare = 0) {
  check_norm_options<T>(call, {o.weight, o.weight_offset}, reports::nothing);
  call.refuse("dalpha", o.dalpha.present() && (rare & takes_dalpha) == 0);
  call.refuse("dshift", o.dshift.present() && (rare & takes_dshift) == 0);
  call.refuse("bias", o.bias.present() && (rare & takes_bias) == 0);
  call.refuse("dv", o.dv.present() && (rare & takes_dv) == 0);
  call.refuse("dvariance", o.dvariance.present() && (rare & takes_dvariance) == 0);
}

// The same for a kernel that has no weight.
template <class T>
void refuse_weights(const checked_call& call, const norm_gradient_options& o, unsigned rare = 0) {
  check_norm_gradient_options<T>(call, o, rare);
  call.refuse("weight", o.weight.present());
  call.refuse("dweight", o.dweight.present());
  call.refuse("dbias", o.dbias.present());
}

template <class T>
class norm_gradient_call : public gradient_call<T> {
 public:
  // Its `row_plan`'s, if it sums down the columns. A tall tile outgrows the scratch, so a kernel
  // that keeps computed rows there leaves this at 1.
  index tallness = 1;

  SOFTNORM_NOINLINE norm_gradient_call(const char* name, const tensor& x, const tensor& dy,
                                       const tensor& dx, const norm_gradient_options& o,
                                       unsigned rare = 0, const char* x_name = "x")
      : gradient_call<T>(name, x_name, x, dy, dx, o.accumulate), options_(o), sums_(o.accumulate) {
    check_norm_gradient_options<T>(*this, o, rare);
    this->broadcasts("weight", o.weight);
    this->broadcasts("bias", o.bias);
    sums_.expect(*this, "dweight", o.dweight, o.weight, o.dbias, o);
  }

  // For a kernel that refuses weights, and has an array of its own whose gradient is such a sum.
  void sums_for(const tensor& array, const char* name, const tensor& gradient) {
    sums_.expect(*this, name, gradient, array, options_.dbias, options_);
  }

  SOFTNORM_NOINLINE void for_each_tile(function_ref<void(norm_gradient_tile<T>&)> work) {
    const executor& threads = options_.executor;
    gradients wanted = gradients::all;
    const auto on_tile = [&](tile<T>& shape, index chunk) {
      norm_gradient_tile<T> t(shape, chunk, {shape, this->dy_}, this->x().rows, options_, sums_);
      t.wanted = wanted;
      work(t);
    };
    if (!sums_.are_sums_of_rows()) {
      sums_.clear_if_empty();
      return this->run(threads, nullptr, on_tile);
    }
    wanted = gradients::of_row_values;
    wanted = this->run_for_heads(threads, on_tile) ? gradients::of_arrays : gradients::all;
    const auto by_entries = [&](row_plan& plan, chunk_work<T> on_dx) {
      plan.tallness = tallness;
      sums_.run(plan, threads, on_dx);
    };
    const typename gradient_call<T>::tile_order order{column_chunks(this->x()).count, by_entries};
    this->run(threads, nullptr, on_tile, &order);
  }

 private:
  const norm_gradient_options& options_;
  weight_gradients<T> sums_;
};

SOFTNORM_END
