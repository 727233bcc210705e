// The Gumbel distribution function, as an activation for rare classes.
#pragma once

#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct gumbel_activation_kernel {
  static constexpr const char* name = "gumbel_activation";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    // The result is 0 from -7 down, in double too.
    const auto f = [](const auto& v) { return exp_bounded(-exp_bounded(at_most(-v, T{7}))); };
    score_call<T>(name, x, y, o).for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      map(out, compact(f), z);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = e^(-e^-z), the Gumbel distribution function (Alexandridis et al., 2022).
/// @use Rare classes
/// @error Within 4 + 3 |ln y| ULP.
template <class Array>
void gumbel_activation(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::gumbel_activation_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(gumbel_activation_kernel)
