// Calls that read or write 8-bit arrays. Their y has room for floats, so it holds any codes.
#include "arrays.hpp"

namespace bench {
namespace {

// scripts/race also builds this against commits that have none of them.
#if __has_include(<softnorm/quantized/views.hpp>)

using T = float;

constexpr double logit_step = 0.1;  // as in problems.py

template <class Code>
sn::view<Code> codes_at(void* start, const problem& p) {
  return sn::rows(static_cast<Code*>(start), p.rows, p.cols);
}

template <class Code>
sn::quantized_view scaled_by_row(arrays<float>& a) {
  return sn::auto_scaled(codes_at<Code>(a.p.y, a.p), sn::row(a.work.data(), a.p.rows));
}

sn::quantized_view q8_0(arrays<float>& a) { return sn::q8_0(a.p.y, a.p.rows, a.p.cols); }

sn::view<std::uint8_t> bytes_of_x(arrays<float>& a) { return codes_at<std::uint8_t>(a.p.x, a.p); }

sn::quantized_view probabilities(arrays<float>& a) {
  return sn::quantized(codes_at<std::uint8_t>(a.p.y, a.p), 1.0 / 256);
}

table<float> of_bytes() {
  return {
      KERNEL("softmax",
             sn::softmax(sn::quantized(bytes_of_x(a), logit_step, 128), probabilities(a))),
      KERNEL("integer_softmax",
             sn::integer_softmax(bytes_of_x(a), codes_at<std::uint8_t>(a.p.y, a.p), logit_step)),
      KERNEL("integer_layer_norm",
             sn::integer_layer_norm(bytes_of_x(a), codes_at<std::int32_t>(a.p.y, a.p))),
  };
}

void norm_then_quantize(arrays<float>& a, const sn::quantized_view& y) {
  sn::rms_norm(a.x, a.other, 1e-5, a.scaled());
  sn::affine(a.other, y);
}

table<float> of_floats() {
  return {
      KERNEL("rms_norm/to_int8",
             sn::rms_norm(a.x, scaled_by_row<std::int8_t>(a), 1e-5, a.scaled())),
      KERNEL("rms_norm/to_e4m3",
             sn::rms_norm(a.x, scaled_by_row<sn::f8_e4m3>(a), 1e-5, a.scaled())),
      KERNEL("rms_norm/to_q8_0", sn::rms_norm(a.x, q8_0(a), 1e-5, a.scaled())),
      KERNEL("rms_norm/then_int8", norm_then_quantize(a, scaled_by_row<std::int8_t>(a))),
      KERNEL("rms_norm/then_e4m3", norm_then_quantize(a, scaled_by_row<sn::f8_e4m3>(a))),
      KERNEL("rms_norm/then_q8_0", norm_then_quantize(a, q8_0(a))),
      KERNEL("binary_softmax", sn::binary_softmax(a.x, a.y, 0.25)),
      KERNEL("softmax_bias_correction", sn::softmax_bias_correction(a.x, a.first(1))),
  };
}

#else

table<float> of_bytes() { return {}; }
table<float> of_floats() { return {}; }

#endif

}  // namespace

runner with_quantized_kernel(const std::string& kernel, const problem& p) {
  if (p.type == storage::u8) return look_up(of_bytes(), kernel, p);
  return p.type == storage::f32 ? look_up(of_floats(), kernel, p) : nullptr;
}

}  // namespace bench
