// Asks the CPU and the operating system which backends can run.
#pragma once

#include <softnorm/simd/backend.hpp>

#ifndef SOFTNORM_GNU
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

#ifdef SOFTNORM_NEON

inline constexpr const char* backend_names[] = {"neon"};

inline int best_backend() { return 0; }

#else

inline constexpr const char* backend_names[] = {"sse2", "avx2", "avx512"};

struct cpuid_answer {
  std::uint32_t eax, ebx, ecx, edx;
};

// Not from <cpuid.h>, whose macro __cpuid clashes with the function that clang-cl also declares.
inline cpuid_answer ask_cpuid(int leaf) {
  cpuid_answer answer{};
#ifdef SOFTNORM_GNU
  __asm__("cpuid"
          : "=a"(answer.eax), "=b"(answer.ebx), "=c"(answer.ecx), "=d"(answer.edx)
          : "a"(leaf), "c"(0));
#else
  int registers[4];
  __cpuidex(registers, leaf, 0);
  answer = bit_cast<cpuid_answer>(registers);
#endif
  return answer;
}

inline std::uint64_t read_xcr0() {
#ifdef SOFTNORM_GNU
  std::uint32_t low = 0;
  __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
#else
  return _xgetbv(0);
#endif
}

inline int best_backend() {
  constexpr std::uint32_t has_xgetbv = 1U << 27U;
  if (ask_cpuid(0).eax < 7) return 0;
  x86_features cpu{ask_cpuid(1).ecx, ask_cpuid(7).ebx};
  if ((cpu.leaf1_ecx & has_xgetbv) != 0) cpu.saved_state = read_xcr0();
  return best_x86_backend(cpu);
}

#endif

SOFTNORM_END
