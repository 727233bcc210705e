// Reaches the rows that are found by their places, such as those of an 8-bit view, through its
// codec.
#pragma once

#include <softnorm/driver/staging.hpp>

SOFTNORM_BEGIN_DETAIL

SOFTNORM_INLINE const array_argument& view_in(const tile_memory& memory) {
  SOFTNORM_ASSERT(is_quantized(memory.type));
  return *reinterpret_cast<const array_argument*>(memory.data);
}

SOFTNORM_INLINE tile_part part_of(const tile_place& at, interval rows, interval cols) {
  return {at.first.group, at.first.row, at.step.group, at.step.row,
          rows.begin,     rows.end,     cols.begin,    cols.end};
}

template <class T>
SOFTNORM_NOINLINE void read_wrapped(const tensor& array, const tile_place& at, const patch<T>& area,
                                    const tile_memory& to) {
  for (index row = area.first_row; row < area.last_row; ++row) {
    const interval cols = area.cols[row];
    read_line(line_of(array, at.at(row)).from(cols.begin), cols.size(),
              to.row_as<T>(row) + cols.begin);
  }
}

// `read_patch` for an array of any kind, 8-bit views too.
template <class T>
SOFTNORM_NOINLINE void read_tile(const tile_memory& from, const tile_place& at,
                                 const patch<T>& area, const tile_memory& to) {
  if (from.type == element::wrapped)
    return read_wrapped(*reinterpret_cast<const tensor*>(from.data), at, area, to);
  if (!is_quantized(from.type)) return read_patch(from, area, to);
  if constexpr (is_float<T>) {
    const array_argument& view = view_in(from);
    for (index first = area.first_row, last = 0; first < area.last_row; first = last) {
      last = area.ragged ? first + 1 : area.last_row;
      view.coded.decode(view, part_of(at, {first, last}, area.cols[first]),
                        to.row_as<T>(first) + area.cols[first].begin,
                        to.row_bytes / index{sizeof(T)});
    }
  }
}

// Writes `rows` of an 8-bit view, whose values make(patch, to) gives. A scale may depend on a
// whole row, so this also writes what lies outside each row's columns.
template <class T>
SOFTNORM_NOINLINE void write_quantized(
    const tile_memory& y, const tile<T>& shape, row_set rows,
    function_ref<void(const patch<T>&, const tile_memory&)> make) {
  if constexpr (is_float<T>) {
    const auto make_part = [&](const tile_part& part, T* to) {
      const index pitch = part.end - part.begin;
      if (shape.ragged || shape.span.size() < shape.width)
        fill_array(to, (part.last_row - part.first_row) * pitch, shape.outside);
      tile_memory room = memory_at(to, pitch, part.first_row, part.begin);
      room.padded = false;
      const index begin = clamp(shape.span.begin, part.begin, part.end);
      make(shape.part(part.first_row, part.last_row,
                      {begin, clamp(shape.span.end, begin, part.end)}),
           room);
    };
    const value_maker values{[](const void* erased, const tile_part& part, T* to) {
                               (*static_cast<decltype(&make_part)>(erased))(part, to);
                             },
                             &make_part};
    const array_argument& view = view_in(y);
    for (index first = 0, last = 0; first < shape.height(); first = ++last) {
      while (has_row(rows, last)) ++last;
      if (first < last)
        view.coded.encode(view, part_of(shape, {first, last}, {0, shape.width}), values);
    }
  }
}

template <class T>
SOFTNORM_NOINLINE void fill_rows(const tile_memory& y, const tile<T>& shape, row_set rows,
                                 T value) {
  const auto fill = [&](const patch<T>& area, const tile_memory& to) {
    for (index row = area.first_row; row < area.last_row; ++row) {
      if (has_row(rows & shape.active, row))
        fill_line(to.row(row).from(area.cols[row].begin), area.cols[row].size(), value);
    }
  };
  is_quantized(y.type) ? write_quantized<T>(y, shape, rows & shape.active, fill) : fill(shape, y);
}

SOFTNORM_END
