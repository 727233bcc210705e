// The backward passes of the operators that reduce a softmax to one value a row.
#pragma once

#include <softnorm/training/recomputed_softmax.hpp>
#include <softnorm/training/softmax_backward.hpp>

SOFTNORM_BEGIN_DETAIL

// A dy with one value a row.
class row_upstream {
 public:
  row_upstream(checked_call& call, const tensor& dy) {
    call.keeps("dy", dy);
    values_ = call.shaped("dy", dy, call.x().groups, call.x().rows, 1);
  }

  template <class T>
  SOFTNORM_NOINLINE wide<T> of(const tile<T>& shape) const {
    return shape.by_row(
        [&](index row) { return line_of(values_, shape.at(row)).template get_as<T>(0); });
  }

 private:
  tensor values_;
};

struct logsumexp_backward_kernel {
  static constexpr const char* name = "logsumexp_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input_of_reduction, x, dy, dx, o, offers::dsink);
    const row_upstream upstream(call, dy);
    row_gradient dsink(call, "dsink", o.dsink, o.accumulate, o.sink);
    call.differentiates(dsink);
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      score_tile<T> z = call.scores_of(t);
      if (is_given(o.sink)) z.sink = t.values_of(o.sink).rounded();
      const wide<T> g = upstream.of(t.shape);
      const wide<T> max = max_of_live_rows(t, z);
      const wide<T> sink = z.sink;
      const vec<T> centre = z.centre();
      wide<T> share = with_softmax<T>(z, centre, call.room_beside(z), [&](const source<T>& p) {
        t.write(g, compact(unchanged), p);
      });
      if (!dsink.is_wanted()) return;
      const wide<T> alone = select(sink > -infinity<double>, wide<T>(1), 0);
      share = select(max > -infinity<double>, share, select(max == -infinity<double>, alone, max));
      dsink.add(t.chunk, t.shape, select(share == 0.0, 0, share * g));
    });
  }
};

struct entropy_backward_kernel {
  static constexpr const char* name = "entropy_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, const gradient_options& o) {
    score_gradient_call<T> call(name, saves::input_of_reduction, x, dy, dx, o);
    const row_upstream upstream(call, dy);
    // -ln p less a constant of the row's own, without the rounding of p.
    const auto below = [](vec<T> z, vec<T> max) { return max - z; };
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      score_tile<T> z = call.scores_of(t);
      max_of_live_rows(t, z);
      const vec<T> max = z.centre();
      with_softmax<T>(z, max, call.room_beside(z), [&](const source<T>& p) {
        const auto distance = derive(below, z, max);
        write_softmax_gradient<T>(t, p, distance, mean_under<T>(p, distance), upstream.of(t.shape));
      });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `logsumexp`: dz = dy softmax(z), with the sink in the denominator. The
/// option `dsink` receives dy times the sink's own share.
/// @use Gradients through a softmax denominator, as in a z-loss
/// @param dy The gradient of the loss by the forward pass's output, with one value a row.
/// @param dx Receives the gradient by the forward pass's input, of x's shape. It may be x.
/// @also bias, keep, sink, dsink
/// @refuses x
/// @special Scores of +inf share dy equally, and a sink of +inf is one of them. In a row with
///   nothing live, a sink above -inf gets all of dy.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void logsumexp_backward(const Array& x, const input_view& dy, const output_view& dx,
                        const gradient_options& o = {}) {
  detail::kernel_for<detail::logsumexp_backward_kernel>(x)(x, dy, dx, o);
}

/// The backward pass of `entropy`: dz = -dy p (ln p + H), with p = softmax(z) and its entropy H.
/// @use An entropy bonus or penalty
/// @param dy The gradient of the loss by the forward pass's output, with one value a row.
/// @param dx Receives the gradient by the forward pass's input, of x's shape. It may be x.
/// @also bias, keep
/// @refuses x
/// @special A row with a score of +inf gets 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void entropy_backward(const Array& x, const input_view& dy, const output_view& dx,
                      const gradient_options& o = {}) {
  detail::kernel_for<detail::entropy_backward_kernel>(x)(x, dy, dx, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(logsumexp_backward_kernel)
SOFTNORM_EXPORT(entropy_backward_kernel)
