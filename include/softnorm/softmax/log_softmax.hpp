// The logarithm of softmax.
#pragma once

#include <softnorm/scores/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct scaled_log_probability {
  static constexpr loop_form form = loop_form::hot;
  scaling<T> scaled;

  template <class V>
  SOFTNORM_INLINE V operator()(const V& x, const log_sum<T>& whole) const {
    return whole(scaled(x));
  }
};

// A shorter way than a shift for `rows`, which it drops: their scores of +inf share the mass.
template <class T>
SOFTNORM_NOINLINE void write_infinite_logs(score_tile<T>& z, const tile_memory& y, row_set rows) {
  const auto is_infinite = [](vec<T> v) { return v == infinity<T>; };
  const auto share = [](vec<T> v, vec<T> each) {
    return select(v == infinity<T>, each, -infinity<T>);
  };
  z.shape.with_only(rows, [&] {
    const vec<T> count = fold<rough_count<T>>(compact(is_infinite), z);
    map(y, compact(share), z, T{0} - log1p(at_least(count - T{1}, 0)));
  });
  z.shape.drop(rows);
}

template <class T>
SOFTNORM_INLINE void write_log_softmax(score_tile<T>& z, const tile_memory& y) {
  if (const guessed_sums<T> found(z); found.hold) {
    const log_sum<T> whole(z.known_max(), found.terms);
    map(y, scaled_log_probability<T>{{z.common_scale()}}, z.unscaled(), whole);
    return z.report_logsumexp([&] { return whole.logsumexp(); });
  }
  if (z.has_only_weights() && !z.may_saturate()) {
    const row_set infinite = z.shape.rows_where(z.row_max() == infinity<T>);
    if (SOFTNORM_UNLIKELY(infinite != 0)) write_infinite_logs(z, y, infinite);
    if (z.shape.active == 0) return;
  }
  z.let_scores_overflow();
  const vec<T> max = z.centre();
  const log_sum<T> log_probability = log_sum_of<T>(z, max, z.sink);
  map(y, scaled_log_probability<T>{{1}}, z, log_probability);
  z.report_logsumexp([&] { return log_probability.logsumexp(); });
}

struct log_softmax_kernel {
  static constexpr const char* name = "log_softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp, -infinity<T>);
    call.for_each_tile([](score_tile<T>& z, const tile_memory& out)
                           SOFTNORM_FLATTEN { write_log_softmax(z, out); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = z - ln sum e^z along each row.
/// @use Log-probabilities, beam search
/// @also sink, logsumexp
/// @special An excluded position gets -inf, so a row with nothing live is all -inf. If m scores are
///   +inf, each gets -ln m and the others get -inf.
/// @error Within 8 ULP, near 0 too, and 1 ULP for a half type.
template <class Array>
void log_softmax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::log_softmax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(log_softmax_kernel)
