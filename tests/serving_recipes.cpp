// The listings of docs/serving-recipes.md, which the build extracts, against each definition.
#include "specs/filters.hpp"
#include "support/checks.hpp"
#include "support/fit.hpp"

#include "serving-recipes.hpp"

using namespace test;

namespace {

sn::view<float> one_row(floats& values) { return sn::row(values.data(), values.size()); }
real logistic(real z) { return 1 / (1 + std::exp(-z)); }

floats wave(std::size_t count, double step, double height) {
  floats values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] = static_cast<float>(height * std::sin(step * static_cast<double>(i * i + 1)));
  return values;
}

struct routed {
  floats logits = wave(256, 0.37, 3);
  floats bias = wave(256, 0.91, 0.3);
  reals z{logits.begin(), logits.end()};
  floats weights = floats(8);
  std::vector<int> experts = std::vector<int>(8);
  sn::view<int> chosen = sn::row(experts.data(), 8);

  // Checks that the experts are the best 8 by `merit`, and returns their values of `s`.
  reals of_best(const reals& merit, const reals& s) const {
    const std::vector<std::size_t> order = ranking(merit);
    CHECK(std::vector<std::size_t>(experts.begin(), experts.end()) ==
          std::vector<std::size_t>(order.begin(), order.begin() + 8));
    reals picked(8);
    for (std::size_t slot = 0; slot < 8; ++slot) picked[slot] = s[order[slot]];
    return picked;
  }
};

// A distribution as the engines hold it: a logit for each token, and -inf once it is dropped.
struct chain {
  reals z;

  void penalize(const std::vector<int>& seen, real repetition, real frequency, real presence) {
    for (std::size_t token = 0; token < z.size(); ++token) {
      const auto count =
          static_cast<real>(std::count(seen.begin(), seen.end(), static_cast<int>(token)));
      if (count > 0)
        z[token] = (z[token] > 0 ? z[token] / repetition : z[token] * repetition) -
                   count * frequency - presence;
    }
  }

  void temperature(real t) {
    z = each(z, [=](real v) { return v / t; });
  }

  void top_k(std::size_t k) {
    const std::vector<std::size_t> order = ranking(z);
    for (; k < z.size(); ++k) z[order[k]] = -inf;
  }

  void top_p(real p) {
    const reals shares = softmax_of(z);
    std::size_t kept = 0;
    for (const std::size_t token : ranking(z)) {
      kept += p > 0 ? 1 : 0;
      p -= shares[token];
    }
    top_k(kept);
  }

  void min_p(real p) {
    const real least = largest_of(z) + std::log(p);
    z = each(z, [=](real v) { return v < least ? -inf : v; });
  }
};

struct sampled {
  floats logits = wave(60, 0.37, 3);
  serving::request r{{}, 30, {4, 9}, {1.5F, -infinite}, 1.3, 0.2, 0.4, 0.6, 12, 0.8, 0.3};
  chain want{reals(logits.begin(), logits.end())};

  sampled() {
    for (int i = 0; i < 100; ++i) r.history.push_back(i < 36 ? i : 30 + i * i % 23);
    want.z[4] += 1.5L;
    want.z[9] = -inf;
  }

  std::vector<int> last(int64_t count) const { return {r.history.end() - count, r.history.end()}; }

  bool follows(std::int64_t (*engine)(serving::view, serving::request&)) {
    std::vector<int64_t> drawn(3000);
    for (int64_t& token : drawn) {
      floats own = logits;
      token = engine(one_row(own), r);
    }
    return fits(drawn, softmax_of(want.z));
  }
};

}  // namespace

