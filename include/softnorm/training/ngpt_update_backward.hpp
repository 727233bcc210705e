// The backward pass of nGPT's step along the unit sphere.
#pragma once

#include <softnorm/norm/ngpt_update.hpp>
#include <softnorm/training/standardized_gradient.hpp>

SOFTNORM_BEGIN_DETAIL

// The parts of du that reach a and b.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE pair<V> split_by_rate(const V& du, const V& rate) {
  return {du * (T{1} - abs(rate)), du * abs(rate)};
}

template <class T>
void write_ngpt_gradient(const norm_gradient_tile<T>& t, const source<T>& block,
                         const source<T>& rates, const tensor& dblock) {
  using unit = unit_scaling<T>;
  const unit from = unit::of(t.x);
  const unit to = unit::of(block);
  auto u = derive(ngpt_step{}, t.x, block, rates, from, to);
  u.materialize();
  const measured_gradient<false, T> found(t, u, 0);
  const standardizer<T> s = found.m.dividing_by(euclidean_norm(found.m, t.shape));
  const auto past_norm = [](const auto& g, const auto& v, const row_terms<T, 4>& by, vec<T> scale) {
    return standardized_rule{}(g, v * scale, by).second * scale;
  };
  auto du =
      derive(past_norm, t.dy, u, rule_terms<T>(s, 0.0, found.sums_along(s).second), s.about.scale);
  du.materialize();  // in the place of u

  const auto by_rate = [](vec<T> h, vec<T> b, vec<T> rate, const unit& of_h, const unit& of_b) {
    const vec<T> way = of_b(b) - of_h(h);
    return zero_unless(rate > T{0}, way) - zero_unless(rate < T{0}, way);
  };
  t.with_dy(du).add_to_columns(derive(by_rate, t.x, block, rates, from, to));

  const auto products = [](const auto& g, const auto& h, const auto& b, const auto& rate,
                           const unit& of_h, const unit& of_b) {
    const auto [da, db] = split_by_rate(g, rate);
    return pair_of(da * of_h(h), db * of_b(b));
  };
  const auto [along_a, along_b] = fold<both<sum<T>>>(products, du, t.x, block, rates, from, to);
  const auto rule = [](const auto& g, const auto& h, const auto& b, const auto& rate,
                       const unit& of_h, const unit& of_b, const row_terms<T, 2>& tilts) {
    const auto [da, db] = split_by_rate(g, rate);
    return pair_of(fma(of_h(h), tilts[0], da) * of_h.factor * of_h.scale,
                   fma(of_b(b), tilts[1], db) * of_b.factor * of_b.scale);
  };
  write_gradient_pair(t.shape.y, dblock, t.accumulates(), rule, du, t.x, block, rates, from, to,
                      row_terms<T, 2>{{-along_a.rounded(), -along_b.rounded()}});
}

struct ngpt_update_backward_kernel {
  static constexpr const char* name = "ngpt_update_backward";

  template <class T>
  static void run(const input& x, const input& block, const input& dy, const output& dx,
                  const output& dblock, const input& alpha, const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o, takes_dalpha);
    refuse_weights<T>(call, o, takes_dalpha);
    call.reads("block", block);
    call.writes("dblock", dblock);
    call.needs("alpha", alpha);
    call.broadcasts("alpha", alpha);
    call.sums_for(alpha, "dalpha", o.dalpha);
    call.for_each_tile([&](norm_gradient_tile<T>& t) {
      write_ngpt_gradient(t, t.of(block), t.of(alpha), dblock);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `ngpt_update`. du is the gradient by a + |alpha| (b - a), through the last
/// N. dx is (1 - |alpha|) du through the N of x, and dblock is |alpha| du through that of the
/// block. The option `dalpha` has alpha's shape, and receives sums of sign(alpha) (b - a) du. If
/// the forward pass had a weight or a bias, take dy through `affine_backward` first.
/// @use Training nGPT
/// @param x The hidden state, groups x rows x cols.
/// @param block The output of the attention or MLP block, of x's shape.
/// @param dblock Receives the gradient by the block, of x's shape. It may be dy or `block`.
/// @param alpha The forward pass's rates. A dimension of size 1 broadcasts.
/// @also dalpha
/// @refuses weight, weight_offset, dweight, dbias
/// @special No gradient passes the N of a row of zeros. An alpha of 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void ngpt_update_backward(const Array& x, const input_view& block, const input_view& dy,
                          const output_view& dx, const output_view& dblock, const input_view& alpha,
                          const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::ngpt_update_backward_kernel>(x)(x, block, dy, dx, dblock, alpha, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(ngpt_update_backward_kernel)
