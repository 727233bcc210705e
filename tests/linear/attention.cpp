// The steps of linear attention: special divisors, and bad arguments.
#include "../support/checks.hpp"
#include "../support/extremes.hpp"
#include "../support/refusals.hpp"

using namespace test;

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

TEMPLATE_TEST_CASE("linear attention's divisor may overflow", "", float, double) {
  using T = TestType;
  const T h = huge<T>;
  const std::vector<T> features{h, h};
  const std::vector<T> key_sum{3 * h, h};
  for (const auto rule :
       {sn::linear_rule::plus_eps, sn::linear_rule::at_least_eps, sn::linear_rule::performer}) {
    std::vector<T> y{4 * h, -2 * h};
    sn::finish_linear_attention(y, features, key_sum, y, rule, 1e-6);
    CHECK_CLOSE(y, {1 / h, -0.5L / h});
  }
}

TEST_CASE_METHOD(fixture, "linear attention") {
  const auto narrow = sn::rows(x.data(), 3, 2);
  REFUSES("y is 1 x 3 x 4, but must be 1 x 3 x 8", sn::nalaformer_key_features(in, out));
  REFUSES("row 2 is token number 8, but length is 7", sn::cosformer_features(narrow, out, 5, 7));
  scores.range = sn::causal();
  REFUSES("the option range has no meaning", sn::nalaformer_query_features(narrow, out, scores));
  REFUSES("key_sum is 1 x 1 x 3, but must be 1 x 1 x 2",
          sn::finish_linear_attention(in, narrow, few, out, sn::linear_rule::plus_eps, 0));
  REFUSES("needs mean_value",
          sn::finish_linear_attention(in, narrow, narrow, out, sn::linear_rule::mala, 0));
  REFUSES(
      "the option mean_value has no meaning",
      sn::finish_linear_attention(in, narrow, narrow, out, sn::linear_rule::performer, 0, {1, in}));
}
