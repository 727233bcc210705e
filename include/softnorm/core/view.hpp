// Views of the caller's memory: groups x rows x cols, with strides in elements.
#pragma once

#include <softnorm/core/error.hpp>
#include <softnorm/core/mistake.hpp>
#include <softnorm/core/scalar.hpp>

SOFTNORM_BEGIN_DETAIL

// Sizes that overflow wrap here, and the kernel that gets the view refuses them.
SOFTNORM_INLINE constexpr index wrapping_product(index a, index b) {
  return static_cast<index>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

SOFTNORM_END

SOFTNORM_BEGIN_SHARED

/// A size, stride or offset. It takes any integer type without a narrowing error, inside braces
/// too.
struct any_integer {
  std::int64_t value;

  template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0,
            class = detail::own_copy>
  SOFTNORM_METHOD constexpr any_integer(T number) : value(static_cast<std::int64_t>(number)) {}
  SOFTNORM_METHOD constexpr operator std::int64_t() const { return value; }
};

/// {groups, rows, cols}, or the strides of those.
struct index_triple {
  any_integer group, row, col;
};

namespace detail {

using integer = any_integer;

}  // namespace detail

/// A kernel works on each row of a view. `T` is const for an input that is read only.
template <class T>
struct view {
  T* data = nullptr;
  std::int64_t groups = 0, rows = 0, cols = 0;
  std::int64_t group_stride = 0, row_stride = 0, col_stride = 0;

  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr view() {}  // NOLINT(modernize-use-equals-default)

  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr view(T* pointer, index_triple shape, index_triple strides)
      : data(pointer),
        groups(shape.group),
        rows(shape.row),
        cols(shape.col),
        group_stride(strides.group),
        row_stride(strides.row),
        col_stride(strides.col) {}

  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr view(T* pointer, index_triple shape)
      : view(pointer, shape, {detail::wrapping_product(shape.row, shape.col), shape.col, 1}) {}

  template <class Mutable, std::enable_if_t<std::is_same_v<const Mutable, T>, int> = 0,
            class = detail::own_copy>
  SOFTNORM_METHOD constexpr view(const view<Mutable>& other)
      : view(other.data, {other.groups, other.rows, other.cols},
             {other.group_stride, other.row_stride, other.col_stride}) {}

  // clang-format off
  template <std::size_t Rank, std::size_t Strides = 3, std::enable_if_t<Rank != 3 || Strides != 3, int> = 0>
  SOFTNORM_MISTAKE(view(T*, const any_integer (&)[Rank], const any_integer (&)[Strides] = {0, 0, 0}), "a view has three dimensions: write {groups, rows, cols}, merging leading ones or adding 1s, or sn::along(p, shape, axis)");
  // clang-format on
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

template <class T, class Dimensions>
view<T> view_along(T* data, const Dimensions& dimensions, index axis) {
  index rank = 0;
  for ([[maybe_unused]] const auto& dimension : dimensions) ++rank;
  if (axis < -rank || axis >= rank) {
    fail("along", "axis is %lld, but the rank is %lld", printable(axis), printable(rank));
  }
  if (axis < 0) axis += rank;

  index before = 1;
  index length = 1;
  index after = 1;
  index position = 0;
  index room = (index{1} << 62U) - 1;
  for (const auto& dimension : dimensions) {
    const auto size = static_cast<index>(dimension);
    room /= at_least<index>(size, 1);
    if (size < 0 || room == 0) {
      fail("along", "dimension %lld is %lld, which is negative or overflows the size",
           printable(position), printable(size));
    }
    (position < axis ? before : position == axis ? length : after) *= size;
    ++position;
  }
  return {data, {before, after, length}, {length * after, 1, after}};
}

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// One row of `count` elements.
template <class T>
constexpr view<T> row(T* data, any_integer count) {
  return {data, {1, 1, count}};
}

/// A matrix whose rows start `row_stride` elements apart.
template <class T>
constexpr view<T> rows(T* data, any_integer count, any_integer cols, any_integer row_stride) {
  return {data, {1, count, cols}, {0, row_stride, 1}};
}

/// A dense matrix.
template <class T>
constexpr view<T> rows(T* data, any_integer count, any_integer cols) {
  return {data, {1, count, cols}};
}

/// One axis of a dense tensor; a negative one counts from the end. Earlier dimensions become
/// groups, and later ones rows.
template <class T, std::size_t Rank>
view<T> along(T* data, const any_integer (&dimensions)[Rank], any_integer axis) {
  return detail::view_along(data, dimensions, axis);
}

/// The same, for dimensions in a container.
template <class T, class Dimensions>
view<T> along(T* data, const Dimensions& dimensions, any_integer axis) {
  return detail::view_along(data, dimensions, axis);
}

/// An NCHW tensor for the channel norms, as samples x channels x positions.
template <class T>
constexpr view<T> channels_first(T* data, any_integer samples, any_integer channels,
                                 any_integer positions) {
  return {data, {samples, channels, positions}};
}

/// An NHWC tensor for the channel norms, also as samples x channels x positions.
template <class T>
constexpr view<T> channels_last(T* data, any_integer samples, any_integer channels,
                                any_integer positions) {
  return {data,
          {samples, channels, positions},
          {detail::wrapping_product(channels, positions), 1, channels}};
}

SOFTNORM_END
