// The k largest values of a row, for a k that fits the stack.
#pragma once

#include <softnorm/pass/scan.hpp>

SOFTNORM_BEGIN_DETAIL

// The k-th largest of `count` values, or -inf if fewer are above that. It reorders them, and needs
// room for a whole number of registers. Hoare's selection leaves a few, whose pairs are compared.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN T kth_largest(T* values, index count, index k) {
  while (count > all_pairs_count) {
    const T a = values[0];
    const T b = values[count / 2];
    const T pivot = clamp(values[count - 1], at_most(a, b), at_least(a, b));
    both<detail::count<T>> found(both<detail::count<T>>::empty());
    const auto sides = [=](vec<T> v) {
      return pair<vec<T>>{indicator(v > pivot), indicator(v >= pivot)};
    };
    reduce_array(found, sides, values, count);
    const auto above = static_cast<index>(result_of(found).first[0]);
    const auto reaching = static_cast<index>(result_of(found).second[0]);
    if (above < k && k <= reaching) return pivot;
    count = above >= k ? pack(values, count, pivot, infinity<T>, values)
                       : pack(values, count, -infinity<T>, next_below(pivot), values);
    k -= above >= k ? 0 : reaching;
  }
  maximum<T> best(maximum<T>::empty());
  run_loop<T, false>({0, count}, [&](auto step) SOFTNORM_LAMBDA {
    const vec<T> v = row_pointer<T>(values).load(step);
    typename vec<T>::integers reaching = 0U;
    for (index other = 0; other < count; ++other)
      reaching = vec<T>::increment_where(v <= load_unaligned<T>(values + other), reaching);
    best.add(step, select(vec<T>::from_counts(reaching) >= static_cast<T>(k), v, -infinity<T>));
  });
  return result_of(best).front();
}

// Lists the places in `part` of a block whose values are above `bound` or NaN, and returns their
// number. `to` is written up to a whole number of registers.
template <class T>
SOFTNORM_INLINE index list_above(const T* block, interval part, T bound, bool is_crowded, T* to) {
  index found = 0;
  const auto passes = [bound](vec<T> v) { return ~(v <= bound); };
  const auto note = [&](index at, vec<T> /*v*/, mask<T> chosen) {
    const auto first = static_cast<T>(static_cast<int>(part.begin + at));
    found += compress(to + found, vec<T>::ramp() + first, chosen);
  };
  is_crowded ? each_wanted<false>(block + part.begin, part.size(), passes, note)
             : each_wanted(block + part.begin, part.size(), passes, note);
  return found;
}

// Gets each block of a row once, in order, so that a sum can share the pass.
template <class T>
using block_visitor = function_ref<void(const T*, index)>;

// Collects the values that pass a bound, in the order of their columns, and raises the bound to the
// k-th largest whenever it has enough. Most registers hold nothing that passes.
template <class T>
class candidate_buffer {
 public:
  candidate_buffer(const source<T>& values, index row, index k)
      : k_(k), is_crowded_(values.shape.size(row) <= crowded_row * k) {
    SOFTNORM_ASSERT(k >= 1 && k <= buffered_k<T>);
    guess_bound(values, row);
  }

  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void consider(index first_col, const T* values, index count) {
    if (count <= all_pairs_count && size_ == 0 && take_all(first_col, values, count)) return;
    T* offsets = spare_.values;
    index found = 0;
    for (index from = 0;; from = static_cast<index>(offsets[found])) {
      found += list_above(values, {from, count}, bound_, is_crowded_, offsets + found);
      if (found <= k_ + at_least(k_, all_pairs_count / 2) || bound_ >= guess_) break;
      // Many may tie with the guess. After k values have reached it, a later one must beat it.
      bound_ = guess_;
      found = at_least<index>(k_ - size_, 0);
    }
    index size = size_;
    bool met_nan = false;
    for (index i = 0; i < found; ++i, ++size) {
      const auto offset = static_cast<index>(offsets[i]);
      const T value = load_unaligned<T>(values + offset);
      values_[size] = at_least(-infinity<T>, value);
      cols_[size] = first_col + offset;
      met_nan |= is_nan(value);
    }
    met_nan_ |= met_nan;
    size_ = size;
    if (size > at_most(2 * k_ + all_pairs_count, block_size<T>)) keep_best();
  }

  SOFTNORM_INLINE void consider_row(const source<T>& values, index row,
                                    const block_visitor<T>* also = nullptr) {
    each_block(values, row, values.shape.cols[row], [&](index begin, const T* block, index count) {
      if (also != nullptr) (*also)(block, count);
      consider(begin, block, count);
      return true;
    });
  }

  // After the whole row was considered: the lowest of the best k and its column, or -inf if the row
  // has fewer.
  pair<T, index> lowest() {
    if (size_ < k_) return {-infinity<T>, INT64_MAX};
    keep_best();
    index last = size_ - 1;
    while (values_[last] != bound_) --last;
    return {bound_, cols_[last]};
  }

