// The Fenchel-Young losses of sparsemax and entmax.
#pragma once

#include <softnorm/softmax/entmax.hpp>
#include <softnorm/training/loss_call.hpp>

SOFTNORM_BEGIN_DETAIL

// Takes the place of an output: `map` hands it the source of the values.
template <class T>
struct source_user {
  function_ref<void(const source<T>&)> use;
};

template <class T, class Function, class... More>
SOFTNORM_INLINE void map(const source_user<T>& user, const Function& f, const source<T>& first,
                         const More&... more) {
  user.use(derive(f, first, more...));
}

// With q = entmax(z), the loss is (1 - sum q^alpha) / (alpha (alpha - 1)) + q . z - z at the
// target.
template <class T>
double run_entmax_loss(const char* name, const tensor& x, const tensor& targets,
                       const row_value& alpha, const loss_options& o) {
  loss_call<T> call(name, x, o);
  call.expect("alpha", alpha,
              {1 + DBL_EPSILON, double{largest<T>}, "> 1 and finite in the compute type"});
  call.reads_targets(targets);
  // q - q^alpha is taken by expm1, so that it does not cancel as alpha nears 1.
  const auto terms = [](vec<T> q, vec<T> v, vec<T> max, vec<T> a) {
    const mask<T> support = q > T{0};
    if (!any(support)) return pair<vec<T>>{T{0}, T{0}};
    const vec<T> power = at_most(at_least(log(select(support, q, 1)) * a, -80), 0);
    return pair<vec<T>>{-q * expm1_bounded(power), zero_unless(support, q * (max - v))};
  };
  const auto rule = [](vec<T> /*z*/, vec<T> q, vec<T> share) { return q * share; };
  return call.run([&](loss_tile<T>& t) {
    const wide<T> order = t.z.values_of(alpha);
    wide<T> losses = 0.0;
    const auto finish = [&](const source<T>& q) {
      const auto [spread, distance] =
          fold<both<sum<T, 0>>>(compact(terms), q, t.z, t.max, (order - 1.0).rounded());
      const wide<T> own =
          at_least(spread / (order * (order - 1.0)) - distance + (wide<T>(t.max) - t.target), 0);
      wide<T> at_target = 0.0;
      t.shape.each_row([&](index row) {
        losses.set(row, own[row]);
        at_target.set(row, q.value(row, t.columns[row]));
      });
      t.write(rule, t.z, q, t.share.rounded());
      t.write_at_targets((at_target - 1.0) * t.share);
    };
    write_sparse_rows<T>(t.z, source_user<T>{finish}, t.max, order);
    return losses;
  });
}

struct sparsemax_loss_kernel {
  static constexpr const char* name = "sparsemax_loss";

  template <class T>
  static void run(const input& x, const input& targets, const loss_options& o, double& result) {
    result = run_entmax_loss<T>(name, x, targets, 2, o);
  }
};

struct entmax_loss_kernel {
  static constexpr const char* name = "entmax_loss";

  template <class T>
  static void run(const input& x, const input& targets, const row_value& alpha,
                  const loss_options& o, double& result) {
    result = run_entmax_loss<T>(name, x, targets, alpha, o);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of the sparsemax loss (Martins and Astudillo, 2016):
/// (1 - sum q^2) / 2 + sum q z - the target's z, with q = sparsemax(z). Its gradient dz is q less
/// the one-hot target. The loss is 0 once the target leads by 1.
/// @use Training a classifier whose output is sparsemax
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double sparsemax_loss(const Array& x, const input_view& targets, const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::sparsemax_loss_kernel>(x)(x, targets, o, result);
  return result;
}

/// Returns the mean or the sum over the rows of the entmax loss (Peters et al., 2019):
/// (1 - sum q^alpha) / (alpha (alpha - 1)) + sum q z - the target's z, with q = entmax(z). Its
/// gradient dz is q less the one-hot target. The loss is 0 once the target leads by
/// 1 / (alpha - 1).
/// @use Training a classifier whose output is entmax
/// @param alpha Above 1.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double entmax_loss(const Array& x, const input_view& targets, const row_value& alpha,
                   const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::entmax_loss_kernel>(x)(x, targets, alpha, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(sparsemax_loss_kernel)
SOFTNORM_EXPORT(entmax_loss_kernel)
