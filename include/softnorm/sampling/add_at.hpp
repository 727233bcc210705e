// A sparse logit bias.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/driver/parallel.hpp>
#include <softnorm/sampling/token_lists.hpp>

SOFTNORM_BEGIN_DETAIL

struct add_at_kernel {
  static constexpr const char* name = "add_at";

  template <class T>
  static void run(const output& x, const input& indices, const input& values) {
    checked_call call(name, "x", x, true);
    const token_lists tokens(call, "indices", indices);
    call.reads_lists("values", values, indices.cols);
    for (index number = 0; number < call.row_count() && x.cols > 0 && indices.cols > 0; ++number) {
      const place at = place_of(number, x.rows);
      const line logits = line_of(x, at);
      const line biases = line_of(values, at);
      // With constant types and adjacent logits, the loop has no calls and no multiplication.
      if (logits.as_array<T>(x.cols) != nullptr && biases.type == element_of<T>) {
        add_each<T>(tokens, at, {logits.data, 1, element_of<T>}, x.cols,
                    {biases.data, biases.stride, element_of<T>});
      } else {
        add_each<T>(tokens, at, logits, x.cols, biases);
      }
    }
  }

  template <class T>
  static SOFTNORM_INLINE void add_each(const token_lists& tokens, place at, line logits, index cols,
                                       line biases) {
    tokens.each(at, [=](index position, std::uint64_t token) SOFTNORM_LAMBDA {
      if (token >= static_cast<std::uint64_t>(cols)) return;
      const auto col = static_cast<index>(token);
      const T z = logits.get_as<T>(col);
      const T bias = biases.get_as<T>(position);
      logits.set_as<T>(col, z + bias);
      if (is_nan(z + bias) && (z == -infinity<T> || bias == -infinity<T>))
        logits.set_as<T>(col, -infinity<T>);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// x[indices[i]] += values[i], in place, for each row. The additions happen in order, so an index
/// that is listed twice gets both values.
/// @use A logit bias, banned tokens
/// @param x The logits, groups x rows x cols, changed in place. It cannot be an 8-bit view.
/// @param indices Token numbers of any integer type but `bool`: a list for each row of x, or one
///   for all. A number that is negative or past the logits is skipped.
/// @param values A number of any type for each index. A dimension of size 1 broadcasts.
/// @special If the logit or the value is -inf, so is the sum, even if the other is +inf or NaN.
/// @error Each addition is done in the compute type, and then rounded to x's type.
/// @gradient It needs no call: x gets dy as it is, and each value gets the dy at its index.
template <class Array>
void add_at(Array&& x, const input_view& indices, const input_view& values) {
  detail::kernel_for<detail::add_at_kernel>(x)(static_cast<Array&&>(x), indices, values);
}

SOFTNORM_END

SOFTNORM_EXPORT(add_at_kernel)
