// Attention weights of one bit.
#pragma once

#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct binary_softmax_kernel {
  static constexpr const char* name = "binary_softmax";

  template <class T>
  static void run(const input& x, const output& y, const row_value& ratio, const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("ratio", ratio, {DBL_MIN, 1, "in (0, 1]"});
    const auto is_near = [](vec<T> v, vec<T> max, vec<T> reach) {
      return indicator(v - max >= reach);
    };
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      const vec<T> max = z.centre();
      map(out, is_near, z, max, log(z.values_of(ratio)).rounded());
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = 1 where softmax(z) is at least `ratio` times its largest value, and 0 elsewhere
/// (He et al., 2023). It tests z - max z >= ln ratio, so it needs no exponential.
/// @use Binary attention
/// @param ratio In (0, 1]. BiViT has 0.25.
/// @special Every score that equals the largest gets 1, and so does every +inf.
/// @error y is exactly 0 or 1. The comparison with ln ratio is within 2 ULP.
/// @gradient None: y is a step function. BiViT's code passes dy straight through where |z| < 1.
template <class Array>
void binary_softmax(const Array& x, const output_view& y, const row_value& ratio,
                    const score_options& o = {}) {
  detail::kernel_for<detail::binary_softmax_kernel>(x)(x, y, ratio, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(binary_softmax_kernel)
