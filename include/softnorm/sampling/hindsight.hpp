// The Gumbel noise that would have led to a known draw.
#pragma once

#include <softnorm/row/exponentials.hpp>
#include <softnorm/sampling/gumbel_noise.hpp>

SOFTNORM_BEGIN_DETAIL

struct hindsight_gumbel_noise_kernel {
  static constexpr const char* name = "hindsight_gumbel_noise";

  template <class T>
  static void run(const input& x, const input& targets, const output& y, rng& r,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.refuse("range", is_given(o.range));
    const tensor columns = call.expect_targets(targets);
    const row_steps steps(r, x);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      z.let_scores_overflow();
      const log_sum<T> sums = log_sum_of(z);
      if (write_if_degenerate<T>(z, out, sums.top)) return;
      const auto drawn = static_cast<index>(line_of(columns, z.at).get(0));
      const auto fresh = gumbel_row<T>(steps.at(z.at), z.size, z.threads);
      const auto log_probability = sums.log_probability();
      // The winner's perturbed log-probability is itself standard Gumbel; the others stay below it.
      const T ceiling = fresh.value(drawn);
      const T winner = ceiling - log_probability(z.value(drawn)).front();
      map(
          out, [=](vec<T> v, vec<T> g) { return g - softplus(log_probability(v) + (g - ceiling)); },
          z, fresh);
      out.values().set(drawn, winner);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Gumbel noise y drawn on the condition that z + y is largest at each row's target, for
/// counterfactuals (Ravfogel et al., 2025). An excluded position gets plain noise, since other
/// scores may make it live, or +inf if it is the target. Within 64 epsilon x max(1, |y|).
template <class Array>
void hindsight_gumbel_noise(const Array& x, const input_view& targets, const output_view& y, rng& r,
                            const score_options& o = {}) {
  detail::kernel_for<detail::hindsight_gumbel_noise_kernel>(x)(x, targets, y, r, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(hindsight_gumbel_noise_kernel)
