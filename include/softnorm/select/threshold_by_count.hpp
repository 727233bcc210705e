// The threshold at a rank of a row, by whichever way suits the row's length and the rank.
#pragma once

#include <softnorm/select/threshold_search.hpp>

SOFTNORM_BEGIN_DETAIL

// Its pool is half the size, since ranking scores that overflow nests four sources on the stack.
template <class T>
SOFTNORM_NOINLINE threshold<T> threshold_by_search(const source<T>& values, index row, double k) {
  buffer<T, scratch_size<T> / 2 + block_size<T>> pool;
  return threshold_search<T>(values, row, nullptr, pool).find(0, k);
}

template <class T>
SOFTNORM_NOINLINE threshold<T> threshold_by_candidates(const source<T>& values, index row,
                                                       index k) {
  candidate_buffer<T> best(values, row, k);
  best.consider_row(values, row);
  const pair<T, index> lowest = best.lowest();
  return {lowest.first, lowest.second};
}

// For a row of at most `all_pairs_count`.
template <class T>
SOFTNORM_NOINLINE threshold<T> threshold_of_few(const source<T>& values, index row, index k) {
  const interval cols = values.shape.cols[row];
  T block[all_pairs_count];
  const T* few = values.fetch(row, cols, block);
  const T least = kth_largest(const_cast<T*>(few), cols.size(), k);  // so few are not reordered
  index reaching = 0;
  for (index i = 0; i < cols.size(); ++i) reaching += load_unaligned<T>(few + i) >= least;
  if (least == -infinity<T>) return {};
  index last = cols.size();
  while (reaching > k) reaching -= load_unaligned<T>(few + --last) == least;
  return {least, cols.begin + last - 1};
}

// The threshold at the k-th largest value of a row, for k >= 1.
template <class T>
threshold<T> threshold_at_rank(const source<T>& values, index row, double k) {
  if (values.shape.size(row) <= all_pairs_count)
    return threshold_of_few(values, row, static_cast<index>(k));
  if (k <= buffered_k<T>) return threshold_by_candidates(values, row, static_cast<index>(k));
  return threshold_by_search(values, row, k);
}

// A threshold that keeps the k largest values of a row.
template <class T>
threshold<T> threshold_by_count(const source<T>& values, index row, double k) {
  return k < static_cast<double>(values.shape.size(row)) ? threshold_at_rank(values, row, k)
                                                         : threshold<T>{};
}

SOFTNORM_END
