// The backward pass of partial RMSNorm.
#pragma once

#include <softnorm/norm/partial_rms_norm.hpp>
#include <softnorm/training/standardized_gradient.hpp>

SOFTNORM_BEGIN_DETAIL

// As an argument of a pass, the mask of the first `count` columns.
template <class T>
struct leading_columns {
  index count;

  template <class Step>
  friend SOFTNORM_INLINE auto load(const leading_columns& own, Step step) {
    const vec<T> left = static_cast<T>(own.count - step.at);
    const vec<T> ramp = vec<T>::ramp();
    if constexpr (std::is_same_v<Step, four_registers>) {
      constexpr auto lanes = static_cast<T>(vec<T>::size);
      return four_of(ramp, ramp + lanes, ramp + 2 * lanes, ramp + 3 * lanes) < left;
    } else {
      return ramp < left;
    }
  }
};

struct partial_rule {
  static constexpr loop_form form = loop_form::compact;
  template <class V, class T, class Mask>
  SOFTNORM_INLINE pair<V> operator()(const V& t, const V& d, const row_terms<T, 4>& by,
                                     const Mask& is_measured) const {
    const V h = d * by[0];
    return {h, fma(t, by[0], zero_unless(is_measured, h * by[2]))};
  }
};

struct partial_rms_norm_backward_kernel {
  static constexpr const char* name = "partial_rms_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number count, number eps,
                  const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o);
    call.expect("eps", eps, non_negative<T>);
    const index measured = expect_measured_count(call, count);
    call.tallness = summed_tallness;
    call.for_each_tile([=](norm_gradient_tile<T>& t) {
      const auto [m, root] = measure_start(norm_tile<T>::held(t.x), measured, eps);
      const standardizer<T> s = m.dividing_by(root);
      const wide<T> along = gradient_sums_about<false>(s.about, t, t.x).second * s.factor;
      const wide<T> tilt = mean_of<T>(along, static_cast<double>(measured));
      write_by_rule<partial_rule>(t, s, rule_terms<T>(s, 0.0, tilt), leading_columns<T>{measured});
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `partial_rms_norm`: dx = (t - h (sum t h) / count) / sqrt(m + eps) in the
/// first `count` columns, and t / sqrt(m + eps) after them. The sum is over the whole row, h is the
/// normalized x, and t is dy times the weight.
/// @use Training with pRMSNorm
/// @param count A whole number from 1 to the row's length.
/// @special A NaN or an infinity in x past the first `count` columns reaches dx only in those first
///   columns. If m + eps is 0, a finite row has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void partial_rms_norm_backward(const Array& x, const input_view& dy, const output_view& dx,
                               any_real count, any_real eps, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::partial_rms_norm_backward_kernel>(x)(x, dy, dx, count, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(partial_rms_norm_backward_kernel)
