// The backward passes of self-adjusting softmax.
#pragma once

#include <softnorm/softmax/sa_softmax.hpp>
#include <softnorm/training/recomputed_softmax.hpp>
#include <softnorm/training/softmax_backward.hpp>

SOFTNORM_BEGIN_DETAIL

// Calls write(t, z, softmax(z), max) for the rows with a finite max. A score of +inf gets `slope`
// times its dy, and the rest of its row 0.
template <class T>
SOFTNORM_NOINLINE void run_adjusted_backward(const score_gradient_call<T>& call, double slope,
                                             void (*write)(const score_gradient_tile<T>&,
                                                           const source<T>&, const source<T>&,
                                                           vec<T>)) {
  const auto only_infinities = [](vec<T> z, vec<T> g) { return zero_where(z < infinity<T>, g); };
  call.for_each_tile([&](score_gradient_tile<T>& t) {
    score_tile<T> z = call.scores_of(t);
    const vec<T> max = max_of_live_rows(t, z);
    if (const row_set infinite = t.shape.rows_where(max == infinity<T>)) {
      t.shape.with_only(infinite, [&] { t.write(slope, compact(only_infinities), z, t.dy); });
      t.shape.drop(infinite);
    }
    with_softmax<T>(z, max, call.room_beside(z), [&](const source<T>& p) { write(t, z, p, max); });
  });
}

template <class T>
void write_sa_softmax_gradient(const score_gradient_tile<T>& t, const source<T>& z,
                               const source<T>& softmax, vec<T> /*max*/) {
  const auto term = [](vec<T> v, vec<T> p, vec<T> g) { return zero_where(p == T{0}, p * (v * g)); };
  // z dy meets the mean first, so that a huge score with all the mass leaves dy its digits.
  const auto rule = [](vec<T> v, vec<T> p, vec<T> g, vec<T> mean) {
    return zero_where(p == T{0}, p * ((v * g - mean) + g));
  };
  const wide<T> mean = fold<sum<T>>(compact(term), z, softmax, t.dy);
  t.write(1.0, compact(rule), z, softmax, t.dy, mean.rounded());
}

// Each end of the span that is not 0 is a score, which so moves every output.
template <class T>
void write_normalized_sa_softmax_gradient(const score_gradient_tile<T>& t, const source<T>& z,
                                          const source<T>& softmax, vec<T> max) {
  using span = place_in_span<T>;
  const span place = span::of(z, max);
  const auto terms = [](vec<T> v, vec<T> p, vec<T> g, const span& in, vec<T> high) {
    return pair_of(zero_where(p == T{0}, p * g * in(v)),
                   pair_of(indicator(v == in.low), indicator(v == high)));
  };
  const auto [mean, ties] =
      fold<both<sum<T>, both<count<T>>>>(compact(terms), z, softmax, t.dy, place, max);
  const wide<T> of_low = (mean - mean_under(softmax, t.dy)) / ties.first;
  const auto rule = [](vec<T> v, vec<T> p, vec<T> g, const span& in, const row_terms<T, 5>& own) {
    const auto& [centre, high, at_low, at_high, by_width] = own.of;
    g = zero_where(p == T{0}, g);
    const vec<T> as_end = zero_unless(v == in.low, at_low) + zero_unless(v == high, at_high);
    return zero_where(is_excluded(v),
                      fma(fma(p, g, as_end) / in.width, by_width, p * (g * in(v)-centre)));
  };
  const row_terms<T, 5> own{{mean.rounded(), max, zero_unless(place.low < T{0}, of_low.rounded()),
                             zero_unless(max > T{0}, (-mean / ties.second).rounded()),
                             zero_unless((place.low < T{0}) | (max > T{0}), place.shrink)}};
  t.write(1.0, compact(rule), z, softmax, t.dy, place, own);
}

struct sa_softmax_backward_kernel {
  static constexpr const char* name = "sa_softmax_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const gradient_options& o) {
    run_adjusted_backward<T>({name, saves::input, x, dy, dx, o}, 1, &write_sa_softmax_gradient<T>);
  }
};

struct sa_softmax_normalized_backward_kernel {
  static constexpr const char* name = "sa_softmax_normalized_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const gradient_options& o) {
    run_adjusted_backward<T>({name, saves::input, x, dy, dx, o}, 0,
                             &write_normalized_sa_softmax_gradient<T>);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `sa_softmax`: dz = p ((1 + z) dy - sum z p dy), with p = softmax(z).
/// @use Training with self-adjusting softmax
/// @also bias, keep
/// @refuses x
/// @special A score of +inf gets its dy, and the rest of its row gets 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void sa_softmax_backward(const Array& x, const input_view& dy, const output_view& dx,
                         const gradient_options& o = {}) {
  detail::kernel_for<detail::sa_softmax_backward_kernel>(x)(x, dy, dx, o);
}

/// The backward pass of `sa_softmax_normalized`. With p = softmax(z), w = high - low, a = (z - low)
/// / w and m = sum a p dy, it is dz = p (a dy - m + dy / w). The lowest score, if it is below 0,
/// gets (m - sum p dy) / w more, and the highest, if it is above 0, gets m / w less.
/// @use Training with the normalized form of self-adjusting softmax
/// @also bias, keep
/// @refuses x
/// @special Scores that tie for an end share its term equally. A row of zeros gets 0, and so does a
///   row with a score of +inf.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void sa_softmax_normalized_backward(const Array& x, const input_view& dy, const output_view& dx,
                                    const gradient_options& o = {}) {
  detail::kernel_for<detail::sa_softmax_normalized_backward_kernel>(x)(x, dy, dx, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sa_softmax_backward_kernel)
SOFTNORM_EXPORT(sa_softmax_normalized_backward_kernel)
