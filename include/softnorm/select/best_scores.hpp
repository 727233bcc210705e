// The k best scores of each row, for the operators that write those and their columns.
#pragma once

#include <softnorm/scores/score_call.hpp>
#include <softnorm/select/ranking.hpp>

SOFTNORM_BEGIN_DETAIL

// The two outputs, once they are checked. k is their width.
struct best_outputs {
  // Without `indices`, up to this many columns of each row wait on the stack.
  static constexpr index most_unreported = 64;

  tensor values;
  tensor indices;
  double unfilled;  // the value of a slot past the live scores

  best_outputs(checked_call& call, const char* name, const tensor& given, const tensor& columns,
               double filler = 0)
      : values(call.writes_best(name, given, contents::reals)), unfilled(filler) {
    if (columns.present() || values.cols > most_unreported || call.x().cols > INT32_MAX)
      indices = call.writes_each_row("indices", columns, values.cols, contents::indices);
  }
};

// The k best scores of a tile's rows. Their columns go to the caller's indices, from which their
// values are read back once the rows are centred.
template <class T>
class best_scores {
 public:
  best_scores(score_tile<T>& z, const best_outputs& out)
      : z_(z), k_(out.values.cols), unfilled_(out.unfilled), shape_(z.shape.height(), k_) {
    shape_.first = z.shape.first;
    shape_.step = z.shape.step;
    weights_ = shape_.memory_of(out.values);
    indices_ = out.indices.present() ? shape_.memory_of(out.indices) : memory_at(unreported_, k_);
  }

  const tile_memory& weights() const { return weights_; }

  // Ranks a row by the row `from` of `values`, which are its scores or what the choice goes by.
  void rank(index row, const source<T>& values, index from,
            const block_visitor<T>* also = nullptr) {
    found_[row] = rank_row<T>(values, from, k_, indices_.row(row), also);
  }

  // Ranks every row by its scores, and settles.
  void rank_all() {
    z_.materialize();
    if (z_.knows_max() || z_.shape.span.size() < max_free_row || !is_buffered<T>(k_)) {
      z_.shape.each_row(z_.shape.rows_where(z_.row_max() > -infinity<T>),
                        [&](index row) { rank(row, z_, row); });
    } else {
      vec<T> max = -infinity<T>;
      z_.shape.each_row([&](index row) {
        const auto [found, met_nan] = rank_few<T>(z_, row, k_, indices_.row(row));
        found_[row] = found;
        if (met_nan || found > 0) max.set_lane(row, met_nan ? not_a_number<T> : value(row, 0));
      });
      z_.learn_max(max);
    }
    settle(z_.row_max());
  }

  // The rows in which settle() met scores beyond T's range.
  row_set saturated_rows() const { return saturated_; }

  // After the rows whose `max` is above -inf were ranked, and before centre(): fills the slots that
  // get no score. In a row with a NaN, those that a live score would have had get NaN.
  SOFTNORM_NOINLINE void settle(vec<T> max) {
    const row_set spoilt = z_.shape.rows_where(either_nan(max, max));
    const wide<T> live = spoilt != 0 ? z_.count_live() : wide<T>(0);
    shape_.narrow([&](index row) {
      index& found = found_[row];
      if (has_row(spoilt, row)) found = 0;
      if (z_.may_saturate() && found > 0 &&
          (max.lane(row) >= largest<T> || value(row, found - 1) == -largest<T>))
        rank_saturated(row);
      if (found < k_) {
        clear_indices(indices_.row(row), found, k_);
        fill_line(weights_.row(row).from(found), k_ - found, static_cast<T>(unfilled_));
        if (has_row(spoilt, row))
          fill_line(weights_.row(row), at_most(k_, static_cast<index>(live[row])), not_a_number<T>);
      }
      return interval{0, found};
    });
  }

  // use(source of the best scores, in order). It is out of line so that its room is not on the
  // stack during the ranking.
  template <class Use>
  SOFTNORM_NOINLINE void with_values(const Use& use) {
    buffer<T> room;
    shape_.scratch = room.for_rows(shape_);
    auto values = generate(shape_, [this](const patch<T>& area, const tile_memory& to) {
      for (index row = area.first_row; row < area.last_row; ++row) {
        const line columns = indices_.row(row);
        T* const best = to.row_as<T>(row);
        for (index slot = area.cols[row].begin, end = area.cols[row].end; slot < end; ++slot)
          best[slot] = z_.value_in_any_row(row, columns.column(slot));
      }
    });
    values.materialize();
    use(values);
  }

 private:
  SOFTNORM_INLINE T value(index row, index slot) const {
    return z_.value(row, indices_.row(row).column(slot));
  }

  // Scores beyond T's range all read as its last value. So the row is ranked in three parts: those
  // above the range and those below it by their shrunk scores, and the rest as they are.
  SOFTNORM_COLD void rank_saturated(index row) {
    saturated_ |= row_bit(row);
    const auto shrunk = z_.shrunk_scores();
    index found = 0;
    for (int side = 1; side >= -1; --side) {
      const auto on_side = [side](vec<T> v, vec<T> scaled_down) {
        const mask<T> inside = side > 0   ? v >= largest<T>
                               : side < 0 ? v == -largest<T>
                                          : abs(v) < largest<T>;
        return select(inside, side == 0 ? v : scaled_down, -infinity<T>);
      };
      found += rank_row<T>(derive(compact(on_side), z_, shrunk), row, k_ - found,
                           indices_.row(row).from(found));
    }
  }

  score_tile<T>& z_;
  index k_;
  double unfilled_;
  tile<T> shape_;
  tile_memory weights_;
  tile_memory indices_;
  row_set saturated_ = 0;
  index found_[vec<T>::size] = {};
  std::int32_t unreported_[vec<T>::size * best_outputs::most_unreported];
};

SOFTNORM_END
