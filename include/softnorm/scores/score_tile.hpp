// A tile of scores z, made from x and the options. Each row has only its range, and an excluded
// position reads as -inf. The tile also deals with the special rows: those with a NaN, with nothing
// live, or with a max that is infinite or overflowed.
#pragma once

#include <softnorm/core/options.hpp>
#include <softnorm/driver/tiling.hpp>
#include <softnorm/pass/map_fold.hpp>
#include <softnorm/scores/overflow.hpp>

SOFTNORM_BEGIN_DETAIL

// What is the same for every tile of a call.
template <class T>
struct score_recipe {
  const tensor& x;
  const score_options& options;
  bool has_arithmetic;
  bool only_scales;
  bool overwrites_input = false;  // y is x, or another input
  T excluded = 0;                 // what y gets at an excluded position
  tensor logsumexp{};
};

template <class T>
class score_tile : public source<T> {
 public:
  using source<T>::shape;

  vec<T> sink;  // -inf if there is none

  SOFTNORM_INLINE score_tile(tile<T>& rows, const score_recipe<T>& recipe)
      : source<T>(
            rows,
            recipe.has_arithmetic || recipe.options.keep.present() ? source<T>::unmade() : rows.x,
            &make),
        sink(is_given(recipe.options.sink) ? rounded_for(recipe.options.sink, rows, recipe.x.rows)
                                           : -infinity<T>),
        recipe_(recipe) {}

  SOFTNORM_INLINE wide<T> values_of(const row_value& parameter) const {
    return values_for(parameter, shape, recipe_.x.rows);
  }
  SOFTNORM_INLINE vec<T> rounded(const row_value& parameter) const {
    return rounded_for(parameter, shape, recipe_.x.rows);
  }

  // Lets a score beyond T's range be infinite, where it would otherwise be the last finite value.
  // It is for operators that call centre() and do not count or rank, and saves them three steps.
  SOFTNORM_INLINE void let_scores_overflow() { limit_ = infinity<T>; }

  // True if equal values of the largest size may stand for different scores.
  SOFTNORM_INLINE bool may_saturate() const { return recipe_.has_arithmetic; }

  // True if z is x times a positive number that all rows share.
  SOFTNORM_INLINE bool only_scales() const { return recipe_.only_scales && exact_rows_ == 0; }
  SOFTNORM_INLINE T common_scale() const {
    return static_cast<T>(recipe_.options.scale.detail_constant);
  }
  SOFTNORM_INLINE source<T> unscaled() const { return {shape, shape.x}; }
  SOFTNORM_INLINE bool is_capped() const { return recipe_.options.softcap != 0; }
  SOFTNORM_INLINE score_inputs<T> inputs() const {
    const score_options& o = recipe_.options;
    const tile_memory bias = shape.memory_of(o.bias);
    if (SOFTNORM_UNLIKELY(shape.upcoming.rows != 0 && shape.threads == nullptr))
      shape.upcoming.add(shape.x, bias);
    const T cap = cap_in<T>(o.softcap);
    return {unscaled(),       {shape, bias},         {shape, o.keep},
            rounded(o.scale), rounded(o.bias_scale), cap};
  }
  SOFTNORM_INLINE bool has_sink() const { return is_given(recipe_.options.sink); }
  SOFTNORM_INLINE bool has_only_weights() const {
    return !has_sink() && !recipe_.logsumexp.present();
  }
  SOFTNORM_INLINE bool overwrites_input() const { return recipe_.overwrites_input; }

  // Reports value(), if it is wanted, after adding what centre() took from the scores.
  template <class Value>
  SOFTNORM_INLINE void report_logsumexp(const Value& value) const {
    if (!recipe_.logsumexp.present()) return;
    report(recipe_.logsumexp, shape, (wide<T>(unshrunk(origin_)) + value()).rounded());
  }

  // Where the scores, or what is made of them, can wait between passes. Long rows wait in y, if
  // nothing there is still needed, and otherwise have no room.
  tile_memory room() const {
    const bool fits_y =
        shape.y.present() && shape.y.cached().is_plain() && !recipe_.overwrites_input;
    return shape.scratch.present() || !fits_y ? shape.scratch : shape.y.cached();
  }

  // Call before the first of several passes.
  SOFTNORM_INLINE void materialize() {
    if (!this->is_plain()) load_all();
  }

  // Each row's largest score: NaN if one is, and -inf if nothing is live.
  SOFTNORM_INLINE vec<T> row_max() {
    materialize();
    if (!knows_max_) learn_max(max_of(*this));
    return max_;
  }

  // For a pass that finds the max on its way.
  SOFTNORM_INLINE bool knows_max() const { return knows_max_; }
  SOFTNORM_INLINE vec<T> known_max() const { return max_; }
  SOFTNORM_INLINE void learn_max(vec<T> max) {
    max_ = max;
    knows_max_ = true;
  }

