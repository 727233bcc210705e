// The backward pass of normalization over groups of channels.
#pragma once

#include <softnorm/training/batch_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The sums over a group's channels of two lanes each, in every lane.
template <class T>
pair<wide<T>> over_group(const tensor& x, index sample, interval channels,
                         function_ref<pair<wide<T>>(channel_tile<T>&)> lanes) {
  pair<compensated_sum<double>> all{{0, 0}, {0, 0}};
  for_each_channel_tile<T>(x, {sample, sample + 1}, channels, [&](channel_tile<T>& t) {
    const pair<wide<T>> own = lanes(t);
    t.shape().each_row([&](index row) {
      add_exactly(all.first.high, all.first.low, own.first[row]);
      add_exactly(all.second.high, all.second.low, own.second[row]);
    });
  });
  return {value_of_sum(all.first), value_of_sum(all.second)};
}

// `sums` gets those of dy and of dy h for each channel of this sample, unless they are absent.
template <class T>
void write_group_gradient(const channel_gradient_call<T>& call, const tensor& dy, const tensor& dx,
                          index sample, interval channels, double eps, bool accumulate,
                          pair<line> sums) {
  const tensor& x = call.x();
  const auto count = static_cast<double>(at_least<index>(channels.size() * x.cols, 1));
  const auto sums_about = [&](const scale_and_pivot<T>& about) {
    const scale_and_pivot<T> shared{about.scale.front(), about.pivot.front(), about.is_identity};
    return over_group<T>(x, sample, channels,
                         [&](channel_tile<T>& t) { return t.sums_about(shared); });
  };
  const moments<T> m = moments_by<T>(tile<T>(1, 0), count, eps, sums_about).for_row(0);
  const standardizer<T> s = m.dividing_by(m.root(eps));
  const pair<wide<T>> weighted = over_group<T>(x, sample, channels, [&](channel_tile<T>& t) {
    const pair<wide<T>> own = t.gradient_sums(dy, s);
    t.put(sums.first, own.first);
    t.put(sums.second, own.second);
    return pair<wide<T>>{own.first * call.weights_of(t), own.second * call.weights_of(t)};
  });
  for_each_channel_tile<T>(x, {sample, sample + 1}, channels, [&](channel_tile<T>& t) {
    t.write_backward(dy, dx, accumulate, s,
                     {call.weights_of(t), weighted.first / count, weighted.second / count, s.factor,
                      s.about.scale});
  });
}

struct group_norm_backward_kernel {
  static constexpr const char* name = "group_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number groups, number eps,
                  const norm_gradient_options& o) {
    channel_gradient_call<T> call(name, x, dy, dx, eps, o);
    const index count = expect_groups(call, groups);
    const bool has_sums = o.dweight.present() || o.dbias.present();
    if (has_sums) refuse_team(call, o.executor);
    double* const work = has_sums ? expect_work(call, o.work) : nullptr;
    const auto sums_of = [&](index sample, index which) {
      return has_sums ? line{reinterpret_cast<char*>(work + (2 * sample + which) * x.rows), 1,
                             element::f64}
                      : line{};
    };
    const index size = count == 0 ? 0 : x.rows / count;
    share_whole_items(o.executor, x.groups * count, size * x.cols, [&](index first, index last) {
      for (; first < last; ++first) {
        const index sample = first / count;
        const index begin = first % count * size;
        write_group_gradient<T>(call, dy, dx, sample, {begin, begin + size}, eps, o.accumulate,
                                {sums_of(sample, 0), sums_of(sample, 1)});
      }
    });
    const line outputs[] = {call.dbias, call.dweight};
    for (index which = 0; which < 2; ++which) {
      for (index channel = 0; channel < x.rows && is_given(outputs[which]); ++channel) {
        compensated_sum<double> all{0, 0};
        for (index sample = 0; sample < x.groups; ++sample)
          add_exactly(all.high, all.low, sums_of(sample, which).get(channel));
        write_or_add(outputs[which], channel, value_of_sum(all), o.accumulate);
      }
    }
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `group_norm`: dx = (t - mean t - h mean(t h)) / sqrt(variance + eps), with
/// the means taken over each group of channels in each sample. h is the normalized x, and t is dy
/// times its channel's weight. With a group for each channel, it is the backward pass of
/// `instance_norm`.
/// @use Training with GroupNorm or InstanceNorm
/// @param x The forward pass's input: samples x channels x positions, from `channels_first` or
///   `channels_last`.
/// @param groups A whole number, at least 1, that divides the number of channels.
/// @special A constant group at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void group_norm_backward(const Array& x, const input_view& dy, const output_view& dx,
                         any_real groups, any_real eps, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::group_norm_backward_kernel>(x)(x, dy, dx, groups, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(group_norm_backward_kernel)
