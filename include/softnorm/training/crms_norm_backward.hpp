// The backward pass of compressed RMSNorm.
#pragma once

#include <softnorm/norm/crms_norm.hpp>
#include <softnorm/training/standardized_gradient.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
void write_crms_gradient(norm_gradient_tile<T>& t, double eps) {
  const source<T>& x = norm_tile<T>::held(t.x);
  const wide<T> count = static_cast<double>(t.shape.width + 1);
  wide<T> of_d = 0.0;  // these two sums are in the scale that is tried last, which is m's
  wide<T> of_products = 0.0;
  const moments<T> m =
      moments_by(t.shape, count, eps, [&](const scale_and_pivot<T>& about) SOFTNORM_NOINLINE {
        const auto terms = [](const auto& g, const auto& d) { return pair_of(d, g * d); };
        const auto found =
            t.template fold<both<crms_sums<T>, sum<T>>>(terms, deviations<T>(x, about));
        of_d = found.first.first;
        of_products = found.second;
        return squares_with_last(found.first);
      });
  const wide<T> root = m.root(eps);
  const wide<T> inverse = select(root == 0.0, 0, wide<T>(1) / root);
  const wide<T> tilt = mean_of(of_products * inverse, count);
  const standardizer<T> s = m.dividing_by(root);
  write_by_rule<standardized_rule>(t, s, rule_terms(s, tilt * (of_d * inverse), tilt));
}

struct crms_norm_backward_kernel {
  static constexpr const char* name = "crms_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number eps,
                  const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o);
    call.expect("eps", eps, non_negative<T>);
    call.tallness = summed_tallness;
    call.for_each_tile([=](norm_gradient_tile<T>& t) { write_crms_gradient(t, eps); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `crms_norm`: dx = (t - (h + sum h) (sum t h) / (n + 1)) / root, for rows of
/// n columns. h = x / root is the normalized x, and t is dy times the weight.
/// @use Training on a compressed residual stream
/// @special A row of zeros at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void crms_norm_backward(const Array& x, const input_view& dy, const output_view& dx, any_real eps,
                        const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::crms_norm_backward_kernel>(x)(x, dy, dx, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(crms_norm_backward_kernel)
