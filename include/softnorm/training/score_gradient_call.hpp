// The backward pass of a kernel that takes scores: from the gradient by z to that by x.
#pragma once

#include <softnorm/scores/score_call.hpp>
#include <softnorm/training/gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// What a backward pass is given of the forward one. A reduction writes a few values for each row,
// so its kernel checks and reads dy itself.
enum class saves { output, input, input_of_reduction };

// Which of the options' gradients a kernel can fill.
enum class offers {
  nothing,
  dalpha,
  dgain_and_dshift,
  dtop_and_doffset,
  dsink,
  dsink_and_ds,
  dsink_ds_and_db
};

template <class T>
class score_gradient_tile {
 public:
  tile<T>& shape;
  index chunk;
  source<T> saved;
  source<T> dy;

  score_gradient_tile(tile<T>& rows, index number, const tensor& gradient, const tensor& x,
                      index rows_in_group, const gradient_options& o)
      : shape(rows),
        chunk(number),
        saved(rows, rows.x),
        dy(rows, gradient),
        x_(x),
        options_(o),
        rows_(rows_in_group) {
    if (SOFTNORM_UNLIKELY(dy.needs == staged)) dy.materialize(room_.for_rows(shape));
  }

  wide<T> values_of(const row_value& parameter) const {
    return values_for(parameter, shape, rows_);
  }

  // dx, where the gradient by z is `factor` times f(arguments...).
  template <class Function, class... Arguments>
  SOFTNORM_INLINE void write(const wide<T>& factor, const Function& f,
                             const Arguments&... arguments) const {
    const vec<T> scale = (values_of(options_.scale) * factor).rounded();
    if (SOFTNORM_UNLIKELY(options_.softcap != 0)) {
      return with_cap_slope([&](const source<T>& slope) {
        map(shape.y, chained<T, Function>{{}, f}, earlier(), slope, scale, arguments...);
      });
    }
    write_gradient(shape.y, options_.accumulate, no_slope(shape), scale, f, arguments...);
  }

 private:
  SOFTNORM_INLINE source<T> earlier() const {
    return {shape, options_.accumulate ? shape.y : tile_memory{}};
  }

  SOFTNORM_NOINLINE void with_cap_slope(function_ref<void(const source<T>&)> use) const {
    const auto slope = [](vec<T> x, vec<T> scale, vec<T> cap) {
      return tanh_slope(tanh(x * scale / cap));
    };
    const source<T> x(shape, x_);
    const vec<T> cap = cap_in<T>(options_.softcap);
    use(derive(compact(slope), x, values_of(options_.scale).rounded(), cap));
  }

  const tensor& x_;
  const gradient_options& options_;
  index rows_;
  buffer<T> room_;  // so that a short dy along another axis is transposed only once
};

template <class T>
class score_gradient_call : public gradient_call<T> {
 public:
  SOFTNORM_NOINLINE score_gradient_call(const char* name, saves what, const tensor& saved,
                                        const tensor& dy, const tensor& dx,
                                        const gradient_options& o, offers offered = offers::nothing)
      : gradient_call<T>(name, what == saves::output ? "y" : "x", saved, dy, dx, o.accumulate,
                         what != saves::input_of_reduction),
        options_(o),
        input_(what == saves::output ? o.x : saved),
        full_dy_(what == saves::input_of_reduction ? tensor() : dy),
        scores_{o.scale, o.softcap, o.bias, o.bias_scale, o.keep, o.range},
        recipe_(recipe_for<T>(saved, scores_)) {
    recipe_.overwrites_input = true;  // so that no scores wait in dx
    const bool has_sink = offered >= offers::dsink;
    const bool has_logsumexp = has_sink && what != saves::input_of_reduction;
    this->refuse("dsink", o.dsink.present() && !has_sink);
    this->refuse("dalpha", o.dalpha.present() && offered != offers::dalpha);
    this->refuse("ds", o.ds.present() && offered < offers::dsink_and_ds);
    this->refuse("db", o.db.present() && offered != offers::dsink_ds_and_db);
    this->refuse("dgain", o.dgain.present() && offered != offers::dgain_and_dshift);
    this->refuse("dshift", o.dshift.present() && offered != offers::dgain_and_dshift);
    this->refuse("dtop", o.dtop.present() && offered != offers::dtop_and_doffset);
    this->refuse("doffset", o.doffset.present() && offered != offers::dtop_and_doffset);
    this->refuse("sink", is_given(o.sink) && !has_sink);
    this->refuse("logsumexp", is_given(o.logsumexp) && !has_logsumexp);
    this->refuse("x", what != saves::output && o.x.present());
    this->refuse("bias", what == saves::output && o.bias.present());
    this->refuse("keep", what == saves::output && o.keep.present());
    check_score_steps<T>(*this, scores_);
    if (o.x.present()) this->reads("x", o.x);
    if (o.softcap != 0 && !input_.present())
      fail(name, "a soft cap needs the forward's input in the option x");
    if (o.dsink.present() && !(is_given(o.sink) && is_given(o.logsumexp) == has_logsumexp))
      fail(name, "dsink needs the %s",
           has_logsumexp ? "options sink and logsumexp" : "option sink");
    if (is_given(o.sink)) this->expect("sink", o.sink, any_number);
    if (is_given(o.logsumexp)) this->expect_count("logsumexp", o.logsumexp);
  }

  // The forward's scores, for a kernel that is given its input.
  score_tile<T> scores_of(score_gradient_tile<T>& t) const { return {t.shape, recipe_}; }
  const score_options& score_steps() const { return scores_; }

  // Where a tile's worth of other values can wait while z is in use, if there is such a place.
  tile_memory room_beside(const source<T>& z) const {
    const tile<T>& shape = z.shape;
    if (shape.scratch.present() && shape.scratch.data != z.data) return shape.scratch;
    const bool is_free = !this->accumulate_ && !this->overwrites_input();
    return is_free && shape.y.cached().is_plain() ? shape.y.cached() : tile_memory{};
  }

  SOFTNORM_NOINLINE void for_each_tile(function_ref<void(score_gradient_tile<T>&)> work) const {
    const range* columns = is_given(options_.range) ? &options_.range : nullptr;
    this->run(options_.executor, columns, [&](tile<T>& shape, index chunk) {
      score_gradient_tile<T> t(shape, chunk, full_dy_, input_, this->x().rows, options_);
      work(t);
    });
  }

 private:
  const gradient_options& options_;
  const tensor& input_;
  tensor full_dy_;  // absent for a reduction
  score_options scores_;
  score_recipe<T> recipe_;
};

SOFTNORM_END
