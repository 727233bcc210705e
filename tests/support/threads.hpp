// An executor on std::thread that takes its tasks from the last to the first.
#pragma once

#include <atomic>
#include <functional>
#include <softnorm/core/executor.hpp>
#include <thread>
#include <vector>

namespace test {

using watcher = std::function<void(const std::function<void()>&)>;

inline softnorm::executor threads(int workers, std::atomic<std::int64_t>* tasks_run = nullptr,
                                  const watcher* around = nullptr) {
  return {workers, [workers, tasks_run, around](std::int64_t count, softnorm::task work) {
            std::atomic<std::int64_t> left{count};
            std::vector<std::thread> team(static_cast<std::size_t>(workers));
            for (std::thread& member : team) {
              member = std::thread([&] {
                for (std::int64_t number = --left; number >= 0; number = --left) {
                  const auto task = [&] { work(number); };
                  around != nullptr ? (*around)(task) : task();
                }
              });
            }
            for (std::thread& member : team) member.join();
            if (tasks_run != nullptr) *tasks_run += count;
          }};
}

}  // namespace test
