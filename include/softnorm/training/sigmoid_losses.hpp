// Losses that make a binary choice of each class.
#pragma once

#include <softnorm/training/loss_call.hpp>

SOFTNORM_BEGIN_SHARED

/// The parameters of `sphereface2_loss`. Its authors also multiply the loss by 50.
struct sphereface2_parameters {
  any_real balance;  ///< the weight of the target's term, in [0, 1]. Its authors take 0.7
  any_real radius;   ///< multiplies the cosines. Above 0, and its authors take 40
  any_real margin;   ///< taken from the target's cosine, added to the others. Its authors take 0.4
  any_real power;    ///< bends the cosines. Above 0, where 1 is off, and its authors take 3
  any_real bias;     ///< added to every logit. Its authors learn it
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// `positive` softplus(-logit) at the target, and `negative` softplus(logit) at the other classes.
// The gradient by z is `slope` times that by the logit.
template <class T>
SOFTNORM_NOINLINE wide<T> binary_losses(loss_tile<T>& t, const source<T>& logits, vec<T> at_target,
                                        double positive, double negative, double slope) {
  const auto others = t.without_targets(logits);
  const wide<T> against = fold<sum<T>>([](const auto& l) { return softplus(l); }, others);
  const auto rule = [](const auto& /*z*/, const auto& l, vec<T> by) { return logistic(l) * by; };
  t.write(rule, t.z, logits, (t.share * (negative * slope)).rounded());
  t.write_at_targets(wide<T>(logistic(-at_target)) * (t.share * (-positive * slope)));
  return wide<T>(softplus(-at_target)) * positive + against * negative;
}

struct siglip_loss_kernel {
  static constexpr const char* name = "siglip_loss";

  template <class T>
  static void run(const input& x, const input& targets, number bias, const loss_options& o,
                  double& result) {
    loss_call<T> call(name, x, o);
    call.expect("bias", bias, any_finite<T>);
    call.reads_targets(targets);
    const vec<T> shift = static_cast<T>(bias);
    result = call.run([&](loss_tile<T>& t) {
      return binary_losses<T>(t, derive(plus, t.z, shift), t.target + shift, 1, 1, 1);
    });
  }
};

struct sphereface2_loss_kernel {
  static constexpr const char* name = "sphereface2_loss";

  template <class T>
  static void run(const input& x, const input& targets, const sphereface2_parameters& p,
                  const loss_options& o, double& result) {
    loss_call<T> call(name, x, o);
    call.expect("balance", p.balance, probability);
    call.expect("radius", p.radius, positive<T>);
    call.expect("margin", p.margin, any_finite<T>);
    call.expect("power", p.power, positive<T>);
    call.expect("bias", p.bias, any_finite<T>);
    call.reads_targets(targets);
    const auto logit = [](vec<T> c, vec<T> power, vec<T> gain, vec<T> shift) {
      const vec<T> bent = exp(log(at_least(fma(c, T(0.5), T(0.5)), 0)) * power);
      return select(is_excluded(c), c, fma(bent, gain, shift));
    };
    const vec<T> power = static_cast<T>(p.power);
    const vec<T> gain = static_cast<T>(2 * p.radius);
    const auto shift = [&](double margin) {
      return vec<T>(static_cast<T>(p.radius * (margin - 1) + p.bias));
    };
    result = call.run([&](loss_tile<T>& t) {
      return binary_losses<T>(t, derive(compact(logit), t.z, power, gain, shift(p.margin)),
                              logit(t.target, power, gain, shift(-p.margin)), p.balance / p.radius,
                              (1 - p.balance) / p.radius, p.radius);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of a binary cross-entropy for each class (Zhai et al.,
/// 2023). With l = z + bias, a row's loss is softplus(-l) at its target plus the sum of softplus(l)
/// over the other classes. The option `scale` is the learned temperature.
/// @use Contrastive training without a softmax over the batch
/// @param x The cosines, groups x rows x classes.
/// @param bias The learned bias, of either sign.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double siglip_loss(const Array& x, const input_view& targets, any_real bias,
                   const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::siglip_loss_kernel>(x)(x, targets, bias, o, result);
  return result;
}

/// Returns the mean or the sum over the rows of the SphereFace2 loss (Wen et al., 2022). A class's
/// logit is l = radius (f(z) + margin) + bias, with f(z) = 2 ((z + 1) / 2)^power - 1 and the margin
/// negated at the target. A row's loss is (balance softplus(-l) at the target + (1 - balance) sum
/// softplus(l) over the other classes) / radius. dx takes f's slope as 1, as the authors do, so it
/// is a derivative only at a power of 1. Without a scale or a soft cap, the gradient of the bias is
/// sum dx / radius.
/// @use Face recognition by a binary choice for each class
/// @param x The cosines, groups x rows x classes.
/// @param p The balance, radius, margin, power and bias.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double sphereface2_loss(const Array& x, const input_view& targets, const sphereface2_parameters& p,
                        const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::sphereface2_loss_kernel>(x)(x, targets, p, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(siglip_loss_kernel)
SOFTNORM_EXPORT(sphereface2_loss_kernel)
