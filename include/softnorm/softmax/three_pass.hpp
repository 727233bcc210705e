// The classic softmax: a pass for the max, one for the sum, and one to divide.
#pragma once

#include <softnorm/scores/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

// The last pass of each algorithm that keeps no exponentials.
template <class T>
SOFTNORM_INLINE void write_recomputed_softmax(const score_tile<T>& z, const tile_memory& y,
                                              const exp_sum<T>& whole) {
  write_probabilities(y, z, whole);
  z.report_logsumexp([&] { return whole.logsumexp(); });
}

struct softmax_three_pass_kernel {
  static constexpr const char* name = "softmax_three_pass";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      z.let_scores_overflow();
      write_softmax(z, z, out, z.centre());
    });
  }
};

struct softmax_three_pass_recompute_kernel {
  static constexpr const char* name = "softmax_three_pass_recompute";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      z.let_scores_overflow();
      write_recomputed_softmax(z, out, exp_sum_of(z));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = e^z / sum e^z, in three passes: one finds the max, one stores the exponentials in y and sums
/// them, and one reloads and divides them. If y is a half type they wait on the stack, or for a
/// long row are computed again.
/// @use Rows that fit the cache
/// @also sink, logsumexp
/// @error Within 8 ULP of the exact softmax of z, and 1 ULP for a half type.
/// @gradient `softmax_backward()`.
template <class Array>
void softmax_three_pass(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_three_pass_kernel>(x)(x, y, o);
}

/// y = e^z / sum e^z, in three passes: one finds the max, one sums the exponentials, and one
/// computes them again and divides. It writes y once.
/// @use When writes cost more than exponentials
/// @also sink, logsumexp
/// @error Within 8 ULP of the exact softmax of z, and 1 ULP for a half type.
/// @gradient `softmax_backward()`.
template <class Array>
void softmax_three_pass_recompute(const Array& x, const output_view& y,
                                  const score_options& o = {}) {
  detail::kernel_for<detail::softmax_three_pass_recompute_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_three_pass_kernel)
SOFTNORM_EXPORT(softmax_three_pass_recompute_kernel)
