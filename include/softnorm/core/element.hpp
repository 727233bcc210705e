// Element types, named at run time.
#pragma once

#include <softnorm/core/float8.hpp>
#include <softnorm/core/fp_mode.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {

// clang-format off
enum class element : std::uint8_t {
  none, f32, f64, f16, bf16, u8, u16, u32, u64, i8, i16, i32, i64, boolean, f8_e4m3, f8_e5m2, long_double,
  quantized,  // a byte for each value, as the argument's `coding` says
  q8_0,       // the same in blocks that start with their scale: sizes count values, and strides bytes
  bits,       // flags packed in 32-bit words: sizes count flags, and the row stride counts words
  wrapped     // only in a tile, whose rows run past the last group of an array that repeats
};
// clang-format on

}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

template <class Host>
constexpr element classify() {
  using T = typename element_traits<Host>::type;
  static_assert(sizeof(T) == sizeof(Host), "element_traits must name a type of the same size");
  if (std::is_same_v<T, bool>) return element::boolean;
  if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    const int first = static_cast<int>(std::is_signed_v<T> ? element::i8 : element::u8);
    return static_cast<element>(first + (sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T) / 2)));
  }
  if (std::is_same_v<T, float>) return element::f32;
  if (std::is_same_v<T, double>) return element::f64;
  if (std::is_same_v<T, f16>) return element::f16;
  if (std::is_same_v<T, bf16>) return element::bf16;
  if (std::is_same_v<T, f8_e4m3>) return element::f8_e4m3;
  if (std::is_same_v<T, f8_e5m2>) return element::f8_e5m2;
  return std::is_same_v<T, long double> ? element::long_double : element::none;
}

template <class T>
inline constexpr element element_of = classify<std::remove_cv_t<T>>();

SOFTNORM_INLINE constexpr bool has_dtype(element type) {
  return type >= element::f32 && type <= element::f8_e5m2;
}

// True if an element is a number by itself.
SOFTNORM_INLINE constexpr bool is_number(element type) {
  return type >= element::f32 && type <= element::long_double;
}

SOFTNORM_INLINE constexpr bool is_quantized(element type) {
  return type == element::quantized || type == element::q8_0;
}

// True if the bytes of a row are not its elements, evenly spaced.
SOFTNORM_INLINE constexpr bool is_packed(element type) { return type >= element::q8_0; }

SOFTNORM_INLINE constexpr bool is_integer(element type) {
  return type >= element::u8 && type <= element::boolean;
}

SOFTNORM_INLINE index size_of(element type) {
  static constexpr std::uint8_t sizes[] = {
      0, 4, 8, 2, 2, 1, 2, 4, 8, 1, 2, 4, 8, 1, 1, 1, sizeof(0.0L), 1, 1, 4};
  static_assert(sizeof sizes == static_cast<int>(element::bits) + 1);
  SOFTNORM_ASSERT(type <= element::bits);
  return sizes[static_cast<int>(type)];
}

// The switches on an element have no default, so that the compiler points out one that lacks a
// type.
inline const char* name_of(element type) {
  // clang-format off
  switch (type) {
    case element::f32: return "float";
    case element::f64: return "double";
    case element::f16: return "f16";
    case element::bf16: return "bf16";
    case element::u8: return "uint8_t";
    case element::u16: return "uint16_t";
    case element::u32: return "uint32_t";
    case element::u64: return "uint64_t";
    case element::i8: return "int8_t";
    case element::i16: return "int16_t";
    case element::i32: return "int32_t";
    case element::i64: return "int64_t";
    case element::boolean: return "bool";
    case element::f8_e4m3: return "f8_e4m3";
    case element::f8_e5m2: return "f8_e5m2";
    case element::long_double: return "long double";
    case element::quantized: return "a quantized view";
    case element::q8_0: return "a q8_0 view";
    case element::bits: return "packed bits";
    case element::wrapped: case element::none: break;
  }
  // clang-format on
  return "absent";
}

template <class T>
double load_as_double(const void* address) {
  return static_cast<double>(load_unaligned<T>(address));
}

inline double load_number(const void* address, element type) {
  SOFTNORM_ASSERT(is_number(type));
  // clang-format off
  switch (type) {
    case element::f32: return load_as_double<float>(address);
    case element::f64: return load_as_double<double>(address);
    case element::f16: return static_cast<double>(widen_f16(load_unaligned<std::uint16_t>(address)));
    case element::bf16: return static_cast<double>(widen_bf16(load_unaligned<std::uint16_t>(address)));
    case element::boolean:
    case element::u8: return load_as_double<std::uint8_t>(address);
    case element::u16: return load_as_double<std::uint16_t>(address);
    case element::u32: return load_as_double<std::uint32_t>(address);
    case element::u64: return load_as_double<std::uint64_t>(address);
    case element::i8: return load_as_double<std::int8_t>(address);
    case element::i16: return load_as_double<std::int16_t>(address);
    case element::i32: return load_as_double<std::int32_t>(address);
    case element::i64: return load_as_double<std::int64_t>(address);
    case element::f8_e4m3: return static_cast<double>(widen_float8(load_unaligned<std::uint8_t>(address), e4m3));
    case element::f8_e5m2: return static_cast<double>(widen_float8(load_unaligned<std::uint8_t>(address), e5m2));
    case element::long_double: return cast_in_usual_mode<double>(load_unaligned<long double>(address));
    case element::quantized: case element::q8_0: case element::bits: case element::wrapped:
    case element::none: break;
  }
  // clang-format on
  return 0;
}

// By way of a signed integer, so that -1 wraps.
template <class T>
void store_index(void* address, double value) {
  SOFTNORM_ASSERT(value >= -1 && value < 0x1p63);
  store_unaligned(address, static_cast<T>(static_cast<index>(value)));
}

// Stores to any type that an output may have: a real or an index.
inline void store_number(void* address, element type, double value) {
  SOFTNORM_ASSERT(type >= element::f32 && type <= element::i64);
  // clang-format off
  switch (type) {
    case element::f32: return store_unaligned(address, static_cast<float>(value));
    case element::f64: return store_unaligned(address, value);
    case element::f16: return store_unaligned(address, narrow_f16(static_cast<float>(value)));
    case element::bf16: return store_unaligned(address, narrow_bf16(static_cast<float>(value)));
    case element::u8: case element::i8: return store_index<std::uint8_t>(address, value);
    case element::u16: case element::i16: return store_index<std::uint16_t>(address, value);
    case element::u32: case element::i32: return store_index<std::uint32_t>(address, value);
    case element::u64: case element::i64: return store_index<std::uint64_t>(address, value);
    case element::boolean: case element::f8_e4m3: case element::f8_e5m2: case element::long_double:
    case element::quantized: case element::q8_0: case element::bits: case element::wrapped:
    case element::none: break;
  }
  // clang-format on
}

SOFTNORM_END
