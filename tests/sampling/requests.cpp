// A server's requests: ordinary ones, none of which may stop a batch, and those that are refused.
#include "../specs/oracles.hpp"
#include "../support/checks.hpp"
#include "../support/refusals.hpp"

using namespace test;

TEMPLATE_TEST_CASE("a token with no logit is skipped", "", std::uint16_t, int, std::int64_t) {
  const std::vector<TestType> tokens{1, 3, 8192, std::numeric_limits<TestType>::max() - 1, 2};
  floats x{2, 2, 2, 2, 2};
  sn::penalize(sn::row(x.data(), 3), tokens, {2});
  CHECK(x == floats{2, 1, 1, 2, 2});
  sn::add_at(sn::row(x.data(), 3), tokens, floats{10, 20, 30, 40, 50});
  CHECK(x == floats{2, 11, 51, 2, 2});
}

TEST_CASE("a negative setting acts as 0 does") {
  using setting = sn::row_value sn::sampling_options::*;
  const int negative[] = {-1, 1, -5};
  const int zero[] = {0, 1, 0};
  for (const setting which : {&sn::sampling_options::top_k, &sn::sampling_options::top_n_sigma,
                              &sn::sampling_options::min_p, &sn::sampling_options::temperature}) {
    for (const std::size_t cols : {9U, 3000U}) {
      const floats x = ramp(3 * cols, 2);
      const auto results = [&](const int(&values)[3]) {
        sn::sampling_options o;
        o.top_k = 7;
        o.*which = sn::per_row(values);
        floats probs(x.size());
        sn::sampling_probs(sn::rows(x.data(), 3, cols), sn::rows(probs.data(), 3, cols), o);
        std::vector<int> tokens(3);
        sn::rng r(9);
        sn::sample_rows(sn::rows(x.data(), 3, cols), tokens, r, o);
        return std::pair(probs, tokens);
      };
      CHECK((results(negative) == results(zero)));
    }
  }
}

TEST_CASE("the token of a failed draw has a log-probability of -inf") {
  const floats x{0, 0, -infinite, -infinite, not_a_number, 1};
  floats logprobs(3);
  sn::log_softmax_at(sn::rows(x.data(), 3, 2), std::vector<int>{1, -1, -1}, logprobs);
  CHECK_CLOSE(logprobs, {-std::log(2.0L), -inf, -inf});
}

TEST_CASE("a k beyond the columns is padded, as if the missing ones were excluded") {
  using out = sn::view<float>;
  using columns = sn::view<int>;
  using kernel = void (*)(out, out, columns);
  const kernel kernels[] = {
      [](out x, out y, columns i) { sn::top_k(x, y, i); },
      [](out x, out y, columns i) { sn::softmax_top_k(x, y, i); },
      [](out x, out y, columns i) { sn::log_softmax_top_k(x, y, i); },
      [](out x, out y, columns i) { sn::top_k_gate(x, y, i); },
      [](out x, out y, columns i) { sn::route(x, y, i); },
      [](out x, out y, columns i) { sn::route(x, y, i, {sn::router_score::sigmoid}); },
      [](out x, out /*y*/, columns i) {
        sn::rng r(1);
        sn::gumbel_top_k(x, i, r);
      }};
  const std::pair<std::size_t, std::size_t> sizes[] = {{0, 2},  {1, 2},     {2, 3},
                                                       {2, 70}, {300, 301}, {5000, 5003}};
  for (const kernel best_of : kernels) {
    for (const auto& [cols, k] : sizes) {
      const std::size_t rows = cols > 2 ? 2 : 19;
      floats x = ramp(rows * k, 3);
      for (std::size_t i = 0; i < x.size(); ++i) x[i] = i % k < cols ? x[i] : -infinite;
      x[0] = cols == 2 ? not_a_number : x[0];
      floats got(x.size(), 42);
      floats want = got;
      std::vector<int> chosen(x.size(), 42);
      std::vector<int> wanted = chosen;
      best_of(sn::rows(x.data(), rows, cols, k), sn::rows(got.data(), rows, k),
              sn::rows(chosen.data(), rows, k));
      best_of(sn::rows(x.data(), rows, k), sn::rows(want.data(), rows, k),
              sn::rows(wanted.data(), rows, k));
      CHECK((chosen == wanted && chosen.back() == -1));
      CHECK_CLOSE(got, reals(want.begin(), want.end()));
    }
  }
}

