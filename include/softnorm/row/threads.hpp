// Shares work among the host's threads, in pieces that never change a result.
#pragma once

#include <softnorm/core/executor.hpp>
#include <softnorm/core/fp_mode.hpp>
#include <softnorm/core/tensor.hpp>

SOFTNORM_BEGIN_DETAIL

// A task of fewer elements costs more to hand over than to do.
inline constexpr index task_elements = 16384;

// The work that an executor is handed, and a record of what it has done.
class task_list {
 public:
  task_list(index count, function_ref<void(index)> work)
      : work_(work),
        count_(count),
        each_(divide_up(count, most_tasks)),
        size_(divide_up(count, each_)) {
    std::memset(done_, 0, static_cast<std::size_t>(size()));
  }

  index size() const { return size_; }

  // On any thread, in any floating-point mode.
  static void run(const void* erased, index number) {
    const auto& list = *static_cast<const task_list*>(erased);
    if (in_usual_mode()) return list.run_once(number);
    const mode_scope scope(usual_mode);
    list.run_once(number);
  }

  SOFTNORM_NOINLINE void run_once(index number) const {
    if (number < 0 || number >= size() || done_[number]) return;
    const index last = lesser(count_, (number + 1) * each_);
    for (index item = number * each_; item < last; ++item) work_(item);
    done_[number] = true;
  }

 private:
  static constexpr index most_tasks = 1024;

  function_ref<void(index)> work_;
  index count_;
  index each_;
  index size_;
  mutable bool done_[most_tasks];
};

SOFTNORM_NOINLINE inline void hand_over(const executor& threads, index count,
                                        function_ref<void(index)> work) {
  const task_list tasks(count, work);
  threads(tasks.size(), task(&task_list::run, &tasks));
  // A pool may set up this thread as it does its workers, and a cancelled one skips tasks.
  if (!in_usual_mode()) write_mode(usual_mode);
  for (index number = 0; number < tasks.size(); ++number) tasks.run_once(number);
}

// Calls work(i) for each i in [0, count), on this thread if `threads` is null.
inline void each_task(const executor* threads, index count, function_ref<void(index)> work) {
  if (threads != nullptr && count >= 2) return hand_over(*threads, count, work);
  for (index number = 0; number < count; ++number) work(number);
}

// A long row is reduced segment by segment. The cut depends on its length alone, so that the
// number of threads cannot change the order of a sum.
inline constexpr index most_segments = 32;

inline index segment_length(index size) {
  return round_up(divide_up(size, most_segments), task_elements);
}

// Calls part(begin, end) for each segment, and combines the results in order with `merge`.
template <class Result>
Result reduce_segments(index size, const executor* threads, function_ref<Result(index, index)> part,
                       Result (*merge)(const Result&, const Result&)) {
  const index length = segment_length(size);
  const index count = divide_up(size, length);
  Result results[most_segments] = {};
  each_task(threads, count, [&](index segment) {
    results[segment] = part(segment * length, lesser(size, (segment + 1) * length));
  });
  for (index segment = 1; segment < count; ++segment)
    results[0] = merge(results[0], results[segment]);
  return results[0];
}

// Calls work(first, last, split) on runs that cover [0, count) items of `cost` elements each.
// `split` is not null when the items are few and long, and each should use the threads itself.
template <class Work>
void share_out(const executor& threads, index count, index cost, const Work& work) {
  const auto workers = lesser<index>(threads.workers(), 4096);
  if (workers < 2 || count * cost < 2 * task_elements) return work(0, count, nullptr);
  if (count < 4 * workers && count % workers != 0 && cost >= 4 * task_elements) {
    return work(0, count, &threads);
  }
  // Several tasks for each worker even out their speeds.
  const index each = divide_up(count, lesser(8 * workers, count * cost / task_elements));
  each_task(&threads, divide_up(count, each), [&](index number) {
    work(number * each, lesser(count, (number + 1) * each), nullptr);
  });
}

// The place of row `number`, counting through the groups.
inline place place_of(index number, index rows) {
  return number < rows || rows == 0 ? place{0, number} : place{number / rows, number % rows};
}

SOFTNORM_INLINE place next_place(place at, index rows) {
  return at.row + 1 < rows ? place{at.group, at.row + 1} : place{at.group + 1, 0};
}

// Calls work(first, count) for runs of at most `height` of the rows [first, last), each within a
// group.
template <class Work>
SOFTNORM_INLINE void each_run_of_rows(index first, index last, index rows, index height,
                                      const Work& work) {
  for (place at = place_of(first, rows); first < last;) {
    const index count = lesser(height, lesser(last - first, rows - at.row));
    work(at, count);
    first += count;
    at = next_place({at.group, at.row + count - 1}, rows);
  }
}

SOFTNORM_END
