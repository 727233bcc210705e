// The EvoNorms, which fuse a norm with its activation.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/norm/channel_call.hpp>

SOFTNORM_BEGIN_DETAIL

// weight / root as factors for x and for the sigmoid. A large factor meets the sigmoid first and a
// small one x, so neither product leaves the range before the result does. What a T cannot hold of
// it goes to the other.
template <class T>
struct evonorm_s0_factors {
  vec<T> of_x;
  vec<T> of_sigmoid;
  vec<T> lift = T{1};  // for x again, where a subnormal root needs more than two T's can hold

  evonorm_s0_factors(const channel_lanes<T>& c, double eps) {
    // The numerator is not centred, so a constant group is divided by the root of eps alone.
    moments<T> m = c.group;
    if (!m.about.is_identity) m.unscale(m.variance == 0.0);
    const wide<T> root = m.root(eps);
    const wide<T> usual = c.weight / root;
    const mask<T> shrinks = abs(usual.rounded()) < T{1};
    of_x = select(shrinks, usual.rounded(), 1);
    of_sigmoid = select(shrinks, 1, usual.rounded());
    const row_set extreme = c.shape.rows_where(~is_usual(usual)) | ~(m.about.scale == T{1}).bits();
    c.shape.each_row(extreme, [&](index row) {
      extended_float factor =
          root[row] == 0 ? extended_float{0} : quotient(c.weight[row], root[row]);
      factor.exponent += std::ilogb(double{m.about.scale.lane(row)});
      set(row, factor);
    });
  }

 private:
  void set(index row, const extended_float& factor) {
    const int size = factor.log2();
    const int shift = normal_exponent<T>(size - normal_exponent<T>(size));
    const int lifted = clamp(size - normal_exponent<T>(size) - shift, 0, 100);
    const auto power = static_cast<T>(std::ldexp(1.0, shift));
    const auto rest = static_cast<T>(factor.over<T>(shift + lifted));
    of_x.set_lane(row, size < 0 ? rest : power);
    of_sigmoid.set_lane(row, size < 0 ? power : rest);
    lift.set_lane(row, static_cast<T>(std::ldexp(1.0, lifted)));
  }
};

struct evonorm_s0_kernel {
  static constexpr const char* name = "evonorm_s0";

  template <class T>
  static void run(const input& x, const output& y, number groups, const input& v, number eps,
                  const norm_options& o) {
    channel_call<T> call(name, x, y, eps, o, reports::mean_and_inv_std);
    call.measure_groups(groups);
    const line gates = call.per_channel("v", v);
    const auto describe = [&](const channel_lanes<T>& c) {
      const evonorm_s0_factors<T> f(c, eps);
      return channel_terms<T>{{c.values_in(gates), f.of_x, f.lift, f.of_sigmoid, c.bias.rounded()}};
    };
    call.run(describe, [](const auto& value, const channel_terms<T>& terms) {
      const auto gate = logistic(value * terms[0]);
      return fma(zero_where(gate == T{0}, value * terms[1] * terms[2]), gate * terms[3], terms[4]);
    });
  }
};

struct evonorm_b0_kernel {
  static constexpr const char* name = "evonorm_b0";

  template <class T>
  static void run(const input& x, const output& y, const input& variance, const input& v,
                  number eps, const norm_options& o) {
    channel_call<T> call(name, x, y, eps, o);
    call.measure_groups(static_cast<double>(at_least<index>(x.rows, 1)));
    const line variances = call.variances(variance);
    const line gates = call.per_channel("v", v);
    const auto describe = [&](const channel_lanes<T>& c) {
      const wide<T> root = select(c.group.variance == 0.0, std::sqrt(eps.value),
                                  c.group.root(eps) / c.group.about.scale);
      const wide<T> stored_root = root_of_sum<T>(c.values_in(variances), eps.value);
      return channel_terms<T>{{c.values_in(gates), at_most(root.rounded(), largest<T>),
                               at_least(stored_root.rounded(), smallest_normal<T>),
                               c.weight.rounded(), c.bias.rounded()}};
    };
    call.run(describe, [](const auto& value, const channel_terms<T>& terms) {
      const auto divisor = at_least(fma(value, terms[0], terms[1]), terms[2]);
      auto quotient = value / divisor;
      const auto overflowed = divisor == infinity<T>;
      if (SOFTNORM_UNLIKELY(any(overflowed)))
        quotient = select(overflowed, T{1} / (terms[0] + terms[1] / value), quotient);
      return fma(quotient, terms[3], terms[4]);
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
