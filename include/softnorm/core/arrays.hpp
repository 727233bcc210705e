// Makes a view of each of the host's kinds of array. They are known by their members, so that none
// of their libraries is included.
#pragma once

#include <softnorm/core/extents.hpp>

SOFTNORM_BEGIN_DETAIL

template <class Pointer>
using pointee = std::enable_if_t<std::is_pointer_v<Pointer>, std::remove_pointer_t<Pointer>>;

// clang-format off
template <class A> using eigen_expression = typename A::ConstantReturnType;
template <class A> using eigen_strides = decltype(lvalue_of<A>().rowStride() + lvalue_of<A>().colStride() + lvalue_of<A>().rows() + lvalue_of<A>().cols());
// clang-format on

// Some of Eigen's lazy expressions declare a data() that does not compile. They have no strides.
template <class A>
using data_and_size =
    std::enable_if_t<!detected<eigen_expression, A> || detected<eigen_strides, A>,
                     pointee<decltype(void(lvalue_of<A>().size()), lvalue_of<A>().data())>>;

// The std::array or C array that each element is, in a matrix made by nesting.
template <class Row>
using array_row = require<sizeof(Row) == std::tuple_size<Row>::value * sizeof(data_and_size<Row>)>;
template <class A>
using nested_row =
    std::enable_if_t<std::is_array_v<data_and_size<A>> || detected<array_row, data_and_size<A>>,
                     data_and_size<A>>;

// An mdspan with an accessor that computes its values, or with a layout that has no strides.
template <class A>
using odd_accessor = require<!std::is_lvalue_reference_v<typename A::reference>>;
template <class A>
using odd_layout = require<!A::is_always_strided()>;

template <class A>
using plain_handle = std::enable_if_t<!detected<odd_accessor, A> && !detected<odd_layout, A>,
                                      pointee<bare<decltype(lvalue_of<A>().data_handle())>>>;

// clang-format off
template <class A> using ranked_strides = decltype(void(lvalue_of<A>().rank()), void(lvalue_of<A>().extent(0)), lvalue_of<A>().stride(0));
template <class A> using inner_stride = decltype(static_cast<index>(lvalue_of<A>().innerStride()));
template <class A> using some_stride = decltype(static_cast<index>(lvalue_of<A>().stride()));
template <class A> using counted_rows = decltype(static_cast<index>(lvalue_of<A>().rows()));
template <class A> using counted_height = decltype(static_cast<index>(lvalue_of<A>().height()));
template <class A> using counted_width = decltype(static_cast<index>(lvalue_of<A>().width()));
template <class A> using pointer_range = pointee<decltype(true ? lvalue_of<A>().begin() : lvalue_of<A>().end())>;
template <class A> using contiguity = decltype(static_cast<bool>(lvalue_of<A>().is_contiguous()));
template <class A> using own_allocator = typename A::allocator_type;
// clang-format on

template <class A, class Reference>
using if_element = require<std::is_lvalue_reference_v<Reference> &&
                           std::is_same_v<bare<Reference>, bare<data_and_size<A>>>>;
template <class A>
using element_subscript = if_element<A, decltype(lvalue_of<A>()[lvalue_of<A>().size()])>;
template <class A>
using element_of_matrix =
    if_element<A, decltype(lvalue_of<A>()(lvalue_of<A>().rows(), lvalue_of<A>().cols()))>;
// Iterators that could go anywhere, unlike a pointer or a vector's.
template <class A>
using free_iterator =
    if_element<A, std::enable_if_t<!detected<own_allocator, A> &&
                                       std::is_class_v<decltype(lvalue_of<A>().begin())>,
                                   decltype(*(lvalue_of<A>().begin() + 1))>>;

struct size_and_stride {
  index size;
  index stride;
};

[[noreturn]] SOFTNORM_COLD inline void fail_scattered(index size) {
  fail("view",
       "an array of %lld elements is not known to be one run from data(), or a vector with a "
       "stride; write sn::view(p, shape, strides), or sn::row(p, n) if it is dense",
       printable(size));
}

[[noreturn]] SOFTNORM_COLD inline void fail_matrix() {
  fail("view",
       "a matrix or tensor is not one row: write sn::rows(m) or sn::rows(p, rows, cols) for each "
       "of its rows, or, if it is dense, sn::row(m.data(), m.size()) for one row of all of it");
}

// The stride of the dimension along which all of a vector's `size` elements lie.
template <class Dimension>
SOFTNORM_INLINE index stride_of_vector(index size, index rank, const Dimension& dimension_at) {
  for (index r = 0; r < rank; ++r) {
    const size_and_stride d = dimension_at(r);
    if (d.size == size) return d.stride;
  }
  if (size > 1) fail_scattered(size);
  return 1;
}