  // In place of lowest(): copies the best and their columns, by column, and returns their number.
  index copy_best(T* values, index* cols) {
    if (size_ > k_) keep_best();
    std::memcpy(values, values_, static_cast<std::size_t>(size_) * sizeof(T));
    std::memcpy(cols, cols_, static_cast<std::size_t>(size_) * sizeof(index));
    return size_;
  }

  // If so, the best mean nothing.
  bool met_nan() const { return met_nan_; }

  // In place of lowest(): writes the columns of the best, in descending order of value, and returns
  // their number. A value's place is the number of those that beat it.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN index write_columns(const line& indices) {
    if (size_ > k_ + all_pairs_count) keep_best();
    const index size = size_;
    T* ranks = spare_.values;
    vec<T>(T{0}).store(values_ + size);
    for (index at = 0; at < size; at += vec<T>::size) {
      const vec<T> v = vec<T>::load(values_ + at);
      const index end = at_most(size, at + vec<T>::size);
      typename vec<T>::integers rank = 0U;
      for (index other = 0; other < at; ++other)
        rank = vec<T>::increment_where(v <= values_[other], rank);
      for (index other = at; other < end; ++other) {
        const mask<T> later = ~vec<T>::first(other - at + 1);
        rank =
            vec<T>::increment_where((v < values_[other]) | (later & (v == values_[other])), rank);
      }
      for (index other = end; other < size; ++other)
        rank = vec<T>::increment_where(v < values_[other], rank);
      vec<T>::from_counts(rank).store(ranks + at);
    }
    index* ordered = cols_ + block_size<T>;
    for (index i = 0; i < size; ++i) ordered[static_cast<index>(ranks[i])] = cols_[i];
    for (index i = 0; i < at_most(size, k_); ++i) indices.set_as<std::int32_t>(i, ordered[i]);
    return at_most(size, k_);
  }

 private:
  static constexpr index capacity = 2 * block_size<T>;

  // Sifting a few values costs more than ranking them all. False if one is -inf or NaN.
  SOFTNORM_INLINE bool take_all(index first_col, const T* values, index count) {
    bool usual = true;
    each_wanted<false>(
        values, count, [](vec<T> v) { return ~(v > -infinity<T>); },
        [&](index at, vec<T> v, mask<T> unusual) {
          v.store(values_ + at);
          usual &= !any(unusual);
        });
    for (index i = 0; i < count; ++i) cols_[i] = first_col + i;
    size_ = usual ? count : 0;
    return usual;
  }

  // The k-th largest of the maxima of 2k sets of values is a bound that about 1.4k of them pass.
  // The sets interleave, and on a long row come from all over it, so order does not matter.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void guess_bound(const source<T>& values, index row) {
    const interval cols = values.shape.cols[row];
    const index sets = round_up(2 * k_, vec<T>::size);
    if (cols.size() < 2 * sets) return;
    T* maxima = values_;
    for (index at = 0; at < sets; at += vec<T>::size) vec<T>(-infinity<T>).store(maxima + at);
    const index blocks = values.is_plain() ? sampled_blocks : 2;
    const auto apart = at_least(block_size<T>, (cols.size() - block_size<T>) / (blocks - 1));
    for (index end = cols.end; end - sets >= cols.begin; end -= apart) {
      const auto count = at_most(block_size<T>, end - cols.begin);
      const T* block = values.fetch(row, {end - count, end}, spare_.values);
      for (index set = 0; set < sets; set += vec<T>::size) {
        vec<T> max = vec<T>::load(maxima + set);
        for (index at = count - sets + set; at >= 0; at -= sets)
          max = at_least(max, vec<T>::load(block + at));
        select(max > -infinity<T>, max, -infinity<T>).store(maxima + set);
      }
    }
    guess_ = kth_largest(maxima, sets, k_);
    bound_ = next_below(guess_);
  }

  // Among equal values, the lower columns are kept.
  SOFTNORM_NOINLINE void keep_best() {
    const index size = size_;
    std::memcpy(spare_.values, values_, static_cast<std::size_t>(size) * sizeof(T));
    const T bound = bound_ = kth_largest(spare_.values, size, k_);
    index ties = k_;
    for (index i = 0; i < size; ++i) ties -= values_[i] > bound;
    index kept = 0;
    for (index i = 0; i < size; ++i) {
      const T value = values_[kept] = values_[i];
      cols_[kept] = cols_[i];
      ties -= value == bound;
      kept += (value > bound) | ((value == bound) & (ties >= 0));
    }
    size_ = kept;
  }

  index k_;
  bool is_crowded_;
  index size_ = 0;
  T guess_ = -infinity<T>;  // which at least k values of the row reach
  T bound_ = -infinity<T>;
  bool met_nan_ = false;
  alignas(64) T values_[capacity];
  index cols_[capacity];
  buffer<T, capacity> spare_;
};

SOFTNORM_END
