// The columns of a row's k largest values, in order, for any k and without allocating.
#pragma once

#include <softnorm/select/threshold_by_count.hpp>

SOFTNORM_BEGIN_DETAIL

// Sorts columns where the caller's indices hold them, by quicksort. Once a part fits the stack its
// values are read for the last time, so each is read about log2(k / 256) times.
template <class T>
class column_sorter {
 public:
  column_sorter(const source<T>& values, index row, const line& indices)
      : values_(values), row_(row), indices_(indices) {}

  void sort(index begin, index end) { quicksort(*this, begin, end); }

  struct entry {
    T value;
    index col;

    SOFTNORM_INLINE bool beats(const entry& other) const {
      return (value > other.value) | ((value == other.value) & (col < other.col));
    }
  };

  entry get(index slot) const {
    const auto col = indices_.column(slot);
    return {values_.value(row_, col), col};
  }
  void set(index slot, const entry& moved) const { indices_.set_as<std::int32_t>(slot, moved.col); }

 private:
  static constexpr index short_part = 256;

  struct on_stack {
    static constexpr index short_part = 12;
    entry entries[column_sorter::short_part];

    entry get(index slot) const { return entries[slot]; }
    void set(index slot, const entry& moved) { entries[slot] = moved; }

    void sort_short_part(index begin, index end) {
      for (index next = begin + 1; next < end; ++next) {
        const entry moved = entries[next];
        index hole = next;
        for (; hole > begin && moved.beats(entries[hole - 1]); --hole)
          entries[hole] = entries[hole - 1];
        entries[hole] = moved;
      }
    }
  };

  // Hoare's partition round the median of three, from places that a hash of the ends picks, so that
  // no order that rows really have is a bad case. Neither side is empty.
  template <class Slots>
  static index partition(Slots& entries, index begin, index end) {
    const auto third = static_cast<std::uint64_t>(end - begin) / 3;
    const std::uint64_t hash =
        static_cast<std::uint64_t>(begin + 31 * end) * 0x9E3779B97F4A7C15U >> 20U;
    const auto pick = [&](std::uint64_t nth) {
      return entries.get(begin + static_cast<index>(nth * third + hash % third));
    };
    const entry a = pick(0);
    const entry b = pick(1);
    const entry c = pick(2);
    const entry pivot = a.beats(b) == b.beats(c) ? b : a.beats(b) == a.beats(c) ? c : a;
    for (--end;; ++begin, --end) {
      entry left = entries.get(begin);
      entry right = entries.get(end);
      while (left.beats(pivot)) left = entries.get(++begin);
      while (pivot.beats(right)) right = entries.get(--end);
      if (begin >= end) return end + 1;
      entries.set(begin, right);
      entries.set(end, left);
    }
  }

  // Partitions until a part has at most Slots::short_part entries, which the slots sort themselves.
  template <class Slots>
  static void quicksort(Slots& entries, index begin, index end) {
    while (end - begin > Slots::short_part) {
      const index middle = partition(entries, begin, end);
      const bool left_first = middle - begin < end - middle;  // so that the stack stays shallow
      quicksort(entries, left_first ? begin : middle, left_first ? middle : end);
      (left_first ? begin : end) = middle;
    }
    entries.sort_short_part(begin, end);
  }

  SOFTNORM_NOINLINE void sort_short_part(index begin, index end) const {
    on_stack part;
    for (index slot = begin; slot < end; ++slot) part.set(slot - begin, get(slot));
    quicksort(part, 0, end - begin);
    for (index slot = begin; slot < end; ++slot) set(slot, part.get(slot - begin));
  }

  const source<T>& values_;
  index row_;
  line indices_;
};

template <class T>
SOFTNORM_INLINE bool is_buffered(index k) {
  return k >= 1 && k <= buffered_k<T>;
}

// For a buffered k. It also finds whether the row has a NaN.
template <class T>
SOFTNORM_NOINLINE pair<index, bool> rank_few(const source<T>& values, index row, index k,
                                             const line& indices,
                                             const block_visitor<T>* also = nullptr) {
  candidate_buffer<T> best(values, row, k);
  best.consider_row(values, row, also);
  return {best.write_columns(indices), best.met_nan()};
}

// Writes the first k columns that `least` keeps, and returns their number. It is out of line so
// that its block is not on the stack during the search for `least`.
template <class T>
SOFTNORM_NOINLINE index gather_columns(const source<T>& values, index row, index k,
                                       const threshold<T> least, const line& indices,
                                       const block_visitor<T>* also) {
  index found = 0;
  each_block(values, row, values.shape.cols[row], [&](index begin, const T* block, index count) {
    if (also != nullptr) (*also)(block, count);
    buffer<T> offsets;
    const T bound = begin <= least.last ? next_below(least.value) : least.value;
    const index passed =
        found < k ? list_above(block, {0, count}, bound, false, offsets.values) : 0;
    for (index nth = 0; nth < passed && found < k; ++nth) {
      const auto offset = static_cast<index>(offsets.values[nth]);
      if (least.keeps(load_unaligned<T>(block + offset), begin + offset))
        indices.set_as<std::int32_t>(found++, begin + offset);
    }
    return found < k || also != nullptr;
  });
  return found;
}

template <class T>
SOFTNORM_NOINLINE index rank_many(const source<T>& values, index row, index k, const line& indices,
                                  const block_visitor<T>* also) {
  const threshold<T> least =
      k > 0 ? threshold_by_count(values, row, static_cast<double>(k)) : threshold<T>{};
  const index found = gather_columns(values, row, k, least, indices, also);
  column_sorter<T>(values, row, indices).sort(0, found);
  return found;
}

// Writes the columns of a row's k largest values that are not -inf, and returns their number. Ties
// go to the lower column. It takes n + k log k steps.
template <class T>
SOFTNORM_INLINE index rank_row(const source<T>& values, index row, index k, const line& indices,
                               const block_visitor<T>* also = nullptr) {
  return is_buffered<T>(k) ? rank_few(values, row, k, indices, also).first
                           : rank_many(values, row, k, indices, also);
}

// The column of each active row's largest value. Values that have to be made are made only once.
template <class T>
void find_maxima(const source<T>& values, index* columns) {
  if (!values.is_plain()) {
    return values.shape.each_row([&](index row) {
      rank_row(values, row, 1, {reinterpret_cast<char*>(columns + row), 1, element::i64});
    });
  }
  find_first(values, max_of(values), columns);
}

// Fills the slots from `used` on of a row of indices with -1.
inline void clear_indices(const line& indices, index used, index width) {
  for (; used < width; ++used) indices.set(used, -1);
}

SOFTNORM_END
