// The contract that every operator keeps. An operator joins it with a spec in specs/.
#include <pthread.h>

#include <cfenv>

#include "support/catch.hpp"
#include "support/scenario.hpp"

using namespace test;

namespace {

// Emulators set SOFTNORM_TEST_STRIDE to n, and run every nth case of each series.
int64_t stride() {
  const char* given = std::getenv("SOFTNORM_TEST_STRIDE");
  return given != nullptr ? std::max(1L, std::strtol(given, nullptr, 10)) : 1;
}

// Runs series(check) for each operator, where check(scenario) holds one call against the oracle.
template <class Series>
void for_each_operator(const Series& series) {
  int64_t turn = 0;
  int64_t rows_judged = 0;
  for (const spec& op : all_specs()) {
    std::string fault;
    int64_t rows = 0;
    int64_t judged = 0;
    series(op, [&](const std::function<scenario()>& make) {
      if (!fault.empty() || ++turn % stride() != 0) return;
      const scenario s = make();
      // A sum of halves is often a tie, and Bochs rounds those to f16 away from zero.
      if (std::getenv("SOFTNORM_TEST_ON_BOCHS") != nullptr && s.y_type == f16 &&
          op.name.rfind("add_", 0) == 0)
        return;
      const verdict v = judge(op, s, run(op, s));
      fault = v.fault;
      rows += s.size.groups * s.size.rows;
      judged += v.rows_judged;
    });
    INFO(fault);
    CHECK(fault.empty());
    rows_judged += judged;
    // An oracle may decline a row whose answer hangs on a rounding, but not most of them.
    INFO(op.name << " was judged on " << judged << " rows of " << rows);
    if (stride() == 1) CHECK(3 * judged >= rows);
  }
  CHECK(rows_judged > 0);
}

bool same_bits(const reals& a, const reals& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](real p, real q) {
    return (p == q && std::signbit(p) == std::signbit(q)) || (std::isnan(p) && std::isnan(q));
  });
}

bool same_bits(const outcome& a, const outcome& b) {
  return same_bits(a.y, b.y) && a.indices == b.indices && same_bits(a.logsumexp, b.logsumexp) &&
         same_bits(a.mean, b.mean) && same_bits(a.inv_std, b.inv_std);
}

reals repeated(const reals& values, int64_t times) {
  reals all;
  for (; times > 0; --times) all.insert(all.end(), values.begin(), values.end());
  return all;
}

// Calls compare(op) for each operator that the stride selects, and expects true.
void expect_of_each(const std::function<bool(const spec&)>& holds, unsigned unless = 0) {
  static int64_t turn = 0;
  for (const spec& op : all_specs()) {
    if ((op.traits & unless) != 0 || ++turn % stride() != 0) continue;
    INFO(op.name);
    CHECK(holds(op));
  }
}

}  // namespace

#ifndef SOFTNORM_SANITIZED
static thread_local int64_t allocations = 0;

// glibc lets a program stand in front of malloc, which operator new also ends in.
extern "C" void* __libc_malloc(std::size_t);  // NOLINT(bugprone-reserved-identifier)
extern "C" void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
#endif

TEST_CASE("every length through three unrolled blocks, against a guard page", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    for (int64_t cols = op.is(needs_column) ? 1 : 0; cols <= 200; ++cols) {
      for (const format type : {f32, cols <= 100 ? f64 : bf16, f16}) {
        if (type == f16 && cols > 40) continue;
        check([=] {
          scenario s = plain({1, 2, cols}, type, values::normal, static_cast<std::uint64_t>(cols));
          s.statistics = true;
          return s;
        });
        if (cols > 130 || type != f32) continue;
        check([=] {
          scenario s = plain({1, 2, cols});
          s.offset = 0;
          s.in_place = op.output == width::row;
          return s;
        });
      }
    }
  });
}

TEST_CASE("long rows", "[contract]") {
  for_each_operator([](const spec& /*op*/, const auto& check) {
    check([] { return plain({1, 2, 4096}, f32, values::flat); });
    check([] { return plain({1, 4, 1003}, f64); });
    check([] { return plain({1, 2, 4097}, bf16); });
    check([] { return plain({1, 2, 9000}, f32, values::ties); });
    check([] { return plain({1, 2, 9001}, f32, values::rising); });
    check([] { return plain({1, 2, 16500}, f64); });
    check([] { return plain({1, 2, 33002}, f32); });
  });
}

TEST_CASE("each special value in each lane", "[contract]") {
  for_each_operator([](const spec& /*op*/, const auto& check) {
    for (const format type : {f32, f64}) {
      for (const real special : {test::nan, -test::nan, inf, -inf, -type.largest()}) {
        check([=] {
          // Row i has it in column i: one unrolled block of the widest backend, and a tail.
          const int64_t side = type == f32 ? 70 : 38;
          scenario s = plain({1, side, side}, type);
          for (int64_t i = 0; i < side; ++i) s.x[static_cast<std::size_t>(i * side + i)] = special;
          return s;
        });
      }
    }
  });
}

