// The EvoNorms, which fuse a norm with its activation.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/norm/channel_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The terms of evonorm_s0. A group gives its root, and `combine` makes weight / root of it, as
// factors for x and for the sigmoid. A large factor meets the sigmoid first and a small one x, so
// neither product leaves the range before the result does. What a T cannot hold of it goes to the
// other. The lift is for x again, where a subnormal root needs more than two T's can hold.
template <class T>
struct evonorm_s0_terms {
  enum : std::uint8_t { of_x, lift, of_sigmoid, slope, weight, bias };
  enum : std::uint8_t { inverse_root, root, scale };  // the first three, before `combine`

  static row_terms<T, 4> of_group(const moments<T>& measured, double eps) {
    // The numerator is not centred, so a constant group is divided by the root of eps alone.
    moments<T> m = measured;
    if (!m.about.is_identity) m.unscale(m.variance == 0.0);
    const wide<T> exact = m.root(eps);
    const wide<T> inverse = wide<T>(m.about.scale) / exact;
    constexpr double least = smallest_normal<T>;
    return {{select(is_usual(inverse), inverse, not_a_number<double>).rounded(),
             select((exact > 0.0) & (exact < least), least, exact).rounded(), m.about.scale, T{0}}};
  }

  static void combine(channel_terms<T>& terms, index lanes) {
    const vec<T> factor = terms[weight] * terms[inverse_root];
    const mask<T> is_usual =
        ((abs(factor) > T(0x1p-60)) | (terms[weight] == T{0})) & (abs(factor) < T(0x1p60));
    const mask<T> shrinks = abs(factor) < T{1};
    const pair<vec<T>> divisor{terms[root], terms[scale]};
    terms.of[of_x] = select(shrinks, factor, 1);
    terms.of[lift] = T{1};
    terms.of[of_sigmoid] = select(shrinks, 1, factor);
    const row_set extreme = ~is_usual.bits() & (row_bit(lanes) - 1);
    if (SOFTNORM_UNLIKELY(extreme != 0)) combine_extreme(terms, divisor, extreme);
  }

 private:
  static SOFTNORM_COLD void combine_extreme(channel_terms<T>& terms, pair<vec<T>> divisor,
                                            row_set rows) {
    for (index row = 0; row < vec<T>::size; ++row) {
      if (!has_row(rows, row)) continue;
      const T own = divisor.first.lane(row);
      extended_float factor = own == 0 ? extended_float{0} : quotient(terms[weight].lane(row), own);
      factor.exponent += std::ilogb(double{divisor.second.lane(row)});
      const int size = factor.log2();
      const int shift = normal_exponent<T>(size - normal_exponent<T>(size));
      const int lifted = clamp(size - normal_exponent<T>(size) - shift, 0, 100);
      const auto power = static_cast<T>(std::ldexp(1.0, shift));
      const auto rest = static_cast<T>(factor.over<T>(shift + lifted));
      terms.of[of_x].set_lane(row, size < 0 ? rest : power);
      terms.of[of_sigmoid].set_lane(row, size < 0 ? power : rest);
      terms.of[lift].set_lane(row, static_cast<T>(std::ldexp(1.0, lifted)));
    }
  }
};

struct evonorm_s0_kernel {
  static constexpr const char* name = "evonorm_s0";

  template <class T>
  static void run(const input& x, const output& y, number groups, const input& v, number eps,
                  const norm_options& o) {
    channel_call<T> call(name, x, y, eps, o, reports::mean_and_inv_std);
    using term = evonorm_s0_terms<T>;
    call.measure_groups(groups, {3, &term::of_group, &term::combine});
    const line slopes = per_channel(call, "v", v);
    const auto describe = [&](const channel_lanes<T>& c) {
      return row_terms<T, 4>{{c.values_in(slopes), c.weight.rounded(), c.bias, T{0}}};
    };
    call.run(describe, [](const auto& value, const channel_terms<T>& terms) {
      const auto gate = logistic(value * terms[term::slope]);
      return fma(zero_where(gate == T{0}, value * terms[term::of_x] * terms[term::lift]),
                 gate * terms[term::of_sigmoid], terms[term::bias]);
    });
  }
};

