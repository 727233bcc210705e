// Short rows of scores, several at a time. Each step runs over the whole tile before the next,
// so the waits of one row (a reduction, a division) overlap with the work of the others.
#pragma once

#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct tile_row {
  place at;
  interval cols;
  const T* z;
  T* room;  // on the stack, for the row's use
  T top;    // sink included
  T sink;
};

// True if a call's scores are at most a scale and a bias away from x.
template <class T>
bool suits_tiles(const score_call<T>& call) {
  const score_options& o = call.options();
  const index cols = call.x().cols;
  return cols > 0 && cols <= cache_size<T> && o.softcap == 0 && !o.keep.present() &&
         (!o.bias.present() || has_plain_rows<T>(o.bias, cols));
}

// Finds a row's scores and their top. False unless that is moderate: then a score of -inf has the
// weight 0 whether it is excluded or overflowed, and nothing else needs care.
template <class T>
SOFTNORM_INLINE bool open_row(const score_call<T>& call, tile_row<T>& row) {
  const score_options& o = call.options();
  const tensor& x = call.x();
  const index count = row.cols.size();
  const auto scale = static_cast<T>(value_at(o.scale, row.at, x.rows));
  row.z = has_plain_rows<T>(x, x.cols)
              ? plain_row<T>(x, row.at) + row.cols.begin
              : borrow_line(line_of(x, row.at).from(row.cols.begin), count, row.room);
  if (scale == 1 && !o.bias.present()) {
    row.top = reduce_arrays<greatest<T>>(count, no_writer<T>{}, unchanged, row.z).result();
  } else {
    const bool biased = o.bias.present();
    const T* bias = biased ? plain_row<T>(o.bias, row.at) + row.cols.begin : row.z;
    const auto factor = static_cast<T>(value_at(o.bias_scale, row.at, x.rows));
    const auto scores = [=](vec<T> v, vec<T> b) {
      return biased ? v * scale + b * factor : v * scale;
    };
    row.top = reduce_arrays<greatest<T>>(count, writer<T>{row.room}, scores, row.z, bias).result();
    row.z = row.room;
  }
  row.sink = is_given(o.sink) ? static_cast<T>(value_at(o.sink, row.at, x.rows)) : -infinity<T>;
  if (!(magnitude(row.top) < moderate<T>)) return false;
  row.top = greater(row.top, row.sink);
  return row.top < moderate<T>;
}

// Writes f(values) to a row's part of y, which need not be an array.
template <class T, class Function>
SOFTNORM_INLINE void close_row(const score_call<T>& call, const tile_row<T>& row, bool streams,
                               const Function& f, const T* values) {
  const bool plain = has_plain_rows<T>(call.y(), call.y().cols);
  T* to = plain ? plain_row<T>(call.y(), row.at) + row.cols.begin : row.room;
  map_array(row.cols.size(), streams ? to_cache_line(to) : 0, writer<T>{to, {}, streams}, f,
            values);
  if (!plain) write_line(row.room, row.cols.size(), line_of(call.y(), row.at).from(row.cols.begin));
  call.fill_outside(row.at, row.cols);
}

// For each tile of rows [first, last): state = sum(row, upcoming) for each, then finish(row, state)
// for each. Rows that need care go to `careful`.
template <class T, class Sum, class Finish>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void each_tile(const score_call<T>& call, index first,
                                                  index last, const Sum& sum, const Finish& finish,
                                                  typename score_call<T>::row_work careful) {
  constexpr index most = 16;
  const tensor& x = call.x();
  const index pitch = round_up(x.cols, 64 / sizeof(T));
  const index height = clamp<index>(cache_size<T> / 2 / pitch, 1, most);
  const bool distant = is_distant<T>(x);
  const index ahead = height * (x.rows > 1 ? x.row_stride : x.group_stride);

  row_cache<T> cache;
  tile_row<T> rows[most];
  decltype(sum(rows[0], lookahead<T>{})) states[most];
  for (place at = place_of(first, x.rows); first < last;) {
    index count = 0;
    for (; count < height && first < last; ++first, at = next_place(at, x.rows)) {
      rows[count].at = at;
      rows[count].cols = call.columns(at);
      rows[count].room = cache.values + count * pitch;
      if (open_row(call, rows[count])) {
        ++count;
      } else {
        call.one_row(at, nullptr, careful);
      }
    }
    for (index i = 0; i < count; ++i) {
      states[i] = sum(rows[i], distant ? lookahead<T>::of(plain_row<T>(x, rows[i].at),
                                                          rows[i].cols.begin + ahead)
                                       : lookahead<T>{});
    }
    for (index i = 0; i < count; ++i) finish(rows[i], states[i]);
  }
  if (call.streams()) vec<T>::fence();
}

SOFTNORM_END
