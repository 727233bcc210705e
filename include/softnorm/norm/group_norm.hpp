// Normalization over groups of channels, within each sample.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/norm/channel_call.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T, bool Silu = false>
void run_group_norm(const char* name, const tensor& x, const tensor& y, double groups, double eps,
                    const norm_options& o) {
  channel_call<T> call(name, x, y, eps, o, reports::mean_and_inv_std);
  call.measure_groups(groups);
  const auto describe = [=](const channel_lanes<T>& c) {
    const standardizer<T> s = c.group.dividing_by(c.group.root(eps));
    return channel_terms<T>{
        {s.about.scale, -s.about.pivot, s.factor, s.shift, c.weight.rounded(), c.bias.rounded()}};
  };
  call.run(describe, [](vec<T> v, const channel_terms<T>& terms) {
    v = fma(fma(fma(v, terms[0], terms[1]), terms[2], terms[3]), terms[4], terms[5]);
    return Silu ? silu(v) : v;
  });
}

struct group_norm_kernel {
  static constexpr const char* name = "group_norm";

  template <class T>
  static void run(const input& x, const output& y, number groups, number eps,
                  const norm_options& o) {
    run_group_norm<T>(name, x, y, groups, eps, o);
  }
};

struct group_norm_silu_kernel {
  static constexpr const char* name = "group_norm_silu";

  template <class T>
  static void run(const input& x, const output& y, number groups, number eps,
                  const norm_options& o) {
    run_group_norm<T, true>(name, x, y, groups, eps, o);
  }
};

struct instance_norm_kernel {
  static constexpr const char* name = "instance_norm";

  template <class T>
  static void run(const input& x, const output& y, number eps, const norm_options& o) {
    run_group_norm<T>(name, x, y, static_cast<double>(greater<index>(x.rows, 1)), eps, o);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// `layer_norm` over each of `groups` runs of channels (Wu and He, 2018), to the same bound.
/// x is samples x channels x positions, from `channels_first` or `channels_last`.
/// Weight and bias have a value for each channel; `mean` and `inv_std` get samples x groups.
template <class Array>
void group_norm(const Array& x, const output_view& y, any_real groups, any_real eps,
                const norm_options& o = {}) {
  detail::kernel_for<detail::group_norm_kernel>(x)(x, y, groups, eps, o);
}

/// v sigmoid(v) of `group_norm`'s result v, weight and bias included. It adds 7 ULP to v's error.
template <class Array>
void group_norm_silu(const Array& x, const output_view& y, any_real groups, any_real eps,
                     const norm_options& o = {}) {
  detail::kernel_for<detail::group_norm_silu_kernel>(x)(x, y, groups, eps, o);
}

/// `group_norm` with a group for each channel (Ulyanov et al., 2016).
template <class Array>
void instance_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::instance_norm_kernel>(x)(x, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(group_norm_kernel)
SOFTNORM_EXPORT(group_norm_silu_kernel)
SOFTNORM_EXPORT(instance_norm_kernel)
