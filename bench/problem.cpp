// Picks an implementation, for the benchmarks here and, through a C interface, for compare.py.
#include "problem.hpp"

#include <chrono>
#include <cstring>
#include <softnorm/simd/backend.hpp>

namespace bench {

runner prepare(const std::string& implementation, const std::string& kernel, const problem& p) {
  if (implementation == "softnorm") return with_softnorm(kernel, p);
  if (p.type == storage::f64 || p.type == storage::u8) return nullptr;
  if (implementation == "plain") return p.is_half() ? nullptr : with_plain_loop(kernel, p);
  if (implementation == "memcpy") {
    return [p] { std::memcpy(p.y, p.x, static_cast<std::size_t>(p.size() * p.element_bytes())); };
  }
#ifdef HAVE_ONEDNN
  if (implementation == "oneDNN") return with_onednn(kernel, p);
#endif
  return nullptr;
}

}  // namespace bench

extern "C" {

bench::runner* bench_prepare(const char* implementation, const char* kernel,
                             const bench::problem* p) {
  bench::runner run = bench::prepare(implementation, kernel, *p);
  return run ? new bench::runner(std::move(run)) : nullptr;
}

// For a peer that Python loads, but must not call in a timed loop.
bench::runner* bench_prepare_call(int (*function)(void*, void*), void* first, void* second) {
  return new bench::runner([=] { function(first, second); });
}

void bench_release(const bench::runner* run) { delete run; }

double bench_seconds(const bench::runner* run, long repeats) {
  const auto start = std::chrono::steady_clock::now();
  for (; repeats > 0; --repeats) (*run)();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

const char* bench_backend() { return softnorm::backend(); }

const char* bench_onednn_version() {
#ifdef HAVE_ONEDNN
  static const std::string version = bench::onednn_version();
  return version.c_str();
#else
  return "absent";
#endif
}
}
