// The options of each family of kernels. Fields act in the order shown; new ones go last.
#pragma once

#include <softnorm/core/bits.hpp>
#include <softnorm/core/executor.hpp>
#include <softnorm/core/range.hpp>
#include <softnorm/core/repeating.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {

// The defaults are constants to copy. At -O0 Clang leaves an aggregate's constructor for the linker
// to share, and making a double there would use the vector instructions of whichever file won.
constexpr number off = 0;
constexpr row_value zero = 0;
constexpr row_value one = 1;
constexpr row_value one_tenth = 0.1;
constexpr row_value absent;
constexpr softnorm::range whole_row;
constexpr softnorm::executor this_thread;

}  // namespace detail

/// Turns a row x into scores z, in the order of the fields. A position is excluded if `keep` or
/// `range` says so, or if x or the bias is -inf there. The others are live, and n is their number.
/// Each step is rounded once, as if the exponent could not overflow.
/// @usual scale, softcap, bias, bias_scale, keep, range, executor
/// @param x The input, groups x rows x cols.
/// @param y The output, of x's shape. It may be x.
/// @param r The random number generator, which takes one step for each row.
/// @special An excluded position gets 0, so a row with nothing live is all 0. A live NaN makes NaN
///   of every live output that depends on it. Where weights sum to 1, scores of +inf share the mass
///   equally, and a pointwise kernel takes its limit. Ties go to the lower index.
struct score_options {
  row_value scale = detail::one;              ///< z = scale x
  any_real softcap = detail::off;             ///< if above 0, z = softcap tanh(z / softcap)
  operand_view bias{};                        ///< z += bias_scale bias; a mask may hold -inf
  row_value bias_scale = detail::one;         ///< multiplies the bias, as ALiBi's slopes do
  operand_view keep{};                        ///< integers or `bits`; 0 excludes the position
  softnorm::range range = detail::whole_row;  ///< positions outside it are excluded
  row_value sink = detail::absent;  ///< one more logit in the denominator, unscaled, with no output
  output_view logsumexp{};          ///< receives ln sum e^z for each row, sink included
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
};

/// Each filter sees the renormalized survivors of those before it, and keeps at least one. They act
/// in the order of the fields, unless `temperature_last` or `min_p_first` moves one.
/// @param x The logits, with a row for each draw.
/// @param r The random number generator, which takes one step for each row.
/// @special A row with a live NaN or with nothing live gives the token -1. Logits of +inf share the
///   mass equally.
struct sampling_options {
  any_real softcap = detail::off;       ///< if above 0, z = softcap tanh(x / softcap)
  operand_view bias{};                  ///< added to z; -inf bans a token
  operand_view keep{};                  ///< integers or `bits`; 0 bans a token
  row_value temperature = detail::one;  ///< divides z. 0 or less is greedy
  /// Keeps the scores within this many standard deviations of the largest. 0 or less is off.
  row_value top_n_sigma = detail::zero;
  row_value top_k = detail::zero;  ///< keeps the k largest. An integer, and 0 or less is off
  /// Keeps the fewest largest whose mass reaches p. In [0, 1], where 1 is off and 0 is greedy.
  row_value top_p = detail::one;
  /// Keeps the probabilities of at least min_p times the largest. At most 1, and 0 or less is off.
  row_value min_p = detail::zero;
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
  /// The chain of llama.cpp: the filters see temperature 1, and `typical_p` acts before `top_p`.
  bool temperature_last = false;
  bool min_p_first = false;  ///< min-p acts before top-k and top-p, as in vLLM
  output_view logprob{};     ///< receives each drawn token's log-probability, after the filters
  /// Keeps the tokens whose -ln p is nearest the entropy, until their mass reaches this, and all
  /// that tie with the last. With `temperature_last` it keeps the fewest whose mass exceeds this.
  /// In [0, 1], where 1 is off.
  row_value typical_p = detail::one;
  /// Keeps the probabilities of at least this, or else the largest. At most 1, and 0 or less is
  /// off.
  row_value epsilon = detail::zero;
  /// The same for those of at least min(eta, sqrt(eta) e^-entropy). At most 1, and 0 or less is
  /// off.
  row_value eta = detail::zero;
  /// The chance that XTC excludes the tokens whose probability reaches `xtc_threshold`, all but the
  /// least likely of them. At most 1, and 0 or less is off.
  row_value xtc_probability = detail::zero;
  row_value xtc_threshold = detail::one_tenth;  ///< in [0, 1]; above 0.5 it excludes nothing
  /// The fewest tokens that a filter from `top_p` on leaves; XTC is skipped if it would leave
  /// fewer. Without `temperature_last` it raises `top_k` too. An integer, and 0 counts as 1.
  row_value min_keep = detail::one;
};

/// y = normalized (weight + weight_offset) + bias. A norm's formula gives `normalized`.
/// @usual weight, weight_offset, bias, executor
/// @param x The input, groups x rows x cols.
/// @param y The output, of x's shape. It may be x.
/// @param eps At least 0.
/// @special Squares neither overflow nor underflow, and a large mean does not cancel. A NaN or an
///   infinity makes NaN of all that shares its statistics.
struct norm_options {
  operand_view weight{};  ///< for each column, or each channel of a channel norm; absent means 1
  any_real weight_offset = detail::off;  ///< 1 for a weight stored minus 1; it needs a weight
  operand_view bias{};                   ///< shaped as the weight is; absent means 0
  output_view mean{};                    ///< receives the mean of each row or group of channels
  output_view inv_std{};                 ///< receives the factor by which each was multiplied
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
};

SOFTNORM_END_SHARED
