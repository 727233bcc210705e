// The router of a mixture of experts.
#pragma once

#include <softnorm/scores/normalize.hpp>
#include <softnorm/scores/router_terms.hpp>
#include <softnorm/select/best_scores.hpp>
#include <softnorm/select/expert_groups.hpp>

SOFTNORM_BEGIN_SHARED

/// What turns a router's logits into its scores s.
enum class router_score : std::uint8_t {
  softmax,       ///< s = e^x / sum e^x, over all the experts
  sigmoid,       ///< s = 1 / (1 + e^-x)
  sqrt_softplus  ///< s = sqrt(ln(1 + e^x)), as in DeepSeek-V4
};

namespace detail {
// Constants, for the reason in core/options.hpp.
constexpr any_integer one_group = 1;
constexpr any_integer no_groups = 0;
}  // namespace detail

/// How `route` chooses and weighs experts. The fields act in the order shown.
struct routing_options {
  /// What turns the logits into the scores s.
  router_score score = router_score::softmax;
  /// Added to s for the choice, and not for the weights. It broadcasts to x; absent means none.
  operand_view selection_bias{};
  /// Splits the experts into this many equal runs, so it must divide their number; 0 or 1 is off. A
  /// group scores the sum of its best two experts if there is a bias, and otherwise its best.
  any_integer groups = detail::one_group;
  /// The experts are chosen from this many of the best groups. With several `groups` it is
  /// required, and from 1 to their number.
  any_integer top_groups = detail::no_groups;
  /// If true, the weights are the chosen s over their sum. If false, they are s itself.
  bool normalize = true;
  row_value scale = detail::one;                      ///< multiplies the weights
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// One tile of a call of `route`.
template <class T>
class router {
 public:
  // The stack holds what the choice goes by, so the logits are read where they lie.
  router(score_tile<T>& z, const best_outputs& out, const expert_groups& groups,
         const routing_options& o)
      : z_(z), best_(z, out), groups_(groups), options_(o), room_(z.shape.scratch) {
    z.shape.scratch = {};
  }

  void run() {
    const routing_options& o = options_;
    const bool by_softmax = o.score == router_score::softmax;
    const bool needs_sum = by_softmax && (o.selection_bias.present() || !o.normalize);
    const softmax_term<T> term{needs_sum ? z_.row_max() : T{0}};
    const wide<T> whole = needs_sum ? fold<sum<T>>(term, z_) : wide<T>(1);
    const source<T> shift(z_.shape, o.selection_bias);
    if (!shift.present()) {
      source<T> logits(z_.shape, z_.shape.x);  // which rank as s does, and never round together
      choose(logits);
    } else if (by_softmax) {
      const auto share = [](vec<T> z, vec<T> bias, const softmax_term<T>& exp,
                            const normalizer<T>& divide) {
        return biased(z, divide(exp(z)), bias);
      };
      auto scores = derive(share, z_, shift, term, normalizer<T>(whole));
      choose(scores);
    } else if (o.score == router_score::sigmoid) {
      auto scores = derive(
          [](const auto& z, const auto& bias) { return biased(z, logistic(z), bias); }, z_, shift);
      choose(scores);
    } else {
      // A finite s, so that a bias of -inf bars a logit of +inf too.
      const auto root = [](vec<T> z, vec<T> bias) {
        return biased(z, at_most(sqrt_softplus(z), largest<T>), bias);
      };
      auto scores = derive(compact(root), z_, shift);
      choose(scores);
    }
    best_.with_values([&](const source<T>& chosen) { weigh(chosen, term, whole); });
    z_.shape.scratch = room_;
  }

 private:
  template <class V>
  static SOFTNORM_INLINE V biased(const V& z, const V& s, const V& bias) {
    return select(is_excluded(z), z, s + bias);
  }

  SOFTNORM_NOINLINE void choose(source<T>& scores) {
    scores.materialize(room_);
    const vec<T> max = max_of(scores);
    z_.shape.each_row(z_.shape.rows_where(max > -infinity<T>), [&](index row) {
      if (groups_.kept == groups_.count) return best_.rank(row, scores, row);
      within_best_groups(scores, row, groups_, room_,
                         [&](const source<T>& allowed) { best_.rank(row, allowed, 0); });
    });
    best_.settle(max);
  }

