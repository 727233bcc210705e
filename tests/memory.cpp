// What each operator may use of the heap and the stack. The heap is watched through glibc.
#include <pthread.h>

#include "support/suite.hpp"

using namespace test;

#if defined(__GLIBC__) && !defined(SOFTNORM_SANITIZED)
static thread_local int64_t allocations = 0;

// glibc lets a program stand in front of malloc, which operator new also ends in.
extern "C" void* __libc_malloc(std::size_t);  // NOLINT(bugprone-reserved-identifier)
extern "C" void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

namespace {

// Runs `call` on a stack that was painted beforehand, and returns how many bytes it used.
int64_t stack_used_by(const std::function<void()>& call) {
  std::vector<char> stack(std::size_t{1} << 19U, 0x5A);
  struct job {
    const std::function<void()>& call;
    const char* start;
  } work{call, nullptr};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread{};
  pthread_create(
      &thread, &attributes,
      [](void* erased) -> void* {
        static_cast<job*>(erased)->start = static_cast<const char*>(__builtin_frame_address(0));
        static_cast<job*>(erased)->call();
        return nullptr;
      },
      &work);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return work.start -
         &*std::find_if(stack.begin(), stack.end(), [](char byte) { return byte != 0x5A; });
}

}  // namespace

TEST_CASE("no heap, and at most 64 KiB of stack", "[memory]") {
  const int64_t before = allocations;
  const std::string proof(100, 'x');
  REQUIRE(allocations > before);

  expect_of_each([](const spec& op) {
    int64_t allocated = 0;
    int64_t stack = 0;
    const watcher watch = [&](const std::function<void()>& call) {
      stack = std::max(stack, stack_used_by([&] {
                         allocated -= allocations;
                         call();
                         allocated += allocations;
                       }));
    };
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      chooser choose(seed);
      run(op, arbitrary(op, choose, 9000), watch);
    }
    for (const format type : {bf16, f64}) {
      scenario s = plain(op, {1, 2, 17001}, type);
      s.bias = {{1}, {}, type};
      s.keep = {{1}, {}, flag};
      s.x[7] = inf;
      run(op, s, watch);
    }
    // The deepest calls: every option, scores that overflow, and more best ones than fit the stack.
    for (const layout order : {layout::dense, layout::across}) {
      for (const int64_t cols : {201, 501}) {
        chooser choose(1);
        scenario s = plain(op, {1, 20, cols}, f16);
        s.x_layout = s.y_layout = order;
        s.bias = make_operand(values::normal, op.kind == family::channels ? shape{} : s.size, f16,
                              choose);
        s.keep = {{1}, {}, flag};
        s.scales = {1e38};
        s.softcap = order == layout::across ? 1e38 : 0;
        s.range = op.is(no_range) ? span::whole : span::lengths;
        s.range_second = cols;
        run(op, s, watch);
      }
    }
    UNSCOPED_INFO(allocated << " allocations, " << stack << " bytes of stack");
    return allocated == 0 && stack > 0 && stack <= 65536;
  });
}
#endif
