// LayerNorm with the mean absolute deviation in place of the standard one.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// For an extreme constant or eps: standardizes first, and then multiplies by what is left, which is
// 1 / (constant + eps / distance).
template <class T>
SOFTNORM_COLD wide<T> write_l1_in_two_steps(const norm_tile<T>& t, const moments<T>& m,
                                            const wide<T>& distance, double constant, double eps) {
  wide<T> inv_std = 0.0;
  const split_factor<T> left(t.shape, false, [&](index row) {
    if (!has_row(t.shape.active, row)) return extended_float{1};
    const int scale = std::ilogb(double{m.about.scale.lane(row)});
    extended_float share = quotient(eps, distance[row]);
    share.exponent += scale;
    const int size = eps > 0 ? at_least(share.log2(), std::ilogb(constant)) : std::ilogb(constant);
    const double divisor = std::ldexp(constant, -size) + share.over<double>(size);
    const extended_float inverse = quotient(1 / divisor, distance[row]);
    inv_std.set(row, std::ldexp(inverse.value, inverse.exponent + scale - size));
    return extended_float{1 / divisor, 0, -size};
  });
  const standardizer<T> s = m.dividing_by(distance);
  const auto f = [](vec<T> d, vec<T> factor, vec<T> shift, vec<T> power, vec<T> rest) {
    return fma(d, factor, shift) * power * rest;
  };
  t.write(compact(f), deviations<T>(t.x, s.about), s.factor, s.shift, left.power, left.high);
  return inv_std;
}

template <class T>
void write_l1_layer_norm(norm_tile<T>& t, double constant, double eps) {
  t.x.materialize();
  const moments<T> m = moments_of<true>(t.x, 0);
  const auto distance_of = [](vec<T> v, vec<T> scale, vec<T> minus_pivot, vec<T> offset) {
    return abs(fma(v, scale, minus_pivot) - offset);
  };
  const wide<T> distance =
      fold<sum<T>>(distance_of, t.x, m.about.scale, -m.about.pivot, m.offset.rounded()) /
      at_least(t.shape.sizes(), 1);
  const wide<T> spread = fma(distance, constant, wide<T>(m.about.scale) * eps);
  const wide_mask<T> extreme = (distance > 0.0) & ~is_usual(spread);
  const row_set rows = t.shape.rows_where(extreme);
  wide<T> inv_std = 0.0;
  if (rows != 0) {
    t.shape.with_only(rows,
                      [&] { inv_std = write_l1_in_two_steps(t, m, distance, constant, eps); });
    t.shape.drop(rows);
  }
  t.template write_divided<true>(t.x, m, spread);
  t.report(m, [&] {
    return select(extreme, inv_std,
                  select(distance == 0.0, 1 / eps, wide<T>(m.about.scale) / spread));
  });
}

struct l1_layer_norm_kernel {
  static constexpr const char* name = "l1_layer_norm";

  template <class T>
  static void run(const input& x, const output& y, number constant, number eps,
                  const norm_options& o) {
    const norm_call<T> call(name, x, y, o, reports::mean_and_inv_std);
    call.expect("constant", constant, positive<T>);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([=](norm_tile<T>& t) { write_l1_layer_norm(t, constant, eps); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = (x - mean) / (constant d + eps), where d is the mean of |x - mean| (after Hoffer et al.,
/// 2018).
/// @use Models trained without squares in their norms
/// @param constant Above 0. sqrt(pi / 2) matches `layer_norm` on normally distributed data.
/// @also mean, inv_std
/// @special A constant row gives exactly the bias, at eps = 0 too.
/// @error Within 8 epsilon x max(1 / constant, |y|) before the weight and bias.
template <class Array>
void l1_layer_norm(const Array& x, const output_view& y, any_real constant, any_real eps,
                   const norm_options& o = {}) {
  detail::kernel_for<detail::l1_layer_norm_kernel>(x)(x, y, constant, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(l1_layer_norm_kernel)
