// The logarithm of softmax.
#pragma once

#include <softnorm/stats/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

struct log_softmax_kernel {
  static constexpr const char* name = "log_softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp, -infinity<T>);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      const log_sum<T> log_probability = log_sum_of(z);
      map(out, log_probability, z);
      call.report_logsumexp(z, [&] { return log_probability.logsumexp(); });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = z - ln sum e^z, and -inf where excluded. Within 8 ULP, near 0 too, and 1 ULP for a half
/// type.
template <class Array>
void log_softmax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::log_softmax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(log_softmax_kernel)