  // row_max() for an operator that ignores a common shift. Rows near the ends of T's range are
  // shifted, so the result is never +inf and scores that overflowed keep their distances from it.
  // Rows with a NaN or nothing live are written and dropped.
  SOFTNORM_INLINE vec<T> centre() {
    const row_set special = special_rows(row_max());
    if (SOFTNORM_UNLIKELY(special != 0)) centre_rows(special);
    return max_;
  }

  SOFTNORM_INLINE row_set special_rows(vec<T> max) const {
    return shape.rows_where(
        ~((max > -overflow_safe_limit<T>)&(at_least(max, sink) < overflow_safe_limit<T>)));
  }

  // row_max() for an operator that depends on the shift: writes and drops the rows with a NaN or
  // nothing live.
  SOFTNORM_INLINE vec<T> max_of_live_rows() {
    const row_set degenerate = shape.rows_where(~(row_max() > -infinity<T>));
    if (SOFTNORM_UNLIKELY(degenerate != 0)) drop(degenerate);
    return max_;
  }

  SOFTNORM_NOINLINE wide<T> count_live() {
    materialize();
    return shape.sizes() -
           fold<count<T>>([](vec<T> z) { return indicator(is_excluded(z)); }, *this);
  }

  // The score at a column of the row's range. A dropped row has -inf or NaN there.
  T value_in_any_row(index row, index col) const {
    if (has_row(shape.active, row)) return this->value(row, col);
    patch<T> one = shape.part(row, row + 1, {col, col + 1});
    one.cols[row] = one.span;
    T score[1];
    load_exact(one, memory_at(score, 0, 0, col), true);
    return score[0] == -infinity<T> ? score[0] : max_.lane(row);
  }

  // What centre() took from each row, shrunk as in overflow.hpp.
  SOFTNORM_INLINE vec<T> shrunk_origin() const { return origin_; }
  SOFTNORM_INLINE mask<T> has_infinite_origin() const { return origin_ == infinity<T>; }

  // The scores, shrunk: they order those that saturate.
  auto shrunk_scores() const {
    return generate(
        shape, [this](const patch<T>& area, const tile_memory& to) { load_exact(area, to, true); });
  }

  // Makes these rows again when they are next read, by the steps that are right for any score.
  void reload_exactly(row_set rows) {
    exact_rows_ |= rows;
    knows_max_ = false;
    this->must_be_made();
  }

  SOFTNORM_COLD void negate(row_set rows) {
    sign_ = select(lanes_of<T>(rows), -sign_, sign_);
    reload_exactly(rows);
  }

 private:
  using maxima = partial_results<maximum<T>, T>;
  // Puts f(arguments...) in `to`, and its maxima in `found`.
  template <class Function, class... Arguments>
  SOFTNORM_INLINE void load_by(const patch<T>& area, const tile_memory& to, maxima& found,
                               const Function& f, const Arguments&... arguments) const {
    pass_for<T, maximum<T>, results::stored_and_reduced, Function, Arguments...>::run_on(
        shape, area, found.rows, to, f, arguments...);
  }

  static void make(const source<T>& self, const patch<T>& area, const tile_memory& to) {
    const auto& scores = static_cast<const score_tile&>(self);
    const score_recipe<T>& recipe = scores.recipe_;
    if (recipe.options.keep.type == element::bits && !recipe.has_arithmetic &&
        scores.exact_rows_ == 0)
      return scores.load_masked(area, to);
    maxima unused(vec<T>::size);
    scores.load(area, to, unused);
  }

  // A grammar's mask is all that a sampler usually has, and needs no pass of its own to unpack.
  SOFTNORM_NOINLINE void load_masked(const patch<T>& area, const tile_memory& to) const {
    const tile_memory flags = shape.memory_of(recipe_.options.keep);
    if (!shape.x.is_plain()) unscaled().read(area, to);
    const tile_memory& x = shape.x.is_plain() ? shape.x : to;
    for (index row = area.first_row; row < area.last_row; ++row)
      mask_by_bits(flags.row(row), area.cols[row], x.row_as<T>(row), to.row_as<T>(row));
  }

  SOFTNORM_NOINLINE void load_all() {
    const tile_memory room = this->room();
    const bool only_gathers = this->present() && this->needs == staged;
    if (!room.present() || only_gathers || shape.threads != nullptr)
      return source<T>::materialize(room);
    maxima found(shape.height());
    load(shape, room, found);
    this->lies_in(room);
    learn_max(found.finish(shape.height()));
  }

