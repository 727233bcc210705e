// The listing of docs/recipes.md, which the build extracts, against each method's definition.
#include "support/checks.hpp"

#include "recipes.hpp"

using test::floats;
using test::real;

namespace {

view one_row(floats& values) { return sn::row(values.data(), values.size()); }
view two_rows(floats& values) { return sn::rows(values.data(), 2, values.size() / 2); }

}  // namespace

TEST_CASE("recipes on softmax and l2_normalize") {
  floats x{0, 2, 4};
  sdm(one_row(x), 1, 0.5);
  CHECK_CLOSE(x, {1 / 13.0L, 3 / 13.0L, 9 / 13.0L});

  x = {3, -4};
  scale_norm(one_row(x), 10);
  CHECK_CLOSE(x, {6, -8});

  floats keys{0, 5};
  qk_norm(one_row(x), one_row(keys));
  CHECK_CLOSE(floats{x[0] * keys[0] + x[1] * keys[1]}, {-0.8L});

  x = {3, 4, 0, -2};
  const float lengths[] = {5, 7};
  weight_norm(two_rows(x), lengths);
  CHECK_CLOSE(x, {3, 4, 0, -7});
}

TEST_CASE("recipes on rms_norm and layer_norm") {
  floats x{100, -100};
  floats w{0, 2};
  gemma_norm(one_row(x), one_row(w));
  CHECK_CLOSE(x, {1, -3});

  x = {100, -100};
  floats stream{300, 302};
  floats before{1, 5};
  sandwich(one_row(x), one_row(stream), one_row(w), one_row(before));
  CHECK_CLOSE(stream, {300, 300});
  CHECK_CLOSE(x, {1, 5});

  x = {1, 2, 3, 4};
  film(two_rows(x), before.data(), w.data());
  CHECK_CLOSE(x, {1, 2, 17, 22});

  x = {0, 200, 500, 100};
  floats gamma{0, 1, 2, 3};
  floats beta{10, 20, 30, 40};
  spade(two_rows(x), two_rows(gamma), two_rows(beta));
  CHECK_CLOSE(x, {9, 22, 33, 36});
}

TEST_CASE("recipes on batch_norm") {
  floats mean{100, 0};
  floats variance{1e4, 4e4};
  floats gamma{1, 2};
  floats beta{0, 10};
  floats x{300, 200, 0, -400};
  online_norm(two_rows(x), one_row(mean), one_row(variance), one_row(gamma), one_row(beta));
  CHECK_CLOSE(x, {2, 12, -1, 6});
  x = {300, 200, 7, 0, -400, 7};
  online_norm(sn::rows(x.data(), 2, 2, 3), one_row(mean), one_row(variance), one_row(gamma),
              one_row(beta));
  CHECK_CLOSE(x, {2, 12, 7, -1, 6, 7});
  x = {300, 200, 0, -400};
  unified_norm(two_rows(x), one_row(variance), one_row(gamma), one_row(beta));
  CHECK_CLOSE(x, {3, 12, 0, 6});
  x = {300, -300, -70, 70};
  power_norm(two_rows(x), one_row(variance), one_row(gamma), one_row(beta));
  CHECK_CLOSE(x, {0.01L, 9.99L, -0.01L, 10.01L});
}

TEST_CASE("the recipe for a bank") {
  // The rows have gaps, and the last is padding.
  const float none = -test::infinite;
  floats similarities{1, 0, 0, 9, 0.5F, 0, 1, 9, none, none, none, 9};
  floats logsumexp;
  std::vector<std::uint8_t> active;
  const sn::bank bank = make_bank(sn::rows(similarities.data(), 3, 3, 4), 2, logsumexp, active);
  CHECK(active == std::vector<std::uint8_t>{1, 0, 1});
  floats x{1, 0, 0};
  sn::dynamic_inverted_softmax(x, x, bank);
  const real e = std::exp(1.0L);
  CHECK_CLOSE(x, {e / (e + 1), 0.5, 1 / (1 + e * e)});
}

TEST_CASE("recipes for SoftHebb, Q-Bench and HybridNorm") {
  floats x{0, 0.5, 1, 3, 2.5, 2.5};
  soft_hebb(two_rows(x), 2 * std::log(3.0));
  CHECK_CLOSE(x, {-1 / 13.0L, -3 / 13.0L, 9 / 13.0L, 0.6L, -0.2L, -0.2L});

  const float logits[] = {-20, 7, 30};
  CHECK_CLOSE(floats{q_bench_score(logits, 2, 0)}, {1 / (1 + std::exp(-0.5L))});

  x = {100, -100, -700, 700};
  floats weight{1, 2};
  hybrid_norm_heads(view(x.data(), {2, 1, 2}), one_row(weight));
  CHECK_CLOSE(x, {1, -2, -1, 2});
  x = {100, -100};
  floats stream{200, -200};
  hybrid_norm_stream(one_row(x), one_row(stream), one_row(weight));
  CHECK_CLOSE(stream, {1, -2});
}

TEST_CASE("Soft Cap Sampling draws each example once in a batch, and less often afterwards") {
  floats scores{200, 0, 400, 100};  // further apart than any noise
  sn::rng rng(1);
  std::vector<int> batch(2);
  soft_cap_sampling(one_row(scores), 150, rng, batch);
  CHECK(batch == std::vector<int>{2, 0});
  soft_cap_sampling(one_row(scores), 150, rng, batch);
  CHECK(batch == std::vector<int>{2, 3});
  CHECK(scores == floats{50, 0, 100, -50});
}
