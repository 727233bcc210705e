// Bad arguments to the kernels of a model server and of linear attention.
#include "support/refusals.hpp"

using namespace test;

TEST_CASE_METHOD(fixture, "bad requests to a server's kernels") {
  const std::vector<int> history{0, 1, 2, 3, -1, 4};
  REFUSES("history is float, but must be an integer type", sn::penalize(out, floats{0}));
  REFUSES("history is 1 x 2 x 1, but must be 1 x 3 x 1",
          sn::penalize(out, sn::rows(history.data(), 2, 1)));
  REFUSES("repetition must be > 0", sn::penalize(out, history, {0}));
  REFUSES("values is 1 x 1 x 3, but must be 1 x 1 x 2",
          sn::add_at(out, std::vector<int>{0, 1}, few));
  REFUSES("overlaps x", sn::add_at(few, std::vector<int>{2, 1, 0}, few));

  const auto weights = sn::rows(y.data(), 3, 3);
  const auto experts = sn::rows(indices.data(), 3, 3);
  const auto by = sn::router_score::sigmoid;
  REFUSES("route: groups is 3, which does not divide the 4 experts",
          sn::route(in, weights, experts, {by, {}, 3}));
  REFUSES("groups is -2", sn::route(in, weights, experts, {by, {}, -2, 1}));
  REFUSES("top_groups must be from 1 to the 2 groups, but is 3",
          sn::route(in, weights, experts, {by, {}, 2, 3}));
  REFUSES("groups is 2, so it needs top_groups", sn::route(in, weights, experts, {by, {}, 2}));
  REFUSES("from 1 to the 1 groups, but is 2", sn::route(in, weights, experts, {by, {}, 0, 2}));
  REFUSES("from 1 to the 2 groups, but is -1", sn::route(in, weights, experts, {by, {}, 2, -1}));
  REFUSES("selection_bias is 1 x 1 x 3", sn::route(in, weights, experts, {by, few}));

  const auto drawn = sn::row(indices.data(), 3);
  REFUSES("draws must be in [0, 1), but is 1 for row 2",
          sn::sample_rows(in, drawn, std::vector<double>{0, 0.5, 1}));
  REFUSES("draws is 1 x 1 x 1, but must be 1 x 3 x 1", sn::sample_rows(in, drawn, sn::row(&r, 1)));
  REFUSES("draws overlaps itself", sn::sample_rows(in, drawn, sn::rows(&r, 3, 1, 0)));
  sampling.logprob = few;
  REFUSES("the option logprob has no meaning", sn::sampling_probs(in, out, sampling));

  const auto q = sn::rows(x.data(), 2, 4);
  REFUSES("draft must be integers, but is 0.5 for row 1",
          sn::speculative_sample(in, q, floats{0, 0.5}, r));
  REFUSES("draft must be integers", sn::speculative_sample(in, q, floats{not_a_number, 0}, r));
  REFUSES("draft is absent", sn::speculative_sample(in, q, {}, r));
  REFUSES("q is 1 x 3 x 4, but must be 1 x 2 x 4",
          sn::speculative_sample(in, in, std::vector<int>{0, 0}, r));
  REFUSES("draft is 1 x 1 x 1, but must be 1 x 2 x 1",
          sn::speculative_sample(in, q, std::vector<int>{0}, r));
  REFUSES("gate is 1 x 2 x 4", sn::gated_rms_norm(in, q, out, sn::gating::after_norm, 0));
  REFUSES("k must be >= 0", sn::soft_top_k(in, out, -1));
}

TEST_CASE_METHOD(fixture, "packed flags and teams") {
  const std::vector<std::uint32_t> words(2);
  REFUSES("bits: 3 x 4 flags need 1 adjacent words a row, but the words are 1 x 1 x 2",
          sn::bits(words, 3, 4));
  REFUSES("the words are float, but must be 32-bit", sn::bits(sn::any_view(in), 3, 4));
  const std::uint32_t one_word[1] = {};
  REFUSES("1 x 40 flags need 2 adjacent words", sn::bits(one_word, 40));
  REFUSES("the words are 1 x 2 x 1", sn::bits(sn::rows(words.data(), 2, 1), 40));
  scores.keep = sn::bits(words, 33);
  REFUSES("keep is 1 x 1 x 33, but must be 1 x 1 x 4", sn::softmax(in, out, scores));
  scores.bias = sn::bits(words, 4);
  REFUSES("bias is packed bits", sn::softmax(in, out, scores));
  scores.scale = sn::per_row(sn::bits(words, 3));
  REFUSES("scale is packed bits", sn::softmax(in, out, scores));
  scores.keep = sn::bits(reinterpret_cast<const std::uint32_t*>(y.data()), 12);
  REFUSES("overlaps keep", sn::softmax(x, y, scores));

  REFUSES("team_member: ith must be in [0, nth)", sn::team_member(2, 2));
  REFUSES("team_member: ith must be in [0, nth)", sn::team_member(-1, 2));
  const sn::executor member = sn::team_member(0, 1);
  sampling.executor = member;
  REFUSES("sample: the executor is a team_member, but this call returns one result",
          sn::sample(x, r, sampling));
  sampling.executor = member;
  REFUSES("advances an rng",
          sn::sample_rows(x, sn::row(indices.data(), 1), sn::row(&r, 1), sampling));
  scores.executor = member;
  REFUSES("returns one result", sn::softmax_state<float>().update(x, y, scores));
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