  // Puts a patch's scores in `to`. Rows on which the quick steps may be wrong are done again.
  SOFTNORM_NOINLINE void load(const patch<T>& area, const tile_memory& to, maxima& found) const {
    const score_inputs<T> in = inputs();
    const bool saturates = limit_ < infinity<T> && recipe_.has_arithmetic;
    const row_set all = row_bit(area.last_row) - row_bit(area.first_row);
    row_set exact = all & (exact_rows_ | ~in.suit_quick_steps().bits());
    if (exact != all) {
      const bool caps_only = in.cap != 0 && !in.bias.present() && !in.keep.present();
      if (in.cap != 0) load_capped(area, in, to, caps_only ? &found : nullptr);
      if (!caps_only) {
        const source<T> capped(shape, to);
        const source<T>& x = in.cap != 0 ? capped : in.x;
        const vec<T> scale = in.cap != 0 ? T{1} : in.scale;
        saturates || in.keep.present() || !x.is_plain() || !in.bias.is_plain()
            ? load_by(area, to, found, score_steps<T, true>{{}, saturates}, x, in.bias, in.keep,
                      scale, in.bias_scale)
            : load_by(area, to, found, score_steps<T, false>{}, x, in.bias, in.keep, scale,
                      in.bias_scale);
      }
      for (index row = area.first_row; row < area.last_row && recipe_.has_arithmetic; ++row)
        exact |= any(~(found.rows[row] <= limit_)) ? row_bit(row) : 0;
    }
    if (SOFTNORM_UNLIKELY(exact != 0)) redo(area.only(exact), exact, to, found);
  }

  SOFTNORM_NOINLINE void load_capped(const patch<T>& area, const score_inputs<T>& in,
                                     const tile_memory& to, maxima* found) const {
    maxima unused(vec<T>::size);
    load_by(area, to, found != nullptr ? *found : unused, capped_score<T>{in.cap}, in.x, in.scale);
  }

  SOFTNORM_COLD void redo(const patch<T>& area, row_set rows, const tile_memory& to,
                          maxima& found) const {
    load_exact(area, to, false);
    for (index row = area.first_row; row < area.last_row; ++row) {
      if (has_row(rows, row)) found.rows[row] = maximum<T>::empty();
    }
    pass<T, maximum<T>, results::reduced, identity, source<T>>::run_on(
        shape, area, found.rows, {}, unchanged, source<T>(shape, to));
  }

  SOFTNORM_COLD void load_exact(const patch<T>& area, const tile_memory& to,
                                bool stay_shrunk) const {
    const score_inputs<T> in = inputs();
    map_patch(area, to, exact_score_steps<T>{{}, in.cap, limit_, stay_shrunk}, in.x, in.bias,
              in.keep, in.scale * sign_, in.bias_scale * sign_, origin_);
  }

  SOFTNORM_COLD void centre_rows(row_set special) {
    // Without arithmetic nothing has overflowed, and only +inf needs a shift.
    vec<T> shrunk_max = zero_where(abs(max_) <= largest<T>, max_);
    if (recipe_.has_arithmetic) {
      // A huge max that neither overflowed nor saturated is the true one.
      const mask<T> is_true =
          (abs(max_) >= overflow_safe_limit<T>)&(abs(max_) < limit_) & (origin_ == T{0});
      shape.with_only(special & ~is_true.bits(), [&] { shrunk_max = max_of<T>(shrunk_scores()); });
      shrunk_max = select(is_true, shrunk(zero_unless(is_true, max_)), shrunk_max);
    }
    const vec<T> origin = at_least(shrunk_max, shrunk(sink));
    const mask<T> overflowed =
        (origin >= shrunk<T>(largest<T>)) |
        ((origin <= shrunk<T>(-overflow_safe_limit<T>)) & (origin > -infinity<T>));
    const mask<T> extreme = recipe_.has_arithmetic ? overflowed : origin == infinity<T>;
    if (const row_set shifted = shape.rows_where(extreme) & special; shifted != 0) {
      const mask<T> chosen = lanes_of<T>(shifted);
      origin_ = zero_unless(chosen, origin);
      sink = select(chosen & (sink > -infinity<T>), unshrunk_from(origin, shrunk(sink), largest<T>),
                    sink);
      reload_rows(shifted);
    }
    max_of_live_rows();
  }

  // `reload_exactly`, but scores that wait in a room of ours keep their other rows.
  void reload_rows(row_set rows) {
    const bool in_room = this->is_plain() && this->data != shape.x.data;
    if (!in_room || shape.threads != nullptr) return reload_exactly(rows);
    exact_rows_ |= rows;
    maxima found(vec<T>::size);
    redo(shape.only(rows), rows, *this, found);
    max_ = select(lanes_of<T>(rows), found.finish(shape.height()), max_);
  }

  SOFTNORM_COLD void drop(row_set rows) {
    if (shape.y.present()) {
      const row_set empty = shape.rows_where(max_ == -infinity<T>) & rows;
      fill_rows(shape.y, shape, empty, recipe_.excluded);
      shape.with_only(rows & ~empty, [&] {
        const auto spoil = [excluded = recipe_.excluded](vec<T> z) {
          return select(is_excluded(z), excluded, not_a_number<T>);
        };
        map(shape.y, compact(spoil), shrunk_scores());
      });
    }
    shape.drop(rows);
  }

  const score_recipe<T>& recipe_;
  vec<T> max_;
  vec<T> origin_ = T{0};
  vec<T> sign_ = T{1};
  T limit_ = largest<T>;
  row_set exact_rows_ = 0;
  bool knows_max_ = false;
};

SOFTNORM_END
