// The columns of each row that take part: causal, windowed, padded or explicit.
#pragma once

#include <softnorm/core/row_value.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {

enum class range_kind : std::uint8_t { whole, causal, between };

}  // namespace detail

/// Made by `causal`, `window`, `lengths` or `between`. The default is the whole row.
struct range {
  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr range() {}  // NOLINT(modernize-use-equals-default)

  // Not part of the interface: the window's size and the offset, or the two bounds.
  row_value detail_first;
  row_value detail_second;
  detail::range_kind detail_kind = detail::range_kind::whole;
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

struct interval {
  index begin;
  index end;

  index size() const { return end - begin; }
};

SOFTNORM_INLINE bool is_given(const range& columns) {
  return columns.detail_kind != range_kind::whole;
}

inline range range_of(range_kind kind, const row_value& first, const row_value& second) {
  range columns;
  columns.detail_first = first;
  columns.detail_second = second;
  columns.detail_kind = kind;
  return columns;
}

// A row's number within its sequence, and how many rows that has.
struct row_in_sequence {
  index row;
  index rows;
};

// Row values are for groups of `rows` rows, which may hold several sequences.
inline interval columns_at(const range& columns, place at, index rows, row_in_sequence within,
                           index cols) {
  if (!is_given(columns)) return {0, cols};
  const auto bound = [=](const row_value& value) {
    return static_cast<index>(clamp(value_at(value, at, rows), -0x1p61, 0x1p61));
  };
  const row_value& first = columns.detail_first;
  const row_value& second = columns.detail_second;
  index begin = 0;
  index end = 0;
  if (columns.detail_kind == range_kind::causal) {
    end = within.row + 1 + (is_given(second) ? bound(second) : cols - within.rows);
    if (is_given(first)) begin = end - bound(first);
  } else {
    begin = bound(first);
    end = bound(second);
  }
  begin = clamp<index>(begin, 0, cols);
  end = clamp(end, begin, cols);
  return begin == end ? interval{0, 0} : interval{begin, end};
}

SOFTNORM_INLINE interval columns_at(const range& columns, place at, index rows, index cols) {
  return columns_at(columns, at, rows, {at.row, rows}, cols);
}

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Row i sees the columns <= i + offset. The default offset is cols - rows, as with a KV cache.
inline range causal(const row_value& offset = {}) {
  return detail::range_of(detail::range_kind::causal, {}, offset);
}

/// The last `size` of the columns that `causal(offset)` gives.
inline range window(const row_value& size, const row_value& offset = {}) {
  return detail::range_of(detail::range_kind::causal, size, offset);
}

/// The columns from `begin` up to, but without, `end`.
inline range between(const row_value& begin, const row_value& end) {
  return detail::range_of(detail::range_kind::between, begin, end);
}

/// The first `count` columns.
inline range lengths(const row_value& count) { return between(0, count); }

SOFTNORM_END
