// The pairwise softmax loss, which bounds what one negative can weigh.
#pragma once

#include <softnorm/math/atan.hpp>
#include <softnorm/scores/exp_sum.hpp>
#include <softnorm/training/loss_call.hpp>

SOFTNORM_BEGIN_SHARED

/// The function f that `psl_loss` applies to d, half of a class's lead over the target.
enum class psl_activation : std::uint8_t {
  tanh,  ///< f(d) = 1 + tanh d
  atan,  ///< f(d) = 1 + atan d
  relu   ///< f(d) = max(1 + d, 0)
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// ln f and f' / f at d. Where f is not positive they are -inf and 0.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN pair<vec<T>> log_activation(psl_activation kind, vec<T> d) {
  if (kind == psl_activation::tanh)
    return {format<T>::ln2 - softplus(T{-2} * d), T{2} * logistic(T{-2} * d)};
  const vec<T> bent = at_most(kind == psl_activation::atan ? atan(d) : d, largest<T>);
  const mask<T> inside = bent > T{-1};
  const vec<T> slope = kind == psl_activation::atan ? T{1} / fma(d, d, T{1}) : T{1};
  return {select(inside, log1p(zero_unless(inside, bent)), -infinity<T>),
          zero_unless(inside, slope / (bent + T{1}))};
}

struct psl_loss_kernel {
  static constexpr const char* name = "psl_loss";

  template <class T>
  static void run(const input& x, const input& targets, psl_activation activation, number tau,
                  const loss_options& o, double& result) {
    loss_call<T> call(name, x, o);
    if (activation > psl_activation::relu) fail(name, "activation must be tanh, atan or relu");
    call.expect("tau", tau, invertible<T>);
    call.reads_targets(targets);
    const auto at = [activation](vec<T> z, vec<T> target) {
      return log_activation(activation, z * T(0.5) - target * T(0.5));
    };
    const vec<T> sharpness = static_cast<T>(1 / tau);
    const auto exponent = [=](vec<T> z, vec<T> target) { return at(z, target).first * sharpness; };
    const auto rule = [=](vec<T> z, vec<T> target, const log_sum<T>& whole, vec<T> by) {
      const auto [log_f, ratio] = at(z, target);
      return zero_where(is_excluded(log_f * sharpness),
                        probability_of(whole(log_f * sharpness)) * ratio * by);
    };
    const auto loss = [&](loss_tile<T>& t) {
      const auto others = t.without_targets(t.z);
      const auto exponents = derive(compact(exponent), others, t.target);
      const log_sum<T> whole = log_sum_of_all<T>(exponents);
      if (!t.wants_gradient()) return whole.logsumexp();
      const vec<T> by = (t.share / (2 * tau)).rounded();
      const wide<T> pull = fold<sum<T, 0>>(compact(rule), others, t.target, whole, by);
      t.write(compact(rule), t.z, t.target, whole, by);
      t.write_at_targets(-pull);
      return whole.logsumexp();
    };
    result = call.run(
        loss, [](loss_tile<T>& t) { return rows_with_nothing_live<T>(t.without_targets(t.z)); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of the pairwise softmax loss (Yang et al., 2024):
/// ln sum f(d)^(1 / tau) over the classes other than the target, where d = (z - the target's z) /
/// 2.
/// @use Ranking, with a bound on what one negative can weigh
/// @param activation Chooses f(d): 1 + tanh d, 1 + atan d or max(1 + d, 0).
/// @param tau The temperature: above 0, with a finite reciprocal.
/// @special A row with no live class but its target has no pairs, and is padding. A class whose f
///   is not positive is left out. If that leaves none, the loss is -inf and the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double psl_loss(const Array& x, const input_view& targets, psl_activation activation, any_real tau,
                const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::psl_loss_kernel>(x)(x, targets, activation, tau, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(psl_loss_kernel)
