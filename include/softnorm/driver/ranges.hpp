// Narrows a tile to each row's range, and writes what lies outside it.
#pragma once

#include <softnorm/driver/row_plan.hpp>
#include <softnorm/driver/source.hpp>

SOFTNORM_BEGIN_DETAIL

// Calls use(room for scratch_size values), so that only the calls that need it pay its stack.
template <class T>
SOFTNORM_NOINLINE void with_scratch(function_ref<void(T*)> use) {
  scratch_buffer<T> scratch;
  use(scratch.values);
}

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void run_within_range(const row_plan& plan, tile<T>& shape,
                                                         tile_work<T> work) {
  const index width = shape.width;
  interval inside[vec<T>::size];
  shape.outside = static_cast<T>(plan.outside);
  shape.narrow([&](index row) {
    return inside[row] = columns_at(*plan.columns, shape.at(row), plan.x.rows, width);
  });
  const bool prefetches =
      shape.upcoming.rows != 0 && shape.y.present() && shape.y.is_plain() && !shape.is_segmented();
  // A window on a long row may fit the stack.
  if (!shape.scratch.present() && shape.height() == 1 && shape.span.size() <= scratch_size<T>) {
    with_scratch<T>([&](T* scratch) {
      shape.scratch = memory_at(scratch, 0, 0, shape.span.begin);
      work(shape);
      shape.scratch = {};
    });
  } else {
    work(shape);
  }
  if (!shape.y.present() || is_quantized(shape.y.type)) return;
  // Last, since y may be an input, and an operand's range need not be x's.
  for (index row = 0; row < shape.height(); ++row) {
    const interval cols = inside[row];
    if (prefetches) {
      // A pass asked for the next tile's whole steps alone. Asking for the rest saves a third.
      const index tail = cols.end - cols.size() % (4 * vec<T>::size);
      shape.x.template prefetch<T>(row + shape.height(), {tail, cols.end + shape.height()});
      shape.y.template prefetch<T>(row + shape.height(),
                                   {tail, at_most(width, tail + tile_size<T>)});
    }
    fill_outside(shape.y.row(row), cols, width, shape.outside);
  }
}

SOFTNORM_END
