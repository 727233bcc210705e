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
      const standardizer<T> s =
          c.group.variance == 0 ? c.group.unscaled().standardize(eps) : c.group.standardize(eps);
      return channel_terms<T>{{static_cast<T>(gates.get(c.number)), s.about.scale,
                               finite_term<T>(double{s.factor} * c.weight),
                               static_cast<T>(c.bias)}};
    };
    call.run(describe, [](vec<T> value, const vec<T>* terms) {
      return fma(value * terms[1] * terms[2], logistic(value * terms[0]), terms[3]);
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
      return channel_terms<T>{{static_cast<T>(gates.get(c.number)),
                               static_cast<T>(1 / c.group.inv_std(eps)),
                               static_cast<T>(std::sqrt(variances.get(c.number) + eps)),
                               static_cast<T>(c.weight), static_cast<T>(c.bias)}};
    };
    call.run(describe, [](vec<T> value, const vec<T>* terms) {
      return fma(value / at_least(fma(value, terms[0], terms[1]), terms[2]), terms[3], terms[4]);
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
