// Writes an 8-bit view, and its scales if they are computed.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/quantized/q8_0.hpp>

SOFTNORM_BEGIN_DETAIL

// Values wait on the stack until their scale is known. A longer block is made twice.
template <class T, class Code>
class encoder {
 public:
  encoder(const Code& code, const array_argument& view, const value_maker& maker)
      : code_(code), view_(view), maker_(maker) {}

  // Each part has blocks of one size, so a row's short last block is in a part of its own.
  void write(const tile_part& rows) {
    const index block = view_.coded.block;
    const index in_whole_blocks = view_.cols / block * block;
    const auto height = at_least<index>(capacity / view_.cols, 1);
    const index width = at_least<index>(capacity / block, 1) * block;
    tile_part part = rows;
    for (; part.first_row < rows.last_row; part.first_row += height) {
      part.last_row = at_most(rows.last_row, part.first_row + height);
      for (part.begin = 0; part.begin < view_.cols; part.begin = part.end) {
        const bool is_short = part.begin == in_whole_blocks;
        part.end = is_short ? view_.cols : at_most(in_whole_blocks, part.begin + width);
        part.end - part.begin > capacity ? write_long_block(part) : write_blocks(part);
      }
    }
  }

 private:
  static constexpr index capacity = scratch_size<T>;

  bool computes() const { return view_.coded.computes_scales; }

  // Rows that share their scale and have no gaps, so that only the last ends in a partial register.
  bool is_one_block(const tile_part& part) const {
    return !view_.coded.scales.present() && view_.col_stride == 1 &&
           row_stride_in(view_, part) == view_.cols;
  }

  // A register's worth of blocks find their scales together.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_blocks(const tile_part& part) {
    maker_.make(maker_.context, part, room_.values);
    block_cursor block(view_, part);
    const index all = (part.last_row - part.first_row) * (part.end - part.begin);
    const index size = is_one_block(part) ? all : at_most(block.size(), part.end - part.begin);
    for (index done = 0, count = all / size; done < count; done += vec<T>::size)
      write_some(room_.values + done * size, at_most(count - done, vec<T>::size), size, block);
  }

  SOFTNORM_INLINE void write_some(T* values, index count, index size, block_cursor& block) const {
    if constexpr (std::is_same_v<Code, integer_code<T>>) {
      if (view_.type == element::q8_0) {
        if (count == vec<T>::size && try_q8_0_blocks(values, block)) return;
        return write_q8_0_blocks(code_, values, count, block);
      }
    }
    const block_scales<T> scales =
        computes() ? computed_scales(reach_of(values, count, size), Code::largest_code)
                   : given_scales<T>(block, count);
    for (index nth = 0; nth < count; ++nth, block.advance()) {
      write_codes(values + nth * size, size, scales, nth, block.codes());
      if (computes()) store_unaligned(block.scale_address(), scales.values.lane(nth));
    }
  }

  SOFTNORM_NOINLINE void write_long_block(const tile_part& whole) {
    const auto each_piece = [&](const auto& visit) {
      tile_part piece = whole;
      for (; piece.begin < whole.end; piece.begin = piece.end) {
        piece.end = at_most(whole.end, piece.begin + capacity);
        maker_.make(maker_.context, piece, room_.values);
        visit(piece.begin - whole.begin, piece.end - piece.begin);
      }
    };
    const block_cursor block(view_, whole);
    block_reach<T> reach{T{0}, T{0}};
    if (computes())
      each_piece(
          [&](index /*offset*/, index count) { reach.merge(reach_of(room_.values, 1, count)); });
    const block_scales<T> scales =
        computes() ? computed_scales(reach, Code::largest_code) : given_scales<T>(block, 1);
    each_piece([&](index offset, index count) {
      write_codes(room_.values, count, scales, 0, block.codes().from(offset));
    });
    // Last, since it may be the input's too.
    if (computes()) store_unaligned(block.scale_address(), scales.values.front());
  }

  SOFTNORM_INLINE void write_codes(T* values, index count, const block_scales<T>& scales, index nth,
                                   const line& to) const {
    const bool is_usual = has_row(scales.usual, nth);
    T scale = scales.values.lane(nth);
    if (SOFTNORM_UNLIKELY(!is_usual)) {
      if (!computes()) keep_finite<Code>(values, count, scale);
      if (scale == 0) {
        fill_array(values, count, T{0});
        scale = 1;
      }
    }
    Code code = code_;
    code.clamps = !is_usual || !computes();
    encode_run(code, values, count, scale, to);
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
