// Lends OpenMP's threads to a call. Compile with -fopenmp.
#pragma once

#ifndef _OPENMP
#error \
    "softnorm/executors/openmp.hpp needs OpenMP: compile with -fopenmp or link OpenMP::OpenMP_CXX"
#endif

#include <omp.h>

#include <softnorm/core/executor.hpp>

SOFTNORM_BEGIN_PUBLIC

inline executor openmp_executor(any_integer threads = omp_get_max_threads()) {
  const int team = static_cast<int>(detail::at_most<std::int64_t>(threads, 4096));
  return {threads, [team](std::int64_t count, task work) {
#pragma omp parallel for schedule(dynamic) num_threads(team)
            for (std::int64_t number = 0; number < count; ++number) work(number);
          }};
}

SOFTNORM_END
