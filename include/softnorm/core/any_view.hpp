// A view whose element type is known only at run time.
#pragma once

#include <softnorm/core/element.hpp>
#include <softnorm/core/view.hpp>

SOFTNORM_BEGIN_SHARED

/// An element type. `boolean` is `bool`.
// clang-format off
enum class dtype : std::uint8_t {
  f32 = 1, f64, f16, bf16, u8, u16, u32, u64, i8, i16, i32, i64, boolean, f8_e4m3, f8_e5m2
};
// clang-format on

static_assert(static_cast<int>(dtype::f8_e5m2) == static_cast<int>(detail::element::f8_e5m2),
              "a dtype has the number of its element");

/// Good wherever a `view` is. One made from a pointer to const is refused as an output.
struct any_view {
  const void* data = nullptr;
  dtype type = dtype::f32;
  bool writable = true;
  std::int64_t groups = 0, rows = 0, cols = 0;
  std::int64_t group_stride = 0, row_stride = 0, col_stride = 0;  ///< in elements

  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr any_view() {}  // NOLINT(modernize-use-equals-default)

  template <class Pointer, std::enable_if_t<std::is_convertible_v<Pointer, const void*>, int> = 0,
            class = detail::own_copy>
  SOFTNORM_METHOD constexpr any_view(Pointer pointer, dtype element_type, index_triple shape,
                                     index_triple strides)
      : data(pointer),
        type(element_type),
        writable(std::is_convertible_v<Pointer, void*>),
        groups(shape.group),
        rows(shape.row),
        cols(shape.col),
        group_stride(strides.group),
        row_stride(strides.row),
        col_stride(strides.col) {}

  template <class Pointer, std::enable_if_t<std::is_convertible_v<Pointer, const void*>, int> = 0,
            class = detail::own_copy>
  SOFTNORM_METHOD constexpr any_view(Pointer pointer, dtype element_type, index_triple shape)
      : any_view(pointer, element_type, shape,
                 {detail::wrapping_product(shape.row, shape.col), shape.col, 1}) {}

  template <class T, class = detail::own_copy>
  SOFTNORM_METHOD constexpr any_view(const view<T>& typed)
      : any_view(typed.data, static_cast<dtype>(detail::element_of<T>),
                 {typed.groups, typed.rows, typed.cols},
                 {typed.group_stride, typed.row_stride, typed.col_stride}) {
    static_assert(detail::has_dtype(detail::element_of<T>), "no softnorm::dtype names this type");
  }

  // clang-format off
  template <std::size_t Rank, std::size_t Strides = 3, std::enable_if_t<Rank != 3 || Strides != 3, int> = 0>
  SOFTNORM_MISTAKE(any_view(const void*, dtype, const any_integer (&)[Rank], const any_integer (&)[Strides] = {0, 0, 0}), "a view has three dimensions: write {groups, rows, cols}, merging leading ones or adding 1s");
  // clang-format on
};

SOFTNORM_END_SHARED
