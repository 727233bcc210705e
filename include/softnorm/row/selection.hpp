// The k best scores of a row, in order, for any k and without allocating.
#pragma once

#include <softnorm/row/score_row.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct candidate {
  T value;
  index position;
};

// Keeps the best of the blocks that it is shown, in a heap with the worst at the root. Most
// registers hold nothing above that, and cost one comparison.
template <class T>
class shortlist {
 public:
  static constexpr index capacity = 512;
  using taker = function_ref<void(index, const candidate<T>*, index)>;

  // `exact` may settle what look like ties; without it the lower position wins at once.
  explicit shortlist(const score_row<T>* exact = nullptr) : exact_(exact) {}

  // Starts on the best `wanted` of a row, at most `capacity`.
  void start(index wanted) {
    wanted_ = lesser(wanted, capacity);
    size_ = 0;
    bound_ = wanted_ > 0 ? -infinity<T> : infinity<T>;
  }

  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void consider(index begin, const T* values, index count) {
    visit_above(
        values, count, [this] { return bound_; },
        [&](index at, T value) {
          insert({value, begin + at});
        });
  }

  // All the steps, for a caller with no pass of its own to share.
  index select(const source<T>& row, index k, taker take) {
    start(k);
    consider(row);
    return drain(row, k, take);
  }

  // After the whole row was considered: calls take(rank, best, count) for runs of its best `k`,
  // in order, reading the row again for each further run. Returns how many there were.
  index drain(const source<T>& row, index k, taker take) {
    index rank = 0;
    while (size_ > 0) {
      const index count = size_;
      while (size_ > 1) {
        const candidate<T> last = heap_[--size_];
        heap_[size_] = heap_[0];
        sift_down(last);
      }
      take(rank, heap_, count);
      rank += count;
      if (rank == k || count < capacity) break;
      taken_ = heap_[count - 1];
      start(k - rank);
      consider(row);
    }
    taken_.position = -1;
    return rank;
  }

 private:
  void consider(const source<T>& row) {
    each_block(row, 0, row.size, [this](index begin, const T* values, index count) {
      consider(begin, values, count);
      return true;
    });
  }

  bool beats(const candidate<T>& a, const candidate<T>& b) const {
    if (a.value != b.value) return a.value > b.value;
    if (exact_ != nullptr && exact_->may_blur(a.value)) {
      if (exact_->exceeds(a.position, b.position)) return true;
      if (exact_->exceeds(b.position, a.position)) return false;
    }
    return a.position < b.position;
  }

  SOFTNORM_NOINLINE void insert(const candidate<T> entry) {
    if (taken_.position >= 0 && !beats(taken_, entry)) return;
    if (size_ < wanted_) {
      index hole = size_++;
      for (; hole > 0 && beats(heap_[(hole - 1) / 2], entry); hole = (hole - 1) / 2) {
        heap_[hole] = heap_[(hole - 1) / 2];
      }
      heap_[hole] = entry;
      if (size_ < wanted_) return;
    } else if (beats(entry, heap_[0])) {
      sift_down(entry);
    }
    bound_ = heap_[0].value;
    if (exact_ != nullptr && exact_->may_blur(bound_)) bound_ = next_below(bound_);
  }

  // Replaces the root.
  void sift_down(const candidate<T> entry) {
    index hole = 0;
    for (index child = 1; child < size_; hole = child, child = 2 * child + 1) {
      if (child + 1 < size_ && beats(heap_[child], heap_[child + 1])) ++child;
      if (!beats(entry, heap_[child])) break;
      heap_[hole] = heap_[child];
    }
    heap_[hole] = entry;
  }

  const score_row<T>* exact_;
  index wanted_ = 0;
  index size_ = 0;
  T bound_ = 0;
  candidate<T> taken_{0, -1};  // the last one of the earlier runs
  candidate<T> heap_[capacity];
};

// Fills the slots from `used` on of a row of indices with -1.
inline void clear_indices(const line& indices, index used, index width) {
  for (; used < width; ++used) indices.set(used, -1);
}

// Writes the columns of the best `k` of a row that has no NaN.
template <class T>
void write_best_columns(const source<T>& row, index first_col, index k, const line& indices) {
  shortlist<T> best;
  const index found = best.select(row, k, [&](index rank, const candidate<T>* run, index count) {
    for (index i = 0; i < count; ++i)
      indices.set(rank + i, static_cast<double>(first_col + run[i].position));
  });
  clear_indices(indices, found, k);
}

SOFTNORM_END
