// Softmax, without a pass for the max where the scores allow.
#pragma once

#include <softnorm/scores/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

// A shorter way than a shift for `rows`, which have a +inf. Scores that only overflowed to it may
// differ, so with arithmetic it takes just the rows that have a single one.
template <class T>
SOFTNORM_NOINLINE void write_infinite_rows(score_tile<T>& z, const tile_memory& y, row_set rows) {
  if (z.may_saturate()) {
    const auto is_infinite = [](vec<T> v) { return v == infinity<T>; };
    rows &= (fold<rough_count<T>>(compact(is_infinite), z) == T{1}).bits();
  }
  share_among_equals(z, y, rows, vec<T>(infinity<T>));
}

template <class T>
SOFTNORM_NOINLINE void write_softmax_about_max(score_tile<T>& z, const tile_memory& y) {
  z.let_scores_overflow();
  const row_set infinite = z.shape.rows_where(z.row_max() == infinity<T>);
  if (SOFTNORM_UNLIKELY(infinite != 0) && z.has_only_weights()) write_infinite_rows(z, y, infinite);
  if (z.shape.active != 0) write_softmax(z, z, y, z.centre());
}

struct softmax_kernel {
  static constexpr const char* name = "softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.for_each_tile([](score_tile<T>& z, const tile_memory& out) SOFTNORM_FLATTEN {
      if (!try_softmax_by_guess(z, out)) write_softmax_about_max(z, out);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = e^z / sum e^z along each row.
/// @use By default
/// @also sink, logsumexp
/// @error Within 8 ULP of the exact softmax of z, and 1 ULP for a half type.
template <class Array>
void softmax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_kernel)
