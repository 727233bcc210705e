// A tile of a norm: its x, and how it writes y through the weight and the bias.
#pragma once

#include <softnorm/core/options.hpp>
#include <softnorm/engine/driver.hpp>
#include <softnorm/stats/moments.hpp>

SOFTNORM_BEGIN_DETAIL

// What an operator's models usually have. That case gets a loop with no test in it.
enum class usually { bare, weighted, weighted_and_biased, anything };

// f (weight + offset) + bias, where the weight and the bias may each be absent.
template <class T, class Function, usually Case>
struct with_weight : stepwise, loop_kind_of<Function> {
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

// What both kinds of tile have. `Source` is a `source` or a `direct_source`.
template <class T, class Source>
class weighted_tile {
 public:
  decltype(Source::shape) shape;
  Source x;

  SOFTNORM_INLINE weighted_tile(decltype(shape) rows, const norm_options& o)
      : shape(rows), x(rows, rows.x), options_(o) {}

  // This tile of another array.
  SOFTNORM_INLINE Source of(const tensor& array) const { return {shape, array}; }

  // y = f(arguments...) (weight + weight_offset) + bias
  template <usually Case = usually::anything, class Function, class... Arguments>
  SOFTNORM_INLINE void write(const Function& f, const Arguments&... arguments) const {
    const norm_options& o = options_;
    Source weight = of(o.weight);
    Source bias = of(o.bias);
    if constexpr (Case != usually::anything) {
      if (weight.present() == (Case != usually::bare) &&
          bias.present() == (Case == usually::weighted_and_biased) && o.weight_offset == 0)
        return map(shape.y, with_weight<T, Function, Case>{{}, {}, f, 0}, weight, bias,
                   arguments...);
    }
    map<forms::coded>(shape.y, weighted(f), weight, bias, arguments...);
  }

  // f with any weight and bias, which become its first two arguments.
  template <class Function>
  SOFTNORM_INLINE with_weight<T, Function, usually::anything> weighted(const Function& f) const {
    // Adding -0 changes no weight, not even a zero's sign.
    const double offset = options_.weight_offset;
    return {{}, {}, f, offset == 0 ? T{-0.0} : static_cast<T>(offset)};
  }

  // write() of `values` / `spread`, less their mean first if `Centred`. `spread` is in m's scale.
  template <bool Centred, usually Case = Centred ? usually::weighted_and_biased : usually::weighted>
  SOFTNORM_INLINE void write_divided(const Source& values, const moments<T>& m,
                                     const wide<T>& spread) const {
    standardizer<T> s = m.dividing_by(spread);
    vec<T> factor = s.factor;
    vec<T> shift = s.shift;
    s.about.with_deviations(values, [&](const Source& d) SOFTNORM_LAMBDA {
      if constexpr (Centred) {
        write<Case>(times_plus, d, factor, shift);
      } else {
        write<Case>(times, d, factor);
      }
    });
  }

 private:
  const norm_options& options_;
};

// Its call has asked for neither `mean` nor `inv_std`.
template <class T>
struct direct_norm_tile : weighted_tile<T, direct_source<T>> {
  SOFTNORM_INLINE direct_norm_tile(direct_tile<T>& rows, const norm_options& o)
      : weighted_tile<T, direct_source<T>>(rows, o) {}

  static SOFTNORM_INLINE const direct_source<T>& held(const direct_source<T>& values) {
    return values;
  }
  template <class InvStd>
  SOFTNORM_INLINE void report(const moments<T>& /*m*/, const InvStd& /*inv_std*/) const {}
};

// What is the same for every tile of a call.
struct norm_recipe {
  const norm_options& options;
  index rows;  // in each group
  tensor mean{};
  tensor inv_std{};
};

template <class T>
class norm_tile : public weighted_tile<T, source<T>> {
 public:
  using weighted_tile<T, source<T>>::shape;

  SOFTNORM_INLINE norm_tile(tile<T>& rows, const norm_recipe& recipe, bool overwrites_input)
      : weighted_tile<T, source<T>>(rows, recipe.options),
        recipe_(recipe),
        overwrites_input_(overwrites_input) {}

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
    const bool fits_y = shape.y.needs == in_place && !overwrites_input_;
    values.materialize(shape.scratch.present() || !fits_y ? shape.scratch : shape.y);
    return values;
  }

  // write_divided() over max(spread, least), reporting what it did. `least` is in the scale of x.
  template <bool Centred, usually Case = usually::bare>
  SOFTNORM_INLINE void write_and_report(const source<T>& values, moments<T> m, wide<T> spread,
                                        double least = 0) const {
    m.raise_to(least, spread);
    this->template write_divided<Centred, Case>(values, m, spread);
    report(m, [&] { return wide<T>(m.about.scale) / spread; });
  }

  // Fills the options `mean` and `inv_std`, if they are given.
  template <class InvStd>
  SOFTNORM_INLINE void report(const moments<T>& m, const InvStd& inv_std) const {
    if (SOFTNORM_UNLIKELY(recipe_.mean.present()))
      detail::report(recipe_.mean, shape, m.mean().rounded());
    if (SOFTNORM_UNLIKELY(recipe_.inv_std.present()))
      detail::report(recipe_.inv_std, shape, inv_std().rounded());
  }

  void report_row(index row, double mean, double inv_std) const {
    detail::report(recipe_.mean, shape.at(row), static_cast<T>(mean));
    detail::report(recipe_.inv_std, shape.at(row), static_cast<T>(inv_std));
  }

 private:
  const norm_recipe& recipe_;
  bool overwrites_input_;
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
