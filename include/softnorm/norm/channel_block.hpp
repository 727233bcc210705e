// Some samples and channels of a channel norm's arrays, as a matrix whose rows are long runs of
// memory.
#pragma once

#include <softnorm/pass/map_fold.hpp>

SOFTNORM_BEGIN_DETAIL

// What a row of the matrix is.
enum class matrix_row : std::uint8_t {
  channel,  // with channels first
  sample,   // with channels first and few positions, so a channel is a run of columns
  position  // with channels last, so a channel is a column
};

// All are samples x channels x positions. In a backward pass y is dx, and elsewhere dy is absent.
struct channel_arrays {
  const tensor& x;
  const tensor& y;
  const tensor& dy;
  matrix_row row = matrix_row::channel;

  // Channels of fewer positions than `few` share a row, if they follow each other in memory.
  channel_arrays(const tensor& input, const tensor& output, const tensor& gradient, index few)
      : x(input), y(output), dy(gradient) {
    if (x.cols > 1 && x.row_stride == 1 && x.col_stride != 1) {
      row = matrix_row::position;
    } else if (x.cols > 0 && x.cols < few && is_joined(x) && is_joined(y) && is_joined(dy)) {
      row = matrix_row::sample;
    }
  }

  // True if each row goes on where the one before it ends.
  static bool is_joined(const tensor& array) {
    return array.rows <= 1 || array.cols == 1 || array.row_stride == array.cols * array.col_stride;
  }

  // How many adjacent entries of a `term_table` a channel has.
  index repeat() const { return row == matrix_row::sample ? x.cols : 1; }
};

template <class T>
class channel_block {
 public:
  tensor x, y, dy;
  index columns;     // of a row as `matrix_row` has it
  index copies = 1;  // so many of those lie side by side here, so that they fill registers

  // Rows that are joined to each other are made up to `width` long.
  SOFTNORM_NOINLINE channel_block(const channel_arrays& all, interval samples, interval channels,
                                  index width)
      : x(all.x), y(all.y), dy(all.dy) {
    tensor* const arrays[] = {&x, &y, &dy};
    bool samples_join = all.row == matrix_row::position;
    bool rows_join = all.row != matrix_row::channel;
    for (tensor* array : arrays) {
      if (!array->present()) continue;
      cut(*array, all.row, samples, channels);
      samples_join &= array->group_stride == array->rows * array->row_stride;
      rows_join &= array->row_stride == array->cols * array->col_stride;
    }
    columns = x.cols;
    const index rows = samples_join ? x.groups * x.rows : x.rows;
    whole_rows_ = rows;
    if (rows_join && rows >= 2 * least_joined_rows && 2 * columns <= width) {
      copies = at_most(width / columns, rows / least_joined_rows);
      if (copies > vec<T>::size) copies &= -vec<T>::size;
      whole_rows_ = rows / copies;
      rest_ = rows % copies * columns;
    }
    for (tensor* array : arrays) {
      if (samples_join) array->groups = 1;
      array->rows = whole_rows_ + (rest_ != 0 ? 1 : 0);
      array->cols *= copies;
      array->row_stride *= copies;
    }
  }

  // Counted through the samples.
  interval rows() const { return {0, x.groups * x.rows}; }

  SOFTNORM_NOINLINE void for_each_tile(interval numbers, tile_work<T> work) const {
    tile<T> shape(1, x.cols);
    for (place at = place_of(numbers.begin, x.rows); numbers.size() > 0;) {
      const index height = at_most(at_most(vec<T>::size, numbers.size()), whole_rows_ - at.row);
      height > 0 ? shape.open(height) : shape.open(1, {0, rest_});
      shape.first = at;
      work(shape);
      numbers.begin += shape.height();
      at.row += shape.height();
      if (at.row == x.rows) at = {at.group + 1, 0};
    }
  }

  // Asks for as many columns again as the tile has, after them. The hardware does not follow so
  // many short streams.
  void prefetch_next(const tile<T>& shape) const {
    const tensor* const arrays[] = {&x, &y, &dy};
    for (const tensor* array : arrays) {
      const tile_memory rows = shape.memory_of(*array);
      for (index row = 0; row < shape.height() && rows.is_plain(); ++row)
        rows.prefetch<T>(row, {columns, 2 * columns});
    }
  }

  // For all the rows, on the threads of `split` unless that is null.
  void share_tiles(const executor* split, tile_work<T> work) const {
    if (split == nullptr) return for_each_tile(rows(), work);
    const segments runs(rows(), split->workers(), 1);
    each_task(split, runs.count, [&](index nth) { for_each_tile(runs[nth], work); });
  }

 private:
  static SOFTNORM_INLINE void cut(tensor& array, matrix_row row, interval samples,
                                  interval channels) {
    array.data = line_of(array, {samples.begin, channels.begin}).data;
    array.groups = samples.size();
    array.rows = channels.size();
    if (row == matrix_row::position) {
      const index between_channels = array.row_stride;
      array.rows = array.cols;
      array.row_stride = array.col_stride;
      array.cols = channels.size();
      array.col_stride = between_channels;
    } else if (row == matrix_row::sample) {
      if (array.cols == 1) array.col_stride = array.row_stride;
      array.cols *= channels.size();
      array.rows = samples.size();
      array.row_stride = array.group_stride;
      array.groups = 1;
    }
    if (array.cols == 1) array.col_stride = array.row_stride;
  }

  index whole_rows_;  // in each group; one more may follow, with `rest_` columns
  index rest_ = 0;
};

SOFTNORM_END
