// Arguments with their element type erased, which is how kernels receive them.
#pragma once

#include <softnorm/core/element.hpp>
#include <softnorm/core/view.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {

struct tensor {
  char* data = nullptr;
  index groups = 0, rows = 0, cols = 0;
  // In elements, and 0 along a dimension of size 1, which so broadcasts.
  index group_stride = 0, row_stride = 0, col_stride = 0;
  element type = element::none;
  bool repeats = false;  // group g of a call is its group g mod `groups`

  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr tensor() {}  // NOLINT(modernize-use-equals-default)

  template <class Layout, class = detail::own_copy>
  SOFTNORM_METHOD tensor(const void* first, element stored, const Layout& array)
      : data(static_cast<char*>(const_cast<void*>(first))),
        groups(array.groups),
        rows(array.rows),
        cols(array.cols),
        group_stride(groups > 1 && cols > 0 ? array.group_stride : 0),
        row_stride(rows > 1 && cols > 0 ? array.row_stride : 0),
        col_stride(cols > 1 ? array.col_stride : 0),
        type(stored) {}

  template <class T, class = detail::own_copy>
  SOFTNORM_METHOD explicit tensor(const view<T>& array) : tensor(array.data, element_of<T>, array) {
    static_assert(element_of<T> != element::none,
                  "softnorm does not know this element type: use float, double, sn::f16 or "
                  "sn::bf16, or specialize softnorm::element_traits");
  }

  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr bool present() const {
    return type != element::none;
  }
};

}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// One field of each record.
template <class Field, class Record>
SOFTNORM_INLINE tensor field_of(const view<Record>& records, std::size_t offset) {
  static_assert(sizeof(Record) % sizeof(Field) == 0, "32-bit x86 may need an alignas");
  constexpr index apart = sizeof(Record) / sizeof(Field);
  char* first = records.data == nullptr ? nullptr : reinterpret_cast<char*>(records.data) + offset;
  return tensor(view<Field>(
      reinterpret_cast<Field*>(first), {records.groups, records.rows, records.cols},
      {wrapping_product(records.group_stride, apart), wrapping_product(records.row_stride, apart),
       wrapping_product(records.col_stride, apart)}));
}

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

  // The same two, without a call if the type is `Likely`.
  template <class Likely>
  SOFTNORM_INLINE Likely get_as(index position) const {
    if (type != element_of<Likely>) return static_cast<Likely>(get(position));
    return load_unaligned<Likely>(data + position * stride * index{sizeof(Likely)});
  }

  template <class Likely, class Value>
  SOFTNORM_INLINE void set_as(index position, Value value) const {
    if (type != element_of<Likely>) return set(position, static_cast<double>(value));
    store_unaligned(data + position * stride * index{sizeof(Likely)}, static_cast<Likely>(value));
  }

  // In a line of indices, which are mostly 32-bit.
  SOFTNORM_INLINE index column(index slot) const {
    return type == element::i32 ? get_as<std::int32_t>(slot) : get_as<index>(slot);
  }

  // The elements as an array, if the first `count` are adjacent and of type T.
  template <class T>
  T* as_array(index count) const {
    return type == element_of<T> && (stride == 1 || count <= 1) ? reinterpret_cast<T*>(data)
                                                                : nullptr;
  }
};

SOFTNORM_INLINE index offset_within(const tensor& array, place at) {
  SOFTNORM_ASSERT(at.group >= 0 && (at.group < array.groups || array.group_stride == 0));
  SOFTNORM_ASSERT(at.row >= 0 && (at.row < array.rows || array.row_stride == 0));
  return at.group * array.group_stride + at.row * array.row_stride;
}

// The same for a place in a call, whose groups may be more than those of an array that repeats.
SOFTNORM_INLINE index offset_of(const tensor& array, place at) {
  if (SOFTNORM_UNLIKELY(array.repeats)) at.group %= array.groups;
  return offset_within(array, at);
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
  SOFTNORM_ASSERT(array.type == element_of<T> || !array.present());
  return reinterpret_cast<T*>(array.data) + offset_within(array, at);
}

// Plain rows that are evenly spaced, as those of one group are. They are null if the array is
// absent.
template <class T>
class strided {
 public:
  SOFTNORM_INLINE strided(const tensor& array, place first)
      : strided(plain_row<T>(array, first), array.row_stride) {}
  SOFTNORM_INLINE strided(T* first, index stride) : data_(first), stride_(stride) {}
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
