// The Gumbel noise that would have led to a known draw.
#pragma once

#include <softnorm/sampling/gumbel_noise.hpp>
#include <softnorm/scores/exp_sum.hpp>

SOFTNORM_BEGIN_DETAIL

struct hindsight_gumbel_noise_kernel {
  static constexpr const char* name = "hindsight_gumbel_noise";

  template <class T>
  static void run(const input& x, const input& targets, const output& y, rng& r,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.refuse("range", is_given(o.range));
    const tensor columns = call.expect_targets(targets);
    const row_steps steps = steps_for(call, r);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      tile<T>& shape = z.shape;
      const log_sum<T> log_probability = log_sum_of(z);
      buffer<T> room;
      auto fresh = gumbel_noise_for(shape, steps, stream::hindsight);
      fresh.materialize(room.for_rows(shape));
      // The winner's perturbed log-probability is itself standard Gumbel; the others stay below it.
      index drawn[vec<T>::size];
      vec<T> ceiling = T{0};
      vec<T> score = T{0};
      shape.each_row([&](index row) {
        drawn[row] = static_cast<index>(line_of(columns, shape.at(row)).get(0));
        ceiling.set_lane(row, fresh.value(row, drawn[row]));
        score.set_lane(row, z.value(row, drawn[row]));
      });
      const auto below = [](vec<T> v, vec<T> g, const log_sum<T>& log_p, vec<T> most) {
        return g - softplus(log_p(v) + (g - most));
      };
      const auto others = derive(compact(below), z, fresh, log_probability, ceiling);
      auto noise = with_one_replaced<T>(others, drawn, ceiling - log_probability(score));
      write(out, noise);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Draws Gumbel noise y on the condition that z + y is largest at each row's target
/// (Ravfogel et al., 2025). Adding y to other scores shows what the same random draw would have
/// chosen from those. `r` may have the seed that drew the targets. The executor cannot be a
/// `team_member`.
/// @use Counterfactual text
/// @param targets The column that was drawn, one for each row. Each is a whole number from 0 to
///   cols - 1.
/// @refuses range
/// @special An excluded position gets plain Gumbel noise, since other scores may make it live, or
///   +inf if it is the target. In a row with a live NaN or nothing live, it gets 0.
/// @error Within 64 epsilon x max(1, |y|).
/// @gradient None: it draws the noise behind tokens that were already generated.
template <class Array>
void hindsight_gumbel_noise(const Array& x, const input_view& targets, const output_view& y, rng& r,
                            const score_options& o = {}) {
  detail::kernel_for<detail::hindsight_gumbel_noise_kernel>(x)(x, targets, y, r, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(hindsight_gumbel_noise_kernel)
