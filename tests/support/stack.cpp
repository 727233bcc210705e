#include "stack.hpp"

#ifdef WATCHES_MEMORY

#include <pthread.h>

#include <algorithm>
#include <exception>
#include <vector>

static thread_local std::int64_t mallocs = 0;

// glibc lets a program stand in front of malloc, which operator new also ends in.
extern "C" void* __libc_malloc(std::size_t);  // NOLINT(bugprone-reserved-identifier)
extern "C" void* malloc(std::size_t size) noexcept {
  ++mallocs;
  return __libc_malloc(size);
}

namespace {

struct job {
  const std::function<void()>& call;
  const char* start = nullptr;
  std::int64_t allocations = 0;
  std::exception_ptr thrown{};
};

void* run_job(void* erased) {
  job& work = *static_cast<job*>(erased);
  work.start = static_cast<const char*>(__builtin_frame_address(0));
  const std::int64_t before = mallocs;
  try {
    work.call();
  } catch (...) {
    work.thrown = std::current_exception();
  }
  work.allocations = mallocs - before;
  return nullptr;
}

}  // namespace

// The stack is painted beforehand, and the call wears the paint off.
void test::footprint::watch(const std::function<void()>& call) {
  std::vector<char> painted(std::size_t{1} << 18U, 0x5A);
  job work{call};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, painted.data(), painted.size());
  pthread_t thread{};
  pthread_create(&thread, &attributes, run_job, &work);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  if (work.thrown) std::rethrow_exception(work.thrown);
  const auto deepest =
      std::find_if(painted.begin(), painted.end(), [](char byte) { return byte != 0x5A; });
  stack = std::max<std::int64_t>(stack, work.start - &*deepest);
  allocations += work.allocations;
}

#else

void test::footprint::watch(const std::function<void()>& call) { call(); }

#endif
