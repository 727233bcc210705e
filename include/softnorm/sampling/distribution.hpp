// The distribution that a row of logits and the sampling options describe, and draws from it.
#pragma once

#include <softnorm/stats/moments.hpp>
#include <softnorm/stats/normalize.hpp>
#include <softnorm/stats/threshold_search.hpp>

SOFTNORM_BEGIN_DETAIL

struct draw {
  index column = -1;
  double rest = 0;  // where in that column's share the uniform fell, from 0 to 1
};

// For each row of a tile. Rows with a NaN or nothing live are dropped.
template <class T>
class distribution {
 public:
  distribution(score_tile<T>& z, const sampling_options& o)
      : shape_(z.shape),
        max_(z.centre()),
        kept_(z),
        greedy_((z.values_of(o.temperature) == 0.0).bits()),
        temperature_(effective_temperature(z, z.values_of(o.temperature))),
        inverse_(split_quotient<T>(shape_, 1.0, temperature_)),
        weight_(max_, inverse_, true) {
    shape_.each_row(greedy_, [&](index row) {
      kept_.raise(row, {max_.lane(row), find_nth<T>(z, row, max_.lane(row))});
    });
    if ((shape_.active & ~greedy_) != 0) filter(z, o);
  }

  void write(const tile_memory& y) {
    kept_.materialize();
    normalize(y, tempered_exp<T>(max_, inverse_), kept_);
  }

  // The first column at which the running mass exceeds `uniform` times the whole. It descends
  // through sums of parts, so the row is read once and a bit.
  SOFTNORM_NOINLINE draw invert(index row, double uniform) const {
    if (!has_row(shape_.active, row)) return {};
    if (has_row(greedy_, row)) return {kept_.of_row(row).last, uniform};
    const tempered_exp<T> weight = weight_.for_row(row);
    double masses[parts];
    double passed = -1;
    for (interval span = shape_.cols[row];;) {
      const index length =
          span.size() <= parts ? 1 : round_up(divide_up(span.size(), parts), parts);
      index count = length == 1 ? span.size() : divide_up(span.size(), length);
      weigh(row, span, length, weight, masses);
      if (passed < 0) passed = uniform * total_of(masses, count);
      // If rounding carries the uniform past the end, the last part with any mass takes it.
      while (masses[count - 1] == 0 && count > 1) --count;
      index chosen = 0;
      for (; chosen < count - 1 && passed >= masses[chosen]; ++chosen) passed -= masses[chosen];
      SOFTNORM_ASSERT(masses[chosen] > 0);
      const index begin = span.begin + chosen * length;
      if (length == 1) return {begin, lesser(passed / masses[chosen], uniform_draw.high)};
      span = {begin, lesser(span.end, begin + length)};
    }
  }

 private:
  static constexpr index parts = 64;

  // Scores of +inf tie at any temperature.
  static wide<T> effective_temperature(const score_tile<T>& z, const wide<T>& given) {
    return select((given == 0.0) | (wide<T>(z.shrunk_origin()) == infinity<double>), 1, given);
  }

  // Doubles have the digits to add floats plainly.
  static double total_of(const double* masses, index count) {
    compensated_sum<double> whole{0, 0};
    for (index part = 0; part < count; ++part) {
      if constexpr (is_float<T>) {
        whole.high += masses[part];
      } else {
        add_exactly(whole.high, whole.low, masses[part]);
      }
    }
    return whole.high + whole.low;
  }

  // Each filter only raises the threshold, and compares the scores as they are: dividing them by
  // the temperature first could round two of them together.
  SOFTNORM_NOINLINE void filter(score_tile<T>& z, const sampling_options& o) {
    const auto where_on = [&](const wide_mask<T>& on, const auto& apply) {
      shape_.each_row(on.bits() & ~greedy_, apply);
    };
    if (const wide<T> sigmas = z.values_of(o.top_n_sigma); shape_.rows_where(sigmas > 0.0) != 0) {
      const wide<T> deviation = live_moments_of<T>(z, z.count_live()).deviation();
      where_on(sigmas > 0.0, [&](index row) { keep_within(row, sigmas[row], deviation[row]); });
    }
    const wide<T> k = z.values_of(o.top_k);
    where_on(k > 0.0,
             [&](index row) { kept_.raise(row, threshold_by_count<T>(kept_, row, k[row])); });
    const wide<T> p = z.values_of(o.top_p);
    where_on(p < 1.0, [&](index row) {
      const tempered_exp<T> weight = weight_.for_row(row);
      kept_.raise(row,
                  threshold_by_mass<T>(kept_, row, &weight, p[row], 0x1p32));  // the max's weight
    });
    const wide<T> least = z.values_of(o.min_p);
    where_on(least > 0.0,
             [&](index row) { keep_within(row, -std::log(least[row]), temperature_[row]); });
  }