// For an object that does not state its layout, but gives the address of each element.
template <class T, class Address>
SOFTNORM_COLD view<T> view_by_walking(index size, const Address& address_of) {
  const auto offset = [&](index position) {
    return static_cast<index>(reinterpret_cast<std::uintptr_t>(address_of(position)) -
                              reinterpret_cast<std::uintptr_t>(address_of(0)));
  };
  constexpr index bytes = sizeof(T);
  const index stride = size > 1 ? offset(1) / bytes : 1;
  for (index position = 1; position < size; ++position) {
    if (offset(position) != wrapping_product(position, stride * bytes)) fail_scattered(size);
  }
  return {const_cast<T*>(address_of(0)), {1, 1, size}, {0, 0, stride}};
}

template <class T, class Address>
SOFTNORM_INLINE view<T> view_by_address(T* data, index size, const Address& address_of) {
  if (size <= 0 || (address_of(0) == data && address_of(size - 1) == data + (size - 1))) {
    return {data, {1, 1, size}};
  }
  return view_by_walking<T>(size, address_of);
}

// A bare stride() may count elements, bytes or a row's length, or have nothing to do with memory.
// True if another member shows that it leaves no gaps.
template <class Array>
SOFTNORM_INLINE bool leaves_no_gaps(Array& array, index size) {
  const auto stride = static_cast<index>(array.stride());
  bool dense = stride == 1;
  if constexpr (detected<contiguity, Array>) {
    dense = static_cast<bool>(array.is_contiguous());
  } else if constexpr (detected<counted_rows, Array>) {
    // The rows' length, or by columns the columns'.
    const auto rows = static_cast<index>(array.rows());
    dense = dense || wrapping_product(rows, stride) == size || rows == stride;
  } else if constexpr (detected<counted_height, Array>) {
    dense = dense || wrapping_product(static_cast<index>(array.height()), stride) == size;
  }
  if constexpr (detected<counted_width, Array>) {
    dense = dense || static_cast<index>(array.width()) == stride;
  }
  if constexpr (detected<pointer_range, Array>) {
    dense = dense || array.end() - array.begin() == size;
  }
  return dense || size <= 1;
}

// An object with a bare stride(). Where its elements are says more than that does.
template <class Array, class T>
SOFTNORM_INLINE view<T> view_of_strided(Array& array, T* data, index size) {
  if constexpr (detected<element_of_matrix, Array>) {
    const auto cols = static_cast<index>(array.cols());
    if (wrapping_product(static_cast<index>(array.rows()), cols) == size) {
      return detail::view_by_address(data, size, [&](index i) {
        return &array(static_cast<bare<decltype(array.rows())>>(i / cols),
                      static_cast<bare<decltype(array.cols())>>(i % cols));
      });
    }
  }
  if constexpr (detected<element_subscript, Array>) {
    return detail::view_by_address(
        data, size, [&](index i) { return &array[static_cast<decltype(array.size())>(i)]; });
  } else {
    if (!detail::leaves_no_gaps(array, size)) fail_scattered(size);
    return {data, {1, 1, size}};
  }
}

// Every spelling of an array becomes a view.
template <class T>
SOFTNORM_INLINE view<T> view_of(const view<T>& array) {
  return array;
}

template <class T, std::size_t Size, require<!std::is_array_v<T>> = 0>
SOFTNORM_INLINE view<T> view_of(T (&array)[Size]) {
  return {array, {1, 1, Size}};
}

template <class Span, require<!detected<data_and_size, Span> && Span::rank() == 1> = 0>
SOFTNORM_INLINE view<plain_handle<Span>> view_of(Span& array) {
  return {array.data_handle(), {1, 1, array.extent(0)}, {0, 0, array.stride(0)}};
}

template <class Array, require<!detected<nested_row, Array>> = 0>
SOFTNORM_INLINE view<data_and_size<Array>> view_of(Array& array) {
  auto* const data = array.data();
  const auto size = static_cast<index>(array.size());
  if (detail::is_matrix(array, size)) fail_matrix();
  index stride = 1;
  if constexpr (detected<eigen_strides, Array>) {
    const size_and_stride both[] = {{any_integer(array.rows()), any_integer(array.rowStride())},
                                    {any_integer(array.cols()), any_integer(array.colStride())}};
    stride = detail::stride_of_vector(size, 2, [&](index r) { return both[r]; });
  } else if constexpr (detected<ranked_strides, Array>) {
    stride = detail::stride_of_vector(size, static_cast<index>(array.rank()), [&](index r) {
      const auto which = static_cast<bare<decltype(array.rank() + 0)>>(r);
      return size_and_stride{any_integer(array.extent(which)), any_integer(array.stride(which))};
    });
  } else if constexpr (detected<inner_stride, Array>) {
    stride = static_cast<index>(array.innerStride());
  } else if constexpr (detected<free_iterator, Array>) {
    return detail::view_by_address(data, size, [&](index i) { return &*(array.begin() + i); });
  } else if constexpr (detected<some_stride, Array>) {
    return detail::view_of_strided(array, data, size);
  } else if constexpr (detected<contiguity, Array>) {
    if (size > 1 && !array.is_contiguous()) fail_scattered(size);
  }
  return {data, {1, 1, size}, {0, 0, stride}};
}

