// Penalties on the logits of tokens that have been seen.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/core/options.hpp>
#include <softnorm/driver/parallel.hpp>
#include <softnorm/sampling/token_counter.hpp>

SOFTNORM_BEGIN_SHARED

/// The penalties of `penalize`, for a token that occurs c > 0 times in the history. They act in the
/// order of the fields.
struct penalty_options {
  /// Divides a positive logit, and multiplies any other. Above 0, and 1 is off.
  row_value repetition = detail::one;
  row_value frequency = detail::zero;  ///< is subtracted c times. Of either sign, and 0 is off
  row_value presence = detail::zero;   ///< is subtracted once. Of either sign, and 0 is off
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// The same class for both types. Its name depends on T, for the reason in simd/simd.hpp.
template <class T>
using counter_for = token_counter<std::conditional_t<is_float<T>, T, float>>;

struct penalize_kernel {
  static constexpr const char* name = "penalize";

  template <class T>
  static void run(const output& x, const input& history, const penalty_options& o) {
    checked_call call(name, "x", x, true);
    call.expect("repetition", o.repetition, positive<T>);
    call.expect("frequency", o.frequency, any_finite<T>);
    call.expect("presence", o.presence, any_finite<T>);
    call.expect("the length of history", static_cast<double>(history.cols),
                {0, UINT32_MAX, "below 2^32"});
    const token_lists seen(call, "history", history);
    if (is_empty(x) || is_empty(history)) return;
    parallel_for(o.executor, call.row_count(), history.cols,
                 [&](index first, index last, const executor* /*split*/) {
                   counter_for<T> counter(seen, x.cols);
                   for (; first < last; ++first)
                     penalize_row<T>(counter, x, place_of(first, x.rows), o);
                 });
  }

  template <class T>
  static void penalize_row(counter_for<T>& counter, const tensor& x, place at,
                           const penalty_options& o) {
    const line logits = line_of(x, at);
    const double repetition = value_at(o.repetition, at, x.rows);
    const double frequency = value_at(o.frequency, at, x.rows);
    const double presence = value_at(o.presence, at, x.rows);
    counter.each_distinct(at, [&](index token, double count) {
      const auto z = static_cast<double>(logits.get_as<T>(token));
      if (!is_finite(z)) return;
      const double scaled = z > 0 ? z / repetition : z * repetition;
      logits.set_as<T>(
          token, is_finite(scaled) ? scaled - scalar_fma(count, frequency, presence) : scaled);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Penalizes, in place, the logit of each token that occurs c > 0 times in the row's history
/// (Keskar et al., 2019). A positive logit is divided by `repetition` and any other is multiplied
/// by it. Then c `frequency` + `presence` is subtracted. The history is read once for each
/// 163,840 tokens of the vocabulary, and more often if over 3,072 of those are repeated in it.
/// @use Discouraging repeated tokens
/// @param x The logits, groups x rows x cols, changed in place. It cannot be an 8-bit view.
/// @param history Token numbers of any integer type but `bool`: a list for each row of x, or one
///   for all. A number that is negative or past the logits, such as padding or an image's token,
///   is skipped. A list has fewer than 2^32 entries.
/// @special An infinite or NaN logit stays as it is. A result that overflows x's type becomes
///   infinite.
/// @error Within 2 epsilon x the larger in size of the scaled logit and the amount subtracted.
/// @gradient None: it is a step of decoding.
template <class Array>
void penalize(Array&& x, const input_view& history, const penalty_options& o = {}) {
  detail::kernel_for<detail::penalize_kernel>(x)(static_cast<Array&&>(x), history, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(penalize_kernel)
