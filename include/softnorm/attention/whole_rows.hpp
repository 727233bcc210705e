// Any weighting, in three steps: a panel's whole rows of scores, the row operator or the user's
// function on them in place, and the product with the values.
#pragma once

#include <softnorm/attention/row_arguments.hpp>
#include <softnorm/attention/totals.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class whole_rows {
  static constexpr index lanes = vec<T>::size;

 public:
  // The columns of `scores` are the sequence's keys.
  whole_rows(panel<T>& rows, matrix<T> scores) : panel_(rows), z_(scores) {}

  SOFTNORM_NOINLINE void score() const {
    panel_.load_queries();
    each_cut(panel_.span, panel_.part.cuts->segment, [&](interval keys) {
      panel_.each_strip_and_block(keys, true, false, [&](interval strip, index start) {
        const matrix<T> z = z_.from(strip.begin, start);
        const interval scored = rounded_out(panel_.score(strip, z), lanes);
        const interval block = rounded_out(panel_.block(), lanes);
        for (index nth = 0; nth < strip.size() && scored.size() < block.size(); ++nth)
          fill_around(z[nth], scored, block, -infinity<T>);
      });
    });
  }

  // Call once the whole span has its scores.
  void weigh() const { panel_.call.calls_back() ? call_back() : run_row_operator(); }

  // `keys` lie within a segment.
  SOFTNORM_NOINLINE void add_segment(interval keys, matrix<T> sums) const {
    panel_.each_strip_and_block(keys, false, true, [&](interval strip, index start) {
      const matrix<T> weights = z_.from(strip.begin, start);
      if (panel_.call.calls_back()) clear_excluded(strip, weights);
      interval reach{0, 0};
      for (index nth = strip.begin; nth < strip.end; ++nth) {
        const interval own = panel_.memory.rows[nth].keys;
        reach = hull(reach, overlap({own.begin - start, own.end - start}, panel_.block()));
      }
      if (reach.size() == 0) return;
      const index count = count_nonzero(weights, strip.size(), rounded_out(reach, lanes));
      if (count * sparse_weights > strip.size() * reach.size()) {
        add_values(weights, strip.size(), panel_.values(), reach, panel_.part.cols,
                   sums.from(strip.begin));
        return;
      }
      each_cut(reach, most_terms, [&](interval some) {
        for (index nth = 0; nth < strip.size() && count > 0; ++nth)
          add_sparse_values(weights[nth], panel_.values(), some, panel_.part.cols,
                            sums[strip.begin + nth]);
      });
    });
  }

 private:
  static SOFTNORM_NOINLINE SOFTNORM_FLATTEN index count_nonzero(matrix<T> weights, index height,
                                                                interval keys) {
    typename vec<T>::integers zeros = 0U;
    for (index nth = 0; nth < height; ++nth) {
      for (index key = keys.begin; key < keys.end; key += lanes)
        zeros = vec<T>::increment_where(vec<T>::load(weights[nth] + key) == T{0}, zeros);
    }
    return height * keys.size() -
           static_cast<index>(fold_lanes(vec<T>::from_counts(zeros), plus).front());
  }

  SOFTNORM_NOINLINE void run_row_operator() const {
    const attention_call<T>& call = panel_.call;
    const worker_memory<T>& memory = panel_.memory;
    row_arguments<T> given(panel_, z_);
    // Also where another member reports it, since an operator's bits may depend on its options.
    if (call.logsumexp.present()) given.o.logsumexp = row(memory.logsumexps, panel_.height);
    call.weighting.weigh[call.row_operator_type()](given.rows_of(z_), given.first, given.second,
                                                   given.o);
    const bool reports = call.logsumexp.present() && panel_.part.cols.begin == 0;
    for (index nth = 0; nth < panel_.height && reports; ++nth)
      report(call.logsumexp, memory.rows[nth].at, static_cast<double>(memory.logsumexps[nth]));
  }

  SOFTNORM_NOINLINE void call_back() const {
    const piece& part = panel_.part;
    if (part.of.keys == 0) return;
    const index heads = part.heads.size();
    const view<T> scores(z_.data, {heads, part.queries.size(), part.of.keys},
                         {z_.pitch, heads * z_.pitch, 1});
    const weighting_form& form = panel_.call.weighting;
    form.call_back[panel_.call.row_operator_type()](
        form.stored, tensor(scores),
        {part.of.number, part.key_heads.begin * panel_.call.group + part.heads.begin,
         part.queries.begin, part.of.queries.size()});
    if (!in_usual_mode()) write_mode(usual_mode);
  }

  // The user's function may have left anything there.
  SOFTNORM_NOINLINE void clear_excluded(interval strip, matrix<T> weights) const {
    for (index nth = 0; nth < strip.size(); ++nth) {
      const interval live = panel_.read_mask(strip, nth);
      T* row = weights[nth];
      fill_around(row, live, rounded_out(panel_.block(), lanes), T{0});
      if (panel_.bias(nth) == nullptr || live.size() == 0) continue;
      for (index key = live.begin / lanes * lanes; key < live.end; key += lanes)
        zero_where(is_excluded(vec<T>::load(panel_.bias(nth) + key)), vec<T>::load(row + key))
            .store(row + key);
    }
  }

  panel<T>& panel_;
  matrix<T> z_;
};

SOFTNORM_END
