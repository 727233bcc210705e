// Prints what dispatch adds to a call, in nanoseconds, and the speed of two threads against one.
// The file is compiled twice: with the dispatch target, and header-only as `call_inline`.
#include <softnorm/softnorm.hpp>

namespace sn = softnorm;

void call_inline(float* x, long count);

#ifndef SOFTNORM_DISPATCH

void call_inline(float* x, long count) { sn::rms_norm(sn::row(x, count), sn::row(x, count), 1e-5); }

#else

#include <algorithm>
#include <chrono>
#include <softnorm/executors/openmp.hpp>
#include <vector>

namespace {

SOFTNORM_NOINLINE void call_dispatched(float* x, long count) {
  sn::rms_norm(sn::row(x, count), sn::row(x, count), 1e-5);
}

template <class Work>
double nanoseconds(int calls, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
             .count() /
         calls;
}

template <class Paired>
double median_of(const Paired& paired) {
  std::vector<double> values(101);
  std::generate(values.begin(), values.end(), paired);
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

}  // namespace

int main() {
  std::vector<float> x(256UL * 4096, 1);
  const double added = median_of([&] {
    return nanoseconds(10000, [&] { call_dispatched(x.data(), 16); }) -
           nanoseconds(10000, [&] { call_inline(x.data(), 16); });
  });

  const auto batch = sn::rows(x.data(), 256, 4096);
  sn::rng r(1);
  sn::score_options two;
  two.executor = sn::openmp_executor(2);
  const double gain = median_of([&] {
    return nanoseconds(2, [&] { sn::gumbel_softmax(batch, batch, 1, r); }) /
           nanoseconds(2, [&] { sn::gumbel_softmax(batch, batch, 1, r, two); });
  });
  std::printf("%f %f\n", added, gain);
}

#endif