TEST_CASE_METHOD(routed, "the router of DeepSeek-V3") {
  serving::deepseek_v3(one_row(logits), one_row(bias), one_row(weights), chosen);
  const reals s = each(z, logistic);
  reals merit = s;
  for (std::size_t i = 0; i < 256; ++i) merit[i] += bias[i];
  reals groups;
  for (auto first = merit.begin(); first != merit.end(); first += 32) {
    reals own(first, first + 32);
    std::sort(own.rbegin(), own.rend());
    groups.push_back(own[0] + own[1]);
  }
  const std::vector<std::size_t> unlimited = ranking(merit);
  for (std::size_t rank = 4; rank < 8; ++rank)
    std::fill_n(&merit[32 * ranking(groups)[rank]], 32, -inf);
  CHECK_FALSE(std::equal(unlimited.begin(), unlimited.begin() + 8, ranking(merit).begin()));
  CHECK_CLOSE(weights, each(normalized(of_best(merit, s)), [](real w) { return 2.5L * w; }), 12);
}

TEST_CASE_METHOD(routed, "the router of DeepSeek-V4") {
  serving::deepseek_v4(one_row(logits), one_row(bias), one_row(weights), chosen);
  const reals s = each(z, [](real v) { return std::sqrt(std::log1p(std::exp(v))); });
  reals merit = s;
  for (std::size_t i = 0; i < 256; ++i) merit[i] += bias[i];
  CHECK_CLOSE(weights, each(normalized(of_best(merit, s)), [](real w) { return 1.5L * w; }), 12);
}

TEST_CASE_METHOD(routed, "the routers of Qwen3, gpt-oss and Llama 4") {
  serving::qwen3(one_row(logits), false, one_row(weights), chosen);
  CHECK_CLOSE(weights, of_best(z, softmax_of(z)));
  serving::qwen3(one_row(logits), true, one_row(weights), chosen);
  CHECK_CLOSE(weights, normalized(of_best(z, softmax_of(z))));
  serving::llama4(one_row(logits), one_row(weights), chosen);
  CHECK_CLOSE(weights, of_best(z, each(z, logistic)));
  serving::gpt_oss(one_row(logits), one_row(bias), one_row(weights), chosen);
  for (std::size_t i = 0; i < 256; ++i) z[i] = logits[i] + bias[i];
  CHECK_CLOSE(weights, softmax_of(of_best(z, z)));
}

TEST_CASE_METHOD(routed, "llama.cpp's w_scale multiplies the weights, unless it is 0") {
  for (std::size_t i = 0; i < 256; ++i) z[i] = logits[i] + bias[i];
  serving::softmax_weight(one_row(logits), one_row(bias), 0, one_row(weights), chosen);
  const reals unscaled = softmax_of(of_best(z, z));
  CHECK_CLOSE(weights, unscaled);
  serving::softmax_weight(one_row(logits), one_row(bias), 4, one_row(weights), chosen);
  CHECK_CLOSE(weights, each(unscaled, [](real w) { return 4 * w; }));
}

TEST_CASE_METHOD(routed, "spare slots are made safe to gather") {
  logits = {-infinite, 1, -infinite, 1};
  serving::qwen3(one_row(logits), true, one_row(weights), chosen);
  serving::fill_spare_slots(experts);
  CHECK(experts == std::vector<int>{1, 3, 0, 0, 0, 0, 0, 0});
  CHECK(weights == floats{0.5, 0.5, 0, 0, 0, 0, 0, 0});
}

TEST_CASE_METHOD(sampled, "vLLM and transformers keep top-k's ties, and llama.cpp does not") {
  logits = {1, 2, 0, 1, 1};
  r = {{}, 0, {}, {}, 1, 0, 0, 1, 2, 1, 0};
  want.z = {1, 2, -inf, 1, 1};
  CHECK(follows(serving::vllm));
  CHECK(follows(serving::transformers));
  want.z = {1, 2, -inf, -inf, -inf};
  CHECK(follows(serving::llama_cpp));
  r.top_k = -1;
  want.z = {1, 2, 0, 1, 1};
  CHECK(follows(serving::vllm));
}

TEST_CASE_METHOD(sampled, "the sampler chain of llama.cpp") {
  want.penalize(last(64), 1.3L, 0.2L, 0.4L);
  want.top_k(12);
  want.top_p(0.8L);
  want.min_p(0.3L);
  want.temperature(0.6L);
  CHECK(follows(serving::llama_cpp));
  CHECK_FALSE(follows(serving::vllm));
}

