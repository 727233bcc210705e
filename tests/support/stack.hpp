// What calls use of the heap and the stack. The heap is watched through glibc.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#if defined(__GLIBC__) && !defined(SOFTNORM_SANITIZED)
#define WATCHES_MEMORY 1
#endif

namespace test {

struct footprint {
  std::int64_t allocations = 0;
  std::int64_t stack = 0;  // the most bytes that a call used

  // Runs the call, on a thread of its own where memory can be watched.
  void watch(const std::function<void()>& call);

  bool is_allowed() const { return allocations == 0 && stack <= 65536; }
  std::string describe() const {
    return std::to_string(allocations) + " allocations, " + std::to_string(stack) +
           " bytes of stack";
  }
};

}  // namespace test
