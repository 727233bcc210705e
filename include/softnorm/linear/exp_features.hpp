// The shifted exponential of Performer, ReGLA and SOFT.
#pragma once

#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_SHARED

/// The parameters of `exp_features`: y = gain (e^(z - top - offset) + eps).
struct exp_map {
  /// Subtracted from z. A larger z counts as `top`. Absent means the row's largest z.
  row_value top = detail::absent;
  /// Subtracted from the exponent, such as Performer's half of the squared norm. 0 by default.
  row_value offset = detail::zero;
  /// Added to each exponential. At least 0, and 0 by default.
  any_real eps = detail::off;
  /// Multiplies the result. 1 by default.
  row_value gain = detail::one;
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

template <class T>
void check_exp_map(checked_call& call, const exp_map& f) {
  if (is_given(f.top)) call.expect("top", f.top, any_finite<T>);
  call.expect("offset", f.offset, any_finite<T>);
  call.expect("eps", f.eps, non_negative<T>);
  call.expect("gain", f.gain, any_finite<T>);
}

// e^(min(z - top, 0) - offset), for an infinite top too.
template <class V, class T>
SOFTNORM_INLINE V exp_below(const V& z, vec<T> top, vec<T> offset) {
  return exp(zero_where(z >= top, z - top) - offset);
}

struct exp_features_kernel {
  static constexpr const char* name = "exp_features";

  template <class T>
  static void run(const input& x, const output& y, const exp_map& f, const score_options& o) {
    score_call<T> call(name, x, y, o);
    check_exp_map<T>(call, f);
    const auto feature = [eps = static_cast<T>(f.eps)](const auto& v, vec<T> top, vec<T> offset,
                                                       vec<T> gain) {
      return zero_where(is_excluded(v), (exp_below(v, top, offset) + eps) * gain);
    };
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      const vec<T> top = is_given(f.top) ? z.rounded(f.top) : z.max_of_live_rows();
      map(out, feature, z, top, z.rounded(f.offset), z.rounded(f.gain));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = gain (e^(min(z - top, 0) - offset) + eps). It gives the positive features of Performer
/// (Choromanski et al., 2021) and ReGLA (Lu et al., 2025), and the Gaussian kernel of SOFT (Lu et
/// al., 2021).
/// @use Performer, ReGLA, SOFT
/// @param f `top`, `offset`, `eps` and `gain`. By default y = e^(z - the row's largest z).
/// @special An excluded position gets 0, whatever `eps` is. Without a `top`, a live NaN makes all
///   the row's live outputs NaN. A score that overflows counts as the largest finite one.
/// @error The exponential is within 4 + 2 |z - top| + |offset| ULP.
template <class Array>
void exp_features(const Array& x, const output_view& y, const exp_map& f = {},
                  const score_options& o = {}) {
  detail::kernel_for<detail::exp_features_kernel>(x)(x, y, f, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(exp_features_kernel)
