// A call of a loss: checks its options and targets, and reduces its rows to one number.
#pragma once

#include <softnorm/training/padding.hpp>

SOFTNORM_BEGIN_DETAIL

// For a temperature, whose reciprocal must be finite too.
template <class T>
inline constexpr domain invertible{1 / double{largest<T>}, double{largest<T>},
                                   "> 0, and like its reciprocal finite in the compute type"};

// A base of the call, so that these are made before `score_call` looks at them.
struct loss_scores {
  score_options scores;
};

template <class T>
class loss_call : loss_scores, public score_call<T> {
 public:
  SOFTNORM_NOINLINE loss_call(const char* name, const tensor& x, const loss_options& o,
                              bool is_cross_entropy = false)
      : loss_scores{{o.scale, o.softcap, {}, one, o.keep}},
        score_call<T>(name, x, scores),
        options_(o),
        is_cross_entropy_(is_cross_entropy) {
    refuse_team(*this, o.executor);
    refuse_codes("x", x);
    refuse_codes("dx", o.dx);
    if (o.reduction > reduction::sum) fail(name, "reduction must be mean or sum");
    this->expect("row_weight", o.row_weight, any_finite<T>);
    if (o.losses.present()) losses_ = this->writes_each_row("losses", o.losses);
    if (is_cross_entropy) return;
    this->refuse("class_weight", o.class_weight.present());
    this->refuse("label_smoothing", o.label_smoothing != 0);
    this->refuse("z_loss", o.z_loss != 0);
    this->refuse("target_logit", is_given(o.target_logit));
    this->refuse("target_slope", !equals(o.target_slope, 1));
    this->refuse("logsumexp", is_given(o.logsumexp));
    this->refuse("first_class", o.first_class != 0);
  }

  // Another input of x's shape.
  void reads(const char* name, const tensor& array) {
    refuse_codes(name, array);
    score_call<T>::reads(name, array);
  }

  // A class for each row. The mean is then by their weights.
  SOFTNORM_NOINLINE void reads_targets(const tensor& targets) {
    const tensor& x = this->x();
    this->uses("targets", targets, false, contents::numbers);
    targets_ = this->shaped("targets", targets, x.groups, x.rows, 1);
    const bool is_shard = is_given(options_.logsumexp);
    const domain classes = is_shard ? domain{0, 0x1p53, "integers >= 0, or ignore_index", true}
                                    : integers_in(0, x.cols, "), or ignore_index");
    compensated_sum<double> weights{0, 0};
    may_have_padding_ = is_shard || options_.keep.present();
    const bool is_weighted = options_.class_weight.present();
    index kept = 0;
    for (index group = 0; group < x.groups && x.rows > 0; ++group) {
      const line listed = column_of(targets_, {group, 0}, 0);
      for (index row = 0; row < x.rows; ++row) {
        const double target = target_in(listed, row);
        if (is_ignored(target)) continue;
        this->expect("targets", target, classes, "row", group * x.rows + row);
        ++kept;
        const auto column = static_cast<index>(target);
        if (is_weighted) add_exactly(weights.high, weights.low, weight_of(column));
        if (!may_have_padding_ && line_of(x, {group, row}).get_as<T>(column) == -infinity<T>)
          may_have_padding_ = true;
      }
    }
    kept_ = static_cast<double>(kept);
    divisor_ = is_weighted ? value_of_sum(weights) : kept_;
  }

  double weight_of(index column) const {
    return options_.class_weight.present() ? line_of(options_.class_weight, {}).get(column) : 1;
  }

  // loss(t) returns the loss of each active row, and writes their gradient. A row with nothing live
  // is padding. Call this last.
  double run(function_ref<wide<T>(loss_tile<T>&)> loss) {
    return reduce(loss, [](loss_tile<T>& t) { return rows_with_nothing_live<T>(t.z); });
  }

  // The same for a loss that has a rule of its own for padding.
  double run(function_ref<wide<T>(loss_tile<T>&)> loss, padding_finder<T> padding) {
    may_have_padding_ = true;
    return reduce(loss, padding);
  }

