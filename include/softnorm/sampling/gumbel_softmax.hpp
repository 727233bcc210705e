// Draws from softmax(z) by adding Gumbel noise.
#pragma once

#include <softnorm/sampling/gumbel_noise.hpp>
#include <softnorm/scores/normalize.hpp>
#include <softnorm/select/ranking.hpp>

SOFTNORM_BEGIN_DETAIL

// Calls use(source of half of z - max + noise), which cannot overflow. Taking the max first stops
// large scores from rounding the noise away. The values wait in `room`, if it is present.
template <class T>
void with_perturbed(score_tile<T>& z, const row_steps& steps, const tile_memory& room,
                    function_ref<void(const source<T>&)> use) {
  const vec<T> max = z.centre();
  const auto noise = gumbel_noise_for(z.shape, steps);
  const auto half = [](vec<T> v, vec<T> g, vec<T> minus) {
    return fma(g, T(0.5), fma(v, T(0.5), minus));
  };
  auto perturbed = derive(half, z, noise, max * T(-0.5));
  perturbed.materialize(room);
  use(perturbed);
}

struct gumbel_softmax_kernel {
  static constexpr const char* name = "gumbel_softmax";

  template <class T>
  static void run(const input& x, const output& y, const row_value& tau, rng& r,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("tau", tau, positive<T>);
    const row_steps steps = steps_for(call, r);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      with_perturbed<T>(z, steps, z.room(), [&](const source<T>& halves) {
        // Beside +inf the other scores read as the lowest T, which must keep no weight.
        const wide<T> given = z.values_of(tau);
        const wide<T> divisor =
            select(wide<T>(z.shrunk_origin()) == infinity<double>, at_most(given, 0x1p64), given);
        normalize(out, tempered_exp<T>(max_of(halves), split_quotient<T>(z.shape, 2.0, divisor)),
                  halves);
      });
    });
  }
};

struct gumbel_softmax_hard_kernel {
  static constexpr const char* name = "gumbel_softmax_hard";

  template <class T>
  static void run(const input& x, const output& y, rng& r, const score_options& o) {
    const score_call<T> call(name, x, y, o);
    const row_steps steps = steps_for(call, r);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      // Waiting in y costs a long row a quarter more, but lets threads share its noise.
      const tile_memory room = z.shape.threads != nullptr ? z.room() : z.shape.scratch;
      with_perturbed<T>(z, steps, room, [&](const source<T>& halves) {
        index drawn[vec<T>::size];
        find_maxima(halves, drawn);
        T zero = 0;
        const source<T> zeros(
            z.shape, tile_memory{reinterpret_cast<char*>(&zero), 0, 0, element_of<T>, staged});
        auto one_hot = with_one_replaced<T>(zeros, drawn, T{1});
        write(out, one_hot);
      });
    });
  }
};

struct gumbel_top_k_kernel {
  static constexpr const char* name = "gumbel_top_k";

  template <class T>
  static void run(const input& x, const output& indices, rng& r, const score_options& o) {
    score_call<T> call(name, x, o);
    const tensor best = call.writes_best("indices", indices, contents::indices);
    const row_steps steps = steps_for(call, r);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      with_perturbed<T>(z, steps, z.room(), [&](const source<T>& halves) {
        for (index row = 0; row < z.shape.height(); ++row) {
          const line columns = line_of(best, z.shape.at(row));
          clear_indices(columns, rank_row(halves, row, best.cols, columns), best.cols);
        }
      });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = softmax((z + g) / tau), where g is the noise of `gumbel_noise` (Jang et al., 2017; Maddison
/// et al., 2017). As tau falls, y nears a one-hot draw from softmax(z). The executor cannot be a
/// `team_member`.
/// @use A relaxed, differentiable draw
/// @param tau The temperature. Above 0.
/// @special Scores of +inf count as equal, and the noise decides among them.
/// @error Within 8 + 4 |ln y| + 128 / tau ULP of the result with exact noise.
template <class Array>
void gumbel_softmax(const Array& x, const output_view& y, const row_value& tau, rng& r,
                    const score_options& o = {}) {
  detail::kernel_for<detail::gumbel_softmax_kernel>(x)(x, y, tau, r, o);
}

/// y = 1 at the largest z + g and 0 elsewhere, where g is the noise of `gumbel_noise` (Jang et al.,
/// 2017; Maddison et al., 2017). This is a draw from softmax(z). The executor cannot be a
/// `team_member`.
/// @use A draw as a one-hot row
/// @special Scores of +inf count as equal, and the noise decides among them.
/// @error y is exactly 0 or 1. Two columns may change places if their values of v = z - max z + g
///   are within 4 epsilon x (8 + |v|) of each other.
/// @gradient None: y is a step function. `gumbel_softmax_backward()` on the soft sample gives the
///   straight-through estimator.
template <class Array>
void gumbel_softmax_hard(const Array& x, const output_view& y, rng& r,
                         const score_options& o = {}) {
  detail::kernel_for<detail::gumbel_softmax_hard_kernel>(x)(x, y, r, o);
}

/// Writes the columns of the k largest z + g, largest first, where g is the noise of `gumbel_noise`
/// (Kool et al., 2019). These are k draws from softmax(z) without replacement. The executor cannot
/// be a `team_member`.
/// @use Draws without replacement
/// @param indices The output, groups x rows x k, of an integer type. Its width sets k.
/// @special Slots past the live scores get -1, and so does every slot of a row with a live NaN.
///   Scores of +inf count as equal, and the noise decides among them.
/// @error Two columns may change places if their values of v = z - max z + g are within 4 epsilon x
///   (8 + |v|) of each other.
/// @gradient None: it draws tokens.
template <class Array>
void gumbel_top_k(const Array& x, const output_view& indices, rng& r, const score_options& o = {}) {
  detail::kernel_for<detail::gumbel_top_k_kernel>(x)(x, indices, r, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(gumbel_softmax_kernel)
SOFTNORM_EXPORT(gumbel_softmax_hard_kernel)
SOFTNORM_EXPORT(gumbel_top_k_kernel)
