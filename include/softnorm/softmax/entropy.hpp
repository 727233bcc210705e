// The entropy of a softmax, without writing it.
#pragma once

#include <softnorm/scores/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

// ln(1 + rest) + the mean distance below the max. No term is negative, so the entropy of a row that
// is all but certain keeps its digits.
template <class T>
vec<T> entropy_of(const source<T>& z, vec<T> max) {
  const auto terms = [](const auto& v, vec<T> row_max, const shifted_exp<T>& exp) {
    const auto term = exp(v);
    // From 1000 below the max a term is 0, and must not meet an infinite distance.
    return pair_of(term, term * at_most(row_max - v, T{1000}));
  };
  const auto [mass, weighted] =
      fold<both<max_and_rest<T>, sum<T>>>(terms, z, max, shifted_exp<T>(max));
  return (wide<T>(log_sum<T>(max, mass).excess) + weighted / (mass.first + mass.second)).rounded();
}

struct entropy_kernel {
  static constexpr const char* name = "entropy";

  template <class T>
  static void run(const input& x, const output& out, const score_options& o) {
    score_call<T> call(name, x, o);
    const tensor results = call.writes_each_row("out", out);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      z.let_scores_overflow();
      const vec<T> max = z.centre();
      const mask<T> usual = abs(max) <= largest<T>;
      const vec<T> entropy = entropy_of<T>(z, zero_unless(usual, max));
      report(results, z.shape, nan_where(either_nan(max, max), zero_unless(usual, entropy)));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// out = -sum p ln p for each row, with p = softmax(z). It is in nats.
/// @use Confidence, early exit
/// @param out The output, with one value a row.
/// @special A row with nothing live gives 0.
/// @error Within 12 ULP, near 0 too.
template <class Array>
void entropy(const Array& x, const output_view& out, const score_options& o = {}) {
  detail::kernel_for<detail::entropy_kernel>(x)(x, out, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(entropy_kernel)
