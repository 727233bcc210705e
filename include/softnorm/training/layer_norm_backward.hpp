// The backward passes of the norms that divide a row by its spread.
#pragma once

#include <softnorm/training/norm_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// h and dx / scale, from t and the deviation d. The terms are h's factor and shift, and dx's tilt
// and level.
struct standardized_rule {
  template <class V, class T>
  SOFTNORM_INLINE pair<V> operator()(const V& t, const V& d, const row_terms<T, 4>& by) const {
    const V h = fma(d, by[0], by[1]);
    return {h, fma(t, by[0], fma(h, by[2], by[3]))};
  }
};

// The sums of t and of t d, where t is dy through the weight. Only centred rows need the first.
template <class T, bool Centred>
using gradient_sums = std::conditional_t<Centred, both<sum<T>>, sum<T>>;

template <bool Centred>
struct gradient_terms {
  template <class V>
  SOFTNORM_INLINE auto operator()(const V& t, const V& d) const {
    if constexpr (Centred) {
      return pair_of(t, t * d);
    } else {
      return t * d;
    }
  }
};

// With h = s(x), dx = (t - b sum t - h b sum t h) / spread + carried. `sums` are about x itself.
template <bool Centred, class T>
SOFTNORM_NOINLINE void write_standardized_gradient(norm_gradient_tile<T>& t,
                                                   const standardizer<T>& s, pair<wide<T>> sums,
                                                   const wide<T>& b, const tensor& dsum) {
  const source<T> carried(t.shape, dsum);
  const deviations<T> d(t.x, s.about);
  if (!s.about.is_identity)
    sums = with_sum(t.template fold<gradient_sums<T, Centred>>(gradient_terms<Centred>{}, d));
  const wide<T> share = b * -wide<T>(s.factor);
  const wide<T> projected = sums.second * s.factor + sums.first * s.shift;
  const row_terms<T, 4> by{
      {s.factor, s.shift, (projected * share).rounded(), (sums.first * share).rounded() + T{0}}};
  if (s.about.is_identity && t.try_in_one_pass(carried, standardized_rule{}, by)) return;
  t.add_to_columns(derive(times_plus, d, s.factor, s.shift));
  const auto rule = [](const auto& g, const auto& v, const row_terms<T, 4>& own) {
    return standardized_rule{}(g, v, own).second;
  };
  if (!carried.present()) return t.write(s.about.scale, rule, d, by);
  const auto with_carried = [rule](const auto& g, const auto& v, const auto& more,
                                   const row_terms<T, 4>& own,
                                   vec<T> scale) { return fma(rule(g, v, own), scale, more); };
  t.write(T{1}, with_carried, d, carried, by, s.about.scale);
}

// The moments of x and its `gradient_sums`, which one pass finds.
template <bool Centred, class T>
SOFTNORM_INLINE pair<moments<T>, pair<wide<T>>> moments_and_sums(norm_gradient_tile<T>& t,
                                                                 double eps) {
  const auto terms = [](const auto& g, const auto& v) {
    return pair_of(v, gradient_terms<Centred>{}(g, v));
  };
  const auto found = t.template fold<both<power_sums<T, Centred>, gradient_sums<T, Centred>>>(
      terms, norm_tile<T>::held(t.x));
  return {moments_from<Centred>(with_sum(found.first), t.x, eps), with_sum(found.second)};
}

template <bool Centred, class T>
void run_layer_norm_backward(const char* name, const tensor& x, const tensor& dy,
                             const tensor& dsum, const tensor& dx, double eps,
                             const norm_gradient_options& o) {
  norm_gradient_call<T> call(name, x, dy, dx, o, 0, dsum.present() ? "sum" : "x");
  call.expect("eps", eps, non_negative<T>);
  if (dsum.present()) call.reads("dsum", dsum);
  call.tallness = summed_tallness;
  const double share = 1 / static_cast<double>(at_least<index>(x.cols, 1));
  call.for_each_tile([&](norm_gradient_tile<T>& t) {
    const auto [m, sums] = moments_and_sums<Centred>(t, eps);
    write_standardized_gradient<Centred, T>(t, m.dividing_by(m.root(eps)), sums, share, dsum);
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
      auto [m, sums] = moments_and_sums<false>(t, 0);
      wide<T> length = euclidean_norm(m, t.shape);
      const wide_mask<T> below_eps = m.raise_to(eps, length);
      write_standardized_gradient<false, T>(t, m.dividing_by(length), sums, select(below_eps, 0, 1),
                                            {});
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `layer_norm`: dx = (t - mean t - h mean(t h)) / sqrt(variance + eps). h is
/// the normalized x, and t is dy times the weight.
/// @use Training with LayerNorm
/// @special A constant row at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void layer_norm_backward(const Array& x, const input_view& dy, const output_view& dx, any_real eps,
                         const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::layer_norm_backward_kernel>(x)(x, dy, dx, eps, o);
}

/// The backward pass of `rms_norm`: dx = (t - h mean(t h)) / sqrt(mean x^2 + eps). h is the
/// normalized x, and t is dy times the weight.
/// @use Training with RMSNorm
/// @special A row of zeros at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void rms_norm_backward(const Array& x, const input_view& dy, const output_view& dx, any_real eps,
                       const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::rms_norm_backward_kernel>(x)(x, dy, dx, eps, o);
}

/// The backward pass of `add_layer_norm`: dx = dsum + (t - mean t - h mean(t h)) / sqrt(variance +
/// eps). The variance is that of `sum`, h is the normalized `sum`, and t is dy times the weight.
/// @use Training a residual block with LayerNorm
/// @param sum The sum that the forward pass wrote, groups x rows x cols.
/// @param dsum The gradient that reaches the sum along the residual stream, of the sum's shape, or
///   `operand_view{}` for none.
/// @param dx Receives the gradient of both x and the residual, of the sum's shape. It may be `dy`
///   or `dsum`.
/// @special A constant row at eps = 0 has dx = dsum.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void add_layer_norm_backward(const Array& sum, const input_view& dy, const input_view& dsum,
                             const output_view& dx, any_real eps,
                             const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::add_layer_norm_backward_kernel>(sum)(sum, dy, dsum, dx, eps, o);
}

/// The backward pass of `add_rms_norm`: dx = dsum + (t - h mean(t h)) / sqrt(mean `sum`^2 + eps). h
/// is the normalized `sum`, and t is dy times the weight.
/// @use Training a residual block with RMSNorm
/// @param sum The sum that the forward pass wrote, groups x rows x cols.
/// @param dsum The gradient that reaches the sum along the residual stream, of the sum's shape, or
///   `operand_view{}` for none.
/// @param dx Receives the gradient of both x and the residual, of the sum's shape. It may be `dy`
///   or `dsum`.
/// @special A row of zeros at eps = 0 has dx = dsum.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void add_rms_norm_backward(const Array& sum, const input_view& dy, const input_view& dsum,
                           const output_view& dx, any_real eps,
                           const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::add_rms_norm_backward_kernel>(sum)(sum, dy, dsum, dx, eps, o);
}

/// The backward pass of `l2_normalize`: dx = (t - h sum t h) / |x|, or t / eps for a row whose
/// length |x| is below eps. h is the normalized x, and t is dy times the weight.
/// @use Training with unit vectors, as for cosine logits
/// @special A row of zeros at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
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
