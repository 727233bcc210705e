// The C interface's 8-bit arrays. Only a program that makes one links this, and with it the codecs.
#include <softnorm/c/library.hpp>
#include <softnorm/quantized/views.hpp>

namespace softnorm::detail::c {
namespace {

// As a view, since an array of the C interface always says how many rows it has.
any_view scales_of(const char* kernel, const softnorm_array& codes) {
  const softnorm_array& scales = target_of(kernel, "scales", codes.scales);
  if (scales.codec != nullptr) fail(kernel, "scales must be a plain array");
  const output_view plain = plain_array(kernel, "scales", scales);
  if (!plain.present()) fail(kernel, "scales is absent");
  return {plain.data,
          static_cast<dtype>(plain.type),
          {plain.groups, plain.rows, plain.cols},
          {plain.group_stride, plain.row_stride, plain.col_stride}};
}

// An array that has `scales` keeps the size of its blocks in `scale`.
index block_of(const char* kernel, const char* name, const softnorm_array& codes) {
  if (!(codes.scale >= 1))
    fail(kernel, "the block of %s must be at least 1, but is %.0f", name, codes.scale);
  return static_cast<index>(at_most(codes.scale, 0x1p62));
}

output_view with_one_scale(const char* kernel, const char* name, const softnorm_array& codes) {
  return quantized(plain_array(kernel, name, codes), codes.scale, codes.zero_point);
}

output_view with_scales(const char* kernel, const char* name, const softnorm_array& codes) {
  return quantized(plain_array(kernel, name, codes), scales_of(kernel, codes), codes.zero_point);
}

output_view computing_scales(const char* kernel, const char* name, const softnorm_array& codes) {
  return auto_scaled(plain_array(kernel, name, codes), scales_of(kernel, codes));
}

output_view with_blocks(const char* kernel, const char* name, const softnorm_array& codes) {
  return quantized(plain_array(kernel, name, codes), scales_of(kernel, codes), codes.zero_point,
                   block_of(kernel, name, codes));
}

output_view computing_blocks(const char* kernel, const char* name, const softnorm_array& codes) {
  return auto_scaled(plain_array(kernel, name, codes), scales_of(kernel, codes),
                     block_of(kernel, name, codes));
}

output_view in_q8_0(const char* kernel, const char* name, const softnorm_array& blocks) {
  if (blocks.col_stride != 1 && blocks.groups != 0 && blocks.rows != 0 && blocks.cols != 0)
    fail(kernel, "%s is Q8_0, which has adjacent blocks", name);
  return q8_0(const_cast<void*>(blocks.data), {blocks.groups, blocks.rows, blocks.cols},
              blocks.group_stride, blocks.row_stride);
}

template <auto ViewOf>
softnorm_array coded(softnorm_array codes, double scale, const softnorm_array* scales,
                     std::int32_t zero_point) {
  static constexpr softnorm_codec codec{ViewOf};
  codes.codec = &codec;
  codes.scale = scale;
  codes.scales = scales;
  codes.zero_point = zero_point;
  return codes;
}

}  // namespace
}  // namespace softnorm::detail::c

using namespace softnorm::detail;

softnorm_array softnorm_quantized(softnorm_array codes, double scale, int32_t zero_point) {
  return c::coded<c::with_one_scale>(codes, scale, nullptr, zero_point);
}

softnorm_array softnorm_quantized_blocks(softnorm_array codes, const softnorm_array* scales,
                                         int32_t zero_point) {
  return c::coded<c::with_scales>(codes, 0, scales, zero_point);
}

softnorm_array softnorm_auto_scaled(softnorm_array codes, const softnorm_array* scales) {
  return c::coded<c::computing_scales>(codes, 0, scales, 0);
}

softnorm_array softnorm_quantized_blocks_of(softnorm_array codes, const softnorm_array* scales,
                                            int32_t zero_point, int64_t block) {
  return c::coded<c::with_blocks>(codes, static_cast<double>(block), scales, zero_point);
}

softnorm_array softnorm_auto_scaled_blocks_of(softnorm_array codes, const softnorm_array* scales,
                                              int64_t block) {
  return c::coded<c::computing_blocks>(codes, static_cast<double>(block), scales, 0);
}

softnorm_array softnorm_q8_0(const void* blocks, int64_t rows, int64_t cols) {
  softnorm_array codes = softnorm_rows(blocks, SOFTNORM_I8, rows, cols);
  codes.row_stride = wrapping_product(cols / q8_0_values, q8_0_bytes);
  codes.group_stride = wrapping_product(rows, codes.row_stride);
  return c::coded<c::in_q8_0>(codes, 0, nullptr, 0);
}
