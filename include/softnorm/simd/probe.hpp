// Asks the CPU and the operating system which backends can run.
#pragma once

#include <softnorm/core/bind.hpp>

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#elif defined(_M_X64)
#include <intrin.h>
#endif

SOFTNORM_BEGIN_DETAIL

// The registers that tell.
struct x86_features {
  std::uint32_t leaf1_ecx = 0;
  std::uint32_t leaf7_ebx = 0;
  std::uint64_t saved_state = 0;  // XCR0: what the operating system keeps across a context switch
};

// 0 for SSE2, 1 for AVX2 and 2 for AVX-512. Each needs all that its compiler flags imply.
inline int best_x86_backend(const x86_features& cpu) {
  // SSE3, SSSE3, FMA, SSE4.1, SSE4.2, POPCNT, XSAVE, OSXSAVE, AVX and F16C
  constexpr std::uint32_t leaf1 = 1U | 1U << 9U | 1U << 12U | 3U << 19U | 1U << 23U | 15U << 26U;
  constexpr std::uint32_t avx2 = 1U << 5U;
  constexpr std::uint32_t avx512 = 3U << 16U | 1U << 28U | 3U << 30U;  // F, DQ, CD, BW and VL
  const auto has = [](std::uint64_t found, std::uint64_t wanted) {
    return (found & wanted) == wanted;
  };
  if (!has(cpu.leaf1_ecx, leaf1) || !has(cpu.leaf7_ebx, avx2) || !has(cpu.saved_state, 0x6U))
    return 0;
  return has(cpu.leaf7_ebx, avx512) && has(cpu.saved_state, 0xE0U) ? 2 : 1;
}

#if defined(__aarch64__) || defined(_M_ARM64)

inline constexpr const char* backend_names[] = {"neon"};

inline int best_backend() { return 0; }

#else

inline constexpr const char* backend_names[] = {"sse2", "avx2", "avx512"};

inline int best_backend() {
  constexpr std::uint32_t has_xgetbv = 1U << 27U;
  x86_features cpu;
#ifdef _MSC_VER
  int registers[4];
  __cpuid(registers, 0);
  if (registers[0] < 7) return 0;
  __cpuid(registers, 1);
  cpu.leaf1_ecx = static_cast<std::uint32_t>(registers[2]);
  __cpuidex(registers, 7, 0);
  cpu.leaf7_ebx = static_cast<std::uint32_t>(registers[1]);
  if ((cpu.leaf1_ecx & has_xgetbv) != 0) cpu.saved_state = _xgetbv(0);
#else
  std::uint32_t a = 0;
  std::uint32_t other = 0;
  std::uint32_t d = 0;
  if (__get_cpuid(1, &a, &other, &cpu.leaf1_ecx, &d) == 0 ||
      __get_cpuid_count(7, 0, &a, &cpu.leaf7_ebx, &other, &d) == 0) {
    return 0;
  }
  if ((cpu.leaf1_ecx & has_xgetbv) != 0) {
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    cpu.saved_state = a;
  }
#endif
  return best_x86_backend(cpu);
}

#endif

SOFTNORM_END
