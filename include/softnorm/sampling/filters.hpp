// The temperature and the filters of the samplers, in their engines' order.
#pragma once

#include <softnorm/moments/moments.hpp>
#include <softnorm/sampling/typical.hpp>
#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The options of a call, once they are checked.
class sampling_filters {
 public:
  const sampling_options& o;
  const bool has_further;  // few calls set those from `typical_p` on, and the rest skip them all

  template <class T>
  sampling_filters(score_call<T>& call, const sampling_options& options)
      : o(options),
        has_further(!(equals(o.typical_p, 1) && equals(o.epsilon, 0) && equals(o.eta, 0) &&
                      equals(o.xtc_probability, 0) && equals(o.min_keep, 1))) {
    call.expect("temperature", o.temperature, any_finite<T>);
    call.expect("top_n_sigma", o.top_n_sigma, any_number);
    call.expect("top_k", o.top_k, whole_number);
    call.expect("top_p", o.top_p, probability);
    call.expect("min_p", o.min_p, up_to_one);
    call.expect("xtc_threshold", o.xtc_threshold, probability);
    if (has_further) check_further(call);
  }

  // The rows whose token is their first largest score, whatever the filters. A temperature of 0
  // that comes last takes the largest that they leave.
  template <class T>
  SOFTNORM_INLINE wide_mask<T> take_their_max(const score_tile<T>& z) const {
    const wide_mask<T> greedy = z.values_of(o.temperature) <= 0.0;
    if (!has_further || !o.temperature_last) return greedy;
    return greedy & (z.values_of(o.typical_p) == 1.0) & (z.values_of(o.xtc_probability) <= 0.0);
  }

  // 0 or less is off. transformers raises it to `min_keep`, and llama.cpp does not.
  template <class T>
  SOFTNORM_INLINE wide<T> top_k(const score_tile<T>& z) const {
    wide<T> k = z.values_of(o.top_k);
    if (!has_further || o.temperature_last) return k;
    return select(k > 0.0, at_least(k, z.values_of(o.min_keep)), k);
  }

 private:
  static constexpr domain up_to_one{-infinity<double>, 1, "at most 1"};

  SOFTNORM_NOINLINE void check_further(checked_call& call) const {
    call.expect("typical_p", o.typical_p, probability);
    call.expect("epsilon", o.epsilon, up_to_one);
    call.expect("eta", o.eta, up_to_one);
    call.expect("xtc_probability", o.xtc_probability, up_to_one);
    call.expect("min_keep", o.min_keep, natural);
  }
};

// What the filters leave of a tile's rows. Those with a NaN or nothing live are dropped. A filter
// only moves a row's threshold or its ceiling, and compares the scores as they are: dividing them
// by the temperature first could round two of them together.
template <class T>
class survivors {
 public:
  vec<T> max;
  thresholded<T> kept;
  row_set greedy;
  row_set by_chance = 0;  // the rows that XTC cuts only with some probability

  survivors(score_tile<T>& z, const sampling_filters& filters)
      : max{z.centre()},
        kept(z),
        greedy((z.values_of(filters.o.temperature) <= 0.0).bits()),
        z_(z),
        filters_(filters),
        o_(filters.o),
        temperature_(effective_temperature()),
        inverse_(split_quotient<T>(z.shape, 1.0, temperature_)),
        weight_(max, inverse_, true),
        filtered_(z.shape.rows_where(~filters.take_their_max(z))) {
    if (filtered_ != 0) filter();
    z.shape.each_row(greedy, [&](index row) { kept.raise(row, first_of(row, max.lane(row))); });
  }

  // At the temperature. `weight` is exactly 2^32 at the max, and `weight_about` rounds less.
  const tempered_exp<T>& weight() const { return weight_; }
  tempered_exp<T> weight_about(vec<T> top, bool from_max = false) const {
    return {top, inverse_, from_max};
  }

  wide<T> chances() const { return z_.values_of(o_.xtc_probability); }

