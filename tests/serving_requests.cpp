// A server's ordinary inputs, none of which may stop a batch.
#include "specs/oracles.hpp"
#include "support/checks.hpp"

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
