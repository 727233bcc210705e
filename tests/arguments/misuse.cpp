// Bad arguments get an error that names the kernel, the argument and the values, and write nothing.
#include <algorithm>

#include "../support/refusals.hpp"

using namespace test;

TEST_CASE_METHOD(fixture, "shapes, types and pointers") {
  REFUSES("softnorm::softmax: y is 1 x 1 x 12, but must be 1 x 3 x 4", sn::softmax(in, y));
  REFUSES("rms_norm: y is float, but must be double", sn::rms_norm(std::vector<double>(12), y, 0));
  REFUSES("x is int32_t, but must be float, double, f16 or bf16", sn::softmax(indices, y));
  REFUSES("x has a null pointer", sn::softmax(sn::row(static_cast<float*>(nullptr), 12), y));
  REFUSES("x has a negative size or overflows",
          sn::softmax(sn::row(x.data(), -1), sn::row(y.data(), -1)));
  REFUSES("overflows", sn::softmax(sn::row(x.data(), SIZE_MAX), y));
  REFUSES("overflows", sn::softmax(sn::view(x.data(), {1LL << 32, 1LL << 32, 1}), out));
  REFUSES("overflows", sn::softmax(sn::rows(x.data(), 3, 4, INT64_MIN), out));
  REFUSES("bias is 1 x 1 x 3, but must be 1 x 1 x 4", scores.bias = few;
          sn::sigmoid(in, out, scores));
  REFUSES("keep is float, but must be bool or an integer type", scores.keep = in;
          sn::softmax(in, out, scores));
  const std::vector<double> doubles(4);
  REFUSES("weight is double, but must be float, f16 or bf16", norm.weight = doubles;
          sn::dyt(in, out, 1, norm));
  REFUSES("residual is 1 x 1 x 3", sn::add_rms_norm(in, few, in, out, 0));
  REFUSES("logsumexp is 1 x 1 x 2, but must be 1 x 3 x 1",
          scores.logsumexp = sn::row(few.data(), 2);
          sn::softmax(in, out, scores));
  REFUSES("scale has 4 values per_row, but x has 1 groups of 3 rows",
          scores.scale = sn::per_row(doubles);
          sn::softmax(in, out, scores));
  REFUSES("sink has 4 values per_group", scores.sink = sn::per_group(doubles);
          sn::softmax(in, out, scores));
  REFUSES("indices is 1 x 1 x 12, but must be 1 x 1 x 3", sn::top_k_gate(x, few, indices));
  REFUSES("indices is float", sn::gumbel_top_k(x, few, r));
  REFUSES("x must be one row", sn::sample(in, r));
  REFUSES("along: axis is 2, but the rank is 2", sn::along(x.data(), {3, 4}, 2));
  REFUSES("along: dimension 1 is -4", sn::along(x.data(), {3, -4}, 0));
  REFUSES("work must be one row of at least 7 of float", sn::sinkhorn(in, out, few, 3));
  REFUSES("table must have 2 reach + 1 columns, but has 4", sn::alibi(out));
  REFUSES("need more than the table's reach of 1", sn::by_distance(few, 1, 3));
  REFUSES("groups is 2, which does not divide the 3 channels", sn::group_norm(in, out, 2, 0));
  REFUSES("weight is 1 x 1 x 12, but must be 1 x 3 x 1", norm.weight = x;
          sn::instance_norm(in, out, 0, norm));
  REFUSES("codes is float, but must be double", sn::arithmetic_codes(y, r));
}

TEST_CASE_METHOD(fixture, "parameters out of their domain") {
  REFUSES("layer_norm: eps must be >= 0 and finite in the compute type, but is -1",
          sn::layer_norm(in, out, -1));
  REFUSES("eps must be", sn::rms_norm(in, out, not_a_number));
  REFUSES("scale must be finite", scores.scale = infinite; sn::softmax(in, out, scores));
  REFUSES("scale must be finite", scores.scale = 1e300; sn::softmax(in, out, scores));
  const floats last_is_bad{1, 1, not_a_number};
  REFUSES("scale must be finite", scores.scale = sn::per_row(last_is_bad);
          sn::softmax(in, out, scores));
  REFUSES("sink must be a number", scores.sink = not_a_number; sn::softmax(in, out, scores));
  REFUSES("softcap must be >= 0", scores.softcap = -1; sn::softmax(in, out, scores));
  REFUSES("offset must be an integer, but is 0.5", scores.range = sn::causal(0.5);
          sn::softmax(in, out, scores));
  REFUSES("size must be an integer >= 0, but is -2", scores.range = sn::window(-2);
          sn::softmax(in, out, scores));
  REFUSES("tau must be > 0", sn::gumbel_softmax(in, out, 0, r));
  REFUSES("alpha must be >= 1", sn::entmax(in, out, 0.5));
  REFUSES("k must be an integer >= 1, but is 0", sn::sparse_softmax(in, out, 0));
  REFUSES("gamma must be > 0", sn::reluformer(in, out, -1));
  REFUSES("power must be an even integer", sn::power_softmax(in, out, 3, 0));
  REFUSES("count must be an integer from 1", sn::partial_rms_norm(in, out, 5, 0));
  REFUSES("targets must be integers in [-1, 4), but is 4",
          sn::log_softmax_at(in, std::vector<int>{0, 1, 4}, few));
  REFUSES("temperature must be finite", sampling.temperature = not_a_number;
          sn::sample(x, r, sampling));
  REFUSES("top_k must be an integer, but is -1.5", sampling.top_k = -1.5;
          sn::sampling_probs(in, out, sampling));
  REFUSES("top_p must be in [0, 1], but is 1.5", sampling.top_p = 1.5;
          sn::sample_rows(in, sn::row(indices.data(), 3), r, sampling));
  REFUSES("min_p must be at most 1", sampling.min_p = not_a_number; sn::sample(x, 0.5, sampling));
  REFUSES("u must be in [0, 1), but is 1", sn::sample(x, 1.0));
  REFUSES("variance must be >= 0 and finite in the compute type, but is -1 for channel 2",
          sn::batch_norm(in, out, few, floats{1, 1, -1}, 0));
  REFUSES("workers must be at least 1", sn::executor(0, [](int64_t, sn::task) {}));
}

