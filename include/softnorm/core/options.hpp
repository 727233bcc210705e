// The options of each family of kernels. Fields act in the order shown; new ones go last.
#pragma once

#include <softnorm/core/executor.hpp>
#include <softnorm/core/range.hpp>

namespace softnorm {

/// Turns a row x into scores z. A position is excluded if `keep` or `range` says so, or if x or
/// the bias is -inf there. Each step is rounded once, as if the exponent could not overflow.
struct score_options {
  row_value scale = 1;         ///< z = scale * x
  detail::number softcap = 0;  ///< if > 0, z = softcap * tanh(z / softcap)
  detail::operand bias{};      ///< z += bias_scale * bias
  row_value bias_scale = 1;
  detail::operand keep{};      ///< of bool or uint8_t; zero excludes the position
  softnorm::range range{};     ///< positions outside it are excluded
  row_value sink{};            ///< one more logit in the denominator, unscaled, with no output
  detail::output logsumexp{};  ///< receives one value a row, sink included
  softnorm::executor executor{};
};

/// Each filter sees the renormalized survivors of those before it, and keeps at least one.
struct sampling_options {
  detail::number softcap = 0;
  detail::operand bias{};
  detail::operand keep{};
  row_value temperature = 1;  ///< 0 is greedy
  row_value top_n_sigma = 0;  ///< keeps scores within this many deviations of the top; 0 is off
  row_value top_k = 0;        ///< keeps the k largest; 0 is off
  row_value top_p = 1;        ///< keeps the fewest largest whose mass reaches p; 1 is off
  row_value min_p = 0;        ///< keeps probabilities of at least min_p times the top; 0 is off
  softnorm::executor executor{};
};

/// y = normalized * (weight + weight_offset) + bias.
struct norm_options {
  detail::operand weight{};  ///< absent means no scaling
  detail::number weight_offset = 0;
  detail::operand bias{};    ///< absent means no shift
  detail::output mean{};     ///< receives one value a row
  detail::output inv_std{};  ///< receives the factor by which each row was multiplied
  softnorm::executor executor{};
};

}  // namespace softnorm
