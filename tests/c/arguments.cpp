// Each kind of argument of the C interface gives the bits of the same call in C++.
#include <softnorm/softnorm.h>

#include <cstring>
#include <thread>

#include "../support/checks.hpp"

using namespace test;

namespace {

const floats scores = ramp(2UL * 3 * 32, 3);
const auto x = sn::view(scores.data(), {2, 3, 32});
const softnorm_array c_x = softnorm_view(scores.data(), SOFTNORM_F32, 2, 3, 32);

softnorm_array like_x(floats& y) { return softnorm_view(y.data(), SOFTNORM_F32, 2, 3, 32); }

template <class T>
softnorm_array row_of(const std::vector<T>& values, softnorm_dtype type = SOFTNORM_F32) {
  return softnorm_row(values.data(), type, static_cast<int64_t>(values.size()));
}

bool softmaxes_agree(const softnorm_score_options* in_c, const sn::score_options& in_cpp) {
  floats got(scores.size());
  floats want(scores.size());
  sn::softmax(x, sn::view(want.data(), {2, 3, 32}), in_cpp);
  return softnorm_softmax(c_x, like_x(got), in_c) == SOFTNORM_OK && got == want;
}

bool is_refused(softnorm_status status, const char* words) {
  UNSCOPED_INFO(softnorm_last_error());
  return status == SOFTNORM_INVALID_ARGUMENT &&
         std::strstr(softnorm_last_error(), words) != nullptr;
}

}  // namespace

TEST_CASE("C: null options and the defaults are those of C++", "[c]") {
  const softnorm_score_options o = softnorm_score_defaults();
  CHECK(softmaxes_agree(nullptr, {}));
  CHECK(softmaxes_agree(&o, {}));
  CHECK(softnorm_sampling_defaults().top_p.number == 1);
  CHECK(softnorm_loss_defaults().ignore_index == -100);
  CHECK(softnorm_routing_defaults().normalize == 1);
  CHECK(softnorm_backend() == std::string(sn::backend()));
}

TEST_CASE("C: row values, operands, packed flags and reports", "[c]") {
  const floats scales{1, 2, 3};
  const std::vector<double> sinks{0.5, 4};
  const floats bias = ramp(32);
  const std::uint32_t words[] = {0xF0F0F0F1U, 0xFFU, 0x80000001U};
  floats reported[2] = {floats(6), floats(6)};
  softnorm_score_options o = softnorm_score_defaults();
  sn::score_options same;
  o.scale = softnorm_per_row(scales.data(), SOFTNORM_F32, 3), same.scale = sn::per_row(scales);
  o.sink = softnorm_per_group(sinks.data(), SOFTNORM_F64, 2), same.sink = sn::per_group(sinks);
  o.softcap = 5, same.softcap = 5;
  o.bias = row_of(bias), same.bias = bias;
  o.bias_scale = softnorm_number(0.5), same.bias_scale = 0.5;
  o.keep = softnorm_bits(words, 3, 32), same.keep = sn::bits(words, 3, 32);
  o.logsumexp = row_of(reported[0]), same.logsumexp = reported[1];
  CHECK(softmaxes_agree(&o, same));
  CHECK(reported[0] == reported[1]);
}

TEST_CASE("C: each range", "[c]") {
  const softnorm_value two = softnorm_number(2);
  const softnorm_value nine = softnorm_number(9);
  const std::pair<softnorm_range, sn::range> ranges[] = {
      {softnorm_causal(), sn::causal()},        {softnorm_causal_at(nine), sn::causal(9)},
      {softnorm_window(two), sn::window(2)},    {softnorm_window_at(two, nine), sn::window(2, 9)},
      {softnorm_lengths(nine), sn::lengths(9)}, {softnorm_between(two, nine), sn::between(2, 9)}};
  for (const auto& [in_c, in_cpp] : ranges) {
    softnorm_score_options o = softnorm_score_defaults();
    sn::score_options same;
    o.range = in_c, same.range = in_cpp;
    CHECK(softmaxes_agree(&o, same));
  }
}

