// A tile of a loss: its scores, its targets, and how it writes dx.
#pragma once

#include <softnorm/scores/exp_sum.hpp>
#include <softnorm/training/gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// f(z, arguments...) where z is live, and 0 elsewhere.
template <class Function>
struct where_live {
  static constexpr loop_form form = loop_form_of<Function>;
  Function f;

  template <class V, class... Arguments>
  SOFTNORM_INLINE auto operator()(const V& z, const Arguments&... arguments) const
      -> decltype(f(z, arguments...)) {
    return zero_where(is_excluded(z), f(z, arguments...));
  }
};

// e^l of a log-probability. The lanes past a row's end may be above 0.
template <class V>
SOFTNORM_INLINE V probability_of(const V& l) {
  return exp_bounded(at_most(l, scalar_of<V>{0}));
}

// For scores whose max is not yet known, and that have no sink.
template <class T>
log_sum<T> log_sum_of_all(const source<T>& scores) {
  return log_sum_of<T>(scores, max_of(scores), -infinity<T>);
}

template <class T>
class loss_tile {
 public:
  tile<T>& shape;
  score_tile<T> z;
  vec<T> max;
  index columns[vec<T>::size];   // of the targets; -1 where there is none
  vec<T> target = -infinity<T>;  // z there
  wide<T> share = 0.0;           // of each row's loss in the result
  // A part of each row's loss that has a share of its own, as the z-loss has.
  wide<T> penalty = 0.0;
  wide<T> penalty_share = 0.0;
  // What a row gets whose loss is not computed.
  wide<T> settled = 0.0;

  loss_tile(tile<T>& rows, const score_recipe<T>& recipe)
      : shape(rows), z(rows, recipe), options_(recipe.options) {
    for (index& column : columns) column = -1;
  }

  // A loss scales the shares by its sums and parameters, so an extreme weight in them could
  // overflow or underflow where the gradient does not. A tiny weight is applied as dx is written. A
  // huge one is split: the shares take as much as leaves them headroom, since that lifts small
  // terms.
  SOFTNORM_NOINLINE void weigh(const wide<T>& weight) {
    constexpr double most_in_shares = is_float<T> ? 0x1p88 : 0x1p768;
    const wide_mask<T> is_tiny = abs(weight) < 0x1p-40;
    const wide<T> most_beside_scale = double{largest<T>} / 2 / abs(z.values_of(options_.scale));
    const wide<T> excess = at_most(abs(weight) / most_in_shares, most_beside_scale);
    late_weight_ = select(is_tiny, weight, at_least(excess, 1));
    const wide<T> early = select(is_tiny, 1, weight / late_weight_);
    share = share * early;
    penalty_share = penalty_share * early;
  }

  // Their loss is `loss`, and their gradient 0.
  SOFTNORM_NOINLINE void settle(row_set rows, double loss) {
    if ((rows &= shape.active) == 0) return;
    shape.each_row(rows, [&](index row) { settled.set(row, loss); });
    if (wants_gradient()) fill_rows(shape.y, shape, rows, T{0});
    shape.drop(rows);
  }

  // Before `load`, for a loss that needs `terms`. Finding the max with them saves it a seventh.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void sum_terms_early() {
    if (!z.is_plain()) return;
    const guessed_sums<T> found(z);
    if (!found.hold) return;
    const wide<T> shift = wide<T>(shifted_exp<T>(z.known_max())(z.known_max())) / found.term_of_max;
    terms_ = {found.terms.first * shift, found.terms.second * shift};
    has_terms_ = true;
  }

  // The `max_and_rest` of `scores`, which are z or stand in for it, about their max.
  pair<wide<T>> terms(const source<T>& scores, const shifted_exp<T>& exp) const {
    return has_terms_ && &scores == &z ? terms_ : fold<max_and_rest<T>>(exp, scores);
  }

  // Reads the scores. It settles the rows with nothing live, and makes NaN of those with a NaN or
  // +inf.
  SOFTNORM_NOINLINE void load() {
    const vec<T> found = z.row_max();
    z.learn_max(nan_where(found == infinity<T>, found));
    shape.each_row([&](index row) {
      if (columns[row] >= 0) target.set_lane(row, z.value(row, columns[row]));
      if (!(found.lane(row) < infinity<T>)) {
        settled.set(row, not_a_number<double>);
      } else if (columns[row] >= 0) {
        settled.set(row, infinity<double>);
      }
    });
    max = z.max_of_live_rows();
  }

  bool wants_gradient() const { return shape.y.present(); }

  // `values`, with the targets excluded.
  auto without_targets(const source<T>& values) const {
    return with_one_replaced<T>(values, columns, -infinity<T>);
  }

  // dx, where the gradient of the result by z is f(z, arguments...) if z is live.
  template <class Function, class... Arguments>
  SOFTNORM_INLINE void write(const Function& f, const source<T>& scores,
                             const Arguments&... arguments) const {
    write_all(where_live<Function>{f}, scores, arguments...);
  }

  // The same for an f that is 0 at -inf, which saves it a tenth.
  template <class Function, class... Arguments>
  SOFTNORM_INLINE void write_all(const Function& f, const source<T>& scores,
                                 const Arguments&... arguments) const {
    if (!wants_gradient()) return;
    with_cap_slope(scores, [&](const source<T>& slope) {
      write_gradient(shape.y, false, slope, last_factor().rounded(), f, scores, arguments...);
    });
  }

  // After `write`: the gradient by z is `dz` at one column of each row, which has these scores.
  SOFTNORM_NOINLINE void write_at(const index* at, vec<T> scores, const wide<T>& dz) const {
    if (!wants_gradient()) return;
    const wide<T> slope = z.is_capped() ? tanh_slope(scores / cap()) : T{1};
    const wide<T> dx = dz * slope * last_factor();
    shape.each_row([&](index row) {
      if (at[row] >= 0 && scores.lane(row) > -infinity<T>)
        shape.y.row(row).template set_as<T>(at[row], dx[row] + 0.0);
    });
  }

  void write_at_targets(const wide<T>& dz) const { write_at(columns, target, dz); }

  // The z of a finite x.
  vec<T> score_of(vec<T> x) const {
    const vec<T> scaled = at_most(at_least(x * z.rounded(options_.scale), -largest<T>), largest<T>);
    return z.is_capped() ? soft_capped(scaled, scaled / cap(), cap()) : scaled;
  }

 private:
  T cap() const { return cap_in<T>(options_.softcap); }
  wide<T> last_factor() const { return z.values_of(options_.scale) * late_weight_; }

  // From z, since x may be gone.
  SOFTNORM_NOINLINE void with_cap_slope(const source<T>& scores,
                                        function_ref<void(const source<T>&)> use) const {
    const auto slope = [](const auto& v, vec<T> by) { return tanh_slope(v / by); };
    z.is_capped() ? use(derive(slope, scores, vec<T>(cap()))) : use(no_slope(shape));
  }

  const score_options& options_;
  wide<T> late_weight_ = 1.0;
  pair<wide<T>> terms_;
  bool has_terms_ = false;
};

SOFTNORM_END
