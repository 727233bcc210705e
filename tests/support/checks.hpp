// Small helpers for tests with literal expectations.
#pragma once

#include <softnorm/softnorm.hpp>
#include <string>

#include "catch.hpp"
#include "format.hpp"

namespace test {

namespace sn = softnorm;
using floats = std::vector<float>;

inline constexpr float infinite = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

// Empty if each value is within `ulps` of the wanted one; zeros, infinities and NaN must be exact.
template <class T>
std::string difference(const std::vector<T>& got, const reals& want, real ulps = 8,
                       real absolute = 0) {
  if (got.size() != want.size()) return "the sizes differ";
  if (sizeof(T) == 8 && !judges_double) ulps += 0x1p20L;  // `want` is itself rounded at each step
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool exact = (want[i] == 0 && absolute == 0) || std::isinf(want[i]);
    const real allowed = ulps * format_of<T>.ulp(want[i]) + absolute;
    if (std::isnan(want[i]) ? std::isnan(got[i])
        : exact             ? got[i] == want[i]
                            : std::abs(got[i] - want[i]) <= allowed)
      continue;
    char text[128];
    std::snprintf(text, sizeof text, "[%zu of %zu] is %.12g, not %.12Lg", i, got.size(),
                  static_cast<double>(got[i]), want[i]);
    return text;
  }
  return "";
}

#define CHECK_CLOSE(...) CHECK(test::difference(__VA_ARGS__) == std::string())

template <class T>
std::vector<T> repeated(const std::vector<T>& values, int64_t times) {
  std::vector<T> all;
  for (; times > 0; --times) all.insert(all.end(), values.begin(), values.end());
  return all;
}

inline floats ramp(std::size_t count, float scale = 1) {
  floats values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] = scale * static_cast<float>(std::sin(static_cast<double>(i * i % 1009)));
  return values;
}

}  // namespace test
