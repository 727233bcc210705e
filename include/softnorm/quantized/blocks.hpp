// Walks through the blocks of an 8-bit view: the runs of a row that share a scale.
#pragma once

#include <softnorm/core/coding.hpp>

SOFTNORM_BEGIN_DETAIL

// From a row of a part to the next, in codes.
SOFTNORM_INLINE index row_stride_in(const array_argument& view, const tile_part& part) {
  return part.group_step * view.group_stride + part.row_step * view.row_stride;
}

class block_cursor {
 public:
  // At the block of a part's first row that has its first column.
  SOFTNORM_INLINE block_cursor(const array_argument& view, const tile_part& part)
      : view_(view),
        part_(part),
        size_(view.coded.block),
        apart_(view.type == element::q8_0 ? q8_0_bytes : size_ * view.col_stride),
        first_block_(part.begin < size_ ? 0 : part.begin / size_) {
    start_row(part.first_row);
  }

  SOFTNORM_INLINE index size() const { return size_; }
  SOFTNORM_INLINE index first_column() const { return block_ * size_; }
  SOFTNORM_INLINE line codes() const {
    return {codes_ + block_ * apart_, view_.col_stride, element::u8};
  }

  SOFTNORM_INLINE float scale() const {
    if (scales_.type == element::none) return static_cast<float>(view_.coded.scale);
    if (scales_.type == element::f16)
      return widen_f16(load_unaligned<std::uint16_t>(scale_address()));
    return scales_.get_as<float>(block_);
  }
  SOFTNORM_INLINE char* scale_address() const { return scales_.data + block_ * scale_bytes_; }

  // After the part's last block in a row comes its first in the next.
  SOFTNORM_INLINE void advance() {
    if (++block_ * size_ >= part_.end && row_ + 1 < part_.last_row) start_row(row_ + 1);
  }

 private:
  SOFTNORM_INLINE void start_row(index row) {
    const place at{part_.group + row * part_.group_step, part_.row + row * part_.row_step};
    row_ = row;
    block_ = first_block_;
    codes_ = line_of(view_, at).data + (view_.type == element::q8_0 ? q8_0_bytes - q8_0_values : 0);
    scales_ = line_of(view_.coded.scales, at);
    scale_bytes_ = scales_.stride * size_of(scales_.type);
  }

  const array_argument& view_;
  const tile_part& part_;
  index size_;
  index apart_;  // in bytes
  index first_block_;
  index row_;
  index block_;
  char* codes_;  // of the row
  line scales_;
  index scale_bytes_;
};

SOFTNORM_END
