// Losses that make a binary choice of each class.
#pragma once

#include <softnorm/training/loss_call.hpp>

namespace softnorm {

/// Its authors take 0.7, 40, 0.4 and 3, learn the bias, and multiply the loss by 50.
struct sphereface2_parameters {
  any_real balance;
  any_real radius;
  any_real margin;
  any_real power;
  any_real bias;
};

}  // namespace softnorm

SOFTNORM_BEGIN_DETAIL

// `positive` softplus(-logit) at the target, and `negative` softplus(logit) at the other classes.
// The gradient by z is `slope` times that by the logit.
template <class T>
SOFTNORM_NOINLINE wide<T> binary_losses(loss_tile<T>& t, const source<T>& logits, vec<T> at_target,
                                        double positive, double negative, double slope) {
  const auto others = t.without_targets(logits);
  const wide<T> against = fold<sum<T>>([](const auto& l) { return softplus(l); }, others);
  const auto rule = [](const auto& /*z*/, const auto& l, vec<T> by) { return logistic(l) * by; };
  t.write(rule, t.z, logits, vec<T>(static_cast<T>(negative * slope * t.share)));
  t.write_at_targets(wide<T>(logistic(-at_target)) * (-positive * slope * t.share));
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

/// With l = z + bias, a row's loss is softplus(-l) at its target and the sum of softplus(l)
/// elsewhere (Zhai et al., 2023). x has the cosines, and the scale is the learned temperature.
template <class Array>
double siglip_loss(const Array& x, const input_view& targets, any_real bias,
                   const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::siglip_loss_kernel>(x)(x, targets, bias, o, result);
  return result;
}

/// SphereFace2 (Wen et al., 2022) on cosines z. The logit is radius (f(z) + margin) + bias, with
/// f(z) = 2 ((z + 1) / 2)^power - 1 and the margin negated at the target. The loss is (balance
/// softplus(-logit) at the target + (1 - balance) sum softplus(logit) elsewhere) / radius. dx takes
/// f's slope as 1, as the authors do, so it is a derivative only at a power of 1.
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
