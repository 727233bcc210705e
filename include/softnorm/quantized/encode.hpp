// Writes an 8-bit view, and its scales if they are computed.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/quantized/blocks.hpp>
#include <softnorm/quantized/codes.hpp>
#include <softnorm/quantized/magnitudes.hpp>

SOFTNORM_BEGIN_DETAIL

// The codes of two Q8_0 blocks, whose values the factors bring within them.
template <class T>
SOFTNORM_INLINE void encode_two_q8_0(const T* values, pair<T> factors, pair<char*> codes) {
  constexpr index width = vec<T>::size;
  const auto codes_at = [&](index col) SOFTNORM_LAMBDA {
    return nearest_integers(vec<T>::load(values + col) *
                            (col < q8_0_values ? factors.first : factors.second));
  };
  unroll<2 * q8_0_values / (4 * width)>([&](index step) SOFTNORM_LAMBDA {
    const index at = 4 * width * step;
    const auto bytes = pack_bytes(codes_at(at), codes_at(at + width), codes_at(at + 2 * width),
                                  codes_at(at + 3 * width));
    if constexpr (4 * width > q8_0_values) {
      store_halves(codes.first, codes.second, bytes);
    } else {
      bytes.store_bytes((at < q8_0_values ? codes.first : codes.second) + at % q8_0_values);
    }
  });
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
    const auto height = greater<index>(capacity / view_.cols, 1);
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

  // Rows that share their scale and have no gaps, so that only the last ends in a partial register.
  bool is_one_block(const tile_part& part) const {
    return !view_.coded.scales.present() && view_.col_stride == 1 &&
           row_stride_in(view_, part) == view_.cols;
  }

  // A register's worth of blocks share one division.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_blocks(const tile_part& part) {
    maker_.make(maker_.context, part, room_.values);
    block_cursor block(view_, part);
    const index all = (part.last_row - part.first_row) * (part.end - part.begin);
    const index size = is_one_block(part) ? all : block.size();
    T* values = room_.values;
    for (index left = all / size; left > 0; left -= vec<T>::size) {
      const index count = lesser(left, vec<T>::size);
      if (view_.type == element::q8_0 && count == vec<T>::size && try_q8_0(values, block)) {
        values += count * size;
        continue;
      }
      const block_scales scales(computes()
                                    ? largest_magnitudes(values, count, size) / Code::largest_code
                                    : given_scales(block, count));
      for (index nth = 0; nth < count; ++nth, values += size, block.advance()) {
        write_codes(values, size, scales, nth, block.codes());
        write_scale(scales, nth, block);
      }
    }
  }

  // Short blocks would spend most of their time on loops and tests. False if a scale is unusual.
  static SOFTNORM_INLINE bool try_q8_0(const T* values, block_cursor& block) {
    if constexpr (!std::is_same_v<Code, integer_code<T>>) return false;
    const block_scales scales(largest_in_q8_0(values) / Code::largest_code);
    if (scales.usual != row_bit(vec<T>::size) - 1) return false;
    const auto next_codes = [&](index nth) SOFTNORM_LAMBDA {
      char* const start = block.scale_address();
      store_unaligned(start, scales.halves[nth]);
      block.advance();
      return start + sizeof(f16);
    };
    unroll<vec<T>::size / 2>([&](index step) SOFTNORM_LAMBDA {
      const index nth = 2 * step;
      encode_two_q8_0<T>(values + nth * q8_0_values,
                         {scales.reciprocals.lane(nth), scales.reciprocals.lane(nth + 1)},
                         {next_codes(nth), next_codes(nth + 1)});
    });
    return true;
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
        largest = largest_magnitude<T>::merge(largest, largest_magnitudes(room_.values, 1, count));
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
