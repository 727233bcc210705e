// What all backward passes share: their arrays, the last step of dx, and the order of their rows.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/tile/row_terms.hpp>
#include <softnorm/training/options.hpp>
#include <softnorm/training/row_gradient.hpp>

SOFTNORM_BEGIN_DETAIL

// The slope of tanh, from its value.
template <class V>
SOFTNORM_INLINE V tanh_slope(const V& value) {
  return fma(-value, value, scalar_of<V>{1});
}

// earlier + f slope scale, where `earlier` and `slope` may be absent. The slope is at most 1, so it
// goes first, lest f scale overflow. Where f is 0 so is the product, whatever the slope.
template <class T, class Function>
struct chained : stepwise {
  static constexpr loop_form form = at_most(loop_form_of<Function>, loop_form::unrolled);
  Function f;

  template <class Step, class Row, class... Arguments>
  SOFTNORM_INLINE auto operator()(Step step, const Row& earlier, const Row& slope, vec<T> scale,
                                  const Arguments&... arguments) const {
    const auto inner = apply(f, step, arguments...);
    auto outer = inner;
    if (SOFTNORM_UNLIKELY(slope.present())) outer = outer * slope.load(step);
    outer = zero_where(inner == T{0}, fma(outer, scale, T{0}));
    return earlier.present() ? outer + earlier.load(step) : outer;
  }
};

// The same without those two, for a finite scale. A sum with +0 leaves no -0.
template <class T, class Function>
struct only_scaled : stepwise {
  static constexpr loop_form form = loop_form_of<Function>;
  Function f;

  template <class Step, class Row, class... Arguments>
  SOFTNORM_INLINE auto operator()(Step step, const Row& /*absent*/, vec<T> scale,
                                  const Arguments&... arguments) const {
    return fma(apply(f, step, arguments...), scale, T{0});
  }
};

// dx = f(arguments...) scale slope, or that much more with `accumulate`.
template <class T, class Function, class... Arguments>
SOFTNORM_INLINE void write_gradient(const tile_memory& dx, bool accumulate, const source<T>& slope,
                                    vec<T> scale, const Function& f,
                                    const Arguments&... arguments) {
  const source<T> earlier(slope.shape, accumulate ? dx : tile_memory{});
  if constexpr (loop_form_of<Function> != loop_form::compact) {
    if (!accumulate && slope.is_plain() && !any(~(abs(scale) <= largest<T>)))
      return map(dx, only_scaled<T, Function>{{}, f}, earlier, scale, arguments...);
  }
  map(dx, chained<T, Function>{{}, f}, earlier, slope, scale, arguments...);
}

template <class T>
SOFTNORM_INLINE source<T> no_slope(tile<T>& shape) {
  return {shape, tile_memory{}};
}

template <class T>
class gradient_call : public checked_call {
 public:
  // `saved` is what the forward pass left: its input or its output. A dy of another shape is for
  // the kernel to check.
  gradient_call(const char* name, const char* saved_name, const tensor& saved, const tensor& dy,
                const tensor& dx, bool accumulate, bool dy_is_like_dx = true)
      : checked_call(name, saved_name, saved), dy_(dy), dx_(dx), accumulate_(accumulate) {
    if (dy_is_like_dx) reads("dy", dy);
    writes("dx", dx);
  }

  interval groups{0, x().groups};  // which it visits, if it takes no sum over the rows

  // Has the call compute the gradient of a row value. There may be three.
  void differentiates(row_gradient& parameter) {
    if (parameter.is_wanted()) parameters_[count_++] = &parameter;
    has_total_ |= parameter.is_summed();
    sums_by_head(parameter.heads());
  }

  // Has the chunks take the rows head by head. That suits a sum for each group too.
  void sums_by_head(index heads) {
    const auto suits_any = [&](index count) { return count == 1 || count == x().groups; };
    if (heads != heads_ && !suits_any(heads) && !suits_any(heads_)) {
      fail(kernel(),
           "the gradients that repeat must have one number of heads, but have %lld and %lld",
           printable(heads_), printable(heads));
    }
    if (heads_ == 1 || !suits_any(heads)) heads_ = heads;
  }

 protected:
  // An order of the rows that a kernel chooses. It calls work(tile, chunk) as `for_each_tile_in`
  // does.
  struct tile_order {
    index chunks;
    function_ref<void(row_plan&, chunk_work<T> work)> run;
  };

  SOFTNORM_NOINLINE void run(const executor& threads, const range* columns, chunk_work<T> work,
                             const tile_order* order = nullptr) const {
    // The driver may put a buffer in the place of an output, which lacks what dx holds.
    row_plan plan{x(), accumulate_ ? nullptr : &dx_, overwrites_input(), columns};
    plan.groups = groups;
    const auto on_dx = [&](tile<T>& shape, index chunk = 0) {
      if (accumulate_) shape.y = shape.memory_of(dx_);
      work(shape, chunk);
      if (accumulate_) shape.y = {};
    };
    if (order != nullptr || has_total_) return run_in_chunks(plan, threads, on_dx, order);
    if (x().cols > 0 || count_ > 0) for_each_tile<T>(plan, threads, on_dx);
  }

  // Sums by head need an order of their own. If there are any, this takes the gradients of all the
  // row values in tiles that have no dx, leaves none for `run`, and returns true.
  bool run_for_heads(const executor& threads, chunk_work<T> work) {
    if (heads_ == 1) return false;
    row_plan plan{x()};
    run_in_chunks(plan, threads, work, nullptr);
    count_ = 0;
    return true;
  }

  const tensor& dy_;
  const tensor& dx_;
  bool accumulate_;

 private:
  SOFTNORM_NOINLINE void run_in_chunks(row_plan& plan, const executor& threads, chunk_work<T> work,
                                       const tile_order* order) const {
    refuse_team(*this, threads);
    row_chunks chunks(x(), 1);
    chunks.heads = heads_;
    if (heads_ > 1) chunks.count = at_most(chunks.count, row_gradient::most_chunks_of_heads);
    for (int nth = 0; nth < count_; ++nth)
      parameters_[nth]->start(order != nullptr ? order->chunks : chunks.count);
    order != nullptr ? order->run(plan, work)
                     : for_each_tile_in<T>(chunks, plan, threads, true, work);
    for (int nth = 0; nth < count_; ++nth) parameters_[nth]->finish();
  }

  row_gradient* parameters_[3] = {};
  int count_ = 0;
  index heads_ = 1;
  bool has_total_ = false;
};

SOFTNORM_END
