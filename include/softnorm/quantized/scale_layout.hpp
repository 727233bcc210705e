// Matches the array of an 8-bit view's scales to its rows and blocks.
#pragma once

#include <softnorm/core/coding.hpp>

SOFTNORM_BEGIN_DETAIL

SOFTNORM_INLINE const char* maker_of(const coding& coded) {
  return coded.computes_scales ? "auto_scaled" : "quantized";
}

// Sets the scales, as groups x rows x blocks. False if `scales` is not that, nor the same with the
// groups' rows or all the rows' blocks end to end. Those that are only read may broadcast.
inline bool lay_out_scales(coding& coded, const tensor& codes, tensor scales, index blocks) {
  const index row_count = wrapping_product(codes.groups, codes.rows);
  const bool is_list = scales.groups == 1 && scales.rows == 1 && row_count != 1;
  // It would be unclear whether a list of several is for every row, or has all the rows' in turn.
  // But where each group has one row, one group of scales looks like a list.
  const bool is_unclear = is_list && scales.cols > 1 && codes.rows != 1;
  const bool broadcasts = !coded.computes_scales && !is_unclear;
  if (is_list && scales.cols == wrapping_product(row_count, blocks)) {
    scales.rows = row_count;
    scales.row_stride = wrapping_product(blocks, scales.col_stride);
    scales.cols = blocks;
    if (blocks == 1) scales.col_stride = 0;
  }
  if (scales.groups == 1 && scales.rows == row_count) {
    scales.groups = codes.groups;
    scales.rows = codes.rows;
    scales.group_stride = codes.groups > 1 ? wrapping_product(codes.rows, scales.row_stride) : 0;
    if (codes.rows == 1) scales.row_stride = 0;
  }
  coded.scales = scales;
  const auto fits = [&](index size, index wanted) {
    return size == wanted || (size == 1 && broadcasts);
  };
  return fits(scales.groups, codes.groups) && fits(scales.rows, codes.rows) &&
         (scales.cols == blocks || codes.cols <= 0);
}

inline void lay_out_blocks_of(coding& coded, const tensor& codes, const tensor& scales,
                              index block) {
  if (block < 1) fail(maker_of(coded), "block must be at least 1, but is %lld", printable(block));
  const index blocks = codes.cols > 0 ? (codes.cols - 1) / block + 1 : 0;
  coded.block = at_most(block, at_least<index>(codes.cols, 1));
  if (!scales.present()) fail(maker_of(coded), "scales is absent");
  if (lay_out_scales(coded, codes, scales, blocks)) return;
  fail(maker_of(coded),
       "the scales are %lld x %lld x %lld, but must be %lld x %lld x %lld for blocks of %lld; to "
       "share one row of them, give it a row stride of 0",
       printable(scales.groups), printable(scales.rows), printable(scales.cols),
       printable(codes.groups), printable(codes.rows), printable(blocks), printable(block));
}

// Without a stated size, a row has several blocks only if the scales are a view with a row of them.
inline void lay_out_even_blocks(coding& coded, const tensor& codes, const tensor& scales,
                                bool is_view) {
  const bool has_rows =
      scales.groups != 1 || scales.rows != 1 || (is_view && codes.groups == 1 && codes.rows == 1);
  const index blocks = has_rows ? at_least<index>(scales.cols, 1) : 1;
  coded.block = at_least<index>(codes.cols / blocks, 1);
  if (codes.cols % blocks == 0 && lay_out_scales(coded, codes, scales, blocks)) return;
  fail(maker_of(coded),
       "the scales are %lld x %lld x %lld, but must be one a row, or a view of %lld x %lld x "
       "blocks, where the blocks divide the %lld columns; or state the block size. To share one "
       "row of them, give it a row stride of 0",
       printable(scales.groups), printable(scales.rows), printable(scales.cols),
       printable(codes.groups), printable(codes.rows), printable(codes.cols));
}

SOFTNORM_END
