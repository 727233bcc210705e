// A call of the norm family: checks its options, and hands its tiles to an operator.
#pragma once

#include <softnorm/call/checks.hpp>
#include <softnorm/core/options.hpp>
#include <softnorm/engine/driver.hpp>
#include <softnorm/stats/moments.hpp>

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

// What an operator's models usually have. That case gets a loop with no test in it.
enum class usually { bare, weighted, weighted_and_biased, anything };

struct unrolled_loop {};

// f (weight + offset) + bias, where the weight and the bias may each be absent.
template <class T, class Function, usually Case>
struct with_weight
    : stepwise,
      std::conditional_t<std::is_base_of_v<compact_loop, Function>, compact_loop, unrolled_loop> {
  Function f;
  T offset;

  template <class Step, class Row, class... Arguments>
  SOFTNORM_INLINE auto operator()(Step step, const Row& weight, const Row& bias,
                                  const Arguments&... arguments) const {
    constexpr bool tests = Case == usually::anything;
    const bool biased = tests ? bias.present() : Case == usually::weighted_and_biased;
    auto v = apply(f, step, arguments...);
    if (tests ? !weight.present() : Case == usually::bare)
      return biased ? each(plus, v, bias.load(step)) : v;
    auto w = weight.load(step);
    if (tests) w = each(plus, w, vec<T>(offset));
    return biased ? each(times_plus, v, w, bias.load(step)) : each(times, v, w);
  }
};

template <class T>
class norm_tile;

template <class T>
class norm_call : public checked_call {
 public:
  const norm_options& options;
  const tensor& y;
  tensor mean;
  tensor inv_std;

  SOFTNORM_NOINLINE norm_call(const char* name, const tensor& input, const tensor& output,
                              const norm_options& o, reports offered = reports::nothing)
      : checked_call(name, "x", input), options(o), y(output) {
    check_norm_options<T>(*this, o, offered);
    broadcasts("weight", o.weight);
    broadcasts("bias", o.bias);
    writes("y", output);
    if (o.mean.present()) mean = writes_each_row("mean", o.mean);
    if (o.inv_std.present()) inv_std = writes_each_row("inv_std", o.inv_std);
  }

  // Calls work(norm_tile) for each tile.
  template <class Work>
  SOFTNORM_INLINE void for_each_tile(const Work& work) const {
    if (x().cols == 0 && !mean.present() && !inv_std.present()) return;
    const row_plan plan{x(), &y, should_stream<T>(y, overwrites_input())};
    detail::for_each_tile<T>(plan, options.executor, [&](tile<T>& shape) SOFTNORM_FLATTEN {
      norm_tile<T> rows(*this, shape);
      work(rows);
    });
  }
};

template <class T>
class norm_tile {
 public:
  tile<T>& shape;
  source<T> x;

  SOFTNORM_INLINE norm_tile(const norm_call<T>& call, tile<T>& rows)
      : shape(rows), x(rows, rows.x), call_(call) {}

  // This tile of another array.
  SOFTNORM_INLINE source<T> of(const tensor& array) const { return {shape, array}; }
  SOFTNORM_INLINE vec<T> rounded(const row_value& parameter) const {
    return rounded_for(parameter, shape, call_.x().rows);
  }

  // Call before the first of several passes, for one source. Halves stay where they are, since
  // converting them again costs less than storing them.
  static SOFTNORM_INLINE const source<T>& held(source<T>& values) {
    if (values.needs == staged) values.materialize();
    return values;
  }

  // y = f(arguments...) (weight + weight_offset) + bias
  template <usually Case = usually::anything, class Function, class... Arguments>
  SOFTNORM_INLINE void write(const Function& f, const Arguments&... arguments) const {
    const norm_options& o = call_.options;
    const tile_memory& y = shape.y;
    source<T> weight = of(o.weight);
    source<T> bias = of(o.bias);
    if constexpr (Case != usually::anything) {
      if (weight.present() == (Case != usually::bare) &&
          bias.present() == (Case == usually::weighted_and_biased) && o.weight_offset == 0)
        return map(y, with_weight<T, Function, Case>{{}, {}, f, 0}, weight, bias, arguments...);
    }
    // Adding -0 changes no weight, not even a zero's sign.
    const T offset = o.weight_offset == 0 ? T{-0.0} : static_cast<T>(o.weight_offset);
    sweep<no_reduction, true, forms::coded>(
        &y, with_weight<T, Function, usually::anything>{{}, {}, f, offset}, weight, bias,
        arguments...);
  }

  // The same for `values` less their mean, if `Centred`, and over `spread`, which is in their
  // scale.
  template <bool Centred, usually Case = Centred ? usually::weighted_and_biased : usually::weighted>
  SOFTNORM_INLINE void write_divided(const source<T>& values, const moments<T>& m,
                                     const wide<T>& spread) const {
    standardizer<T> s = m.dividing_by(spread);
    vec<T> factor = s.factor;
    vec<T> shift = s.shift;
    s.about.with_deviations(values, [&](const source<T>& d) SOFTNORM_LAMBDA {
      if constexpr (Centred) {
        write<Case>(times_plus, d, factor, shift);
      } else {
        write<Case>(times, d, factor);
      }
    });
  }

  // The same over max(spread, least), reporting what it did. `least` is in the scale of x.
  template <bool Centred, usually Case = usually::bare>
  SOFTNORM_INLINE void write_and_report(const source<T>& values, moments<T> m, wide<T> spread,
                                        double least = 0) const {
    if (m.about.is_identity) {
      spread = at_least(spread, least);
    } else {
      const wide<T> scale = m.about.scale;
      const wide_mask<T> floored =
          ((scale > 1.0) & (spread < scale * least)) | ((scale <= 1.0) & (spread / scale < least));
      m.unscale(least > 1 ? floored : floored & (scale < 1.0));  // or 1 / least could overflow
      spread = select(floored, wide<T>(m.about.scale) * least, spread);
    }
    write_divided<Centred, Case>(values, m, spread);
    report(m, [&] { return wide<T>(m.about.scale) / spread; });
  }

  // Fills the options `mean` and `inv_std`, if they are given.
  template <class InvStd>
  SOFTNORM_INLINE void report(const moments<T>& m, const InvStd& inv_std) const {
    if (SOFTNORM_UNLIKELY(call_.mean.present()))
      detail::report(call_.mean, shape, m.mean().rounded());
    if (SOFTNORM_UNLIKELY(call_.inv_std.present()))
      detail::report(call_.inv_std, shape, inv_std().rounded());
  }

 private:
  const norm_call<T>& call_;
};

// Writes sum = x + residual, and calls use(the moments of the sum as it was stored).
template <bool Centred, class T, class Use>
SOFTNORM_INLINE void add_and_measure(const source<T>& x, const source<T>& residual, source<T>& sum,
                                     double eps, const Use& use) {
  x.shape.upcoming.add(x, residual);
  const auto in_two_steps = [&] {
    map(sum, plus, x, residual);
    return fold<power_sums<T, Centred>>(unchanged, norm_tile<T>::held(sum));
  };
  with_moments_from<Centred>(sum.needs == in_place
                                 ? map_fold<power_sums<T, Centred>>(sum, plus, x, residual)
                                 : in_two_steps(),
                             sum, eps, use);
}

SOFTNORM_END
