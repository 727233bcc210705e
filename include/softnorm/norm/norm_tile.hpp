// A tile of a norm: its x, and how it writes y through the weight and the bias.
#pragma once

#include <softnorm/core/options.hpp>
#include <softnorm/driver/tiling.hpp>
#include <softnorm/moments/moments.hpp>

SOFTNORM_BEGIN_DETAIL

// What an operator's models usually have. That case gets a loop with no test in it.
enum class usually { bare, weighted, weighted_and_biased, anything };

// f (weight + offset) + bias, where the weight and the bias may each be absent.
template <class T, class Function, usually Case>
struct with_weight : stepwise {
  static constexpr loop_form form =
      Case == usually::anything && loop_form_of<Function> != loop_form::compact
          ? loop_form::converting
          : loop_form_of<Function>;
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

// What is the same for every tile of a call.
struct norm_recipe {
  const norm_options& options;
  index rows;  // in each group
  tensor mean{};
  tensor inv_std{};
};

template <class T>
class norm_tile {
 public:
  tile<T>& shape;
  source<T> x;

  SOFTNORM_INLINE norm_tile(tile<T>& rows, const norm_recipe& recipe, bool overwrites_input)
      : shape(rows), x(rows, rows.x), recipe_(recipe), overwrites_input_(overwrites_input) {}

  // This tile of another array.
  SOFTNORM_INLINE source<T> of(const tensor& array) const { return {shape, array}; }

  SOFTNORM_INLINE vec<T> rounded(const row_value& parameter) const {
    return rounded_for(parameter, shape, recipe_.rows);
  }

  // Call before the first of several passes, for one source. Halves stay where they are, since
  // converting them again costs less than storing them.
  static SOFTNORM_INLINE const source<T>& held(source<T>& values) {
    if (values.needs == staged) values.materialize();
    return values;
  }

  // held() for derived values. In a long row they wait in y, until the last pass replaces them.
  SOFTNORM_INLINE const source<T>& derived_once(source<T>& values) const {
    const bool fits_y = shape.y.is_plain() && !overwrites_input_;
    values.materialize(shape.scratch.present() || !fits_y ? shape.scratch : shape.y);
    return values;
  }

  // y = f(first, more...) (weight + weight_offset) + bias
  template <usually Case = usually::anything, class Function, class... More>
  SOFTNORM_INLINE void write(const Function& f, const source<T>& first, const More&... more) const {
    const norm_options& o = recipe_.options;
    if constexpr (Case != usually::anything) {
      const source<T> none(shape, tile_memory{});
      const source<T> weight = Case != usually::bare ? of(o.weight) : none;
      const source<T> bias = Case == usually::weighted_and_biased ? of(o.bias) : none;
      const bool has_halves =
          ((first.needs | weight.needs | bias.needs | shape.y.needs) & converted) != 0;
      if (o.weight.present() == (Case != usually::bare) &&
          o.bias.present() == (Case == usually::weighted_and_biased) && o.weight_offset == 0 &&
          (loop_form_of<Function> >= loop_form::converting || !has_halves))
        return map(shape.y, with_weight<T, Function, Case>{{}, f, 0}, weight, bias, first, more...);
    }
    write_with_any_weight(f, source<T>(first), argument_for<T, More>(more)...);
  }

  // f with any weight and bias, which become its first two arguments.
  template <class Function>
  SOFTNORM_INLINE with_weight<T, Function, usually::anything> weighted(const Function& f) const {
    // Adding -0 changes no weight, not even a zero's sign.
    const double offset = recipe_.options.weight_offset;
    return {{}, f, offset == 0 ? T{-0.0} : static_cast<T>(offset)};
  }

  // write() of `values` / `spread`, less their mean first if `Centred`. `spread` is in m's scale.
  template <bool Centred, usually Case = Centred ? usually::weighted_and_biased : usually::weighted>
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_divided(const source<T>& values,
                                                        const moments<T>& m,
                                                        const wide<T>& spread) const {
    const standardizer<T> s = m.dividing_by(spread);
    const deviations<T> d(values, s.about);
    if constexpr (Centred) {
      write<Case>(hot(times_plus), d, s.factor, s.shift);
    } else {
      write<Case>(hot(times), d, s.factor);
    }
  }

  // write_divided() over max(spread, least), reporting what it did. `least` is in the scale of x.
  template <bool Centred, usually Case = usually::bare>
  SOFTNORM_INLINE void write_and_report(const source<T>& values, moments<T> m, wide<T> spread,
                                        double least = 0) const {
    m.raise_to(least, spread);
    write_divided<Centred, Case>(values, m, spread);
    report(m, [&] { return wide<T>(m.about.scale) / spread; });
  }

  // The LayerNorm or RMSNorm of values that have these moments, in whatever scale.
  template <bool Centred>
  SOFTNORM_INLINE void standardize(const source<T>& values, const moments<T>& m, double eps) const {
    write_divided<Centred>(values, m, m.root(eps));
    report(m, [&] { return m.inv_std(eps); });
  }

  // The same from their `power_sums`, where those may have overflowed, underflowed or cancelled.
  template <bool Centred>
  SOFTNORM_NOINLINE void rescale_and_retry(const source<T>& values, pair<wide<T>> sums,
                                           double eps) const {
    standardize<Centred>(values, moments_from<Centred>(sums, values, eps), eps);
  }

  // These fill the options `mean` and `inv_std`, if they are given.
  SOFTNORM_INLINE void report_mean(const wide<T>& mean) const {
    if (SOFTNORM_UNLIKELY(recipe_.mean.present()))
      detail::report(recipe_.mean, shape, mean.rounded());
  }
  SOFTNORM_INLINE void report_inv_std(const wide<T>& inv_std) const {
    if (SOFTNORM_UNLIKELY(recipe_.inv_std.present()))
      detail::report(recipe_.inv_std, shape, inv_std.rounded());
  }
  template <class InvStd>
  SOFTNORM_INLINE void report(const moments<T>& m, const InvStd& inv_std) const {
    if (SOFTNORM_UNLIKELY(recipe_.mean.present())) report_mean(m.mean());
    if (SOFTNORM_UNLIKELY(recipe_.inv_std.present())) report_inv_std(inv_std());
  }
  void report_row(index row, double mean, double inv_std) const {
    detail::report(recipe_.mean, shape.at(row), static_cast<T>(mean));
    detail::report(recipe_.inv_std, shape.at(row), static_cast<T>(inv_std));
  }

 private:
  template <class Function, class... Arguments>
  SOFTNORM_NOINLINE void write_with_any_weight(const Function& f,
                                               const Arguments&... arguments) const {
    map(shape.y, weighted(f), of(recipe_.options.weight), of(recipe_.options.bias), arguments...);
  }

  const norm_recipe& recipe_;
  bool overwrites_input_;
};

// Writes sum = x + residual, and reduces it as it was stored.
template <class Reducer, class T>
SOFTNORM_INLINE auto add_and_fold(const source<T>& x, const source<T>& residual, source<T>& sum) {
  x.shape.upcoming.add(x, residual);
  if (sum.is_plain()) return map_fold<Reducer>(sum, plus, x, residual);
  map(sum, converting(plus), x, residual);
  return fold<Reducer>(converting(unchanged), norm_tile<T>::held(sum));
}

SOFTNORM_END
