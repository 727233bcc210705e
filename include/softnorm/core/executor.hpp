// Lends the host's threads to a call. The library starts none of its own.
#pragma once

#include <softnorm/core/view.hpp>

SOFTNORM_BEGIN_SHARED

/// A piece of a kernel's work. It is cheap to copy, and calling it never throws.
class task {
 public:
  using function = void (*)(const void* context, std::int64_t number);

  template <class = detail::own_copy>
  SOFTNORM_METHOD task(function work, const void* context) : work_(work), context_(context) {}
  template <class = detail::own_copy>
  SOFTNORM_METHOD void operator()(std::int64_t number) const {
    work_(context_, number);
  }

 private:
  function work_;
  const void* context_;
};

namespace detail {
struct team_place {
  std::int32_t member;
  std::int32_t members;
};
}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

template <class Run>
void run_stored(const void* stored, index count, task work) {
  // A copy, because `run` may be mutable while threads share the options that hold it.
  Run run = *static_cast<const Run*>(stored);
  run(count, work);
}

SOFTNORM_END

SOFTNORM_BEGIN_SHARED

/// `run(count, task)` must call `task(i)` once for each i in [0, count), in any order and on any
/// threads, and return when all are done. Tasks that it skips, as a cancelled pool may, then run on
/// the calling thread. The default executor keeps to the calling thread.
class executor {
 public:
  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr executor() {}  // NOLINT(modernize-use-equals-default)

  template <class Run, class = detail::own_copy>
  SOFTNORM_METHOD executor(any_integer workers, Run run)
      : workers_(workers), call_(&detail::run_stored<Run>) {
    static_assert(std::is_trivially_copyable_v<Run> && sizeof(Run) <= sizeof stored_ &&
                      alignof(Run) <= alignof(double),
                  "an executor's run must be trivially copyable and at most 32 bytes: capture a "
                  "pointer or reference to the pool");
    if (workers_ < 1) {
      detail::fail("executor", "workers must be at least 1, but is %lld",
                   detail::printable(workers_));
    }
    std::memcpy(stored_, static_cast<const void*>(&run), sizeof run);
  }

  // Not part of the interface: the executor of `team_member`, and its place in the team. Any other
  // executor has a team of 0.
  template <class = detail::own_copy>
  static SOFTNORM_METHOD executor detail_member(detail::team_place place) {
    executor member;
    member.team_ = place;
    return member;
  }
  template <class = detail::own_copy>
  SOFTNORM_METHOD detail::team_place detail_team() const {
    return team_;
  }

  template <class = detail::own_copy>
  SOFTNORM_METHOD std::int64_t workers() const {
    return call_ != nullptr ? workers_ : 1;
  }

  template <class = detail::own_copy>
  SOFTNORM_METHOD void operator()(std::int64_t count, task work) const {
    if (call_ != nullptr) return call_(stored_, count, work);
    for (std::int64_t number = 0; number < count; ++number) work(number);
  }

 private:
  std::int64_t workers_ = 0;
  void (*call_)(const void*, std::int64_t, task) = nullptr;
  alignas(double) unsigned char stored_[32] = {};
  detail::team_place team_{0, 0};
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

SOFTNORM_INLINE bool is_team_member(const executor& threads) {
  return threads.detail_team().members != 0;
}

// `reason` completes "this call ...".
SOFTNORM_INLINE void refuse_team(const char* kernel, const executor& threads, const char* reason) {
  if (is_team_member(threads))
    fail(kernel, "the executor is a team_member, but this call %s", reason);
}

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// For `nth` workers that are already running. Each makes the same call with its own `ith`, from 0,
/// and does its share of the rows. The host then waits for all of them.
inline executor team_member(any_integer ith, any_integer nth) {
  if (ith < 0 || ith >= nth || nth > INT32_MAX) {
    detail::fail("team_member",
                 "ith must be in [0, nth) and nth below 2^31, but they are %lld and %lld",
                 detail::printable(ith), detail::printable(nth));
  }
  return executor::detail_member({static_cast<std::int32_t>(ith), static_cast<std::int32_t>(nth)});
}

SOFTNORM_END
