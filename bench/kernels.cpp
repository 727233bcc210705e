// Every case of cases.hpp, beside memcpy, its plain loop and the peers that were found.
// SOFTNORM_BACKEND picks the backend, and ONEDNN_MAX_CPU_ISA caps oneDNN's. OMP_NUM_THREADS=1 holds
// oneDNN to one thread.
#include <benchmark/benchmark.h>

#include <set>
#include <softnorm/simd/backend.hpp>

#include "cases.hpp"

namespace {

void add(const std::string& implementation, const bench::timed_case& wanted) {
  const std::string name =
      wanted.name() + "/" + (implementation == "softnorm" ? softnorm::backend() : implementation);
  static std::set<std::string> added;
  if (!added.insert(name).second) return;
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers
  benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
    const bench::problem p = bench::problem_for(wanted);
    const bench::runner run = bench::prepare(implementation, wanted.kernel, p);
    for ([[maybe_unused]] const auto iteration : state) run();
    const long elements = static_cast<long>(state.iterations()) * p.size();
    state.SetItemsProcessed(elements);
    state.SetBytesProcessed(elements * 2 * p.element_bytes());  // one read and one write
  });
}

void add_with_peers(const bench::timed_case& wanted) {
  const bench::problem small = bench::problem_for({wanted.kernel, 1, 64, 64, wanted.type});
  for (const char* implementation : {"softnorm", "plain", "oneDNN"}) {
    if (bench::prepare(implementation, wanted.kernel, small)) add(implementation, wanted);
  }
}

}  // namespace

int main(int argc, char** argv) {
  for (const bench::timed_case& each : bench::shape_cases())
    add("memcpy", {"copy", each.groups, each.rows, each.cols});
  for (const auto& cases : {bench::engine_cases(), bench::shape_cases(), bench::length_cases()}) {
    for (const bench::timed_case& each : cases) add_with_peers(each);
  }
  for (const bench::neighbours& each : bench::neighbour_cases()) {
    add("softnorm", each.hard);
    add("softnorm", each.ordinary);
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
