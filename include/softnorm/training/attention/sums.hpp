// The sums of attention's backward pass, which have a term for each panel or block, and their way
// to the caller's arrays.
#pragma once

#include <softnorm/attention/panel.hpp>
#include <softnorm/pass/partials.hpp>

SOFTNORM_BEGIN_DETAIL

// Moves to `high` all of `low` that it can hold.
template <class T>
SOFTNORM_INLINE void carry(vec<T>& high, vec<T>& low) {
  vec<T> lost = T{0};
  add_exactly(high, lost, low);
  low = zero_where(either_nan(lost, lost), lost);  // what an infinite sum lost is NaN
}

// to += from, for the registers that hold `cols` values.
template <class T>
SOFTNORM_INLINE void add_registers(const T* from, index cols, T* to) {
  for (index col = 0; col < cols; col += vec<T>::size)
    (vec<T>::load(to + col) + vec<T>::load(from + col)).store(to + col);
}

template <class T>
SOFTNORM_NOINLINE void clear_rows(matrix<T> all, interval rows) {
  fill_array(all[rows.begin], rows.size() * all.pitch, T{0});
}

// Rows of sums that do not drift. Terms are added to `recent`, which after every few of them is
// carried to a second matrix.
template <class T>
class long_sums {
 public:
  matrix<T> recent;

  // `room` is for two matrices of `height` rows, and `cols` are whole registers.
  long_sums(matrix<T> room, index height, index cols, index terms)
      : recent(room), earlier_(room.from(height)), cols_(cols), carries_(terms >= terms_in_turn) {
    clear_rows(room, {0, carries_ ? 2 * height : height});
  }

  // The rows that the next carry will touch, beside those of the terms before it.
  interval uncarried() const { return uncarried_; }

  // Call after each term, which was added to `rows`. Threads that share the rows each have a copy
  // of this object, and their `own` rows.
  void count_term(interval rows, interval own = {0, PTRDIFF_MAX}) {
    uncarried_ = hull(uncarried_, rows);
    if (++terms_ % terms_in_turn != 0) return;
    carry_rows(overlap(uncarried_, own));
    uncarried_ = {0, 0};
  }

  // Adds the `rows` of a term that another thread made.
  SOFTNORM_NOINLINE void add_term(matrix<T> term, interval rows, interval own) {
    const interval both = overlap(rows, own);
    for (index row = both.begin; row < both.end; ++row)
      add_registers(term[row], cols_, recent[row]);
    count_term(rows, own);
  }

  // Call once, after the last term. The sums are the first `height` rows of the result.
  matrix<T> finish(index height) const {
    for (index row = 0; row < height && carries_; ++row)
      add_registers(earlier_[row], cols_, recent[row]);
    return recent;
  }

 private:
  static constexpr index terms_in_turn = 16;

  SOFTNORM_NOINLINE void carry_rows(interval rows) const {
    for (index row = rows.begin; row < rows.end; ++row) {
      for (index col = 0; col < cols_; col += vec<T>::size) {
        vec<T> high = vec<T>::load(earlier_[row] + col);
        vec<T> low = vec<T>::load(recent[row] + col);
        carry(high, low);
        high.store(earlier_[row] + col);
        low.store(recent[row] + col);
      }
    }
  }

  matrix<T> earlier_;
  index cols_;
  bool carries_;
  index terms_ = 0;
  interval uncarried_{0, 0};
};

// Adds `cols` values to a row of sums, which fills whole registers.
template <class T>
SOFTNORM_NOINLINE void add_line(const line& from, index cols, T* sums) {
  each_cut({0, cols}, most_terms, [&](interval some) SOFTNORM_LAMBDA {
    T values[most_terms];
    read_padded(from.from(some.begin), some.size(), values);
    add_registers(values, some.size(), sums + some.begin);
  });
}

// Writes `count` rows of sums, which fill whole registers and may be overwritten, to the rows of a
// gradient from `first` on.
template <class T>
SOFTNORM_NOINLINE void write_sums(matrix<T> sums, index count, const tensor& gradient, place first,
                                  bool accumulate) {
  const index cols = gradient.cols;
  for (index row = 0; row < count; ++row) {
    const line to = line_of(gradient, {first.group, first.row + row});
    if (accumulate) add_line(to, cols, sums[row]);
    if (T* values = to.as_array<T>(cols); values != nullptr && cols % vec<T>::size == 0) {
      copy_registers(sums[row], {0, cols}, values);
    } else {
      write_line(sums[row], cols, to);
    }
  }
}

// The sum of a b over `cols`, which are whole registers. Where a is 0, b may hold anything.
template <class T>
SOFTNORM_NOINLINE T sum_of_products(const T* a, const T* b, index cols) {
  vec<T> sum = T{0};
  for (index col = 0; col < cols; col += vec<T>::size) {
    const vec<T> some = vec<T>::load(a + col);
    sum = fma(some, zero_where(some == T{0}, vec<T>::load(b + col)), sum);
  }
  return fold_lanes(sum, plus).front();
}

// sums += the transpose of `weights` times b, for `Height` keys, as `add_values` does for queries.
template <index Height, class T>
SOFTNORM_INLINE void add_to_keys(matrix<T> weights, row_table b, index queries, index cols,
                                 matrix<T> sums) {
  const index done = multiply_tiles<T, T, Height, true>(
      {weights, b, queries, sums, product_use::sum_unless_nan, nullptr}, {0, cols});
  for (index key = 0; SOFTNORM_UNLIKELY(done < cols) && key < Height; ++key) {
    T column[most_terms];
    read_padded({reinterpret_cast<char*>(weights[0] + key), weights.pitch, element_of<T>}, queries,
                column);
    add_sparse_values(column, b, {0, queries}, {done, cols}, sums[key]);
  }
}

SOFTNORM_END
