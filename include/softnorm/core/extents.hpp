// Tells a host's matrix or tensor from a vector, by the extents that its members state.
#pragma once

#include <softnorm/core/detect.hpp>
#include <softnorm/core/view.hpp>

SOFTNORM_BEGIN_DETAIL

// The extents above 1 of an object, which need not state them all.
class long_extents {
 public:
  SOFTNORM_INLINE void add(any_integer extent) {
    count_ += extent > 1 ? 1 : 0;
    longest_ = at_least<index>(longest_, extent);
  }

  template <class List>
  SOFTNORM_INLINE void add_each(List&& extents) {
    for (const auto& extent : extents) add(extent);
  }

  template <class Rank, class Extent>
  SOFTNORM_INLINE void add_each(Rank rank, const Extent& extent_at) {
    for (Rank r = 0; r < rank; ++r) add(extent_at(r));
  }

  SOFTNORM_INLINE bool are_several(index size) const {
    return count_ > 1 || (count_ == 1 && size / 2 >= longest_);
  }

 private:
  index count_ = 0;
  index longest_ = 0;
};

// clang-format off
template <class List> using integer_list = decltype(any_integer(*lvalue_of<List>().begin()));
template <class A> using shape_list = integer_list<decltype(lvalue_of<A>().shape())>;
template <class A> using shape_field = integer_list<decltype(lvalue_of<A>().shape)>;
template <class A> using sizes_list = integer_list<decltype(lvalue_of<A>().sizes())>;
template <class A> using dims_list = integer_list<decltype(lvalue_of<A>().dims())>;
template <class A> using extent_by_rank = decltype(any_integer(lvalue_of<A>().extent(0)) + lvalue_of<A>().rank());
template <class A> using dimension_by_rank = decltype(any_integer(lvalue_of<A>().dimension(0)) + lvalue_of<A>().rank());
template <class A> using shape_by_ndim = decltype(any_integer(lvalue_of<A>().shape(0)) + lvalue_of<A>().ndim());
template <class A> using shape_at_pointer = decltype(any_integer(lvalue_of<A>().shape()[0]) + lvalue_of<A>().num_dimensions());
// clang-format on

// What the first of the members that the object has says, or 0 if it has none.
template <class Array, class Member, class... Others>
SOFTNORM_INLINE index first_stated([[maybe_unused]] Array& array,
                                   [[maybe_unused]] const Member& member,
                                   [[maybe_unused]] const Others&... others) {
  if constexpr (std::is_invocable_v<const Member&, Array&>) {
    return member(array);
  } else if constexpr (sizeof...(Others) > 0) {
    return detail::first_stated(array, others...);
  } else {
    return 0;
  }
}

// True if an object of `size` elements has more than one along two of its dimensions.
template <class Array>
inline bool is_matrix(Array& array, index size) {
  long_extents extents;
  if constexpr (detected<extent_by_rank, Array>) {
    extents.add_each(array.rank(), [&](auto r) { return array.extent(r); });
  } else if constexpr (detected<dimension_by_rank, Array>) {
    extents.add_each(static_cast<unsigned>(array.rank()),
                     [&](auto r) { return array.dimension(r); });
  } else if constexpr (detected<shape_by_ndim, Array>) {
    extents.add_each(array.ndim(), [&](auto r) { return array.shape(r); });
  } else if constexpr (detected<shape_at_pointer, Array>) {
    extents.add_each(array.num_dimensions(), [&](auto r) { return array.shape()[r]; });
  } else if constexpr (detected<shape_list, Array>) {
    extents.add_each(array.shape());
  } else if constexpr (detected<shape_field, Array>) {
    extents.add_each(array.shape);
  } else if constexpr (detected<sizes_list, Array>) {
    extents.add_each(array.sizes());
  } else if constexpr (detected<dims_list, Array>) {
    extents.add_each(array.dims());
  } else {
#define SOFTNORM_MEMBER(name) [](auto& a) -> decltype(any_integer(a.name)) { return a.name; }
#define SOFTNORM_NAMED(name) SOFTNORM_MEMBER(name()), SOFTNORM_MEMBER(name)
    extents.add(detail::first_stated(array, SOFTNORM_NAMED(rows), SOFTNORM_NAMED(n_rows),
                                     SOFTNORM_NAMED(nrows), SOFTNORM_NAMED(num_rows),
                                     SOFTNORM_NAMED(height)));
    extents.add(detail::first_stated(array, SOFTNORM_NAMED(cols), SOFTNORM_NAMED(n_cols),
                                     SOFTNORM_NAMED(ncols), SOFTNORM_NAMED(num_cols),
                                     SOFTNORM_NAMED(columns), SOFTNORM_NAMED(width)));
#undef SOFTNORM_NAMED
#undef SOFTNORM_MEMBER
  }
  return extents.are_several(size);
}

SOFTNORM_END
