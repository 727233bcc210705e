// The step between the products of attention's backward pass: turns scores into weights, and the
// gradient by the weights into that by the scores. Softmax does so a block at a time (Dao, 2023).
// Any other weighting calls its two row kernels on whole rows.
#pragma once

#include <softnorm/attention/row_arguments.hpp>
#include <softnorm/attention/totals.hpp>
#include <softnorm/training/attention/memory.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class softmax_gradient {
  static constexpr index lanes = vec<T>::size;

 public:
  // Call once the queries and dout are loaded. It overwrites the first block of the weights.
  SOFTNORM_NOINLINE static void prepare(const attention_gradient_call<T>& call, panel<T>& queries,
                                        const gradient_memory<T>& memory) {
    const bool is_saved = read_logsumexps(call.saved_logsumexp, queries, memory.softmax_rows);
    if (!is_saved) sum_exponentials(queries, memory);
    for (index nth = 0; nth < queries.height; ++nth) {
      softmax_row<T>& row = memory.softmax_rows[nth];
      const place at = memory.rows[nth].at;
      const T sink = is_given(call.o.sink) ? queries.rounded(call.o.sink, at) : -infinity<T>;
      if (!is_saved) raise_max(row, sink);
      const double of_sink =
          factor_between(static_cast<double>(sink), static_cast<double>(row.max));
      const double sum = value_of_sum(row.sum) + (is_saved ? 0 : of_sink);
      const double factor = sum == 0 ? 0 : 1 / sum;
      T* out = memory.sums[0];
      read_padded(line_of(call.out, at), call.v.cols, out);
      row.factor = static_cast<T>(factor / weight_unit<T>);
      row.mean = sum_of_products(out, memory.douts[nth], round_up(call.v.cols, lanes));
      memory.shares[learned_sink][nth] = -static_cast<T>(of_sink * factor) * row.mean;
    }
  }

  // `keys` are whole registers.
  static SOFTNORM_NOINLINE SOFTNORM_FLATTEN void differentiate(const softmax_row<T>* rows,
                                                               index height, interval keys,
                                                               matrix<T> z, matrix<T> dweights) {
    for (index nth = 0; nth < height; ++nth) {
      const vec<T> max = rows[nth].max;
      const vec<T> factor = rows[nth].factor;
      const vec<T> mean = rows[nth].mean;
      T* own = z[nth];
      T* gradient = dweights[nth];
      for (index key = keys.begin; key < keys.end; key += lanes) {
        const vec<T> score = vec<T>::load(own + key);
        const vec<T> weight = scaled_exp<weight_power<T>>(from_max(score, max)) * factor;
        const mask<T> excluded = is_excluded(score);
        zero_where(excluded, weight).store(own + key);
        zero_where(excluded, weight * (vec<T>::load(gradient + key) - mean)).store(gradient + key);
      }
    }
  }

 private:
  // The rounding of a logsumexp is a relative error of every weight, which at 1e30 is all of it.
  static constexpr double most_logsumexp = 128;

  // Scores of +inf share the mass.
  static SOFTNORM_INLINE vec<T> from_max(vec<T> z, vec<T> max) {
    return zero_where(z == max, z - max);
  }

  // False unless they all serve.
  static bool read_logsumexps(const tensor& saved, const panel<T>& queries, softmax_row<T>* rows) {
    if (saved.type != element_of<T>) return false;
    for (index nth = 0; nth < queries.height; ++nth) {
      const double own = line_of(saved, queries.memory.rows[nth].at).get(0);
      if (!(magnitude(own) <= most_logsumexp) && own != -infinity<double>) return false;
      rows[nth].max = at_least(static_cast<T>(own), -largest<T>);
      rows[nth].sum = {1, 0};
    }
    return true;
  }

  static void raise_max(softmax_row<T>& row, T score) {
    if (!(score > row.max)) return;
    const double kept = factor_between(static_cast<double>(row.max), static_cast<double>(score));
    row.max = score;
    row.sum = {row.sum.high * kept, row.sum.low * kept};
  }

  static void sum_exponentials(panel<T>& queries, const gradient_memory<T>& memory) {
    for (index nth = 0; nth < queries.height; ++nth)
      memory.softmax_rows[nth] = {-largest<T>, {0, 0}, 0, 0};
    each_cut(queries.span, queries.part.cuts->segment, [&](interval keys) {
      queries.each_strip_and_block(keys, true, false, [&](interval strip, index /*start*/) {
        const interval live = rounded_out(queries.score(strip, memory.weights), lanes);
        add_exponentials(memory.softmax_rows + strip.begin, strip.size(), live, memory.weights);
      });
    });
  }

  // A NaN may be missed by the max, but shows in the sum.
  static SOFTNORM_NOINLINE SOFTNORM_FLATTEN void add_exponentials(softmax_row<T>* rows,
                                                                  index height, interval keys,
                                                                  matrix<T> z) {
    for (index nth = 0; nth < height; ++nth)
      raise_max(rows[nth], max_over<T>(z[nth], keys, rows[nth].max));
    for (index nth = 0; nth < height; ++nth) {
      const vec<T> max = rows[nth].max;
      vec<T> sum = T{0};
      for (index key = keys.begin; key < keys.end; key += lanes)
        sum = sum + exp_bounded(at_most(from_max(vec<T>::load(z[nth] + key), max), T{0}));
      add_exactly(rows[nth].sum.high, rows[nth].sum.low,
                  static_cast<double>(fold_lanes(sum, plus).front()));
    }
  }
};

// Call once the panel's whole span has its scores, and the gradients by their weights.
template <class T>
SOFTNORM_NOINLINE void differentiate_whole_rows(const attention_gradient_call<T>& call,
                                                const panel<T>& queries,
                                                const gradient_memory<T>& memory) {
  const row_derivative& derivative = *call.derivative;
  const index height = queries.height;
  for (index nth = 0; nth < height && derivative.reads_x; ++nth)
    copy_registers(memory.weights[nth], rounded_out(queries.span, vec<T>::size),
                   memory.scores[nth]);

  row_arguments<T> given(queries, memory.weights);
  gradient_options o;
  o.range = given.o.range;
  const auto asks_for = [&](learned value, row_derivative::option option) {
    if (call.dvalues[value].is_wanted()) o.*option = row(memory.shares[value], height);
  };
  asks_for(learned_sink, &gradient_options::dsink);
  asks_for(learned_first, derivative.dfirst);
  asks_for(learned_second, derivative.dsecond);
  if (is_given(call.o.sink)) {
    given.o.logsumexp = row(memory.logsumexps, height);
    o.sink = given.o.sink;
    o.logsumexp = per_row(row(memory.logsumexps, height));
  }
  const output weights = given.rows_of(memory.weights);
  call.weighting.weigh[call.row_operator_type()](weights, given.first, given.second, given.o);
  derivative.run(given.rows_of(memory.scores), weights, given.rows_of(memory.dweights), given.first,
                 given.second, o);
}

SOFTNORM_END
