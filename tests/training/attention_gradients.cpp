// Attention's backward pass against its oracle, and its bits and memory.
#include "../support/modes.hpp"
#include "../support/stack.hpp"
#include "../support/suite.hpp"
#include "attention_step.hpp"

using namespace test;
using namespace test::attention;

namespace {

const method& softmax() { return all_methods()[0]; }

const method& method_named(const char* name) {
  return *std::find_if(all_methods().begin(), all_methods().end(),
                       [&](const method& each) { return each.name == name; });
}

std::string fault_of(const problem& p, const cube& dout, const method& used = softmax()) {
  stored_step step(p, storage(p.compute), used, dout, true);
  step.forward();
  return step.fault_in(step.run_backward());
}

// Problems with many panels, and at times enough that their sums are carried.
template <class Check>
void for_tall_problems(int64_t count, const Check& check) {
  const method* const ways[] = {&softmax(), &softmax(), &method_named("ssmax_biased_backward"),
                                &method_named("entmax_backward 1.5")};
  for (int64_t seed = 0; seed < count; seed += stride()) {
    chooser choose(static_cast<std::uint64_t>(2000 + seed));
    const method& used = *ways[seed % 4];
    const auto key_heads = choose.among<int64_t>({1, 1, 2, 4});
    std::vector<lengths> sequences(choose.among<std::size_t>({1, 1, 3}));
    for (lengths& each : sequences)
      each = {choose.among<int64_t>({1, 30, 150, 600 / key_heads}), choose.below(400)};
    problem p = plain_problem({key_heads * choose.among<int64_t>({1, 3}), key_heads, 8, 5},
                              sequences, choose.one_in(4) ? f64 : f32, choose);
    add_options(p, choose, used.has_denominator, false);
    const cube dout = any_dout(p, choose);
    stored_step step(p, any_packed_storage(p, choose), used, dout, true);
    step.forward();
    INFO("seed " << seed);
    check(step, choose);
  }
}

}  // namespace

TEST_CASE("attention_backward with any shape, storage and options", "[attention][training]") {
  for (int64_t seed = 0; seed < 150; seed += stride()) {
    chooser choose(static_cast<std::uint64_t>(seed));
    INFO("seed " << seed);
    CHECK(fault_of_any_step(softmax(), choose, 1'000'000) == std::string());
  }
}

