// Softmax about a constant that is known beforehand, in place of the max.
#pragma once

#include <softnorm/softmax/three_pass.hpp>

SOFTNORM_BEGIN_DETAIL

struct softmax_unified_max_kernel {
  static constexpr const char* name = "softmax_unified_max";

  template <class T>
  static void run(const input& x, const output& y, const row_value& phi, const score_options& o) {
    score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.expect("phi", phi, any_finite<T>);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      z.let_scores_overflow();
      z.materialize();
      const vec<T> reference = z.rounded(phi);
      const auto terms = [](const auto& v, const shifted_exp<T>& exp) {
        return pair_of(exp(v), v);
      };
      const auto [scores, max] =
          fold<both<sum<T>, maximum<T>>>(terms, z, shifted_exp<T>(reference));
      // Outside this window terms would overflow, or underflow while they still matter.
      const mask<T> fits = (max - reference >= T{-20}) &
                           (at_least(max, z.sink) - reference <= T{40}) &
                           (abs(reference) < overflow_safe_limit<T>);
      write_recomputed_softmax(
          z, out, completed_exp_sum(z, max, reference, scores, z.shape.rows_where(~fits)));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = e^(z - phi) / sum e^(z - phi), which is softmax with a constant in place of the max
/// (FlashDecoding++; Hong et al., 2023). A row whose max is outside [phi - 20, phi + 40] is done
/// again with its own max.
/// @use To match FlashDecoding++
/// @param phi A guess at the largest score. Any value is safe.
/// @also sink, logsumexp
/// @error Within 8 ULP of the exact softmax of z for any `phi`, and 1 ULP for a half type.
/// @gradient `softmax_backward()`.
template <class Array>
void softmax_unified_max(const Array& x, const output_view& y, const row_value& phi,
                         const score_options& o = {}) {
  detail::kernel_for<detail::softmax_unified_max_kernel>(x)(x, y, phi, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_unified_max_kernel)