TEST_CASE("C: a pool and a team", "[c][threads]") {
  const floats wide = ramp(8UL * 8192);
  floats want(wide.size());
  sn::rms_norm(sn::rows(wide.data(), 8, 8192), sn::rows(want.data(), 8, 8192), 1e-6);
  const auto run_on = [&](softnorm_executor threads, floats& y) {
    softnorm_norm_options o = softnorm_norm_defaults();
    o.executor = threads;
    return softnorm_rms_norm(softnorm_rows(wide.data(), SOFTNORM_F32, 8, 8192),
                             softnorm_rows(y.data(), SOFTNORM_F32, 8, 8192), 1e-6, &o);
  };
  const auto on_other_threads = [](void* tasks, int64_t count, softnorm_task task,
                                   const void* context) {
    for (int64_t i = 0; i < count; ++i) std::thread(task, context, i).join();
    *static_cast<int64_t*>(tasks) = count;
  };
  int64_t tasks = 0;
  floats y(wide.size());
  CHECK(run_on(softnorm_pool(2, on_other_threads, &tasks), y) == SOFTNORM_OK);
  CHECK((y == want && tasks >= 2));

  y.assign(y.size(), 0);
  CHECK(run_on(softnorm_team_member(1, 2), y) == SOFTNORM_OK);
  CHECK((y.front() == 0 && y.back() == want.back()));
  CHECK(run_on(softnorm_team_member(0, 2), y) == SOFTNORM_OK);
  CHECK(y == want);
  const auto throwing = [](void*, int64_t, softnorm_task, const void*) { throw 1; };  // NOLINT
  CHECK(run_on(softnorm_pool(2, throwing, nullptr), y) == SOFTNORM_FAILED);
  CHECK(is_refused(run_on(softnorm_team_member(0, 0), y), "ith must be"));
}

TEST_CASE("C: 8-bit arrays", "[c]") {
  std::vector<std::int8_t> got(2UL * 3 * 34);
  std::vector<std::int8_t> want(got.size());
  floats scales(6, 0.125F);
  floats pairs(12, 0.25F);
  const softnorm_array c_scales = row_of(scales);
  const softnorm_array c_pairs = row_of(pairs);
  const softnorm_array c_codes = softnorm_rows(got.data(), SOFTNORM_I8, 6, 32);
  const auto codes = sn::rows(want.data(), 6, 32);
  const std::pair<softnorm_array, sn::quantized_view> outputs[] = {
      {softnorm_quantized(c_codes, 0.05, 3), sn::quantized(codes, 0.05, 3)},
      {softnorm_quantized_blocks(c_codes, &c_scales, -2), sn::quantized(codes, scales, -2)},
      {softnorm_auto_scaled(c_codes, &c_scales), sn::auto_scaled(codes, scales)},
      {softnorm_quantized_blocks_of(c_codes, &c_pairs, 9, 20), sn::quantized(codes, pairs, 9, 20)},
      {softnorm_auto_scaled_blocks_of(c_codes, &c_pairs, 20), sn::auto_scaled(codes, pairs, 20)},
      {softnorm_q8_0(got.data(), 6, 32), sn::q8_0(want.data(), 6, 32)}};
  for (const auto& [in_c, in_cpp] : outputs) {
    std::fill(got.begin(), got.end(), 1);
    want = got;
    CHECK(softnorm_rms_norm(softnorm_rows(scores.data(), SOFTNORM_F32, 6, 32), in_c, 0, nullptr) ==
          SOFTNORM_OK);
    sn::rms_norm(sn::rows(scores.data(), 6, 32), in_cpp, 0);
    CHECK((got == want && got[9] != 1));
  }
  floats y(scores.size());
  for (const int64_t block : {int64_t{0}, INT64_MIN}) {
    const softnorm_array x_of_block = softnorm_quantized_blocks_of(c_codes, &c_pairs, 0, block);
    CHECK(is_refused(softnorm_softmax(x_of_block, like_x(y), nullptr), "must be at least 1"));
  }
}