  // The distance is count x unit, which may overflow though the edge does not.
  void keep_within(index row, double count, double unit) {
    const double edge = std::fma(-count, unit, double{max_.lane(row)});
    if (!(edge > -double{largest<T>})) return;
    const auto rounded = static_cast<T>(edge);
    kept_.raise(row, {double{rounded} < edge ? -next_below(-rounded) : rounded});
  }

  // The mass of each run of `length` columns.
  SOFTNORM_INLINE void weigh(index row, interval span, index length, const tempered_exp<T>& weight,
                             double* masses) const {
    if (length > 1) return weigh_runs(row, span, length, weight, masses);
    T block[parts];
    const plain_row_codec<T> scores(const_cast<T*>(kept_.fetch(row, span, block)));
    run_loop<T, false>({0, span.size()}, [&](auto step) SOFTNORM_LAMBDA {
      const wide<T> own = weight(scores.load(step));
      own.low.store(masses + step.at);
      if constexpr (is_float<T>) own.high.store(masses + step.at + vec<T>::size / 2);
    });
  }

  SOFTNORM_NOINLINE void weigh_runs(index row, interval span, index length,
                                    const tempered_exp<T>& weight, double* masses) const {
    const bool whole_row = span.size() == shape_.size(row);
    each_task(whole_row ? shape_.threads : nullptr, divide_up(span.size(), length),
              [&](index part) {
                const index begin = span.begin + part * length;
                const interval cols{begin, lesser(span.end, begin + length)};
                const auto mass_above = [&](const source<T>& z, T bound) {
                  return mass_within<T>(z, row, cols, bound, infinity<T>, &weight);
                };
                masses[part] = kept_.is_cut(row) ? kept_.with_bound(row, cols, mass_above)
                                                 : mass_of(kept_, row, cols, weight);
              });
  }

  tile<T>& shape_;
  vec<T> max_;
  thresholded<T> kept_;
  row_set greedy_;
  wide<T> temperature_;
  split_factor<T> inverse_;
  tempered_exp<T> weight_;
};

inline score_options scores_for(const sampling_options& o) {
  return {1, o.softcap, o.bias, 1, o.keep, {}, {}, {}, o.executor};
}

template <class T>
void check_filters(score_call<T>& call, const sampling_options& o) {
  call.expect("temperature", o.temperature, non_negative<T>);
  call.expect("top_n_sigma", o.top_n_sigma, {0, infinity<double>, ">= 0"});
  call.expect("top_k", o.top_k, natural);
  call.expect("top_p", o.top_p, probability);
  call.expect("min_p", o.min_p, probability);
}

// A call that draws one index for each row.
template <class T>
class drawing_call {
 public:
  drawing_call(const char* name, const tensor& x, const tensor& indices, const sampling_options& o)
      : options_(o), scores_(scores_for(o)), call_(name, x, scores_) {
    check_filters(call_, o);
    indices_ = call_.writes_each_row("indices", indices, 1, contents::indices);
  }

  score_call<T>& checks() { return call_; }

  // Stores pick(distribution, row of the tile, place) for each row.
  void each_row(function_ref<index(const distribution<T>&, index, place)> pick) const {
    call_.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      const distribution<T> rows(z, options_);
      for (index row = 0; row < z.shape.height(); ++row)
        report(indices_, z.shape.at(row), static_cast<double>(pick(rows, row, z.shape.at(row))));
    });
  }

 private:
  const sampling_options& options_;
  score_options scores_;
  score_call<T> call_;
  tensor indices_;
};

SOFTNORM_END
