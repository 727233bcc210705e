// The backward passes of the norms that have no statistics.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/training/norm_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// For y = f(alpha x + shift), given the sources of f and of its slope.
template <class T>
SOFTNORM_NOINLINE void write_squashed_gradient(norm_gradient_tile<T>& t, const source<T>& h,
                                               const source<T>& slope, vec<T> alpha,
                                               row_gradient& dalpha, row_gradient& dshift) {
  if (t.wanted != gradients::of_arrays && (dalpha.is_wanted() || dshift.is_wanted())) {
    const auto terms = [](const auto& g, const auto& by, const auto& v) {
      return pair_of(zero_where(by == T{0}, g * by * v), g * by);  // an infinite x has no slope
    };
    const auto [of_alpha, of_shift] = t.template fold<both<sum<T>>>(terms, slope, t.x);
    dalpha.add(t.chunk, t.shape, of_alpha);
    dshift.add(t.chunk, t.shape, of_shift);
  }
  if (t.wanted == gradients::of_row_values) return;
  t.add_to_columns(h);
  t.write(alpha, times, slope);
}

struct dyt_backward_kernel {
  static constexpr const char* name = "dyt_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const row_value& alpha,
                  const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o, takes_dalpha);
    call.expect("alpha", alpha, any_finite<T>);
    row_gradient dalpha(call, "dalpha", o.dalpha, o.accumulate, alpha);
    row_gradient none(call, "dshift", o.dshift, o.accumulate);
    call.differentiates(dalpha);
    call.for_each_tile([&](norm_gradient_tile<T>& t) {
      auto h = derive([](const auto& v, vec<T> by) { return tanh(v * by); }, t.x, t.rounded(alpha));
      h.materialize();
      const auto slope = derive([](const auto& v) { return tanh_slope(v); }, h);
      write_squashed_gradient<T>(t, h, slope, t.rounded(alpha), dalpha, none);
    });
  }
};

struct derf_backward_kernel {
  static constexpr const char* name = "derf_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const row_value& alpha,
                  const row_value& shift, const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o, takes_dalpha | takes_dshift);
    call.expect("alpha", alpha, any_finite<T>);
    call.expect("shift", shift, any_finite<T>);
    row_gradient dalpha(call, "dalpha", o.dalpha, o.accumulate, alpha);
    row_gradient dshift(call, "dshift", o.dshift, o.accumulate, shift);
    call.differentiates(dalpha);
    call.differentiates(dshift);
    const auto value = [](vec<T> v, vec<T> by, vec<T> on) { return erf(v * by + on); };
    const auto bell = [](const auto& v, vec<T> by, vec<T> on) {
      const auto u = v * by + on;
      return exp_bounded(-(u * u)) * T(1.1283791670955126);  // 2 / sqrt(pi)
    };
    call.for_each_tile([&](norm_gradient_tile<T>& t) {
      const vec<T> by = t.rounded(alpha);
      auto slope = derive(bell, t.x, by, t.rounded(shift));
      slope.materialize();
      write_squashed_gradient<T>(t, derive(compact(value), t.x, by, t.rounded(shift)), slope, by,
                                 dalpha, dshift);
    });
  }
};

struct affine_backward_kernel {
  static constexpr const char* name = "affine_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx,
                  const norm_gradient_options& o) {
    norm_gradient_call<T>(name, x, dy, dx, o).for_each_tile([](norm_gradient_tile<T>& t) {
      t.add_to_columns(t.x);
      t.write(T{1}, unchanged);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `dyt`: dx = alpha v, where v = t (1 - tanh^2(alpha x)) and t is dy times
/// the weight. The option `dalpha` receives sum v x.
/// @use Training with Dynamic Tanh
/// @param alpha The forward pass's alpha, of either sign.
/// @also dalpha
/// @special An infinite x has the gradient 0, and adds nothing to `dalpha`.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void dyt_backward(const Array& x, const input_view& dy, const output_view& dx,
                  const row_value& alpha, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::dyt_backward_kernel>(x)(x, dy, dx, alpha, o);
}

/// The backward pass of `derf`: dx = alpha v, where v = t erf'(alpha x + shift) and t is dy times
/// the weight. The option `dalpha` receives sum v x, and `dshift` receives sum v.
/// @use Training with Derf
/// @param alpha The forward pass's alpha, of either sign.
/// @param shift The forward pass's shift, of either sign.
/// @also dalpha, dshift
/// @special An infinite x has the gradient 0, and adds nothing to `dalpha` or `dshift`.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void derf_backward(const Array& x, const input_view& dy, const output_view& dx,
                   const row_value& alpha, const row_value& shift,
                   const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::derf_backward_kernel>(x)(x, dy, dx, alpha, shift, o);
}

/// The backward pass of `affine`: dx is dy times the weight, and `dweight` is a sum of dy x.
/// @use Training a weight and a bias without a norm, as in FiLM
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void affine_backward(const Array& x, const input_view& dy, const output_view& dx,
                     const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::affine_backward_kernel>(x)(x, dy, dx, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(dyt_backward_kernel)
SOFTNORM_EXPORT(derf_backward_kernel)
SOFTNORM_EXPORT(affine_backward_kernel)
