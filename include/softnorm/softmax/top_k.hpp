// The k largest scores of each row, with their probabilities.
#pragma once

#include <softnorm/stats/online_sum.hpp>
#include <softnorm/stats/ranking.hpp>

SOFTNORM_BEGIN_DETAIL

// The k best scores of a tile's rows. Their columns go to the caller's indices, from which their
// values are read back once the rows are centred.
template <class T>
class best_scores {
 public:
  best_scores(score_tile<T>& z, const tensor& weights, const tensor& indices)
      : z_(z), k_(weights.cols), shape_(z.shape.height(), weights.cols) {
    shape_.first = z.shape.first;
    shape_.step = z.shape.step;
    weights_ = shape_.memory_of(weights);
    indices_ = shape_.memory_of(indices);
  }

  const tile_memory& weights() const { return weights_; }

  void rank(index row, const block_visitor<T>* also = nullptr) {
    found_[row] = rank_row<T>(z_, row, k_, indices_.row(row), also);
  }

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
        fill_line(weights_.row(row).from(found), k_ - found, T{0});
        if (has_row(spoilt, row))
          fill_line(weights_.row(row), lesser(k_, static_cast<index>(live[row])), not_a_number<T>);
      }
      return interval{0, found};
    });
  }

  // use(source of the best scores, in order)
  template <class Use>
  SOFTNORM_INLINE void with_values(const Use& use) {
    buffer<T> room;
    shape_.scratch = room.for_rows(shape_);
    auto values = generate(shape_, [this](const window<T>& w, const tile_memory& to) {
      for (index row = w.first_row; row < w.last_row; ++row) {
        for (index slot = w.cols[row].begin; slot < w.cols[row].end; ++slot)
          to.row_as<T>(row)[slot] = value(row, slot);
      }
    });
    values.materialize();
    use(values);
  }

 private:
  SOFTNORM_INLINE T value(index row, index slot) const {
    return z_.value(row, static_cast<index>(indices_.row(row).get(slot)));
  }

  // Scores beyond T's range all read as its last value. So the row is ranked in three parts: those
  // above the range and those below it by their shrunk scores, and the rest as they are.
  SOFTNORM_COLD void rank_saturated(index row) {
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
  tile<T> shape_;
  tile_memory weights_;
  tile_memory indices_;
  index found_[vec<T>::size] = {};
};

template <class T>
void rank_rows(score_tile<T>& z, best_scores<T>& best) {
  const vec<T> max = z.row_max();
  z.shape.each_row(z.shape.rows_where(max > -infinity<T>), [&](index row) { best.rank(row); });
  best.settle(max);
}

// Long rows are read once: the online sum shares the pass that ranks them.
template <class T>
exp_sum<T> rank_and_sum_rows(score_tile<T>& z, best_scores<T>& best) {
  if (!online_sums<T>::suits(z.shape)) {
    rank_rows(z, best);
    return exp_sum_of(z);
  }
  online_sums<T> sums;
  z.shape.each_row([&](index row) {
    online_sum<T> running;
    const auto add = [&](const T* values, index count) {
      running.add(values, count, z.needs == in_place);
    };
    const block_visitor<T> also = add;
    best.rank(row, &also);
    sums.set(row, running.result(), z.sink.lane(row));
  });
  best.settle(sums.row_max());
  return sums.result(z);
}

struct softmax_top_k_kernel {
  static constexpr const char* name = "softmax_top_k";

  template <class T>
  static void run(const input& x, const output& probs, const output& indices,
                  const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    const tensor shares = call.writes_best("probs", probs, contents::reals);
    const tensor columns = call.writes_each_row("indices", indices, shares.cols, contents::indices);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      best_scores<T> best(z, shares, columns);
      const exp_sum<T> whole = rank_and_sum_rows(z, best);
      best.with_values(
          [&](const source<T>& values) { write_probabilities(best.weights(), values, whole); });
      z.report_logsumexp([&] { return whole.logsumexp(); });
    });
  }
};

struct top_k_gate_kernel {
  static constexpr const char* name = "top_k_gate";

  template <class T>
  static void run(const input& x, const output& weights, const output& indices,
                  const score_options& o) {
    score_call<T> call(name, x, o, accepts::sink_and_logsumexp);
    const tensor shares = call.writes_best("weights", weights, contents::reals);
    const tensor columns = call.writes_each_row("indices", indices, shares.cols, contents::indices);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      best_scores<T> best(z, shares, columns);
      rank_rows(z, best);
      const vec<T> max = z.centre();
      best.with_values(
          [&](const source<T>& values) { write_softmax(z, values, best.weights(), max); });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The k largest scores, descending, with their probabilities in the whole row's softmax (8 ULP).
/// k is the width of `probs`. Ties go to the lower index; slots past the live scores get 0 and -1.
/// It takes n + k log k steps, and up to k = 256 (128 in double) reads a long row once.
template <class Array>
void softmax_top_k(const Array& x, const output_view& probs, const output_view& indices,
                   const score_options& o = {}) {
  detail::kernel_for<detail::softmax_top_k_kernel>(x)(x, probs, indices, o);
}

/// The same, normalized over the k: the gate of a mixture of experts (Shazeer et al., 2017).
template <class Array>
void top_k_gate(const Array& x, const output_view& weights, const output_view& indices,
                const score_options& o = {}) {
  detail::kernel_for<detail::top_k_gate_kernel>(x)(x, weights, indices, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_top_k_kernel)
SOFTNORM_EXPORT(top_k_gate_kernel)
