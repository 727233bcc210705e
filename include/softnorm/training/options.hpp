// The options of the backward passes and the losses. New fields go last.
#pragma once

#include <softnorm/core/options.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {
constexpr any_integer no_target = -100;  // constants for the reason in core/options.hpp
constexpr any_integer first_of_all = 0;
}  // namespace detail

/// For the backward pass of a kernel that takes `score_options`. Give it the values that the
/// forward pass had. A formula gives dz, the gradient by the scores, and dx is dz times the scale
/// and the soft cap's slope. Without those two, dx is dz, which is also the gradient of an additive
/// bias.
/// @usual scale, range, accumulate, softcap, x, bias_scale, executor
/// @param x The forward pass's input, groups x rows x cols.
/// @param y The forward pass's output, groups x rows x cols.
/// @param dy The gradient of the loss by the forward pass's output, of that shape.
/// @param dx Receives the gradient by the forward pass's input, of dy's shape. It may be dy.
/// @special An excluded position has a gradient of exactly 0, whatever dy holds there. A NaN at a
///   live position makes NaN of the gradients that depend on it.
struct gradient_options {
  /// The forward pass's scale.
  row_value scale = detail::one;
  /// The forward pass's range; the default is the whole row.
  softnorm::range range = detail::whole_row;
  /// Adds to dx and to every other gradient, in place of writing them.
  bool accumulate = false;
  /// The forward pass's soft cap. At least 0, and 0 is off.
  any_real softcap = detail::off;
  /// The forward pass's input. A soft cap needs it, since y does not show the cap's slope. A kernel
  /// that takes x as an argument refuses it.
  operand_view x{};
  /// The forward pass's bias, for a kernel that takes x as an argument. For the others, y shows
  /// what it did.
  operand_view bias{};
  /// The forward pass's factor for the bias. It has no effect without `bias`.
  row_value bias_scale = detail::one;
  /// The forward pass's mask, for a kernel that takes x as an argument. For the others, y shows
  /// what it did.
  operand_view keep{};
  /// The forward pass's sink, which may be infinite. Only `dsink` needs it.
  row_value sink = detail::absent;
  /// `per_row` of the logsumexp that the forward pass reported. Only `dsink` needs it.
  row_value logsumexp = detail::absent;
  /// Receives the gradient of the sink: a value for each row, or a sum for each of a `per_group` or
  /// `repeating` sink's values, or as a single element the sum of all. It needs `sink`, and
  /// `logsumexp` if the kernel takes that. Given that, a sink of +inf counts as having all the
  /// mass, even beside a score of +inf.
  output_view dsink{};
  /// Receives the gradient of entmax's alpha, in any of the forms of `dsink`.
  output_view dalpha{};
  /// Receives the gradient of SSMax's s, in any of the forms of `dsink`.
  output_view ds{};
  /// Receives the gradient of SSMax's b, in any of the forms of `dsink`.
  output_view db{};
  /// The threads to use. A call that sums a gradient over the rows refuses a `team_member`.
  softnorm::executor executor = detail::this_thread;
  /// Receives the gradient of normalized attention's gain, in any of the forms of `dsink`.
  output_view dgain{};
  /// Receives the gradient of normalized attention's shift, in any of the forms of `dgain`.
  output_view dshift{};
  /// Receives the gradient of the `top` of `exp_features`, in any of the forms of `dsink`.
  output_view dtop{};
  /// Receives the gradient of the `offset` of `exp_features`, in any of the forms of `dsink`.
  output_view doffset{};
};

/// For the backward pass of a kernel that takes `norm_options`. Give it the weight that the forward
/// pass had. In a formula, the weight includes `weight_offset`.
/// @usual weight, weight_offset, dweight, dbias, work, accumulate, executor
/// @param x The forward pass's input, groups x rows x cols.
/// @param dy The gradient of the loss by the forward pass's output, of that shape.
/// @param dx Receives the gradient by the forward pass's input, of dy's shape. It may be dy.
/// @param eps The forward pass's eps, at least 0.
/// @special Statistics are computed again from x, so that squares neither overflow nor underflow,
///   and a large mean does not cancel. A NaN or an infinity in x makes NaN of dx in all that shares
///   its statistics.
struct norm_gradient_options {
  /// The forward pass's weight; absent means 1.
  operand_view weight{};
  /// The forward pass's offset, such as 1 for a weight that is stored minus 1. It needs a weight.
  any_real weight_offset = detail::off;
  /// Receives sums of dy times the normalized x. Give it the weight's shape: it is summed along
  /// each dimension in which it has size 1, and over the groups that share an entry of a
  /// `repeating` weight. In a channel norm it has a value for each channel.
  output_view dweight{};
  /// Receives the same sums of dy. It has `dweight`'s shape, if both are given.
  output_view dbias{};
  /// Scratch memory: a contiguous row of at least `work_size(x)` doubles. `dweight` and `dbias`
  /// need it, except in the norms over a batch. What it holds does not matter, before or after.
  output_view work{};
  /// Adds to dx and to every other gradient, in place of writing them.
  bool accumulate = false;
  /// Receives the gradient of DyT's or Derf's alpha: a value for each row, or for each entry of a
  /// `per_group` or `repeating` alpha, or, if it is a single element, their sum. That of nGPT's
  /// alpha is shaped and summed as `dweight` is, and needs `work`.
  output_view dalpha{};
  /// Receives the gradient of Derf's shift, in the same way.
  output_view dshift{};
  /// The threads to use. A call that sums a gradient over the rows refuses a `team_member`, except
  /// in the norms over a batch.
  softnorm::executor executor = detail::this_thread;
  /// The forward pass's bias, where an activation or a gate follows it; absent means 0.
  operand_view bias{};
  /// Receives the gradient of an EvoNorm's v: a value for each channel. It needs `work`.
  output_view dv{};
  /// Receives the gradient of EvoNorm-B0's variance: a value for each channel. It needs `work`.
  output_view dvariance{};
};

