// A panel of queries that pass over the keys together: makes their scores, a strip at a time.
#pragma once

#include <softnorm/attention/cache_reader.hpp>
#include <softnorm/attention/masks.hpp>

SOFTNORM_BEGIN_DETAIL

// Calls body(step) for the steps of the loop that cover `cols`, which are whole registers.
template <class T, class Body>
SOFTNORM_INLINE void each_register(interval cols, const Body& body) {
  constexpr index lanes = vec<T>::size;
  index at = cols.begin;
  for (; at + 4 * lanes <= cols.end; at += 4 * lanes) body(four_registers{at});
  for (; at < cols.end; at += lanes) body(one_register{at});
}

// Replaces each value of `cols`, which are whole registers, with f of it.
template <class T, class Function>
SOFTNORM_INLINE void transform(T* row, interval cols, const Function& f) {
  const row_pointer<T> values(row);
  each_register<T>(
      cols, [&](auto step) SOFTNORM_LAMBDA { values.store(step, each(f, values.load(step))); });
}

template <class T>
SOFTNORM_INLINE void copy_registers(const T* from, interval cols, T* to) {
  for (index col = cols.begin; col < cols.end; col += vec<T>::size)
    vec<T>::load(from + col).store(to + col);
}

template <class T>
SOFTNORM_INLINE vec<T> largest_of(const four<vec<T>>& v) {
  return at_least(at_least(v.a, v.b), at_least(v.c, v.d));
}
template <class T>
SOFTNORM_INLINE vec<T> largest_of(vec<T> v) {
  return v;
}

// The largest of `floor` and of `cols`, which are whole registers. A NaN may be missed.
template <class T>
SOFTNORM_INLINE T max_over(row_pointer<T> row, interval cols, T floor) {
  vec<T> max = floor;
  each_register<T>(
      cols, [&](auto step) SOFTNORM_LAMBDA { max = at_least(max, largest_of(row.load(step))); });
  return fold_lanes(max, [](vec<T> a, vec<T> b) SOFTNORM_LAMBDA { return at_least(a, b); }).front();
}

// For each key head its rows go query by query, with the heads of each together, so that the rows
// of a strip have about the same range. Within a block, keys are numbered from the block's start.
template <class T>
class panel {
  static constexpr index lanes = vec<T>::size;

 public:
  const attention_call<T>& call;
  const piece& part;
  const worker_memory<T> memory;
  const index head_height = part.heads.size() * part.queries.size();  // the rows of one key head
  const index height = part.key_heads.size() * head_height;
  interval span{0, 0};  // the piece's keys that some row's range has, or a custom weighting sees

  SOFTNORM_NOINLINE panel(const attention_call<T>& whole, const piece& own,
                          const worker_memory<T>& room)
      : call(whole),
        part(own),
        memory(room),
        keys_(call.k, call.sequences, part, memory.keys, tiles_of(part.cuts->block)),
        values_(call.v, call.sequences, part, memory.values,
                tiles_of(part.cols.size()) * divide_up(part.cuts->block, most_terms)),
        masks_(call.o, part.cuts->block, memory.masks),
        cap_(cap_in<T>(call.o.softcap)) {
    const attention_options& o = call.o;
    const index queries = part.of.queries.size();
    const auto usual_scale =
        static_cast<T>(1 / std::sqrt(static_cast<double>(at_least<index>(call.q.cols, 1))));
    index nth = 0;
    for (index key_head = part.key_heads.begin; key_head < part.key_heads.end; ++key_head) {
      for (index query = part.queries.begin; query < part.queries.end; ++query) {
        for (index head = part.heads.begin; head < part.heads.end; ++head, ++nth) {
          const place at{key_head * call.group + head, part.of.queries.begin + query};
          const interval keys =
              columns_at(o.range, at, call.q.rows, {query, queries}, part.of.keys);
          const T slope = is_given(o.alibi) ? rounded(o.alibi, at) : 0;
          memory.rows[nth] = {
              at, keys, query + part.of.keys - queries, rounded(o.bias_scale, at), slope, 1, 0};
          memory.scales[nth] = is_given(o.scale) ? rounded(o.scale, at) : usual_scale;
          span = hull(span, overlap(keys, part.keys));
          seen_by_all_ = overlap(seen_by_all_, keys);
        }
      }
    }
    if (call.calls_back()) span = part.keys;
  }

  double value_of(const row_value& value, place at) const {
    return value_at(value, at, call.q.rows);
  }
  T rounded(const row_value& value, place at) const { return static_cast<T>(value_of(value, at)); }

  // Call before the first scores.
  SOFTNORM_NOINLINE void load_queries() const {
    for (index nth = 0; nth < height; ++nth)
      read_padded(line_of(call.q, memory.rows[nth].at), call.q.cols, memory.queries[nth]);
    for (index col = 0; col < call.q.cols && part.cuts->packs; ++col)
      memory.transposed_rows[col] = reinterpret_cast<const char*>(memory.transposed_keys[col]);
  }

  // Calls visit(strip, the block's start) for each strip in each block of `keys`, which lie within
  // a segment. The block is read when a strip first needs it, so one that none needs costs nothing.
  template <class Visit>
  SOFTNORM_INLINE void each_strip_and_block(interval keys, bool reads_k, bool reads_v,
                                            const Visit& visit) {
    if (reads_k) keys_.locate(keys, reach());
    if (reads_v) values_.locate(keys, reach());
    each_cut(keys, part.cuts->block, [&](interval block) SOFTNORM_LAMBDA {
      block_ = block;
      start_ = block.begin / part.cuts->block * part.cuts->block;
      if (reads_k) keys_.enter(block);
      if (reads_v) values_.enter(block);
      for (key_head_ = part.key_heads.begin; key_head_ < part.key_heads.end; ++key_head_) {
        k_.rows = v_.rows = nullptr;
        const index first = (key_head_ - part.key_heads.begin) * head_height;
        each_strip(head_height, *part.cuts, [&](interval strip) SOFTNORM_LAMBDA {
          visit(interval{first + strip.begin, first + strip.end}, start_);
        });
      }
    });
  }

