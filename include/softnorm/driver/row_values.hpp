// The arguments that have one value for each row, as a lane for each row of a tile.
#pragma once

#include <softnorm/core/row_value.hpp>
#include <softnorm/tile/tile.hpp>

SOFTNORM_BEGIN_DETAIL

// A parameter's value for each row of a tile, in a call with `rows` rows in each group.
template <class T>
SOFTNORM_NOINLINE wide<T> look_up_rows(const row_value& parameter, const tile<T>& shape,
                                       index rows) {
  return shape.by_row([&](index row) { return look_up(parameter, shape.at(row), rows); });
}

template <class T>
SOFTNORM_INLINE wide<T> values_for(const row_value& parameter, const tile<T>& shape, index rows) {
  return is_constant(parameter) ? wide<T>(parameter.detail_constant)
                                : look_up_rows(parameter, shape, rows);
}

// The same, rounded to T.
template <class T>
SOFTNORM_INLINE vec<T> rounded_for(const row_value& parameter, const tile<T>& shape, index rows) {
  return is_constant(parameter) ? vec<T>(static_cast<T>(parameter.detail_constant))
                                : look_up_rows(parameter, shape, rows).rounded();
}

// Writes a tile's values of an output that has one value a row, if the caller asked for it.
template <class T>
SOFTNORM_NOINLINE void report_rows(const tensor& out, tile_place rows, index height,
                                   vec<T> values) {
  if (out.type == element_of<T> && rows.row_stride_of(out) == 1)
    return values.store_first(plain_row<T>(out, rows.first), height);
  for (index row = 0; row < height; ++row) report(out, rows.at(row), values.lane(row));
}

template <class T>
SOFTNORM_INLINE void report(const tensor& out, const tile<T>& shape, const vec<T>& values) {
  if (shape.height() == 1 && out.type == element_of<T>)
    return store_unaligned(plain_row<T>(out, shape.first), values.front());
  if (out.present()) report_rows(out, shape, shape.height(), values);
}

SOFTNORM_END
