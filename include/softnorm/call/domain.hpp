// The ranges that parameters are checked against.
#pragma once

#include <softnorm/core/scalar.hpp>

SOFTNORM_BEGIN_DETAIL

// The values that a parameter may take. NaN is in none.
struct domain {
  double low;
  double high;
  const char* description;
  bool integral = false;
  const char* after_end = nullptr;  // if not null, the description goes on with high + 1 and this

  SOFTNORM_INLINE bool holds(double value) const {
    return value >= low && value <= high && (!integral || value == std::floor(value));
  }
};

// The integers from `first`, which is 0 or -1, up to `end`.
SOFTNORM_INLINE domain integers_in(index first, index end, const char* closing = ")") {
  return {static_cast<double>(first), static_cast<double>(end - 1),
          first == 0 ? "integers in [0, " : "integers in [-1, ", true, closing};
}

inline constexpr domain any_number{-infinity<double>, infinity<double>, "a number"};
inline constexpr domain whole_number{-DBL_MAX, DBL_MAX, "an integer", true};
inline constexpr domain natural{0, DBL_MAX, "an integer >= 0", true};
inline constexpr domain counting{1, DBL_MAX, "an integer >= 1", true};
inline constexpr domain probability{0, 1, "in [0, 1]"};
inline constexpr domain uniform_draw{0, 1 - 0x1p-53, "in [0, 1)"};
template <class T>
inline constexpr domain any_finite{-double{largest<T>}, double{largest<T>},
                                   "finite in the compute type"};
template <class T>
inline constexpr domain non_negative{0, double{largest<T>}, ">= 0 and finite in the compute type"};
template <class T>
inline constexpr domain positive{DBL_MIN, double{largest<T>}, "> 0 and finite in the compute type"};
inline constexpr domain code_scale{0x1p-149, double{largest<float>}, "> 0 and finite as a float"};

SOFTNORM_END
