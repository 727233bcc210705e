// The backward passes of softmax, its logarithm and its relaxed draw.
#pragma once

#include <softnorm/training/score_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// y (dy - mean), and 0 where y is.
struct softmax_rule {
  static constexpr loop_form form = loop_form::hot;
  template <class V, class T>
  SOFTNORM_INLINE V operator()(const V& y, const V& dy, vec<T> mean) const {
    return zero_where(y == T{0}, y * (dy - mean));
  }
};

// The sum of y dy.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN wide<T> mean_under(const source<T>& y, const source<T>& dy) {
  const auto term = [](const auto& p, const auto& g) { return zero_where(p == T{0}, p * g); };
  return fold<sum<T>>(hot(term), y, dy);
}

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_softmax_gradient(const score_gradient_tile<T>& t,
                                                               const source<T>& y,
                                                               const source<T>& dy,
                                                               const wide<T>& mean,
                                                               const wide<T>& factor) {
  t.write(factor, softmax_rule{}, y, dy, mean.rounded());
}

// Minus the sink's share of the mass, times `total`.
template <class T>
wide<T> sink_gradient(const score_gradient_tile<T>& t, const gradient_options& o,
                      const wide<T>& total) {
  const wide<T> sink = t.values_of(o.sink);
  const wide<T> share = select(abs(sink) < infinity<double>, exp(sink - t.values_of(o.logsumexp)),
                               indicator((sink.rounded() > T{0})));
  return -share * total;
}

struct softmax_backward_kernel {
  static constexpr const char* name = "softmax_backward";

  template <class T>
  static void run(const input& y, const input& dy, const output& dx, const gradient_options& o) {
    score_gradient_call<T> call(name, saves::output, y, dy, dx, o, offers::dsink);
    row_gradient dsink(call, "dsink", o.dsink, o.accumulate, o.sink);
    call.differentiates(dsink);
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      const wide<T> mean = mean_under(t.saved, t.dy);
      if (dsink.is_wanted()) dsink.add(t.chunk, t.shape, sink_gradient(t, o, mean));
      write_softmax_gradient<T>(t, t.saved, t.dy, mean, 1.0);
    });
  }
};

struct log_softmax_backward_kernel {
  static constexpr const char* name = "log_softmax_backward";

  template <class T>
  static void run(const input& y, const input& dy, const output& dx, const gradient_options& o) {
    score_gradient_call<T> call(name, saves::output, y, dy, dx, o, offers::dsink);
    row_gradient dsink(call, "dsink", o.dsink, o.accumulate, o.sink);
    call.differentiates(dsink);
    const auto if_live = [](const auto& v, const auto& g) { return zero_where(is_excluded(v), g); };
    const auto rule = [](const auto& v, const auto& g, vec<T> total) {
      return zero_where(is_excluded(v), fma(exp_bounded(at_most(v, T{0})), -total, g));
    };
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      const wide<T> total = fold<sum<T>>(if_live, t.saved, t.dy);
      if (dsink.is_wanted()) dsink.add(t.chunk, t.shape, sink_gradient(t, o, total));
      t.write(1.0, rule, t.saved, t.dy, total.rounded());
    });
  }
};

struct gumbel_softmax_backward_kernel {
  static constexpr const char* name = "gumbel_softmax_backward";

  template <class T>
  static void run(const input& y, const input& dy, const output& dx, const row_value& tau,
                  const gradient_options& o) {
    score_gradient_call<T> call(name, saves::output, y, dy, dx, o);
    call.expect("tau", tau, positive<T>);
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      write_softmax_gradient<T>(t, t.saved, t.dy, mean_under(t.saved, t.dy),
                                wide<T>(1) / t.values_of(tau));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `softmax` by any algorithm, `sparse_softmax` and `top_k_gate`:
/// dz = y (dy - sum y dy). For `top_k_gate`, pass the k weights as y, and scatter dx by their
/// indices.
/// @use Gradients through attention weights or a router
/// @also sink, logsumexp, dsink
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void softmax_backward(const Array& y, const input_view& dy, const output_view& dx,
                      const gradient_options& o = {}) {
  detail::kernel_for<detail::softmax_backward_kernel>(y)(y, dy, dx, o);
}

/// The backward pass of `log_softmax`: dz = dy - e^y sum dy.
/// @use Gradients through log-probabilities
/// @also sink, logsumexp, dsink
/// @special A position where y is -inf counts as excluded: its dy is left out of the sum.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void log_softmax_backward(const Array& y, const input_view& dy, const output_view& dx,
                          const gradient_options& o = {}) {
  detail::kernel_for<detail::log_softmax_backward_kernel>(y)(y, dy, dx, o);
}

/// The backward pass of `gumbel_softmax`: dz = y (dy - sum y dy) / tau. If dy is the gradient by
/// the hard sample that has the same noise, this is the straight-through estimator, which is not a
/// derivative.
/// @use Gradients through a relaxed or straight-through draw
/// @param y The soft sample that `gumbel_softmax` wrote, groups x rows x cols.
/// @param tau The forward pass's temperature, above 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void gumbel_softmax_backward(const Array& y, const input_view& dy, const output_view& dx,
                             const row_value& tau, const gradient_options& o = {}) {
  detail::kernel_for<detail::gumbel_softmax_backward_kernel>(y)(y, dy, dx, tau, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_backward_kernel)
SOFTNORM_EXPORT(log_softmax_backward_kernel)
SOFTNORM_EXPORT(gumbel_softmax_backward_kernel)