TEST_CASE("a router with 0 groups has no limit, and one with small groups pads") {
  const floats x{5, 0, 4.9F, 0, 4.8F, 0, 0, 0};
  floats weights(3);
  std::vector<int> experts(3);
  sn::routing_options o;
  o.groups = o.top_groups = 0;
  sn::route(x, weights, experts, o);
  CHECK(experts == std::vector<int>{0, 2, 4});
  o.groups = 4;
  o.top_groups = 1;
  sn::route(x, weights, experts, o);
  CHECK(experts == std::vector<int>{0, 1, -1});
  CHECK_CLOSE(weights, softmax_of({5, 0, -inf}));
}

TEMPLATE_TEST_CASE("penalize counts a long history over a large vocabulary", "", std::int32_t,
                   std::uint32_t, std::int64_t, std::uint64_t) {
  constexpr std::size_t cols = 3 * 8192 + 5;
  floats x = ramp(cols, 4);
  std::vector<TestType> history(131072);
  std::vector<int> counts(cols);
  for (std::size_t i = 0; i < history.size(); ++i) {
    const std::size_t token =
        i % 2 == 0 || i < 9000 ? cols - 1 : i * i / 7 % cols;  // one beyond 2^16 times
    history[i] = static_cast<TestType>(i % 1001 == 0 ? ~std::size_t{0} : token);
    counts[token] += i % 1001 == 0 ? 0 : 1;
  }
  reals want(x.begin(), x.end());
  for (std::size_t i = 0; i < cols; ++i) {
    if (counts[i] > 0) want[i] = (x[i] > 0 ? x[i] / 2 : x[i] * 2) - counts[i] * 0.25L - 3;
  }
  REQUIRE((counts.back() > 65536 && std::count(counts.begin(), counts.end(), 0) > 0));
  sn::penalize(x, history, {2, 0.25, 3});
  CHECK_CLOSE(x, want, 0.5);
}

TEMPLATE_TEST_CASE("penalize counts in any range of the vocabulary, however many tokens repeat", "",
                   std::int32_t, std::int64_t) {
  constexpr TestType cols = 2 * 163840 + 77;
  // Tokens that repeat side by side, far apart, and hardly at all.
  for (const TestType spacing : {1, 37, 0}) {
    std::vector<TestType> history{0,        163839, 163840, 163840,    cols - 1,
                                  cols - 1, cols,   -1,     INT32_MIN, INT32_MAX};
    for (TestType i = 0; i < 20000; ++i)
      history.push_back(spacing == 0 ? i * 7919 % cols : 5 + i * 7 % 8501 * spacing);
    floats want(cols);
    for (const TestType token : history) {
      if (token < 0 || token >= cols) continue;
      float& logit = want[static_cast<std::size_t>(token)];
      logit -= logit == 0 ? 1.5F : 1;
    }
    floats x(cols);
    sn::penalize(x, history, {1, 1, 0.5});
    CHECK((x == want));
  }
}

TEST_CASE("lists may be shared, narrow, strided or empty, and settings may be each row's own") {
  floats x{2, -2, 4, 2, -2, 4};
  const auto rows = sn::rows(x.data(), 2, 3);
  const double repetition[] = {1, 2};
  const double presence[] = {1, 0};
  const std::uint8_t shared[] = {0, 255, 1, 1};
  sn::penalize(rows, shared, {sn::per_row(repetition), 0, sn::per_row(presence)});
  CHECK(x == floats{1, -3, 4, 1, -4, 4});
  sn::penalize(rows, std::vector<int>(), {2});
  sn::add_at(rows, std::vector<int>(), floats());
  CHECK(x == floats{1, -3, 4, 1, -4, 4});

  floats bytes(256);  // so 255 is a token, and no padding
  sn::penalize(bytes, shared, {1, 0, 1});
  CHECK(bytes[255] == -1);

  const std::int16_t by_column[] = {2, 0, 2, -7};
  sn::add_at(rows, sn::along(by_column, {2, 2}, 0), floats{10, 100});
  CHECK(x == floats{1, -3, 114, 11, -4, 4});
  const std::int8_t banned[] = {1, 2};
  x = {-infinite, infinite, not_a_number};
  sn::add_at(x, banned, floats{-infinite});
  sn::add_at(x, std::vector<int>{0}, floats{infinite});
  CHECK(x == floats(3, -infinite));
}

