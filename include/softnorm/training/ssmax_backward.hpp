// The backward pass of scalable softmax.
#pragma once

#include <softnorm/training/softmax_backward.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
void run_ssmax_backward(const char* name, const tensor& x, const tensor& y, const tensor& dy,
                        const tensor& dx, const row_value& s, const row_value& b,
                        const gradient_options& o, offers offered) {
  score_gradient_call<T> call(name, saves::input, x, dy, dx, o, offered);
  call.reads("y", y);
  call.expect("s", s, any_finite<T>);
  call.expect("b", b, any_finite<T>);
  row_gradient ds(call, "ds", o.ds, o.accumulate, s);
  row_gradient db(call, "db", o.db, o.accumulate, b);
  row_gradient dsink(call, "dsink", o.dsink, o.accumulate, o.sink);
  call.differentiates(dsink);
  call.differentiates(ds);
  call.differentiates(db);
  const auto by_factor = [](vec<T> z, vec<T> p, vec<T> g, vec<T> mean) {
    return zero_where(p == T{0}, z * softmax_rule{}(p, g, mean));
  };
  call.for_each_tile([&](score_gradient_tile<T>& t) {
    score_tile<T> z = call.scores_of(t);
    const source<T> weights(t.shape, y);
    const wide<T> log_n = log(at_least(z.count_live(), 1));
    const wide<T> mean = mean_under(weights, t.dy);
    if (dsink.is_wanted()) dsink.add(t.chunk, t.shape, sink_gradient(t, o, mean));
    if (ds.is_wanted() || db.is_wanted()) {
      const wide<T> dfactor = fold<sum<T>>(by_factor, z, weights, t.dy, mean.rounded());
      ds.add(t.chunk, t.shape, dfactor * log_n);
      db.add(t.chunk, t.shape, dfactor);
    }
    write_softmax_gradient<T>(t, weights, t.dy, mean, fma(t.values_of(s), log_n, t.values_of(b)));
  });
}

struct ssmax_backward_kernel {
  static constexpr const char* name = "ssmax_backward";

  template <class T>
  static void run(const input& x, const input& y, const input& dy, const output& dx,
                  const row_value& s, const gradient_options& o) {
    run_ssmax_backward<T>(name, x, y, dy, dx, s, 0, o, offers::dsink_and_ds);
  }
};

struct ssmax_biased_backward_kernel {
  static constexpr const char* name = "ssmax_biased_backward";

  template <class T>
  static void run(const input& x, const input& y, const input& dy, const output& dx,
                  const row_value& s, const row_value& b, const gradient_options& o) {
    run_ssmax_backward<T>(name, x, y, dy, dx, s, b, o, offers::dsink_ds_and_db);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `ssmax`: dz = (s ln n) y (dy - sum y dy). It needs x as well as y, to count
/// the n live scores. The option `ds` receives the gradient of s.
/// @use Training with scalable softmax
/// @param y The forward pass's output, of x's shape.
/// @param s The forward pass's s, of either sign.
/// @also bias, keep, sink, logsumexp, dsink, ds
/// @refuses x
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void ssmax_backward(const Array& x, const input_view& y, const input_view& dy,
                    const output_view& dx, const row_value& s, const gradient_options& o = {}) {
  detail::kernel_for<detail::ssmax_backward_kernel>(x)(x, y, dy, dx, s, o);
}

/// The backward pass of `ssmax_biased`: dz = (s ln n + b) y (dy - sum y dy). It needs x as well as
/// y, to count the n live scores. The options `ds` and `db` receive the gradients of s and b.
/// @use Training with scalable softmax that has a bias
/// @param y The forward pass's output, of x's shape.
/// @param s The forward pass's s, of either sign.
/// @param b The forward pass's b, of either sign.
/// @also bias, keep, sink, logsumexp, dsink, ds, db
/// @refuses x
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void ssmax_biased_backward(const Array& x, const input_view& y, const input_view& dy,
                           const output_view& dx, const row_value& s, const row_value& b,
                           const gradient_options& o = {}) {
  detail::kernel_for<detail::ssmax_biased_backward_kernel>(x)(x, y, dy, dx, s, b, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(ssmax_backward_kernel)
SOFTNORM_EXPORT(ssmax_biased_backward_kernel)