  // Calls use(what XTC leaves of the rows `by_chance`, their max).
  SOFTNORM_NOINLINE void after_xtc(function_ref<void(const thresholded<T>&, vec<T>)> use) const {
    thresholded<T> rest(z_);
    z_.shape.each_row(by_chance, [&](index row) {
      const threshold<T> top{xtc_max_.lane(row), xtc_columns_[row]};
      rest.raise(row, has_row(greedy, row) ? top : kept.of_row(row));
      rest.cap(row, top);
    });
    use(rest, select(lanes_of<T>(by_chance), xtc_max_, max));
  }

 private:
  using row_filter = void (survivors::*)(index row, double setting);

  // Scores of +inf tie at any temperature.
  wide<T> effective_temperature() const {
    const wide<T> given = z_.values_of(o_.temperature);
    return select((given <= 0.0) | (wide<T>(z_.shrunk_origin()) == infinity<double>), 1, given);
  }

  SOFTNORM_NOINLINE void filter() {
    const auto apply = [this](row_filter each, const row_value& setting, double off) {
      if (!equals(setting, off)) apply_where_on(each, setting, off);
    };
    if (const wide<T> sigmas = z_.values_of(o_.top_n_sigma); rows_where(sigmas > 0.0) != 0)
      keep_top_n_sigma(sigmas);
    if (o_.min_p_first) apply(&survivors::keep_min_p, o_.min_p, 0);
    const wide<T> k = filters_.top_k(z_);
    z_.shape.each_row(rows_where(k > 0.0), [&](index row) {
      kept.raise(row, threshold_by_count<T>(kept, row, k[row]));
    });
    if (filters_.has_further && o_.temperature_last)
      apply(&survivors::keep_typical_p, o_.typical_p, 1);
    apply(&survivors::keep_top_p, o_.top_p, 1);
    if (!o_.min_p_first) apply(&survivors::keep_min_p, o_.min_p, 0);
    if (!filters_.has_further) return;
    if (!o_.temperature_last) apply(&survivors::keep_typical_p, o_.typical_p, 1);
    apply(&survivors::keep_epsilon, o_.epsilon, 0);
    apply(&survivors::keep_eta, o_.eta, 0);
    apply(&survivors::exclude_top_choices, o_.xtc_probability, 0);
  }

  row_set rows_where(const wide_mask<T>& on) const { return on.bits() & filtered_; }

  // A filter that is off at 0 is off below it too.
  SOFTNORM_NOINLINE void apply_where_on(row_filter each, const row_value& setting, double off) {
    const wide<T> own = z_.values_of(setting);
    z_.shape.each_row(rows_where(off == 0 ? own > 0.0 : own < off),
                      [&](index row) { (this->*each)(row, own[row]); });
  }

  SOFTNORM_NOINLINE void keep_top_n_sigma(const wide<T>& sigmas) {
    const moments<T> m = live_moments_of<T>(z_).first;
    z_.shape.each_row(rows_where(sigmas > 0.0), [&](index row) {
      kept.raise(row, edge_within(row, sigmas[row], std::sqrt(m.variance[row]),
                                  double{m.about.scale.lane(row)}));
    });
  }

  void keep_top_p(index row, double p) {
    const tempered_exp<T> seen = seen_weight(row);
    raise(row, threshold_by_mass<T>(kept, row, &seen, p, 0x1p32));  // the max's weight
  }

  void keep_min_p(index row, double ratio) { raise(row, edge_at(row, ratio)); }

  // llama.cpp cuts among tokens that tie, and transformers does not.
  void keep_typical_p(index row, double p) {
    const auto [top, bottom] =
        typical_band<T>(kept, row, seen_weight(row), {p, min_keep(row), !o_.temperature_last});
    kept.raise(row, bottom);
    if (top.value == max.lane(row) && top.last == INT64_MAX) return;
    kept.cap(row, top);
    move_max(row, top.last == INT64_MAX ? top.value : max_of(single_row<T>(kept, row)).front());
  }

  void keep_epsilon(index row, double epsilon) { keep_from(row, epsilon * mass_of(row).total); }

  void keep_eta(index row, double eta) {
    const relative_mass mass = mass_of(row);
    keep_from(row, at_most(eta * mass.total, std::sqrt(eta) * std::exp(mass.mean_log)));
  }

