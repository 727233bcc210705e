// Every kernel from L1 to out of cache, beside memcpy, its plain loop and the peers that were
// found. SOFTNORM_BACKEND picks the backend, and ONEDNN_MAX_CPU_ISA caps oneDNN's.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <random>
#include <softnorm/simd/backend.hpp>

#include "problem.hpp"

namespace {

struct shape {
  long rows;
  long cols;
};

constexpr shape shapes[] = {{1, 1024},   {1024, 64},   {32, 4096},
                            {1, 128256}, {8192, 4096}, {1, 1L << 25}};

// Made once, for the largest shape.
bench::problem problem_of(shape size) {
  constexpr std::size_t most = (1UL << 25U) + 64;
  static const auto make = [](float low, float high) {
    std::mt19937 random(1);
    std::normal_distribution<float> normal(0, 3);
    std::vector<float> values(most);
    for (float& value : values) value = std::clamp(normal(random), low, high);
    return values;
  };
  static std::vector<float> x = make(-100, 100);
  static std::vector<float> y = x;
  static std::vector<float> other = x;
  static std::vector<float> weight = make(0.5F, 1.5F);
  const auto aligned = [](std::vector<float>& v) {
    return v.data() + (0 - reinterpret_cast<std::uintptr_t>(v.data())) % 64 / 4;
  };
  return {1,          size.rows,      size.cols,       false,          aligned(x),
          aligned(y), aligned(other), aligned(weight), aligned(weight)};
}

void add(const std::string& implementation, const std::string& kernel, shape size) {
  const std::string name = kernel + "/" + std::to_string(size.rows) + "x" +
                           std::to_string(size.cols) + "/" +
                           (implementation == "softnorm" ? softnorm::backend() : implementation);
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers
  benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
    const bench::problem p = problem_of(size);
    const bench::runner run = bench::prepare(implementation, kernel, p);
    for ([[maybe_unused]] const auto iteration : state) run();
    state.SetItemsProcessed(static_cast<long>(state.iterations()) * p.size());
    state.SetBytesProcessed(static_cast<long>(state.iterations()) * p.size() *
                            8);  // one read and one write
  });
}

}  // namespace

int main(int argc, char** argv) {
  for (const shape size : shapes) add("memcpy", "copy", size);
  for (const std::string& kernel : bench::kernel_names()) {
    for (const char* implementation : {"softnorm", "plain", "oneDNN", "XNNPACK"}) {
      if (!bench::prepare(implementation, kernel, problem_of(shapes[0]))) continue;
      for (const shape size : shapes) add(implementation, kernel, size);
    }
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
