// What the tests at the ends of a type's range share.
#pragma once

#include <limits>

#include "checks.hpp"

namespace test {

template <class T>
inline constexpr T most = std::numeric_limits<T>::max();
template <class T>
inline constexpr T least = std::numeric_limits<T>::min();
template <class T>
inline constexpr T speck = std::numeric_limits<T>::denorm_min();

// Its square overflows, and that of its reciprocal underflows.
template <class T>
inline constexpr T huge = T(sizeof(T) == 4 ? 0x1p90 : 0x1p600);

// Calls check(T{}) for float, and for double if a long double can hold the steps between.
template <class Check>
void for_each_type(const Check& check) {
  check(float{});
  if (judges_double) check(double{});
}

inline sn::sampling_options at_temperature(double temperature) {
  sn::sampling_options o;
  o.temperature = temperature;
  return o;
}

}  // namespace test
