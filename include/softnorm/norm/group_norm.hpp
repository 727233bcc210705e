// Normalization over groups of channels, within each sample.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/norm/channel_call.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T, bool Silu = false>
void run_group_norm(const char* name, const tensor& x, const tensor& y, double groups, double eps,
                    const norm_options& o) {
  channel_call<T> call(name, x, y, eps, o, reports::mean_and_inv_std);
  call.measure_groups(groups, {4, &standardizing_terms<T>});
  const auto describe = [](const channel_lanes<T>& c) {
    return row_terms<T, 4>{{c.weight.rounded(), c.bias, T{0}, T{0}}};
  };
  call.run(describe, [](vec<T> v, const channel_terms<T>& terms) {
    v = fma(standardized(v, terms), terms[4], terms[5]);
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
    run_group_norm<T>(name, x, y, static_cast<double>(at_least<index>(x.rows, 1)), eps, o);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = (x - mean) / sqrt(variance + eps), with the statistics of each group of channels in each
/// sample (Wu and He, 2018). The weight and bias have a value for each channel. The options `mean`
/// and `inv_std` receive samples x groups values.
/// @use Diffusion models
/// @param x The input, samples x channels x positions, from `channels_first` or `channels_last`.
///   Neither x nor y can be an 8-bit view.
/// @param groups How many equal runs the channels are cut into. A whole number from 1 that divides
///   the number of channels.
/// @also mean, inv_std
/// @special A constant group gives exactly the bias, at eps = 0 too.
/// @error Within 4 epsilon x max(1, |y|) before the weight and bias.
template <class Array>
void group_norm(const Array& x, const output_view& y, any_real groups, any_real eps,
                const norm_options& o = {}) {
  detail::kernel_for<detail::group_norm_kernel>(x)(x, y, groups, eps, o);
}

/// y = v sigmoid(v), where v = (x - mean) / sqrt(variance + eps) weight + bias is the result of
/// `group_norm`. The weight and bias have a value for each channel. The options `mean` and
/// `inv_std` receive samples x groups values.
/// @use A U-Net's residual blocks
/// @param x The input, samples x channels x positions, from `channels_first` or `channels_last`.
///   Neither x nor y can be an 8-bit view.
/// @param groups How many equal runs the channels are cut into. A whole number from 1 that divides
///   the number of channels.
/// @also mean, inv_std
/// @special y is 0 where sigmoid(v) is below the smallest normal number.
/// @error v has the bound of `group_norm`. The SiLU adds 7 ULP to that error, which its slope of at
///   most 1.1 carries to y.
template <class Array>
void group_norm_silu(const Array& x, const output_view& y, any_real groups, any_real eps,
                     const norm_options& o = {}) {
  detail::kernel_for<detail::group_norm_silu_kernel>(x)(x, y, groups, eps, o);
}

/// y = (x - mean) / sqrt(variance + eps), with the statistics of each channel in each sample
/// (Ulyanov et al., 2016). It is `group_norm` with a group for each channel. The weight and bias
/// have a value for each channel. The options `mean` and `inv_std` receive samples x channels
/// values.
/// @use Style transfer
/// @param x The input, samples x channels x positions, from `channels_first` or `channels_last`.
///   Neither x nor y can be an 8-bit view.
/// @also mean, inv_std
/// @special A constant channel gives exactly the bias, at eps = 0 too.
/// @error Within 4 epsilon x max(1, |y|) before the weight and bias.
/// @gradient `group_norm_backward()`, with a group for each channel.
template <class Array>
void instance_norm(const Array& x, const output_view& y, any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::instance_norm_kernel>(x)(x, y, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(group_norm_kernel)
SOFTNORM_EXPORT(group_norm_silu_kernel)
SOFTNORM_EXPORT(instance_norm_kernel)
