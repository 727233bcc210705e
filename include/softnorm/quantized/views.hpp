// Views of 8-bit codes, which kernels take as x or y.
#pragma once

#include <softnorm/core/row_value.hpp>
#include <softnorm/quantized/decode.hpp>
#include <softnorm/quantized/encode.hpp>
#include <softnorm/quantized/scale_layout.hpp>

SOFTNORM_BEGIN_DETAIL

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

inline void check_q8_0_stride(const char* name, index bytes, index blocks) {
  if (blocks > 0 && (bytes / q8_0_bytes < blocks || bytes % 2 != 0)) {
    fail("q8_0", "%s must be even and hold %lld blocks of 34, but is %lld", name, printable(blocks),
         printable(bytes));
  }
}

// Only a view says how many rows it has. Any other array may be a list that was sized for more.
template <class Scales>
inline constexpr bool states_rows = std::is_same_v<Scales, any_view>;
template <class T>
inline constexpr bool states_rows<view<T>> = true;

inline coding given_coding(const tensor& codes, index zero_point, bool writable) {
  check_codes("quantized", codes.type, zero_point);
  coding coded{};
  coded.block = at_least<index>(codes.cols, 1);
  coded.zero_point = static_cast<int>(zero_point);
  coded.writable = writable;
  return coded;
}

inline coding computed_coding(const tensor& codes, const tensor& scales) {
  check_codes("auto_scaled", codes.type, 0);
  if (codes.type == element::u8)
    fail("auto_scaled",
         "the codes are uint8_t, which has no sign: use int8_t, or give a scale and a zero point");
  if (scales.type != element::f32)
    fail("auto_scaled", "the scales are %s, but must be float", name_of(scales.type));
  coding coded{};
  coded.computes_scales = coded.writable = true;
  return coded;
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
/// `scale` is a number, a list with one for each row, or a view of rows x blocks, where the blocks
/// divide the row evenly.
template <class Codes, class Scale>
quantized_view quantized(Codes&& codes, Scale&& scale, any_integer zero_point = 0) {
  using namespace detail;
  const operand_view array = static_cast<Codes&&>(codes);
  coding coded = given_coding(array, zero_point, is_writable<Codes>(codes));
  if constexpr (std::is_convertible_v<Scale, any_real>) {
    coded.scale = any_real(scale);
  } else {
    lay_out_even_blocks(coded, array, operand_view(static_cast<Scale&&>(scale)),
                        states_rows<bare<Scale>>);
  }
  return view_of_codes<Codes>(array, element::quantized, coded);
}

/// The same with a scale for each `block` columns, of which a row's last may have fewer. `scales`
/// is a view of rows x blocks, or a list of them all, row after row.
template <class Codes>
quantized_view quantized(Codes&& codes, const operand_view& scales, any_integer zero_point,
                         any_integer block) {
  using namespace detail;
  const operand_view array = static_cast<Codes&&>(codes);
  coding coded = given_coding(array, zero_point, is_writable<Codes>(codes));
  lay_out_blocks_of(coded, array, scales, block);
  return view_of_codes<Codes>(array, element::quantized, coded);
}

/// An output that also writes `scales`, which are `float`s, shaped as those of `quantized` are: a
/// block's largest magnitude, apart from -inf, over 127, 448 or 57344. As an input it reads them.
template <class Codes, class Scales>
quantized_view auto_scaled(Codes&& codes, Scales&& scales) {
  using namespace detail;
  const output_view array = static_cast<Codes&&>(codes);
  const output_view written = static_cast<Scales&&>(scales);
  coding coded = computed_coding(array, written);
  lay_out_even_blocks(coded, array, written, states_rows<bare<Scales>>);
  return view_of_codes<Codes>(array, element::quantized, coded);
}

/// The same with a scale for each `block` columns, of which a row's last may have fewer.
template <class Codes>
quantized_view auto_scaled(Codes&& codes, const output_view& scales, any_integer block) {
  using namespace detail;
  const output_view array = static_cast<Codes&&>(codes);
  coding coded = computed_coding(array, scales);
  lay_out_blocks_of(coded, array, scales, block);
  return view_of_codes<Codes>(array, element::quantized, coded);
}

/// Groups x rows x cols in ggml's Q8_0 blocks, each an `f16` scale and 32 `int8_t` codes. The
/// pointer may be of any type. `cols` is a multiple of 32. The strides are even numbers of bytes,
/// and either may be the larger.
template <class Block>
quantized_view q8_0(Block* blocks, index_triple shape, any_integer group_bytes,
                    any_integer row_bytes) {
  using namespace detail;
  if (shape.col < 0 || shape.col % q8_0_values != 0)
    fail("q8_0", "cols must be a multiple of 32, but is %lld", printable(shape.col));
  const detail::index count = shape.col / q8_0_values;
  if (shape.group > 1 && shape.row > 0) check_q8_0_stride("group_bytes", group_bytes, count);
  if (shape.row > 1 && shape.group > 0) check_q8_0_stride("row_bytes", row_bytes, count);
  coding coded{};
  coded.scales = {blocks, element::f16,
                  view<char>(nullptr, {shape.group, shape.row, count},
                             {group_bytes / 2, row_bytes / 2, q8_0_bytes / 2})};
  coded.block = q8_0_values;
  coded.computes_scales = true;
  coded.writable = !std::is_const_v<Block>;
  const tensor codes(blocks, element::i8, view<char>(nullptr, shape, {group_bytes, row_bytes, 1}));
  return view_of_codes<Block*>(codes, element::q8_0, coded);
}

/// The same with no gaps.
template <class Block>
quantized_view q8_0(Block* blocks, index_triple shape) {
  using namespace detail;
  const detail::index row_bytes = wrapping_product(shape.col / q8_0_values, q8_0_bytes);
  return softnorm::q8_0(blocks, shape, wrapping_product(shape.row, row_bytes), row_bytes);
}

/// One group, whose rows start `row_bytes` apart.
template <class Block>
quantized_view q8_0(Block* blocks, any_integer rows, any_integer cols, any_integer row_bytes) {
  return softnorm::q8_0(blocks, {1, rows, cols}, 0, row_bytes);
}

/// One group with no gaps.
template <class Block>
quantized_view q8_0(Block* blocks, any_integer rows, any_integer cols) {
  return softnorm::q8_0(blocks, {1, rows, cols});
}

SOFTNORM_END
