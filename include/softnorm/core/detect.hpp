// Asks which members a host's type has.
#pragma once

#include <softnorm/core/scalar.hpp>

SOFTNORM_BEGIN_DETAIL

template <template <class> class Member, class Array, class = void>
inline constexpr bool detected = false;
template <template <class> class Member, class Array>
inline constexpr bool detected<Member, Array, std::void_t<Member<Array>>> = true;

template <class Array>
Array& lvalue_of();

SOFTNORM_END
