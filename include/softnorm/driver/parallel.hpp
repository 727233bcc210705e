// Shares work among the host's threads, in pieces that never change a result.
#pragma once

#include <softnorm/core/executor.hpp>
#include <softnorm/core/fp_mode.hpp>
#include <softnorm/core/range.hpp>
#include <softnorm/tile/tuning.hpp>

SOFTNORM_BEGIN_DETAIL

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
    const index last = at_most(count_, (number + 1) * each_);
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

// A long row is reduced segment by segment. The cut depends on its length alone, so that the number
// of threads cannot change the order of a sum.
class segments {
 public:
  index count;

  explicit segments(interval all, index most = most_segments, index unit = task_elements)
      : all_(all), length_(round_up(divide_up(at_least<index>(all.size(), 1), most), unit)) {
    count = divide_up(at_least<index>(all.size(), 1), length_);
  }

  interval operator[](index nth) const {
    return {all_.begin + nth * length_, at_most(all_.end, all_.begin + (nth + 1) * length_)};
  }

 private:
  interval all_;
  index length_;
};

using run_of_items = function_ref<void(index first, index last, const executor* split)>;

// The first item of one of `shares` even shares of `count`.
SOFTNORM_INLINE index start_of(index share, index shares, index count) {
  return share * (count / shares) + at_most(share, count % shares);
}

SOFTNORM_NOINLINE inline void share_items(const executor& threads, index count, index cost,
                                          run_of_items work) {
  if (const auto [member, members] = threads.detail_team(); members != 0)
    return work(start_of(member, members, count), start_of(member + 1, members, count), nullptr);
  const auto workers = at_most<index>(threads.workers(), 4096);
  if (count < workers && cost >= 4 * task_elements) return work(0, count, &threads);
  const index tasks =
      at_most(count, clamp(count * cost / task_elements, workers, tasks_per_worker * workers));
  each_task(&threads, tasks, [&](index task) {
    work(start_of(task, tasks, count), start_of(task + 1, tasks, count), nullptr);
  });
}

SOFTNORM_INLINE bool is_worth_sharing(const executor& threads, index elements) {
  return threads.workers() >= 2 && elements >= 2 * task_elements;
}

// Calls work(first, last, split) on runs that cover [0, count) items of `cost` elements each.
// `split` is not null if the items are long and fewer than the workers, so that each should use the
// threads itself. A team member gets one run, which may be empty.
template <class Work>
SOFTNORM_INLINE void parallel_for(const executor& threads, index count, index cost,
                                  const Work& work) {
  is_worth_sharing(threads, count * cost) || is_team_member(threads)
      ? share_items(threads, count, cost, work)
      : work(0, count, nullptr);
}

// The place of row `number`, counting through the groups.
SOFTNORM_INLINE place place_of(index number, index rows) {
  return number < rows || rows == 0 ? place{0, number} : place{number / rows, number % rows};
}

SOFTNORM_END
