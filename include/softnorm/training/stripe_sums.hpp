// The sums down the columns of one stripe, as a gradient.
#pragma once

#include <softnorm/pass/columns.hpp>
#include <softnorm/training/chunks.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class stripe_sums {
 public:
  explicit stripe_sums(interval cols) : cols_(cols), sums_(cols) {}

  // Adds the rows in the tile's scratch.
  void add(const tile<T>& shape) { sums_.add(shape.scratch, shape.height(), unchanged_columns{}); }

  // To the stripe's own columns of `all`.
  SOFTNORM_NOINLINE void write(const line& all, bool accumulate) const {
    T values[stripe_width<T>] = {};
    if (accumulate) read_line(all.from(cols_.begin), cols_.size(), values);
    for (index r = 0; r < sums_.registers(); ++r) {
      T* const own = values + r * vec<T>::size;
      (value_of_sum(sums_[r]) + vec<T>::load(own)).rounded().store(own);
    }
    write_line(values, cols_.size(), all.from(cols_.begin));
  }

 private:
  interval cols_;
  column_results<column_sum<T>, T> sums_;
};

SOFTNORM_END
