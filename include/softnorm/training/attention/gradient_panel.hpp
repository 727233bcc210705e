// A panel's part of attention's backward pass, which has five products. Two make the scores and the
// gradient by the weights, and the others make dq, dk and dv.
#pragma once

#include <softnorm/training/attention/weights.hpp>
#include <softnorm/training/gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class gradient_panel {
  static constexpr index lanes = vec<T>::size;

 public:
  gradient_panel(const attention_gradient_call<T>& call, const gradient_sizes<T>& sizes,
                 const piece& part, const gradient_memory<T>& memory)
      : call_(call),
        sizes_(sizes),
        cuts_(*part.cuts),
        memory_(memory),
        panel_(call, part, memory),
        keys_(call.k, call.sequences, part, memory.key_rows, panel_.tiles_of(2 * sizes.depth)),
        values_(call.v, call.sequences, part, memory.values, panel_.tiles_of(cuts_.block)),
        idle_(prefetcher_of(nullptr, 0, 0, memory.idle_runs)),
        dq_(memory.dq_sums, panel_.height, sizes.depth, part.of.keys / cuts_.block + 1) {}

  // Its keys are those whose sums the panel may change.
  panel_extent extent() const { return {rounded_out(panel_.span, lanes), panel_.height}; }

  // Writes its rows of dq, and adds one term to the sums of dk and dv.
  SOFTNORM_NOINLINE void run(matrix<T> key_sums) {
    load_rows();
    const auto each_block = [&](auto visit) { each_cut(panel_.span, cuts_.block, visit); };
    if (sizes_.streams) softmax_gradient<T>::prepare(call_, panel_, memory_);
    each_block([&](interval block) {
      score(block);
      if (sizes_.streams) add_gradients(block, key_sums);
    });
    if (!sizes_.streams) {
      differentiate_whole_rows(call_, panel_, memory_);
      each_block([&](interval block) { add_gradients(block, key_sums); });
    }
    write_dq();
  }

 private:
  // The first key of a block, and its first column in the matrices of what is held.
  index start_of(interval block) const { return block.begin / cuts_.block * cuts_.block; }
  index held_at(interval block) const { return sizes_.holds_rows ? start_of(block) : 0; }
  interval* live_in(interval block) const { return memory_.live[held_at(block) / cuts_.block]; }
  index key_head() const { return panel_.part.key_heads.begin; }

  void enter(cache_reader<T>& reader, interval block) const {
    reader.locate(block, panel_.span.end);
    reader.enter(block);
  }

  // A row as long as q's. Adding 0 keeps a negative scale from making -0 of a gradient of 0.
  SOFTNORM_INLINE void scale_row(const T* from, T scale, T* to) const {
    for (index col = 0; col < sizes_.depth; col += lanes)
      fma(vec<T>::load(from + col), scale, T{0}).store(to + col);
  }

  void load_rows() const {
    panel_.load_queries();
    for (index nth = 0; nth < panel_.height; ++nth) {
      read_padded(line_of(call_.dout, memory_.rows[nth].at), call_.v.cols, memory_.douts[nth]);
      scale_row(memory_.queries[nth], memory_.scales[nth], memory_.scaled_queries[nth]);
    }
    memory_.douts.list(panel_.height);
    memory_.scaled_queries.list(panel_.height);
    memory_.transposed_values.list(call_.v.cols);
  }

  // The first two products, and for a streamed softmax the step after them.
  SOFTNORM_NOINLINE void score(interval block) {
    static constexpr T ones[packed_cuts.strip] = {1, 1, 1, 1, 1, 1};
    const index col = held_at(block);
    interval* live = live_in(block);
    row_table v{};
    enter(values_, block);
    panel_.each_strip_and_block(block, true, false, [&](interval strip, index /*start*/) {
      const matrix<T> z = memory_.weights.from(strip.begin, col);
      const matrix<T> dweights = memory_.dweights.from(strip.begin, col);
      const matrix<T> capped = sizes_.has_cap ? memory_.capped.from(strip.begin, col) : z;
      const interval own = rounded_out(panel_.score(strip, z, &capped), lanes);
      if (own.size() > 0) {
        if (v.rows == nullptr)
          v = values_.for_dots(key_head(), block, memory_.transposed_values,
                               memory_.transposed_values.addresses);
        values_.dot(memory_.douts.from(strip.begin), strip.size(), ones, v, own, dweights);
      }
      if (sizes_.streams) {
        softmax_gradient<T>::differentiate(memory_.softmax_rows + strip.begin, strip.size(), own, z,
                                           dweights);
      }
      const interval all = rounded_out(panel_.block(), lanes);
      for (index nth = 0; nth < strip.size(); ++nth) {
        live[strip.begin + nth] = own;
        if (own.size() == all.size()) continue;
        fill_around(z[nth], own, all, sizes_.streams ? 0 : -infinity<T>);
        fill_around(dweights[nth], own, all, T{0});
      }
    });
  }

  // The last three products.
  SOFTNORM_NOINLINE void add_gradients(interval block, matrix<T> key_sums) {
    const interval* live = live_in(block);
    interval any_live{0, 0};
    for (index nth = 0; nth < panel_.height; ++nth) any_live = hull(any_live, live[nth]);
    if (any_live.size() == 0) return;
    const index col = held_at(block);
    const matrix<T> dproducts =
        sizes_.has_cap ? through_cap(col, any_live) : memory_.dweights.from(0, col);
    enter(keys_, block);
    const row_table k = keys_.for_sums(key_head(), block);
    each_strip(panel_.height, cuts_, [&](interval strip) {
      add_values(dproducts.from(strip.begin), strip.size(), k, live[strip.begin], {0, sizes_.depth},
                 dq_.recent.from(strip.begin));
    });
    dq_.count_term({0, panel_.height});

    const matrix<T> sums = key_sums.from(start_of(block));
    add_transposed(dproducts, live, any_live, memory_.scaled_queries, sizes_.depth, sums);
    add_transposed(memory_.weights.from(0, col), live, any_live, memory_.douts, sizes_.width,
                   sums.from(0, sizes_.depth));
  }

  // The gradient by the scores stays as it is, since the bias needs it.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN matrix<T> through_cap(index col, interval keys) const {
    const matrix<T> capped = memory_.capped.from(0, col);
    const vec<T> cap = panel_.cap();
    for (index nth = 0; nth < panel_.height; ++nth) {
      for (index key = keys.begin; key < keys.end; key += lanes) {
        const vec<T> dz = vec<T>::load(memory_.dweights[nth] + col + key);
        const vec<T> slope = tanh_slope(vec<T>::load(capped[nth] + key) / cap);
        zero_where(dz == T{0}, dz * slope).store(capped[nth] + key);
      }
    }
    return capped;
  }

  // sums += the transpose of `a` times b, for `keys`, which are whole registers.
  SOFTNORM_NOINLINE void add_transposed(matrix<T> a, const interval* live, interval keys,
                                        const listed_matrix<T>& b, index cols, matrix<T> sums) {
    constexpr index most = packed_cuts.strip;
    const row_table rows{b.addresses, element_of<T>, 0, &idle_};
    for (index key = keys.begin, count = 0; key < keys.end; key += count) {
      count = keys.end - key >= most ? most : 2;
      const auto sees = [&](index nth) {
        return overlap(live[nth], {key, key + count}).size() > 0;
      };
      interval queries{0, panel_.height};
      while (queries.size() > 0 && !sees(queries.end - 1)) --queries.end;
      while (queries.size() > 0 && !sees(queries.begin)) ++queries.begin;
      const matrix<T> own = a.from(queries.begin, key);
      count == most
          ? add_to_keys<most>(own, rows.from(queries.begin), queries.size(), cols, sums.from(key))
          : add_to_keys<2>(own, rows.from(queries.begin), queries.size(), cols, sums.from(key));
    }
  }

  void write_dq() const {
    const matrix<T> all = dq_.finish(panel_.height);
    for (index nth = 0; nth < panel_.height; ++nth) {
      T* sums = all[nth];
      if (call_.dvalues[learned_scale].is_wanted()) {
        memory_.shares[learned_scale][nth] =
            sum_of_products(sums, memory_.queries[nth], sizes_.depth);
      }
      scale_row(sums, memory_.scales[nth], sums);
      write_sums(all.from(nth), 1, call_.dq, memory_.rows[nth].at, call_.o.accumulate);
    }
  }

  const attention_gradient_call<T>& call_;
  const gradient_sizes<T>& sizes_;
  const key_cuts& cuts_;
  const gradient_memory<T>& memory_;
  panel<T> panel_;
  cache_reader<T> keys_;  // for dq, where the panel has its own for the scores
  cache_reader<T> values_;
  prefetcher idle_;
  long_sums<T> dq_;
};

SOFTNORM_END
