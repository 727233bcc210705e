// A binary cross-entropy for each class, on the Gumbel activation.
#pragma once

#include <softnorm/training/loss_call.hpp>

SOFTNORM_BEGIN_DETAIL

// A class at the score z, clamped as the authors do. Its probability is e^-u. One that is not the
// target has the loss -ln(1 - e^-u) = ln(1 + odds), which cancels at neither end.
template <class V, class T = scalar_of<V>>
struct gumbel_class {
  V clamped, u;

  SOFTNORM_INLINE explicit gumbel_class(const V& z)
      : clamped(at_most(at_least(z, T{-4}), T{10})), u(exp_bounded(-clamped)) {}

  SOFTNORM_INLINE V odds() const { return T{1} / expm1_bounded(u); }
};

struct gumbel_loss_kernel {
  static constexpr const char* name = "gumbel_loss";

  template <class T>
  static void run(const input& x, const input& targets, const loss_options& o, double& result) {
    loss_call<T> call(name, x, o);
    call.reads_targets(targets);
    const auto term = [](const auto& z) {
      return zero_where(is_excluded(z), log1p(gumbel_class(z).odds()));
    };
    const auto rule = [](const auto& z, vec<T> share) {
      const gumbel_class at(z);
      return zero_unless(at.clamped == z, at.u * at.odds() * share);
    };
    result = call.run([&](loss_tile<T>& t) {
      const wide<T> against = fold<sum<T>>(term, t.without_targets(t.z));
      const gumbel_class own(t.target);
      t.write_all(rule, t.z, t.share.rounded());
      t.write_at_targets(t.share * zero_unless(own.clamped == t.target, -own.u));
      return against + own.u;
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of a binary cross-entropy for each class, on y =
/// e^(-e^-z) (Alexandridis et al., 2022). A row's loss is -ln y at its target plus the sum of
/// -ln(1 - y) over the other classes. As in the authors' code, z is first clamped to [-4, 10], so
/// the gradient is 0 outside. Their clamp of the whole batch's loss to [0, 20] is left to you.
/// @use Training a classifier of rare classes, whose output is `gumbel_activation`
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double gumbel_loss(const Array& x, const input_view& targets, const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::gumbel_loss_kernel>(x)(x, targets, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(gumbel_loss_kernel)
