// A call of the score family: checks its options, and hands its tiles to an operator.
#pragma once

#include <softnorm/call/checks.hpp>
#include <softnorm/stats/direct_scores.hpp>

SOFTNORM_BEGIN_DETAIL

// The options that only mean something where there is a softmax denominator.
enum class accepts { scores_only, sink_and_logsumexp };

// The options that turn x into z.
template <class T>
SOFTNORM_INLINE void check_score_steps(checked_call& call, const score_options& o) {
  call.expect("scale", o.scale, any_finite<T>);
  call.expect("softcap", o.softcap, non_negative<T>);
  call.broadcasts("bias", o.bias);
  call.expect("bias_scale", o.bias_scale, any_finite<T>);
  call.broadcasts("keep", o.keep, contents::flags);
  if (is_given(o.range)) call.expect_range(o.range);
}

template <class T>
SOFTNORM_INLINE score_recipe<T> recipe_for(const tensor& x, const score_options& o) {
  return {x, o, !equals(o.scale, 1) || o.softcap != 0 || o.bias.present(), only_scales<T>(o)};
}

template <class T>
class score_call : public checked_call {
 public:
  SOFTNORM_NOINLINE score_call(const char* name, const tensor& input, const score_options& o,
                               accepts allowed = accepts::scores_only)
      : checked_call(name, "x", input, false, contents::values), recipe_(recipe_for<T>(input, o)) {
    check_score_steps<T>(*this, o);
    if (allowed == accepts::scores_only) {
      refuse("sink", is_given(o.sink));
      refuse("logsumexp", o.logsumexp.present());
    }
    if (is_given(o.sink)) expect("sink", o.sink, any_number);
    if (o.logsumexp.present()) recipe_.logsumexp = writes_each_row("logsumexp", o.logsumexp);
  }

  // With a full-row output, which gets `excluded` beyond each row's range.
  SOFTNORM_INLINE score_call(const char* name, const tensor& input, const tensor& output,
                             const score_options& o, accepts allowed = accepts::scores_only,
                             T excluded = 0)
      : score_call(name, input, o, allowed) {
    writes_rows("y", output);
    recipe_.excluded = excluded;
    only_rows_ = !wants_logsumexp();
  }

  SOFTNORM_INLINE void writes_rows(const char* name, const tensor& output) {
    writes(name, output);
    y_ = &output;
    recipe_.overwrites_input = overwrites_input();
  }

  // Makes `out` the place where each row's logsumexp goes; the option would say the same twice.
  void writes_logsumexp(const tensor& out) {
    refuse("logsumexp", wants_logsumexp());
    recipe_.logsumexp = writes_each_row("out", out);
  }

  const score_options& options() const { return recipe_.options; }
  const score_recipe<T>& recipe() const { return recipe_; }
  interval columns(place at) const { return columns_at(options().range, at, x().rows, x().cols); }

  bool wants_logsumexp() const { return recipe_.logsumexp.present(); }
  const tensor& logsumexp() const { return recipe_.logsumexp; }

  // Calls work(z, y) for each tile. y is absent if the call has no full-row output. A `work` that
  // takes any kind of z is given direct tiles too, and with `Across` those of across.hpp.
  template <bool Across = false, class Work>
  SOFTNORM_INLINE void for_each_tile(const Work& work) const {
    if (only_rows_ && x().cols == 0) return;
    const auto general = [&](tile<T>& shape) {
      score_tile<T> z(shape, recipe_);
      work(z, shape.y);
    };
    if constexpr (std::is_invocable_v<const Work&, direct_scores<T>&, const direct_rows<T>&>) {
      const auto usual = [&](const direct_tile<T>& rows) {
        return run_direct(rows, options(), work);
      };
      const direct_work<T> direct = usual;
      if constexpr (Across && is_float<T>) {
        const auto side_by_side = [&](const direct_tile<T>& rows) {
          return run_across(rows, options(), work);
        };
        const direct_work<T> across = side_by_side;
        run({x(), y_}, general, {&direct, &across});
      } else {
        run({x(), y_}, general, {&direct});
      }
    } else {
      run({x(), y_}, general);
    }
  }

  // Calls work(z, y) for each tile of one group. y is absent unless `writes`.
  void for_each_tile_of(index group, bool writes,
                        function_ref<void(score_tile<T>&, const tile_memory&)> work) const {
    row_plan plan{x(), writes ? y_ : nullptr};
    plan.groups = {group, group + 1};
    run(plan, [&](tile<T>& shape) {
      score_tile<T> z(shape, recipe_);
      work(z, shape.y);
    });
  }

 private:
  SOFTNORM_INLINE void run(row_plan plan, tile_work<T> work,
                           const direct_forms<T>& direct = {}) const {
    plan.streams = plan.y != nullptr && should_stream<T>(*plan.y, overwrites_input());
    plan.ragged = is_given(options().range);
    const auto within_range = [&](tile<T>& shape) { run_within_range(shape, work); };
    detail::for_each_tile<T>(plan, options().executor,
                             plan.ragged ? tile_work<T>(within_range) : work,
                             recipe_.only_scales ? direct : direct_forms<T>{});
  }

  SOFTNORM_NOINLINE void run_within_range(tile<T>& shape, tile_work<T> work) const {
    interval inside[vec<T>::size];
    shape.outside = recipe_.excluded;
    shape.narrow([&](index row) { return inside[row] = columns(shape.at(row)); });
    const bool prefetches = shape.upcoming.rows != 0 && shape.y.present() &&
                            shape.y.needs == in_place && !shape.is_segmented();
    // A window on a long row may fit the stack.
    if (!shape.scratch.present() && shape.height() == 1 && shape.span.size() <= scratch_size<T>) {
      with_scratch<T>([&](T* scratch) {
        shape.scratch = memory_at(scratch, 0, 0, shape.span.begin);
        work(shape);
        shape.scratch = {};
      });
    } else {
      work(shape);
    }
    if (!shape.y.present() || is_quantized(shape.y.type)) return;
    // Last, since y may be an input, and an operand's range need not be x's.
    for (index row = 0; row < shape.height(); ++row) {
      const interval cols = inside[row];
      if (prefetches) {
        // A pass asked for the next tile's whole steps alone. Asking for the rest saves a third.
        const index tail = cols.end - cols.size() % (4 * vec<T>::size);
        shape.x.template prefetch<T>(row + shape.height(), {tail, cols.end + shape.height()});
        shape.y.template prefetch<T>(row + shape.height(),
                                     {tail, lesser(x().cols, tail + tile_size<T>)});
      }
      fill_outside(shape.y.row(row), cols, x().cols, recipe_.excluded);
    }
  }

  score_recipe<T> recipe_;
  const tensor* y_ = nullptr;
  bool only_rows_ = false;  // then empty rows need no visit, however many they are
};

SOFTNORM_END
