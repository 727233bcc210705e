// Attention's bits, whatever the threads, the pages, the batch and the floating-point mode; and
// what it uses of the heap and the stack.
#include "../support/modes.hpp"
#include "../support/stack.hpp"
#include "../support/suite.hpp"
#include "stored.hpp"

using namespace test;
using namespace test::attention;

namespace {

using weighting = sn::weighting;

struct kind {
  weighting weights;
  bool has_denominator;
};

// One of each way through the kernel.
const std::vector<kind>& kinds() {
  static const std::vector<kind> all{
      {weighting::softmax(), true},
      {weighting::ssmax(0.43), true},
      {weighting::relu_attention(), false},
      {weighting::sparse_softmax(40), true},
      {weighting::entmax(1.5), false},
      {weighting::custom([](auto z, sn::attention_place) { sn::softmax(z, z); }), false}};
  return all;
}

problem long_problem(chooser& choose, const kind& of) {
  const int64_t key_heads = 1 + choose.below(2);
  std::vector<lengths> sequences(choose.among<std::size_t>({1, 1, 3}));
  for (lengths& each : sequences)
    each = {choose.among<int64_t>({1, 1, 3, 30}), choose.below(sequences.size() == 1 ? 2500 : 700)};
  problem p = plain_problem(
      {key_heads * choose.among<int64_t>({1, 3}), key_heads, 16, choose.among<int64_t>({16, 40})},
      sequences, choose.one_in(4) ? f64 : f32, choose);
  add_options(p, choose, of.has_denominator, false);
  return p;
}

template <class Check>
void for_long_problems(int64_t count, const Check& check) {
  for (int64_t seed = 0; seed < count; seed += stride()) {
    chooser choose(static_cast<std::uint64_t>(1000 + seed));
    const kind& of = kinds()[static_cast<std::size_t>(seed) % kinds().size()];
    const problem p = long_problem(choose, of);
    INFO("seed " << seed);
    check(p, any_storage(p, choose), of.weights, choose);
  }
}

cube some_rows(const cube& all, int64_t first, int64_t count, int64_t cols) {
  if (!all.is_given()) return all;
  cube part{{all.size.groups, count, cols}, {}};
  for (int64_t i = 0; i < part.size.size(); ++i)
    part.values.push_back(all.at(i / cols / count, first + i / cols % count, i % cols));
  return part;
}

problem last_sequence_of(const problem& p) {
  const lengths of = p.sequences.back();
  const int64_t first = p.q.size.rows - of.queries;
  problem alone = p;
  alone.sequences = {of};
  alone.q = some_rows(p.q, first, of.queries, p.q.size.cols);
  alone.k = some_rows(p.k, p.k.size.rows - of.keys, of.keys, p.k.size.cols);
  alone.v = some_rows(p.v, p.v.size.rows - of.keys, of.keys, p.v.size.cols);
  alone.bias = some_rows(p.bias, first, of.queries, of.keys);
  alone.keep = some_rows(p.keep, first, of.queries, of.keys);
  alone.first.erase(alone.first.begin(), alone.first.begin() + first);
  alone.second.erase(alone.second.begin(), alone.second.begin() + first);
  return alone;
}

}  // namespace

TEST_CASE("attention has the same bits on any number of threads, in any mode", "[attention]") {
  for_long_problems(
      90, [](const problem& p, const storage& how, const weighting& weights, chooser& choose) {
        stored_problem stored(p, how);
        const result alone = stored.run(weights);
        const auto workers = static_cast<int>(choose.among<int64_t>({2, 3, 8, 40}));
        std::atomic<bool> changed{false};
        const watcher in_mode = watch_in(next_mode(), changed);
        in_mode([&] { stored.call(weights, threads(workers, nullptr, &in_mode)); });
        CHECK(stored.take() == alone);
        CHECK(!changed);

        std::vector<std::byte> work;
        if (choose.one_in(2)) {
          stored.options.executor = sn::team_member(0, workers);
          work.assign(stored.work_size(weights), std::byte{0xFF});
          stored.options.work = work;
        }
        const auto every_other = [&](int first) {
          for (int member = first; member < workers; member += 2)
            stored.call(weights, sn::team_member(member, workers));
        };
        std::thread odd(every_other, 1);
        every_other(0);
        odd.join();
        CHECK(stored.take() == alone);
      });
}

