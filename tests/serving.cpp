// The serving kernels on what the contract suite does not make: long lists, many groups and teams.
#include <thread>

#include "specs/oracles.hpp"
#include "support/checks.hpp"

using namespace test;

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

TEST_CASE("a router's ties, masks and saturated scores") {
  floats weights(2);
  std::vector<int> experts(2);
  sn::routing_options o;
  o.score = sn::router_score::sigmoid;
  sn::route(floats{50, 70, 60}, weights, experts, o);  // every sigmoid rounds to 1
  CHECK((experts == std::vector<int>{1, 2} && weights == floats{0.5, 0.5}));
  sn::route(floats{-300, -200, -201}, weights, experts, o);  // and here to 0
  CHECK_CLOSE(weights, softmax_of({0, -1}));

  o.groups = 3;
  o.top_groups = 1;
  sn::route(floats{0, 1, 3, 2, 3, 2.5}, weights, experts, o);
  CHECK(experts == std::vector<int>{2, 3});
  floats bias{0, 0, 0.25, -infinite, 0, 0};
  o.selection_bias = bias;
  sn::route(floats{-9, -9, 9, 9, 0, 0}, weights, experts, o);  // a group of one counts as that one
  CHECK((experts == std::vector<int>{2, -1} && weights == floats{1, 0}));
  bias[0] = not_a_number;
  sn::route(floats(6), weights, experts, o);
  CHECK(experts == std::vector<int>{-1, -1});
  CHECK_CLOSE(weights, {test::nan, test::nan});
}

TEST_CASE("soft_top_k at the ends of its range, and across a wide gap") {
  const floats x{3, -infinite, infinite, -1};
  floats y(4);
  sn::soft_top_k(x, y, 0);
  CHECK(y == floats{0, 0, 0, 0});
  sn::soft_top_k(x, y, 7);
  CHECK(y == floats{1, 0, 1, 1});
  sn::soft_top_k(floats{60, -60, 60, -60}, y, 2);
  CHECK_CLOSE(y, {1, std::exp(-60.0L), 1, std::exp(-60.0L)}, 500);

  // The threshold is more than 10 above every score.
  floats flat(100000);
  sn::soft_top_k(flat, flat, 1);
  CHECK_CLOSE(flat, reals(100000, 1e-5L), 64);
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

TEST_CASE("packed flags from a pointer, an array or a container, and as a bank's active set") {
  const std::uint32_t words[] = {0x80000001U, 0x2U};
  const std::vector<std::int32_t> signed_words{INT32_MIN + 1, 2};
  floats want(34);
  want[0] = want[31] = want[33] = 0.5;
  for (const sn::operand_view& keep :
       {sn::bits(words, 34), sn::bits(&words[0], 1, 34), sn::bits(signed_words, 34),
        sn::bits(sn::any_view(words, sn::dtype::u32, {1, 1, 2}), 34)}) {
    floats y(34);
    sn::sigmoid(y, y, {1, 0, {}, 1, keep});
    CHECK(y == want);
  }
  const std::uint32_t padded[] = {1, 3, 2, 3};
  floats two_rows(4);
  sn::score_options o;
  o.keep = sn::bits(sn::rows(padded, 2, 2), 2, 2);
  sn::softmax(sn::rows(two_rows.data(), 2, 2), sn::rows(two_rows.data(), 2, 2), o);
  CHECK(two_rows == floats{1, 0, 0, 1});

  floats x{0, 1, 1, 0};
  const floats logsumexp{1, 1};
  sn::dynamic_inverted_softmax(sn::rows(x.data(), 2, 2), sn::rows(x.data(), 2, 2),
                               {1, logsumexp, sn::bits(words + 1, 2)});
  CHECK_CLOSE(x, {std::exp(-1.0L), 1, 1, 0});
}

TEST_CASE("MALA's last term is left out where its divisor is 0") {
  floats y(2);
  sn::mala_weights(floats{1, -2}, y, 1);
  CHECK(y == floats{1.5F, -1.5F});
  sn::mala_weights(floats{0, 0}, y, 0);
  CHECK(y == floats{0, 0});
}

TEST_CASE("the finishing step may overwrite the features, and divides by a Z that overflows") {
  const floats products{6, -3};
  floats features{1, 2};
  sn::finish_linear_attention(products, features, floats{1, 1}, features, sn::linear_rule::plus_eps,
                              0);
  CHECK(features == floats{2, -1});
  const floats large{1e15F, 1};
  sn::finish_linear_attention(products, large, large, features, sn::linear_rule::plus_eps, 0,
                              {1e10});
  const real dot = real{large[0]} * large[0] + 1;
  CHECK_CLOSE(features, {6 / dot, -3 / dot});
  sn::finish_linear_attention(products, floats(3), floats(3), features, sn::linear_rule::plus_eps,
                              0);
  CHECK(features == floats{0, 0});
}

TEST_CASE("an infinite sink leaves log-probabilities of -inf in a row that the stack cannot hold") {
  const floats x = ramp(5000);
  floats logprobs(2);
  std::vector<int> indices(2);
  sn::score_options o;
  o.scale = 2;
  o.sink = infinite;
  sn::log_softmax_top_k(x, logprobs, indices, o);
  CHECK_CLOSE(logprobs, {-inf, -inf});
}
