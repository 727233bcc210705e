// The logarithm of softmax.
#pragma once

#include <softnorm/stats/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

struct log_softmax_kernel {
  static constexpr const char* name = "log_softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const auto log_softmax = [](auto& z, const auto& out) SOFTNORM_LAMBDA {
      const log_sum<T> log_probability = log_sum_of(z);
      map(out, log_probability, z);
      z.report_logsumexp([&] { return log_probability.logsumexp(); });
    };
    if (run_small_call<T>(x, y, o, log_softmax)) return;
    score_call<T>(name, x, y, o, accepts::sink_and_logsumexp, -infinity<T>)
        .for_each_tile(log_softmax);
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
