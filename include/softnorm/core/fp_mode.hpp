// The thread's floating-point mode: rounding, flushing of subnormals, and traps. The kernels are
// written for the usual one, in which a program starts.
#pragma once

#include <softnorm/core/config.hpp>

SOFTNORM_BEGIN_DETAIL

#if !defined(__GNUC__) && !defined(__clang__)

using fp_mode = unsigned;
inline constexpr fp_mode mode_bits = _MCW_EM | _MCW_RC | _MCW_DN;
inline constexpr fp_mode usual_mode = _MCW_EM | _RC_NEAR | _DN_SAVE;

SOFTNORM_INLINE fp_mode read_mode() { return _control87(0, 0); }
SOFTNORM_INLINE void write_mode(fp_mode mode) { _control87(mode, mode_bits); }

#elif defined(__aarch64__)

// FPCR, any bit of which departs from IEEE 754.
using fp_mode = std::uint64_t;
inline constexpr fp_mode mode_bits = ~fp_mode{0};
inline constexpr fp_mode usual_mode = 0;

SOFTNORM_INLINE fp_mode read_mode() {
  fp_mode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

SOFTNORM_INLINE void write_mode(fp_mode mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#elif defined(__i386__) || defined(__MINGW32__)

// MXCSR, and above it the control word of the x87, on which the C library computes here.
using fp_mode = std::uint32_t;
inline constexpr fp_mode mode_bits = 0x0F7FFFC0;
inline constexpr fp_mode usual_mode = 0x037F1F80;

SOFTNORM_INLINE fp_mode read_mode() {
  fp_mode mode;
  std::uint16_t x87;
  __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mode), "=m"(x87));
  return mode | fp_mode{x87} << 16U;
}

// The x87 would trap on an exception that is pending when it is unmasked.
SOFTNORM_INLINE void write_mode(fp_mode mode) {
  const fp_mode sse = mode & 0xFFFFU;
  const auto x87 = static_cast<std::uint16_t>(mode >> 16U);
  __asm__ volatile("ldmxcsr %0\n\tfnclex\n\tfldcw %1" : : "m"(sse), "m"(x87) : "memory");
}

#else

// MXCSR, whose low six bits only record what has happened.
using fp_mode = std::uint32_t;
inline constexpr fp_mode mode_bits = 0xFFC0;
inline constexpr fp_mode usual_mode = 0x1F80;

SOFTNORM_INLINE fp_mode read_mode() {
  fp_mode mode;
  __asm__ volatile("stmxcsr %0" : "=m"(mode));
  return mode;
}

SOFTNORM_INLINE void write_mode(fp_mode mode) {
  __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
}

#endif

SOFTNORM_INLINE bool in_usual_mode() { return (read_mode() & mode_bits) == usual_mode; }

// Sets a mode for its lifetime. Compilers move arithmetic across the switch, so the work must be
// behind a call that is not inlined, or between volatile accesses.
class mode_scope {
 public:
  SOFTNORM_INLINE explicit mode_scope(fp_mode wanted) : found_(read_mode()) { write_mode(wanted); }
  SOFTNORM_INLINE ~mode_scope() { write_mode(found_); }
  mode_scope(const mode_scope&) = delete;
  mode_scope& operator=(const mode_scope&) = delete;

  SOFTNORM_INLINE fp_mode found() const { return found_; }

 private:
  fp_mode found_;
};

template <class To, class From>
SOFTNORM_INLINE To cast_here(From value) {
  const volatile From from = value;
  const volatile To to = static_cast<To>(from);
  return to;
}

// A cast that gives the usual mode's result in any mode.
template <class To, class From>
SOFTNORM_NOINLINE To cast_in_usual_mode(From value) {
  if constexpr (sizeof(From) > sizeof(double)) {
    // On x86 this is the x87's work, and it has a mode of its own.
    const mode_scope scope(usual_mode);
    std::fenv_t host;
    std::feholdexcept(&host);
    std::fesetround(FE_TONEAREST);
    const To result = cast_here<To>(value);
    std::fesetenv(&host);
    return result;
  } else {
    if (in_usual_mode()) return cast_here<To>(value);
    const mode_scope scope(usual_mode);
    return cast_here<To>(value);
  }
}

// The same for code in the host's file, where most values need not ask for the mode.
template <class To, class From>
SOFTNORM_INLINE constexpr To cast_in_any_mode(From value) {
  constexpr bool widens = std::is_same_v<To, double>;
  if constexpr (std::is_same_v<To, From> ||
                (widens && std::is_integral_v<From> && sizeof(From) < 8)) {
    return static_cast<To>(value);
  } else {
    if (__builtin_is_constant_evaluated()) return static_cast<To>(value);
    if constexpr (widens && std::is_same_v<From, float>) {
      std::uint32_t bits = 0;
      std::memcpy(&bits, &value, sizeof bits);
      if ((bits << 1U) - 1 >= 0xFFFFFFU) return static_cast<To>(value);  // not subnormal
    } else if constexpr (widens && std::is_integral_v<From> && sizeof(From) == 8) {
      const auto narrow = static_cast<std::int32_t>(value & 0x7FFFFFFF);
      if (static_cast<From>(narrow) == value) return narrow;
    }
    return cast_in_usual_mode<To>(value);
  }
}

SOFTNORM_END
