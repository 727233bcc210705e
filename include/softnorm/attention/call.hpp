// A call of attention: checks its arguments, and holds what is the same for all its pieces.
#pragma once

#include <softnorm/attention/sequences.hpp>
#include <softnorm/attention/weighting_form.hpp>
#include <softnorm/tile/tuning.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class attention_call : public checked_call {
 public:
  const input& q;
  const input& k;
  const input& v;
  const weighting_form& weighting;
  const attention_options& o;
  const sequence_list sequences;
  const index group;  // the query heads that read each key head
  const bool has_mask = o.bias.present() || o.keep.present();
  const output* out = nullptr;
  tensor logsumexp;

  SOFTNORM_NOINLINE attention_call(const char* name, const input& queries, const input& keys,
                                   const input& values, const weighting_form& form,
                                   const attention_options& options)
      : checked_call(name, "q", queries),
        q(queries),
        k(keys),
        v(values),
        weighting(form),
        o(options),
        sequences(with_cache(), o.batch, k),
        group(checked_group()) {
    check_scores();
    check_weighting();
  }

  // Only after this may the call write. `attention_work_size` has no outputs.
  void writes_outputs(const output& result) {
    expect_shape("out", result, q.groups, q.rows, v.cols);
    writes_early_in_any_shape("out", result);
    out = &result;
    logsumexp = may_write_each_row("logsumexp", o.logsumexp);
  }

  index row_operator_type() const { return is_float<T> ? 0 : 1; }
  bool calls_back() const {
    return weighting.call_back[0] != nullptr || weighting.call_back[1] != nullptr;
  }

  // A weight that depends on the number of live keys needs that first, and a range alone gives it.
  bool streams() const {
    return weighting.stream == streams_as::softmax || weighting.stream == streams_as::sigmoid ||
           has_gain();
  }
  // Such a weighting is streamed as a plain one of gain z + shift.
  bool has_gain() const { return weighting.stream > streams_as::sigmoid && !has_mask; }

 private:
  checked_call& with_cache() {
    refuse_repeating("k", k);
    refuse_repeating("v", v);
    keeps("k", k, contents::values);
    keeps("v", v, contents::values);
    expect_shape("k", k, k.groups, k.rows, q.cols);
    expect_shape("v", v, k.groups, k.rows, v.cols);
    return *this;
  }

  index checked_group() const {
    const index key_heads = sequences.key_heads;
    if (q.groups == 0) return 1;
    if (key_heads == 0 || q.groups % key_heads != 0) {
      fail(kernel(), "q has %lld heads, which must be a multiple of k's %lld", printable(q.groups),
           printable(key_heads));
    }
    return q.groups / key_heads;
  }

  void check_scores() {
    if (is_given(o.scale)) expect("scale", o.scale, any_finite<T>);
    expect("softcap", o.softcap, non_negative<T>);
    check_mask("bias", o.bias, contents::reals);
    expect("bias_scale", o.bias_scale, any_finite<T>);
    check_mask("keep", o.keep, contents::flags);
    if (is_given(o.range)) expect_range(o.range);
    if (is_given(o.sink)) expect("sink", o.sink, any_number);
    if (is_given(o.alibi)) expect("alibi", o.alibi, any_finite<T>);
  }

  // In a batch a mask may be wider than the longest sequence, so that one mask serves every step.
  void check_mask(const char* name, const tensor& mask, contents kind) {
    if (!mask.present()) return;
    const bool may_be_wider = o.batch.detail_kind != batch_kind::single;
    expect_rows_of(name, mask, at_least(sequences.longest, may_be_wider ? mask.cols : 0));
    keeps(name, mask, kind);
  }

  void check_weighting() {
    if (!weighting.has_denominator && (is_given(o.sink) || o.logsumexp.present())) {
      fail(kernel(), "the option %s has no meaning for the weighting %s",
           is_given(o.sink) ? "sink" : "logsumexp", weighting.name);
    }
    if (calls_back() && weighting.call_back[row_operator_type()] == nullptr)
      fail(kernel(), "the custom weighting takes no view of %s", name_of(element_of<T>));
    if (is_given(weighting.first)) expect_count("the weighting's parameter", weighting.first);
    if (is_given(weighting.second)) expect_count("the weighting's parameter", weighting.second);
    // On rows of no scores the operator checks its parameters, and does nothing else.
    if (const auto weigh = weighting.weigh[row_operator_type()])
      weigh(view<T>(nullptr, {q.groups, q.rows, 0}), weighting.first, weighting.second, {});
  }
};

SOFTNORM_END
