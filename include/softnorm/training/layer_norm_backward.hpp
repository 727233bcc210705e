// The backward passes of the norms that divide a row by its spread.
#pragma once

#include <softnorm/training/norm_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// With h = s(x) and t = dy through the weight, dx = (t - a sum t - h b sum t h) / spread + carried.
template <class T>
SOFTNORM_NOINLINE void write_standardized_gradient(norm_gradient_tile<T>& t,
                                                   const standardizer<T>& s, const wide<T>& a,
                                                   const wide<T>& b, const tensor& carried) {
  auto h = derive(s, t.x);
  h.materialize();
  t.add_to_columns(h);
  const auto terms = [](const auto& g, const auto& v) { return pair_of(g, g * v); };
  const auto [plain, projected] = t.template fold<both<sum<T>>>(terms, h);
  const row_terms<T, 3> by{{(plain * a).rounded(), (-projected * b).rounded(), s.factor}};
  const auto rule = [](const auto& g, const auto& v, const row_terms<T, 3>& row) {
    return fma(v, row[1], g - row[0]) * row[2];
  };
  if (!carried.present()) return t.write(s.about.scale, rule, h, by);
  const auto with_carried = [rule](const auto& g, const auto& v, const auto& more,
                                   const row_terms<T, 3>& row,
                                   vec<T> scale) { return fma(rule(g, v, row), scale, more); };
  t.write(T{1}, with_carried, h, source<T>(t.shape, carried), by, s.about.scale);
}

template <bool Centred, class T>
void run_layer_norm_backward(const char* name, const tensor& x, const tensor& dy,
                             const tensor& dsum, const tensor& dx, double eps,
                             const norm_gradient_options& o) {
  norm_gradient_call<T> call(name, x, dy, dx, o);
  call.expect("eps", eps, non_negative<T>);
  if (dsum.present()) call.reads("dsum", dsum);
  const double share = 1 / static_cast<double>(greater<index>(x.cols, 1));
  call.for_each_tile([&](norm_gradient_tile<T>& t) {
    const moments<T> m = moments_of<Centred>(norm_tile<T>::held(t.x), eps);
    write_standardized_gradient<T>(t, m.dividing_by(m.root(eps)), Centred ? share : 0.0, share,
                                   dsum);
  });
}

struct layer_norm_backward_kernel {
  static constexpr const char* name = "layer_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number eps,
                  const norm_gradient_options& o) {
    run_layer_norm_backward<true, T>(name, x, dy, {}, dx, eps, o);
  }
};

struct rms_norm_backward_kernel {
  static constexpr const char* name = "rms_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number eps,
                  const norm_gradient_options& o) {
    run_layer_norm_backward<false, T>(name, x, dy, {}, dx, eps, o);
  }
};

struct add_layer_norm_backward_kernel {
  static constexpr const char* name = "add_layer_norm_backward";

  template <class T>
  static void run(const input& sum, const input& dy, const input& dsum, const output& dx,
                  number eps, const norm_gradient_options& o) {
    run_layer_norm_backward<true, T>(name, sum, dy, dsum, dx, eps, o);
  }
};

struct add_rms_norm_backward_kernel {
  static constexpr const char* name = "add_rms_norm_backward";

  template <class T>
  static void run(const input& sum, const input& dy, const input& dsum, const output& dx,
                  number eps, const norm_gradient_options& o) {
    run_layer_norm_backward<false, T>(name, sum, dy, dsum, dx, eps, o);
  }
};

struct l2_normalize_backward_kernel {
  static constexpr const char* name = "l2_normalize_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number eps,
                  const norm_gradient_options& o) {
    norm_gradient_call<T> call(name, x, dy, dx, o);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([&](norm_gradient_tile<T>& t) {
      moments<T> m = moments_of<false>(norm_tile<T>::held(t.x), 0);
      wide<T> length = euclidean_norm(m, t.shape);
      const wide_mask<T> below_eps = m.raise_to(eps, length);
      write_standardized_gradient<T>(t, m.dividing_by(length), 0.0, select(below_eps, 0, 1), {});
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// dx = (t - mean t - h mean(t h)) / sqrt(variance + eps), where h is the normalized x and t is dy
/// times the weight. The moments are computed again, so a large mean does not cancel. Where the
/// root is 0, so is dx.
template <class Array>
void layer_norm_backward(const Array& x, const input_view& dy, const output_view& dx, any_real eps,
                         const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::layer_norm_backward_kernel>(x)(x, dy, dx, eps, o);
}

/// dx = (t - h mean(t h)) / sqrt(mean x^2 + eps), likewise.
template <class Array>
void rms_norm_backward(const Array& x, const input_view& dy, const output_view& dx, any_real eps,
                       const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::rms_norm_backward_kernel>(x)(x, dy, dx, eps, o);
}

/// `layer_norm_backward` of the stored sum, plus the gradient `dsum` that reaches the sum directly.
/// dx is the gradient of both x and the residual, and may be `dsum`.
template <class Array>
void add_layer_norm_backward(const Array& sum, const input_view& dy, const input_view& dsum,
                             const output_view& dx, any_real eps,
                             const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::add_layer_norm_backward_kernel>(sum)(sum, dy, dsum, dx, eps, o);
}

/// The same for `add_rms_norm`.
template <class Array>
void add_rms_norm_backward(const Array& sum, const input_view& dy, const input_view& dsum,
                           const output_view& dx, any_real eps,
                           const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::add_rms_norm_backward_kernel>(sum)(sum, dy, dsum, dx, eps, o);
}

/// dx = (t - h sum t h) / |x|, and t / eps where |x| is below eps.
template <class Array>
void l2_normalize_backward(const Array& x, const input_view& dy, const output_view& dx,
                           any_real eps, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::l2_normalize_backward_kernel>(x)(x, dy, dx, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(layer_norm_backward_kernel)
SOFTNORM_EXPORT(rms_norm_backward_kernel)
SOFTNORM_EXPORT(add_layer_norm_backward_kernel)
SOFTNORM_EXPORT(add_rms_norm_backward_kernel)
SOFTNORM_EXPORT(l2_normalize_backward_kernel)
