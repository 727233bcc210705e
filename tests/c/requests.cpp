// A server's ordinary inputs, through the C interface.
#include <softnorm/softnorm.h>

#include "../support/checks.hpp"

using namespace test;

namespace {

softnorm_array row_of(const floats& values) {
  return softnorm_row(values.data(), SOFTNORM_F32, static_cast<int64_t>(values.size()));
}

softnorm_array row_of(const std::vector<int>& values) {
  return softnorm_row(values.data(), SOFTNORM_I32, static_cast<int64_t>(values.size()));
}

}  // namespace

TEST_CASE("C: a zeroed state has seen nothing", "[c]") {
  const floats block{-110, -111};
  const real whole = -110 + std::log1p(std::exp(-1.0L));
  softnorm_float_state state{};
  floats weights(2);
  REQUIRE(softnorm_softmax_update(row_of(block), row_of(weights), softnorm_float_states(&state, 1),
                                  softnorm_array{}, nullptr) == SOFTNORM_OK);
  CHECK_CLOSE(weights, {1, std::exp(-1.0L)});

  softnorm_float_state merged{};
  floats logsumexp(1);
  REQUIRE(softnorm_merge_float_state(&merged, state, nullptr, nullptr) == SOFTNORM_OK);
  REQUIRE(softnorm_float_state_logsumexp(merged, logsumexp.data()) == SOFTNORM_OK);
  CHECK_CLOSE(logsumexp, {whole});

  softnorm_double_state wide{-1100, 2};
  REQUIRE(softnorm_merge_double_state(&wide, {}, nullptr, nullptr) == SOFTNORM_OK);
  CHECK((wide.max == -1100 && wide.sum == 2));
}

TEST_CASE("C: a padded draft with no q", "[c]") {
  const floats p{0, 1, 1, 0, 0, 1};
  const std::vector<int> draft{1, -1};
  softnorm_rng r{1, 0};
  softnorm_speculation verdict{};
  REQUIRE(softnorm_speculative_sample(softnorm_rows(p.data(), SOFTNORM_F32, 3, 2), softnorm_array{},
                                      row_of(draft), &r, &verdict) == SOFTNORM_OK);
  CHECK((verdict.accepted == 1 && verdict.token == 0 && r.step == 2));
}

TEST_CASE("C: an image's token, a top_k of -1, and a k beyond the columns", "[c]") {
  floats x{2, 4};
  softnorm_penalty_options penalties = softnorm_penalty_defaults();
  penalties.repetition = softnorm_number(2);
  REQUIRE(softnorm_penalize(row_of(x), row_of(std::vector<int>{9, 1}), &penalties) == SOFTNORM_OK);
  CHECK(x == floats{2, 2});

  softnorm_sampling_options filters = softnorm_sampling_defaults();
  filters.top_k = softnorm_number(-1);
  floats probs(2);
  REQUIRE(softnorm_sampling_probs(row_of(x), row_of(probs), &filters) == SOFTNORM_OK);
  CHECK(probs == floats{0.5, 0.5});

  floats best(3);
  std::vector<int> columns(3);
  REQUIRE(softnorm_top_k(row_of(x), row_of(best), row_of(columns), nullptr) == SOFTNORM_OK);
  CHECK((best == floats{2, 2, -infinite} && columns == std::vector<int>{0, 1, -1}));
}

TEST_CASE("C: groups need top_groups, unless there are none", "[c]") {
  const floats x{5, 0, 4.9F, 0, 4.8F, 0, 0, 0};
  floats weights(2);
  std::vector<int> experts(2);
  softnorm_routing_options o = softnorm_routing_defaults();
  o.groups = 4;
  CHECK(softnorm_route(row_of(x), row_of(weights), row_of(experts), &o) ==
        SOFTNORM_INVALID_ARGUMENT);
  o.groups = 0;
  REQUIRE(softnorm_route(row_of(x), row_of(weights), row_of(experts), &o) == SOFTNORM_OK);
  CHECK(experts == std::vector<int>{0, 2});
}
