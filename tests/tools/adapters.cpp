// The OpenMP and oneTBB executors run every task, and give the bits of a call without one.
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

}  // namespace

int main() {
#ifdef WITH_OPENMP
  return works(sn::openmp_executor(3)) ? 0 : 1;
#else
  tbb::task_arena arena(3);
  return works(sn::tbb_executor(arena)) && arena.execute([] { return works(sn::tbb_executor()); })
             ? 0
             : 1;
#endif
}
