// softmax(z), for the backward passes whose forward pass did not write it.
#pragma once

#include <softnorm/scores/exp_sum.hpp>
#include <softnorm/training/score_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// Each row's max. It writes the gradient of the rows with a NaN or nothing live, and drops them.
// `score_tile` would do that too, but without `accumulate`.
template <class T>
SOFTNORM_NOINLINE vec<T> max_of_live_rows(const score_gradient_tile<T>& t, score_tile<T>& z) {
  const vec<T> max = z.row_max();
  if (const row_set degenerate = t.shape.rows_where(~(max > -infinity<T>))) {
    const auto spoil = [](vec<T> v) { return zero_where(is_excluded(v), vec<T>(not_a_number<T>)); };
    t.shape.with_only(degenerate, [&] { t.write(1.0, compact(spoil), z); });
    t.shape.drop(degenerate);
  }
  return max;
}

// Calls use(softmax(z)), which waits in `room` if that is present. Returns the sink's share.
template <class T>
SOFTNORM_NOINLINE wide<T> with_softmax(const score_tile<T>& z, vec<T> max, const tile_memory& room,
                                       function_ref<void(const source<T>&)> use) {
  const exp_sum<T> sink(max, z.sink);
  const auto divide = [&](const source<T>& terms, const wide<T>& sum) SOFTNORM_NOINLINE {
    auto p = derive(hot(normalizer<T>(sum + sink.sum)), terms);
    p.materialize(room);
    use(p);
    return sink.sum / (sum + sink.sum);
  };
  return with_terms(room, divide, sink.exp, z);
}

SOFTNORM_END
