// The distribution that a row of logits and the sampling options describe, and draws from it.
#pragma once

#include <softnorm/moments/moments.hpp>
#include <softnorm/sampling/draw.hpp>
#include <softnorm/scores/normalize.hpp>
#include <softnorm/select/threshold_search.hpp>

SOFTNORM_BEGIN_DETAIL

// For each row of a tile. Rows with a NaN or nothing live are dropped.
template <class T>
class distribution {
 public:
  distribution(score_tile<T>& z, const sampling_options& o)
      : shape_(z.shape),
        max_(z.centre()),
        kept_(z),
        greedy_((z.values_of(o.temperature) <= 0.0).bits()),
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

  SOFTNORM_NOINLINE draw invert(index row, double uniform) const {
    if (!has_row(shape_.active, row))
      return {-1, 0, is_nan(max_.lane(row)) ? not_a_number<double> : 0};
    if (has_row(greedy_, row)) return {kept_.of_row(row).last, uniform, 1};
    const tempered_exp<T> weight = weight_.for_row(row);
    return draw_by_parts<T>(shape_.cols[row], uniform,
                            [&](interval span, index length, double* masses) {
                              weigh(row, span, length, weight, masses);
                            });
  }

 private:
  // Scores of +inf tie at any temperature.
  static wide<T> effective_temperature(const score_tile<T>& z, const wide<T>& given) {
    return select((given <= 0.0) | (wide<T>(z.shrunk_origin()) == infinity<double>), 1, given);
  }

  // Each filter only raises the threshold, and compares the scores as they are: dividing them by
  // the temperature first could round two of them together.
  SOFTNORM_NOINLINE void filter(score_tile<T>& z, const sampling_options& o) {
    const auto where_on = [&](const wide_mask<T>& on, const auto& apply) {
      shape_.each_row(on.bits() & ~greedy_, apply);
    };
    if (const wide<T> sigmas = z.values_of(o.top_n_sigma); shape_.rows_where(sigmas > 0.0) != 0) {
      const moments<T> m = live_moments_of<T>(z).first;
      where_on(sigmas > 0.0, [&](index row) {
        keep_within(row, sigmas[row], std::sqrt(m.variance[row]), double{m.about.scale.lane(row)});
      });
    }
    const wide<T> least = z.values_of(o.min_p);
    const auto apply_min_p = [&] {
      where_on(least > 0.0, [&](index row) {
        const double unit = o.temperature_last ? 1 : temperature_[row];
        // 2^256 keeps every digit of a subnormal reach, which cannot move a max of 1 or more.
        const double scale = unit < 1 && magnitude(double{max_.lane(row)}) < 1 ? 0x1p256 : 1;
        keep_within(row, -std::log(least[row]), unit * scale, scale);
      });
    };
    if (o.min_p_first) apply_min_p();
    const wide<T> k = z.values_of(o.top_k);
    where_on(k > 0.0,
             [&](index row) { kept_.raise(row, threshold_by_count<T>(kept_, row, k[row])); });
    const wide<T> p = z.values_of(o.top_p);
    const tempered_exp<T> seen =
        o.temperature_last ? tempered_exp<T>(max_, split_factor<T>(wide<T>(1)), true) : weight_;
    where_on(p < 1.0, [&](index row) {
      const tempered_exp<T> weight = seen.for_row(row);
      kept_.raise(row,
                  threshold_by_mass<T>(kept_, row, &weight, p[row], 0x1p32));  // the max's weight
    });
    if (!o.min_p_first) apply_min_p();
  }

  // The reach is count x unit / scale, which may overflow though the edge does not. The scale is a
  // power of two, which saves the digits of a unit that would be subnormal.
  void keep_within(index row, double count, double unit, double scale = 1) {
    const double max = double{max_.lane(row)} * scale;
    const double edge = std::fma(-count, unit, max) / scale;
    if (!(edge > -double{largest<T>})) return;
    const auto rounded = static_cast<T>(edge);
    const double distance = max - double{rounded} * scale;
    const bool is_out_of_reach = is_finite(distance) && std::fma(-count, unit, distance) > 0;
    kept_.raise(row, {is_out_of_reach ? -next_below(-rounded) : rounded});
  }

  // The mass of each run of `length` columns.
  SOFTNORM_INLINE void weigh(index row, interval span, index length, const tempered_exp<T>& weight,
                             double* masses) const {
    if (length > 1) return weigh_runs(row, span, length, weight, masses);
    T block[draw_parts];
    const row_pointer<T> scores(const_cast<T*>(kept_.fetch(row, span, block)));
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
                const interval cols{begin, at_most(span.end, begin + length)};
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

SOFTNORM_END
