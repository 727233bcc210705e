// Cross-entropy, with its gradient.
#pragma once

#include <softnorm/training/target_softmax.hpp>

SOFTNORM_BEGIN_DETAIL

// The mass w (kept t + spread) that a class gets from soft targets t and from smoothing. t and w
// may be absent, and smoothing reaches the live classes alone.
template <class T>
struct class_mass : stepwise {
  T kept;

  template <class Step, class Row>
  SOFTNORM_INLINE auto operator()(Step step, const Row& z, const Row& t, const Row& w,
                                  vec<T> spread) const {
    const auto excluded = is_excluded(z.load(step));
    auto mass = zero_where(excluded, spread);
    if (t.present()) {
      const auto given = t.load(step);
      mass = fma(select(excluded, zero_unless(given > T{0}, given), given), kept, mass);
    }
    return w.present() ? zero_where(mass == T{0}, mass * w.load(step)) : mass;
  }
};

// With a the mass of each class and A its sum, the loss is sum a (logsumexp - z), and dz = A p - a.
// An index target's own mass stays out of the passes.
template <class T>
SOFTNORM_NOINLINE wide<T> cross_entropy_of(const loss_call<T>& call, loss_tile<T>& t,
                                           const source<T>& z, vec<T> max,
                                           const tensor& soft_targets, const loss_options& o) {
  const double kept = 1 - o.label_smoothing;
  const bool is_dense = soft_targets.present() || o.label_smoothing != 0;
  const wide<T> spread =
      o.label_smoothing == 0 ? 0.0 : wide<T>(o.label_smoothing) / t.z.count_live();
  const source<T> soft(t.shape, soft_targets);
  const source<T> weights(t.shape, o.class_weight);
  const auto mass =
      derive(class_mass<T>{{}, static_cast<T>(kept)}, z, soft, weights, spread.rounded());
  const auto moment = [](const auto& a, const auto& v, vec<T> row_max) {
    return pair_of(a, zero_where(a == T{0}, a * (row_max - v)));
  };
  const auto [dense, distance] =
      is_dense ? fold<both<sum<T>>>(moment, mass, z, max) : pair<wide<T>>{0.0, 0.0};

  target_softmax<T> p(t, z, max);
  wide<T> held = 1.0;  // this shard's share of the row's mass
  if (is_given(o.logsumexp)) {
    const wide<T> excess = t.z.values_of(o.logsumexp) - max;
    held = exp(p.excess - excess);
    p.excess = excess;
  }
  const wide<T> unit = held / p.total;  // the probability of a term of 1
  const wide<T> weight =
      t.shape.by_row([&](index row) { return call.weight_of(at_least<index>(t.columns[row], 0)); });
  const wide<T> peak = soft_targets.present() ? 0.0 : weight * kept;
  const wide_mask<T> elsewhere = t.shape.by_row([&](index row) {
    return t.columns[row] < 0 && !soft_targets.present();
  }) > 0.0;
  const wide<T> logsumexp = p.excess + max;
  if (o.z_loss != 0) t.penalty = select(elsewhere, 0, logsumexp * logsumexp * o.z_loss.value);

  const wide<T> on_all = dense * t.share + logsumexp * (t.penalty_share * (2 * o.z_loss));
  const vec<T> factor = ((on_all + peak * t.share) * unit).rounded();
  if (is_dense) {
    const auto less_mass = [](const auto& v, const auto& a, const shifted_exp<T>& exp, vec<T> by,
                              vec<T> share) { return fma(a, -share, exp(v) * by); };
    t.write(less_mass, z, mass, p.exp, factor, t.share.rounded());
  } else {
    const auto term = [](const auto& v, const shifted_exp<T>& exp, vec<T> by) {
      return exp(v) * by;
    };
    t.write_all(term, z, p.exp, factor);
  }
  const wide<T> missed = p.others * unit + (wide<T>(1) - held);
  t.write_at_targets((on_all * p.own * unit - (peak * missed + weight * spread) * t.share) *
                     t.z.values_of(o.target_slope));
  return select(elsewhere | (peak == 0.0), 0, peak * p.surprise(max, t.target)) + distance +
         dense * p.excess;
}