  // Keeps the probabilities of at least `ratio` times the largest, and the `min_keep` largest with
  // all that tie with them.
  SOFTNORM_NOINLINE void keep_from(index row, double ratio) {
    const threshold<T> edge = edge_at(row, at_most(ratio, 1.0));
    kept.raise(row, {or_enough(row, edge).value});
  }

  // XTC. Of the tokens that reach its threshold, only the least likely stays.
  void exclude_top_choices(index row, double chance) {
    const double least = z_.values_of(o_.xtc_threshold)[row];
    const double ratio = least > 0.5 ? 2 : least * mass_of(row).total;
    if (ratio > 1) return;
    const T below = next_below(edge_at(row, ratio).value);
    if (count_within(row, below, infinity<T>) < 2) return;
    if (min_keep(row) > 1 && count_within(row, -infinity<T>, below) + 1 < min_keep(row)) return;
    const threshold<T> top =
        first_of(row, ends_of(single_row<T>(kept, row), below, infinity<T>).second);
    if (chance == 1) {
      kept.cap(row, top);
      return move_max(row, top.value);
    }
    if (by_chance == 0) xtc_max_ = max;
    by_chance |= row_bit(row);
    xtc_max_.set_lane(row, top.value);
    xtc_columns_[row] = top.last;
  }

  double min_keep(index row) const {
    return filters_.has_further ? z_.values_of(o_.min_keep)[row] : 1;
  }

  // `edge`, or lower if it would leave fewer than `min_keep`.
  SOFTNORM_NOINLINE threshold<T> or_enough(index row, threshold<T> edge) const {
    const double least = min_keep(row);
    return least > 1 ? lower_of(edge, threshold_by_count<T>(kept, row, least)) : edge;
  }

  void raise(index row, threshold<T> edge) { kept.raise(row, or_enough(row, edge)); }

  // Every cut keeps the first of equal scores, so if any of them survives then this one does.
  threshold<T> first_of(index row, T score) const { return {score, find_nth<T>(z_, row, score)}; }

  SOFTNORM_NOINLINE void move_max(index row, T to) {
    max.set_lane(row, to);
    weight_ = weight_about(max, true);
  }

  // As the filters see it, in every lane.
  SOFTNORM_NOINLINE tempered_exp<T> seen_weight(index row) const {
    if (!o_.temperature_last) return weight_.for_row(row);
    return {max.lane(row), split_factor<T>(wide<T>(1)), true};
  }

  relative_mass mass_of(index row) const {
    return relative_mass_of<T>(kept, row, seen_weight(row));
  }

  double count_within(index row, T low, T high) const {
    constexpr const tempered_exp<T>* unweighted = nullptr;
    return mass_within<T>(kept, row, z_.shape.cols[row], low, high, unweighted);
  }

  // The threshold at `ratio` times the largest probability.
  SOFTNORM_NOINLINE threshold<T> edge_at(index row, double ratio) const {
    const double unit = o_.temperature_last ? 1 : temperature_[row];
    // 2^256 keeps every digit of a subnormal reach, which cannot move a max of 1 or more.
    const double scale = unit < 1 && magnitude(double{max.lane(row)}) < 1 ? 0x1p256 : 1;
    return edge_within(row, -std::log(ratio), unit * scale, scale);
  }

  // The reach is count x unit / scale, which may overflow though the edge does not. The scale is a
  // power of two, which saves the digits of a unit that would be subnormal.
  threshold<T> edge_within(index row, double count, double unit, double scale) const {
    const double top = double{max.lane(row)} * scale;
    const double edge = scalar_fma(-count, unit, top) / scale;
    if (!(edge > -double{largest<T>})) return {};
    const auto rounded = static_cast<T>(edge);
    const double distance = top - double{rounded} * scale;
    const bool is_out_of_reach = is_finite(distance) && scalar_fma(-count, unit, distance) > 0;
    return {is_out_of_reach ? -next_below(-rounded) : rounded};
  }

  score_tile<T>& z_;
  const sampling_filters& filters_;
  const sampling_options& o_;
  wide<T> temperature_;
  split_factor<T> inverse_;
  tempered_exp<T> weight_;
  row_set filtered_;
  vec<T> xtc_max_;  // the one score that XTC leaves of those that reach its threshold
  index xtc_columns_[vec<T>::size];
};

SOFTNORM_END