template <class T>
SOFTNORM_INLINE vec<T> least_b0_divisor(vec<T> variance, double eps) {
  return at_least(root_of_sum<T>(variance, eps).rounded(), smallest_normal<T>);
}

// x / divisor, even where the divisor is an overflow of slope x + root.
template <class V, class T>
SOFTNORM_INLINE V evonorm_b0_quotient(const V& x, const V& divisor, vec<T> slope, vec<T> root) {
  const auto overflowed = divisor == infinity<T>;
  if (SOFTNORM_UNLIKELY(any(overflowed)))
    return select(overflowed, T{1} / (slope + root / x), x / divisor);
  return x / divisor;
}

struct evonorm_b0_kernel {
  static constexpr const char* name = "evonorm_b0";

  template <class T>
  static void run(const input& x, const output& y, const input& variance, const input& v,
                  number eps, const norm_options& o) {
    channel_call<T> call(name, x, y, eps, o);
    const auto root_of = [](const moments<T>& m, double added) {
      const wide<T> root =
          select(m.variance == 0.0, std::sqrt(added), m.root(added) / m.about.scale);
      return row_terms<T, 4>{{at_most(root.rounded(), largest<T>), T{0}, T{0}, T{0}}};
    };
    call.measure_groups(static_cast<double>(at_least<index>(x.rows, 1)), {1, root_of});
    const line variances = expect_variances<T>(call, variance, eps);
    const line slopes = per_channel(call, "v", v);
    const auto describe = [&](const channel_lanes<T>& c) {
      return row_terms<T, 4>{{c.values_in(slopes), least_b0_divisor(c.values_in(variances), eps),
                              c.weight.rounded(), c.bias}};
    };
    call.run(describe, [](const auto& value, const channel_terms<T>& terms) {
      const auto divisor = at_least(fma(value, terms[1], terms[0]), terms[2]);
      return fma(evonorm_b0_quotient(value, divisor, terms[1], terms[0]), terms[3], terms[4]);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = x sigmoid(v x) / sqrt(variance + eps), with the variance of x over each group of channels in
/// each sample (Liu et al., 2020). The weight and bias have a value for each channel. The options
/// `mean` and `inv_std` receive samples x groups values.
/// @use A norm and an activation in one
/// @param x The input, samples x channels x positions, from `channels_first` or `channels_last`.
///   Neither x nor y can be an 8-bit view.
/// @param groups How many equal runs the channels are cut into. A whole number from 1 that divides
///   the number of channels.
/// @param v The sigmoid's learned slope. One value for each channel, or one for all.
/// @also mean, inv_std
/// @special x is not centred, so a constant group is divided by sqrt(eps). If eps is 0 too, it
///   gives the bias.
/// @error Before the bias, within 12 ULP for the rounded v x, or 0 where the sigmoid underflows. In
///   `float`, a variance + eps between 0 and 1e-75 may count as larger than it is.
template <class Array>
void evonorm_s0(const Array& x, const output_view& y, any_real groups, const input_view& v,
                any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::evonorm_s0_kernel>(x)(x, y, groups, v, eps, o);
}

/// y = x / max(sqrt(variance + eps), v x + sqrt(s + eps)), where `variance` is stored and s is the
/// variance of x over one channel of one sample (Liu et al., 2020). The weight and bias have a
/// value for each channel.
/// @use A norm and an activation in one, with stored statistics
/// @param x The input, samples x channels x positions, from `channels_first` or `channels_last`.
///   Neither x nor y can be an 8-bit view.
/// @param variance One value for each channel, or one for all. At least 0, and above 0 if eps is 0.
/// @param v The learned slope. One value for each channel, or one for all.
/// @error The divisor is within 8 epsilon x (|v x| + sqrt(s + eps)), and the quotient adds 4 ULP,
///   before the weight and bias. In `float`, a variance + eps between 0 and 1e-75 may count as
///   larger than it is.
template <class Array>
void evonorm_b0(const Array& x, const output_view& y, const input_view& variance,
                const input_view& v, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::evonorm_b0_kernel>(x)(x, y, variance, v, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(evonorm_s0_kernel)
SOFTNORM_EXPORT(evonorm_b0_kernel)