TEST_CASE_METHOD(fixture, "bad requests to a server's kernels") {
  const std::vector<int> history{0, 1, 2, 3, -1, 4};
  REFUSES("history is float, but must be an integer type", sn::penalize(out, floats{0}));
  REFUSES("history is 1 x 2 x 1, but must be 1 x 3 x 1",
          sn::penalize(out, sn::rows(history.data(), 2, 1)));
  REFUSES("repetition must be > 0", sn::penalize(out, history, {0}));
  REFUSES("values is 1 x 1 x 3, but must be 1 x 1 x 2",
          sn::add_at(out, std::vector<int>{0, 1}, few));
  REFUSES("overlaps x", sn::add_at(few, std::vector<int>{2, 1, 0}, few));

  const auto weights = sn::rows(y.data(), 3, 3);
  const auto experts = sn::rows(indices.data(), 3, 3);
  const auto by = sn::router_score::sigmoid;
  REFUSES("route: groups is 3, which does not divide the 4 experts",
          sn::route(in, weights, experts, {by, {}, 3}));
  REFUSES("groups is -2", sn::route(in, weights, experts, {by, {}, -2, 1}));
  REFUSES("top_groups must be from 1 to the 2 groups, but is 3",
          sn::route(in, weights, experts, {by, {}, 2, 3}));
  REFUSES("groups is 2, so it needs top_groups", sn::route(in, weights, experts, {by, {}, 2}));
  REFUSES("from 1 to the 1 groups, but is 2", sn::route(in, weights, experts, {by, {}, 0, 2}));
  REFUSES("from 1 to the 2 groups, but is -1", sn::route(in, weights, experts, {by, {}, 2, -1}));
  REFUSES("selection_bias is 1 x 1 x 3", sn::route(in, weights, experts, {by, few}));

  const auto drawn = sn::row(indices.data(), 3);
  REFUSES("draws must be in [0, 1), but is 1 for row 2",
          sn::sample_rows(in, drawn, std::vector<double>{0, 0.5, 1}));
  REFUSES("draws is 1 x 1 x 1, but must be 1 x 3 x 1", sn::sample_rows(in, drawn, sn::row(&r, 1)));
  REFUSES("draws overlaps itself", sn::sample_rows(in, drawn, sn::rows(&r, 3, 1, 0)));
  sampling.logprob = few;
  REFUSES("the option logprob has no meaning", sn::sampling_probs(in, out, sampling));

  const auto q = sn::rows(x.data(), 2, 4);
  REFUSES("draft must be integers, but is 0.5 for row 1",
          sn::speculative_sample(in, q, floats{0, 0.5}, r));
  REFUSES("draft must be integers", sn::speculative_sample(in, q, floats{not_a_number, 0}, r));
  REFUSES("draft is absent", sn::speculative_sample(in, q, {}, r));
  REFUSES("q is 1 x 3 x 4, but must be 1 x 2 x 4",
          sn::speculative_sample(in, in, std::vector<int>{0, 0}, r));
  REFUSES("draft is 1 x 1 x 1, but must be 1 x 2 x 1",
          sn::speculative_sample(in, q, std::vector<int>{0}, r));
  REFUSES("gate is 1 x 2 x 4", sn::gated_rms_norm(in, q, out, sn::gating::after_norm, 0));
  REFUSES("k must be >= 0", sn::soft_top_k(in, out, -1));
}
