// The online state.
#include "../specs/oracles.hpp"
#include "../support/checks.hpp"

using namespace test;

TEST_CASE("blocks, rescaled by their factors, make the whole row's softmax") {
  floats x = ramp(1000, 6);
  std::fill_n(x.begin(), 150, -infinite);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] += static_cast<float>(i) / 100;
  floats weights(x.size(), 9);
  sn::softmax_state<float> state;
  sn::softmax_state<float> watched;
  const auto rescale = [&](int64_t count, double factor) {
    std::for_each(weights.begin(), weights.begin() + count,
                  [=](float& w) { w = static_cast<float>(w * factor); });
  };
  for (int64_t begin = 0; begin < 1000; begin += 100) {
    const float before = state.max;
    const float factor =
        state.update(sn::row(x.data() + begin, 100), sn::row(weights.data() + begin, 100));
    CHECK((factor == 1) == (state.max == before));
    CHECK(watched.observe(sn::row(x.data() + begin, 100)) == factor);
    rescale(begin, factor);
  }
  CHECK(state.max == *std::max_element(x.begin(), x.end()));
  CHECK(watched.sum == state.sum);
  const float for_sink = state.add_sink(20);
  rescale(1000, for_sink / state.sum);
  const reals z(x.begin(), x.end());
  CHECK_CLOSE(weights, softmax_of(z, 20), 24);
  CHECK_CLOSE(floats{state.logsumexp()}, {denominator(z, 20).logsumexp(f32).value}, 2);
}

TEST_CASE("merge") {
  const sn::softmax_state<double> empty;
  CHECK(empty.logsumexp() == -HUGE_VAL);
  const auto [nothing, one, also_one] = sn::merge(empty, empty);
  CHECK((nothing.max == -HUGE_VAL && nothing.sum == 0 && one == 1 && also_one == 1));

  const auto [both, fa, fb] =
      sn::merge(sn::softmax_state<double>{0.1, 2}, sn::softmax_state<double>{500.3, 3});
  CHECK_CLOSE(std::vector<double>{both.max, both.sum, fa, fb},
              {500.3, 3, std::exp(real{0.1} - real{500.3}), 1}, 2);
  CHECK(sn::merge(empty, both).first_factor == 0);
  CHECK(sn::merge(both, both).state.sum == 6);

  const sn::softmax_state<float> two_infinite{infinite, 2};
  CHECK(sn::merge(two_infinite, two_infinite).state.sum == 4);
  CHECK(sn::merge(two_infinite, sn::softmax_state<float>{3, 5}).state.sum == 2);
  const sn::softmax_state<float> poisoned{not_a_number, 1};
  CHECK(std::isnan(sn::merge(two_infinite, poisoned).state.logsumexp()));
  CHECK(std::isnan(sn::merge(poisoned, two_infinite).state.logsumexp()));
}

TEST_CASE("a tile updates each row's state, within its range") {
  const floats tile{1, 9, 9, 1, 2, 9};
  floats weights(6, 9);
  floats factors(2);
  std::vector<sn::softmax_state<float>> states{{3, 1}, {0, 4}};
  sn::score_options o;
  o.range = sn::causal(0);
  sn::softmax_update(sn::rows(tile.data(), 2, 3), sn::rows(weights.data(), 2, 3), states, factors,
                     o);
  const real e = std::exp(1.0L);
  CHECK_CLOSE(weights, {1 / (e * e), 0, 0, 1 / e, 1, 0});
  CHECK_CLOSE(factors, {1, 1 / (e * e)});
  CHECK_CLOSE(floats{states[1].max, static_cast<float>(states[1].sum)},
              {2, 4 / (e * e) + 1 / e + 1});
}

TEMPLATE_TEST_CASE("a state whose sum is 0 has seen nothing, whatever its max", "", float, double) {
  using state = sn::softmax_state<TestType>;
  using values = std::vector<TestType>;
  const real e = std::exp(1.0L);
  const real whole = -1100 + std::log1p(1 / e);
  for (const float stale : {0.0F, 7.0F, infinite}) {
    const state zeroed(stale, 0);
    CHECK(zeroed.logsumexp() == -inf);

    state alone = zeroed;
    alone.observe(values{-infinite});
    values weights(2);
    CHECK(alone.update(values{-1100, -1101}, weights) == 0);
    CHECK_CLOSE(weights, {1, 1 / e});
    CHECK_CLOSE(values{alone.max, alone.logsumexp()}, {-1100, whole});

    state watched = zeroed;
    watched.observe(values{-1100, -1101});
    state sunk = zeroed;
    sunk.add_sink(-1100);
    sunk.add_sink(-1101);
    const auto first = sn::merge(zeroed, alone);
    const auto second = sn::merge(alone, zeroed);
    for (const state& same : {watched, sunk, first.state, second.state})
      CHECK_CLOSE(values{same.max, same.logsumexp()}, {-1100, whole});
    CHECK((first.second_factor == 1 && second.first_factor == 1));
    CHECK(sn::merge(zeroed, zeroed).state.logsumexp() == -inf);

    // Every third row has seen a score already.
    std::vector<state> states(19, zeroed);
    reals want(19, whole);
    for (std::size_t row = 1; row < 19; row += 3) {
      states[row] = {-1100, 1};
      want[row] = -1100 + std::log(2 + 1 / e);
    }
    const values block{-1100, -1101};
    weights.resize(2 * states.size());
    sn::softmax_update(sn::rows(block.data(), 19, 2, 0), sn::rows(weights.data(), 19, 2), states,
                       {});
    values got;
    for (const state& each_row : states) got.push_back(each_row.logsumexp());
    CHECK_CLOSE(got, want);
  }
}