TEST_CASE("seeded random shapes, types, layouts, values and options", "[contract]") {
  for_each_operator([](const spec& op, const auto& check) {
    for (std::uint64_t seed = 0; seed < 150; ++seed) {
      check([&] {
        chooser choose(seed * 1000 + op.name.size());
        return arbitrary(op, choose, seed % 10 == 0 ? 6000 : 600);
      });
    }
  });
}

TEST_CASE("a row's bits do not depend on the batch, the address or working in place",
          "[repeatable]") {
  expect_of_each(
      [](const spec& op) {
        bool same = true;
        for (const int64_t cols : {5, 8, 13, 16, 27, 32, 50, 64, 1003, 5000}) {
          scenario one = plain({1, 1, cols});
          one.scales = {op.is(sampler) || cols % 2 == 0 ? 1 : 0.3};
          const outcome alone = run(op, one);
          for (int offset = 0; offset < 16; offset += cols == 1003 ? 1 : 8) {
            scenario batch = one;
            batch.size.rows = cols < 100 ? 37 : offset == 1 ? 300 : 3;
            batch.x = repeated(one.x, batch.size.rows);
            batch.other = repeated(one.other, batch.size.rows);
            batch.offset = 4 * offset;
            batch.in_place = op.output == width::row && offset % 3 == 2;
            batch.threads = offset == 1 ? 5 : 1;
            same &= same_bits(run(op, batch).y, repeated(alone.y, batch.size.rows));
          }
        }
        return same;
      },
      by_position);
}

TEST_CASE("the bits do not depend on the number of threads", "[repeatable][threads]") {
  expect_of_each([](const spec& op) {
    bool same = true;
    for (const shape size :
         {shape{3, 14, 1003}, shape{1, op.kind == family::channels ? 2 : 1, 70001}}) {
      scenario s = plain(size);
      s.statistics = true;
      const outcome serial = run(op, s);
      for (const int workers : {2, 5}) {
        s.threads = workers;
        same &= same_bits(run(op, s), serial);
      }
    }
    return same;
  });
}

TEST_CASE("a row with a range has the bits of a call on that slice", "[repeatable]") {
  expect_of_each(
      [](const spec& op) {
        if (op.kind != family::scores || op.output != width::row || op.name == "sinkhorn")
          return true;
        bool same = true;
        for (const int64_t cols : {60, 5000}) {
          for (const int64_t length : {1, 7, 16, 45}) {
            scenario whole = plain({1, 1, cols});
            whole.range = span::between;
            whole.range_first = 10;  // twice the first column
            whole.range_second = 5 + length;
            const auto part = [=](const reals& all) {
              return reals(all.begin() + 5, all.begin() + 5 + length);
            };
            scenario slice = plain({1, 1, length});
            slice.x = part(whole.x);
            slice.other = part(whole.other);
            same &= same_bits(part(run(op, whole).y), run(op, slice).y);
          }
        }
        return same;
      },
      no_range);
}

#ifndef SOFTNORM_SANITIZED
namespace {

// Runs `call` on a stack that was painted beforehand, and returns how many bytes it used.
int64_t stack_used_by(const std::function<void()>& call) {
  std::vector<char> stack(std::size_t{1} << 19U, 0x5A);
  struct job {
    const std::function<void()>& call;
    const char* start;
  } work{call, nullptr};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread{};
  pthread_create(
      &thread, &attributes,
      [](void* erased) -> void* {
        static_cast<job*>(erased)->start = static_cast<const char*>(__builtin_frame_address(0));
        static_cast<job*>(erased)->call();
        return nullptr;
      },
      &work);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return work.start -
         &*std::find_if(stack.begin(), stack.end(), [](char byte) { return byte != 0x5A; });
}

}  // namespace

TEST_CASE("no heap, at most 64 KiB of stack, and the rounding mode is left alone", "[memory]") {
  const int64_t before = allocations;
  const std::string proof(100, 'x');
  REQUIRE(allocations > before);

  expect_of_each([](const spec& op) {
    int64_t allocated = 0;
    int64_t stack = 0;
    bool mode_kept = true;
    const watcher watch = [&](const std::function<void()>& call) {
      stack = std::max(stack, stack_used_by([&] {
                         allocated -= allocations;
                         call();
                         allocated += allocations;
                         const volatile float least = FLT_MIN;
                         mode_kept &= std::fegetround() == FE_TONEAREST && least / 2 > 0;
                       }));
    };
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      chooser choose(seed);
      run(op, arbitrary(op, choose, 9000), watch);
    }
    for (const format type : {bf16, f64}) {
      scenario s = plain({1, 2, 17001}, type);
      s.operand_size = {1, 1, 1};
      s.bias = {1};
      s.keep = {1};
      s.x[7] = inf;
      run(op, s, watch);
    }
    UNSCOPED_INFO(allocated << " allocations, " << stack << " bytes of stack");
    return allocated == 0 && stack > 0 && stack <= 65536 && mode_kept;
  });
}
#endif
