// Chooses the dispatch library's backend. Compile it for the oldest CPU that the program supports.
#ifndef SOFTNORM_DISPATCH
#define SOFTNORM_DISPATCH
#endif

#include <atomic>
#include <softnorm/simd/probe.hpp>

namespace softnorm::detail {
namespace {

struct choice {
  int backend = best_backend();
  char unknown[64] = "";  // what SOFTNORM_BACKEND held, if it named no backend

  choice() {
    const char* wanted = std::getenv("SOFTNORM_BACKEND");  // NOLINT(concurrency-mt-unsafe): once
    if (wanted == nullptr || *wanted == 0) return;
    for (int number = 0; number < backend_count; ++number) {
      if (std::strcmp(wanted, backend_names[number]) != 0) continue;
      backend = lesser(backend, number);
      return;
    }
    std::snprintf(unknown, sizeof unknown, "%s", wanted);
  }
};

// -1 until the first call has chosen.
std::atomic<int> known_backend{-1};

SOFTNORM_COLD int choose_backend() {
  static const choice chosen;
  if (chosen.unknown[0] != 0) {
    fail("backend", "SOFTNORM_BACKEND is \"%s\", but must be %s", chosen.unknown,
         backend_count == 1 ? "neon" : "avx512, avx2 or sse2");
  }
  known_backend.store(chosen.backend, std::memory_order_relaxed);
  return chosen.backend;
}

}  // namespace

int active_backend() {
  const int known = known_backend.load(std::memory_order_relaxed);
  return known >= 0 ? known : choose_backend();
}

const char* active_backend_name() { return backend_names[active_backend()]; }

void raise_from_library(const char* message) { raise_error(message); }

}  // namespace softnorm::detail
