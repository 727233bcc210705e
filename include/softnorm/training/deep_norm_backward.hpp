// The backward pass of DeepNorm.
#pragma once

#include <softnorm/training/standardized_gradient.hpp>

SOFTNORM_BEGIN_DETAIL

// For each of `rows`, a power of two times which x + alpha residual cannot overflow.
template <class T>
SOFTNORM_COLD vec<T> safe_shrink(const tile<T>& shape, vec<T> alpha, row_set rows) {
  vec<T> shrink = T{1};
  shape.each_row(rows, [&](index row) {
    const int size = std::ilogb(at_least(magnitude(double{alpha.lane(row)}), 1.0));
    shrink.set_lane(row, static_cast<T>(std::ldexp(0.25, -size)));
  });
  return shrink;
}

// It normalizes s times `shrink`, which is 1 but in a second try for rows that overflowed.
template <class T>
SOFTNORM_NOINLINE void write_deep_gradient(const norm_gradient_tile<T>& t,
                                           const source<T>& residual, const tensor& dresidual,
                                           vec<T> alpha, double eps, vec<T> shrink = T{1}) {
  const auto add = [](const auto& v, const auto& r, vec<T> of_v, vec<T> of_r) {
    return v * of_v + r * of_r;
  };
  auto added = derive(add, t.x, residual, shrink, alpha * shrink);
  added.materialize();
  const measured_gradient<true, T> found(t, added, eps);
  const moments<T>& m = found.m;
  const row_set overflowed = t.shape.rows_where(~(m.variance >= 0.0));
  if (overflowed != 0 && !any(shrink < T{1}))
    return write_deep_gradient(t, residual, dresidual, alpha, eps,
                               safe_shrink(t.shape, alpha, overflowed));
  const standardizer<T> s = m.dividing_by(root_when_scaled(m, wide<T>(eps) * shrink * shrink));
  const deviations<T> d(added, s.about);
  const row_terms<T, 4> by = found.terms_of_means(s);
  t.add_to_columns(d, {{s.factor, s.shift}});
  const auto rule = [](const auto& g, const auto& v, const row_terms<T, 4>& own,
                       const row_terms<T, 3>& last) {
    const auto ds = standardized_rule{}(g, v, own).second * last[0];
    return pair_of(ds * last[1], ds * last[2]);
  };
  write_gradient_pair(t.shape.y, dresidual, t.accumulates(), t.weighted(rule), t.dy, t.weight, d,
                      by, row_terms<T, 3>{{s.about.scale, shrink, alpha * shrink}});
}

struct deep_norm_backward_kernel {
  static constexpr const char* name = "deep_norm_backward";

  template <class T>
  static void run(const input& x, const input& residual, const input& dy, const output& dx,
                  const output& dresidual, const row_value& alpha, number eps,
                  const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o);
    call.reads("residual", residual);
    call.writes("dresidual", dresidual);
    call.expect("alpha", alpha, any_finite<T>);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([&](norm_gradient_tile<T>& t) {
      write_deep_gradient(t, t.of(residual), dresidual, t.rounded(alpha), eps);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `deep_norm`: dx is that of `layer_norm` at s = x + alpha residual, and
/// dresidual = alpha dx.
/// @use Training a very deep post-norm model
/// @param x The sublayer's output, groups x rows x cols.
/// @param residual The sublayer's input, of x's shape.
/// @param dresidual Receives the gradient by the residual, of x's shape. It may be dy or
///   `residual`.
/// @param alpha The forward pass's alpha, of either sign.
/// @special s may lie beyond the compute type's range. A constant row of s at eps = 0 has the
///   gradients 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void deep_norm_backward(const Array& x, const input_view& residual, const input_view& dy,
                        const output_view& dx, const output_view& dresidual, const row_value& alpha,
                        any_real eps, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::deep_norm_backward_kernel>(x)(x, residual, dy, dx, dresidual, alpha,
                                                           eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(deep_norm_backward_kernel)
