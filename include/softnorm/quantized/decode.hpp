// Reads an 8-bit view.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/quantized/blocks.hpp>
#include <softnorm/quantized/codes.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T, class Code>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void decode_part(const Code code, const array_argument& view,
                                                    const tile_part& part, T* to, index pitch) {
  block_cursor block(view, part);
  for (index row = part.first_row; row < part.last_row; ++row) {
    T* values = to + (row - part.first_row) * pitch;
    for (index begin = part.begin, end = 0; begin < part.end; begin = end, block.advance()) {
      end = at_most(part.end, block.first_column() + block.size());
      decode_run(code, block.codes().from(begin - block.first_column()), end - begin, block.scale(),
                 values + (begin - part.begin));
    }
  }
}

// With one scale the cursor need not advance, which saves 5% of a softmax over 200 columns.
template <class T, class Code>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void decode_one_scale(const Code code,
                                                         const array_argument& view,
                                                         const tile_part& part, T* to,
                                                         index pitch) {
  const block_cursor first(view, part);
  const T scale = first.scale();
  const line codes = first.codes().from(part.begin);
  const index stride = row_stride_in(view, part);
  const index count = part.end - part.begin;
  for (index row = 0, height = part.last_row - part.first_row; row < height; ++row)
    decode_run(code, {codes.data + row * stride, codes.stride, codes.type}, count, scale,
               to + row * pitch);
}

// Whole blocks of Q8_0 are too short for the cursor, with which they take three times as long.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void decode_q8_0(const array_argument& view,
                                                    const tile_part& part, T* to, index pitch) {
  const integer_code<T> code(view.coded);
  const char* first = block_cursor(view, part).scale_address();
  const index stride = row_stride_in(view, part);
  const index count = part.end - part.begin;
  for (index row = 0, height = part.last_row - part.first_row; row < height; ++row) {
    const char* block = first + row * stride;
    for (index col = 0; col < count; col += q8_0_values, block += q8_0_bytes) {
      vec<T> scale;  // and then some codes, read as halves
      load_as(f16{}, block, scale);
      decode_adjacent(code, block + (q8_0_bytes - q8_0_values), q8_0_values, scale.front(),
                      to + row * pitch + col);
    }
  }
}

struct decode_kernel {
  static constexpr const char* name = "decode";

  template <class T>
  static void run(const array_argument& view, const tile_part& part, float* to, index pitch) {
    if (part.begin == part.end) return;
    if (view.type == element::q8_0 && (part.begin | part.end) % q8_0_values == 0)
      return decode_q8_0<float_for<T>>(view, part, to, pitch);
    with_code<float_for<T>>(view.coded, [&](const auto& code) {
      view.coded.scales.present() ? decode_part<float_for<T>>(code, view, part, to, pitch)
                                  : decode_one_scale<float_for<T>>(code, view, part, to, pitch);
    });
  }
};

SOFTNORM_END

SOFTNORM_EXPORT(decode_kernel)