TEST_CASE("C: Q8_0 with several groups", "[c]") {
  std::vector<std::int8_t> got(2UL * 3 * 34);
  std::vector<std::int8_t> want(got.size());
  softnorm_array blocks = softnorm_q8_0(got.data(), 3, 32);
  blocks.groups = 2;
  CHECK(softnorm_rms_norm(c_x, blocks, 0, nullptr) == SOFTNORM_OK);
  sn::rms_norm(x, sn::q8_0(want.data(), {2, 3, 32}), 0);
  CHECK(got == want);
  blocks.group_stride = 34, blocks.row_stride = 68;
  CHECK(softnorm_rms_norm(c_x, blocks, 0, nullptr) == SOFTNORM_OK);
  CHECK(got != want);
  sn::rms_norm(x, sn::q8_0(want.data(), {2, 3, 32}, 34, 68), 0);
  CHECK(got == want);
}

TEST_CASE("C: draws", "[c]") {
  softnorm_sampling_options o = softnorm_sampling_defaults();
  sn::sampling_options same;
  o.temperature = softnorm_number(3), same.temperature = 3;
  o.top_k = softnorm_number(20), same.top_k = 20;
  std::vector<int64_t> got(6);
  std::vector<int64_t> want(6);
  softnorm_rng r{7, 1};
  sn::rng same_r(7, 1);
  CHECK(softnorm_sample_rows(c_x, row_of(got, SOFTNORM_I64), &r, &o) == SOFTNORM_OK);
  sn::sample_rows(x, want, same_r, same);
  CHECK((got == want && r.step == 7));

  softnorm_rng each[6] = {{7, 1}, {7, 2}, {7, 3}, {7, 4}, {7, 5}, {7, 6}};
  got.assign(6, -1);
  CHECK(softnorm_sample_rows_each(c_x, row_of(got, SOFTNORM_I64), each, 6, &o) == SOFTNORM_OK);
  CHECK((got == want && each[5].step == 7));

  int64_t token = -1;
  CHECK(softnorm_sample_at(row_of(scores), 0.4, &token, &o) == SOFTNORM_OK);
  CHECK(token == sn::sample(scores, 0.4, same));

  const floats p{0, 1, 1, 0};
  const int draft = 1;
  softnorm_speculation verdict{};
  CHECK(softnorm_speculative_sample(
            softnorm_rows(p.data(), SOFTNORM_F32, 2, 2), softnorm_row(p.data(), SOFTNORM_F32, 2),
            softnorm_row(&draft, SOFTNORM_I32, 1), &r, &verdict) == SOFTNORM_OK);
  CHECK((verdict.accepted == 1 && verdict.token == 0));
}

TEST_CASE("C: states, and a bias by distance", "[c]") {
  softnorm_float_state state{-infinite, 0};
  sn::softmax_state<float> same;
  floats weights(scores.size());
  floats factor(1);
  CHECK(softnorm_softmax_update(row_of(scores), row_of(weights), softnorm_float_states(&state, 1),
                                row_of(factor), nullptr) == SOFTNORM_OK);
  same.observe(scores);
  float result = 0;
  CHECK(softnorm_merge_float_state(&state, {4, 1}, &result, nullptr) == SOFTNORM_OK);
  CHECK(result == same.add_sink(4));
  CHECK(softnorm_float_state_logsumexp(state, &result) == SOFTNORM_OK);
  CHECK(result == same.logsumexp());

  softnorm_double_state wide{0, 1};
  double total = 0;
  CHECK(softnorm_merge_double_state(&wide, {0, 3}, nullptr, nullptr) == SOFTNORM_OK);
  CHECK(softnorm_double_state_logsumexp(wide, &total) == SOFTNORM_OK);
  CHECK_CLOSE(std::vector<double>{total}, {std::log(4.0L)});

  floats table(2UL * 63);
  softnorm_score_options o = softnorm_score_defaults();
  sn::score_options biased;
  CHECK(softnorm_alibi(softnorm_rows(table.data(), SOFTNORM_F32, 2, 63)) == SOFTNORM_OK);
  CHECK(softnorm_by_distance(softnorm_rows(table.data(), SOFTNORM_F32, 2, 63), 3, 32, 29,
                             &o.bias) == SOFTNORM_OK);
  biased.bias = sn::by_distance(sn::rows(table.data(), 2, 63), 3, 32);
  CHECK(softmaxes_agree(&o, biased));
}

