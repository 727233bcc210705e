// The classic softmax: a pass for the top, one for the sum, and one to divide.
#pragma once

#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

// The last pass of each algorithm that keeps no exponentials: it computes them again.
template <class T>
void write_softmax(const score_call<T>& call, const score_row<T>& z, const target<T>& y,
                   exp_sum<T> sums) {
  sums = sums.with_sink(z.sink);
  if (call.wants_logsumexp()) call.report_logsumexp(z.at, z.origin() + sums.logsumexp());
  if (write_if_degenerate<T>(z, y, sums.top)) return;
  map(
      y,
      [exp = sums.exp(), divide = normalizer<T>(sums.sum, z.size)](vec<T> v) {
        return divide(exp(v));
      },
      z);
}

// The second and third passes over `scores`, which are z or some of it, and whose largest is `top`.
template <class T>
void softmax_by_reloading(const score_call<T>& call, const score_row<T>& z, const source<T>& scores,
                          const target<T>& y, T top) {
  top = greatest<T>::merge(top, z.sink);
  exp_sum<T> sums{top, top, {}};
  if (!write_if_degenerate(scores, y, top)) {
    const shifted_exp<T> exp(top);
    const double sink = exp(z.sink).front();
    if (y.values().type == element_of<T>) {
      sums.sum.high = sweep<sum<T>>(y.cached(), exp, scores) + sink;
      map(y.cached(), normalizer<T>(sums.sum, z.size), stored<T>(y.values(), z.size, z.threads));
    } else {
      sums.sum.high = write_normalized(scores, y, exp, sink);
    }
  }
  if (call.wants_logsumexp()) call.report_logsumexp(z.at, z.origin() + sums.logsumexp());
}

struct softmax_three_pass_kernel {
  static constexpr const char* name = "softmax_three_pass";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      softmax_by_reloading<T>(call, z, z, out, z.centre());
    });
  }
};

struct softmax_three_pass_recompute_kernel {
  static constexpr const char* name = "softmax_three_pass_recompute";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      const T top = z.centre();
      write_softmax(call, z, out,
                    {top, top, is_finite(top) ? fold<sum<T>>(shifted_exp<T>(top), z) : total{}});
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// `softmax` by three passes, storing the exponentials in y and reloading them. If y is a half type
/// they wait on the stack, or for a long row are computed again.
template <class Array>
void softmax_three_pass(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_three_pass_kernel>(x)(x, y, o);
}

/// `softmax` by three passes, computing each exponential twice and writing y once.
template <class Array>
void softmax_three_pass_recompute(const Array& x, const output_view& y,
                                  const score_options& o = {}) {
  detail::kernel_for<detail::softmax_three_pass_recompute_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_three_pass_kernel)
SOFTNORM_EXPORT(softmax_three_pass_recompute_kernel)
