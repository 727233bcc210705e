// Chooses the dispatch library's backend. Compile it for the oldest CPU that the program supports.
#ifndef SOFTNORM_DISPATCH
#define SOFTNORM_DISPATCH
#endif

#include <atomic>
#include <softnorm/dispatch/part.hpp>
#include <softnorm/simd/probe.hpp>

SOFTNORM_BEGIN_DETAIL

struct choice {
  int backend = -1;       // which it stays if this CPU can run none of those built
  char unknown[64] = "";  // what SOFTNORM_BACKEND held, if it named no backend

  // The best that was built and is not above the one wanted, or else the oldest that was built.
  choice() {
    const int wanted = read_wanted();
    for (int number = 0, best = best_backend(); number <= best; ++number) {
      if (is_built(number) && (backend < 0 || number <= wanted)) backend = number;
    }
  }

  int read_wanted() {
    const char* name = std::getenv("SOFTNORM_BACKEND");  // NOLINT(concurrency-mt-unsafe): once
    if (name == nullptr || *name == 0) return backend_count;
    for (int number = 0; number < backend_count; ++number) {
      if (std::strcmp(name, backend_names[number]) == 0) return number;
    }
    std::snprintf(unknown, sizeof unknown, "%s", name);
    return backend_count;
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
  if (chosen.backend < 0) {
    fail("backend", "this CPU's best is %s, but SOFTNORM_BACKENDS built only newer ones",
         backend_names[best_backend()]);
  }
  known_backend.store(chosen.backend, std::memory_order_relaxed);
  return chosen.backend;
}

SOFTNORM_END

namespace softnorm::detail {

int active_backend() {
  const int known = known_backend.load(std::memory_order_relaxed);
  return known >= 0 ? known : choose_backend();
}

const char* active_backend_name() { return backend_names[active_backend()]; }

void raise_from_library(const char* message) { raise_error(message); }

}  // namespace softnorm::detail
