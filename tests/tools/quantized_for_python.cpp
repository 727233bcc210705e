// The calls that scripts/check/peers_quantized.py makes. Each takes x, y and the shape of x.
#include <softnorm/softnorm.hpp>
#include <vector>

namespace sn = softnorm;

extern "C" {

void to_uint8(const float* x, std::uint8_t* y, long rows, long cols, double scale, long zero) {
  sn::affine(sn::rows(x, rows, cols), sn::quantized(sn::rows(y, rows, cols), scale, zero));
}

void uint8_softmax(const std::uint8_t* x, std::uint8_t* y, long rows, long cols, double scale) {
  sn::softmax(sn::quantized(sn::rows(x, rows, cols), scale, 128),
              sn::quantized(sn::rows(y, rows, cols), 1.0 / 256));
}

void to_q8_0(const float* x, void* y, long rows, long cols) {
  sn::affine(sn::rows(x, rows, cols), sn::q8_0(y, rows, cols));
}

void from_q8_0(const void* x, float* y, long rows, long bytes) {
  sn::affine(sn::q8_0(x, rows, bytes / 34 * 32), sn::rows(y, rows, bytes / 34 * 32));
}

void to_e4m3(const float* x, sn::f8_e4m3* y, long rows, long cols) {
  sn::affine(sn::rows(x, rows, cols), sn::quantized(sn::rows(y, rows, cols), 1));
}

void to_e5m2(const float* x, sn::f8_e5m2* y, long rows, long cols) {
  sn::affine(sn::rows(x, rows, cols), sn::quantized(sn::rows(y, rows, cols), 1));
}

void from_e4m3(const sn::f8_e4m3* x, float* y, long rows, long cols) {
  sn::affine(sn::quantized(sn::rows(x, rows, cols), 1), sn::rows(y, rows, cols));
}

void from_e5m2(const sn::f8_e5m2* x, float* y, long rows, long cols) {
  sn::affine(sn::quantized(sn::rows(x, rows, cols), 1), sn::rows(y, rows, cols));
}

void integer_softmax(const std::int32_t* x, std::uint8_t* y, long rows, long cols, double scale) {
  sn::integer_softmax(sn::rows(x, rows, cols), sn::rows(y, rows, cols), scale);
}

void integer_layer_norm(const std::int32_t* x, std::int32_t* y, long rows, long cols, long shift,
                        const float* weight, const float* bias, float* steps) {
  std::vector<std::int32_t> offsets(static_cast<std::size_t>(cols));
  sn::integer_layer_norm_terms(sn::row(weight, cols), sn::row(bias, cols), offsets,
                               sn::row(steps, cols));
  sn::integer_layer_norm(sn::rows(x, rows, cols), sn::rows(y, rows, cols), {shift, offsets});
}
}
