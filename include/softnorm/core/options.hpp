// The options of each family of kernels. Fields act in the order shown; new ones go last.
#pragma once

#include <softnorm/core/bits.hpp>
#include <softnorm/core/executor.hpp>
#include <softnorm/core/range.hpp>

namespace softnorm {
namespace detail {

// The defaults are constants to copy. At -O0 Clang leaves an aggregate's constructor for the linker
// to share, and making a double there would use the vector instructions of whichever file won.
inline constexpr number off = 0;
inline constexpr row_value zero = 0;
inline constexpr row_value one = 1;
inline constexpr row_value absent;
inline constexpr softnorm::range whole_row;
inline constexpr softnorm::executor this_thread;

}  // namespace detail

/// Turns a row x into scores z. A position is excluded if `keep` or `range` says so, or if x or
/// the bias is -inf there. Each step is rounded once, as if the exponent could not overflow.
struct score_options {
  row_value scale = detail::one;   ///< z = scale * x
  any_real softcap = detail::off;  ///< if > 0, z = softcap * tanh(z / softcap)
  operand_view bias{};             ///< z += bias_scale * bias
  row_value bias_scale = detail::one;
  operand_view keep{};                        ///< of any integer type, or `bits`; zero excludes
  softnorm::range range = detail::whole_row;  ///< positions outside it are excluded
  row_value sink = detail::absent;  ///< one more logit in the denominator, unscaled, with no output
  output_view logsumexp{};          ///< receives one value a row, sink included
  softnorm::executor executor = detail::this_thread;
};

/// Each filter sees the renormalized survivors of those before it, and keeps at least one.
struct sampling_options {
  any_real softcap = detail::off;
  operand_view bias{};
  operand_view keep{};
  row_value temperature = detail::one;  ///< 0 is greedy
  row_value top_n_sigma =
      detail::zero;  ///< keeps scores within this many deviations of the top; 0 is off
  row_value top_k = detail::zero;  ///< keeps the k largest; 0 is off
  row_value top_p = detail::one;   ///< keeps the fewest largest whose mass reaches p; 1 is off
  row_value min_p =
      detail::zero;  ///< keeps probabilities of at least min_p times the top; 0 is off
  softnorm::executor executor = detail::this_thread;
  bool temperature_last = false;  ///< the filters see temperature 1, as in llama.cpp
  bool min_p_first = false;       ///< min-p acts before top-k and top-p, as in vLLM
  output_view logprob{};          ///< receives the drawn token's, under the distribution drawn from
};

/// y = normalized * (weight + weight_offset) + bias.
struct norm_options {
  operand_view weight{};  ///< absent means no scaling
  any_real weight_offset = detail::off;
  operand_view bias{};    ///< absent means no shift
  output_view mean{};     ///< receives one value a row
  output_view inv_std{};  ///< receives the factor by which each row was multiplied
  softnorm::executor executor = detail::this_thread;
};

}  // namespace softnorm
