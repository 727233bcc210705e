// The ways in which `softmax` takes many short rows at once. For contiguous rows they give the
// bits of the three-pass algorithm.
#pragma once

#include <softnorm/row/across.hpp>
#include <softnorm/row/square.hpp>
#include <softnorm/row/tiles.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
void softmax_in_tiles(const score_call<T>& call, index first, index last,
                      typename score_call<T>::row_work careful) {
  const bool streams = call.streams();
  const bool terms_in_y = !streams && has_plain_rows<T>(call.y(), call.y().cols);
  const auto terms_of = [&call, terms_in_y](const tile_row<T>& row) {
    return terms_in_y ? plain_row<T>(call.y(), row.at) + row.cols.begin : row.room;
  };
  const auto add_up = [=](const tile_row<T>& row, lookahead<T> upcoming) {
    const shifted_exp<T> exp(row.top);
    const double terms =
        reduce_arrays<sum<T>>(row.cols.size(), writer<T>{terms_of(row), upcoming}, exp, row.z)
            .result();
    return row.sink == -infinity<T> ? terms : terms + double{exp(row.sink).front()};
  };
  const auto divide = [&call, streams, terms_of](const tile_row<T>& row, double whole) {
    close_row<T>(call, row, streams, normalizer<T>(whole, row.cols.size()), terms_of(row));
    if (call.wants_logsumexp())
      call.report_logsumexp(row.at, exp_sum<T>{row.top, row.top, {whole, 0}}.logsumexp());
  };
  each_tile(call, first, last, add_up, divide, careful);
}

// A register's worth of rows of `cols` <= side elements. False, with nothing written, if one of
// them needs care.
template <class T>
SOFTNORM_INLINE bool softmax_in_square(const T* x, index x_stride, T* y, index y_stride, index cols,
                                       T scale) {
  constexpr index side = square<T>::side;
  square<T> z;
  unroll<side>([&](index i) { z.lines[i] = vec<T>::load_first(x + i * x_stride, cols); });
  z.transpose();
  greatest<T> peak;
  unroll<side>([&](index i) {
    z.lines[i] = z.lines[i] * scale;
    if (i < cols) peak.add(z.lines[i]);
  });
  if (any(~(abs(peak.lanes()) < moderate<T>))) return false;

  const shifted_exp<T> exp(peak.lanes());
  unroll<side>([&](index i) { z.lines[i] = i < cols ? exp(z.lines[i]) : T{0}; });
  const normalizer<T> divide(z.sum());
  unroll<side>([&](index i) {
    if (i < cols) z.lines[i] = divide(z.lines[i]);
  });
  z.transpose();
  unroll<side>([&](index i) { z.lines[i].store_first(y + i * y_stride, cols); });
  return true;
}

template <class T>
bool suits_squares(const score_call<T>& call) {
  const index cols = call.x().cols;
  return cols <= vec<T>::size && has_only_scale(call) && !call.wants_logsumexp() &&
         has_plain_rows<T>(call.x(), cols) && has_plain_rows<T>(call.y(), cols);
}

// Calls leftover(first, last) for the rows that fill no square, or need care.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void softmax_in_squares(
    const score_call<T>& call, index first, index last, function_ref<void(index, index)> leftover) {
  constexpr index side = square<T>::side;
  const tensor& x = call.x();
  const tensor& y = call.y();
  const auto scale = static_cast<T>(value_at(call.options().scale, {}, 0));
  for (place at = place_of(first, x.rows); first < last;) {
    const index count = lesser(side, lesser(last - first, x.rows - at.row));
    if (count < side || !softmax_in_square<T>(plain_row<T>(x, at), x.row_stride,
                                              plain_row<T>(y, at), y.row_stride, x.cols, scale)) {
      leftover(first, first + count);
    }
    first += count;
    at = next_place({at.group, at.row + count - 1}, x.rows);
  }
}

template <class T>
void softmax_in_panel(const tensor& y, score_panel<T>& scores) {
  sum<T> sums[panel<T>::most_registers];
  const auto exp_in = [&](index r) { return shifted_exp<T>(scores.tops[r]); };
  scores.z.template fold<true>(sums, exp_in);
  scores.write(y, [&](index r) {
    return [kept = scores.z.is_held(), exp = exp_in(r), divide = normalizer<T>(sums[r].lanes())](
               vec<T> v) { return divide(kept ? v : exp(v)); };
  });
}

SOFTNORM_END
