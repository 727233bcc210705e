// The distribution that a row of logits and the sampling options describe, and draws from it.
#pragma once

#include <softnorm/sampling/draw.hpp>
#include <softnorm/sampling/filters.hpp>
#include <softnorm/scores/normalize.hpp>

SOFTNORM_BEGIN_DETAIL

// For each row of a tile. Rows with a NaN or nothing live are dropped. XTC tosses no coin: its two
// outcomes are mixed by their chances, so one uniform still draws from the whole distribution.
template <class T>
class distribution {
 public:
  distribution(score_tile<T>& z, const sampling_filters& filters)
      : shape_(z.shape), left_(z, filters) {}

  void write(const tile_memory& y) {
    if (SOFTNORM_UNLIKELY(left_.by_chance != 0)) write_mixtures(y);
    left_.kept.materialize();
    normalize(y, left_.weight_about(left_.max), left_.kept);
  }

  SOFTNORM_NOINLINE draw invert(index row, double uniform) const {
    if (!has_row(shape_.active, row))
      return {-1, 0, is_nan(left_.max.lane(row)) ? not_a_number<double> : 0};
    if (SOFTNORM_UNLIKELY(has_row(left_.by_chance, row))) return invert_mixture(row, uniform);
    if (has_row(left_.greedy, row)) return {left_.kept.of_row(row).last, uniform, 1};
    const tempered_exp<T> weight = left_.weight().for_row(row);
    return draw_by_parts<T>(shape_.cols[row], uniform,
                            [&](interval span, index length, double* masses) {
                              weigh(left_.kept, row, span, length, weight, masses);
                            });
  }

 private:
  // It drops those rows. Each outcome is weighed from its own max, since at a low temperature all
  // that XTC leaves may underflow beside what it takes.
  SOFTNORM_NOINLINE void write_mixtures(const tile_memory& y) {
    const auto mix = [](vec<T> z, vec<T> cut_z, const tempered_exp<T>& weight,
                        const tempered_exp<T>& cut_weight, vec<T> share, vec<T> cut_share) {
      return fma(weight(z), share, cut_weight(cut_z) * cut_share);
    };
    const auto over_sum = [&](wide<T> chance, const source<T>& z, const tempered_exp<T>& weight) {
      shape_.each_row([&](index row) {
        chance.set(row, chance[row] / mass_of(z, row, shape_.cols[row], weight.for_row(row)));
      });
      return chance.rounded();
    };
    shape_.with_only(left_.by_chance, [&] {
      left_.after_xtc([&](const thresholded<T>& cut, vec<T> cut_max) {
        const tempered_exp<T> weight = left_.weight_about(left_.max);
        const tempered_exp<T> cut_weight = left_.weight_about(cut_max);
        map(y, compact(mix), left_.kept, cut, weight, cut_weight,
            over_sum(wide<T>(1) - left_.chances(), left_.kept, weight),
            over_sum(left_.chances(), cut, cut_weight));
      });
    });
    shape_.drop(left_.by_chance);
  }

  SOFTNORM_NOINLINE draw invert_mixture(index row, double uniform) const {
    // The shares are scaled to be at least 1, so that no mass underflows.
    const double chance = at_least(left_.chances()[row], 0x1p-100);
    double shares[] = {(1 - chance) * 0x1p200, chance * 0x1p200};
    draw drawn{};
    left_.after_xtc([&](const thresholded<T>& cut, vec<T> cut_max) {
      const thresholded<T>* const outcomes[] = {&left_.kept, &cut};
      const tempered_exp<T> weights[] = {left_.weight().for_row(row),
                                         left_.weight_about(cut_max, true).for_row(row)};
      const auto weigh_both = [&](interval span, index length, double* masses) {
        const index count = divide_up(span.size(), length);
        for (int nth = 0; nth < 2; ++nth) {
          double own[draw_parts];
          weigh(*outcomes[nth], row, span, length, weights[nth], own);
          if (span.size() == shape_.size(row)) shares[nth] /= total_of<T>(own, count);
          for (index part = 0; part < count; ++part)
            masses[part] = (nth == 0 ? 0 : masses[part]) + own[part] * shares[nth];
        }
      };
      drawn = draw_by_parts<T>(shape_.cols[row], uniform, weigh_both);
    });
    return drawn;
  }

  // The mass of each run of `length` columns.
  SOFTNORM_INLINE void weigh(const thresholded<T>& kept, index row, interval span, index length,
                             const tempered_exp<T>& weight, double* masses) const {
    if (length > 1) return weigh_runs(kept, row, span, length, weight, masses);
    T block[draw_parts];
    const row_pointer<T> scores(const_cast<T*>(kept.fetch(row, span, block)));
    run_loop<T, false>({0, span.size()}, [&](auto step) SOFTNORM_LAMBDA {
      const wide<T> own = weight(scores.load(step));
      own.low.store(masses + step.at);
      if constexpr (is_float<T>) own.high.store(masses + step.at + vec<T>::size / 2);
    });
  }

  SOFTNORM_NOINLINE void weigh_runs(const thresholded<T>& kept, index row, interval span,
                                    index length, const tempered_exp<T>& weight,
                                    double* masses) const {
    const bool whole_row = span.size() == shape_.size(row);
    each_task(whole_row ? shape_.threads : nullptr, divide_up(span.size(), length),
              [&](index part) {
                const index begin = span.begin + part * length;
                const interval cols{begin, at_most(span.end, begin + length)};
                const auto mass_above = [&](const source<T>& z, T bound) {
                  return mass_within<T>(z, row, cols, bound, infinity<T>, &weight);
                };
                masses[part] = kept.is_cut(row) ? kept.with_bound(row, cols, mass_above)
                                                : mass_of(kept, row, cols, weight);
              });
  }

  tile<T>& shape_;
  survivors<T> left_;
};

SOFTNORM_END
