// How calls use the CPU: which instruction set, and which threads.
#include <softnorm/simd/probe.hpp>
#include <thread>
#include "../support/checks.hpp"
#include "../support/threads.hpp"

using namespace test;

TEST_CASE("the probe wants every feature, and the operating system's support") {
  using sn::detail::best_x86_backend;
  constexpr std::uint32_t all = 0xFFFFFFFF;
  CHECK(best_x86_backend({all, all, 0xE7}) == 2);
  CHECK(best_x86_backend({all, all, 0x07}) == 1);
  CHECK(best_x86_backend({all, all, 0x03}) == 0);
  for (const unsigned bit : {16U, 17U, 28U, 30U, 31U})
    CHECK(best_x86_backend({all, all ^ 1U << bit, 0xE7}) == 1);
  for (const unsigned bit : {0U, 9U, 12U, 19U, 20U, 23U, 27U, 28U, 29U})
    CHECK(best_x86_backend({all ^ 1U << bit, all, 0xE7}) == 0);
  CHECK(best_x86_backend({all, all ^ 1U << 5U, 0xE7}) == 0);
}

TEST_CASE("small calls stay on the calling thread, and large ones and long rows do not",
          "[threads]") {
  const auto tasks_for = [](int64_t rows, int64_t cols) {
    std::atomic<int64_t> tasks{0};
    floats x(static_cast<std::size_t>(rows * cols));
    sn::score_options o;
    o.executor = threads(2, &tasks);
    sn::softmax(sn::rows(x.data(), rows, cols), sn::rows(x.data(), rows, cols), o);
    return tasks.load();
  };
  CHECK(tasks_for(8, 512) == 0);
  CHECK(tasks_for(256, 512) >= 2);
  CHECK(tasks_for(1, 200000) >= 2);
}

TEST_CASE("each of eight workers gets a task, from as many rows or from one image", "[threads]") {
  std::vector<int64_t> handed;
  const sn::executor eight(8, [&handed](int64_t count, sn::task work) {
    handed.push_back(count);
    for (int64_t number = 0; number < count; ++number) work(number);
  });
  const auto fewest_tasks = [&handed] {
    const int64_t fewest = handed.empty() ? 0 : *std::min_element(handed.begin(), handed.end());
    handed.clear();
    return fewest;
  };
  floats x = ramp(std::size_t{31} * 70000);
  for (const int64_t rows : {8, 9, 31}) {
    for (const int64_t cols : {4096, 70000}) {
      CAPTURE(rows, cols);
      float probs[31 * 5];
      int indices[31 * 5];
      sn::score_options o;
      o.executor = eight;
      sn::softmax_top_k(sn::rows(x.data(), rows, cols), sn::rows(&probs[0], rows, 5),
                        sn::rows(&indices[0], rows, 5), o);
      CHECK(fewest_tasks() >= 8);
    }
  }
  sn::norm_options o;
  o.executor = eight;
  const auto image = sn::channels_last(x.data(), 1, 320, 4096);
  sn::group_norm(image, image, 32, 1e-5, o);
  CHECK(fewest_tasks() >= 8);
}

TEST_CASE("a team's member writes its own share and no more, while the others run") {
  const floats x = ramp(7UL * 33);
  floats alone(x.size());
  sn::softmax(sn::rows(x.data(), 7, 33), sn::rows(alone.data(), 7, 33));
  const auto work = [&](floats& y, int member) {
    sn::score_options o;
    o.executor = sn::team_member(member, 3);
    sn::softmax(sn::rows(x.data(), 7, 33), sn::rows(y.data(), 7, 33), o);
  };
  for (int member = 0; member < 3; ++member) {
    floats y(x.size(), -1);
    work(y, member);
    CHECK(std::count(y.begin(), y.end(), -1.0F) == (member == 0 ? 4 : 5) * 33L);
  }
  floats together(x.size());
  std::thread others[] = {std::thread(work, std::ref(together), 1),
                          std::thread(work, std::ref(together), 2)};
  work(together, 0);
  for (std::thread& other : others) other.join();
  CHECK(together == alone);
}
