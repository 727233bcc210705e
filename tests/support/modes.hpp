// The floating-point modes that a host may be in.
#pragma once

#include <cstdint>

#include "threads.hpp"

namespace test {

// The registers are reached apart from the library's own way, so that a fault there shows.
#ifdef __aarch64__
using control = std::uint64_t;
inline constexpr control usual = 0;
inline constexpr control flushing = 1U << 24U;
// FZ; FZ16, DN and AHP; each direction; every trap.
inline constexpr control unusual[] = {flushing,  0xC1U << 19U, 1U << 22U,
                                      2U << 22U, 3U << 22U,    0x9F00};
inline control get_control() {
  control bits;
  __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
inline void set_control(control bits) { __asm__ volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#else
using control = std::uint32_t;
inline constexpr control usual = 0x1F80;
inline constexpr control flushing = 0x9FC0;
// FTZ and DAZ; each alone; each direction; every trap.
inline constexpr control unusual[] = {flushing, 0x9F80, 0x1FC0, 0x3F80, 0x5F80, 0x7F80, 0};
inline control get_control() { return __builtin_ia32_stmxcsr() & ~0x3FU; }
// The x87 follows. 32-bit x86 returns every float through it, so there it cannot trap on
// subnormals.
inline constexpr control x87_base = sizeof(void*) == 4 ? 0x352 : 0x340;
inline void set_control(control bits) {
  const auto x87 =
      static_cast<std::uint16_t>(x87_base | (bits >> 7U & 0x3FU) | (bits >> 3U & 0xC00U));
  __asm__ volatile("ldmxcsr %0; fnclex; fldcw %1" : : "m"(bits), "m"(x87) : "memory");
}
#endif

// The unusual modes in turn.
inline control next_mode() {
  static std::size_t turn = 0;
  return unusual[turn++ % std::size(unusual)];
}

// Runs a call in `mode`, on any thread, and sets `changed` if the call leaves another.
inline watcher watch_in(control mode, std::atomic<bool>& changed) {
  return [mode, &changed](const std::function<void()>& call) {
    const control outside = get_control();
    set_control(mode);
    const control before = get_control();  // a CPU without traps ignores their bits
    call();
    if (get_control() != before) changed = true;
    set_control(outside);
  };
}

}  // namespace test
