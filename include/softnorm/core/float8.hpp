// The two 8-bit floats of the Open Compute Project.
#pragma once

#include <softnorm/core/half.hpp>

SOFTNORM_BEGIN_DETAIL

// A byte is a sign, and then a size, which counts the values upwards from 0.
struct float8_format {
  unsigned mantissa_bits;
  unsigned exponent_bias;
  unsigned largest;   // the size of the largest finite value
  bool has_infinity;  // as the next size. All later ones are NaN

  // The bits of these as floats.
  constexpr std::uint32_t least_normal_bits() const { return (128 - exponent_bias) << 23U; }
  constexpr std::uint32_t rebias() const { return (127 - exponent_bias) << 23U; }
  constexpr std::uint32_t largest_bits() const { return (largest << dropped_bits()) + rebias(); }

  constexpr unsigned dropped_bits() const { return 23 - mantissa_bits; }
};

inline constexpr float8_format e4m3{3, 7, 0x7E, false};
inline constexpr float8_format e5m2{2, 15, 0x7B, true};

inline float widen_float8(std::uint8_t byte, const float8_format& format) {
  const std::uint32_t size = byte & 0x7FU;
  std::uint32_t bits = (size << format.dropped_bits()) + format.rebias();
  if (size > format.largest) {
    bits = format.has_infinity && size == format.largest + 1 ? 0x7F800000U : 0x7FC00000U;
  } else if (bits < format.least_normal_bits()) {
    const auto step = bit_cast<float>(format.least_normal_bits() - (format.mantissa_bits << 23U));
    bits = bit_cast<std::uint32_t>(static_cast<float>(size) * step);
  }
  return bit_cast<float>((byte & 0x80U) << 24U | bits);
}

inline std::uint8_t narrow_float8(float value, const float8_format& format) {
  const auto bits = bit_cast<std::uint32_t>(value);
  const std::uint32_t size = at_most(bits & 0x7FFFFFFFU, format.largest_bits());
  std::uint32_t byte = 0x7F;
  if (size < format.least_normal_bits()) {
    const std::uint32_t below = (format.least_normal_bits() >> 23U) - (size >> 23U);
    byte = round_off((size & 0x7FFFFFU) | 0x800000U, at_most(format.dropped_bits() + below, 25U));
  } else if ((bits & 0x7FFFFFFFU) <= 0x7F800000U) {
    byte = round_off(size - format.rebias(), format.dropped_bits());
  }
  return static_cast<std::uint8_t>((bits >> 24U & 0x80U) | byte);
}

SOFTNORM_END

SOFTNORM_BEGIN_SHARED

/// The "fn" form of e4m3, which reaches 448 and has no infinity. Conversion from `float` rounds to
/// nearest even, saturates and keeps NaN.
struct f8_e4m3 {
  std::uint8_t bits;

  f8_e4m3() = default;
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit f8_e4m3(float value)
      : bits(detail::narrow_float8(value, detail::e4m3)) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit operator float() const {
    return detail::widen_float8(bits, detail::e4m3);
  }
};

/// e5m2, which reaches 57344. It converts as `f8_e4m3` does, so an infinity saturates too.
struct f8_e5m2 {
  std::uint8_t bits;

  f8_e5m2() = default;
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit f8_e5m2(float value)
      : bits(detail::narrow_float8(value, detail::e5m2)) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit operator float() const {
    return detail::widen_float8(bits, detail::e5m2);
  }
};

SOFTNORM_END_SHARED
