// The OpenMP and oneTBB executors run every task, and give the bits of a call without one.
#include <atomic>
#include <softnorm/softnorm.hpp>
#include <vector>

#ifdef WITH_OPENMP
#include <softnorm/executors/openmp.hpp>
#else
#include <softnorm/executors/tbb.hpp>
#endif

namespace sn = softnorm;

namespace {

bool works(const sn::executor& threads) {
  std::vector<float> x(300000);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i * i % 1009) / 100;
  sn::score_options o;
  o.executor = threads;
  bool same = threads.workers() == 3;
  for (const long rows : {1, 300}) {
    std::vector<float> serial(x.size());
    std::vector<float> shared(x.size());
    sn::softmax(sn::rows(x.data(), rows, 300000 / rows),
                sn::rows(serial.data(), rows, 300000 / rows));
    sn::softmax(sn::rows(x.data(), rows, 300000 / rows),
                sn::rows(shared.data(), rows, 300000 / rows), o);
    same &= serial == shared;
  }
  return same;
}

#ifndef WITH_OPENMP
// The library would make up for skipped tasks, but on one thread, so this asks the executor itself.
bool outlasts_cancellation(const sn::executor& threads) {
  std::atomic<int> done{0};
  const auto count = [](const void* counter, std::int64_t /*number*/) {
    ++*static_cast<std::atomic<int>*>(const_cast<void*>(counter));
  };
  bool right = false;
  tbb::task_group group;
  group.run_and_wait([&] {
    group.cancel();
    threads(100, sn::task(count, &done));
    right = works(threads);
  });
  return right && done == 100;
}
#endif

}  // namespace

int main() {
#ifdef WITH_OPENMP
  return works(sn::openmp_executor(3)) ? 0 : 1;
#else
  tbb::task_arena arena(3);
  const auto passes = [](const sn::executor& threads) {
    return works(threads) && outlasts_cancellation(threads);
  };
  const auto from_within = [&] {
    return passes(sn::tbb_executor()) && passes(sn::tbb_executor(arena));
  };
  return passes(sn::tbb_executor(arena)) && arena.execute(from_within) ? 0 : 1;
#endif
}
