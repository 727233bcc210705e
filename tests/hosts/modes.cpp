// What surrounds the kernels in a host with another floating-point mode: workers, executors,
// errors, and the arithmetic that runs in the host's own file.
#include "../support/modes.hpp"
#include "../support/checks.hpp"
#include "../support/threads.hpp"

using namespace test;

namespace {

// Runs `work` in a mode, which it must leave as it is.
template <class Work>
void in_mode(control mode, const Work& work) {
  void (*const volatile call)(const Work&) = [](const Work& erased) { erased(); };
  set_control(mode);
  const control before = get_control();
  call(work);
  const control after = get_control();
  set_control(usual);
  CHECK(after == before);
}

template <class T>
T hidden(T value) {
  const volatile T copy = value;
  return copy;
}

// Scores whose weights reach down through the subnormals.
floats softmax_of_many(std::int64_t rows, const sn::executor& executor, control mode = usual) {
  floats x = ramp(200000, 50);
  const auto view = sn::rows(x.data(), rows, 200000 / rows);
  sn::score_options o;
  o.executor = executor;
  in_mode(mode, [&] { sn::softmax(view, view, o); });
  return x;
}

}  // namespace

TEST_CASE("kernels in each mode", "[modes]") {
  for (const control mode : unusual) {
    CAPTURE(mode);
    floats sparse{1, 0, -1};
    floats masked{0, 1, -infinite};
    floats logs{1, 2, 3};
    const floats logits{-3, -1, 0, -2};
    std::int64_t token = 0;
    bool refused = false;
    in_mode(mode, [&] {
      sn::sampling_options greedy;
      greedy.temperature = 0;
      token = sn::sample(logits, 0.5, greedy);
      sn::sparse_softmax(sparse, sparse, 2);
      sn::softmax(masked, masked);
      sn::log_softmax(logs, logs);
      try {
        sn::rms_norm(logs, logs, -1);
      } catch (const sn::error&) {
        refused = true;
      }
    });
    CHECK(token == 2);
    CHECK_CLOSE(sparse, {0.7310585786, 0.2689414214, 0});
    CHECK_CLOSE(masked, {0.2689414214, 0.7310585786, 0});
    CHECK_CLOSE(logs, {-2.407605964, -1.407605964, -0.407605964});
    CHECK(refused);
  }
}

TEST_CASE("workers in each mode", "[modes][threads]") {
  for (const std::int64_t rows : {1, 100}) {
    const floats alone = softmax_of_many(rows, {});
    for (const control mode : unusual) {
      CAPTURE(rows, mode);
      bool kept = true;
      const sn::executor pool(2, [&kept, mode](std::int64_t count, sn::task work) {
        std::thread([&] {
          set_control(mode);
          const control before = get_control();
          for (std::int64_t number = 0; number < count; ++number) work(number);
          kept = kept && get_control() == before;
        }).join();
      });
      CHECK((softmax_of_many(rows, pool) == alone));
      CHECK(kept);
    }
  }
}

TEST_CASE("an executor runs in the host's mode, and may change it or throw", "[modes][threads]") {
  const floats alone = softmax_of_many(1, {});
  std::vector<control> seen;
  const sn::executor watching(2, [&seen](std::int64_t count, sn::task work) {
    for (std::int64_t number = 0; number < count; ++number) {
      work(number);
      seen.push_back(get_control());
    }
  });
  CHECK((softmax_of_many(1, watching, flushing) == alone));
  REQUIRE(!seen.empty());
  CHECK(seen == std::vector<control>(seen.size(), flushing));

  const sn::executor meddling(2, [](std::int64_t count, sn::task work) {
    set_control(unusual[3]);
    for (std::int64_t number = 0; number < count; ++number) work(number);
  });
  CHECK((softmax_of_many(1, meddling) == alone));

  floats x(200000);
  sn::norm_options o;
  o.executor = {2, [](std::int64_t, sn::task) { throw std::bad_alloc(); }};
  bool thrown = false;
  in_mode(flushing, [&] {
    try {
      sn::rms_norm(x, x, 0, o);
    } catch (const std::bad_alloc&) {
      thrown = true;
    }
  });
  CHECK(thrown);
}

