// The options of the backward passes and the losses. New fields go last.
#pragma once

#include <softnorm/core/options.hpp>

namespace softnorm {

namespace detail {
inline constexpr any_integer no_target = -100;  // constants for the reason in core/options.hpp
inline constexpr any_integer first_of_all = 0;
}  // namespace detail

/// For the backward pass of a kernel that takes `score_options`. Give it the forward's values.
struct gradient_options {
  row_value scale = detail::one;
  softnorm::range range = detail::whole_row;
  bool accumulate = false;  ///< adds to every gradient in place of writing it
  any_real softcap = detail::off;
  operand_view x{};  ///< the forward's input, which a soft cap needs
  /// These three only for a kernel that takes x itself. For the others y shows what they did.
  operand_view bias{};
  row_value bias_scale = detail::one;
  operand_view keep{};
  row_value sink = detail::absent;       ///< needed for `dsink`, as is the next
  row_value logsumexp = detail::absent;  ///< what the forward reported
  /// Each of these gets one value a row or, if it is one number, their sum.
  output_view dsink{};
  output_view dalpha{};  ///< of entmax
  output_view ds{};      ///< of SSMax
  output_view db{};
  softnorm::executor executor = detail::this_thread;
};

/// For the backward pass of a kernel that takes `norm_options`.
struct norm_gradient_options {
  operand_view weight{};
  any_real weight_offset = detail::off;
  output_view dweight{};  ///< one value for each column, or each channel of a channel norm
  output_view dbias{};
  output_view work{};       ///< `work_size(x)` doubles, which those two need
  bool accumulate = false;  ///< adds to every gradient in place of writing it
  output_view dalpha{};     ///< of DyT and Derf: one value a row or, if it is one number, their sum
  output_view dshift{};     ///< of Derf, likewise
  softnorm::executor executor = detail::this_thread;
};

enum class reduction : std::uint8_t { mean, sum };

/// For a loss on the scores z, which `scale`, `softcap` and `keep` make as in `score_options`.
struct loss_options {
  row_value scale = detail::one;
  any_real softcap = detail::off;
  operand_view keep{};
  operand_view class_weight{};  ///< one row. This and the next two are for `cross_entropy` alone
  any_real label_smoothing = detail::off;
  any_real z_loss = detail::off;                 ///< adds this times logsumexp^2
  any_integer ignore_index = detail::no_target;  ///< a row with this target counts for nothing
  softnorm::reduction reduction = softnorm::reduction::mean;
  output_view losses{};  ///< receives one value a row, not divided
  output_view dx{};      ///< receives the gradient of the returned number; it may be x
  /// The next four are for `cross_entropy` alone.
  row_value target_logit = detail::absent;         ///< stands in for x at the target
  row_value target_slope = detail::one;            ///< multiplies dx there
  row_value logsumexp = detail::absent;            ///< of the whole row, of which x is then a shard
  any_integer first_class = detail::first_of_all;  ///< the class of the shard's first column
  softnorm::executor executor = detail::this_thread;
};

}  // namespace softnorm
