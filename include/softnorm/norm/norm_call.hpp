// A call of the norm family: checks its options, and hands its tiles to an operator.
#pragma once

#include <softnorm/call/checks.hpp>
#include <softnorm/norm/norm_tile.hpp>

SOFTNORM_BEGIN_DETAIL

// Which of the options `mean` and `inv_std` an operator can fill.
enum class reports { nothing, inv_std, mean_and_inv_std };

// The checks that all norms share, whatever the shape of their weights.
template <class T>
SOFTNORM_INLINE void check_norm_options(const checked_call& call, const norm_options& o,
                                        reports offered) {
  if (o.weight_offset != 0) {
    call.expect("weight_offset", o.weight_offset, any_finite<T>);
    if (!o.weight.present())
      fail(call.kernel(), "weight_offset is %g, but there is no weight", o.weight_offset.value);
  }
  call.refuse("mean", o.mean.present() && offered != reports::mean_and_inv_std);
  call.refuse("inv_std", o.inv_std.present() && offered == reports::nothing);
}

template <class T>
class norm_call : public checked_call {
 public:
  SOFTNORM_NOINLINE norm_call(const char* name, const tensor& input, const tensor& output,
                              const norm_options& o, reports offered = reports::nothing)
      : checked_call(name, "x", input, false, contents::values),
        y_(output),
        recipe_{o, input.rows} {
    check_norm_options<T>(*this, o, offered);
    broadcasts("weight", o.weight);
    broadcasts("bias", o.bias);
    writes("y", output);
    if (o.mean.present()) recipe_.mean = writes_each_row("mean", o.mean);
    if (o.inv_std.present()) recipe_.inv_std = writes_each_row("inv_std", o.inv_std);
  }

  // Calls work(t) for each tile.
  template <class Work>
  SOFTNORM_INLINE void for_each_tile(const Work& work) const {
    const norm_options& o = recipe_.options;
    if (x().cols == 0 && !o.mean.present() && !o.inv_std.present()) return;
    detail::for_each_tile<T>({x(), &y_, overwrites_input()}, o.executor,
                             [&](tile<T>& shape) SOFTNORM_LAMBDA {
                               norm_tile<T> t(shape, recipe_, overwrites_input());
                               work(t);
                             });
  }

 private:
  const tensor& y_;
  norm_recipe recipe_;
};

SOFTNORM_END
