// Online softmax: the top and the sum in one pass.
#pragma once

#include <softnorm/softmax/three_pass.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
void softmax_by_online_sum(const score_call<T>& call, score_row<T>& z, const target<T>& y) {
  z.prepare();
  exp_sum<T> sums = sum_online<T>(z);
  if (z.recentre(sums.top)) sums = sum_online<T>(z);
  write_softmax(call, z, y, sums);
}

struct softmax_online_kernel {
  static constexpr const char* name = "softmax_online";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.each_row(
        [&](score_row<T>& z, const target<T>& out) { softmax_by_online_sum(call, z, out); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// `softmax` by the online algorithm (Milakov and Gimelshein, 2018), which reads x twice: the
/// running sum is rescaled whenever a block raises the running top.
template <class Array>
void softmax_online(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_online_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_online_kernel)
