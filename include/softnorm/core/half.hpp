// The two 16-bit storage types.
#pragma once

#include <softnorm/core/scalar.hpp>

SOFTNORM_BEGIN_DETAIL

inline float widen_f16(std::uint16_t half) {
  const std::uint32_t sign = (half & 0x8000U) << 16U;
  const std::uint32_t size = half & 0x7FFFU;
  if (size >= 0x7C00U) return bit_cast<float>(sign | 0x7F800000U | size << 13U);
  if (size >= 0x0400U) return bit_cast<float>(sign | ((size << 13U) + 0x38000000U));
  return bit_cast<float>(sign | bit_cast<std::uint32_t>(static_cast<float>(size) * 0x1p-24F));
}

// Drops the low `count` bits, to nearest even. A carry into the exponent is the right result.
inline std::uint32_t round_off(std::uint32_t bits, std::uint32_t count) {
  SOFTNORM_ASSERT(count >= 1 && count < 32);
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1U)) >> count;
}

inline std::uint16_t narrow_f16(float value) {
  const auto bits = bit_cast<std::uint32_t>(value);
  const std::uint32_t size = bits & 0x7FFFFFFFU;
  std::uint32_t half = 0;
  if (size > 0x7F800000U) {
    half = 0x7E00U | (size >> 13U & 0x3FFU);
  } else if (size >= 0x38800000U) {
    half = at_most(round_off(size - 0x38000000U, 13), 0x7C00U);
  } else if (size >= 0x33000000U) {
    half = round_off((size & 0x7FFFFFU) | 0x800000U, 126 - (size >> 23U));
  }
  return static_cast<std::uint16_t>((bits >> 16U & 0x8000U) | half);
}

inline float widen_bf16(std::uint16_t half) { return bit_cast<float>(std::uint32_t{half} << 16U); }

inline std::uint16_t narrow_bf16(float value) {
  const auto bits = bit_cast<std::uint32_t>(value);
  const bool nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<std::uint16_t>(nan ? bits >> 16U | 0x40U : round_off(bits, 16));
}

SOFTNORM_END

SOFTNORM_BEGIN_SHARED

/// IEEE binary16. Conversion from `float` rounds to nearest even and keeps NaN.
struct f16 {
  std::uint16_t bits;

  f16() = default;
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit f16(float value) : bits(detail::narrow_f16(value)) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit operator float() const {
    return detail::widen_f16(bits);
  }
};

/// bfloat16, the upper half of a `float`. It converts as `f16` does.
struct bf16 {
  std::uint16_t bits;

  bf16() = default;
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit bf16(float value) : bits(detail::narrow_bf16(value)) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD explicit operator float() const {
    return detail::widen_bf16(bits);
  }
};

struct f8_e4m3;
struct f8_e5m2;

namespace detail {

// A compiler's own halves are known by how they behave, since no macro says which of their names
// C++ may use. Only binary16 holds 257, and a bfloat16 may be for storage alone.
template <class T, class = void>
inline constexpr bool holds_257 = false;
template <class T>
inline constexpr bool holds_257<T, decltype(void(static_cast<T>(257.0F)))> =
    static_cast<int>(static_cast<T>(257.0F)) == 257;

template <class T, class = void>
struct built_in_traits {
  using type = T;
};

template <>
struct built_in_traits<std::byte> {
  using type = std::uint8_t;
};

template <class T>
struct built_in_traits<
    T, std::enable_if_t<!std::is_class_v<T> && !std::is_union_v<T> && !std::is_enum_v<T> &&
                        !std::is_integral_v<T> && !std::is_array_v<T> && sizeof(T) == 2>> {
  using type = std::conditional_t<holds_257<T>, f16, bf16>;
};

}  // namespace detail

/// Registers a host's own half type:
///   template <> struct softnorm::element_traits<my_half> { using type = softnorm::f16; };
/// `_Float16`, `__fp16`, `__bf16`, `std::float16_t` and `std::bfloat16_t` need no such line.
template <class T>
struct element_traits {
  using type = typename detail::built_in_traits<T>::type;
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_PUBLIC

/// Presents raw storage as one of the halves or 8-bit floats. Kernels only ever copy its bytes.
template <class Element, class Storage>
auto* as(Storage* storage) {
  static_assert(std::is_same_v<Element, f16> || std::is_same_v<Element, bf16> ||
                    std::is_same_v<Element, f8_e4m3> || std::is_same_v<Element, f8_e5m2>,
                "softnorm::as gives f16, bf16, f8_e4m3 or f8_e5m2");
  static_assert(sizeof(Storage) == sizeof(Element),
                "softnorm::as takes a pointer to storage of that size");
  return reinterpret_cast<std::conditional_t<std::is_const_v<Storage>, const Element, Element>*>(
      storage);
}

SOFTNORM_END
