// Writes an 8-bit view, and its scales if they are computed.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/engine/direct.hpp>
#include <softnorm/quantized/blocks.hpp>
#include <softnorm/quantized/codes.hpp>

SOFTNORM_BEGIN_DETAIL

// The largest magnitude in each of `count` adjacent blocks, a lane for each. NaN if a value is.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN vec<T> largest_magnitudes(T* values, index count, index size) {
  direct_tile<T> blocks{{}, count, size, {values, size}, {}};
  return fold<maximum<T>>([](const auto& v) { return abs(v); }, direct_source<T>(blocks, blocks.x));
}

// For a scale whose reciprocal is not normal.
template <class T>
SOFTNORM_NOINLINE void divide_in_place(T* values, index count, T scale) {
  if (scale == 0) return fill_array(values, count, T{0});
  run_loop<T, false>({0, count}, [scale, row = plain_row_codec<T>(values)](auto step) {
    row.store(step, row.load(step) / scale);
  });
}

// Values wait on the stack until their scale is known. A longer block is made twice.
template <class T, class Code>
class encoder {
 public:
  encoder(const Code& code, const array_argument& view, const value_maker& maker)
      : code_(code), view_(view), maker_(maker) {}

  void write(const tile_part& rows) {
    const index size = view_.cols / blocks_in_row(view_);
    const index height = greater<index>(capacity / view_.cols, 1);
    const index width = size > capacity ? size : lesser(view_.cols, capacity / size * size);
    tile_part part = rows;
    for (; part.first_row < rows.last_row; part.first_row += height) {
      part.last_row = lesser(rows.last_row, part.first_row + height);
      for (part.begin = 0; part.begin < view_.cols; part.begin += width) {
        part.end = lesser(view_.cols, part.begin + width);
        size > capacity ? write_long_block(part) : write_blocks(part);
      }
    }
  }

 private:
  static constexpr index capacity = scratch_size<T>;

  bool computes() const { return view_.coded.computes_scales; }

  // A register's worth of blocks share one division.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_blocks(const tile_part& part) {
    maker_.make(maker_.context, part, room_.values);
    block_cursor block(view_, part);
    const index size = block.size();
    T* values = room_.values;
    for (index left = (part.last_row - part.first_row) * (part.end - part.begin) / size; left > 0;
         left -= vec<T>::size) {
      const index count = lesser(left, vec<T>::size);
      const block_scales scales(computes()
                                    ? largest_magnitudes(values, count, size) / Code::largest_code
                                    : given_scales(block, count));
      for (index nth = 0; nth < count; ++nth, values += size, block.advance()) {
        write_codes(values, size, scales, nth, block.codes());
        write_scale(scales, nth, block);
      }
    }
  }

  SOFTNORM_NOINLINE void write_long_block(const tile_part& whole) {
    const auto each_piece = [&](const auto& visit) {
      tile_part piece = whole;
      for (; piece.begin < whole.end; piece.begin = piece.end) {
        piece.end = lesser(whole.end, piece.begin + capacity);
        maker_.make(maker_.context, piece, room_.values);
        visit(piece.begin - whole.begin, piece.end - piece.begin);
      }
    };
    const block_cursor block(view_, whole);
    vec<T> largest = T{0};
    if (computes()) {
      each_piece([&](index /*offset*/, index count) {
        largest = maximum<T>::merge(largest, largest_magnitudes(room_.values, 1, count));
      });
    }
    const block_scales scales(computes() ? largest / Code::largest_code : block.scale());
    each_piece([&](index offset, index count) {
      write_codes(room_.values, count, scales, 0, block.codes().from(offset));
    });
    write_scale(scales, 0, block);  // last, since it may be the input's too
  }

  struct block_scales {
    vec<T> values;
    vec<T> reciprocals;
    row_set usual;
    f16 halves[vec<T>::size];

    SOFTNORM_INLINE explicit block_scales(vec<T> scales)
        : values(scales),
          reciprocals(T{1} / scales),
          usual(((scales >= smallest_normal<T>)&(reciprocals >= smallest_normal<T>)).bits()) {
      store_as(f16{}, halves, scales);
    }
  };

  static SOFTNORM_INLINE vec<T> given_scales(block_cursor block, index count) {
    vec<T> scales = block.scale();
    for (index nth = 1; nth < count; ++nth) {
      block.advance();
      scales.set_lane(nth, block.scale());
    }
    return scales;
  }

  SOFTNORM_INLINE void write_codes(T* values, index count, const block_scales& scales, index nth,
                                   const line& to) const {
    const bool is_usual = has_row(scales.usual, nth);
    if (SOFTNORM_UNLIKELY(!is_usual)) divide_in_place(values, count, scales.values.lane(nth));
    Code code = code_;
    code.clamps = !is_usual || !computes();
    encode_run(code, values, count, is_usual ? scales.reciprocals.lane(nth) : 1, to);
  }

  SOFTNORM_INLINE void write_scale(const block_scales& scales, index nth,
                                   const block_cursor& block) const {
    if (view_.type == element::q8_0)
      return store_unaligned(block.scale_address(), scales.halves[nth]);
    if (computes()) store_unaligned(block.scale_address(), scales.values.lane(nth));
  }

  Code code_;
  const array_argument& view_;
  const value_maker& maker_;
  buffer<T, capacity> room_;
};

struct encode_kernel {
  static constexpr const char* name = "encode";

  template <class T>
  static void run(const array_argument& view, const tile_part& rows, const value_maker& values) {
    if (view.cols == 0) return;
    with_code<float_for<T>>(view.coded, [&](auto code) SOFTNORM_NOINLINE {
      encoder<float_for<T>, decltype(code)>(code, view, values).write(rows);
    });
  }
};

SOFTNORM_END

SOFTNORM_EXPORT(encode_kernel)
