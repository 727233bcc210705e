// The C interface's kernels for training. docs/reference has all about each.
// scripts/generate/interface writes this file from the C++ headers. Do not edit it.
#pragma once

#include <softnorm/c/kernels.h>

SOFTNORM_BEGIN_C
// NOLINTBEGIN(modernize-use-using, modernize-redundant-void-arg)

/// How a loss turns the losses of its rows into the number that it returns.
typedef int32_t softnorm_reduction;
enum {
  /// the mean over the rows that are not padding, and 0 if all are
  SOFTNORM_REDUCTION_MEAN,
  /// the sum over the rows
  SOFTNORM_REDUCTION_SUM,
};

/// The function f that `psl_loss` applies to d, half of a class's lead over the target.
typedef int32_t softnorm_psl_activation;
enum {
  /// f(d) = 1 + tanh d
  SOFTNORM_PSL_ACTIVATION_TANH,
  /// f(d) = 1 + atan d
  SOFTNORM_PSL_ACTIVATION_ATAN,
  /// f(d) = max(1 + d, 0)
  SOFTNORM_PSL_ACTIVATION_RELU,
};

/// What `unified_norm` does, after the warm-up, with a batch that is far from its window.
typedef int32_t softnorm_outliers;
enum {
  /// Every batch joins the window.
  SOFTNORM_OUTLIERS_KEPT,
  /// An outlier is normalized by its own statistics, and the running value takes its place in the
  /// window. A batch is an outlier if, with it, some channel's arithmetic and geometric means over
  /// the window differ by more than the window's length times the variance of all the root mean
  /// squares in the window before it.
  SOFTNORM_OUTLIERS_FILTERED,
};

/// The options of `finish_linear_attention_backward`.
typedef struct softnorm_linear_attention_gradient_options {
  size_t struct_size;
  /// the forward pass's scale
  softnorm_value scale;
  /// The forward pass's mean of the values. The rules `mala` and `in_line` need it, and the others
  /// refuse it.
  softnorm_array mean_value;
  /// Receives each query's part of the gradient of `mean_value`, in x's shape. It needs
  /// `mean_value`.
  softnorm_array dmean_value;
  /// adds to every gradient, in place of writing them
  int32_t accumulate;
  /// the threads to use
  softnorm_executor executor;
} softnorm_linear_attention_gradient_options;