TEST_CASE("a sequence has the same bits in any pages, layout and batch", "[attention]") {
  for_long_problems(
      60, [](const problem& p, const storage& how, const weighting& weights, chooser& choose) {
        const problem last = last_sequence_of(p);
        storage other = any_storage(last, choose);
        other.types[3] = how.types[3];
        const result together = stored_problem(p, how).run(weights);
        const cube all{{p.q.size.groups, p.q.size.rows, p.v.size.cols}, together.out};
        const int64_t queries = last.q.size.rows;
        CHECK(result{some_rows(all, p.q.size.rows - queries, queries, p.v.size.cols).values, {}} ==
              result{stored_problem(last, other).run(weights).out, {}});
      });
}

TEST_CASE("one query on one key head has work for every worker", "[attention]") {
  chooser choose(5);
  const problem p = plain_problem({1, 1, 16, 128}, {{1, 2048}}, f32, choose);
  stored_problem stored(p, storage(f16));
  for (const weighting& weights : {weighting::softmax(), weighting::entmax(1.5)}) {
    int64_t most_tasks = 0;
    stored.run(weights, {8, [&](int64_t count, sn::task work) {
                           most_tasks = std::max(most_tasks, count);
                           for (int64_t number = 0; number < count; ++number) work(number);
                         }});
    CHECK(most_tasks == 8);
    for (int member = 0; member < 8; ++member) {
      const reals out = stored.run(weights, sn::team_member(member, 8)).out;
      CHECK(std::count_if(out.begin(), out.end(),
                          [](real value) { return std::abs(value) <= 4; }) == 16);
    }
  }
}

TEST_CASE("attention's work does not grow as queries x keys, and never shrinks", "[attention]") {
  const float one = 0;
  const auto size_for = [&](const weighting& weights, int64_t queries, int64_t keys, int workers) {
    sn::attention_options o;
    o.executor = threads(workers);
    const auto cache = sn::view(&one, {2, keys, 64}, {0, 0, 0});
    return sn::attention_work_size(sn::view(&one, {8, queries, 64}, {0, 0, 0}), cache, cache,
                                   weights, o);
  };
  CHECK(size_for(weighting::softmax(), 1 << 20, 1 << 20, 1) ==
        size_for(weighting::softmax(), 64, 64, 1));
  // 16 rows are already more than the workers.
  CHECK(size_for(weighting::softmax(), 16, 1 << 20, 4) <
        size_for(weighting::softmax(), 2, 1 << 20, 4) / 4 * 5);
  for (const kind& of : kinds()) {
    for (const int workers : {1, 4}) {
      CHECK(size_for(of.weights, 1 << 20, 1 << 16, workers) ==
            size_for(of.weights, 64, 1 << 16, workers));
      for (int64_t size = 0; size < 1 << 22; size = size * 3 + 1) {
        const std::size_t now = size_for(of.weights, size + 1, size, workers);
        CHECK(now <= size_for(of.weights, size + 2, size, workers));
        CHECK(now <= size_for(of.weights, size + 1, size * 3 + 1, workers));
        CHECK(now <= size_for(of.weights, size + 1, size, workers + 1));
      }
    }
  }
}

TEST_CASE("attention stays within its work, and then uses no heap", "[attention][memory]") {
  for_long_problems(
      36, [](const problem& p, const storage& how, const weighting& weights, chooser& choose) {
        stored_problem stored(p, how);
        const sn::executor in_turn(1 + choose.below(4), [](int64_t count, sn::task work) {
          while (count-- > 0) work(count);
        });
        footprint without;
        without.watch([&] { stored.call(weights, in_turn); });
        const result allocating = stored.take();

        stored.options.executor = in_turn;
        const auto bytes = static_cast<int64_t>(stored.work_size(weights));
        const array work(flag, {1, 1, bytes}, layout::dense, choose.one_in(2) ? at_end : 1);
        std::memset(work.erased().data, 0xFF, static_cast<std::size_t>(bytes));
        stored.options.work = sn::output_view(work.erased());
        footprint with;
        with.watch([&] { stored.call(weights, in_turn); });
        CHECK(stored.take() == allocating);
        CHECK(work.gaps_are_intact());
#ifdef WATCHES_MEMORY
        INFO(with.describe());
        CHECK(with.is_allowed());
        CHECK(without.allocations == 1);
#endif
      });
}
