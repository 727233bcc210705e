// Which columns the filters, top-k and a router pick, on ties and at the ends of the range.
#include <numeric>

#include "../specs/oracles.hpp"
#include "../support/checks.hpp"
#include "../support/extremes.hpp"

using namespace test;

TEST_CASE("min-p drops a score that is out of reach by less than its own last place") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    const T top = 2 / std::numeric_limits<T>::epsilon();
    std::vector<T> y(2);
    sn::sampling_options o;
    o.min_p = 0.5;  // the second has 1 / e of the first's weight
    sn::sampling_probs(std::vector<T>{top, top - 1}, y, o);
    CHECK(y == std::vector<T>{1, 0});
  });
}

TEST_CASE("min-p at a subnormal temperature") {
  const double speck = std::numeric_limits<double>::denorm_min();
  const std::vector<double> x{0, -speck, -2 * speck};
  std::vector<double> y(3);
  sn::sampling_options o = at_temperature(speck);
  o.min_p = 0.5;  // the second has 1 / e of the first's weight
  sn::sampling_probs(x, y, o);
  CHECK(y == std::vector<double>{1, 0, 0});
  o.min_p = 0.15;  // and the third 0.135
  sn::sampling_probs(x, y, o);
  CHECK_CLOSE(y, {1 / (1 + std::exp(-1.0L)), 1 / (1 + std::exp(1.0L)), 0});
}

TEST_CASE("top-n-sigma keeps a score on its edge, where the distance to it overflows") {
  std::vector<double> y(2);
  sn::sampling_options o = at_temperature(0x1p1023);
  o.top_n_sigma = 2;
  sn::sampling_probs(std::vector<double>{0x1p1023, -0x1p1023}, y, o);
  CHECK_CLOSE(y, {1 / (1 + std::exp(-2.0L)), 1 / (1 + std::exp(2.0L))});
}

TEST_CASE("top-n-sigma where the deviation is subnormal") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    const T speck = std::numeric_limits<T>::denorm_min();
    std::vector<T> y(2);
    sn::sampling_options o;
    o.top_n_sigma = 1.9;  // the second is 2 deviations below
    sn::sampling_probs(std::vector<T>{speck, -2 * speck}, y, o);
    CHECK(y == std::vector<T>{1, 0});
  });
}

TEST_CASE("top-k ties go to the lower index") {
  for (const int padding : {0, 30, 5000}) {
    floats x(static_cast<std::size_t>(padding), 0);
    x.insert(x.end(), {6, 9, 9, 2, 9});
    floats probs(5);
    std::vector<int> order(5);
    const std::vector<int> want{padding + 1, padding + 2, padding + 4, padding, padding + 3};
    sn::softmax_top_k(x, probs, order);
    CHECK(order == want);
    order.assign(5, 0);
    sn::top_k_gate(x, probs, order);
    CHECK(order == want);
  }
}

TEMPLATE_TEST_CASE("top-k of a row with few distinct values", "", float, double) {
  for (const std::size_t cols : {300U, 20000U}) {
    const floats wave = ramp(cols);
    for (const float levels : {0.0F, 1.0F, 20.0F}) {
      std::vector<TestType> x(cols);
      for (std::size_t i = 0; i < cols; ++i) x[i] = std::round(wave[i] * levels);
      x[cols - 2] = x[cols / 2] = 50;
      std::vector<int> order(cols);
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](std::size_t a, std::size_t b) { return x[a] > x[b]; });
      for (const std::size_t k : {1U, 4U, 100U, 257U, 3000U}) {
        CAPTURE(cols, levels, k);
        std::vector<TestType> values(std::min(k, cols));
        std::vector<int> indices(values.size());
        sn::top_k(x, values, indices);
        CHECK(std::equal(indices.begin(), indices.end(), order.begin()));
      }
    }
  }
}

TEST_CASE("top-p of a long row that is peaked or flat") {
  constexpr std::size_t cols = 20000;
  floats x = ramp(cols, 3);
  floats y(cols);
  x[7001] = 60;
  reals want(cols);
  want[7001] = 1;
  sn::sampling_options o;
  for (const double p : {0.0, 1e-300, 0.95}) {
    o.top_p = p;
    sn::sampling_probs(x, y, o);
    CHECK_CLOSE(y, want, 0);
  }
  o.top_p = 0.25;
  sn::sampling_probs(floats(cols, 2), y, o);
  want.assign(cols, 0);
  std::fill_n(want.begin(), cols / 4, 4.0L / cols);
  CHECK_CLOSE(y, want);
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

TEST_CASE("a router's sqrt_softplus at the ends of the range") {
  floats weights(2);
  std::vector<int> experts(2);
  sn::routing_options o;
  o.score = sn::router_score::sqrt_softplus;
  sn::route(floats{-900, -500, -502}, weights, experts, o);  // every score rounds to 0
  CHECK_CLOSE(weights, softmax_of({0, -1}));
  sn::route(floats{infinite, 3e38F, infinite}, weights, experts, o);
  CHECK((experts == std::vector<int>{0, 2} && weights == floats{0.5, 0.5}));

  const floats bias{-infinite, 0, 0};
  o.selection_bias = bias;
  o.normalize = false;
  sn::route(floats{infinite, -150, 0x1p126F}, weights, experts, o);  // softplus(-150) is no float
  CHECK(experts == std::vector<int>{2, 1});
  CHECK_CLOSE(weights, {0x1p63L, std::exp(-75.0L)});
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
