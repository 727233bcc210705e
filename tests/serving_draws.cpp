// Whether the draws that a server makes follow their distributions, and use their own steps.
#include "specs/oracles.hpp"
#include "support/checks.hpp"
#include "support/fit.hpp"

using namespace test;

namespace {

floats rounded(const reals& values) { return {values.begin(), values.end()}; }

// Probabilities with no two alike, and a 0 in every `gap`th place.
reals uneven(std::size_t count, std::size_t step, std::size_t gap) {
  reals terms(count);
  for (std::size_t i = 0; i < count; ++i)
    terms[i] = i % gap == 1 ? 0 : static_cast<real>(1 + i * step % 11);
  return normalized(terms);
}

}  // namespace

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

TEST_CASE("speculative sampling gives the target's distribution at each position") {
  for (const std::size_t cols : {7UL, 150UL}) {
    const reals targets[] = {uneven(cols, 3, 5), uneven(cols, 7, 4), uneven(cols, 2, 6)};
    const reals drafts[] = {uneven(cols, 4, 3), uneven(cols, 5, 7)};
    floats p;
    floats q;
    for (const reals& row : targets) p.insert(p.end(), row.begin(), row.end());
    for (const reals& row : drafts) q.insert(q.end(), row.begin(), row.end());
    const floats draft_logits =
        rounded(each(reals(q.begin(), q.end()), [](real v) { return std::log(v); }));

    sn::rng r(5);
    std::vector<int64_t> at_position[3];
    std::vector<int64_t> lengths;
    for (int turn = 0; turn < 12000; ++turn) {
      int64_t draft[2];
      sn::sample_rows(sn::rows(draft_logits.data(), 2, cols), draft, r);
      const auto [accepted, token] = sn::speculative_sample(sn::rows(p.data(), 3, cols),
                                                            sn::rows(q.data(), 2, cols), draft, r);
      for (int64_t i = 0; i < accepted; ++i) at_position[i].push_back(draft[i]);
      at_position[accepted].push_back(token);
      lengths.push_back(accepted);
    }
    real stands[2] = {};
    for (std::size_t i = 0; i < 2 * cols; ++i) stands[i / cols] += std::min(p[i], q[i]);
    CHECK(fits(lengths, {1 - stands[0], stands[0] * (1 - stands[1]), stands[0] * stands[1]}));
    for (int position = 0; position < 3; ++position)
      CHECK(fits(at_position[position], targets[position]));
    CHECK(r.step == 12000UL * 5);
  }
}

TEMPLATE_TEST_CASE("speculative sampling draws from the remainder at the documented uniform", "",
                   float, double, sn::f16, sn::bf16) {
  for (int64_t cols = 3; cols < 20000; cols += cols < 70 ? 1 : cols) {
    // Sixteenths are exact in every type. The rows lie along the other axis, and token 0 always
    // falls.
    std::vector<TestType> p;
    std::vector<TestType> q;
    reals remainder;
    for (int64_t i = 0; i < cols; ++i) {
      const auto target = static_cast<float>(i * i % 13) / 16;
      const auto draft = static_cast<float>(1 + i % 3) / 16;
      p.insert(p.end(), {TestType(target), TestType(1.0F)});
      q.emplace_back(draft);
      remainder.push_back(std::max(target - draft, 0.0F));
    }
    const int draft[] = {0};
    sn::rng r(noise_seed, first_step);
    const sn::speculation got =
        sn::speculative_sample(sn::along(p.data(), {cols, 2}, 0), q, draft, r);
    const auto word = [](int64_t nth) { return random_word(0, nth, stream::after_draft); };
    real passed = (word(1) + word(0) * 0x1p-32L) * 0x1p-32L * sum(remainder);
    int64_t token = 0;
    while ((passed -= remainder.begin()[token]) >= 0) ++token;
    CHECK((got.accepted == 0 && got.token == token));
  }
}

TEMPLATE_TEST_CASE("speculative sampling draws the same token from a subnormal mass", "", float,
                   double) {
  for (const std::size_t cols : {2U, 3U, 100U}) {
    const std::vector<TestType> usual(cols, 1);
    const std::vector<TestType> tiny(cols, std::numeric_limits<TestType>::denorm_min());
    const auto token = [](const std::vector<TestType>& p, std::uint64_t seed) {
      sn::rng r(seed);
      return sn::speculative_sample(p, std::vector<TestType>(), std::vector<int>(), r).token;
    };
    for (std::uint64_t seed = 0; seed < 50; ++seed) CHECK(token(tiny, seed) == token(usual, seed));
  }
}

TEST_CASE("speculative sampling's special rows") {
  const auto judge = [](const floats& p, const floats& q, const std::vector<int>& draft) {
    sn::rng r(1);
    const auto [accepted, token] = sn::speculative_sample(
        sn::rows(p.data(), p.size() / 3, 3), sn::rows(q.data(), q.size() / 3, 3), draft, r);
    CHECK(r.step == draft.size() + 1);
    return std::vector<int64_t>{accepted, token};
  };
  using result = std::vector<int64_t>;
  CHECK(judge({0, 1, 0}, {}, {}) == result{0, 1});
  CHECK(judge({0.5, 0.5, 0, 0, 0, 1}, {0.5, 0.5, 0}, {1}) == result{1, 2});
  CHECK(judge({0, 0.5, 0.5, 1, 0, 0}, {0.5, 0.5, 0}, {0}) == result{0, 2});
  // A token that the draft could not have drawn falls, whatever the target says.
  CHECK(judge({0, 0.5, 0.5, 1, 0, 0}, {0, 1, 0}, {2}) == result{0, 2});
  CHECK(judge({0, 1, 0, 1, 0, 0}, {0, 1, 0}, {0}) == result{0, 1});  // nothing remains
  CHECK(judge({0, 0, 0, 1, 0, 0}, {0, 1, 0}, {1}) == result{0, -1});
  CHECK(judge({0, 1, not_a_number, 1, 0, 0}, {1, 0, 0}, {0}) == result{0, -1});
  CHECK(judge({0, 1, 0, 1, 0, 0}, {1, 0, not_a_number}, {0}) == result{0, -1});
  CHECK(judge({1, 0, 0, 1, infinite, 0}, {1, 0, 0}, {0}) == result{1, -1});
}