template <class T>
void check_cross_entropy_options(loss_call<T>& call, bool is_soft, const loss_options& o) {
  call.expect("label_smoothing", o.label_smoothing, probability);
  call.expect("z_loss", o.z_loss, non_negative<T>);
  call.expect("target_slope", o.target_slope, any_finite<T>);
  if (is_given(o.target_logit)) call.expect("target_logit", o.target_logit, any_finite<T>);
  if (o.class_weight.present())
    call.expect_shape("class_weight", o.class_weight, 1, 1, call.x().cols);
  call.broadcasts("class_weight", o.class_weight);
  if (is_soft && (is_given(o.target_logit) || !equals(o.target_slope, 1) || is_given(o.logsumexp)))
    fail(
        call.kernel(),
        "target_logit, target_slope and logsumexp need a class for each row, and not soft targets");
  call.expect("first_class", static_cast<double>(o.first_class), natural);
  if (!is_given(o.logsumexp)) {
    if (o.first_class != 0)
      fail(call.kernel(), "first_class is for a shard, which needs the option logsumexp");
    return;
  }
  call.expect_count("logsumexp", o.logsumexp);
  if (o.class_weight.present() || o.label_smoothing != 0)
    fail(call.kernel(),
         "class_weight and label_smoothing need whole rows, and not a shard with its logsumexp");
}

// The rows whose soft targets give no class any mass.
template <class T>
row_set unlabelled_rows(loss_tile<T>& t, const tensor& soft_targets) {
  const auto if_labelled = [](vec<T> z, vec<T> given) {
    const mask<T> has_mass = (given > T{0}) | ~(is_excluded(z) | (given == T{0}));
    return select(has_mass, vec<T>(0), -infinity<T>);
  };
  const source<T> soft(t.shape, soft_targets);
  return rows_with_nothing_live<T>(derive(compact(if_labelled), t.z, soft));
}

struct cross_entropy_kernel {
  static constexpr const char* name = "cross_entropy";

  template <class T>
  static void run(const input& x, const input& targets, const loss_options& o, double& result) {
    loss_call<T> call(name, x, o, true);
    const bool is_soft = !is_integer(targets.type);
    check_cross_entropy_options(call, is_soft, o);
    if (is_soft && targets.cols != x.cols)
      fail(name,
           "targets is %s, so it must be rows of %lld probabilities; classes need an integer type",
           name_of(targets.type), printable(x.cols));
    is_soft ? call.reads("targets", targets) : call.reads_targets(targets);
    const tensor soft_targets = is_soft ? tensor(targets) : tensor();
    const auto loss = [&](loss_tile<T>& t) {
      if (!is_given(o.target_logit))
        return cross_entropy_of<T>(call, t, t.z, t.max, soft_targets, o);
      t.target = select(is_excluded(t.target), t.target, t.score_of(t.z.rounded(o.target_logit)));
      const auto replaced = with_one_replaced<T>(t.z, t.columns, t.target);
      return cross_entropy_of<T>(call, t, replaced, max_of<T>(replaced), soft_targets, o);
    };
    const auto padding = [&](loss_tile<T>& t) {
      if (is_soft) return rows_with_nothing_live<T>(t.z) | unlabelled_rows(t, soft_targets);
      // What one shard excludes says nothing of the rest of its row.
      return t.shape.rows_where(t.z.values_of(o.logsumexp) == -infinity<double>);
    };
    result = is_soft || is_given(o.logsumexp) ? call.run(loss, padding) : call.run(loss);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of -ln softmax(z) at the target. In full, class j has
/// the mass a = w ((1 - e) t + e / n), where t is the one-hot or soft target, w is the
/// `class_weight`, e is the `label_smoothing` and n is the number of live classes. A row's loss is
/// then sum a (logsumexp - z), and its gradient is dz = softmax(z) sum a - a.
/// @use The usual loss of a language model or a classifier
/// @param targets A class for each row, in an integer type: a column of x, or `ignore_index`. For a
///   shard, any class from 0 up. Or soft targets: rows of probabilities, of x's shape and in a
///   floating type. Those go with none of `target_logit`, `target_slope` and `logsumexp`.
/// @also class_weight, label_smoothing, z_loss, target_logit, target_slope, logsumexp, first_class
/// @special If the target is excluded but another class is live, the loss is +inf, and the gradient
///   still pushes the live scores down. Likewise if soft targets give mass to an excluded class. A
///   row whose soft targets are all 0 is padding. A shard's row is padding if its `logsumexp` is
///   -inf. Unlike PyTorch's, the mean is 0 if no row counts, and smoothing leaves the loss finite
///   beside a logit of -inf.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it. With a class for
///   each row, the loss and the gradient keep their digits as the target's probability nears 1.
template <class Array>
double cross_entropy(const Array& x, const input_view& targets, const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::cross_entropy_kernel>(x)(x, targets, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(cross_entropy_kernel)
