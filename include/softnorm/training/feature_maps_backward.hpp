// The backward passes of linear attention's feature maps.
#pragma once

#include <softnorm/linear/cosformer.hpp>
#include <softnorm/linear/exp_features.hpp>
#include <softnorm/linear/nalaformer.hpp>
#include <softnorm/training/score_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// For a feature map whose output, and so dy, is two rows joined.
template <class T>
class doubling_gradient_call : public score_gradient_call<T> {
 public:
  doubling_gradient_call(const char* name, const tensor& x, const tensor& dy, const tensor& dx,
                         const gradient_options& o)
      : score_gradient_call<T>(name, saves::input_of_reduction, x, dy, dx, o), second_(dy) {
    this->refuse("range", is_given(o.range));
    this->keeps("dy", dy);
    this->expect_shape("dy", dy, x.groups, x.rows, 2 * x.cols);
    if (!is_empty(dy)) second_.data = line_of(dy, {}).at(x.cols);
  }

  // Calls work(t, z, the first half of dy, the second) for each tile.
  void for_each_tile(function_ref<void(score_gradient_tile<T>&, score_tile<T>&, const source<T>&,
                                       const source<T>&)>
                         work) const {
    score_gradient_call<T>::for_each_tile([&](score_gradient_tile<T>& t) {
      score_tile<T> z = this->scores_of(t);
      work(t, z, {t.shape, this->dy_}, {t.shape, second_});
    });
  }

 private:
  tensor second_;
};

// The dy of the one half that a score reaches, by its sign. It is 0 for 0 and for -inf.
template <class T>
SOFTNORM_INLINE vec<T> dy_by_sign(vec<T> z, vec<T> positive, vec<T> negative) {
  return zero_where(is_excluded(z) | (z == T{0}), select(z > T{0}, positive, negative));
}

struct elu_plus_one_backward_kernel {
  static constexpr const char* name = "elu_plus_one_backward";

  template <class T>
  static void run(const input& y, const input& dy, const output& dx, const gradient_options& o) {
    const auto rule = [](vec<T> f, vec<T> g) { return zero_where(f == T{0}, at_most(f, 1) * g); };
    score_gradient_call<T>(name, saves::output, y, dy, dx, o)
        .for_each_tile(
            [&](score_gradient_tile<T>& t) { t.write(1.0, compact(rule), t.saved, t.dy); });
  }
};

struct exp_features_backward_kernel {
  static constexpr const char* name = "exp_features_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const exp_map& f,
                  const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input, x, dy, dx, o, offers::dtop_and_doffset);
    check_exp_map<T>(call, f);
    const bool has_top = is_given(f.top);
    if (o.dtop.present() && !has_top) fail(name, "dtop is the gradient of a top, but f has none");
    row_gradient dtop(call, "dtop", o.dtop, o.accumulate, f.top);
    row_gradient doffset(call, "doffset", o.doffset, o.accumulate, f.offset);
    call.differentiates(dtop);
    call.differentiates(doffset);
    const auto term = [](const auto& z, const auto& g, vec<T> top, vec<T> offset) {
      return zero_where(is_excluded(z), exp_below(z, top, offset) * g);
    };
    const auto totals = [](vec<T> z, vec<T> own, vec<T> top) {
      return pair_of(pair_of(own, zero_where(z > top, own)), indicator(z == top));
    };
    const auto rule = [](vec<T> z, vec<T> own, vec<T> top, vec<T> of_max) {
      return zero_where(is_excluded(z) | (z > top), own - zero_unless(z == top, of_max));
    };
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      score_tile<T> z = call.scores_of(t);
      z.materialize();
      const vec<T> top = has_top ? z.rounded(f.top) : z.row_max();
      const wide<T> gain = z.rounded(f.gain);
      auto terms = derive(term, z, t.dy, top, z.rounded(f.offset));
      terms.materialize(call.room_beside(z));
      vec<T> of_max = T{0};
      if (!has_top || dtop.is_wanted() || doffset.is_wanted()) {
        const auto [sums, ties] = fold<both<both<sum<T>>, count<T>>>(totals, z, terms, top);
        doffset.add(t.chunk, t.shape, -gain * sums.first);
        dtop.add(t.chunk, t.shape, -gain * sums.second);
        if (!has_top) of_max = (sums.first / ties).rounded();
      }
      t.write(gain, compact(rule), z, terms, top, of_max);
    });
  }
};

