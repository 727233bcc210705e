// Cross-entropy with StableMax in the place of softmax.
#pragma once

#include <softnorm/softmax/stablemax.hpp>
#include <softnorm/training/loss_call.hpp>

SOFTNORM_BEGIN_DETAIL

// ln(sum s / s(z)) for a z whose term is too small to divide by. `total` is the sum of the terms.
template <class T>
SOFTNORM_COLD wide<T> remote_stablemax_loss(vec<T> z, const wide<T>& total, vec<T> unit) {
  const wide<T> size = log(abs(wide<T>(z)) + 1.0);
  return log(total) - log(wide<T>(unit)) + select(wide<T>(z) < 0.0, size, -size);
}

struct stablemax_loss_kernel {
  static constexpr const char* name = "stablemax_loss";

  template <class T>
  static void run(const input& x, const input& targets, const loss_options& o, double& result) {
    loss_call<T> call(name, x, o);
    call.reads_targets(targets);
    // The slope of s is root^2. That alone may underflow, where the unit makes up for it.
    const auto rule = [](vec<T> z, vec<T> unit, vec<T> by) {
      const vec<T> root = T{1} / (T{1} - at_most(z, T{0}));
      return (root * unit) * (root * by);
    };
    result = call.run([&](loss_tile<T>& t) {
      const stablemax_term<T> term;
      const vec<T> unit = stablemax_unit(t.max);
      const auto [top, rest] = fold<max_and_rest<T>>(term, t.z, unit);
      const wide<T> total = top + rest;
      const wide<T> own = term(t.target, unit);
      const wide<T> others = select(wide<T>(t.target) == t.max, rest, total - own);
      t.write_all(rule, t.z, unit, (t.share / total).rounded());
      t.write_at_targets(-(others / total) * t.share / (abs(wide<T>(t.target)) + 1.0));

      const wide<T> odds = others / own;
      const wide_mask<T> is_usual = odds < double{largest<T>} / 16;
      const wide<T> loss = log1p(select(is_usual, at_least(odds, 0), 0).rounded());
      return t.shape.all(is_usual)
                 ? loss
                 : select(is_usual, loss, remote_stablemax_loss(t.target, total, unit));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of -ln y at the target, with y = stablemax(z) (Prieto
/// et al., 2025). Its gradient is dz = (y - the one-hot target) / (1 + |z|).
/// @use Training a classifier whose logits grow without bound
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it. The loss and the
///   gradient keep their digits as the target's probability nears 1.
template <class Array>
double stablemax_loss(const Array& x, const input_view& targets, const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::stablemax_loss_kernel>(x)(x, targets, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(stablemax_loss_kernel)
