// Attention against its three steps taken apart.
#include "../specs/oracles.hpp"
#include "../support/suite.hpp"
#include "stored.hpp"

using namespace test;
using namespace test::attention;

namespace {

using weighting = sn::weighting;

std::string fault_of(const problem& p, const storage& how) {
  return fault_in(stored_problem(p, how).run(weighting::softmax()), three_steps(p), p, how);
}

}  // namespace

TEST_CASE("attention with any shape, storage and options", "[attention]") {
  for (int64_t seed = 0; seed < 400; seed += stride()) {
    chooser choose(static_cast<std::uint64_t>(seed));
    problem p = any_problem(choose, false, 3'000'000);
    add_options(p, choose, true, false);
    INFO("seed " << seed);
    CHECK(fault_of(p, any_storage(p, choose)) == std::string());
  }
}

TEST_CASE("each weighting is its row operator between the two products", "[attention]") {
  // By the names of their specs, and with the parameters that those have.
  const std::pair<std::string, weighting> all[] = {
      {"softmax", weighting::softmax()},
      {"softmax_online", weighting::softmax_online()},
      {"softmax_three_pass", weighting::softmax_three_pass()},
      {"softmax_three_pass_recompute", weighting::softmax_three_pass_recompute()},
      {"softmax_two_pass", weighting::softmax_two_pass()},
      {"softmax_unified_max", weighting::softmax_unified_max(6)},
      {"ssmax", weighting::ssmax(0.43)},
      {"ssmax_biased", weighting::ssmax_biased(0.25, -0.125)},
      {"sparse_softmax k=3", weighting::sparse_softmax(3)},
      {"sparse_softmax k=200", weighting::sparse_softmax(200)},
      {"sigmoid", weighting::sigmoid()},
      {"sigmoid_attention", weighting::sigmoid_attention()},
      {"relu_attention", weighting::relu_attention()},
      {"reluformer", weighting::reluformer(1.5)},
      {"softplus_attention", weighting::softplus_attention(64)},
      {"softplus_attention_reweight", weighting::softplus_attention_reweight(15, 1)},
      {"stablemax", weighting::stablemax()},
      {"power_softmax", weighting::power_softmax(4, 1e-3)},
      {"sa_softmax", weighting::sa_softmax()},
      {"sa_softmax_normalized", weighting::sa_softmax_normalized()},
      {"normalized_attention", weighting::normalized_attention(2, 0.5)},
      {"adaptive_temperature_softmax", weighting::adaptive_temperature_softmax()},
      {"sparsemax", weighting::sparsemax()},
      {"entmax 1.25", weighting::entmax(1.25)},
      {"entmax 1.5", weighting::entmax(1.5)},
      {"soft_top_k", weighting::soft_top_k(3)},
      {"gumbel_activation", weighting::gumbel_activation()},
      {"binary_softmax", weighting::binary_softmax(0.25)},
      {"stablemax", weighting::custom([](auto z, sn::attention_place) { sn::stablemax(z, z); })}};
  std::vector<spec> specs = softmax_specs();
  for (spec& op : weight_specs()) specs.push_back(std::move(op));
  int64_t seed = 0;
  for (const auto& [name, weights] : all) {
    const auto op = std::find_if(specs.begin(), specs.end(),
                                 [&wanted = name](const spec& s) { return s.name == wanted; });
    REQUIRE(op != specs.end());
    for (const int64_t last = seed + 16; seed < last; ++seed) {
      if (seed % stride() != 0) continue;
      chooser choose(static_cast<std::uint64_t>(seed));
      problem p = any_problem(choose, true, 600'000);
      add_options(p, choose, op->is(has_denominator), true);
      const storage how = any_storage(p, choose);
      INFO(name << ", seed " << seed);
      CHECK(fault_in(stored_problem(p, how).run(weights), three_steps(p, &*op), p, how) ==
            std::string());
    }
  }
}

TEST_CASE("attention with MLA's head sizes, and more heads than a panel has rows", "[attention]") {
  chooser choose(1);
  for (const int64_t heads : {4, 128}) {
    problem p = plain_problem({heads, 1, 576, 512}, {{2, 70}}, f32, choose);
    p.range = limits::causal;
    CHECK(fault_of(p, storage(bf16)) == std::string());
  }
}

TEST_CASE("a key that one query excludes has no effect on it, whatever others make of it",
          "[attention]") {
  chooser choose(2);
  for (const int64_t queries : {4, 40}) {
    problem p = plain_problem({2, 1, 16, 48}, {{queries, 200}}, f32, choose);
    p.range = limits::causal;
    p.keep = {{2, 1, 200}, reals(400, 1)};
    p.keep.at(0, 0, 77) = 0;
    for (const bool has_mask : {true, false}) {
      if (!has_mask) p.keep = {};
      problem spoiled = p;
      spoiled.v.at(0, 198, 20) = inf;
      spoiled.k.at(0, 199, 3) = test::nan;
      if (has_mask) spoiled.v.at(0, 77, 40) = test::nan;
      for (const weighting& weights :
           {weighting::softmax(), weighting::sigmoid(), weighting::stablemax()}) {
        const reals clean = stored_problem(p, storage(f32)).run(weights).out;
        const reals got = stored_problem(spoiled, storage(f32)).run(weights).out;
        int64_t wrong = 0;
        for (int64_t i = 0; i < 2 * queries * 48; ++i) {
          const int64_t from_end = queries - 1 - i / 48 % queries;
          const real value = got.begin()[i];
          if (from_end == 0 || (has_mask && i >= queries * 48 && i % 48 == 40)) {
            wrong += std::isnan(value) ? 0 : 1;
          } else {
            wrong += value == (from_end == 1 && i % 48 == 20 ? inf : clean.begin()[i]) ? 0 : 1;
          }
        }
        CHECK(wrong == 0);
      }
    }
  }
}

TEST_CASE("attention's scores may be infinite, huge or rising, and its values huge",
          "[attention]") {
  chooser choose(3);
  for (const format type : {f32, f64}) {
    for (const int64_t queries : {1, 25}) {
      problem p = plain_problem({1, 1, 4, 3}, {{queries, 1500}}, type, choose);
      std::fill(p.q.values.begin(), p.q.values.end(), 0);
      p.wants_logsumexp = true;
      // The bias is then the whole score, so the bound need not allow for its rounding.
      const auto holds_for = [&](const std::function<real(int64_t)>& score,
                                 double sink = -HUGE_VAL) {
        p.bias = {{1, 1, 1500}, {}};
        for (int64_t j = 0; j < 1500; ++j) p.bias.values.push_back(score(j));
        p.sinks = {sink};
        const denominator whole(p.bias.values, sink);
        const reals weights =
            each(p.bias.values, [&](real z) { return z == -inf ? 0 : whole.probability(z); });
        answer want;
        for (int64_t i = 0; i < queries * 3; ++i) {
          reals terms;
          for (int64_t j = 0; j < 1500; ++j)
            terms.push_back(weights.begin()[j] * p.v.at(0, j, i % 3));
          want.out.push_back({sum(terms), 0, 32 * type.epsilon() * largest_size(p.v.values)});
          if (i % 3 == 0) want.logsumexp.push_back(whole.logsumexp(type, 8));
        }
        return fault_in(stored_problem(p, storage(type)).run(weighting::softmax()), want, p,
                        storage(type));
      };
      if (type == f64 && !judges_double) continue;
      const real most = type.largest();
      const std::string none;
      CHECK(holds_for([](int64_t j) { return j % 700 == 90 ? inf : 1; }) == none);
      CHECK(holds_for([](int64_t j) { return j == 1400 ? inf : 1; }, HUGE_VAL) == none);
      CHECK(holds_for([](int64_t) { return 1; }, HUGE_VAL) == none);
      CHECK(holds_for([](int64_t) { return -inf; }) == none);
      CHECK(holds_for([](int64_t) { return -inf; }, 2) == none);
      CHECK(holds_for([](int64_t j) { return j == 1100 ? test::nan : -inf; }) == none);
      CHECK(holds_for([](int64_t j) { return j == 3 ? test::nan : j == 1300 ? inf : 0; }) == none);
      CHECK(holds_for([&](int64_t) { return -most; }) == none);
      CHECK(holds_for([&](int64_t j) { return j < 1200 ? -most : -100; }) == none);
      CHECK(holds_for([&](int64_t j) { return j % 2 == 0 ? -most : most; }) == none);
      CHECK(holds_for([](int64_t j) { return static_cast<real>(j) / 32; }) == none);
      CHECK(holds_for([](int64_t j) { return static_cast<real>(-j); }) == none);
      p.v.values = each(p.v.values, [&](real) { return type.round(most * 0.75L); });
      CHECK(holds_for([](int64_t j) { return j < 128 ? 0 : 4; }) == none);
    }
  }
}

TEST_CASE("attention's sums do not drift over 100,000 keys", "[attention][large]") {
  chooser choose(4);
  for (const format type : {f32, f64}) {
    for (const int64_t queries : {1, 25}) {
      // Equal terms are the hardest, since their roundings all lean one way.
      const auto error_at = [&](int64_t keys) {
        problem p = plain_problem({1, 1, 1, 4}, {{queries, keys}}, type, choose);
        std::fill(p.q.values.begin(), p.q.values.end(), 0);
        for (std::size_t i = 0; i < p.v.values.size(); ++i)
          p.v.values[i] = type.round(1 / static_cast<real>(3 + 2 * (i % 4)));
        const reals out = stored_problem(p, storage(type)).run(weighting::softmax()).out;
        real worst = 0;
        for (std::size_t i = 0; i < out.size(); ++i)
          worst = std::max(worst, std::abs(out[i] / p.v.values[i % 4] - 1) / type.epsilon());
        return worst;
      };
      CHECK(error_at(102'400) <= error_at(1024) + 1);
    }
  }
}