struct cosformer_features_backward_kernel {
  static constexpr const char* name = "cosformer_features_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const row_value& offset,
                  const row_value& length, const gradient_options& o) {
    doubling_gradient_call<T> call(name, x, dy, dx, o);
    const token_angles angles(call, offset, length);
    const auto rule = [](vec<T> z, vec<T> first, vec<T> second, vec<T> sine, vec<T> cosine) {
      return nan_where(either_nan(z, z), zero_unless(z > T{0}, fma(first, sine, second * cosine)));
    };
    call.for_each_tile([&](score_gradient_tile<T>& t, score_tile<T>& z, const source<T>& first,
                           const source<T>& second) {
      const auto [sine, cosine] = angles.sine_and_cosine(t.shape);
      t.write(1.0, compact(rule), z, first, second, sine, cosine);
    });
  }
};

struct nalaformer_query_features_backward_kernel {
  static constexpr const char* name = "nalaformer_query_features_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const gradient_options& o) {
    // With u = z / norm: dy |u|^(P - 1), with the sign of u.
    const auto term = [](vec<T> z, vec<T> first, vec<T> second, const unit_scaling<T>& unit,
                         vec<T> exponent) {
      const vec<T> size = unit(abs(zero_if_excluded{}(z)));
      return dy_by_sign(z, first, -second) * exp(log(size) * exponent);
    };
    // The gradients by the logarithm of a factor on u, over P, and by P.
    const auto totals = [](vec<T> z, vec<T> own, const unit_scaling<T>& unit) {
      const vec<T> u = unit(zero_if_excluded{}(z));
      return pair_of(own * u, own * u * log_normal(at_least(abs(u), smallest_normal<T>)));
    };
    const auto rule = [](vec<T> z, vec<T> own, const unit_scaling<T>& unit, vec<T> along) {
      return zero_where(is_excluded(z), fma(unit(z), along, own));
    };
    doubling_gradient_call<T> call(name, x, dy, dx, o);
    call.for_each_tile([&](score_gradient_tile<T>& t, score_tile<T>& z, const source<T>& first,
                           const source<T>& second) {
      z.materialize();
      const query_shape<T> query = query_shape<T>::of(z);
      auto terms =
          derive(compact(term), z, first, second, query.unit, (query.exponent - 1.0).rounded());
      terms.materialize(call.room_beside(z));
      const auto [of_size, of_exponent] = fold<both<sum<T>>>(compact(totals), z, terms, query.unit);
      // dP / d(ln norm), which is 0 long before the limit.
      const wide<T> norm = at_most(query.norm, 1000);
      const wide<T> decay = exp(norm * -2.0);
      const wide<T> slope = norm * 12.0 * decay / ((decay + 1.0) * (decay + 1.0));
      t.write(query.exponent * query.unit.scale * query.unit.factor, compact(rule), z, terms,
              query.unit, (slope * of_exponent / query.exponent - of_size).rounded());
    });
  }
};