TEST_CASE_METHOD(fixture, "an error about one row's parameter names the row") {
  const auto cube = sn::view(x.data(), {2, 3, 2});
  const floats three{1, 1, -1};
  const floats six{1, 1, 1, 1, -2, 1};
  REFUSES("but is -1 for row 2", sampling.top_p = sn::per_row(three);
          sn::sampling_probs(cube, cube, sampling));
  REFUSES("but is -2 for row 1 of group 1", sampling.top_p = sn::per_row(six);
          sn::sampling_probs(cube, cube, sampling));
  REFUSES("but is -1 for group 1", sampling.top_p = sn::per_group(sn::row(&three[1], 2));
          sn::sampling_probs(cube, cube, sampling));
  REFUSES("but is 4 for row 1", sn::log_softmax_at(in, std::vector<int>{0, 4, 1}, few));
  REFUSES("but is 2 for row 0 of group 1",
          sn::log_softmax_at(cube, std::vector<int>{0, 1, 1, 2, 0, 0}, sn::row(y.data(), 6)));
  std::vector<double> codes{0, 0.5, 1};
  REFUSES("codes must be in [0, 1), but is 1 for row 2",
          sn::arithmetic_sample(in, sn::row(indices.data(), 3), codes));
}

TEST_CASE_METHOD(fixture, "a call never holds more arguments than it has room for") {
  const sn::input_view array = in;
  sn::detail::checked_call call("test", "x", array);
  REFUSES("one array more than a call can hold",
          for (int i = 0; i < 1000; ++i) call.reads("a", array));
}

TEST_CASE_METHOD(fixture, "options that have no meaning") {
  REFUSES("sigmoid: the option sink has no meaning", scores.sink = 0; sn::sigmoid(in, out, scores));
  REFUSES("the option logsumexp has no meaning", scores.logsumexp = few;
          sn::sparsemax(in, out, scores));
  REFUSES("the option mean has no meaning", norm.mean = few; sn::rms_norm(in, out, 0, norm));
  REFUSES("the option inv_std has no meaning", norm.inv_std = few; sn::dyt(in, out, 1, norm));
  REFUSES("weight_offset is 1, but there is no weight", norm.weight_offset = 1;
          sn::rms_norm(in, out, 0, norm));
  sn::softmax_state<float> state;
  REFUSES("the option sink has no meaning", scores.sink = 0; state.update(x, y, scores));
  REFUSES("range needs its offset", scores.range = sn::causal(); state.observe(x, scores));
  REFUSES("range needs its offset", scores.range = sn::window(2); state.observe(x, scores));
  REFUSES("states is 1 x 1 x 1, but must be 1 x 3 x 1", state.update(in, out));
  CHECK(state.sum == 0);
}

TEST_CASE("empty views are fine") {
  float* null = nullptr;
  CHECK_NOTHROW(sn::softmax(sn::rows(null, 0, 5), sn::rows(null, 0, 5)));
  CHECK_NOTHROW(sn::layer_norm(sn::rows(null, 1LL << 40, 0), sn::rows(null, 1LL << 40, 0), 0));
  floats out(2);
  sn::logsumexp(sn::rows(null, 2, 0), out);
  CHECK_CLOSE(out, {-inf, -inf});
  CHECK(sn::sample(floats(), 0.5) == -1);
}

TEST_CASE_METHOD(fixture, "an array that is needed may not be absent") {
  const sn::operand_view absent;
  REFUSES("out is absent", sn::logsumexp(in, {}));
  REFUSES("out is absent", sn::entropy(in, {}));
  REFUSES("y is absent", sn::nalaformer_key_features(in, {}));
  REFUSES("indices is absent", sn::sample_rows(in, {}, r));
  REFUSES("alpha is absent", sn::ngpt_update(in, in, out, absent));
  const floats one{1};
  REFUSES("mean is absent", sn::batch_norm(in, out, absent, one, 1e-5));
  REFUSES("variance is absent", sn::batch_norm(in, out, one, absent, 1e-5));
  REFUSES("v is absent", sn::evonorm_s0(in, out, 1, absent, 1e-5));
  REFUSES("v is absent", sn::evonorm_b0(in, out, one, absent, 1e-5));
  floats wide(65);
  REFUSES("indices is absent", sn::top_k(ramp(65), wide, {}));
}

TEST_CASE("the top k have the same values without their indices") {
  const floats x = ramp(20UL * 300);
  for (const int k : {2, 64}) {
    floats got(20UL * 64);
    floats want(got.size());
    std::vector<int> indices(got.size());
    sn::softmax_top_k(sn::rows(x.data(), 20, 300), sn::rows(got.data(), 20, k), {});
    sn::softmax_top_k(sn::rows(x.data(), 20, 300), sn::rows(want.data(), 20, k),
                      sn::rows(indices.data(), 20, k));
    CHECK(got == want);
  }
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
