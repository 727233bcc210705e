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

// Calls work(t) for the tiles of a run, and returns the rows that were done.
template <class T, class Work>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN index run_direct(const direct_tile<T>& run,
                                                    const norm_options& o, const Work& work) {
  return each_direct_tile(run, [&](direct_tile<T>& rows) SOFTNORM_LAMBDA {
    direct_norm_tile<T> t(rows, o);
    work(t);
  });
}

// Does a call on one short row, which needs a few comparisons and no table of its arguments. False
// if it is any other call, or has declined.
template <class T, class Work>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN bool run_small_call(const tensor& x, const tensor& y, double eps,
                                                       const norm_options& o, const Work& work) {
  const auto suits = [&](const tensor& operand) SOFTNORM_LAMBDA {
    const index bytes = x.cols * index{sizeof(T)};
    return !operand.present() ||
           (is_plain_row<T>(operand, x.cols) && lie_apart(operand.data, bytes, y.data, bytes));
  };
  const bool is_valid =
      is_small_call<T>(x, y, o.executor) && suits(o.weight) && suits(o.bias) &&
      non_negative<T>.holds(eps) &&
      (o.weight_offset == 0 || (o.weight.present() && any_finite<T>.holds(o.weight_offset)));
  if (!is_valid || o.mean.present() || o.inv_std.present()) return false;
  direct_tile<T> row = tile_of_small_call<T>(x, y);
  direct_norm_tile<T> t(row, o);
  work(t);
  return !row.declined;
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

  // Calls work(t) for each tile. A `work` that takes any kind of t is given direct tiles too.
  template <class Work>
  SOFTNORM_INLINE void for_each_tile(const Work& work) const {
    const norm_options& o = recipe_.options;
    const bool reporting = o.mean.present() || o.inv_std.present();
    if (x().cols == 0 && !reporting) return;
    const row_plan plan{x(), &y_, should_stream<T>(y_, overwrites_input())};
    const auto general = [&](tile<T>& shape) SOFTNORM_FLATTEN {
      norm_tile<T> t(shape, recipe_, overwrites_input());
      work(t);
    };
    if constexpr (std::is_invocable_v<const Work&, direct_norm_tile<T>&>) {
      const auto usual = [&](const direct_tile<T>& rows) { return run_direct(rows, o, work); };
      const direct_work<T> direct = usual;
      const bool plain = !reporting && is_plain(o.weight) && is_plain(o.bias);
      detail::for_each_tile<T>(plan, o.executor, general, {plain ? &direct : nullptr});
    } else {
      detail::for_each_tile<T>(plan, o.executor, general);
    }
  }

 private:
  bool is_plain(const tensor& operand) const {
    return !operand.present() || has_plain_rows<T>(operand, x().cols);
  }

  const tensor& y_;
  norm_recipe recipe_;
};

SOFTNORM_END
