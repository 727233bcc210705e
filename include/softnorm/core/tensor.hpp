// Arguments with their element type erased, which is how kernels receive them.
#pragma once

#include <softnorm/core/element.hpp>
#include <softnorm/core/view.hpp>

SOFTNORM_BEGIN_DETAIL

// Every spelling of an array becomes a view.
template <class T>
SOFTNORM_INLINE view<T> view_of(const view<T>& array) {
  return array;
}

template <class T, std::size_t Size>
SOFTNORM_INLINE view<T> view_of(T (&array)[Size]) {
  return {array, {1, 1, Size}};
}

template <class Container>
SOFTNORM_INLINE auto view_of(Container& array)
    -> view<std::remove_pointer_t<decltype(array.size(), array.data())>> {
  return {array.data(), {1, 1, array.size()}};
}

// The element type of an array, const if the array cannot be written.
template <class Array>
using value_of = std::remove_pointer_t<decltype(detail::view_of(std::declval<Array&>()).data)>;

// True if the elements outlive the expression: the array is an lvalue, or a span or view, which
// shows in its constness not reaching the elements or in its being a mere handle.
template <class Array>
inline constexpr bool outlives =
    std::is_lvalue_reference_v<Array> || !std::is_const_v<value_of<const bare<Array>>> ||
    (std::is_const_v<value_of<bare<Array>>> && std::is_trivially_copyable_v<bare<Array>> &&
     std::is_copy_assignable_v<bare<Array>>);

SOFTNORM_END

namespace softnorm::detail {

struct tensor {
  char* data = nullptr;
  index groups = 0, rows = 0, cols = 0;
  // In elements, and 0 along a dimension of size 1, which so broadcasts.
  index group_stride = 0, row_stride = 0, col_stride = 0;
  element type = element::none;

  SOFTNORM_INLINE constexpr tensor() {}  // NOLINT(modernize-use-equals-default): it must inline

  template <class T>
  SOFTNORM_INLINE explicit tensor(const view<T>& array)
      : data(const_cast<char*>(reinterpret_cast<const char*>(array.data))),
        groups(array.groups),
        rows(array.rows),
        cols(array.cols),
        group_stride(groups > 1 && cols > 0 ? array.group_stride : 0),
        row_stride(rows > 1 && cols > 0 ? array.row_stride : 0),
        col_stride(cols > 1 ? array.col_stride : 0),
        type(element_of<T>) {
    static_assert(element_of<T> != element::none,
                  "softnorm does not know this element type; see softnorm::element_traits");
  }

  SOFTNORM_INLINE constexpr bool present() const { return type != element::none; }
};

// An argument that is read during the call, so a temporary will do.
struct input : tensor {
  template <class Array, class = value_of<const Array>>
  SOFTNORM_INLINE input(const Array& array) : tensor(detail::view_of(array)) {}
  SOFTNORM_INLINE explicit input(const tensor& erased) : tensor(erased) {}
};

// An array that an options struct refers to.
struct operand : tensor {
  SOFTNORM_INLINE constexpr operand() {}  // NOLINT(modernize-use-equals-default)

  template <class Array, class = value_of<Array>, require<outlives<Array>> = 0>
  SOFTNORM_INLINE operand(Array&& array) : tensor(detail::view_of(array)) {}
  SOFTNORM_INLINE explicit operand(const tensor& erased) : tensor(erased) {}
};

struct output : tensor {
  SOFTNORM_INLINE constexpr output() {}  // NOLINT(modernize-use-equals-default)

  template <class Array, class Value = value_of<Array>,
            require<!std::is_const_v<Value> && outlives<Array>> = 0>
  SOFTNORM_INLINE output(Array&& array) : tensor(detail::view_of(array)) {}
  SOFTNORM_INLINE explicit output(const tensor& erased) : tensor(erased) {}
};

}  // namespace softnorm::detail

namespace softnorm {

/// What any array becomes as an argument: one that is read, one that is written, and one that an
/// options struct refers to.
using input_view = detail::input;
using output_view = detail::output;
using operand_view = detail::operand;

}  // namespace softnorm

SOFTNORM_BEGIN_DETAIL

// Names one row of a view.
struct place {
  index group;
  index row;
};

// One row of a tensor.
struct line {
  char* data;
  index stride;
  element type;

  char* at(index position) const { return data + position * stride * size_of(type); }
  line from(index position) const { return {at(position), stride, type}; }
  double get(index position) const { return load_number(at(position), type); }
  void set(index position, double value) const { store_number(at(position), type, value); }

  // The elements as an array, if the first `count` are adjacent and of type T.
  template <class T>
  T* as_array(index count) const {
    return type == element_of<T> && (stride == 1 || count <= 1) ? reinterpret_cast<T*>(data)
                                                                : nullptr;
  }
};

SOFTNORM_INLINE index offset_of(const tensor& array, place at) {
  return at.group * array.group_stride + at.row * array.row_stride;
}

SOFTNORM_INLINE line line_of(const tensor& array, place at) {
  return {array.data + offset_of(array, at) * size_of(array.type), array.col_stride, array.type};
}

// The line that runs down the rows from a row's column `col`.
inline line column_of(const tensor& array, place at, index col) {
  return {line_of(array, at).at(col), array.row_stride, array.type};
}

// True if each row of `cols` elements is an array of T.
template <class T>
SOFTNORM_INLINE bool has_plain_rows(const tensor& array, index cols) {
  return array.type == element_of<T> && (array.col_stride == 1 || cols <= 1);
}

template <class T>
SOFTNORM_INLINE T* plain_row(const tensor& array, place at) {
  return reinterpret_cast<T*>(array.data) + offset_of(array, at);
}

// The plain rows of one group, counted from `first`. They are null if the array is absent.
template <class T>
class strided {
 public:
  SOFTNORM_INLINE strided(const tensor& array, place first)
      : data_(plain_row<T>(array, first)), stride_(array.row_stride) {}
  SOFTNORM_INLINE T* operator[](index row) const { return data_ + row * stride_; }

 private:
  T* data_;
  index stride_;
};

// Writes a row's value of an output that has one value a row, if the caller asked for it.
inline void report(const tensor& array, place at, double value) {
  if (array.present()) line_of(array, at).set(0, value);
}

SOFTNORM_END
