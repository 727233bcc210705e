// An executor on std::thread that takes its tasks from the last to the first.
#pragma once

#include <atomic>
#include <softnorm/core/executor.hpp>
#include <thread>
#include <vector>

namespace test {

inline softnorm::executor threads(int workers, std::atomic<std::int64_t>* tasks_run = nullptr) {
  return {workers, [workers, tasks_run](std::int64_t count, softnorm::task work) {
            std::atomic<std::int64_t> left{count};
            std::vector<std::thread> team(static_cast<std::size_t>(workers));
            for (std::thread& member : team) {
              member = std::thread([&] {
                for (std::int64_t number = --left; number >= 0; number = --left) work(number);
              });
            }
            for (std::thread& member : team) member.join();
            if (tasks_run != nullptr) *tasks_run += count;
          }};
}

}  // namespace test
