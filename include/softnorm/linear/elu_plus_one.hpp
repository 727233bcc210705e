// The feature map of the first linear transformer.
#pragma once

#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

struct elu_plus_one_kernel {
  static constexpr const char* name = "elu_plus_one";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    // e^z itself, since (e^z - 1) + 1 would cancel.
    const auto feature = [](const auto& v) {
      return exp_bounded(at_most(v, T{0})) + at_least(v, T{0});
    };
    score_call<T>(name, x, y, o).for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      map(out, dual(feature), z);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = elu(z) + 1, which is z + 1 above 0 and e^z below (Katharopoulos et al., 2020).
/// @use The usual feature map
/// @special A score that overflows counts as the largest finite one.
/// @error Within 2 ULP.
template <class Array>
void elu_plus_one(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::elu_plus_one_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(elu_plus_one_kernel)
