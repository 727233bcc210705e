// Finds the rows of a loss that are padding, which count in no mean.
#pragma once

#include <softnorm/training/loss_tile.hpp>

SOFTNORM_BEGIN_DETAIL

// Returns those of a tile's active rows that are padding.
template <class T>
using padding_finder = function_ref<row_set(loss_tile<T>&)>;

// The active rows in which every value is -inf.
template <class T>
SOFTNORM_NOINLINE row_set rows_with_nothing_live(const source<T>& values) {
  // On longer rows, a look at one value costs less than a pass, and mostly settles the matter.
  constexpr index short_row = 128;
  tile<T>& shape = values.shape;
  row_set doubtful = shape.active;
  if (shape.width > short_row) {
    shape.each_row([&](index row) {
      if (values.value(row, shape.width / 2) != -infinity<T>) doubtful &= ~row_bit(row);
    });
  }
  row_set found = 0;
  shape.with_only(doubtful, [&] { found = shape.rows_where(is_excluded(max_of(values))); });
  return found;
}

// The active rows in which `positives` flags no live class.
template <class T>
SOFTNORM_NOINLINE row_set rows_without_positive(loss_tile<T>& t, const tensor& positives) {
  const auto positive = [](vec<T> z, vec<T> flag) { return select(flag == T{0}, -infinity<T>, z); };
  const source<T> flags(t.shape, positives);
  return rows_with_nothing_live<T>(derive(compact(positive), t.z, flags));
}

SOFTNORM_END
