// The logits of WCDAS, which has a wrapped Cauchy density for each class.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/training/norm_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The density (1 - rho^2) / (2 pi D) at a cosine c, with rho = sigmoid(w) and
// D = 1 + rho^2 - 2 rho c. D is taken as a sum of positive terms, so that it does not cancel.
template <class T>
struct wrapped_cauchy {
  vec<T> rho;
  vec<T> rest;  // 1 - rho
  vec<T> gap;   // 1 - c
  vec<T> distance;

  SOFTNORM_INLINE wrapped_cauchy(vec<T> c, vec<T> w)
      : rho(logistic(w)),
        rest(logistic(-w)),
        gap(T{1} - c),
        distance(fma(rho + rho, gap, rest * rest)) {}

  SOFTNORM_INLINE vec<T> density() const { return rest * (rho + T{1}) / (distance * two_pi); }
  SOFTNORM_INLINE vec<T> by_cosine() const { return (rho + rho) * density() / distance; }
  SOFTNORM_INLINE vec<T> by_w() const {
    const vec<T> numerator = rest * rest - gap * fma(rho, rho, T{1});
    return numerator / (distance * distance * (two_pi / 2)) * rho * rest;
  }

 private:
  static constexpr T two_pi = T(6.283185307179586);
};

struct wcdas_logits_kernel {
  static constexpr const char* name = "wcdas_logits";

  template <class T>
  static void run(const input& x, const input& w, const output& y, const norm_options& o) {
    norm_call<T> call(name, x, y, o);
    call.refuse("weight", o.weight.present());
    call.refuse("bias", o.bias.present());
    call.expect_shape("w", w, 1, 1, x.cols);
    call.broadcasts("w", w);
    const auto density = [](vec<T> c, vec<T> own) { return wrapped_cauchy<T>(c, own).density(); };
    call.for_each_tile([&](norm_tile<T>& t) { map(t.shape.y, compact(density), t.x, t.of(w)); });
  }
};

struct wcdas_logits_backward_kernel {
  static constexpr const char* name = "wcdas_logits_backward";

  template <class T>
  static void run(const input& x, const input& w, const input& dy, const output& dx,
                  const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o);
    call.refuse("weight", o.weight.present());
    call.refuse("dbias", o.dbias.present());
    call.expect_shape("w", w, 1, 1, x.cols);
    call.broadcasts("w", w);
    const auto by_w = [](vec<T> c, vec<T> own) { return wrapped_cauchy<T>(c, own).by_w(); };
    const auto rule = [](vec<T> g, vec<T> c, vec<T> own) {
      return g * wrapped_cauchy<T>(c, own).by_cosine();
    };
    call.for_each_tile([&](norm_gradient_tile<T>& t) {
      const source<T> own(t.shape, w);
      t.add_to_columns(derive(compact(by_w), t.x, own));
      t.write(T{1}, compact(rule), t.x, own);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The logits of WCDAS (Han, 2023), a wrapped Cauchy density for each class: y = (1 - rho^2) / (2
/// pi (1 + rho^2 - 2 rho x)), with rho = sigmoid(w). The loss is `cross_entropy` of y, with a
/// scale.
/// @use Classifying by cosines, with long-tailed classes
/// @param x The cosines, groups x rows x classes.
/// @param w Each class's learned concentration, as one row.
/// @refuses weight, weight_offset, bias
/// @special There are no statistics, so a NaN in x reaches only its own output.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void wcdas_logits(const Array& x, const input_view& w, const output_view& y,
                  const norm_options& o = {}) {
  detail::kernel_for<detail::wcdas_logits_kernel>(x)(x, w, y, o);
}

/// The backward pass of `wcdas_logits`: dx = 2 rho y dy / (1 + rho^2 - 2 rho x), where y is the
/// forward pass's output and rho = sigmoid(w). The option `dweight` receives the gradient of w.
/// @use Training with WCDAS
/// @param x The cosines, groups x rows x classes.
/// @param w Each class's learned concentration, as one row.
/// @refuses weight, weight_offset, dbias
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void wcdas_logits_backward(const Array& x, const input_view& w, const input_view& dy,
                           const output_view& dx, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::wcdas_logits_backward_kernel>(x)(x, w, dy, dx, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(wcdas_logits_kernel)
SOFTNORM_EXPORT(wcdas_logits_backward_kernel)
