// A call of the samplers: checks its options, and draws an index for each row.
#pragma once

#include <softnorm/sampling/distribution.hpp>

SOFTNORM_BEGIN_DETAIL

inline score_options scores_for(const sampling_options& o) {
  return {1, o.softcap, o.bias, 1, o.keep, {}, {}, {}, o.executor};
}

// The k best scores of a row, in the order of their columns. After top-k they stand for the row, so
// one pass over it is enough.
template <class T>
struct shortlist {
  alignas(64) T scores[buffered_k<T>];
  index cols[buffered_k<T>];
  index size;

  // False if the row is special, or may have scores beyond T's range among these.
  SOFTNORM_NOINLINE bool take(const source<T>& z, index row, index k) {
    candidate_buffer<T> best(z, row, k);
    best.consider_row(z, row);
    size = best.copy_best(scores, cols);
    bool usual = size > 0 && !best.met_nan();
    for (index i = 0; i < size; ++i) usual &= magnitude(scores[i]) < overflow_safe_limit<T>;
    return usual;
  }
};

template <class T>
class drawing_call : public score_call<T> {
 public:
  using uniforms = function_ref<double(place)>;
  using recorder = function_ref<void(place, const draw&)>;

  // `scores` are the scores_for(o).
  drawing_call(const char* name, const tensor& x, const tensor& indices, const sampling_options& o,
               const score_options& scores)
      : score_call<T>(name, x, scores), filters_(*this, o) {
    indices_ = this->writes_each_row("indices", indices, 1, contents::indices);
    logprob_ = this->may_write_each_row("logprob", o.logprob);
  }

  // Draws from each row at uniform(its place), which is asked once. `also`, if not null, gets each
  // draw that found a token.
  SOFTNORM_NOINLINE void each_row(uniforms uniform, const recorder* also = nullptr) const {
    const auto record = [&](place at, const draw& drawn) {
      report(indices_, at, static_cast<double>(drawn.column));
      if (logprob_.present()) report(logprob_, at, std::log(drawn.probability));
      if (also != nullptr && drawn.column >= 0) (*also)(at, drawn);
    };
    this->for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      if (z.shape.width >= shortlisted_row) draw_from_shortlists(z, uniform, record);
      if (z.shape.active != 0) draw_from_rows(z, uniform, record);
    });
  }

 private:
  // These two are out of line, so that no distribution is on the stack while a shortlist is taken,
  // which is the deepest of the samplers' calls.
  SOFTNORM_NOINLINE void draw_from_rows(score_tile<T>& z, uniforms uniform, recorder record) const {
    const row_set left = z.shape.active;
    const distribution<T> rows(z, filters_);
    for (index row = 0; row < z.shape.height(); ++row) {
      if (has_row(left, row)) record(z.shape.at(row), rows.invert(row, uniform(z.shape.at(row))));
    }
  }

  SOFTNORM_NOINLINE draw draw_from(shortlist<T>& best, place at, double uniform) const {
    tile<T> few(1, best.size);
    few.first = at;
    few.x = memory_at(best.scores, 0);
    const score_options none;
    const score_recipe<T> as_they_are{this->x(), none, false, false};
    score_tile<T> scores(few, as_they_are);
    draw drawn = distribution<T>(scores, filters_).invert(0, uniform);
    drawn.column = best.cols[drawn.column];
    return drawn;
  }

  // It drops the rows that it has drawn from.
  SOFTNORM_NOINLINE void draw_from_shortlists(score_tile<T>& z, uniforms uniform,
                                              recorder record) const {
    const wide_mask<T> greedy = filters_.take_their_max(z);
    const wide<T> k = select(greedy, 1, filters_.top_k(z));
    const wide_mask<T> suits = (k > 0.0) & (k <= static_cast<double>(buffered_k<T>)) &
                               (greedy | (z.values_of(filters_.o.top_n_sigma) <= 0.0));
    z.shape.each_row(suits.bits(), [&](index row) {
      shortlist<T> best;
      if (!best.take(z, row, static_cast<index>(k[row]))) return;
      const place at = z.shape.at(row);
      record(at, draw_from(best, at, uniform(at)));
      z.shape.drop(row_bit(row));
    });
  }

  sampling_filters filters_;
  tensor indices_;
  tensor logprob_;
};

SOFTNORM_END
