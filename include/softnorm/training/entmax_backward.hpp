// The backward passes of sparsemax and entmax.
#pragma once

#include <softnorm/training/softmax_backward.hpp>

SOFTNORM_BEGIN_DETAIL

// dz = s (dy - the mean of dy under s), for weights s that are 0 off the support.
template <class T>
SOFTNORM_NOINLINE void write_sparse_gradient(const score_gradient_tile<T>& t, const source<T>& s,
                                             const source<T>& dy) {
  const auto terms = [](const auto& weight, const auto& g) {
    return pair_of(weight, zero_where(weight == T{0}, weight * g));
  };
  const auto [mass, weighted] = fold<both<sum<T>>>(terms, s, dy);
  write_softmax_gradient<T>(t, s, dy, weighted / mass, 1.0);
}

// Above alpha = 2 the least y has by far the largest s, and its dy is all but the mean. Taking that
// from every dy first leaves the difference its digits.
template <class T>
SOFTNORM_NOINLINE void write_steep_gradient(const score_gradient_tile<T>& t, const source<T>& s) {
  const auto at_largest = [](vec<T> weight, vec<T> g, vec<T> row_max) {
    return select(weight == row_max, g, -infinity<T>);
  };
  const vec<T> centre = fold<maximum<T>>(compact(at_largest), s, t.dy, max_of(s));
  write_sparse_gradient<T>(t, s, derive(plus, t.dy, -centre));
}

// The gradient by alpha. Its usual two terms cancel as a = alpha - 1 nears 0. With l = ln y and
// c = (e^-al - 1 + a l) / a^2 it is the same as
// (E[c] E[dy (1 - a l)] - E[dy c] E[1 - a l]) / E[e^-al], where the means are under y.
template <class T>
SOFTNORM_NOINLINE wide<T> alpha_gradient(const source<T>& y, const source<T>& dy, vec<T> a) {
  const auto terms = [](vec<T> p, vec<T> g, vec<T> by) {
    const vec<T> l = log(select(p == T{0}, 1, p));
    const vec<T> r = -by * l;
    const vec<T> straight = fma(p, r, p);
    const vec<T> curved = select(r < T(0.34), p * l * l * polynomial(r, coefficients<T>::exp),
                                 (exp(l + r) - straight) / (by * by));
    g = zero_where(p == T{0}, g);
    return pair_of(pair_of(straight, curved), pair_of(g * straight, g * curved));
  };
  const auto [plain, of_dy] = fold<both<both<sum<T>>>>(compact(terms), y, dy, a);
  const wide<T> mass = plain.first + plain.second * a * a;
  return select(mass == 0.0, 0, (plain.second * of_dy.first - of_dy.second * plain.first) / mass);
}

struct sparsemax_backward_kernel {
  static constexpr const char* name = "sparsemax_backward";

  template <class T>
  static void run(const input& y, const input& dy, const output& dx, const gradient_options& o) {
    const auto support = [](vec<T> p) { return select(p > T{0}, 1, p); };
    score_gradient_call<T>(name, saves::output, y, dy, dx, o)
        .for_each_tile([&](score_gradient_tile<T>& t) {
          auto s = derive(support, t.saved);
          s.materialize();
          write_sparse_gradient<T>(t, s, t.dy);
        });
  }
};

struct entmax_backward_kernel {
  static constexpr const char* name = "entmax_backward";

  template <class T>
  static void run(const input& y, const input& dy, const output& dx, const row_value& alpha,
                  const gradient_options& o) {
    score_gradient_call<T> call(name, saves::output, y, dy, dx, o, offers::dalpha);
    call.expect("alpha", alpha, {1, double{largest<T>}, ">= 1 and finite in the compute type"});
    row_gradient dalpha(call, "dalpha", o.dalpha, o.accumulate, alpha);
    call.differentiates(dalpha);
    // The limit keeps the sums finite. So large an s cancels out of its own gradient.
    const auto power = [](vec<T> p, vec<T> exponent) {
      return any(~(p == T{0}))
                 ? zero_where(p == T{0}, at_most(exp(log(p) * exponent), largest<T> * T(0x1p-28)))
                 : T{0};
    };
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      const wide<T> order = t.values_of(alpha);
      if (dalpha.is_wanted())
        dalpha.add(t.chunk, t.shape, alpha_gradient(t.saved, t.dy, (order - 1.0).rounded()));
      auto s = derive(compact(power), t.saved, (wide<T>(2) - order).rounded());
      s.materialize();
      const row_set steep = (order > 2.0).bits();
      t.shape.with_only(~steep, [&] { write_sparse_gradient<T>(t, s, t.dy); });
      t.shape.with_only(steep, [&] { write_steep_gradient<T>(t, s); });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `sparsemax`. On the support, where y > 0, dz is dy less the mean of dy over
/// the support. Elsewhere it is 0.
/// @use Training with sparsemax weights
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void sparsemax_backward(const Array& y, const input_view& dy, const output_view& dx,
                        const gradient_options& o = {}) {
  detail::kernel_for<detail::sparsemax_backward_kernel>(y)(y, dy, dx, o);
}

/// The backward pass of `entmax`: dz = s (dy - sum s dy / sum s), where s = y^(2 - alpha) if y > 0
/// and 0 otherwise. The option `dalpha` receives the gradient of alpha, which stays accurate down
/// to alpha = 1.
/// @use Training with entmax weights, or learning alpha
/// @param alpha The forward pass's alpha, at least 1.
/// @also dalpha
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void entmax_backward(const Array& y, const input_view& dy, const output_view& dx,
                     const row_value& alpha, const gradient_options& o = {}) {
  detail::kernel_for<detail::entmax_backward_kernel>(y)(y, dy, dx, alpha, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sparsemax_backward_kernel)
SOFTNORM_EXPORT(entmax_backward_kernel)