  // `term` and `whole` are those of the whole row's softmax, where that is wanted.
  void weigh(const source<T>& chosen, const softmax_term<T>& term, const wide<T>& whole) const {
    if (options_.score == router_score::softmax)
      return write(chosen, options_.normalize ? softmax_term<T>{max_of(chosen)} : term, whole);
    const bool by_sigmoid = options_.score == router_score::sigmoid;
    if (options_.normalize) {
      return by_sigmoid ? write(chosen, sigmoid_term<T>::below(max_of(chosen)), whole)
                        : write(chosen, sqrt_softplus_term<T>{max_of(chosen)}, whole);
    }
    const auto weight = [by_sigmoid](vec<T> z, vec<T> scale) {
      return (by_sigmoid ? logistic(z) : sqrt_softplus(z)) * scale;
    };
    map(best_.weights(), compact(weight), chosen, z_.rounded(options_.scale));
  }

  template <class Term>
  void write(const source<T>& chosen, const Term& term, const wide<T>& whole) const {
    const auto weight = [](vec<T> own, const normalizer<T>& divide, vec<T> scale) {
      return divide(own) * scale;
    };
    const auto divide = [&](const source<T>& terms, const wide<T>& sum) {
      map(best_.weights(), compact(weight), terms, normalizer<T>(options_.normalize ? sum : whole),
          z_.rounded(options_.scale));
    };
    with_terms(chosen.shape.scratch, divide, compact([](vec<T> z, const Term& f) { return f(z); }),
               chosen, term);
  }

  score_tile<T>& z_;
  best_scores<T> best_;
  const expert_groups& groups_;
  const routing_options& options_;
  tile_memory room_;
};

inline expert_groups check_groups(const checked_call& call, const routing_options& o) {
  const index experts = call.x().cols;
  const index count = o.groups == 0 ? 1 : index{o.groups};
  if (count < 1 || experts % count != 0) {
    fail(call.kernel(), "groups is %lld, which does not divide the %lld experts", printable(count),
         printable(experts));
  }
  if (count > 1 && o.top_groups == 0) {
    fail(call.kernel(), "groups is %lld, so it needs top_groups: how many of them to choose from",
         printable(count));
  }
  if (o.top_groups < 0 || o.top_groups > count) {
    fail(call.kernel(), "top_groups must be from 1 to the %lld groups, but is %lld",
         printable(count), printable(o.top_groups));
  }
  return {count, experts / count, at_least<index>(o.top_groups, 1), o.selection_bias.present()};
}

struct route_kernel {
  static constexpr const char* name = "route";

  template <class T>
  static void run(const input& x, const output& weights, const output& indices,
                  const routing_options& o) {
    score_options logits;
    logits.executor = o.executor;
    score_call<T> call(name, x, logits);
    call.expect("score", static_cast<double>(o.score), {0, 2, "a router_score"});
    call.broadcasts("selection_bias", o.selection_bias);
    call.expect("scale", o.scale, any_finite<T>);
    const best_outputs out(call, "weights", weights, indices);
    const expert_groups groups = check_groups(call, o);
    call.for_each_tile(
        [&](score_tile<T>& z, const tile_memory& /*none*/) { router<T>(z, out, groups, o).run(); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Chooses k experts for each row of logits, and writes their weights and indices (DeepSeek-AI,
/// 2024). k is the width of `weights`. The scores s are a `router_score` of the logits.
/// The experts come in descending order of s + selection_bias, and their weights are made from s
/// alone.
/// @use Routers with sigmoid scores, a bias or groups
/// @param x The logits, groups x rows x experts.
/// @param weights Receives the weights, groups x rows x k. For k = 1 it may be one row of them all.
/// @param indices Receives the experts. It has the shape of `weights`, and an integer type that
///   holds each expert and -1. Up to k = 64 it may be `{}`.
/// @special Ties go to the lower expert or group. Without a bias the logits themselves are ranked,
///   so sigmoids that all round to 1 keep their order. An expert whose logit or bias is -inf is
///   never chosen, but one that only the bias bars still counts in a softmax. Slots that are left
///   over get 0 and the index -1. A NaN logit, or a NaN bias on a logit other than -inf, gives the
///   row NaN and -1. In a softmax, logits of +inf share the mass, as they do
///   when `sqrt_softplus` is normalized.
/// @error Before `scale`, the weights are within 12 ULP.
template <class Array>
void route(const Array& x, const output_view& weights, const output_view& indices,
           const routing_options& o = {}) {
  detail::kernel_for<detail::route_kernel>(x)(x, weights, indices, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(route_kernel)
