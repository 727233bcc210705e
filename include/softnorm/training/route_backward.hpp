// The backward pass of the router of a mixture of experts.
#pragma once

#include <softnorm/softmax/route.hpp>
#include <softnorm/training/quotient_backward.hpp>
#include <softnorm/training/recomputed_softmax.hpp>

SOFTNORM_BEGIN_SHARED

/// For `route_backward`. Give it the values that the forward pass had. Leave out the bias, the
/// groups and the scale, since the indices and the weights show what those did.
struct routing_gradient_options {
  router_score score = router_score::softmax;         ///< the forward pass's
  bool normalize = true;                              ///< the forward pass's
  bool accumulate = false;                            ///< adds to dx, in place of writing it
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// What a router wrote for each row's k slots, and the gradient by that.
class routed_slots {
 public:
  routed_slots(checked_call& call, const tensor& weights, const tensor& indices, const tensor& dy) {
    const index k = call.best_count(weights);
    const auto admit = [&](const char* name, const tensor& array, contents kind) {
      call.keeps(name, array, kind);
      return call.shaped(name, array, call.x().groups, call.x().rows, k);
    };
    weights_ = admit("weights", weights, contents::reals);
    indices_ = admit("indices", indices, contents::indices);
    dy_ = admit("dy", dy, contents::reals);
    for (index number = 0; number < call.row_count() && k > 0; ++number) {
      const line experts = line_of(indices_, place_of(number, call.x().rows));
      for (index slot = 0; slot < k; ++slot) {
        const index expert = expert_in(experts, slot);
        if (expert < -1 || expert >= call.x().cols)
          call.expect("indices", experts.get(slot), integers_in(-1, call.x().cols), "row", number);
      }
    }
  }

  // The sums of the weights, and of each times its dy.
  template <class T>
  SOFTNORM_NOINLINE pair<wide<T>> sums(const tile<T>& rows) const {
    tile<T> slots(rows.height(), weights_.cols);
    slots.first = rows.first;
    slots.step = rows.step;
    const source<T> weights(slots, weights_);
    return {sum_of(weights), mean_under(weights, source<T>(slots, dy_))};
  }

  // Rows of `start`, to which each slot adds weight (dy - mean) at its expert.
  template <class T>
  auto scattered(tile<T>& rows, vec<T> mean, vec<T> start) const {
    return generate(rows, [this, &rows, mean, start](const patch<T>& area, const tile_memory& to) {
      for (index row = area.first_row; row < area.last_row; ++row) {
        fill_line(to.row(row).from(area.cols[row].begin), area.cols[row].size(), start.lane(row));
        scatter(rows.at(row), mean.lane(row), area.cols[row], to.row_as<T>(row));
      }
    });
  }

 private:
  // In an unsigned type, -1 is the largest value.
  static SOFTNORM_INLINE index expert_in(const line& experts, index slot) {
    if (experts.type >= element::i8) return experts.column(slot);
    const double stored = experts.get(slot);
    const bool wraps = stored + 1 >= std::ldexp(1.0, 8 * static_cast<int>(size_of(experts.type)));
    return wraps ? -1 : static_cast<index>(at_most(stored, 0x1p62));
  }

  template <class T>
  void scatter(place at, T mean, interval cols, T* to) const {
    const line weights = line_of(weights_, at);
    const line experts = line_of(indices_, at);
    const line dy = line_of(dy_, at);
    for (index slot = 0, k = weights_.cols; slot < k; ++slot) {
      const index col = expert_in(experts, slot);
      const T weight = weights.get_as<T>(slot);
      // An infinite weight is the root of an infinite logit, which has no slope.
      if (col < cols.begin || col >= cols.end || weight == 0 || !is_finite(weight)) continue;
      store_unaligned(to + col, load_unaligned<T>(to + col) + weight * (dy.get_as<T>(slot) - mean));
    }
  }

  tensor weights_;
  tensor indices_;
  tensor dy_;
};

// `chosen` times the slope of ln s. Most registers have no chosen expert.
struct through_router_score {
  static constexpr loop_form form = loop_form::compact;
  router_score score;

  template <class T>
  SOFTNORM_INLINE vec<T> operator()(vec<T> z, vec<T> chosen) const {
    if (score != router_score::softmax && any(~(chosen == T{0}))) {
      chosen = score == router_score::sigmoid ? chosen * logistic(-z)
                                              : chosen * T(0.5) / softplus_subtangent(z);
    }
    return zero_where(is_excluded(z), chosen);
  }
};

struct route_backward_kernel {
  static constexpr const char* name = "route_backward";

  template <class T>
  static void run(const input& x, const input& weights, const input& indices, const input& dy,
                  const output& dx, const routing_gradient_options& o) {
    gradient_options of_logits;
    of_logits.accumulate = o.accumulate;
    of_logits.executor = o.executor;
    score_gradient_call<T> call(name, saves::input_of_reduction, x, dy, dx, of_logits);
    call.expect("score", static_cast<double>(o.score), {0, 2, "a router_score"});
    const routed_slots slots(call, weights, indices, dy);
    const auto less_share = [](vec<T> z, vec<T> chosen, vec<T> p, vec<T> total) {
      return zero_where(is_excluded(z), fma(p, -total, chosen));
    };
    call.for_each_tile([&](score_gradient_tile<T>& t) {
      score_tile<T> z = call.scores_of(t);
      const auto [mass, total] = slots.sums(t.shape);
      const vec<T> mean = o.normalize ? (total / mass).rounded() : T{0};
      const mask<T> spoilt = either_nan(mass.rounded(), T{0});
      auto chosen = slots.scattered(t.shape, mean, nan_where(spoilt, vec<T>(0)));
      if (o.normalize || o.score != router_score::softmax) {
        chosen.materialize(call.room_beside(z));
        return t.write(1.0, through_router_score{o.score}, z, chosen);
      }
      // Here the denominator has every expert.
      max_of_live_rows(t, z);
      const vec<T> max = z.centre();
      with_softmax<T>(z, max, call.room_beside(z), [&, sum = total.rounded()](const source<T>& p) {
        t.write(1.0, compact(less_share), z, chosen, p, sum);
      });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `route`, for which the choice of experts is a constant. With the weights w,
/// a chosen expert gets w (dy - m) r and the others get 0, where m is sum w dy / sum w if the
/// weights are normalized, and otherwise 0. r is 1 for a softmax, and for the other scores s' / s.
/// A softmax that is not normalized also takes softmax(x) sum w dy from every expert.
/// @use Training the router of a mixture of experts
/// @param x The logits, groups x rows x experts.
/// @param weights The weights that the forward pass wrote, groups x rows x k. For k = 1 it may be
///   one row of them all.
/// @param indices The experts that it wrote, of that shape. Each is a column of x, or -1.
/// @param dy The gradient of the loss by the weights, of their shape.
/// @param dx Receives the gradient by the logits, of x's shape. It may be x.
/// @special A slot that is left over has no effect, whatever dy holds there. A logit of -inf gets
///   exactly 0. Where the weights are NaN, so is the gradient of every other logit of the row.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void route_backward(const Array& x, const input_view& weights, const input_view& indices,
                    const input_view& dy, const output_view& dx,
                    const routing_gradient_options& o = {}) {
  detail::kernel_for<detail::route_backward_kernel>(x)(x, weights, indices, dy, dx, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(route_backward_kernel)
