// Length-scaled softplus attention, and its re-weighting.
#pragma once

#include <softnorm/scores/normalize.hpp>
#include <softnorm/scores/tempered_exp.hpp>
#include <softnorm/select/support_candidates.hpp>

SOFTNORM_BEGIN_DETAIL

// unit softplus(factor z), where `unit` is applied before anything can underflow or overflow.
template <class V, class T>
SOFTNORM_INLINE V softplus_term(const V& z, vec<T> factor, vec<T> unit) {
  const V a = z * factor;
  V term = select(a > T{40}, z * (factor * unit), softplus(a) * unit);
  if (any(a < T{-64})) {
    constexpr T e_to_minus_64 = T(1.603810890548637853e-28);
    term = select(a < T{-64}, exp_bounded(at_most(a + T{64}, T{0})) * (unit * e_to_minus_64), term);
  }
  return zero_where(is_excluded(z), term);
}

struct softplus_attention_kernel {
  static constexpr const char* name = "softplus_attention";

  template <class T>
  static void run(const input& x, const output& y, number head_dim, const score_options& o) {
    const score_call<T> call(name, x, y, o);
    call.expect("head_dim", head_dim, counting);
    const double log_dim = std::log(head_dim.value);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      const wide<T> factor = log_of_counts(z.shape, at_least(z.count_live(), 1)) * log_dim;
      const vec<T> max = max_of_finite_rows(z, out);
      // Far below 0 softplus is the exponential, whose terms could all underflow.
      if (const row_set exponential = z.shape.rows_where(factor * max < -40.0)) {
        z.shape.with_only(
            exponential, [&] { normalize(out, tempered_exp<T>(max, split_factor<T>(factor)), z); });
        z.shape.drop(exponential);
      }
      // A common factor that keeps the sum finite, and each term that matters normal.
      const vec<T> unit =
          select(max > T(0x1p70), T(0x1p-64), select(max > T{1024}, vec<T>(1), T(0x1p64)));
      const auto term = [](const auto& v, vec<T> by, vec<T> own) {
        return softplus_term(v, by, own);
      };
      normalize(out, term, z, factor.rounded(), unit);
    });
  }
};

inline constexpr domain reweighting_power{1, 1024, "an integer in [1, 1024]", true};

struct softplus_attention_reweight_kernel {
  static constexpr const char* name = "softplus_attention_reweight";

  template <class T>
  static void run(const input& x, const output& y, number power, const row_value& shift,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("power", power, reweighting_power);
    call.expect("shift", shift, non_negative<T>);
    const auto term = [exponent = static_cast<unsigned>(power)](
                          vec<T> v, const margin_within<T>& margin, vec<T> widest) {
      return integer_power(margin(v) / widest, exponent);
    };
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      const margin_within<T> margin(-z.values_of(shift) / z.count_live());
      const vec<T> max = max_of_finite_rows(z, out);
      if (const row_set all_zero = z.shape.rows_where(margin(max) == T{0}))
        share_among_equals(z, out, all_zero, max);
      normalize(out, term, z, margin, margin(max));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = a / sum a, with a = softplus(t), t = ln(head_dim) ln(n) z and n live scores (Gao and
/// Spratling, 2025). It is meant for cosine scores.
/// @use Cosine scores, long contexts
/// @param head_dim A whole number, at least 1.
/// @special A score that overflows counts as the largest finite one.
/// @error Each y is within 16 + 4 ln n ULP, plus 4 |t| if its t is negative. It is also within 8
///   epsilon x the largest y, where the 8 becomes 8 + 3 |the largest t| if that is negative.
template <class Array>
void softplus_attention(const Array& x, const output_view& y, any_real head_dim,
                        const score_options& o = {}) {
  detail::kernel_for<detail::softplus_attention_kernel>(x)(x, y, head_dim, o);
}

/// y = w / sum w, with w = max(n z - shift, 0)^power and n live scores (Gao and Spratling, 2025).
/// It sharpens weights z that sum to 1.
/// @use Sharpening the weights of `softplus_attention`
/// @param power An integer in [1, 1024]. The paper has 15.
/// @param shift At least 0. The paper has 0 in the first three rows, and 1 after them.
/// @special If every w is 0, the largest z share the mass. A score that overflows counts as the
///   largest finite one.
/// @error Within (4 + 4 power) epsilon x the largest y, for z well above shift / n.
template <class Array>
void softplus_attention_reweight(const Array& x, const output_view& y, any_real power,
                                 const row_value& shift, const score_options& o = {}) {
  detail::kernel_for<detail::softplus_attention_reweight_kernel>(x)(x, y, power, shift, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softplus_attention_kernel)
SOFTNORM_EXPORT(softplus_attention_reweight_kernel)
