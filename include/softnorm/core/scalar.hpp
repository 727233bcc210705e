// Scalar helpers. They stand in for std::min and its like, whose inline copies the linker would
// share between files built for different CPUs.
#pragma once

#include <softnorm/core/config.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
inline constexpr bool is_float = std::is_same_v<T, float>;

// A -ffast-math host of the dispatch target only copies these; the library computes with them.
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wnan-infinity-disabled"
#endif
template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();
#ifdef __clang__
#pragma clang diagnostic pop
#endif

template <class T>
inline constexpr T largest = (std::numeric_limits<T>::max)();
template <class T>
inline constexpr T smallest_normal = (std::numeric_limits<T>::min)();
template <class T>
inline constexpr T epsilon = std::numeric_limits<T>::epsilon();

template <class T>
using bits_of = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T>
SOFTNORM_INLINE T load_unaligned(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);  // NOLINT(bugprone-sizeof-expression): any T
  return value;
}

template <class T>
SOFTNORM_INLINE void store_unaligned(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

template <class To, class From>
SOFTNORM_INLINE To bit_cast(const From& value) {
  static_assert(sizeof(To) == sizeof(From));
  return load_unaligned<To>(&value);
}

// MinGW's library rounds the product, and lets it overflow. A type of 113 bits holds it exactly.
SOFTNORM_INLINE double scalar_fma(double a, double b, double c) {
#if defined(__MINGW32__) && defined(__SIZEOF_FLOAT128__) && \
    !(defined(__FMA__) && defined(__OPTIMIZE__))
  return static_cast<double>(__extension__ static_cast<__float128>(a) * b + c);
#else
  return std::fma(a, b, c);
#endif
}

template <class T>
SOFTNORM_INLINE constexpr T at_most(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SOFTNORM_INLINE constexpr T at_least(T a, T b) {
  return a < b ? b : a;
}

template <class T>
SOFTNORM_INLINE constexpr T clamp(T value, T low, T high) {
  SOFTNORM_ASSERT(!(high < low));
  return at_most(at_least(value, low), high);
}

template <class T>
SOFTNORM_INLINE constexpr T magnitude(T value) {
  return value < 0 ? -value : value;
}

template <class T>
SOFTNORM_INLINE constexpr bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

template <class T>
SOFTNORM_INLINE constexpr bool is_finite(T value) {
  return value >= -largest<T> && value <= largest<T>;
}

SOFTNORM_INLINE constexpr index divide_up(index count, index unit) {
  SOFTNORM_ASSERT(count >= 0 && unit > 0);
  return (count + unit - 1) / unit;
}

SOFTNORM_INLINE constexpr index round_up(index count, index unit) {
  return divide_up(count, unit) * unit;
}

// Numbers the values of T in order, with neighbours one apart and both zeros at 0.
template <class T>
index ordinal(T value) {
  const auto size = static_cast<index>(bit_cast<bits_of<T>>(value) << 1U >> 1U);
  return value < 0 ? -size : size;
}

template <class T>
T from_ordinal(index number) {
  SOFTNORM_ASSERT(magnitude(number) <= ordinal(infinity<T>));
  const T size = bit_cast<T>(static_cast<bits_of<T>>(magnitude(number)));
  return number < 0 ? -size : size;
}

template <class T>
T next_below(T value) {
  return value == -infinity<T> ? value : from_ordinal<T>(ordinal(value) - 1);
}

template <class First, class Second = First>
struct pair {
  First first;
  Second second;
};

template <class First, class Second>
SOFTNORM_INLINE pair<First, Second> pair_of(const First& first, const Second& second) {
  return {first, second};
}

// A borrowed callable. It lets a driver be compiled once, whatever the operator.
template <class Signature>
class function_ref;

template <class Result, class... Arguments>
class function_ref<Result(Arguments...)> {
 public:
  template <class Function, require<!std::is_same_v<Function, function_ref>> = 0>
  function_ref(const Function& function)
      : function_(&function), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Function*>(erased))(arguments...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(function_, arguments...); }

 private:
  const void* function_;
  Result (*call_)(const void*, Arguments...);
};

SOFTNORM_END
