// Online softmax: the max and the sum in one pass.
#pragma once

#include <softnorm/scores/online_sum.hpp>
#include <softnorm/softmax/three_pass.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
SOFTNORM_NOINLINE void write_online_softmax(score_tile<T>& z, const tile_memory& y) {
  write_recomputed_softmax(z, y, online_exp_sum_of(z));
}

struct softmax_online_kernel {
  static constexpr const char* name = "softmax_online";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      z.let_scores_overflow();
      write_online_softmax(z, out);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = e^z / sum e^z, by the online algorithm (Milakov and Gimelshein, 2018). One pass finds the
/// max and the sum together, and rescales the sum whenever a block raises the max. It reads x twice
/// and writes y once.
/// @use To match the paper
/// @also sink, logsumexp
/// @error Within 8 ULP of the exact softmax of z, and 1 ULP for a half type.
/// @gradient `softmax_backward()`.
template <class Array>
void softmax_online(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_online_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_online_kernel)
