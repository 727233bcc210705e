// The backward passes of the activations that choose labels: soft top-k's and Gumbel's.
#pragma once

#include <softnorm/training/entmax_backward.hpp>

SOFTNORM_BEGIN_DETAIL

struct soft_top_k_backward_kernel {
  static constexpr const char* name = "soft_top_k_backward";

  template <class T>
  static void run(const input& y, const input& dy, const output& dx, const gradient_options& o) {
    score_gradient_call<T>(name, saves::output, y, dy, dx, o)
        .for_each_tile([](score_gradient_tile<T>& t) {
          auto slope = derive(compact([](vec<T> p) { return p * (T{1} - p); }), t.saved);
          slope.materialize();
          write_sparse_gradient<T>(t, slope, t.dy);
        });
  }
};

struct gumbel_activation_backward_kernel {
  static constexpr const char* name = "gumbel_activation_backward";

  template <class T>
  static void run(const input& y, const input& dy, const output& dx, const gradient_options& o) {
    const auto rule = [](vec<T> p, vec<T> g) {
      return zero_where(p == T{0}, p * log_normal(at_least(p, smallest_normal<T>)) * g);
    };
    score_gradient_call<T>(name, saves::output, y, dy, dx, o)
        .for_each_tile(
            [&](score_gradient_tile<T>& t) { t.write(-1.0, compact(rule), t.saved, t.dy); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `soft_top_k`: dz = v (dy - sum v dy / sum v), where v = y (1 - y). The
/// second term comes from the threshold, which moves to keep the row's sum.
/// @use Training with a smooth choice of k labels
/// @special A position where y is 0 or 1 gets 0, so a row whose k is 0 or at least n does.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void soft_top_k_backward(const Array& y, const input_view& dy, const output_view& dx,
                         const gradient_options& o = {}) {
  detail::kernel_for<detail::soft_top_k_backward_kernel>(y)(y, dy, dx, o);
}

/// The backward pass of `gumbel_activation`: dz = -y ln(y) dy, and 0 where y is.
/// @use Training with the Gumbel activation
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void gumbel_activation_backward(const Array& y, const input_view& dy, const output_view& dx,
                                const gradient_options& o = {}) {
  detail::kernel_for<detail::gumbel_activation_backward_kernel>(y)(y, dy, dx, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(soft_top_k_backward_kernel)
SOFTNORM_EXPORT(gumbel_activation_backward_kernel)