struct nalaformer_key_features_backward_kernel {
  static constexpr const char* name = "nalaformer_key_features_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const gradient_options& o) {
    const auto rule = [](vec<T> z, vec<T> first, vec<T> second) {
      return zero_where(is_excluded(z), dy_by_sign(z, first, -second) * z * z);
    };
    doubling_gradient_call<T>(name, x, dy, dx, o)
        .for_each_tile(
            [&](score_gradient_tile<T>& t, score_tile<T>& z, const source<T>& first,
                const source<T>& second) { t.write(3.0, compact(rule), z, first, second); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `elu_plus_one`: dz = min(y, 1) dy.
/// @use Training a linear transformer
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void elu_plus_one_backward(const Array& y, const input_view& dy, const output_view& dx,
                           const gradient_options& o = {}) {
  detail::kernel_for<detail::elu_plus_one_backward_kernel>(y)(y, dy, dx, o);
}

/// The backward pass of `exp_features`: dz = dy gain e^(z - top - offset) up to `top`, and 0 above
/// it. The options `dtop` and `doffset` receive the gradients of those two. Without a `top`, the
/// row's largest z gets its gradient too.
/// @use Training Performer, ReGLA or SOFT
/// @param f The forward pass's. `dtop` needs it to have a `top`.
/// @also bias, keep, dtop, doffset
/// @refuses x
/// @special Scores that tie for the largest share the gradient of the top equally.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void exp_features_backward(const Array& x, const input_view& dy, const output_view& dx,
                           const exp_map& f = {}, const gradient_options& o = {}) {
  detail::kernel_for<detail::exp_features_backward_kernel>(x)(x, dy, dx, f, o);
}

/// The backward pass of `cosformer_features`: dz = dy1 sin t + dy2 cos t where z > 0, and 0
/// elsewhere. dy1 and dy2 are the two halves of dy.
/// @use Training cosFormer
/// @param dy The gradient of the loss by the forward pass's output, groups x rows x (2 cols).
/// @param dx Receives the gradient by the forward pass's input, of x's shape. It may be x.
/// @param offset The forward pass's offset.
/// @param length The forward pass's length.
/// @also bias, keep
/// @refuses x, range
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void cosformer_features_backward(const Array& x, const input_view& dy, const output_view& dx,
                                 const row_value& offset, const row_value& length,
                                 const gradient_options& o = {}) {
  detail::kernel_for<detail::cosformer_features_backward_kernel>(x)(x, dy, dx, offset, length, o);
}

/// The backward pass of `nalaformer_query_features`, through both u and P. With g the half of dy
/// that a score's sign chooses, and w = g |u|^P: dz = P w / z + u (3 (1 - tanh(norm)^2) sum w ln
/// |u| - P sum w / norm).
/// @use Training NaLaFormer's queries
/// @param dy The gradient of the loss by the forward pass's output, groups x rows x (2 cols).
/// @param dx Receives the gradient by the forward pass's input, of x's shape. It may be x.
/// @also bias, keep
/// @refuses x, range
/// @special A score of 0 gets 0, and so does a row of zeros. A score of +inf makes the live
/// gradients NaN.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void nalaformer_query_features_backward(const Array& x, const input_view& dy, const output_view& dx,
                                        const gradient_options& o = {}) {
  detail::kernel_for<detail::nalaformer_query_features_backward_kernel>(x)(x, dy, dx, o);
}

/// The backward pass of `nalaformer_key_features`: dz = 3 z^2 dy1 where z > 0, and -3 z^2 dy2 where
/// z < 0. dy1 and dy2 are the two halves of dy.
/// @use Training NaLaFormer's keys
/// @param dy The gradient of the loss by the forward pass's output, groups x rows x (2 cols).
/// @param dx Receives the gradient by the forward pass's input, of x's shape. It may be x.
/// @also bias, keep
/// @refuses x, range
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void nalaformer_key_features_backward(const Array& x, const input_view& dy, const output_view& dx,
                                      const gradient_options& o = {}) {
  detail::kernel_for<detail::nalaformer_key_features_backward_kernel>(x)(x, dy, dx, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(elu_plus_one_backward_kernel)
SOFTNORM_EXPORT(exp_features_backward_kernel)
SOFTNORM_EXPORT(cosformer_features_backward_kernel)
SOFTNORM_EXPORT(nalaformer_query_features_backward_kernel)
SOFTNORM_EXPORT(nalaformer_key_features_backward_kernel)
