// Lends oneTBB's threads to a call.
#pragma once

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <softnorm/core/executor.hpp>

SOFTNORM_BEGIN_DETAIL

// In a context of its own, so that the loop is not cancelled along with the caller's task group.
inline void tbb_loop(std::int64_t count, task work) {
  tbb::task_group_context context(tbb::task_group_context::isolated);
  tbb::parallel_for(std::int64_t{0}, count, work, context);
}

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The threads of whichever arena makes the call.
inline executor tbb_executor() {
  return {tbb::this_task_arena::max_concurrency(),
          [](std::int64_t count, task work) { detail::tbb_loop(count, work); }};
}

/// The threads of `arena`, which must outlive the executor.
inline executor tbb_executor(tbb::task_arena& arena) {
  return {arena.max_concurrency(), [&arena](std::int64_t count, task work) {
            arena.execute([&] { detail::tbb_loop(count, work); });
          }};
}

SOFTNORM_END