// The element type of an array, const if the array cannot be written.
template <class Array>
using value_of = std::remove_pointer_t<decltype(detail::view_of(lvalue_of<Array>()).data)>;

// Every spelling of a matrix becomes a view of its rows.
template <class T, std::size_t Rows, std::size_t Cols, require<!std::is_array_v<T>> = 0>
SOFTNORM_INLINE view<T> rows_of(T (&matrix)[Rows][Cols]) {
  return {reinterpret_cast<T*>(&matrix), {1, Rows, Cols}};
}

template <class Matrix, class Row = nested_row<Matrix>>
SOFTNORM_INLINE view<value_of<Row>> rows_of(Matrix& matrix) {
  return {reinterpret_cast<value_of<Row>*>(matrix.data()),
          {1, matrix.size(), sizeof(Row) / sizeof(value_of<Row>)}};
}

template <class Span, require<Span::rank() == 2> = 0>
SOFTNORM_INLINE view<plain_handle<Span>> rows_of(Span& matrix) {
  return {matrix.data_handle(),
          {1, matrix.extent(0), matrix.extent(1)},
          {0, matrix.stride(0), matrix.stride(1)}};
}

template <class Matrix, class = eigen_strides<Matrix>>
SOFTNORM_INLINE view<data_and_size<Matrix>> rows_of(Matrix& matrix) {
  return {matrix.data(),
          {1, matrix.rows(), matrix.cols()},
          {0, matrix.rowStride(), matrix.colStride()}};
}

template <class Matrix>
using matrix_value_of = std::remove_pointer_t<decltype(detail::rows_of(lvalue_of<Matrix>()).data)>;

template <class A>
using eigen_storage = decltype(lvalue_of<A>().conservativeResize(1, 1));

// True if an object only refers to its elements.
template <class Array>
constexpr bool owns_nothing() {
  if constexpr (detected<eigen_expression, Array>) {
    // A Ref<const T> takes any expression, and may hold its value.
    return !detected<eigen_storage, Array> &&
           !std::is_convertible_v<eigen_expression<Array>, Array>;
  } else if constexpr (detected<value_of, const Array>) {
    // It shows in constness not reaching the elements, or in the object being a mere handle.
    return !std::is_const_v<value_of<const Array>> ||
           (std::is_const_v<value_of<Array>> && std::is_trivially_copyable_v<Array> &&
            std::is_copy_assignable_v<Array>);
  } else if constexpr (detected<nested_row, const Array>) {
    return !std::is_const_v<nested_row<const Array>>;
  } else {
    return detected<plain_handle, Array>;
  }
}

// True if the elements outlive the expression that names the array.
template <class Array>
inline constexpr bool outlives = owns_nothing<bare<Array>>();
template <class Array>
inline constexpr bool outlives<Array&> = true;

template <class Matrix>
using if_matrix = std::enable_if_t<outlives<Matrix>, view<matrix_value_of<Matrix>>>;
template <class Matrix>
using if_dying_matrix = std::enable_if_t<!outlives<Matrix>, view<matrix_value_of<Matrix>>>;
template <class Matrix>
using if_unknown_matrix = require<!detected<matrix_value_of, Matrix> && detected<value_of, Matrix>>;

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The rows of an Eigen matrix or block, a two-dimensional mdspan, a `T[rows][cols]` or a container
/// of `std::array`s, as a `view` with their strides.
template <class Matrix, class View = detail::if_matrix<Matrix>>
View rows(Matrix&& matrix) {
  return detail::rows_of(matrix);
}

// clang-format off
template <class Matrix, class View = detail::if_dying_matrix<Matrix>, class = void>
SOFTNORM_MISTAKE(View rows(Matrix&&), "a view would outlive this temporary: name the matrix first");
template <class Matrix, detail::if_unknown_matrix<Matrix> = 0>
SOFTNORM_MISTAKE(view<float> rows(Matrix&&), "this object does not say where its rows lie: write sn::rows(p, rows, cols) or sn::along(p, shape, axis)");
// clang-format on

SOFTNORM_END
