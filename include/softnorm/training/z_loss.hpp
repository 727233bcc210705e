// A loss that ignores the scale and the shift of a row.
#pragma once

#include <softnorm/moments/moments.hpp>
#include <softnorm/training/loss_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct z_loss_kernel {
  static constexpr const char* name = "z_loss";

  template <class T>
  static void run(const input& x, const input& targets, number a, number b, const loss_options& o,
                  double& result) {
    loss_call<T> call(name, x, o);
    call.expect("a", a, positive<T>);
    call.expect("b", b, any_finite<T>);
    call.reads_targets(targets);
    const auto rule = [](vec<T> v, const standardizer<T>& s, vec<T> slope, vec<T> level) {
      return fma(s(v), slope, level);
    };
    result = call.run([&](loss_tile<T>& t) {
      t.z.materialize();
      const auto [m, n] = live_moments_of<T>(t.z);
      const standardizer<T> s = m.dividing_by(m.root(0));
      const wide<T> own = s(t.target);
      const vec<T> margin = ((wide<T>(b) - own) * a.value).rounded();
      const wide<T> level = wide<T>(logistic(margin)) * s.factor * s.about.scale * t.share / n;
      t.write(rule, t.z, s, (level * own).rounded(), level.rounded());
      t.write_at_targets(level * (own * own + 1.0 - n));
      return wide<T>(softplus(margin)) / a.value;
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of softplus(a (b - h)) / a, where h = (the target's z
/// - mean) / standard deviation, over the row's live scores (de Brebisson and Vincent, 2016). This
/// is not the option `z_loss` of `cross_entropy`, which penalizes the logsumexp.
/// @use A loss that ignores the scale and the shift of the logits
/// @param a The sharpness of the softplus, above 0.
/// @param b The margin that h should reach, of either sign.
/// @special A constant row has h = 0 and the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double z_loss(const Array& x, const input_view& targets, any_real a, any_real b,
              const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::z_loss_kernel>(x)(x, targets, a, b, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(z_loss_kernel)