 private:
  SOFTNORM_NOINLINE double reduce(function_ref<wide<T>(loss_tile<T>&)> loss,
                                  padding_finder<T> padding) {
    const tensor& dx = options_.dx;
    if (dx.present()) this->writes_rows("dx", dx);
    if (may_have_padding_ && options_.reduction == reduction::mean) count_rows(padding);
    const row_plan plan{this->x(), dx.present() ? &dx : nullptr, this->overwrites_input()};
    const double share = share_among(divisor_);
    const double penalty_share = share_among(kept_);
    const bool is_weighted = !equals(options_.row_weight, 1);
    const row_chunks chunks(this->x(), 1);
    row_total total(chunks);
    for_each_tile_in<T>(chunks, plan, options_.executor, true, [&](tile<T>& shape, index chunk) {
      loss_tile<T> t(shape, this->recipe());
      const wide<T> weight = t.z.values_of(options_.row_weight);
      t.share = share;
      t.penalty_share = penalty_share;
      if (is_weighted) t.weigh(weight);
      if (targets_.present()) find_targets(t);
      if (is_weighted) t.settle(shape.rows_where(weight == 0.0), 0);
      if (may_have_padding_) t.settle(padding(t), 0);
      if (is_cross_entropy_) t.sum_terms_early();
      t.load();
      if (targets_.present() && !is_cross_entropy_)
        t.settle(is_excluded(t.target).bits(), infinity<double>);
      wide<T> own = t.settled;
      wide<T> penalty = 0.0;
      if (shape.active != 0) {
        const wide<T> found = loss(t);
        const wide_mask<T> is_found = wide<T>(indicator(lanes_of<T>(shape.active))) > 0.0;
        own = select(is_found, found, own);
        penalty = select(is_found, t.penalty, penalty);
      }
      report(losses_, shape, ((own + penalty) * weight + 0.0).rounded());
      total.add(
          chunk, shape,
          select(own == infinity<double>, share == 0 ? 0.0 : own * weight, own * (weight * share)) +
              penalty * (weight * penalty_share));
    });
    return total.result();
  }

  // The gradient is written already divided, perhaps over x, so a mean's divisor must come first.
  SOFTNORM_NOINLINE void count_rows(padding_finder<T> padding) {
    const row_chunks chunks(this->x(), 1);
    row_total rows(chunks);
    row_total weights(chunks);
    row_total padded(chunks);
    for_each_tile_in<T>(
        chunks, {this->x()}, options_.executor, true, [&](tile<T>& shape, index chunk) {
          loss_tile<T> t(shape, this->recipe());
          if (targets_.present()) find_targets(t);
          const row_set empty = padding(t);
          const row_set counted = shape.active & ~empty;
          padded.add(chunk, shape, shape.by_row([&](index row) { return has_row(empty, row); }));
          rows.add(chunk, shape, shape.by_row([&](index row) { return has_row(counted, row); }));
          weights.add(chunk, shape, shape.by_row([&](index row) {
            return !has_row(counted, row) ? 0 : t.columns[row] < 0 ? 1 : weight_of(t.columns[row]);
          }));
        });
    kept_ = rows.result();
    divisor_ = weights.result();
    may_have_padding_ = padded.result() != 0;
  }

  void refuse_codes(const char* name, const tensor& array) const {
    if (is_quantized(array.type))
      fail(this->kernel(), "%s is %s, which no loss takes", name, name_of(array.type));
  }

  // The two usual types take no call, which shows on short rows.
  static SOFTNORM_INLINE double target_in(const line& targets, index position) {
    const bool is_usual = targets.type == element::i32 || targets.type == element::i64;
    return is_usual ? static_cast<double>(targets.column(position)) : targets.get(position);
  }

  bool is_ignored(double target) const {
    return target == static_cast<double>(options_.ignore_index);
  }

  double share_among(double count) const {
    return options_.reduction == reduction::sum ? 1 : count == 0 ? 0 : 1 / count;
  }

  void find_targets(loss_tile<T>& t) const {
    row_set ignored = 0;
    t.shape.each_row([&](index row) {
      const double target = target_in(line_of(targets_, t.shape.at(row)), 0);
      const double column = target - static_cast<double>(options_.first_class);
      if (is_ignored(target)) {
        ignored |= row_bit(row);
      } else if (column >= 0 && column < static_cast<double>(t.shape.width)) {
        t.columns[row] = static_cast<index>(column);
      }
    });
    t.settle(ignored, 0);
  }

  const loss_options& options_;
  tensor targets_;
  tensor losses_;
  double kept_ = 0;  // how many rows are neither ignored nor padding
  double divisor_ = 0;
  bool may_have_padding_ = true;  // beyond the rows that `ignore_index` marks
  bool is_cross_entropy_;
};

SOFTNORM_END