TEST_CASE("numbers convert alike in each mode", "[modes]") {
  const long double above_one = hidden(1 + 0x1p-60L);
  const long double below_one = hidden(1 - 0x1p-60L);
  const long double scales[] = {above_one, below_one};
  for (const control mode : unusual) {
    CAPTURE(mode);
    std::vector<double> got(8);
    std::vector<double> scaled{1, 1};
    const auto column = sn::rows(scaled.data(), 2, 1);
    in_mode(mode, [&] {
      got[0] = sn::any_real(hidden(-0x1p-149F));
      got[1] = sn::any_real(hidden(0x1.fffffcp-127F));
      got[2] = sn::any_real(sn::bf16(hidden(0x1p-130F)));
      got[3] = sn::any_real(hidden(INT64_MAX));
      got[4] = sn::any_real(hidden(-(std::int64_t{1} << 60) + 1));
      got[5] = sn::any_real(hidden(std::size_t{0}));
      got[6] = sn::any_real(hidden(above_one));
      got[7] = sn::any_real(hidden(below_one));
      sn::score_options o;
      o.scale = sn::per_row(scales);
      sn::relu_attention(column, column, o);
    });
    CHECK(got ==
          std::vector<double>{-0x1p-149, 0x1.fffffcp-127, 0x1p-130, 0x1p63, -0x1p60, 0, 1, 1});
    CHECK(scaled == std::vector<double>{1, 1});
  }
  static_assert(sn::any_real(0.5F) == 0.5 && sn::any_real(3L) == 3 && sn::any_real(2.0L) == 2);
  static_assert(sn::softmax_state<float>(0.5, 2).max == 0.5F);
}

TEST_CASE("the online state in each mode", "[modes]") {
  const auto results = [](control mode) {
    floats got(7);
    in_mode(mode, [&] {
      using state = sn::softmax_state<float>;
      got[0] = state().logsumexp();
      got[1] = state(hidden(0.1), 3).max;
      got[2] = state(hidden(0.7), 3).max;
      got[3] = state(hidden(1e-40), 1).logsumexp();
      state sunk(hidden(-94.9), 1);
      got[4] = sunk.add_sink(hidden(0.1));
      got[5] = sunk.max;
      got[6] = sn::merge(sunk, state(hidden(-1.3), 2)).state.logsumexp();
    });
    return got;
  };
  const floats wanted = results(usual);
  CHECK_CLOSE(wanted, {-inf, 0.1, 0.7, 1e-40, 5.5210739e-42, 0.1, 0.50091740});
  for (const control mode : unusual) {
    CAPTURE(mode);
    CHECK(results(mode) == wanted);
  }
}

TEST_CASE("tasks that an executor skips, repeats or invents do no harm", "[threads]") {
  const sn::executor faulty[] = {{2, [](std::int64_t, sn::task) {}},
                                 {2,
                                  [](std::int64_t count, sn::task work) {
                                    for (std::int64_t number = -1; number < count + 2; number += 2)
                                      work(number);
                                  }},
                                 {2, [](std::int64_t count, sn::task work) {
                                    for (std::int64_t number = 0; number < 2 * count; ++number)
                                      work(number / 2);
                                  }}};
  const floats logits = ramp(200000);
  for (const sn::executor& executor : faulty) {
    for (const std::int64_t rows : {1, 100})
      CHECK((softmax_of_many(rows, executor) == softmax_of_many(rows, {})));
    sn::sampling_options o;
    o.executor = executor;
    CHECK(sn::sample(logits, 0.6, o) == sn::sample(logits, 0.6));
  }

  // More pieces than an executor is ever handed.
  std::vector<int> visits(2500);
  const sn::executor pool = threads(2);
  sn::detail::each_task(
      &pool, 2500, [&](std::int64_t number) { ++visits.at(static_cast<std::size_t>(number)); });
  CHECK(visits == std::vector<int>(2500, 1));
}