TEST_CASE("C: options from an earlier release keep working, and those of a later one are refused",
          "[c]") {
  // As if `softcap` had been the last field.
  constexpr std::size_t earlier = offsetof(softnorm_score_options, bias);
  softnorm_score_options o;
  std::memset(&o, 0x55, sizeof o);
  softnorm_score_init(&o, earlier);
  CHECK(o.bias.type == 0x55555555);
  sn::score_options same;
  o.softcap = 2, same.softcap = 2;
  CHECK(softmaxes_agree(&o, same));

  floats y(scores.size());
  for (const std::size_t size : {std::size_t{0}, sizeof(void*), sizeof o + 8}) {
    o.struct_size = size;
    CHECK(is_refused(softnorm_softmax(c_x, like_x(y), &o), "start from softnorm_score_defaults()"));
  }
}

TEST_CASE("C: a mistake gets a status, and a message that is this thread's own", "[c][threads]") {
  floats y(scores.size());
  softnorm_sampling_options o = softnorm_sampling_defaults();
  o.top_p = softnorm_number(1.5);
  int64_t token = 9;
  CHECK(is_refused(softnorm_sample_at(row_of(scores), 0.5, &token, &o),
                   "softnorm::sample: top_p must be in [0, 1], but is 1.5"));
  CHECK(token == 9);
  CHECK(
      is_refused(softnorm_sample(row_of(scores), nullptr, &token, nullptr), "r is a null pointer"));
  CHECK(
      is_refused(softnorm_softmax(row_of(scores, 77), row_of(y), nullptr), "the type of x is 77"));
  CHECK(is_refused(softnorm_softmax_in_double(c_x, like_x(y), nullptr),
                   "x is not computed in double"));
  CHECK(is_refused(softnorm_gated_rms_norm(c_x, c_x, like_x(y), 256, 0, nullptr),
                   "order must be from 0 to 1"));

  std::string elsewhere = "unset";
  std::thread([&] { elsewhere = softnorm_last_error(); }).join();
  CHECK(elsewhere.empty());
}

TEST_CASE("C: a field that was set by hand is never ignored", "[c]") {
  floats y(scores.size());
  const auto refuses = [&](void (*set)(softnorm_score_options&)) {
    softnorm_score_options o = softnorm_score_defaults();
    set(o);
    return is_refused(softnorm_softmax(c_x, like_x(y), &o), "do not go together: make it with");
  };
  CHECK(refuses([](auto& o) { o.sink.number = 2; }));
  CHECK(refuses([](auto& o) { o.scale.data = scores.data(); }));
  CHECK(refuses([](auto& o) { o.range.second = softnorm_number(2); }));
  CHECK(refuses([](auto& o) { o.executor.workers = 2; }));

  softnorm_score_options o = softnorm_score_defaults();
  o.bias.data = scores.data(), o.bias.type = SOFTNORM_F32, o.bias.cols = 32;
  CHECK(is_refused(softnorm_softmax(c_x, like_x(y), &o), "bias is 0 x 0 x 32, but must be"));
}

TEST_CASE("C: an empty array may have strides of 0", "[c]") {
  for (softnorm_array empty : {softnorm_view(scores.data(), SOFTNORM_F32, 0, 3, 32),
                               softnorm_view(scores.data(), SOFTNORM_F32, 2, 0, 32),
                               softnorm_view(scores.data(), SOFTNORM_F32, 0, 0, 32),
                               softnorm_view(scores.data(), SOFTNORM_F32, 2, 3, 0)}) {
    empty.group_stride = empty.row_stride = empty.col_stride = 0;
    CHECK(softnorm_softmax(empty, empty, nullptr) == SOFTNORM_OK);
  }
}
