// The four element types as sets of real numbers, described without the library's conversions.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

namespace test {

using real = long double;
using reals = std::vector<real>;
using std::int64_t;

// On macOS for Arm and with MSVC a long double is a double, and cannot judge one.
inline constexpr bool judges_double = std::numeric_limits<real>::digits >= 64;

inline constexpr real inf = std::numeric_limits<real>::infinity();
inline constexpr real nan = std::numeric_limits<real>::quiet_NaN();

// 2^exponent, from a table: ldexp would take most of the tests' time.
inline real two_to(int exponent) {
  constexpr int reach = 1100;
  static const reals table = [] {
    reals all;
    for (int e = -reach; e <= reach; ++e) all.push_back(std::ldexp(1.0L, e));
    return all;
  }();
  return std::abs(exponent) > reach ? std::ldexp(1.0L, exponent) : table.begin()[exponent + reach];
}

struct format {
  const char* name;
  int bytes;
  int digits;
  int max_exponent;

  bool operator==(const format& other) const { return digits == other.digits; }
  bool operator!=(const format& other) const { return digits != other.digits; }

  real epsilon() const { return two_to(1 - digits); }
  real least_normal() const { return two_to(1 - max_exponent); }
  real largest() const { return (2 - epsilon()) * two_to(max_exponent); }

  // The spacing of the numbers around `value`, if the exponent had no upper limit.
  real ulp(real value) const {
    const int exponent = value == 0 || !std::isfinite(value) ? 1 - max_exponent : std::ilogb(value);
    return two_to(std::max(exponent, 1 - max_exponent) + 1 - digits);
  }

  real round_unbounded(real value) const {
    if (!std::isfinite(value)) return value;
    const real unit = ulp(value);
    return std::rint(value / unit) * unit;
  }

  real round(real value) const {
    if (bytes == 8) return static_cast<double>(value);
    if (bytes == 4) return static_cast<float>(value);
    const real rounded = round_unbounded(value);
    return std::abs(rounded) > largest() ? std::copysign(inf, rounded) : rounded;
  }

  // One rounded step whose exponent cannot overflow. A double would be rounded twice by way of a
  // long double, so its step is made in double, on smaller operands if need be.
  real times(real a, real b) const {
    if (bytes != 8 || !std::isfinite(a * b)) return round_unbounded(a * b);
    const double plain = static_cast<double>(a) * static_cast<double>(b);
    if (std::isfinite(plain)) return plain;
    const real a_unit = ulp(a);
    const real b_unit = ulp(b);
    return static_cast<double>(a / a_unit) * static_cast<double>(b / b_unit) * a_unit * b_unit;
  }

  real plus(real a, real b) const {
    if (bytes != 8 || !std::isfinite(a + b)) return round_unbounded(a + b);
    const double plain = static_cast<double>(a) + static_cast<double>(b);
    if (std::isfinite(plain)) return plain;
    const real unit = std::max(ulp(a), ulp(b));
    return (static_cast<double>(a / unit) + static_cast<double>(b / unit)) * unit;
  }

  real decode_half(std::uint16_t bits) const {
    const int fraction = bits & ((1 << (digits - 1)) - 1);
    const int exponent = (bits & 0x7FFF) >> (digits - 1);
    real size = fraction * two_to(2 - max_exponent - digits);
    if (exponent > 0) size = (size + least_normal()) * two_to(exponent - 1);
    // NOLINTNEXTLINE(bugprone-narrowing-conversions): it takes a NaN for a value that changed
    if (exponent == 2 * max_exponent + 1) size = fraction == 0 ? inf : nan;
    return bits >= 0x8000 ? -size : size;
  }

  std::uint16_t encode_half(real value) const {
    const real size = std::abs(round(value));
    int bits = std::isnan(size) ? 0x7FFF : (2 * max_exponent + 1) << (digits - 1);
    if (std::isfinite(size)) {
      const int binade = size < least_normal() ? 0 : std::ilogb(size) + max_exponent - 1;
      bits = (binade << (digits - 1)) + static_cast<int>(size / ulp(size));
    }
    return static_cast<std::uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0));
  }
};

inline constexpr format f32{"float", 4, 24, 127};
inline constexpr format f64{"double", 8, 53, 1023};
inline constexpr format f16{"f16", 2, 11, 15};
inline constexpr format bf16{"bf16", 2, 8, 127};
inline constexpr format flag{"uint8_t", 1, 1, 1};

template <class T>
inline constexpr format format_of = sizeof(T) == 8 ? f64 : f32;

// A sum with no drift of its own to speak of.
inline real sum(const reals& terms) {
  real high = 0;
  real low = 0;
  for (const real term : terms) {
    const real next = high + term;
    if (std::isfinite(next))
      low += std::abs(high) > std::abs(term) ? (high - next) + term : (term - next) + high;
    high = next;
  }
  return high + low;
}

// NaN if any value is.
inline real largest_of(const reals& values) {
  real top = -inf;
  for (const real value : values) top = value > top || std::isnan(value) ? value : top;
  return top;
}

template <class Function>
reals each(reals values, const Function& f) {
  for (real& value : values) value = f(value);
  return values;
}

inline real largest_size(const reals& values) {
  real top = 0;
  for (const real value : values) top = std::isfinite(value) ? std::max(top, std::abs(value)) : top;
  return top;
}

}  // namespace test
