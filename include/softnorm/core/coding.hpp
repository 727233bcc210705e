// What an 8-bit view carries beside its codes. It brings its own codec, so a program without one
// compiles none of that. It may have been made in a file with other flags, so nothing here depends
// on the size of a register.
#pragma once

#include <softnorm/core/tensor.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {

struct array_argument;

// Some rows of a tile, from `first_row` up to `last_row`, and a run of their columns. The tile's
// row i is the view's group + i group_step and row + i row_step.
struct tile_part {
  index group, row, group_step, row_step;
  index first_row, last_row;
  index begin, end;
};

// Puts a part's values in `to`, row after row without a gap.
struct value_maker {
  void (*make)(const void* context, const tile_part& part, float* to);
  const void* context;
};

struct coding {
  tensor scales;  // groups x rows x blocks, or absent for `scale`
  double scale;
  index block;  // how many columns share a scale, from 1 to all. A row's last block may be short
  // Rows of `to` are `pitch` values apart.
  void (*decode)(const array_argument& view, const tile_part& part, float* to, index pitch);
  // Writes whole rows. It asks for each value before it writes that code, and may ask twice.
  void (*encode)(const array_argument& view, const tile_part& rows, const value_maker& values);
  int zero_point;
  element code_type;
  bool computes_scales;  // as an output
  bool writable;
};

// An array that may be an 8-bit view.
struct array_argument : tensor {
  union {
    char uncoded = 0;
    coding coded;
  };

  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr array_argument() {}  // NOLINT(modernize-use-equals-default)
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit array_argument(const tensor& plain) : tensor(plain) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD array_argument(const tensor& codes, const coding& how)
      : tensor(codes), coded(how) {}
};

}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_SHARED

/// Made by `quantized`, `auto_scaled` or `q8_0`. It refers to the codes and to an array of scales.
struct quantized_view : detail::array_argument {
  template <class = detail::own_copy>
  SOFTNORM_METHOD quantized_view(const tensor& codes, const detail::coding& how)
      : array_argument(codes, how) {}
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

inline constexpr index q8_0_values = 32;
inline constexpr index q8_0_bytes = 34;

// Only for a kernel's own argument, and not for a copy of its tensor.
SOFTNORM_INLINE const array_argument& as_argument(const tensor& array) {
  SOFTNORM_ASSERT(is_quantized(array.type));
  return static_cast<const array_argument&>(array);
}

// For a tensor that may have lost its coding, as an `operand_view` has.
SOFTNORM_INLINE const tensor& without_coding(const tensor& array) {
  if (is_quantized(array.type))
    fail("operand_view", "it cannot hold %s: use input_view", name_of(array.type));
  return array;
}

SOFTNORM_END