SOFTNORM_API void softnorm_linear_attention_gradient_init(
    softnorm_linear_attention_gradient_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_linear_attention_gradient_defaults()           \
  SOFTNORM_DEFAULTS(softnorm_linear_attention_gradient_options, \
                    softnorm_linear_attention_gradient_init)
#else
static inline softnorm_linear_attention_gradient_options
softnorm_linear_attention_gradient_defaults(void) {
  softnorm_linear_attention_gradient_options o;
  softnorm_linear_attention_gradient_init(&o, sizeof o);
  return o;
}
#endif

/// For the backward pass of a kernel that takes `score_options`. Give it the values that the
/// forward pass had. A formula gives dz, the gradient by the scores, and dx is dz times the scale
/// and the soft cap's slope. Without those two, dx is dz, which is also the gradient of an additive
/// bias.
typedef struct softnorm_gradient_options {
  size_t struct_size;
  /// The forward pass's scale.
  softnorm_value scale;
  /// The forward pass's range; the default is the whole row.
  softnorm_range range;
  /// Adds to dx and to every other gradient, in place of writing them.
  int32_t accumulate;
  /// The forward pass's soft cap. At least 0, and 0 is off.
  double softcap;
  /// The forward pass's input. A soft cap needs it, since y does not show the cap's slope. A kernel
  /// that takes x as an argument refuses it.
  softnorm_array x;
  /// The forward pass's bias, for a kernel that takes x as an argument. For the others, y shows
  /// what it did.
  softnorm_array bias;
  /// The forward pass's factor for the bias. It has no effect without `bias`.
  softnorm_value bias_scale;
  /// The forward pass's mask, for a kernel that takes x as an argument. For the others, y shows
  /// what it did.
  softnorm_array keep;
  /// The forward pass's sink, which may be infinite. Only `dsink` needs it.
  softnorm_value sink;
  /// `per_row` of the logsumexp that the forward pass reported. Only `dsink` needs it.
  softnorm_value logsumexp;
  /// Receives the gradient of the sink: a value for each row, or a sum for each of a `per_group` or
  /// `repeating` sink's values, or as a single element the sum of all. It needs `sink`, and
  /// `logsumexp` if the kernel takes that. Given that, a sink of +inf counts as having all the
  /// mass, even beside a score of +inf.
  softnorm_array dsink;
  /// Receives the gradient of entmax's alpha, in any of the forms of `dsink`.
  softnorm_array dalpha;
  /// Receives the gradient of SSMax's s, in any of the forms of `dsink`.
  softnorm_array ds;
  /// Receives the gradient of SSMax's b, in any of the forms of `dsink`.
  softnorm_array db;
  /// The threads to use. A call that sums a gradient over the rows refuses a `team_member`.
  softnorm_executor executor;
  /// Receives the gradient of normalized attention's gain, in any of the forms of `dsink`.
  softnorm_array dgain;
  /// Receives the gradient of normalized attention's shift, in any of the forms of `dgain`.
  softnorm_array dshift;
  /// Receives the gradient of the `top` of `exp_features`, in any of the forms of `dsink`.
  softnorm_array dtop;
  /// Receives the gradient of the `offset` of `exp_features`, in any of the forms of `dsink`.
  softnorm_array doffset;
} softnorm_gradient_options;

SOFTNORM_API void softnorm_gradient_init(softnorm_gradient_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_gradient_defaults() \
  SOFTNORM_DEFAULTS(softnorm_gradient_options, softnorm_gradient_init)
#else
static inline softnorm_gradient_options softnorm_gradient_defaults(void) {
  softnorm_gradient_options o;
  softnorm_gradient_init(&o, sizeof o);
  return o;
}
#endif

/// For the backward pass of a kernel that takes `norm_options`. Give it the weight that the forward
/// pass had. In a formula, the weight includes `weight_offset`.
typedef struct softnorm_norm_gradient_options {
  size_t struct_size;
  /// The forward pass's weight; absent means 1.
  softnorm_array weight;
  /// The forward pass's offset, such as 1 for a weight that is stored minus 1. It needs a weight.
  double weight_offset;
  /// Receives sums of dy times the normalized x. Give it the weight's shape: it is summed along
  /// each dimension in which it has size 1, and over the groups that share an entry of a
  /// `repeating` weight. In a channel norm it has a value for each channel.
  softnorm_array dweight;
  /// Receives the same sums of dy. It has `dweight`'s shape, if both are given.
  softnorm_array dbias;
  /// Scratch memory: a contiguous row of at least `work_size(x)` doubles. `dweight` and `dbias`
  /// need it, except in the norms over a batch. What it holds does not matter, before or after.
  softnorm_array work;
  /// Adds to dx and to every other gradient, in place of writing them.
  int32_t accumulate;
  /// Receives the gradient of DyT's or Derf's alpha: a value for each row, or for each entry of a
  /// `per_group` or `repeating` alpha, or, if it is a single element, their sum. That of nGPT's
  /// alpha is shaped and summed as `dweight` is, and needs `work`.
  softnorm_array dalpha;
  /// Receives the gradient of Derf's shift, in the same way.
  softnorm_array dshift;
  /// The threads to use. A call that sums a gradient over the rows refuses a `team_member`, except
  /// in the norms over a batch.
  softnorm_executor executor;
  /// The forward pass's bias, where an activation or a gate follows it; absent means 0.
  softnorm_array bias;
  /// Receives the gradient of an EvoNorm's v: a value for each channel. It needs `work`.
  softnorm_array dv;
  /// Receives the gradient of EvoNorm-B0's variance: a value for each channel. It needs `work`.
  softnorm_array dvariance;
} softnorm_norm_gradient_options;

SOFTNORM_API void softnorm_norm_gradient_init(softnorm_norm_gradient_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_norm_gradient_defaults() \
  SOFTNORM_DEFAULTS(softnorm_norm_gradient_options, softnorm_norm_gradient_init)
#else
static inline softnorm_norm_gradient_options softnorm_norm_gradient_defaults(void) {
  softnorm_norm_gradient_options o;
  softnorm_norm_gradient_init(&o, sizeof o);
  return o;
}
#endif

/// For a loss on the scores z, which `scale`, `softcap` and `keep` make from x as in
/// `score_options`. A loss returns a `double`, and writes its gradient if `dx` is given.
typedef struct softnorm_loss_options {
  size_t struct_size;
  /// z = scale x
  softnorm_value scale;
  /// If above 0, z = softcap tanh(z / softcap).
  double softcap;
  /// Integers or `bits`; 0 excludes the class. A column of flags, one for each row, marks padding.
  softnorm_array keep;
  /// One row with a weight for each class; absent means 1. As in PyTorch, the mean then divides by
  /// the sum of the targets' weights, or for soft targets by the number of rows that count.
  softnorm_array class_weight;
  /// The share of the target's mass that is spread evenly over the live classes, so that a masked
  /// class does not make the loss infinite. In [0, 1], and 0 is off.
  double label_smoothing;
  /// Adds this times logsumexp^2 to each row's loss. At least 0, and 0 is off. The term takes no
  /// class weight, and its mean is over the rows that are not padding.
  double z_loss;
  /// A row with this target is padding, whatever it holds. The default is -100. It has no effect on
  /// a loss without targets.
  int64_t ignore_index;
  /// Whether to return the mean of the rows' losses or their sum.
  softnorm_reduction reduction;
  /// Receives each row's loss, times its `row_weight` but not divided by the number of rows.
  softnorm_array losses;
  /// Receives the gradient of the returned number, of x's shape. It may be x.
  softnorm_array dx;
  /// Stands in for x at each row's target, as the margins of CosFace and ArcFace need.
  softnorm_value target_logit;
  /// Multiplies dx at each row's target: the slope of `target_logit` by x.
  softnorm_value target_slope;
  /// The logsumexp of z over the whole row, of which x is then one shard. The result is the share
  /// of the targets that lie in this shard, so sum it over the shards. It goes with neither
  /// `class_weight` nor `label_smoothing`.
  softnorm_value logsumexp;
  /// The class of the shard's first column. At least 0, and above 0 it needs `logsumexp`.
  int64_t first_class;
  /// The threads to use. A loss sums over its rows, so it refuses a `team_member`.
  softnorm_executor executor;
  /// Multiplies each row's loss, with its `z_loss` term, and its gradient, before they are rounded:
  /// token weights, or a loss scale. It is finite, of either sign, and leaves the mean's divisor
  /// alone. A row of weight 0 has the loss 0 and the gradient 0 whatever it holds, but counts in
  /// the mean unless it is padding.
  softnorm_value row_weight;
} softnorm_loss_options;

SOFTNORM_API void softnorm_loss_init(softnorm_loss_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_loss_defaults() SOFTNORM_DEFAULTS(softnorm_loss_options, softnorm_loss_init)
#else
static inline softnorm_loss_options softnorm_loss_defaults(void) {
  softnorm_loss_options o;
  softnorm_loss_init(&o, sizeof o);
  return o;
}
#endif

/// For the backward passes of a table of position biases.
typedef struct softnorm_table_gradient_options {
  size_t struct_size;
  /// Adds to the gradients, in place of writing them.
  int32_t accumulate;
  /// The threads to use.
  softnorm_executor executor;
} softnorm_table_gradient_options;

SOFTNORM_API void softnorm_table_gradient_init(softnorm_table_gradient_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_table_gradient_defaults() \
  SOFTNORM_DEFAULTS(softnorm_table_gradient_options, softnorm_table_gradient_init)
#else
static inline softnorm_table_gradient_options softnorm_table_gradient_defaults(void) {
  softnorm_table_gradient_options o;
  softnorm_table_gradient_init(&o, sizeof o);
  return o;
}
#endif

/// For `route_backward`. Give it the values that the forward pass had. Leave out the bias, the
/// groups and the scale, since the indices and the weights show what those did.
typedef struct softnorm_routing_gradient_options {
  size_t struct_size;
  /// the forward pass's
  softnorm_router_score score;
  /// the forward pass's
  int32_t normalize;
  /// adds to dx, in place of writing it
  int32_t accumulate;
  /// the threads to use
  softnorm_executor executor;
} softnorm_routing_gradient_options;

SOFTNORM_API void softnorm_routing_gradient_init(softnorm_routing_gradient_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_routing_gradient_defaults() \
  SOFTNORM_DEFAULTS(softnorm_routing_gradient_options, softnorm_routing_gradient_init)
#else
static inline softnorm_routing_gradient_options softnorm_routing_gradient_defaults(void) {
  softnorm_routing_gradient_options o;
  softnorm_routing_gradient_init(&o, sizeof o);
  return o;
}
#endif

/// Where training stands, for `power_norm` and `unified_norm`. Give a backward pass the schedule
/// that its forward pass had.
typedef struct softnorm_norm_schedule {
  /// counts from 1, and step 1 starts the state anew
  int64_t step;
  /// how many steps use the batch's own statistics. At least 0
  int64_t warm_up;
  /// how much of itself a running value keeps at each step. In [0, 1]
  double decay;
} softnorm_norm_schedule;

/// The parameters of `sphereface2_loss`. Its authors also multiply the loss by 50.
typedef struct softnorm_sphereface2_parameters {
  /// the weight of the target's term, in [0, 1]. Its authors take 0.7
  double balance;
  /// multiplies the cosines. Above 0, and its authors take 40
  double radius;
  /// taken from the target's cosine, added to the others. Its authors take 0.4
  double margin;
  /// bends the cosines. Above 0, where 1 is off, and its authors take 3
  double power;
  /// added to every logit. Its authors learn it
  double bias;
} softnorm_sphereface2_parameters;

/// The backward pass of `soft_top_k`: dz = v (dy - sum v dy / sum v), where v = y (1 - y). The
/// second term comes from the threshold, which moves to keep the row's sum.
SOFTNORM_API softnorm_status softnorm_soft_top_k_backward(softnorm_array y, softnorm_array dy,
                                                          softnorm_array dx,
                                                          const softnorm_gradient_options* o);

/// The backward pass of `gumbel_activation`: dz = -y ln(y) dy, and 0 where y is.
SOFTNORM_API softnorm_status softnorm_gumbel_activation_backward(
    softnorm_array y, softnorm_array dy, softnorm_array dx, const softnorm_gradient_options* o);

/// The backward pass of `attention` with a softmax, given the options that it had. It makes the
/// weights w again, a block at a time: dv = w^T dout, dz = w (dout v^T - dout.out), and dq and dk
/// follow from dz. It is faster if `logsumexp` holds what the forward pass wrote there, unless that
/// is in a half type, which is too coarse to be used.
SOFTNORM_API softnorm_status softnorm_attention_backward(softnorm_array q, softnorm_array k,
                                                         softnorm_array v, softnorm_array out,
                                                         softnorm_array dout, softnorm_array dq,
                                                         softnorm_array dk, softnorm_array dv,
                                                         const softnorm_attention_options* o);

/// The same for any weighting whose row operator has a gradient. Any but a softmax holds whole rows
/// of scores for 96 queries at a time, and reads neither `out` nor `logsumexp`.
SOFTNORM_API softnorm_status softnorm_attention_backward_weighted(
    softnorm_array q, softnorm_array k, softnorm_array v, softnorm_array out, softnorm_array dout,
    softnorm_array dq, softnorm_array dk, softnorm_array dv, softnorm_weighting weights,
    const softnorm_attention_options* o);

/// The bytes of `work` with which both `attention` and `attention_backward` use no heap. They also
/// serve calls with the same head sizes and options that have fewer queries, keys or workers, if
/// their longest sequence is not longer.
SOFTNORM_API softnorm_status softnorm_attention_backward_work_size(
    softnorm_array q, softnorm_array k, softnorm_array v, softnorm_weighting weights,
    size_t* result, const softnorm_attention_options* o);

/// (x - mean) / sqrt(variance + eps), with each channel's mean and variance over all samples and
/// positions of this batch. It also updates the running values as PyTorch does: running = (1 -
/// momentum) running + momentum x the batch's value. Give those to `batch_norm` for inference. The
/// options `mean` and `inv_std` receive a value for each channel.
SOFTNORM_API softnorm_status softnorm_batch_norm_training(softnorm_array x, softnorm_array y,
                                                          softnorm_array running_mean,
                                                          softnorm_array running_variance,
                                                          double momentum, double eps,
                                                          const softnorm_norm_options* o);

/// The backward pass of `batch_norm_training`: dx = (t - mean t - h mean(t h)) / sqrt(variance +
/// eps), with the means taken over all samples and positions of each channel. h is the normalized
/// x, and t is dy times its channel's weight. It needs no `work`.
SOFTNORM_API softnorm_status softnorm_batch_norm_backward(softnorm_array x, softnorm_array dy,
                                                          softnorm_array dx, double eps,
                                                          const softnorm_norm_gradient_options* o);

/// The backward pass of `crms_norm`: dx = (t - (h + sum h) (sum t h) / (n + 1)) / root, for rows of
/// n columns. h = x / root is the normalized x, and t is dy times the weight.
SOFTNORM_API softnorm_status softnorm_crms_norm_backward(softnorm_array x, softnorm_array dy,
                                                         softnorm_array dx, double eps,
                                                         const softnorm_norm_gradient_options* o);

/// Returns the mean or the sum over the rows of -ln softmax(z) at the target. In full, class j has
/// the mass a = w ((1 - e) t + e / n), where t is the one-hot or soft target, w is the
/// `class_weight`, e is the `label_smoothing` and n is the number of live classes. A row's loss is
/// then sum a (logsumexp - z), and its gradient is dz = softmax(z) sum a - a.
SOFTNORM_API softnorm_status softnorm_cross_entropy(softnorm_array x, softnorm_array targets,
                                                    double* result, const softnorm_loss_options* o);

/// Returns the mean or the sum over the rows of the decoupled softmax loss (Gupta et al., 2024). A
/// row's loss is the mean over its positives of softplus(L - z), where L is the logsumexp of its
/// negatives, so that the positives do not compete.
SOFTNORM_API softnorm_status softnorm_decoupled_softmax_loss(softnorm_array x,
                                                             softnorm_array positives,
                                                             double* result,
                                                             const softnorm_loss_options* o);

/// The backward pass of `deep_norm`: dx is that of `layer_norm` at s = x + alpha residual, and
/// dresidual = alpha dx.
SOFTNORM_API softnorm_status softnorm_deep_norm_backward(softnorm_array x, softnorm_array residual,
                                                         softnorm_array dy, softnorm_array dx,
                                                         softnorm_array dresidual,
                                                         softnorm_value alpha, double eps,
                                                         const softnorm_norm_gradient_options* o);

/// Returns the mean or the sum over the rows of a divergence between the student's Q = softmax(z)
/// and the teacher's P = softmax(scale teacher). It is KL(P | Q) at beta = 0 and KL(Q | P) at beta
/// = 1. Between them it is the Jensen-Shannon divergence beta KL(P | m) + (1 - beta) KL(Q | m),
/// with m = beta P + (1 - beta) Q. There is no factor temperature^2.
SOFTNORM_API softnorm_status softnorm_distillation_loss(softnorm_array x, softnorm_array teacher,
                                                        double beta, double* result,
                                                        const softnorm_loss_options* o);

/// Returns the mean or the sum over the rows of u KL(P | Q) + (1 - u) KL(Q | P) (Wu et al., 2024),
/// with the student's Q = softmax(z) and the teacher's P = softmax(scale teacher). u is the share
/// of sum |P - Q| that lies in the teacher's head: its likeliest classes while their mass is at
/// most a half, and at least one. dx holds u constant, as the authors do, so it is not a
/// derivative. There is no factor temperature^2.
SOFTNORM_API softnorm_status softnorm_adaptive_kl_loss(softnorm_array x, softnorm_array teacher,
                                                       double* result,
                                                       const softnorm_loss_options* o);

/// The backward pass of `dyt`: dx = alpha v, where v = t (1 - tanh^2(alpha x)) and t is dy times
/// the weight. The option `dalpha` receives sum v x.
SOFTNORM_API softnorm_status softnorm_dyt_backward(softnorm_array x, softnorm_array dy,
                                                   softnorm_array dx, softnorm_value alpha,
                                                   const softnorm_norm_gradient_options* o);

/// The backward pass of `derf`: dx = alpha v, where v = t erf'(alpha x + shift) and t is dy times
/// the weight. The option `dalpha` receives sum v x, and `dshift` receives sum v.
SOFTNORM_API softnorm_status softnorm_derf_backward(softnorm_array x, softnorm_array dy,
                                                    softnorm_array dx, softnorm_value alpha,
                                                    softnorm_value shift,
                                                    const softnorm_norm_gradient_options* o);

/// The backward pass of `affine`: dx is dy times the weight, and `dweight` is a sum of dy x.
SOFTNORM_API softnorm_status softnorm_affine_backward(softnorm_array x, softnorm_array dy,
                                                      softnorm_array dx,
                                                      const softnorm_norm_gradient_options* o);

/// The backward pass of `sparsemax`. On the support, where y > 0, dz is dy less the mean of dy over
/// the support. Elsewhere it is 0.
SOFTNORM_API softnorm_status softnorm_sparsemax_backward(softnorm_array y, softnorm_array dy,
                                                         softnorm_array dx,
                                                         const softnorm_gradient_options* o);

/// The backward pass of `entmax`: dz = s (dy - sum s dy / sum s), where s = y^(2 - alpha) if y > 0
/// and 0 otherwise. The option `dalpha` receives the gradient of alpha, which stays accurate down
/// to alpha = 1.
SOFTNORM_API softnorm_status softnorm_entmax_backward(softnorm_array y, softnorm_array dy,
                                                      softnorm_array dx, softnorm_value alpha,
                                                      const softnorm_gradient_options* o);

/// Returns the mean or the sum over the rows of the sparsemax loss (Martins and Astudillo, 2016):
/// (1 - sum q^2) / 2 + sum q z - the target's z, with q = sparsemax(z). Its gradient dz is q less
/// the one-hot target. The loss is 0 once the target leads by 1.
SOFTNORM_API softnorm_status softnorm_sparsemax_loss(softnorm_array x, softnorm_array targets,
                                                     double* result,
                                                     const softnorm_loss_options* o);

/// Returns the mean or the sum over the rows of the entmax loss (Peters et al., 2019): (1 - sum
/// q^alpha) / (alpha (alpha - 1)) + sum q z - the target's z, with q = entmax(z). Its gradient dz
/// is q less the one-hot target. The loss is 0 once the target leads by 1 / (alpha - 1).
SOFTNORM_API softnorm_status softnorm_entmax_loss(softnorm_array x, softnorm_array targets,
                                                  softnorm_value alpha, double* result,
                                                  const softnorm_loss_options* o);

/// The backward pass of `evonorm_s0`: dx = (t silu'(v x) - h mean(t y)) / sqrt(variance + eps),
/// with the mean taken over each group of channels in each sample. h is the result of `group_norm`
/// and y that of `evonorm_s0`, both before the weight, and t is dy times its channel's weight.
SOFTNORM_API softnorm_status softnorm_evonorm_s0_backward(softnorm_array x, softnorm_array dy,
                                                          softnorm_array dx, double groups,
                                                          softnorm_array v, double eps,
                                                          const softnorm_norm_gradient_options* o);

/// The backward pass of `evonorm_b0`. Let D be the divisor, r = sqrt(s + eps), and c be 1 where D
/// is v x + r and 0 elsewhere. Then dx = t (1 - c v x / D) / D - h mean(c t x / D^2), with the mean
/// taken over each channel in each sample. h is the result of `instance_norm`, and t is dy times
/// its channel's weight. In dx the variance counts as a constant. The option `dvariance` receives
/// each channel's sum of (c - 1) t x / (2 D^3), with which a recipe in docs/training-recipes.md
/// trains through the batch's own variance, as the paper does.
SOFTNORM_API softnorm_status softnorm_evonorm_b0_backward(softnorm_array x, softnorm_array dy,
                                                          softnorm_array dx,
                                                          softnorm_array variance, softnorm_array v,
                                                          double eps,
                                                          const softnorm_norm_gradient_options* o);

/// The backward pass of `elu_plus_one`: dz = min(y, 1) dy.
SOFTNORM_API softnorm_status softnorm_elu_plus_one_backward(softnorm_array y, softnorm_array dy,
                                                            softnorm_array dx,
                                                            const softnorm_gradient_options* o);

/// The backward pass of `exp_features`: dz = dy gain e^(z - top - offset) up to `top`, and 0 above
/// it. The options `dtop` and `doffset` receive the gradients of those two. Without a `top`, the
/// row's largest z gets its gradient too.
SOFTNORM_API softnorm_status softnorm_exp_features_backward(softnorm_array x, softnorm_array dy,
                                                            softnorm_array dx,
                                                            const softnorm_exp_map* f,
                                                            const softnorm_gradient_options* o);

/// The backward pass of `cosformer_features`: dz = dy1 sin t + dy2 cos t where z > 0, and 0
/// elsewhere. dy1 and dy2 are the two halves of dy.
SOFTNORM_API softnorm_status softnorm_cosformer_features_backward(
    softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_value offset,
    softnorm_value length, const softnorm_gradient_options* o);

/// The backward pass of `nalaformer_query_features`, through both u and P. With g the half of dy
/// that a score's sign chooses, and w = g |u|^P: dz = P w / z + u (3 (1 - tanh(norm)^2) sum w ln
/// |u| - P sum w / norm).
SOFTNORM_API softnorm_status softnorm_nalaformer_query_features_backward(
    softnorm_array x, softnorm_array dy, softnorm_array dx, const softnorm_gradient_options* o);

/// The backward pass of `nalaformer_key_features`: dz = 3 z^2 dy1 where z > 0, and -3 z^2 dy2 where
/// z < 0. dy1 and dy2 are the two halves of dy.
SOFTNORM_API softnorm_status softnorm_nalaformer_key_features_backward(
    softnorm_array x, softnorm_array dy, softnorm_array dx, const softnorm_gradient_options* o);

/// The backward pass of `finish_linear_attention`. With dN and dZ the gradients of the rule by N
/// and Z: dx = scale dN, dfeatures = scale dZ key_sum, and dkey_sum = scale dZ features.
SOFTNORM_API softnorm_status softnorm_finish_linear_attention_backward(
    softnorm_array x, softnorm_array features, softnorm_array key_sum, softnorm_array dy,
    softnorm_array dx, softnorm_array dfeatures, softnorm_array dkey_sum, softnorm_linear_rule rule,
    double eps, const softnorm_linear_attention_gradient_options* o);

/// The backward pass of `gated_rms_norm`. With `before_norm`, dx = d silu(gate) and dgate = d x
/// silu'(gate), where d is what `rms_norm_backward` gives at x silu(gate). With `after_norm`, dx is
/// what it gives for dy silu(gate), and dgate = dy rms_norm(x) silu'(gate). That norm includes the
/// bias, so give the forward pass's.
SOFTNORM_API softnorm_status
softnorm_gated_rms_norm_backward(softnorm_array x, softnorm_array gate, softnorm_array dy,
                                 softnorm_array dx, softnorm_array dgate, softnorm_gating order,
                                 double eps, const softnorm_norm_gradient_options* o);

/// The backward pass of `group_norm`: dx = (t - mean t - h mean(t h)) / sqrt(variance + eps), with
/// the means taken over each group of channels in each sample. h is the normalized x, and t is dy
/// times its channel's weight. With a group for each channel, it is the backward pass of
/// `instance_norm`.
SOFTNORM_API softnorm_status softnorm_group_norm_backward(softnorm_array x, softnorm_array dy,
                                                          softnorm_array dx, double groups,
                                                          double eps,
                                                          const softnorm_norm_gradient_options* o);

/// The backward pass of `group_norm_silu`: that of `group_norm` for dy silu'(v), where v is the
/// result of `group_norm`. It computes v again, so give it the forward pass's bias too.
SOFTNORM_API softnorm_status softnorm_group_norm_silu_backward(
    softnorm_array x, softnorm_array dy, softnorm_array dx, double groups, double eps,
    const softnorm_norm_gradient_options* o);

/// Returns the mean or the sum over the rows of a binary cross-entropy for each class, on y =
/// e^(-e^-z) (Alexandridis et al., 2022). A row's loss is -ln y at its target plus the sum of -ln(1
/// - y) over the other classes. As in the authors' code, z is first clamped to [-4, 10], so the
/// gradient is 0 outside. Their clamp of the whole batch's loss to [0, 20] is left to you.
SOFTNORM_API softnorm_status softnorm_gumbel_loss(softnorm_array x, softnorm_array targets,
                                                  double* result, const softnorm_loss_options* o);

/// The backward pass of `l1_layer_norm`: dx = (t - mean t - constant (sign h - mean sign h) mean(t
/// h)) / (constant d + eps). h is the normalized x, and t is dy times the weight.
SOFTNORM_API softnorm_status softnorm_l1_layer_norm_backward(
    softnorm_array x, softnorm_array dy, softnorm_array dx, double constant, double eps,
    const softnorm_norm_gradient_options* o);

/// The backward pass of `layer_norm`: dx = (t - mean t - h mean(t h)) / sqrt(variance + eps). h is
/// the normalized x, and t is dy times the weight.
SOFTNORM_API softnorm_status softnorm_layer_norm_backward(softnorm_array x, softnorm_array dy,
                                                          softnorm_array dx, double eps,
                                                          const softnorm_norm_gradient_options* o);

/// The backward pass of `rms_norm`: dx = (t - h mean(t h)) / sqrt(mean x^2 + eps). h is the
/// normalized x, and t is dy times the weight.
SOFTNORM_API softnorm_status softnorm_rms_norm_backward(softnorm_array x, softnorm_array dy,
                                                        softnorm_array dx, double eps,
                                                        const softnorm_norm_gradient_options* o);

/// The backward pass of `add_layer_norm`: dx = dsum + (t - mean t - h mean(t h)) / sqrt(variance +
/// eps). The variance is that of `sum`, h is the normalized `sum`, and t is dy times the weight.
SOFTNORM_API softnorm_status softnorm_add_layer_norm_backward(
    softnorm_array sum, softnorm_array dy, softnorm_array dsum, softnorm_array dx, double eps,
    const softnorm_norm_gradient_options* o);

/// The backward pass of `add_rms_norm`: dx = dsum + (t - h mean(t h)) / sqrt(mean `sum`^2 + eps). h
/// is the normalized `sum`, and t is dy times the weight.
SOFTNORM_API softnorm_status softnorm_add_rms_norm_backward(
    softnorm_array sum, softnorm_array dy, softnorm_array dsum, softnorm_array dx, double eps,
    const softnorm_norm_gradient_options* o);

/// The backward pass of `l2_normalize`: dx = (t - h sum t h) / |x|, or t / eps for a row whose
/// length |x| is below eps. h is the normalized x, and t is dy times the weight.
SOFTNORM_API softnorm_status
softnorm_l2_normalize_backward(softnorm_array x, softnorm_array dy, softnorm_array dx, double eps,
                               const softnorm_norm_gradient_options* o);

/// The backward pass of `inline_weights`: dz = dy - mean dy, over the live scores. It takes the
/// forward pass's input only to tell which those are.
SOFTNORM_API softnorm_status softnorm_inline_weights_backward(softnorm_array x, softnorm_array dy,
                                                              softnorm_array dx,
                                                              const softnorm_gradient_options* o);

/// The backward pass of `mala_weights`: dz = dy - mean dy + dy / D - sum(dy z) / D^2, with D = sum
/// z + eps, over the live scores.
SOFTNORM_API softnorm_status softnorm_mala_weights_backward(softnorm_array x, softnorm_array dy,
                                                            softnorm_array dx, double eps,
                                                            const softnorm_gradient_options* o);

/// The backward pass of `logsumexp`: dz = dy softmax(z), with the sink in the denominator. The
/// option `dsink` receives dy times the sink's own share.
SOFTNORM_API softnorm_status softnorm_logsumexp_backward(softnorm_array x, softnorm_array dy,
                                                         softnorm_array dx,
                                                         const softnorm_gradient_options* o);

/// The backward pass of `entropy`: dz = -dy p (ln p + H), with p = softmax(z) and its entropy H.
SOFTNORM_API softnorm_status softnorm_entropy_backward(softnorm_array x, softnorm_array dy,
                                                       softnorm_array dx,
                                                       const softnorm_gradient_options* o);

/// Returns the mean or the sum over the rows of -ln softmax(z) at the target + lambda (max z - mean
/// z), with the mean over the live scores (Zhou et al., 2025).
SOFTNORM_API softnorm_status softnorm_maxsup_loss(softnorm_array x, softnorm_array targets,
                                                  double lambda, double* result,
                                                  const softnorm_loss_options* o);

/// The backward pass of `ngpt_update`. du is the gradient by a + |alpha| (b - a), through the last
/// N. dx is (1 - |alpha|) du through the N of x, and dblock is |alpha| du through that of the
/// block. The option `dalpha` has alpha's shape, and receives sums of sign(alpha) (b - a) du. If
/// the forward pass had a weight or a bias, take dy through `affine_backward` first.
SOFTNORM_API softnorm_status softnorm_ngpt_update_backward(softnorm_array x, softnorm_array block,
                                                           softnorm_array dy, softnorm_array dx,
                                                           softnorm_array dblock,
                                                           softnorm_array alpha,
                                                           const softnorm_norm_gradient_options* o);

/// Returns the mean or the sum over the rows of the NKD loss (Yang et al., 2023): -P ln Q at the
/// target, plus gamma temperature^2 times -sum P' ln Q' over the other classes. Q = softmax(z) is
/// the student's, and P = softmax(scale teacher) is the teacher's. Q' and P' are their softmaxes
/// without the target, with the scores divided by `temperature`.
SOFTNORM_API softnorm_status softnorm_nkd_loss(softnorm_array x, softnorm_array teacher,
                                               softnorm_array targets, double gamma,
                                               double temperature, double* result,
                                               const softnorm_loss_options* o);

/// The backward pass of `normalized_attention`. With h = (z - mean) / (deviation + 0.001), it is dz
/// = gain ((dy - mean dy) / (deviation + 0.001) - h mean(h dy) / deviation), where the means are
/// over the live scores. The options `dgain` and `dshift` receive sum h dy and sum dy.
SOFTNORM_API softnorm_status
softnorm_normalized_attention_backward(softnorm_array x, softnorm_array dy, softnorm_array dx,
                                       softnorm_value gain, const softnorm_gradient_options* o);

/// Online Normalization (Chiley et al., 2019): (x - mean) / sqrt(variance + eps), with each
/// feature's running mean and variance from before the sample. It takes the samples in order, and
/// updates both after each. The option `inv_std` has x's shape here: save it for the backward pass.
/// There is no weight, so follow it with `affine`. Its authors then clamp to [-5, 5], which passes
/// no gradient at the bounds, or call `rms_norm`.
SOFTNORM_API softnorm_status softnorm_online_norm(softnorm_array x, softnorm_array y,
                                                  softnorm_array state, double decay, double eps,
                                                  const softnorm_norm_options* o);

/// The backward pass of `online_norm`: dx = (dy - (1 - decay) a y) inv_std - (1 - decay) b. For
/// each feature, a and b are running sums over the earlier samples: a of y times the term in the
/// first brackets, and b of dx. So dx is not a derivative. It takes the samples in the forward
/// pass's order and changes the state, so call it once after each forward pass.
SOFTNORM_API softnorm_status softnorm_online_norm_backward(softnorm_array y, softnorm_array inv_std,
                                                           softnorm_array dy, softnorm_array dx,
                                                           softnorm_array state, double decay,
                                                           const softnorm_norm_gradient_options* o);

/// The backward pass of `partial_rms_norm`: dx = (t - h (sum t h) / count) / sqrt(m + eps) in the
/// first `count` columns, and t / sqrt(m + eps) after them. The sum is over the whole row, h is the
/// normalized x, and t is dy times the weight.
SOFTNORM_API softnorm_status softnorm_partial_rms_norm_backward(
    softnorm_array x, softnorm_array dy, softnorm_array dx, double count, double eps,
    const softnorm_norm_gradient_options* o);

/// The backward pass of both `sigmoid` and `sigmoid_attention`: dz = y (1 - y) dy.
SOFTNORM_API softnorm_status softnorm_sigmoid_backward(softnorm_array y, softnorm_array dy,
                                                       softnorm_array dx,
                                                       const softnorm_gradient_options* o);

/// The backward pass of `relu_attention`: dz = dy / n where z > 0, and 0 elsewhere. It takes the
/// forward pass's input, to count the n live scores.
SOFTNORM_API softnorm_status softnorm_relu_attention_backward(softnorm_array x, softnorm_array dy,
                                                              softnorm_array dx,
                                                              const softnorm_gradient_options* o);

/// The backward pass of `reluformer`: dz = dy / (gamma sqrt(n / 2)) where z > 0, and 0 elsewhere.
/// It takes the forward pass's input, to count the n live scores.
SOFTNORM_API softnorm_status softnorm_reluformer_backward(softnorm_array x, softnorm_array dy,
                                                          softnorm_array dx, softnorm_value gamma,
                                                          const softnorm_gradient_options* o);

/// The backward pass of `by_distance`: each column of the table gets the sum of dy over the queries
/// and keys that read it.
SOFTNORM_API softnorm_status
softnorm_by_distance_backward(softnorm_array dy, softnorm_array dtable, int64_t offset,
                              const softnorm_table_gradient_options* o);

/// The backward pass of `kerple_log`. With the distances d, dfactor = -sum dy ln(1 + rate d), and
/// drate = -factor sum dy d / (1 + rate d).
SOFTNORM_API softnorm_status softnorm_kerple_log_backward(softnorm_array dy, softnorm_array dfactor,
                                                          softnorm_array drate,
                                                          softnorm_value factor,
                                                          softnorm_value rate,
                                                          const softnorm_table_gradient_options* o);

/// The backward pass of `kerple_power`. With the distances d, dfactor = -sum dy d^exponent, and
/// dexponent = -factor sum dy d^exponent ln d.
SOFTNORM_API softnorm_status softnorm_kerple_power_backward(
    softnorm_array dy, softnorm_array dfactor, softnorm_array dexponent, softnorm_value factor,
    softnorm_value exponent, const softnorm_table_gradient_options* o);

/// PowerNorm (Shen et al., 2020): x / sqrt(R + eps), where R is each channel's running mean of x^2
/// from before this batch. During the warm-up it divides by the batch's own mean of x^2 instead.
/// Its authors take a warm-up of 10,000 and a decay of 0.9, and call `rms_norm` on each token
/// first.
SOFTNORM_API softnorm_status softnorm_power_norm(softnorm_array x, softnorm_array y,
                                                 softnorm_array state,
                                                 softnorm_norm_schedule schedule, double eps,
                                                 const softnorm_norm_options* o);

/// The backward pass of `power_norm`: dx = (t - (1 - decay) nu h) / sqrt(m + eps). h is the
/// normalized x, t is dy times the weight, and m is the batch's mean of x^2. nu is a running value
/// that stands in for the batch's mean(t h), so dx is not a derivative. It changes the state, so
/// call it once after each forward pass. It needs no `work`.
SOFTNORM_API softnorm_status softnorm_power_norm_backward(softnorm_array x, softnorm_array dy,
                                                          softnorm_array dx, softnorm_array state,
                                                          softnorm_norm_schedule schedule,
                                                          double eps,
                                                          const softnorm_norm_gradient_options* o);

/// Returns the mean or the sum over the rows of the pairwise softmax loss (Yang et al., 2024): ln
/// sum f(d)^(1 / tau) over the classes other than the target, where d = (z - the target's z) / 2.
SOFTNORM_API softnorm_status softnorm_psl_loss(softnorm_array x, softnorm_array targets,
                                               softnorm_psl_activation activation, double tau,
                                               double* result, const softnorm_loss_options* o);

/// The backward pass of `stablemax`: dz = y (dy - sum y dy) / (1 + |z|).
SOFTNORM_API softnorm_status softnorm_stablemax_backward(softnorm_array x, softnorm_array y,
                                                         softnorm_array dy, softnorm_array dx,
                                                         const softnorm_gradient_options* o);

/// The backward pass of `power_softmax`: dz = power y (dy - sum y dy) / z, and 0 where y is. It
/// needs no eps, since y shows what that did.
SOFTNORM_API softnorm_status softnorm_power_softmax_backward(softnorm_array x, softnorm_array y,
                                                             softnorm_array dy, softnorm_array dx,
                                                             double power,
                                                             const softnorm_gradient_options* o);

/// The backward pass of `softplus_attention`: dz = c y (dy - sum y dy) sigmoid(c z) / softplus(c
/// z), with c = ln(head_dim) ln(n) and n live scores.
SOFTNORM_API softnorm_status softnorm_softplus_attention_backward(
    softnorm_array x, softnorm_array y, softnorm_array dy, softnorm_array dx, double head_dim,
    const softnorm_gradient_options* o);

/// The backward pass of `softplus_attention_reweight`: dz = power y (dy - sum y dy) / (z - shift /
/// n) with n live scores, and 0 where y is.
SOFTNORM_API softnorm_status softnorm_softplus_attention_reweight_backward(
    softnorm_array x, softnorm_array y, softnorm_array dy, softnorm_array dx, double power,
    softnorm_value shift, const softnorm_gradient_options* o);

/// The backward pass of `route`, for which the choice of experts is a constant. With the weights w,
/// a chosen expert gets w (dy - m) r and the others get 0, where m is sum w dy / sum w if the
/// weights are normalized, and otherwise 0. r is 1 for a softmax, and for the other scores s' / s.
/// A softmax that is not normalized also takes softmax(x) sum w dy from every expert.
SOFTNORM_API softnorm_status softnorm_route_backward(softnorm_array x, softnorm_array weights,
                                                     softnorm_array indices, softnorm_array dy,
                                                     softnorm_array dx,
                                                     const softnorm_routing_gradient_options* o);

/// The backward pass of `sa_softmax`: dz = p ((1 + z) dy - sum z p dy), with p = softmax(z).
SOFTNORM_API softnorm_status softnorm_sa_softmax_backward(softnorm_array x, softnorm_array dy,
                                                          softnorm_array dx,
                                                          const softnorm_gradient_options* o);

/// The backward pass of `sa_softmax_normalized`. With p = softmax(z), w = high - low, a = (z - low)
/// / w and m = sum a p dy, it is dz = p (a dy - m + dy / w). The lowest score, if it is below 0,
/// gets (m - sum p dy) / w more, and the highest, if it is above 0, gets m / w less.
SOFTNORM_API softnorm_status softnorm_sa_softmax_normalized_backward(
    softnorm_array x, softnorm_array dy, softnorm_array dx, const softnorm_gradient_options* o);

/// The backward pass of `selu`: dx = 1.0507 t where x is above 0, and 1.7581 e^x t otherwise. t is
/// dy times the weight.
SOFTNORM_API softnorm_status softnorm_selu_backward(softnorm_array x, softnorm_array dy,
                                                    softnorm_array dx,
                                                    const softnorm_norm_gradient_options* o);

/// Returns the mean or the sum over the rows of a binary cross-entropy for each class (Zhai et al.,
/// 2023). With l = z + bias, a row's loss is softplus(-l) at its target plus the sum of softplus(l)
/// over the other classes. The option `scale` is the learned temperature.
SOFTNORM_API softnorm_status softnorm_siglip_loss(softnorm_array x, softnorm_array targets,
                                                  double bias, double* result,
                                                  const softnorm_loss_options* o);

/// Returns the mean or the sum over the rows of the SphereFace2 loss (Wen et al., 2022). A class's
/// logit is l = radius (f(z) + margin) + bias, with f(z) = 2 ((z + 1) / 2)^power - 1 and the margin
/// negated at the target. A row's loss is (balance softplus(-l) at the target + (1 - balance) sum
/// softplus(l) over the other classes) / radius. dx takes f's slope as 1, as the authors do, so it
/// is a derivative only at a power of 1. Without a scale or a soft cap, the gradient of the bias is
/// sum dx / radius.
SOFTNORM_API softnorm_status softnorm_sphereface2_loss(softnorm_array x, softnorm_array targets,
                                                       softnorm_sphereface2_parameters p,
                                                       double* result,
                                                       const softnorm_loss_options* o);

/// The backward pass of `sinkhorn`, through all its half steps: the gradient of what that wrote,
/// whether or not it had converged. It runs the forward pass again, and keeps each step's factors
/// in `work`. The executor may not be a `team_member`.
SOFTNORM_API softnorm_status softnorm_sinkhorn_backward(softnorm_array x, softnorm_array dy,
                                                        softnorm_array dx, softnorm_array work,
                                                        double half_steps,
                                                        const softnorm_gradient_options* o);

/// Returns the mean or the sum over the rows of the soft top-k loss (Gupta et al., 2024). A row's
/// loss is the mean over its positives of -ln y, with y = soft_top_k(z, k). The option `scale` is
/// the paper's sharpness.
SOFTNORM_API softnorm_status softnorm_soft_top_k_loss(softnorm_array x, softnorm_array positives,
                                                      softnorm_value k, double* result,
                                                      const softnorm_loss_options* o);

/// The backward pass of `softmax` by any algorithm, `sparse_softmax` and `top_k_gate`: dz = y (dy -
/// sum y dy). For `top_k_gate`, pass the k weights as y, and scatter dx by their indices.
SOFTNORM_API softnorm_status softnorm_softmax_backward(softnorm_array y, softnorm_array dy,
                                                       softnorm_array dx,
                                                       const softnorm_gradient_options* o);

/// The backward pass of `log_softmax`: dz = dy - e^y sum dy.
SOFTNORM_API softnorm_status softnorm_log_softmax_backward(softnorm_array y, softnorm_array dy,
                                                           softnorm_array dx,
                                                           const softnorm_gradient_options* o);

/// The backward pass of `gumbel_softmax`: dz = y (dy - sum y dy) / tau. If dy is the gradient by
/// the hard sample that has the same noise, this is the straight-through estimator, which is not a
/// derivative.
SOFTNORM_API softnorm_status softnorm_gumbel_softmax_backward(softnorm_array y, softnorm_array dy,
                                                              softnorm_array dx, softnorm_value tau,
                                                              const softnorm_gradient_options* o);

/// One step of power iteration for spectral normalization (Miyato et al., 2018): v = N(w^T u), and
/// then u = N(w v), where N scales to unit length. Returns sigma = u^T w v, the estimate of w's
/// largest singular value, by which to divide w. It is taken before u and v are rounded to a half
/// type. The call needs the option `work`, of `work_size(w)` doubles, and refuses a `team_member`
/// as its executor. This is the order of PyTorch's older `torch.nn.utils.spectral_norm`. Its
/// `parametrizations.spectral_norm` updates u first, which is this call on the transpose of w, with
/// u and v swapped.
SOFTNORM_API softnorm_status softnorm_spectral_norm_step(softnorm_array w, softnorm_array u,
                                                         softnorm_array v, double* result,
                                                         const softnorm_norm_gradient_options* o);

/// The backward pass of y = w / sigma, where sigma = u^T w v: dx = (dy - k u v^T) / sigma, with k =
/// sum(dy w) / sigma. u and v count as constants. It needs no `work`, and refuses a `team_member`
/// as its executor.
SOFTNORM_API softnorm_status softnorm_spectral_norm_backward(
    softnorm_array w, softnorm_array u, softnorm_array v, softnorm_array dy, softnorm_array dx,
    const softnorm_norm_gradient_options* o);

/// The backward pass of `ssmax`: dz = (s ln n) y (dy - sum y dy). It needs x as well as y, to count
/// the n live scores. The option `ds` receives the gradient of s.
SOFTNORM_API softnorm_status softnorm_ssmax_backward(softnorm_array x, softnorm_array y,
                                                     softnorm_array dy, softnorm_array dx,
                                                     softnorm_value s,
                                                     const softnorm_gradient_options* o);

/// The backward pass of `ssmax_biased`: dz = (s ln n + b) y (dy - sum y dy). It needs x as well as
/// y, to count the n live scores. The options `ds` and `db` receive the gradients of s and b.
SOFTNORM_API softnorm_status softnorm_ssmax_biased_backward(softnorm_array x, softnorm_array y,
                                                            softnorm_array dy, softnorm_array dx,
                                                            softnorm_value s, softnorm_value b,
                                                            const softnorm_gradient_options* o);

/// Returns the mean or the sum over the rows of -ln y at the target, with y = stablemax(z) (Prieto
/// et al., 2025). Its gradient is dz = (y - the one-hot target) / (1 + |z|).
SOFTNORM_API softnorm_status softnorm_stablemax_loss(softnorm_array x, softnorm_array targets,
                                                     double* result,
                                                     const softnorm_loss_options* o);

/// Unified Normalization (Yang et al., 2022): x / sqrt(v + eps), where v is the geometric mean,
/// over a window of steps, of each channel's mean of x^2. During the warm-up v is the batch's own
/// mean of x^2. Its authors take a window of 4, a warm-up of 4,000 and a decay of 0.9. It refuses a
/// `team_member` as its executor.
SOFTNORM_API softnorm_status softnorm_unified_norm(softnorm_array x, softnorm_array y,
                                                   softnorm_array state,
                                                   softnorm_norm_schedule schedule,
                                                   softnorm_outliers filter, double eps,
                                                   const softnorm_norm_options* o);

/// The backward pass of `unified_norm`: dx = (r t - psi h) / sqrt(v + eps). h is the normalized x,
/// t is dy times the weight, and v is what the forward pass used. psi is a running value that
/// stands in for the batch's mean(r t h). r corrects for the gap between v and the running v, and
/// multiplies `dweight` too: it is sqrt((v + eps) / (running v + eps)), clamped to [0.2, 5], but 1
/// up to step 1000 and during the warm-up. A filtered outlier has r = 1 and its own mean in the
/// place of psi. Neither dx nor `dweight` is a derivative. It changes the state, so call it once
/// after each forward pass. It needs no `work`.
SOFTNORM_API softnorm_status softnorm_unified_norm_backward(
    softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_array state,
    softnorm_norm_schedule schedule, double eps, const softnorm_norm_gradient_options* o);

/// The logits of WCDAS (Han, 2023), a wrapped Cauchy density for each class: y = (1 - rho^2) / (2
/// pi (1 + rho^2 - 2 rho x)), with rho = sigmoid(w). The loss is `cross_entropy` of y, with a
/// scale.
SOFTNORM_API softnorm_status softnorm_wcdas_logits(softnorm_array x, softnorm_array w,
                                                   softnorm_array y,
                                                   const softnorm_norm_options* o);

/// The backward pass of `wcdas_logits`: dx = 2 rho y dy / (1 + rho^2 - 2 rho x), where y is the
/// forward pass's output and rho = sigmoid(w). The option `dweight` receives the gradient of w.
SOFTNORM_API softnorm_status
softnorm_wcdas_logits_backward(softnorm_array x, softnorm_array w, softnorm_array dy,
                               softnorm_array dx, const softnorm_norm_gradient_options* o);

/// The backward pass of `weight_standardization`: dx = (t - mean t - h sum t h) / sqrt(n variance),
/// or (t - mean t) / sqrt(eps) for a row whose n variance is below eps. h is the standardized x,
/// and t is dy times the weight. For an NFNet's gain of each output channel, the weight and
/// `dweight` are columns of rows x 1.
SOFTNORM_API softnorm_status
softnorm_weight_standardization_backward(softnorm_array x, softnorm_array dy, softnorm_array dx,
                                         double eps, const softnorm_norm_gradient_options* o);

/// Returns the mean or the sum over the rows of softplus(a (b - h)) / a, where h = (the target's z
/// - mean) / standard deviation, over the row's live scores (de Brebisson and Vincent, 2016). This
/// is not the option `z_loss` of `cross_entropy`, which penalizes the logsumexp.
SOFTNORM_API softnorm_status softnorm_z_loss(softnorm_array x, softnorm_array targets, double a,
                                             double b, double* result,
                                             const softnorm_loss_options* o);

// NOLINTEND(modernize-use-using, modernize-redundant-void-arg)
SOFTNORM_END_C