TEST_CASE("each weighting's gradient is its row kernel's between the products",
          "[attention][training]") {
  int64_t seed = 0;
  for (const method& used : all_methods()) {
    for (const int64_t last = seed + 12; seed < last; ++seed) {
      if (seed % stride() != 0) continue;
      chooser choose(static_cast<std::uint64_t>(500 + seed));
      INFO(used.name << ", seed " << seed);
      CHECK(fault_of_any_step(used, choose, 400'000) == std::string());
    }
  }
}

TEST_CASE("attention_backward with many panels, many blocks, many heads or wide heads",
          "[attention][training]") {
  chooser choose(1);
  const std::pair<dimensions, lengths> shapes[] = {
      {{4, 1, 3, 2}, {450, 20}},  {{1, 1, 2, 3}, {7, 4500}}, {{1, 1, 1, 1}, {25, 4200}},
      {{1, 1, 2, 2}, {300, 300}}, {{200, 1, 3, 3}, {2, 9}},  {{2, 1, 576, 512}, {4, 70}}};
  for (const auto& [size, tokens] : shapes) {
    for (const method* used : {&softmax(), &method_named("stablemax_backward")}) {
      problem p = plain_problem(size, {tokens}, f32, choose, true);
      p.range = tokens.queries <= tokens.keys ? limits::causal : limits::none;
      p.wants_logsumexp = used->has_denominator;
      INFO(used->name << ", " << tokens.queries << " queries");
      CHECK(fault_of(p, any_dout(p, choose), *used) == std::string());
    }
  }
}

TEST_CASE("a NaN reaches only the gradients that depend on it", "[attention][training]") {
  chooser choose(2);
  constexpr int64_t tokens = 40;
  for (const method* used : {&softmax(), &method_named("stablemax_backward")}) {
    for (const bool in_key : {true, false}) {
      problem p = plain_problem({1, 1, 16, 16}, {{tokens, tokens}}, f32, choose);
      p.range = limits::window;
      p.first.assign(tokens, 3);
      p.wants_logsumexp = used->has_denominator;
      cube dout = any_dout(p, choose);
      const auto run = [&] {
        stored_step step(p, storage(f32), *used, dout, false);
        step.forward();
        return step.run_backward();
      };
      const gradients clean = run();
      // Key 20 is seen by the queries 20 to 22, and query 20 sees the keys 18 to 20.
      (in_key ? p.k : dout).at(0, 20, 5) = test::nan;
      const gradients got = run();
      const int64_t last = in_key ? 22 : 20;
      int64_t wrong = 0;
      for (const gradient_of which : {of_q, of_k, of_v}) {
        for (int64_t i = 0; i < tokens * 16; ++i) {
          const bool depends = i / 16 >= (which == of_q ? 20 : 18) && i / 16 <= last &&
                               (in_key || which != of_v || i % 16 == 5);
          const real value = got.of[which].begin()[i];
          wrong +=
              (depends ? std::isnan(value) : std::abs(value - clean.of[which].begin()[i]) < 1e-4L)
                  ? 0
                  : 1;
        }
      }
      INFO(used->name << (in_key ? ", in k" : ", in dout"));
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("attention_backward's scores may be infinite or huge, with a saved logsumexp too",
          "[attention][training]") {
  chooser choose(3);
  for (const format type : {f32, f64}) {
    // The keys from 300 on tie, and the others have no weight. So the gradients are those of
    // scores of 0 beside excluded ones.
    problem p = plain_problem({1, 1, 4, 3}, {{3, 304}}, type, choose);
    std::fill(p.q.values.begin(), p.q.values.end(), 0);
    const cube dout = any_dout(p, choose);
    const auto run = [&](real low, real high) {
      p.bias = all_of({1, 1, 304}, low);
      std::fill(p.bias.values.begin() + 300, p.bias.values.end(), high);
      stored_step step(p, storage(type), softmax(), dout, true);
      step.forward();
      const gradients got = step.run_backward();
      p.bias.values.assign(300, -inf);
      p.bias.values.resize(304, 0);
      return step.fault_in(got);
    };
    const real most = type.largest();
    for (const bool saves : {false, true}) {
      p.wants_logsumexp = saves;
      CHECK(run(1, inf) == std::string());
      CHECK(run(-most, most) == std::string());
      CHECK(run(-inf, -most) == std::string());
      CHECK(run(0, 1e6) == std::string());
    }
  }
}

TEST_CASE("attention_backward's sums do not drift over 100,000 queries or keys",
          "[attention][training][large]") {
  chooser choose(4);
  // Equal terms are the hardest, since their roundings all lean one way.
  const auto error_at = [&](lengths tokens, gradient_of which) {
    problem p = plain_problem({1, 1, 1, 1}, {tokens}, f32, choose);
    const real third = f32.round(1 / 3.0L);
    p.q = all_of(p.q.size, 0);
    p.bias = all_of({1, 1, tokens.keys}, 0);
    for (int64_t j = 0; j < tokens.keys; ++j) {
      p.v.at(0, j, 0) = j % 2 == 0 ? 1 : -1;
      p.k.at(0, j, 0) = p.v.at(0, j, 0);
    }
    const cube dout = all_of(p.q.size, third);
    stored_step step(p, storage(f32), softmax(), dout, true);
    step.forward();
    const real want = which == of_q ? third : third * static_cast<real>(tokens.queries) / 2;
    return std::abs(step.run_backward().of[which][0] / want - 1) / f32.epsilon();
  };
  CHECK(error_at({1, 1 << 17}, of_q) <= error_at({1, 1 << 12}, of_q) + 1);
  CHECK(error_at({96 << 10, 2}, of_v) <= error_at({96 << 4, 2}, of_v) + 1);
  CHECK(error_at({96 << 10, 2}, of_bias) <= 1);
}

TEST_CASE("attention_backward has the same bits on any number of threads, in any mode",
          "[attention][training]") {
  for_tall_problems(40, [](stored_step& step, chooser& choose) {
    const gradients alone = step.run_backward();
    std::atomic<bool> changed{false};
    const watcher in_mode = watch_in(next_mode(), changed);
    const int workers = choose.among({2, 3, 7, 20});
    in_mode([&] { step.backward(threads(workers, nullptr, &in_mode)); });
    CHECK(step.take_gradients() == alone);
    CHECK(!changed);
  });
}

TEST_CASE("one key head of one sequence has gradients for every worker to make",
          "[attention][training]") {
  chooser choose(5);
  problem p = plain_problem({2, 1, 8, 8}, {{400, 50}}, f32, choose);
  const cube dout = any_dout(p, choose);
  for (const method* used : {&softmax(), &method_named("sparsemax_backward")}) {
    stored_step step(p, storage(f32), *used, dout, false);
    step.forward();
    int64_t most_tasks = 0;
    step.backward({8, [&](int64_t count, sn::task work) {
                     most_tasks = std::max(most_tasks, count);
                     for (int64_t number = 0; number < count; ++number) work(number);
                   }});
    CHECK(most_tasks == 8);
  }
}

TEST_CASE("attention_backward's work does not grow as queries x keys, and never shrinks",
          "[attention][training]") {
  const float one = 0;
  for (const sn::weighting& weights : {sn::weighting::softmax(), sn::weighting::entmax(1.5)}) {
    const auto size_for = [&](int64_t queries, int64_t keys, int workers) {
      sn::attention_options o;
      o.executor = threads(workers);
      const auto q = sn::view(&one, {8, queries, 64}, {0, 0, 0});
      const auto cache = sn::view(&one, {2, keys, 64}, {0, 0, 0});
      const std::size_t bytes = sn::attention_backward_work_size(q, cache, cache, weights, o);
      CHECK(bytes >= sn::attention_work_size(q, cache, cache, weights, o));
      return bytes;
    };
    for (const int workers : {1, 4}) {
      CHECK(size_for(1 << 20, 1 << 20, workers) < size_for(1 << 19, 1 << 19, workers) * 201 / 100);
      for (int64_t size = 0; size < 1 << 22; size = size * 7 + 1) {
        const std::size_t now = size_for(size + 1, size, workers);
        CHECK(now <= size_for(size + 2, size, workers));
        CHECK(now <= size_for(size + 1, size * 3 + 1, workers));
        CHECK(now <= size_for(size + 1, size, workers + 1));
      }
    }
  }
}

TEST_CASE("attention_backward's work for a learned bias also serves a single query",
          "[attention][training]") {
  constexpr int64_t heads = 128, keys = 500;
  std::vector<float> bias(heads * 2 * keys), dbias(bias.size());
  const float one = 0;
  const auto size_for = [&](int64_t queries) {
    sn::attention_options o;
    o.bias = sn::view(bias.data(), {heads, queries, keys});
    o.dbias = sn::view(dbias.data(), {heads, queries, keys});
    const auto cache = sn::view(&one, {heads, keys, 8}, {0, 0, 0});
    return sn::attention_backward_work_size(sn::view(&one, {heads, queries, 8}, {0, 0, 0}), cache,
                                            cache, sn::weighting::softmax(), o);
  };
  CHECK(size_for(1) <= size_for(2));
}

TEST_CASE("attention_backward stays within its work, and then uses no heap",
          "[attention][training][memory]") {
  for_tall_problems(16, [](stored_step& step, chooser& choose) {
    const sn::executor in_turn(1 + choose.below(4), [](int64_t count, sn::task work) {
      while (count-- > 0) work(count);
    });
    footprint without;
    without.watch([&] { step.backward(in_turn); });
    const gradients allocating = step.take_gradients();

    step.options.executor = in_turn;
    const auto bytes = static_cast<int64_t>(step.backward_work_size());
    const array work(flag, {1, 1, bytes}, layout::dense, choose.one_in(2) ? at_end : 1);
    step.options.work = sn::output_view(work.erased());
    step.forward();
    std::memset(work.erased().data, 0xFF, static_cast<std::size_t>(bytes));
    footprint with;
    with.watch([&] { step.backward(in_turn); });
    CHECK(step.take_gradients() == allocating);
    CHECK(work.gaps_are_intact());
#ifdef WATCHES_MEMORY
    INFO(with.describe());
    CHECK(with.is_allowed());
    CHECK(without.allocations == 1);
#endif
  });
}
