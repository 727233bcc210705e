// The C interface's 8-bit arrays. Only a program that makes one links this, and with it the codecs.
#include <softnorm/c/library.hpp>
#include <softnorm/quantized/views.hpp>

namespace softnorm::detail::c {
namespace {

output_view scales_of(const char* kernel, const softnorm_array& codes) {
  const softnorm_array& scales = target_of(kernel, "scales", codes.scales);
  if (scales.codec != nullptr) fail(kernel, "scales must be a plain array");
  return plain_array(kernel, "scales", scales);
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

output_view in_q8_0(const char* kernel, const char* name, const softnorm_array& blocks) {
  if (blocks.groups != 1 || blocks.col_stride != 1)
    fail(kernel, "%s is Q8_0, which has one group and adjacent blocks", name);
  return q8_0(const_cast<void*>(blocks.data), blocks.rows, blocks.cols, blocks.row_stride);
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

softnorm_array softnorm_q8_0(const void* blocks, int64_t rows, int64_t cols) {
  softnorm_array codes = softnorm_rows(blocks, SOFTNORM_I8, rows, cols);
  codes.row_stride = wrapping_product(cols / q8_0_values, q8_0_bytes);
  return c::coded<c::in_q8_0>(codes, 0, nullptr, 0);
}
