// Views of 8-bit codes, which kernels take as x or y.
#pragma once

#include <softnorm/core/row_value.hpp>
#include <softnorm/quantized/decode.hpp>
#include <softnorm/quantized/encode.hpp>

SOFTNORM_BEGIN_DETAIL

template <class Array>
SOFTNORM_INLINE bool is_writable([[maybe_unused]] const bare<Array>& array) {
  if constexpr (std::is_same_v<bare<Array>, any_view>) {
    return array.writable;
  } else {
    return std::is_convertible_v<Array, output_view>;
  }
}

// The scales as groups x rows x blocks. Those that are only read may broadcast.
inline tensor scales_for(const char* name, const tensor& codes, tensor scales, bool broadcasts) {
  const index row_count = wrapping_product(codes.groups, codes.rows);
  const bool is_one_row = scales.groups == 1 && scales.rows == 1 && row_count != 1;
  const tensor given = scales;
  if (is_one_row && scales.cols == row_count) {
    scales.rows = row_count;
    scales.row_stride = scales.col_stride;
    scales.cols = 1;
    scales.col_stride = 0;
  }
  if (scales.groups == 1 && scales.rows == row_count) {
    scales.groups = codes.groups;
    scales.rows = codes.rows;
    scales.group_stride = codes.groups > 1 ? wrapping_product(codes.rows, scales.row_stride) : 0;
    if (codes.rows == 1) scales.row_stride = 0;
  }
  // One row of several could be meant for every row, or be all the rows' in turn.
  const auto fits = [&](index size, index wanted) {
    return size == wanted || (size == 1 && broadcasts && !(is_one_row && scales.cols > 1));
  };
  if (!fits(scales.groups, codes.groups) || !fits(scales.rows, codes.rows) ||
      (codes.cols > 0 && (scales.cols < 1 || codes.cols % scales.cols != 0))) {
    fail(name,
         "the scales are %lld x %lld x %lld, but must be %lld x %lld x blocks, where the blocks "
         "divide the %lld columns; to share one row of them, give it a row stride of 0",
         printable(given.groups), printable(given.rows), printable(given.cols),
         printable(codes.groups), printable(codes.rows), printable(codes.cols));
  }
  return scales;
}

inline void check_codes(const char* name, element type, index zero_point) {
  if (type != element::i8 && type != element::u8 && type != element::f8_e4m3 &&
      type != element::f8_e5m2)
    fail(name, "the codes are %s, but must be int8_t, uint8_t, f8_e4m3 or f8_e5m2", name_of(type));
  const index lowest = type == element::i8 ? -128 : 0;
  const index highest = is_integer(type) ? lowest + 255 : 0;
  if (zero_point < lowest || zero_point > highest) {
    fail(name, "zero_point must be from %lld to %lld for %s, but is %lld", printable(lowest),
         printable(highest), name_of(type), printable(zero_point));
  }
}

// A template, so that only a file that makes a view compiles its codec.
template <class Codes>
quantized_view view_of_codes(tensor codes, element layout, coding coded) {
  coded.decode = entry_point<decode_kernel, float_for<Codes>>();
  coded.encode = entry_point<encode_kernel, float_for<Codes>>();
  coded.code_type = codes.type;
  codes.type = layout;
  return {codes, coded};
}

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Values that are scale x (code - zero_point), for codes of `int8_t`, `uint8_t` or an 8-bit float.
/// `scale` is a number, or an array of rows x blocks, where the blocks divide the row evenly.
template <class Codes, class Scale>
quantized_view quantized(Codes&& codes, Scale&& scale, any_integer zero_point = 0) {
  const operand_view array = static_cast<Codes&&>(codes);
  detail::check_codes("quantized", array.type, zero_point);
  detail::coding coded{};
  coded.zero_point = static_cast<int>(zero_point);
  coded.writable = detail::is_writable<Codes>(codes);
  if constexpr (std::is_convertible_v<Scale, any_real>) {
    coded.scale = any_real(scale);
  } else {
    coded.scales =
        detail::scales_for("quantized", array, operand_view(static_cast<Scale&&>(scale)), true);
  }
  return detail::view_of_codes<Codes>(array, detail::element::quantized, coded);
}

/// An output that also writes `scales`, which are `float`s of rows x blocks: a block's largest
/// magnitude over 127, 448 or 57344. As an input it reads them.
template <class Codes>
quantized_view auto_scaled(Codes&& codes, const output_view& scales) {
  const output_view array = static_cast<Codes&&>(codes);
  detail::check_codes("auto_scaled", array.type, 0);
  if (array.type == detail::element::u8)
    detail::fail(
        "auto_scaled",
        "the codes are uint8_t, which has no sign: use int8_t, or give a scale and a zero point");
  if (scales.type != detail::element::f32)
    detail::fail("auto_scaled", "the scales are %s, but must be float",
                 detail::name_of(scales.type));
  detail::coding coded{};
  coded.scales = detail::scales_for("auto_scaled", array, scales, false);
  coded.computes_scales = coded.writable = true;
  return detail::view_of_codes<Codes>(array, detail::element::quantized, coded);
}

/// Rows of ggml's Q8_0 blocks, each an `f16` scale and 32 `int8_t` codes, that start `row_bytes`
/// apart. The pointer may be of any type. `cols` is a multiple of 32, and `row_bytes` is even.
template <class Block>
quantized_view q8_0(Block* blocks, any_integer rows, any_integer cols, any_integer row_bytes) {
  using namespace detail;
  if (cols < 0 || cols % q8_0_values != 0)
    fail("q8_0", "cols must be a multiple of 32, but is %lld", printable(cols));
  const detail::index count = cols / q8_0_values;
  if (rows > 1 && (row_bytes / q8_0_bytes < count || row_bytes % 2 != 0))
    fail("q8_0", "row_bytes must be even and hold %lld blocks of 34, but is %lld", printable(count),
         printable(row_bytes));
  coding coded{};
  coded.scales = {blocks, element::f16,
                  view<char>(nullptr, {1, rows, count}, {0, row_bytes / 2, q8_0_bytes / 2})};
  coded.computes_scales = true;
  coded.writable = !std::is_const_v<Block>;
  const tensor codes(blocks, element::i8, view<char>(nullptr, {1, rows, cols}, {0, row_bytes, 1}));
  return view_of_codes<Block*>(codes, element::q8_0, coded);
}

/// Rows of ggml's Q8_0 blocks, each an `f16` scale and 32 `int8_t` codes, with no gap between the
/// rows. `cols` is a multiple of 32.
template <class Block>
quantized_view q8_0(Block* blocks, any_integer rows, any_integer cols) {
  return softnorm::q8_0(blocks, rows, cols,
                        detail::wrapping_product(cols / detail::q8_0_values, detail::q8_0_bytes));
}

SOFTNORM_END
