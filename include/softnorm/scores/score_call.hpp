// A call of the score family: checks its options, and hands its tiles to an operator.
#pragma once

#include <softnorm/call/checks.hpp>
#include <softnorm/scores/score_tile.hpp>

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
  const bool adds_or_caps = o.softcap != 0 || o.bias.present();
  const bool has_common_scale =
      is_constant(o.scale) && o.scale.detail_constant >= smallest_normal<T>;
  return {x, o, adds_or_caps || !equals(o.scale, 1),
          has_common_scale && !adds_or_caps && !o.keep.present()};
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
  SOFTNORM_NOINLINE score_call(const char* name, const tensor& input, const tensor& output,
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

  // Calls work(z, y) for each tile. y is absent if the call has no full-row output.
  template <class Work>
  SOFTNORM_INLINE void for_each_tile(const Work& work) const {
    if (only_rows_ && x().cols == 0) return;
    run(plan_for(y_), work);
  }

  // Calls work(z, y) for each tile of one group. y is absent unless `writes`.
  void for_each_tile_of(index group, bool writes,
                        function_ref<void(score_tile<T>&, const tile_memory&)> work) const {
    row_plan plan = plan_for(writes ? y_ : nullptr);
    plan.groups = {group, group + 1};
    run(plan, work);
  }

 private:
  SOFTNORM_INLINE row_plan plan_for(const tensor* y) const {
    const range& given = options().range;
    return {x(), y, overwrites_input(), is_given(given) ? &given : nullptr, recipe_.excluded};
  }

  template <class Work>
  SOFTNORM_INLINE void run(const row_plan& plan, const Work& work) const {
    detail::for_each_tile<T>(plan, options().executor, [&](tile<T>& shape) SOFTNORM_LAMBDA {
      score_tile<T> z(shape, recipe_);
      work(z, shape.y);
    });
  }

  score_recipe<T> recipe_;
  const tensor* y_ = nullptr;
  bool only_rows_ = false;  // then empty rows need no visit, however many they are
};

SOFTNORM_END
