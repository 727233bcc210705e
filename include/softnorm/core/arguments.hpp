// What an array becomes as an argument, and what a caller is told when it cannot become one.
#pragma once

#include <softnorm/core/any_view.hpp>
#include <softnorm/core/arrays.hpp>
#include <softnorm/core/coding.hpp>

SOFTNORM_BEGIN_DETAIL

template <class Array>
inline constexpr bool is_erased =
    std::is_convertible_v<Array, const tensor&> || std::is_base_of_v<any_view, bare<Array>>;

enum class argument_is { fine, erased, a_pointer, a_matrix, no_array, temporary, read_only };

// `Array` is a reference unless the argument is a temporary.
template <class Array, bool Written>
constexpr argument_is judge_argument() {
  if constexpr (is_erased<Array>) {
    return argument_is::erased;
  } else if constexpr (!detected<value_of, Array>) {
    return std::is_pointer_v<bare<Array>>     ? argument_is::a_pointer
           : detected<matrix_value_of, Array> ? argument_is::a_matrix
                                              : argument_is::no_array;
  } else if constexpr (Written && std::is_const_v<value_of<Array>>) {
    return argument_is::read_only;
  } else {
    return outlives<Array> ? argument_is::fine : argument_is::temporary;
  }
}

template <class Array, bool Written = false>
inline constexpr argument_is argument_verdict = judge_argument<Array, Written>();

SOFTNORM_INLINE tensor tensor_of(const any_view& array) {
  const auto type = static_cast<element>(array.type);
  if (!has_dtype(type)) fail("any_view", "%d is not a dtype", static_cast<int>(type));
  return {array.data, type, array};
}

SOFTNORM_END

// clang-format off
#define SOFTNORM_WHEN(Argument, written, what) \
  template <class Array, detail::require<detail::argument_verdict<Argument, written> == detail::argument_is::what> = 0, class = detail::own_copy>

SOFTNORM_BEGIN_SHARED

/// Any array, as an argument that is read during the call. So a temporary will do. `{}` is absent.
struct input_view : detail::array_argument {
  template <class = detail::own_copy>
  SOFTNORM_METHOD input_view() : array_argument(tensor()) {}

  SOFTNORM_WHEN(const Array&, false, fine)
  SOFTNORM_METHOD input_view(const Array& array) : array_argument(tensor(detail::view_of(array))) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD input_view(const any_view& array) : array_argument(detail::tensor_of(array)) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD input_view(const array_argument& erased) : array_argument(erased) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD input_view(const tensor& erased) : array_argument(detail::without_coding(erased)) {}

  SOFTNORM_WHEN(const Array&, false, a_pointer)
  SOFTNORM_MISTAKE(input_view(const Array&), "a pointer has no size: write sn::row(p, n) or sn::rows(p, rows, cols)");
  SOFTNORM_WHEN(const Array&, false, a_matrix)
  SOFTNORM_MISTAKE(input_view(const Array&), "for the rows of this matrix, write sn::rows(m); for one row of it all, sn::row(m.data(), m.size())");
  SOFTNORM_WHEN(const Array&, false, no_array)
  SOFTNORM_MISTAKE(input_view(const Array&), "pass a view, or an object with data() and size(): not a vector<bool> or a lazy expression");
};

/// Any array that outlives the expression, for an options struct to refer to. The default is absent.
struct operand_view : detail::tensor {
  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr operand_view() {}  // NOLINT(modernize-use-equals-default)

  SOFTNORM_WHEN(Array, false, fine)
  SOFTNORM_METHOD operand_view(Array&& array) : tensor(detail::view_of(array)) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD operand_view(const any_view& array) : tensor(detail::tensor_of(array)) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD operand_view(const tensor& erased) : tensor(erased) {}

  SOFTNORM_WHEN(Array, false, a_pointer)
  SOFTNORM_MISTAKE(operand_view(Array&&), "a pointer has no size: write sn::row(p, n) or sn::rows(p, rows, cols)");
  SOFTNORM_WHEN(Array, false, a_matrix)
  SOFTNORM_MISTAKE(operand_view(Array&&), "for the rows of this matrix, write sn::rows(m); for one row of it all, sn::row(m.data(), m.size())");
  SOFTNORM_WHEN(Array, false, no_array)
  SOFTNORM_MISTAKE(operand_view(Array&&), "pass a view, or an object with data() and size(): not a vector<bool> or a lazy expression");
  SOFTNORM_WHEN(Array, false, temporary)
  SOFTNORM_MISTAKE(operand_view(Array&&), "options only refer to an array, and would outlive this temporary: name the array first");
};

/// Any array that can be written and outlives the expression. The default is absent.
struct output_view : detail::array_argument {
  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr output_view() {}  // NOLINT(modernize-use-equals-default)

  SOFTNORM_WHEN(Array, true, fine)
  SOFTNORM_METHOD output_view(Array&& array) : array_argument(tensor(detail::view_of(array))) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD output_view(const any_view& array) : array_argument(detail::tensor_of(array)) {
    if (!array.writable) detail::fail("any_view", "an output cannot be made from a pointer to const");
  }
  template <class = detail::own_copy>
  SOFTNORM_METHOD output_view(const quantized_view& codes) : array_argument(codes) {
    if (!codes.coded.writable) detail::fail(codes.type == detail::element::q8_0 ? "q8_0" : "quantized", "an output cannot be made from codes that are const");
  }
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit output_view(const tensor& erased) : array_argument(detail::without_coding(erased)) {}

  SOFTNORM_WHEN(Array, false, a_pointer)
  SOFTNORM_MISTAKE(output_view(Array&&), "a pointer has no size: write sn::row(p, n) or sn::rows(p, rows, cols)");
  SOFTNORM_WHEN(Array, false, a_matrix)
  SOFTNORM_MISTAKE(output_view(Array&&), "for the rows of this matrix, write sn::rows(m); for one row of it all, sn::row(m.data(), m.size())");
  SOFTNORM_WHEN(Array, false, no_array)
  SOFTNORM_MISTAKE(output_view(Array&&), "pass a view, or an object with data() and size(): not a vector<bool> or a lazy expression");
  SOFTNORM_WHEN(Array, true, temporary)
  SOFTNORM_MISTAKE(output_view(Array&&), "the result would be lost with this temporary: name the array first");
  SOFTNORM_WHEN(Array, true, read_only)
  SOFTNORM_MISTAKE(output_view(Array&&), "an output is written: pass an array whose elements are not const");
};
// clang-format on

#undef SOFTNORM_WHEN

namespace detail {

using input = input_view;
using operand = operand_view;
using output = output_view;

}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

template <class Array>
SOFTNORM_INLINE bool is_writable([[maybe_unused]] const bare<Array>& array) {
  if constexpr (std::is_same_v<bare<Array>, any_view>) {
    return array.writable;
  } else {
    return std::is_convertible_v<Array, output_view>;
  }
}

SOFTNORM_END