TEST_CASE_METHOD(sampled, "the sampler chain of vLLM") {
  want.penalize(r.history, 1.3L, 0, 0);
  want.penalize(last(70), 1, 0.2L, 0.4L);
  want.temperature(0.6L);
  want.min_p(0.3L);
  want.top_k(12);
  want.top_p(0.8L);
  CHECK(follows(serving::vllm));
  CHECK_FALSE(follows(serving::transformers));
}

TEST_CASE_METHOD(sampled, "the sampler chain of transformers") {
  want.penalize(r.history, 1.3L, 0, 0);
  want.temperature(0.6L);
  want.top_k(12);
  want.top_p(0.8L);
  want.min_p(0.3L);
  CHECK(follows(serving::transformers));
  CHECK_FALSE(follows(serving::llama_cpp));
}

TEST_CASE_METHOD(sampled,
                 "the chains of llama.cpp and transformers pass their further filters on") {
  const reals z(logits.begin(), logits.end());
  const auto expect = [&](const filter_settings& settings) {
    want.z = each(filtered_row(z, settings, f32).probabilities, [](real p) { return std::log(p); });
  };
  r = {{}, 0, {}, {}, 1, 0, 0, 1.4, 30, 0.97, 0, 0.7, 0.04, 0.05, 0.5, 0.06, 3};
  expect({1.4, 0, 30, 0.97, 0, true, false, 0.7, 0, 0, 0.5, 0.06, 3});
  CHECK(follows(serving::llama_cpp));
  expect({1.4, 0, 30, 0.97, 0, false, false, 0.7, 0.04, 0.05, 0, 0.1, 3});
  CHECK(follows(serving::transformers));
  CHECK_FALSE(follows(serving::llama_cpp));
}

TEST_CASE("DRY penalizes each token by the longest repeat that it would extend") {
  const auto penalized = [](const std::vector<int>& history, const std::vector<int>& breakers) {
    floats logits(6);
    serving::dry(one_row(logits), history, breakers, 0.5, 3);
    return logits;
  };
  // The end, 0 1 2, was followed by 3, its last two tokens by 3 and by 4, and its last one by 5.
  const std::vector<int> history{0, 1, 2, 3, 1, 2, 4, 1, 2, 3, 2, 5, 0, 1, 2};
  CHECK(penalized(history, {}) == floats{0, 0, 0, -1.5, -0.5, 0});
  CHECK(penalized(history, {0}) == floats{0, 0, 0, -0.5, -0.5, 0});
  CHECK(penalized(history, {4}) == floats{0, 0, 0, -1.5, 0, 0});
  CHECK(penalized(history, {1}) == floats(6));
  CHECK(penalized({}, {}) == floats(6));
  CHECK(penalized(std::vector<int>(500, 1), {}) == floats{0, -1e30F, 0, 0, 0, 0});
}

TEST_CASE("DRY is off at a multiplier of 0 or a base below 1, however long the repeat") {
  const std::vector<int> loop(1400, 1);
  floats logits(2);
  serving::dry(one_row(logits), loop, {}, 0);
  serving::dry(one_row(logits), {1, 1, 1}, {}, 0.8, 0.5);
  CHECK(logits == floats(2));
}

TEST_CASE("DRY spares a token that follows no other, even at an allowed length of 0") {
  floats logits(2);
  serving::dry(one_row(logits), {0, 1}, {}, 0.5, 2, 0);
  CHECK(logits == floats{0, -0.5});
}

TEST_CASE("Mirostat draws within its bound, and brings the surprise to its target") {
  floats logits(500);
  for (std::size_t i = 0; i < 500; ++i) logits[i] = -std::log(static_cast<float>(i + 1));
  const reals p = tempered({logits.begin(), logits.end()}, 1 / real{0.9});
  serving::mirostat state{3};
  sn::rng r(2);
  real surprises = 0;
  for (int step = 0; step < 1000; ++step) {
    const real mu = state.mu;
    const reals kept = normalized(
        each(p, [&](real own) { return -std::log2(own) <= mu || own == p[0] ? own : 0; }));
    const real surprise = -std::log2(kept.begin()[state.draw(one_row(logits), r, 0.9)]);
    REQUIRE(std::abs(state.mu - (mu - 0.1L * (surprise - 3))) < 1e-5);
    surprises += surprise;
  }
  CHECK(std::abs(surprises / 1000 - 3) < 0.05);
}