  interval block() const { return {block_.begin - start_, block_.end - start_}; }

  // Writes a strip's scores, and returns the keys that are live for any of its rows. It writes
  // just their registers, with -inf where a key is excluded. `capped`, if given, receives the live
  // scores as a soft cap left them.
  SOFTNORM_INLINE interval score(interval strip, matrix<T> z, const matrix<T>* capped = nullptr) {
    const bool is_whole = block_.begin >= seen_by_all_.begin && block_.end <= seen_by_all_.end &&
                          (block_.begin | block_.end) % lanes == 0;
    if (!is_whole || call.has_mask || has_steps()) return score_in_part(strip, z, capped);
    multiply_keys(strip, block(), z);
    return block();
  }

  // The live keys of a strip's row, after those of the rows before it.
  SOFTNORM_INLINE interval read_mask(interval strip, index nth) {
    const query_row<T>& row = memory.rows[strip.begin + nth];
    const interval within = overlap(row.keys, block_);
    const interval keys{within.begin - start_, within.end - start_};
    return call.has_mask ? masks_.read(nth, row.at, start_, keys) : keys;
  }
  const T* bias(index nth) const { return masks_.biases[nth]; }

  T cap() const { return cap_; }

  // How many register tiles a product of `cols` has, over all the strips.
  index tiles_of(index cols) const {
    return height / packed_cuts.strip * (cols / (widest_tile<T, packed_cuts.strip> * lanes));
  }

  const row_table& values() {
    if (v_.rows == nullptr) v_ = values_.for_sums(key_head_, block_);
    return v_;
  }

 private:
  // A piece that is one segment is mostly followed by the next, on some thread.
  index reach() const { return span.end == part.keys.end ? part.of.keys : span.end; }

  bool has_steps() const { return cap_ != 0 || is_given(call.o.alibi) || call.has_gain(); }

  SOFTNORM_NOINLINE SOFTNORM_FLATTEN interval score_in_part(interval strip, matrix<T> z,
                                                            const matrix<T>* capped) {
    interval own[packed_cuts.strip];
    interval live{0, 0};
    for (index nth = 0; nth < strip.size(); ++nth) {
      own[nth] = read_mask(strip, nth);
      live = hull(live, own[nth]);
    }
    if (live.size() == 0) return {0, 0};
    const interval registers = rounded_out(live, lanes);
    multiply_keys(strip, registers, z);

    for (index nth = 0; nth < strip.size(); ++nth) {
      if ((has_steps() || bias(nth) != nullptr) && own[nth].size() > 0)
        finish_scores(memory.rows[strip.begin + nth], masks_.biases[nth],
                      rounded_out(own[nth], lanes), z[nth],
                      capped == nullptr ? nullptr : (*capped)[nth]);
      if (own[nth].size() < registers.size())
        fill_around(z[nth], own[nth], registers, -infinity<T>);
    }
    return live;
  }

  SOFTNORM_INLINE void multiply_keys(interval strip, interval keys, matrix<T> z) {
    if (k_.rows == nullptr)
      k_ = keys_.for_dots(key_head_, block_, memory.transposed_keys, memory.transposed_rows);
    keys_.dot(memory.queries.from(strip.begin), strip.size(), memory.scales + strip.begin, k_, keys,
              z);
  }

  // The steps that follow the scale. A live score that overflows downwards stays live.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void finish_scores(const query_row<T> row, const T* bias,
                                                        interval keys, T* z, T* capped) const {
    if (cap_ != 0) {
      transform(z, keys, [cap = cap_](const auto& x) SOFTNORM_LAMBDA {
        return select(is_excluded(x), x, soft_capped(x, x / cap, cap));
      });
      if (capped != nullptr) copy_registers(z, keys, capped);
    }
    const bool has_mask = bias != nullptr;
    const bool adjusts = call.has_gain();
    if (!has_mask && row.slope == 0 && !adjusts) return;
    const T highest = row.gain == 0 ? largest<T> : infinity<T>;  // as 0 times infinity is NaN
    vec<T> distance = static_cast<T>(row.position - start_ - keys.begin) - vec<T>::ramp();
    for (index key = keys.begin; key < keys.end; key += lanes) {
      vec<T> score = vec<T>::load(z + key);
      mask<T> excluded = is_excluded(score);
      if (has_mask) {
        excluded = excluded | is_excluded(vec<T>::load(bias + key));
        score = score + vec<T>::load(bias + key) * row.bias_scale;
      }
      if (row.slope != 0) {
        score = score - abs(distance) * row.slope;
        distance = distance - static_cast<T>(lanes);
      }
      if (adjusts) score = fma(at_most(score, highest), row.gain, row.shift);
      select(excluded, -infinity<T>, at_least(score, -largest<T>)).store(z + key);
    }
  }

  cache_reader<T> keys_;
  cache_reader<T> values_;
  strip_masks<T> masks_;
  T cap_;
  interval block_{};
  interval seen_by_all_ = part.keys;
  index start_ = 0;
  index key_head_ = 0;

  row_table k_{};
  row_table v_{};
};

SOFTNORM_END
