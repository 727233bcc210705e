// The random bits, and whether draws follow the distributions that they should.
#include "../specs/oracles.hpp"
#include "../support/checks.hpp"
#include "../support/fit.hpp"

using namespace test;

namespace {

constexpr int64_t draws = 20000;

constexpr float logits[] = {0.5F, -1, 2, -infinite, 1, 0, 1.5F};
reals at_temperature(real temperature) {
  return tempered(reals(logits, logits + 7), 1 / temperature);
}
sn::view<const float> many_rows() { return sn::rows(logits, draws, 7, 0); }

}  // namespace

TEST_CASE("Philox4x32-10 gives its known answers") {
  using words = std::array<std::uint32_t, 4>;
  const auto check = [](words c, std::uint32_t k0, std::uint32_t k1, words want) {
    const auto join = [](std::uint32_t low, std::uint32_t high) {
      return std::uint64_t{high} << 32U | low;
    };
    CHECK(philox(c, {k0, k1}) == want);
    const auto block =
        sn::detail::philox(join(c[0], c[1]), sn::rng(join(k0, k1), join(c[2], c[3])));
    CHECK((block.first == join(want[0], want[1]) && block.second == join(want[2], want[3])));
  };
  check({0, 0, 0, 0}, 0, 0, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  check({~0U, ~0U, ~0U, ~0U}, ~0U, ~0U, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  check({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0xa4093822, 0x299f31d0,
        {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("the noise comes from the documented words, at each length", "[not-on-bochs]") {
  for (int64_t cols = 1; cols < 1200; cols += cols < 70 ? 1 : 501) {
    std::vector<double> wide(static_cast<std::size_t>(3 * cols));
    floats narrow(wide.size());
    reals want;
    for (int64_t i = 0; i < 3 * cols; ++i)
      want.push_back(gumbel_of(random_word(i / cols, i % cols)));
    sn::rng r(noise_seed, first_step);
    sn::gumbel_noise(sn::rows(wide.data(), 3, cols), r);
    CHECK(r.step == first_step + 3);
    r.step = first_step;
    for (int64_t row = 0; row < 3; ++row)
      sn::gumbel_noise(sn::row(narrow.data() + row * cols, cols), r);
    CHECK_CLOSE(wide, want, 2, 2 * f64.epsilon());
    CHECK_CLOSE(narrow, want, 2, 2 * f32.epsilon());
  }
}

TEST_CASE("sample draws from the filtered distribution") {
  std::vector<int64_t> drawn(draws);
  sn::rng r(1);
  sn::sampling_options o;
  o.temperature = 0.8;
  sn::sample_rows(many_rows(), drawn, r, o);
  CHECK(fits(drawn, at_temperature(0.8L)));
  CHECK_FALSE(fits(drawn, at_temperature(0.87L)));

  sn::rng again(1);
  for (std::size_t row = 0; row < 50; ++row) CHECK(sn::sample(logits, again, o) == drawn[row]);

  o = {};
  o.top_p = 0.7;
  sn::sample_rows(many_rows(), drawn, r, o);
  CHECK(fits(drawn, softmax_of({-inf, -inf, 2, -inf, 1, -inf, 1.5})));
  CHECK_FALSE(fits(drawn, at_temperature(1)));
}

TEST_CASE("sample inverts the distribution function in index order") {
  const floats flat{-infinite, 3, 3, -infinite, 3, 3, -infinite};
  CHECK(sn::sample(flat, 0) == 1);
  CHECK(sn::sample(flat, 0.25 - 0x1p-54) == 1);
  CHECK(sn::sample(flat, 0.25) == 2);
  CHECK(sn::sample(flat, 1 - 0x1p-53) == 5);
  CHECK(sn::sample(floats{1, not_a_number}, 0.5) == -1);
  CHECK(sn::sample(floats(3, -infinite), 0.5) == -1);

  const floats tied(100000, 1);
  sn::sampling_options o;
  o.top_p = 0.5;
  CHECK(sn::sample(tied, 1 - 0x1p-53, o) == 49999);
  o.top_k = 1000;
  CHECK(sn::sample(tied, 1 - 0x1p-53, o) == 499);
  o = {};
  o.top_p = 0;
  CHECK(sn::sample(logits, 0.99, o) == 2);
  o = {};
  o.min_p = 1;
  CHECK(sn::sample(flat, 0.99, o) == 5);
}

TEST_CASE("sample finds each token's share in a whole vocabulary") {
  for (const std::size_t cols : {1023U, 1024U, 50257U, 128256U}) {
    floats x(cols);
    reals before(cols + 1, 0);
    for (std::size_t i = 0; i < cols; ++i) {
      x[i] = static_cast<float>(i * i % 7) / 8;
      before[i + 1] = before[i] + std::exp(real{x[i]});
    }
    // Both sides of a multiple of 256. Half a share is over 20 epsilon, and the bound is 8.
    for (std::size_t edge = 256; edge < cols; edge += 256 * (1 + edge / 1024)) {
      for (const std::size_t token : {edge - 1, edge}) {
        const real middle = (before[token] + before[token + 1]) / 2 / before[cols];
        CHECK(sn::sample(x, static_cast<double>(middle)) == static_cast<int64_t>(token));
      }
    }
  }
}

TEST_CASE("Gumbel top-k draws without replacement") {
  std::vector<int64_t> pairs(2 * draws);
  sn::rng r(2);
  sn::gumbel_top_k(many_rows(), sn::rows(pairs.data(), draws, 2), r);
  std::vector<int64_t> joint;
  for (std::size_t i = 0; i < pairs.size(); i += 2) joint.push_back(7 * pairs[i] + pairs[i + 1]);
  const auto law = [](const reals& p) {
    reals both;
    for (std::size_t i = 0; i < 49; ++i)
      both.push_back(i / 7 == i % 7 ? 0 : p[i / 7] * p[i % 7] / (1 - p[i / 7]));
    return both;
  };
  CHECK(fits(joint, law(at_temperature(1))));
  CHECK_FALSE(fits(joint, law(at_temperature(1.1L))));
}

TEST_CASE("large and infinite ties are drawn equally often") {
  for (const float tie : {5e9F, infinite}) {
    const floats row{tie, 0, tie};
    std::vector<int64_t> drawn(2000);
    sn::rng r(3);
    sn::gumbel_top_k(sn::rows(row.data(), drawn.size(), 3, 0), drawn, r);
    CHECK(fits(drawn, {0.5, 0, 0.5}));
  }
}

TEST_CASE("hindsight noise explains its draw, and is plain Gumbel noise over all draws") {
  std::vector<int64_t> drawn(draws);
  sn::rng r(4);
  sn::sample_rows(many_rows(), drawn, r);
  floats noise(7 * draws);
  sn::hindsight_gumbel_noise(many_rows(), drawn, sn::rows(noise.data(), draws, 7), r);
  std::vector<int64_t> winners;
  std::vector<int64_t> counterfactual;
  for (auto row = noise.begin(); row != noise.end(); row += 7) {
    counterfactual.push_back(std::max_element(row, row + 7) - row);
    std::transform(row, row + 7, logits, row, std::plus<>());
    winners.push_back(std::max_element(row, row + 7) - row);
  }
  CHECK((winners == drawn));
  CHECK(fits(counterfactual, reals(7, 1 / 7.0L)));
}

TEST_CASE("arithmetic sampling spreads its sequences evenly") {
  std::vector<double> codes(draws);
  sn::rng r(5);
  sn::arithmetic_codes(codes, r);
  CHECK(std::abs(std::remainder(codes[1] - codes[0], 1.0) - 1.0 / (draws + 1)) < 1e-15);
  std::vector<int64_t> first(draws);
  std::vector<int64_t> second(draws);
  sn::arithmetic_sample(many_rows(), first, codes);
  sn::arithmetic_sample(many_rows(), second, codes);
  reals counts(49);
  for (std::size_t i = 0; i < first.size(); ++i)
    ++counts[static_cast<std::size_t>(7 * first[i] + second[i])];
  const reals p = at_temperature(1);
  // Independent draws would be off by about 50.
  for (std::size_t i = 0; i < 49; ++i)
    CHECK(std::abs(counts[i] - draws * p[i / 7] * p[i % 7]) <= 2);
}

TEST_CASE("hindsight noise is fair on the seed that made the draw") {
  const float coin[] = {0, 0};
  const auto x = sn::rows(coin, draws, 2, 0);
  for (const bool by_gumbel : {false, true}) {
    std::vector<int64_t> drawn(draws);
    sn::rng drawing(6);
    sn::rng explaining(6);
    by_gumbel ? sn::gumbel_top_k(x, drawn, drawing) : sn::sample_rows(x, drawn, drawing);
    floats noise(2 * draws);
    sn::hindsight_gumbel_noise(x, drawn, sn::rows(noise.data(), draws, 2), explaining);
    std::vector<int64_t> quartiles;
    for (std::size_t row = 0; row < drawn.size(); ++row) {
      const real below = std::exp(-std::exp(-real{noise[2 * row + 1]}));
      quartiles.push_back(static_cast<int64_t>(4 * below));
    }
    CHECK(fits(quartiles, reals(4, 0.25L)));
  }
}

TEMPLATE_TEST_CASE("an arithmetic code never runs out", "", float, double) {
  // Powers of two use up a code's digits exactly, and leave no rounding error to stand in for them.
  for (const std::size_t cols : {2U, 1000U, 1024U}) {
    const std::vector<TestType> equal(cols);
    for (const double start : {0.0, 0.3, 1 - 0x1p-53}) {
      double code[] = {start};
      int64_t token[1];
      std::vector<int64_t> drawn;
      for (int step = 0; step < 1260; ++step) {
        sn::arithmetic_sample(equal, token, code);
        if (step >= 60) drawn.push_back(token[0] % 2);  // by then no digit of `start` is left
      }
      std::vector<int64_t> triples;
      for (std::size_t i = 0; i < drawn.size(); i += 3)
        triples.push_back(4 * drawn[i] + 2 * drawn[i + 1] + drawn[i + 2]);
      CHECK(fits(triples, reals(8, 0.125L)));
    }
  }
}

TEST_CASE("each step of many arithmetic sequences is a fair draw") {
  std::vector<double> codes(500);
  sn::rng r(8);
  sn::arithmetic_codes(codes, r);
  std::vector<int64_t> drawn(codes.size());
  for (int step = 0; step < 60; ++step) {
    sn::arithmetic_sample(sn::rows(logits, codes.size(), 7, 0), drawn, codes);
    CHECK(fits(drawn, at_temperature(1)));
  }
}

TEST_CASE("hindsight noise makes up for a score that overflowed") {
  floats noise(2);
  sn::rng r(1);
  sn::hindsight_gumbel_noise(floats{-5, -2}, std::vector<int>{0}, noise, r, {0x1p126});
  CHECK_CLOSE(floats{noise[0]}, {3 * 0x1p126L});
}

TEST_CASE("a draw with a packed mask, top-k and top-p from a long row") {
  constexpr std::size_t cols = 1500;
  floats x(cols);
  std::vector<std::int32_t> words((cols + 31) / 32, 0x6DB6DB6D);
  reals z(cols);
  for (std::size_t i = 0; i < cols; ++i) {
    x[i] = static_cast<float>(i * 613 % cols) / 20;
    z[i] = i % 32 % 3 == 1 || i % 32 == 31 ? -inf : x[i];
  }
  const std::vector<std::size_t> order = ranking(z);
  for (std::size_t rank = 30; rank < cols; ++rank) z[order[rank]] = -inf;
  const reals before = softmax_of(z);
  real mass = 0;
  for (const std::size_t token : order) {
    if (mass >= 0.9L) z[token] = -inf;
    mass += before[token];
  }

  std::vector<int64_t> drawn(6000);
  floats logprobs(drawn.size());
  sn::sampling_options o;
  o.keep = sn::bits(words, cols);
  o.temperature = 0.5;
  o.top_k = 30;
  o.top_p = 0.9;
  o.temperature_last = true;
  o.logprob = logprobs;
  sn::rng r(11);
  sn::sample_rows(sn::rows(x.data(), drawn.size(), cols, 0), drawn, r, o);
  const reals want = tempered(z, 2);
  CHECK(fits(drawn, want));
  CHECK_FALSE(fits(drawn, softmax_of(z)));
  reals logs(drawn.size());
  std::transform(drawn.begin(), drawn.end(), logs.begin(),
                 [&](int64_t token) { return std::log(want.begin()[token]); });
  CHECK_CLOSE(logprobs, logs, 16);
}

TEST_CASE("requests with their own seeds and settings draw in a batch what they would alone") {
  for (const std::size_t cols : {40UL, 2000UL}) {
    const floats x = ramp(19 * cols, 4);
    std::vector<sn::rng> batch;
    std::vector<double> uniforms;
    std::vector<double> temperatures;
    std::vector<int> top_k;
    for (int row = 0; row < 19; ++row) {
      batch.emplace_back(100 + row, 7 * row);
      uniforms.push_back(row / 19.0);
      temperatures.push_back(row % 4 * 0.5);
      top_k.push_back(row % 3 == 0 ? 0 : row * row);
    }
    std::vector<sn::rng> alone = batch;
    sn::sampling_options o;
    o.temperature = sn::per_row(temperatures);
    o.top_k = sn::per_row(top_k);
    std::vector<int> by_seed(19);
    std::vector<int> by_uniform(19);
    sn::sample_rows(sn::rows(x.data(), 19, cols), by_seed, batch, o);
    sn::sample_rows(sn::rows(x.data(), 19, cols), by_uniform, uniforms, o);
    for (std::size_t row = 0; row < 19; ++row) {
      o.temperature = temperatures[row];
      o.top_k = top_k[row];
      CHECK(by_seed[row] == sn::sample(sn::row(&x[row * cols], cols), alone[row], o));
      CHECK(by_uniform[row] == sn::sample(sn::row(&x[row * cols], cols), uniforms[row], o));
      CHECK((batch[row].seed == 100 + row && batch[row].step == 7 * row + 1));
    }
  }
}

TEST_CASE("rows with neighbouring seeds draw fairly between them") {
  const reals want = uneven(9, 5, 4);
  const floats x = rounded(each(want, [](real p) { return std::log(p); }));
  std::vector<int64_t> drawn(20000);
  std::vector<sn::rng> each_row(drawn.size());
  for (std::size_t row = 0; row < drawn.size(); ++row) each_row[row].seed = row;
  sn::sample_rows(sn::rows(x.data(), drawn.size(), 9, 0), drawn, each_row);
  CHECK(fits(drawn, want));
}
