// A query's bias and `keep` over a block of keys, and which of those keys are live.
#pragma once

#include <softnorm/attention/pieces.hpp>
#include <softnorm/driver/staging.hpp>
#include <softnorm/scores/score_steps.hpp>

SOFTNORM_BEGIN_DETAIL

// Writes `value` to the part of `cols` outside `inside`. `cols` are whole registers, and hold it.
template <class T>
SOFTNORM_INLINE void fill_around(T* row, interval inside, interval cols, T value) {
  constexpr index lanes = vec<T>::size;
  if (inside.size() == 0) inside = {cols.begin, cols.begin};
  index col = cols.begin;
  for (; col + lanes <= inside.begin; col += lanes) vec<T>(value).store(row + col);
  if (col < inside.begin)
    select(vec<T>::first(inside.begin - col), value, vec<T>::load(row + col)).store(row + col);
  for (col = cols.end - lanes; col >= inside.end; col -= lanes) vec<T>(value).store(row + col);
  if (col + lanes > inside.end)
    select(vec<T>::first(inside.end - col), vec<T>::load(row + col), value).store(row + col);
}

// `cols` without the registers at either end that hold only -inf, as all outside `cols` does.
template <class T>
SOFTNORM_INLINE interval live_part(const T* row, interval cols) {
  constexpr index lanes = vec<T>::size;
  const auto is_dead = [&](index col)
                           SOFTNORM_LAMBDA { return !any(~is_excluded(vec<T>::load(row + col))); };
  interval live = rounded_out(cols, lanes);
  while (live.size() > 0 && is_dead(live.end - lanes)) live.end -= lanes;
  while (live.size() > 0 && is_dead(live.begin)) live.begin += lanes;
  return overlap(live, cols);
}

// The masks of a strip. Keys are numbered from the start of their block.
template <class T>
class strip_masks {
 public:
  const T* biases[packed_cuts.strip] = {};  // -inf where a key is excluded; null if all are 0

  strip_masks(const attention_options& o, index block, matrix<T> room)
      : o_(o), block_(block), rows_(room) {}

  // Reads that of the strip's row `nth`, after those before it. Returns the live part of `keys`.
  SOFTNORM_INLINE interval read(index nth, place at, index block, interval keys) {
    const source_of wanted{offset_of(o_.bias, at), offset_of(o_.keep, at), keys};
    // The heads of a group mostly share their query's mask.
    if (nth > 0 && wanted == last_) {
      biases[nth] = biases[nth - 1];
      return live_;
    }
    last_ = wanted;
    return read_anew(nth, at, block, keys);
  }

 private:
  static constexpr index lanes = vec<T>::size;

  struct source_of {
    index bias;
    index keep;
    interval keys;

    bool operator==(const source_of& other) const {
      return bias == other.bias && keep == other.keep && keys.begin == other.keys.begin &&
             keys.end == other.keys.end;
    }
  };

  SOFTNORM_NOINLINE interval read_anew(index nth, place at, index block, interval keys) {
    T* row = rows_[nth];
    biases[nth] = row;
    if (keys.size() == 0) return live_ = keys;
    const interval registers = rounded_out(keys, lanes);
    vec<T>(0).store(row + registers.begin);
    vec<T>(0).store(row + registers.end - lanes);
    if (o_.bias.present()) {
      read_line(line_of(o_.bias, at).from(block + keys.begin), keys.size(), row + keys.begin);
    } else {
      fill_array(row + registers.begin, registers.size(), T{0});
    }
    if (o_.keep.present()) exclude_unkept(line_of(o_.keep, at), block, keys, row);
    prefetch_next(o_.bias, at, block);
    prefetch_next(o_.keep, at, block);
    if (is_all_zero(row, registers)) {
      biases[nth] = nullptr;
      return live_ = keys;
    }
    fill_around(row, keys, registers, -infinity<T>);
    return live_ = live_part(row, keys);
  }

  // Each row is a stream of its own, and they are more than the hardware follows.
  SOFTNORM_INLINE void prefetch_next(const tensor& mask, place at, index block) const {
    if (!mask.present() || mask.type == element::bits || mask.col_stride != 1) return;
    const index bytes = size_of(mask.type);
    const auto row = reinterpret_cast<std::uintptr_t>(line_of(mask, at).data);
    for (index byte = (block + block_) * bytes; byte < (block + 2 * block_) * bytes;
         byte += cache_line)
      vec<T>::prefetch(row + static_cast<std::uintptr_t>(byte));
  }

  static SOFTNORM_INLINE bool is_all_zero(const T* row, interval registers) {
    mask<T> zero = vec<T>::load(row + registers.begin) == T{0};
    for (index key = registers.begin + lanes; key < registers.end; key += lanes)
      zero = zero & (vec<T>::load(row + key) == T{0});
    return !any(~zero);
  }

  static void exclude_unkept(const line& keep, index block, interval keys, T* row) {
    if (keep.type == element::bits)
      return mask_by_bits(keep.from(block / word_bits), keys, row, row);
    T flags[packed_cuts.block];
    read_line(keep.from(block + keys.begin), keys.size(), flags + keys.begin);
    const row_pointer<T> kept(flags);
    const row_pointer<T> biased(row);
    run_loop<T, false>(keys, [&](auto step) SOFTNORM_LAMBDA {
      biased.store(step, select(kept.load(step) == T{0}, -infinity<T>, biased.load(step)));
    });
  }

  const attention_options& o_;
  index block_;
  matrix<T> rows_;
  source_of last_{};
  interval live_{};
};

SOFTNORM_END
