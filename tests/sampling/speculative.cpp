// Speculative sampling: whether it gives the target's distribution, on any draft a server makes.
#include "../specs/oracles.hpp"
#include "../support/checks.hpp"
#include "../support/fit.hpp"

using namespace test;

namespace {

// The first token that a verifier gives for a draft of one token.
template <class T>
int64_t verified(const std::vector<T>& target, const sn::input_view& q, int64_t draft, sn::rng& r) {
  const auto [accepted, token] = sn::speculative_sample(
      sn::rows(target.data(), 2, target.size(), 0), q, sn::row(&draft, 1), r);
  return accepted == 1 ? draft : token;
}

floats logits_of(floats probabilities) {
  for (float& p : probabilities) p = std::log(p);
  return probabilities;
}

}  // namespace

TEST_CASE("a drafter and a verifier on one seed draw fairly") {
  const floats q{0.5, 0.25, 0.25};
  const floats p{0.125, 0.375, 0.5};
  const floats logits = logits_of(q);
  for (const bool by_gumbel : {false, true}) {
    std::vector<int64_t> drawn;
    for (int seed = 0; seed < 4000; ++seed) {
      sn::rng drafter(seed);
      sn::rng verifier(seed);
      int64_t draft[1];
      by_gumbel ? sn::gumbel_top_k(logits, draft, drafter)
                : sn::sample_rows(logits, draft, drafter);
      drawn.push_back(verified(p, q, draft[0], verifier));
    }
    CHECK(fits(drawn, reals(p.begin(), p.end())));
  }
}

TEST_CASE("tokens are independent when each generator starts at its token's position") {
  const floats q{0.75, 0.125, 0.125};
  const floats p{0.25, 0.25, 0.5};
  const floats logits = logits_of(q);
  std::vector<int64_t> pairs;
  for (int seed = 0; seed < 4000; ++seed) {
    std::vector<int64_t> text;
    while (text.size() < 2) {
      sn::rng drafter(seed, text.size());
      sn::rng verifier = drafter;
      const int64_t draft[] = {sn::sample(logits, drafter)};
      const auto [accepted, token] =
          sn::speculative_sample(sn::rows(p.data(), 2, 3, 0), q, draft, verifier);
      text.insert(text.end(), draft, draft + accepted);
      text.push_back(token);
    }
    pairs.push_back(3 * text[0] + text[1]);
  }
  reals want;
  for (std::size_t i = 0; i < 9; ++i) want.push_back(p[i / 3] * p[i % 3]);
  CHECK(fits(pairs, want));
}

TEMPLATE_TEST_CASE("a draft's padding has no effect", "", int, std::uint8_t, std::uint64_t) {
  const floats p{0.5, 0.25, 0.25, 0.25, 0.25, 0.5, 1, 0, 0, 1, 0, 0};
  const floats q{0.25, 0.5, 0.25, 0.25, 0.25, 0, 1, 0, 0};
  const TestType draft[] = {1, static_cast<TestType>(-1), 0};
  sn::rng padded(3);
  sn::rng bare(3);
  for (int turn = 0; turn < 100; ++turn) {
    const sn::speculation got =
        sn::speculative_sample(sn::rows(p.data(), 4, 3), sn::rows(q.data(), 3, 3), draft, padded);
    const sn::speculation want = sn::speculative_sample(
        sn::rows(p.data(), 2, 3), sn::rows(q.data(), 1, 3), sn::row(draft, 1), bare);
    CHECK((got.accepted == want.accepted && got.token == want.token && padded.step == bare.step));
  }
}

TEST_CASE("an unsigned type's largest value is a draft token if the vocabulary has it") {
  floats p(2UL * 256);
  p[255] = p[256] = 1;
  const std::uint8_t draft[] = {255};
  sn::rng r(1);
  CHECK(sn::speculative_sample(sn::rows(p.data(), 2, 256), {}, draft, r).accepted == 1);
}

TEST_CASE("a draft with no q is verified fairly, even if the target lacks its token") {
  const floats p{0.25, 0.125, 0.625};
  sn::rng r(2);
  for (const int64_t draft : {0, 2, 3, 100000}) {
    std::vector<int64_t> drawn(2000);
    for (int64_t& token : drawn) token = verified(p, {}, draft, r);
    CHECK(fits(drawn, reals(p.begin(), p.end())));
  }
}

TEST_CASE("a q narrower or wider than p is verified fairly") {
  const floats p{0.25, 0.125, 0.625};
  sn::rng r(4);
  for (const floats& q : {floats{1}, floats{0.5, 0.5}, floats{0.125, 0.25, 0.125, 0.25, 0.25}}) {
    std::vector<int64_t> drawn(2000);
    for (int64_t& token : drawn) token = verified(p, q, sn::sample(logits_of(q), r), r);
    CHECK(fits(drawn, reals(p.begin(), p.end())));
  }
}

TEMPLATE_TEST_CASE("a missing or narrow q gives the tokens of one written out in full", "", float,
                   double, sn::bf16) {
  using values = std::vector<TestType>;
  for (const std::size_t cols : {5U, 70U, 1500U, 40000U}) {
    // Most of the mass is at the draft token and the columns beside it, where q ends.
    const std::size_t draft = cols * 3 / 5;
    values p(cols, TestType(0x1p-18F));
    p[draft - 1] = p[draft] = p[draft + 1] = TestType(0.25F);
    values one_hot(cols, TestType(0.0F));
    one_hot[draft] = TestType(1.0F);
    values padded(cols, TestType(0.0F));
    padded[draft - 1] = TestType(0.125F);
    padded[draft] = TestType(0.875F);
    const values narrow(padded.data(), padded.data() + draft + 1);
    for (int seed = 0; seed < 20; ++seed) {
      const auto token_with = [&](const sn::input_view& q) {
        sn::rng r(seed);
        return verified(p, q, static_cast<int64_t>(draft), r);
      };
      CHECK(token_with({}) == token_with(one_hot));
      CHECK(token_with(values()) == token_with(one_hot));
      CHECK(token_with(narrow) == token_with(padded));
    }
  }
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
