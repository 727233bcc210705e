// The backward pass of RMSNorm with a SiLU gate.
#pragma once

#include <softnorm/norm/gated_rms_norm.hpp>
#include <softnorm/training/silu_parts.hpp>
#include <softnorm/training/standardized_gradient.hpp>

SOFTNORM_BEGIN_DETAIL

// One loop serves both orders, and it needs no copy that converts halves.
using gated_product = in_form<loop_form::unrolled, times_silu>;

// For each of `rows`, a power of two by whose square x silu(gate) comes well within range.
template <class T>
SOFTNORM_COLD vec<T> lift_into_range(const source<T>& x, row_set rows, row_set overflowed) {
  const vec<T> sizes = fold<maximum<T>>(compact([](vec<T> v) { return abs(v); }), x);
  vec<T> lift = T{1};
  x.shape.each_row(rows, [&](index row) {
    const double size = sizes.lane(row);
    if (size == 0 || !is_finite(size)) return;
    const int wanted = has_row(overflowed, row) ? -2 : 64;
    lift.set_lane(row, static_cast<T>(std::ldexp(1.0, (wanted - std::ilogb(size)) / 2)));
  });
  return lift;
}

// `x` is the tile's own times lift^2. That is 1, but in a second try for rows out of range.
template <class T>
SOFTNORM_NOINLINE void write_gradient_gated_first(const norm_gradient_tile<T>& t,
                                                  const source<T>& x, const source<T>& gate,
                                                  const tensor& dgate, double eps,
                                                  vec<T> lift = T{1}) {
  auto product = derive(gated_product{}, x, gate);
  product.materialize();
  const measured_gradient<false, T> found(t, product, eps);
  const moments<T>& m = found.m;
  const wide<T> root = root_when_scaled(m, wide<T>(eps) * lift * lift * lift * lift);
  if (!m.about.is_identity && &x == &t.x) {
    if (const row_set rows = t.shape.rows_where(~(root / m.about.scale >= least_variance<T>))) {
      lift = lift_into_range(x, rows, t.shape.rows_where(~(root >= 0.0)));
      const auto lifted = derive(compact([](vec<T> v, vec<T> by) { return v * by * by; }), x, lift);
      return write_gradient_gated_first<T>(t, lifted, gate, dgate, eps, lift);
    }
  }
  const standardizer<T> s = m.dividing_by(root);
  const row_terms<T, 4> by = found.terms_of_means(s);
  t.add_to_columns(deviations<T>(product, s.about), {{s.factor, s.shift}});
  const auto rule = [](const auto& g, const auto& v, const auto& z, const row_terms<T, 4>& own,
                       vec<T> scale, vec<T> lifted) {
    const silu_parts open(z);
    const auto inner = standardized_rule{}(g, v * open.value * scale, own).second;
    return pair_of(inner * open.value * scale * lifted * lifted, v * open.slope * inner * scale);
  };
  write_gradient_pair(t.shape.y, dgate, t.accumulates(), t.weighted(rule), t.dy, t.weight, x, gate,
                      by, s.about.scale, lift);
}

// dx and dgate, where the gate follows the weight and the bias.
template <class T>
struct gated_last_rule : stepwise {
  T offset;

  template <class Step, class Row>
  SOFTNORM_INLINE auto operator()(Step step, const Row& dy, const Row& weight, const Row& bias,
                                  const Row& gate, const Row& x, const row_terms<T, 4>& by,
                                  vec<T> scale) const {
    const silu_parts open(gate.load(step));
    const auto t = through_weight(step, dy, weight, offset);
    const auto [h, inner] = standardized_rule{}(t * open.value, x.load(step) * scale, by);
    const auto by_open = bias.present() ? fma(dy.load(step), bias.load(step), t * h) : t * h;
    return pair_of(inner * scale, by_open * open.slope);
  }
};

template <class T>
void write_gradient_gated_last(const norm_gradient_tile<T>& t, const source<T>& gate,
                               const tensor& dgate, double eps, const tensor& bias) {
  auto passed = derive(gated_product{}, t.dy, gate);
  passed.materialize();
  const norm_gradient_tile<T> norm = t.with_dy(passed);
  const measured_gradient<false, T> found(norm, t.x, eps);
  const standardizer<T> s = found.m.dividing_by(found.m.root(eps));
  const row_terms<T, 4> by = found.terms_of_means(s);
  norm.add_to_columns(deviations<T>(t.x, s.about), {{s.factor, s.shift}});
  write_gradient_pair(t.shape.y, dgate, t.accumulates(), gated_last_rule<T>{{}, t.weight_offset()},
                      t.dy, t.weight, t.of(bias), gate, t.x, by, s.about.scale);
}

struct gated_rms_norm_backward_kernel {
  static constexpr const char* name = "gated_rms_norm_backward";

  template <class T>
  static void run(const input& x, const input& gate, const input& dy, const output& dx,
                  const output& dgate, gating order, number eps, const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o, takes_bias);
    call.reads("gate", gate);
    call.writes("dgate", dgate);
    call.expect("order", static_cast<double>(order), any_gating);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([&](norm_gradient_tile<T>& t) {
      order == gating::before_norm ? write_gradient_gated_first(t, t.x, t.of(gate), dgate, eps)
                                   : write_gradient_gated_last(t, t.of(gate), dgate, eps, o.bias);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `gated_rms_norm`. With `before_norm`, dx = d silu(gate) and dgate = d x
/// silu'(gate), where d is what `rms_norm_backward` gives at x silu(gate). With `after_norm`, dx is
/// what it gives for dy silu(gate), and dgate = dy rms_norm(x) silu'(gate). That norm includes the
/// bias, so give the forward pass's.
/// @use Training Mamba-2 or Qwen3-Next
/// @param gate The gate before its SiLU, of x's shape.
/// @param dgate Receives the gradient by the gate, of x's shape. It may be dy or `gate`.
/// @param order The forward pass's order.
/// @also bias
/// @special x silu(gate) may lie beyond the compute type's range. A gate of -inf has the gradient
///   0. If all that a row normalizes is 0, and eps is too, its gradients are 0, but for what the
///   bias adds to dgate.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void gated_rms_norm_backward(const Array& x, const input_view& gate, const input_view& dy,
                             const output_view& dx, const output_view& dgate, gating order,
                             any_real eps, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::gated_rms_norm_backward_kernel>(x)(x, gate, dy, dx, dgate, order, eps,
                                                                o);
}

SOFTNORM_END

SOFTNORM_EXPORT(gated_rms_norm_backward_kernel)
