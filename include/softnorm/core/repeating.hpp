// Values or an operand for each head, where the groups are a batch of heads folded into one.
#pragma once

#include <softnorm/core/row_value.hpp>

SOFTNORM_BEGIN_SHARED

/// Made by `repeating`. It serves as a row value, as an operand, or for the gradient of either.
struct repeating_view : detail::tensor {
  template <class = detail::own_copy>
  SOFTNORM_METHOD repeating_view(const tensor& entries, bool writable)
      : tensor(entries), detail_writable(writable) {
    repeats = groups > 0;
  }

  template <class = detail::own_copy>
  SOFTNORM_METHOD operator row_value() const {
    return detail::spread_over("repeating", detail::spread::repeating, *this);
  }

  template <class = detail::own_copy>
  SOFTNORM_METHOD operator output_view() const {
    if (!detail_writable) detail::fail("repeating", "an output cannot be made from a const array");
    return output_view(static_cast<const tensor&>(*this));
  }

  bool detail_writable;  // not part of the interface
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_PUBLIC

/// Group g takes entry g mod their number, which must divide the groups. The entries of a row value
/// are the array's elements, and those of an operand are its groups.
template <class Array>
repeating_view repeating(Array&& entries) {
  return {operand_view(static_cast<Array&&>(entries)), detail::is_writable<Array>(entries)};
}

SOFTNORM_END
