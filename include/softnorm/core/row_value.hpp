// Parameters that are one number, or one number for each row or group.
#pragma once

#include <softnorm/core/arguments.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {

template <class T>
inline constexpr bool is_half = std::is_same_v<typename element_traits<T>::type, f16> ||
                                std::is_same_v<typename element_traits<T>::type, bf16>;

// C++23's halves are arithmetic types, and convert as those do.
template <class T>
using if_half = require<is_half<T> && !std::is_arithmetic_v<T>>;

enum class spread : std::uint8_t { absent, constant, per_row, per_group, repeating };

}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_SHARED

/// A number. It takes any arithmetic or half type without a narrowing error, inside braces too.
struct any_real {
  double value;

  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0, class = detail::own_copy>
  SOFTNORM_METHOD constexpr any_real(T scalar) : value(detail::cast_in_any_mode<double>(scalar)) {}
  template <class T, detail::if_half<T> = 0, class = detail::own_copy>
  SOFTNORM_METHOD any_real(const T& half)
      : any_real(static_cast<float>(detail::bit_cast<typename element_traits<T>::type>(half))) {}
  // The compiler's arithmetic ignores a conversion that is a template, so files share this one. It
  // gives a reference, since loading a double would take the vector instructions of one of them.
  SOFTNORM_METHOD constexpr operator const double&() const { return value; }
};

namespace detail {
using number = any_real;
}  // namespace detail

/// A number, `per_row(values)`, `per_group(values)` or `repeating(values)`. It copies a number and
/// refers to an array.
struct row_value {
  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr row_value() {}  // NOLINT(modernize-use-equals-default)

  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0, class = detail::own_copy>
  SOFTNORM_METHOD constexpr row_value(T scalar)
      : detail_constant(any_real(scalar)), detail_spread(detail::spread::constant) {}
  template <class T, detail::if_half<T> = 0, class = detail::own_copy>
  SOFTNORM_METHOD row_value(const T& half) : row_value(any_real(half).value) {}

  // Not a constructor, which would make a host's overloads for this and for a span ambiguous.
  // clang-format off
  template <class Array, detail::require<!detail::is_half<Array> && (detail::detected<detail::value_of, const Array> || std::is_same_v<Array, any_view>)> = 0>
  SOFTNORM_MISTAKE(row_value& operator=(const Array&), "say what the values are for: write sn::per_row(values) or sn::per_group(values)");
  // clang-format on

  // Not part of the interface: read through detail::value_at.
  double detail_constant = 0;
  const char* detail_data = nullptr;
  std::int64_t detail_count = 0;
  std::int64_t detail_stride = 0;
  detail::element detail_type = detail::element::none;
  detail::spread detail_spread = detail::spread::absent;
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// Rewrites an array as one row of all its elements. False if they are not evenly spaced.
inline bool flatten(tensor& array) {
  if (array.groups < 0 || array.rows < 0 || array.cols < 0) return false;
  if (array.groups == 0 || array.rows == 0) array.cols = array.col_stride = 0;
  if (array.cols == 0) array.group_stride = array.row_stride = 0;
  const pair<index> outer[] = {{array.rows, array.row_stride}, {array.groups, array.group_stride}};
  for (const pair<index>& dimension : outer) {
    if (array.cols == 1) {
      array.col_stride = dimension.second;
    } else if (dimension.first > 1 &&
               dimension.second != wrapping_product(array.cols, array.col_stride)) {
      return false;
    }
    array.cols = wrapping_product(array.cols, dimension.first);
  }
  array.groups = array.rows = 1;
  array.group_stride = array.row_stride = 0;
  return true;
}

inline row_value spread_over(const char* name, spread kind, tensor values) {
  if (!flatten(values)) fail(name, "values must have sizes >= 0 and be evenly spaced in memory");
  row_value result;
  result.detail_data = values.data;
  result.detail_count = values.cols;
  result.detail_stride = values.col_stride;
  result.detail_type = values.type;
  result.detail_spread = kind;
  return result;
}

SOFTNORM_INLINE bool is_given(const row_value& value) {
  return value.detail_spread != spread::absent;
}

SOFTNORM_INLINE bool is_constant(const row_value& value) {
  return value.detail_spread == spread::constant;
}

SOFTNORM_INLINE bool equals(const row_value& value, double constant) {
  return is_constant(value) && value.detail_constant == constant;
}

SOFTNORM_INLINE bool goes_by_group(const row_value& value) {
  return value.detail_spread >= spread::per_group;
}

inline tensor array_of(const row_value& value) {
  tensor array;
  array.data = const_cast<char*>(value.detail_data);
  array.groups = array.rows = 1;
  array.cols = value.detail_count;
  array.col_stride = value.detail_stride;
  array.type = value.detail_type;
  return array;
}

SOFTNORM_NOINLINE inline double look_up(const row_value& value, place at, index rows) {
  const index position = value.detail_spread == spread::per_group   ? at.group
                         : value.detail_spread == spread::repeating ? at.group % value.detail_count
                         : value.detail_count == rows               ? at.row
                                                                    : at.group * rows + at.row;
  SOFTNORM_ASSERT(is_given(value) && position >= 0 && position < value.detail_count);
  return line_of(array_of(value), {}).get(position);
}

// The value for one row of a view that has `rows` rows in each group.
SOFTNORM_INLINE double value_at(const row_value& value, place at, index rows) {
  return is_constant(value) ? value.detail_constant : look_up(value, at, rows);
}

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// One value for each row: `rows` of them, shared by the groups, or `groups * rows`.
inline row_value per_row(const operand_view& values) {
  return detail::spread_over("per_row", detail::spread::per_row, values);
}

/// One value for each group, such as an attention head.
inline row_value per_group(const operand_view& values) {
  return detail::spread_over("per_group", detail::spread::per_group, values);
}

SOFTNORM_END