/// How a loss turns the losses of its rows into the number that it returns.
enum class reduction : std::uint8_t {
  mean,  ///< the mean over the rows that are not padding, and 0 if all are
  sum    ///< the sum over the rows
};

/// For a loss on the scores z, which `scale`, `softcap` and `keep` make from x as in
/// `score_options`. A loss returns a `double`, and writes its gradient if `dx` is given.
/// @usual scale, softcap, keep, ignore_index, reduction, losses, dx, executor, row_weight
/// @param x The logits, groups x rows x classes.
/// @param targets A class for each row, as groups x rows x 1 or as one row of them all. Each is a
///   column of x, or `ignore_index`.
/// @special A row is padding if its target is `ignore_index`, or if it has nothing live. It has the
///   loss 0 and the gradient 0, and does not count in the mean. An excluded position has a gradient
///   of exactly 0. A live z of NaN or +inf makes the row's loss and the gradient of its live
///   positions NaN. An excluded target beside a live class makes the loss +inf and the row's
///   gradient 0. A score that overflows counts as the largest finite one.
struct loss_options {
  /// z = scale x
  row_value scale = detail::one;
  /// If above 0, z = softcap tanh(z / softcap).
  any_real softcap = detail::off;
  /// Integers or `bits`; 0 excludes the class. A column of flags, one for each row, marks padding.
  operand_view keep{};
  /// One row with a weight for each class; absent means 1. As in PyTorch, the mean then divides by
  /// the sum of the targets' weights, or for soft targets by the number of rows that count.
  operand_view class_weight{};
  /// The share of the target's mass that is spread evenly over the live classes, so that a masked
  /// class does not make the loss infinite. In [0, 1], and 0 is off.
  any_real label_smoothing = detail::off;
  /// Adds this times logsumexp^2 to each row's loss. At least 0, and 0 is off. The term takes no
  /// class weight, and its mean is over the rows that are not padding.
  any_real z_loss = detail::off;
  /// A row with this target is padding, whatever it holds. The default is -100. It has no
  /// effect on a loss without targets.
  any_integer ignore_index = detail::no_target;
  /// Whether to return the mean of the rows' losses or their sum.
  softnorm::reduction reduction = softnorm::reduction::mean;
  /// Receives each row's loss, times its `row_weight` but not divided by the number of rows.
  output_view losses{};
  /// Receives the gradient of the returned number, of x's shape. It may be x.
  output_view dx{};
  /// Stands in for x at each row's target, as the margins of CosFace and ArcFace need.
  row_value target_logit = detail::absent;
  /// Multiplies dx at each row's target: the slope of `target_logit` by x.
  row_value target_slope = detail::one;
  /// The logsumexp of z over the whole row, of which x is then one shard. The result is the share
  /// of the targets that lie in this shard, so sum it over the shards. It goes with neither
  /// `class_weight` nor `label_smoothing`.
  row_value logsumexp = detail::absent;
  /// The class of the shard's first column. At least 0, and above 0 it needs `logsumexp`.
  any_integer first_class = detail::first_of_all;
  /// The threads to use. A loss sums over its rows, so it refuses a `team_member`.
  softnorm::executor executor = detail::this_thread;
  /// Multiplies each row's loss, with its `z_loss` term, and its gradient, before they are rounded:
  /// token weights, or a loss scale. It is finite, of either sign, and leaves the mean's divisor
  /// alone. A row of weight 0 has the loss 0 and the gradient 0 whatever it holds, but counts in
  /// the mean unless it is padding.
  row_value row_weight = detail::one;
};

SOFTNORM_END_SHARED
