// Softmax over the k largest scores, as a full row.
#pragma once

#include <softnorm/select/threshold_by_count.hpp>
#include <softnorm/softmax/three_pass.hpp>

SOFTNORM_BEGIN_DETAIL

struct sparse_softmax_kernel {
  static constexpr const char* name = "sparse_softmax";

  template <class T>
  static void run(const input& x, const output& y, const row_value& k, const score_options& o) {
    score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.expect("k", k, counting);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      const vec<T> max = z.centre();
      const wide<T> counts = z.values_of(k);
      thresholded<T> best(z);
      z.shape.each_row(
          [&](index row) { best.raise(row, threshold_by_count<T>(z, row, counts[row])); });
      best.materialize();
      write_softmax(z, best, out, max);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = the softmax of the k largest scores, and 0 elsewhere (Sun et al., 2021). It is `top_k_gate`
/// written as a full row.
/// @use Top-k attention
/// @param k A whole number, at least 1. From n up it gives plain softmax.
/// @also sink, logsumexp
/// @error Within 8 ULP.
/// @gradient `softmax_backward()`.
template <class Array>
void sparse_softmax(const Array& x, const output_view& y, const row_value& k,
                    const score_options& o = {}) {
  detail::kernel_for<detail::sparse_softmax_kernel>(x)(x, y, k, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sparse_softmax_kernel)
