// The EvoNorms, which fuse a norm with its activation.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/row/channel_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct evonorm_s0_kernel {
  static constexpr const char* name = "evonorm_s0";

  template <class T>
  static void run(const input& x, const output& y, number groups, const input& v, number eps,
                  const norm_options& o) {
    channel_call<T> call(name, x, y, eps, o, reports::mean_and_inv_std);
    call.measure_groups(groups);
    const line gates = call.per_channel("v", v);
    const auto describe = [&](const channel<T>& c) {
      // The numerator is not centred, so a constant group is divided by the root of eps alone.
      const moments<T> m = c.group.variance == 0 ? c.group.unscaled() : c.group;
      wide_factor factor = m.root(eps) == 0 ? wide_factor{0} : quotient(c.weight, m.root(eps));
      factor.exponent += std::ilogb(double{m.about.scale});
      // A large factor meets the sigmoid first and a small one x, so neither product leaves the
      // range before the result does. What a T cannot hold of it goes to the other.
      const int size = factor.log2();
      const int shift = normal_exponent<T>(size - normal_exponent<T>(size));
      const auto power = static_cast<T>(std::ldexp(1.0, shift));
      const auto rest = static_cast<T>(factor.over<T>(shift));
      return channel_terms<T>{{static_cast<T>(gates.get(c.number)), size < 0 ? rest : power,
                               size < 0 ? power : rest, static_cast<T>(c.bias)}};
    };
    call.run(describe, [](vec<T> value, const vec<T>* terms) {
      const vec<T> gate = logistic(value * terms[0]);
      return fma(zero_where(gate == T{0}, value * terms[1]), gate * terms[2], terms[3]);
    });
  }
};

struct evonorm_b0_kernel {
  static constexpr const char* name = "evonorm_b0";

  template <class T>
  static void run(const input& x, const output& y, const input& variance, const input& v,
                  number eps, const norm_options& o) {
    channel_call<T> call(name, x, y, eps, o);
    call.measure_groups(static_cast<double>(greater<index>(x.rows, 1)));
    const line variances = call.variances(variance);
    const line gates = call.per_channel("v", v);
    const auto describe = [&](const channel<T>& c) {
      const double root = c.group.variance == 0 ? std::sqrt(eps.value)
                                                : c.group.root(eps) / double{c.group.about.scale};
      const double stored_root = root_of_sum(variances.get(c.number), eps);
      return channel_terms<T>{{static_cast<T>(gates.get(c.number)),
                               static_cast<T>(lesser(root, double{largest<T>})),
                               greater(static_cast<T>(stored_root), smallest_normal<T>),
                               static_cast<T>(c.weight), static_cast<T>(c.bias)}};
    };
    call.run(describe, [](vec<T> value, const vec<T>* terms) {
      const vec<T> divisor = at_least(fma(value, terms[0], terms[1]), terms[2]);
      vec<T> ratio = value / divisor;
      const mask<T> overflowed = divisor == infinity<T>;
      if (any(overflowed)) ratio = select(overflowed, T{1} / (terms[0] + terms[1] / value), ratio);
      return fma(ratio, terms[3], terms[4]);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// x sigmoid(v x) / sqrt(the group's variance + eps), with a v for each channel (Liu et al., 2020).
/// Before a bias, within 12 ULP for the rounded v x, or 0 where the sigmoid underflows.
/// x is samples x channels x positions, from `channels_first` or `channels_last`.
template <class Array>
void evonorm_s0(const Array& x, const output_view& y, any_real groups, const input_view& v,
                any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::evonorm_s0_kernel>(x)(x, y, groups, v, eps, o);
}

/// x / max(sqrt(variance + eps), v x + sqrt(the instance's variance + eps)), with a stored variance
/// and a v for each channel. The divisor is within 8 epsilon x the sum of its terms' sizes.
template <class Array>
void evonorm_b0(const Array& x, const output_view& y, const input_view& variance,
                const input_view& v, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::evonorm_b0_kernel>(x)(x, y, variance, v, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(evonorm_s0_kernel)
SOFTNORM_EXPORT(evonorm_b0_kernel)