TEST_CASE("the recipe for a draw with its top log-probabilities") {
  floats logits = wave(60, 0.37, 3);
  const reals z(logits.begin(), logits.end());
  sn::rng r(3);
  sn::sampling_options filters;
  filters.top_k = 3;
  const serving::reply reply = serving::draw_with_logprobs(one_row(logits), r, filters);
  CHECK(std::count(reply.top_tokens, reply.top_tokens + 3, reply.token) == 1);
  const denominator whole(z);
  CHECK_CLOSE(floats{reply.logprob}, {whole.log_probability(z.begin()[reply.token])});
  for (std::size_t slot = 0; slot < 5; ++slot) {
    CHECK(reply.top_tokens[slot] == static_cast<int>(ranking(z)[slot]));
    CHECK_CLOSE(floats{reply.top_logprobs[slot]}, {whole.log_probability(z[ranking(z)[slot]])});
  }
}

TEST_CASE("the recipes for AdaLN, Llama's norm and Mamba-2's") {
  floats x{0, 200, 500, 100, 300, 0, 0, 400};
  const floats scale{0, 1, 2, 3};
  const floats shift{10, 20, 30, 40};
  serving::ada_ln({x.data(), {2, 2, 2}}, scale.data(), shift.data());
  CHECK_CLOSE(x, {9, 22, 11, 18, 33, 36, 27, 44});

  const floats values = wave(64, 0.37, 3);
  const floats gains = wave(64, 0.91, 2);
  std::vector<sn::bf16> h(values.begin(), values.end());
  std::vector<sn::bf16> w(gains.begin(), gains.end());
  const reals z = each(reals(values.begin(), values.end()), [](real v) { return bf16.round(v); });
  const real root = std::sqrt(spread(z, false).variance + 1e-6L);
  serving::llama_norm(sn::row(h.data(), 64), sn::row(w.data(), 64), 1e-6);
  int unlike_one_rounding = 0;
  for (std::size_t i = 0; i < 64; ++i) {
    const real gain = bf16.round(gains[i]);
    CHECK(static_cast<float>(h[i]) == bf16.round(gain * bf16.round(z[i] / root)));
    unlike_one_rounding += static_cast<float>(h[i]) != bf16.round(gain * z[i] / root) ? 1 : 0;
  }
  CHECK(unlike_one_rounding > 0);

  x = {1, -1, 0, 5};
  const floats gate{100, 100, 7, 100};
  serving::mamba2_norm(x.data(), gate.data(), shift.data(), 1, 4, 2);
  CHECK_CLOSE(x, {10, -20, 0, 40 * std::sqrt(2.0L)});
}

TEST_CASE("the recipes for attention over batch x heads x queries x keys") {
  const floats scores = wave(2UL * 3 * 2 * 4, 0.37, 8);
  const floats masks{0,         -infinite, 1, 0, 0, 0, 0,         0,
                     -infinite, -infinite, 0, 2, 0, 0, -infinite, 0};
  floats causal = scores;
  floats masked = scores;
  serving::attention(causal.data(), 2, 3, 2, 4, 0.25);
  serving::masked_attention(masked.data(), masks.data(), 2, 3, 2, 4, 0.25);
  for (std::size_t row = 0; row < 12; ++row) {
    reals seen(4);
    reals shifted(4);
    for (std::size_t key = 0; key < 4; ++key) {
      const float z = scores[4 * row + key] / 4;
      seen[key] = key <= 2 + row % 2 ? z : -inf;
      shifted[key] = z + masks[row / 6 * 8 + row % 2 * 4 + key];
    }
    CHECK_CLOSE(floats(&causal[4 * row], &causal[4 * row] + 4), softmax_of(seen));
    CHECK_CLOSE(floats(&masked[4 * row], &masked[4 * row] + 4), softmax_of(shifted));
  }
}
