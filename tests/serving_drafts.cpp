// Drafts as servers make them: on the request's seed, padded, without a q, or of another width.
#include "support/checks.hpp"
#include "support/fit.hpp"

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
