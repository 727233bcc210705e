// Every public name of release 0.1.0, used as a program of that day would. Never edit this file: if
// it fails, the library has broken somebody's program.

// Each name must be there as soon as its header is. The header-only build takes them all from the
// umbrella instead.
// clang-format off
#ifdef SOFTNORM_DISPATCH
#define GIVES(name) namespace given { using softnorm::name; }
#include <softnorm/core/error.hpp>
GIVES(error)
#include <softnorm/core/half.hpp>
GIVES(f16) GIVES(bf16) GIVES(element_traits) GIVES(as)
#include <softnorm/core/view.hpp>
GIVES(view) GIVES(row) GIVES(rows) GIVES(along) GIVES(channels_first) GIVES(channels_last)
#include <softnorm/core/row_value.hpp>
GIVES(row_value) GIVES(per_row) GIVES(per_group)
#include <softnorm/core/range.hpp>
GIVES(range) GIVES(causal) GIVES(window) GIVES(between) GIVES(lengths)
#include <softnorm/core/executor.hpp>
GIVES(task) GIVES(executor)
#include <softnorm/core/options.hpp>
GIVES(score_options) GIVES(sampling_options) GIVES(norm_options)
#include <softnorm/simd/backend.hpp>
GIVES(backend)
#include <softnorm/norm/affine.hpp>
GIVES(affine)
#include <softnorm/norm/batch_norm.hpp>
GIVES(batch_norm)
#include <softnorm/norm/crms_norm.hpp>
GIVES(crms_norm)
#include <softnorm/norm/layer_norm.hpp>
GIVES(layer_norm) GIVES(add_layer_norm)
#include <softnorm/norm/rms_norm.hpp>
GIVES(rms_norm) GIVES(add_rms_norm)
#include <softnorm/norm/deep_norm.hpp>
GIVES(deep_norm)
#include <softnorm/norm/derf.hpp>
GIVES(derf)
#include <softnorm/norm/dyt.hpp>
GIVES(dyt)
#include <softnorm/norm/group_norm.hpp>
GIVES(group_norm) GIVES(instance_norm)
#include <softnorm/norm/evonorm.hpp>
GIVES(evonorm_s0) GIVES(evonorm_b0)
#include <softnorm/norm/l1_layer_norm.hpp>
GIVES(l1_layer_norm)
#include <softnorm/norm/l2_normalize.hpp>
GIVES(l2_normalize)
#include <softnorm/norm/ngpt_update.hpp>
GIVES(ngpt_update)
#include <softnorm/norm/partial_rms_norm.hpp>
GIVES(partial_rms_norm)
#include <softnorm/norm/selu.hpp>
GIVES(selu)
#include <softnorm/norm/weight_standardization.hpp>
GIVES(weight_standardization)
#include <softnorm/sampling/philox.hpp>
GIVES(rng)
#include <softnorm/sampling/sample.hpp>
GIVES(sample) GIVES(sample_rows) GIVES(sampling_probs)
#include <softnorm/sampling/arithmetic.hpp>
GIVES(arithmetic_codes) GIVES(arithmetic_sample)
#include <softnorm/sampling/gumbel_noise.hpp>
GIVES(gumbel_noise)
#include <softnorm/sampling/gumbel_softmax.hpp>
GIVES(gumbel_softmax) GIVES(gumbel_softmax_hard) GIVES(gumbel_top_k)
#include <softnorm/sampling/hindsight.hpp>
GIVES(hindsight_gumbel_noise)
#include <softnorm/softmax/three_pass.hpp>
GIVES(softmax_three_pass) GIVES(softmax_three_pass_recompute)
#include <softnorm/softmax/two_pass.hpp>
GIVES(softmax_two_pass)
#include <softnorm/softmax/online.hpp>
GIVES(softmax_online)
#include <softnorm/softmax/unified_max.hpp>
GIVES(softmax_unified_max)
#include <softnorm/softmax/softmax.hpp>
GIVES(softmax)
#include <softnorm/softmax/log_softmax.hpp>
GIVES(log_softmax)
#include <softnorm/softmax/logsumexp.hpp>
GIVES(logsumexp) GIVES(log_softmax_at)
#include <softnorm/softmax/state.hpp>
GIVES(softmax_state) GIVES(merged_states) GIVES(softmax_update) GIVES(merge)
#include <softnorm/softmax/top_k.hpp>
GIVES(softmax_top_k) GIVES(top_k_gate)
#include <softnorm/softmax/sparse_softmax.hpp>
GIVES(sparse_softmax)
#include <softnorm/softmax/sparsemax.hpp>
GIVES(sparsemax)
#include <softnorm/softmax/entmax.hpp>
GIVES(entmax)
#include <softnorm/softmax/adaptive_temperature.hpp>
GIVES(adaptive_temperature_softmax)
#include <softnorm/softmax/gumbel_activation.hpp>
GIVES(gumbel_activation)
#include <softnorm/softmax/inverted_softmax.hpp>
GIVES(bank) GIVES(inverted_softmax) GIVES(dynamic_inverted_softmax) GIVES(dual_inverted_softmax)
#include <softnorm/softmax/normalized_attention.hpp>
GIVES(normalized_attention)
#include <softnorm/softmax/position_bias.hpp>
GIVES(alibi) GIVES(kerple_log) GIVES(kerple_power) GIVES(by_distance)
#include <softnorm/softmax/power_softmax.hpp>
GIVES(power_softmax)
#include <softnorm/softmax/relu_attention.hpp>
GIVES(relu_attention) GIVES(reluformer)
#include <softnorm/softmax/sa_softmax.hpp>
GIVES(sa_softmax) GIVES(sa_softmax_normalized)
#include <softnorm/softmax/sigmoid.hpp>
GIVES(sigmoid) GIVES(sigmoid_attention)
#include <softnorm/softmax/sinkhorn.hpp>
GIVES(sinkhorn)
#include <softnorm/softmax/softplus_attention.hpp>
GIVES(softplus_attention) GIVES(softplus_attention_reweight)
#include <softnorm/softmax/ssmax.hpp>
GIVES(ssmax) GIVES(ssmax_biased)
#include <softnorm/softmax/stablemax.hpp>
GIVES(stablemax)
#undef GIVES
#else
#include <softnorm/softnorm.hpp>
#endif
// clang-format on

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <softnorm/executors/openmp.hpp>
#include <softnorm/executors/tbb.hpp>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "expect.hpp"

                                                                                                                                                                                                                                                                            namespace {

  struct own_half {
    std::uint16_t raw;
  };

}  // namespace

template <>
struct softnorm::element_traits<own_half> {
  using type = softnorm::f16;
};

namespace {

namespace sn = softnorm;
using released::expect;
using released::numbers;
using floats = std::vector<float>;
using integers = std::vector<std::int64_t>;

template <class Array>
void expect_values(const char* what, const Array& got, const numbers& want) {
  released::expect_near(what, numbers(std::begin(got), std::end(got)), want);
}

void expect_value(const char* what, double got, double want) {
  released::expect_near(what, {got}, {want});
}

// The formulas are written out in double, on these helpers.
template <class Function>
numbers each(numbers values, Function f) {
  for (double& value : values) value = f(value);
  return values;
}

double sum(const numbers& values) {
  double total = 0;
  for (const double value : values) total += value;
  return total;
}

numbers scaled(const numbers& values, double factor, double shift = 0) {
  return each(values, [=](double v) { return factor * v + shift; });
}

numbers shares(const numbers& values) { return scaled(values, 1 / sum(values)); }
numbers exps(const numbers& z) {
  return each(z, [](double v) { return std::exp(v); });
}
numbers soft(const numbers& z) { return shares(exps(z)); }
double logistic(double v) { return 1 / (1 + std::exp(-v)); }

// The usual row. Its mean is 1, its variance 2.5 and its mean square 3.5.
const floats x{2, -1, 3, 0};
const numbers z{2, -1, 3, 0};
const double e = std::exp(1.0);
const double ln_n = std::log(4.0);
const double total = sum(exps(z));

// Runs a kernel on the usual row.
#define EXPECT_ROW(call, ...)             \
  do {                                    \
    floats y(4, 9);                       \
    call;                                 \
    expect_values(#call, y, __VA_ARGS__); \
  } while (false)

template <class T>
bool is_view(const sn::view<T>& v, const void* data, const integers& shape_and_strides) {
  return v.data == data &&
         shape_and_strides ==
             integers{v.groups, v.rows, v.cols, v.group_stride, v.row_stride, v.col_stride};
}

void views() {
  float p[24] = {};
  expect("an empty view", is_view(sn::view<float>(), nullptr, {0, 0, 0, 0, 0, 0}));
  expect("a dense view", is_view(sn::view(p, {2, 3U, 4L}), p, {2, 3, 4, 12, 4, 1}));
  const sn::view<const float> strided = sn::view(p, {2, 3, 4}, {1, 2, 6});
  expect("a strided view, made const", is_view(strided, p, {2, 3, 4, 1, 2, 6}));
  expect("along", is_view(sn::along(p, {2, 3, 4}, 1), p, {2, 4, 3, 12, 1, 4}));
  expect("along, from the end",
         is_view(sn::along(p, integers{2, 3, 4}, -2), p, {2, 4, 3, 12, 1, 4}));
  expect("channels_first", is_view(sn::channels_first(p, 2, 3, 4), p, {2, 3, 4, 12, 4, 1}));
  expect("channels_last", is_view(sn::channels_last(p, 2, 3, 4), p, {2, 3, 4, 12, 1, 3}));
  EXPECT_ROW(sn::softmax(sn::row(x.data(), 4), sn::row(y.data(), 4)), soft(z));
  const float padded[] = {0, 0, 9, 1, 0};
  EXPECT_ROW(sn::softmax(sn::rows(padded, 2, 2, 3), sn::rows(y.data(), 2, 2)),
             {0.5, 0.5, logistic(1), logistic(-1)});

  const double wide[] = {2, -1, 3, 0};
  std::array<double, 4> result{};
  sn::softmax(wide, result);
  expect_values("a C array and a std::array, of double", result, soft(z));
}

void halves() {
  expect("f16", sn::f16(1.5F).bits == 0x3E00 && static_cast<float>(sn::f16(-0.25F)) == -0.25F);
  expect("bf16", sn::bf16(1.5F).bits == 0x3FC0 && static_cast<float>(sn::bf16(-0.25F)) == -0.25F);
  static_assert(sizeof(sn::f16) == 2 && std::is_trivial_v<sn::f16>);
  static_assert(sizeof(sn::bf16) == 2 && std::is_trivial_v<sn::bf16>);
  const std::uint16_t raw[] = {0x3FC0, 0xC000};
  own_half own[2] = {};
  sn::affine(sn::row(sn::as<sn::bf16>(raw), 2), own);
  expect("as and element_traits", own[0].raw == 0x3E00 && own[1].raw == 0xC000);
}

// Which of 2 x 4 equal scores get any weight, as "0110 0011".
std::string seen(const sn::range& columns) {
  floats y(8);
  sn::softmax(sn::rows(y.data(), 2, 4), sn::rows(y.data(), 2, 4), {.range = columns});
  std::string marks;
  for (const float weight : y) marks += weight > 0 ? '1' : '0';
  return marks.insert(4, " ");
}

void ranges_and_row_values() {
  const int counts[] = {1, 3};
  expect("the whole row", seen(sn::range()) == "1111 1111");
  expect("causal", seen(sn::causal()) == "1110 1111" && seen(sn::causal(0)) == "1000 1100");
  expect("window", seen(sn::window(2)) == "0110 0011" && seen(sn::window(2, 1)) == "1100 0110");
  expect("between", seen(sn::between(1, 3)) == "0110 0110");
  expect("lengths and per_row", seen(sn::lengths(sn::per_row(counts))) == "1000 1110");
  const sn::row_value by_group = sn::per_group(counts);
  EXPECT_ROW(sn::dyt(sn::view(x.data(), {2, 1, 2}), sn::view(y.data(), {2, 1, 2}), by_group),
             {std::tanh(2), std::tanh(-1), std::tanh(9), 0});
  EXPECT_ROW(sn::softmax(x, y, {.scale = sn::bf16(2.0F), .sink = sn::row_value()}),
             soft(scaled(z, 2)));
}

const sn::executor three(3, [](std::int64_t count, sn::task work) {
  while (count-- > 0) work(count);
});

void score_fields() {
  const floats scores{2, -1, 3, 0, 5};
  const floats bias{1, 2, -1, 4, 0};
  const bool keep[] = {true, false, true, true, true};
  float lse[1] = {};
  const sn::score_options by_position{0.5, 3, bias, 0.25, keep, sn::lengths(4), 1.5, lse, three};
  const sn::score_options by_name{.scale = 0.5,
                                  .softcap = 3,
                                  .bias = bias,
                                  .bias_scale = 0.25,
                                  .keep = keep,
                                  .range = sn::lengths(4),
                                  .sink = 1.5,
                                  .logsumexp = lse,
                                  .executor = three};
  sn::score_options assigned;
  assigned.scale = 0.5;
  assigned.softcap = 3;
  assigned.bias = bias;
  assigned.bias_scale = 0.25;
  assigned.keep = keep;
  assigned.range = sn::lengths(4);
  assigned.sink = 1.5;
  assigned.logsumexp = lse;
  assigned.executor = three;

  const numbers weights{std::exp(3 * std::tanh(1.0 / 3) + 0.25), 0,
                        std::exp(3 * std::tanh(0.5) - 0.25), e, 0};
  const double denominator = sum(weights) + std::exp(1.5);
  for (const sn::score_options& o : {by_position, by_name, assigned}) {
    floats y(5);
    lse[0] = 0;
    sn::softmax(scores, y, o);
    expect_values("score_options", y, scaled(weights, 1 / denominator));
    expect_value("score_options::logsumexp", lse[0], std::log(denominator));
    expect("score_options::executor", o.executor.workers() == 3);
  }
}

void sampling_fields() {
  const floats logits{2, -1, 3, 0, 5, 1};
  const floats bias{0, 0, 0, 0.5, 0, 0};
  const std::uint8_t keep[] = {1, 1, 1, 1, 0, 1};
  // Each filter in turn is the strictest, and leaves another number of tokens.
  const struct {
    double sigmas, k, p, least;
    int left;
  } cases[] = {
      {9, 9, 1, 0, 5}, {2, 9, 1, 0, 4}, {9, 3, 1, 0, 3}, {9, 9, 0.5, 0, 2}, {9, 9, 1, 0.9, 1}};
  for (const auto& c : cases) {
    const sn::sampling_options by_position{10, bias, keep, 2, c.sigmas, c.k, c.p, c.least, three};
    const sn::sampling_options by_name{.softcap = 10,
                                       .bias = bias,
                                       .keep = keep,
                                       .temperature = 2,
                                       .top_n_sigma = c.sigmas,
                                       .top_k = c.k,
                                       .top_p = c.p,
                                       .min_p = c.least,
                                       .executor = three};
    sn::sampling_options assigned;
    assigned.softcap = 10;
    assigned.bias = bias;
    assigned.keep = keep;
    assigned.temperature = 2;
    assigned.top_n_sigma = c.sigmas;
    assigned.top_k = c.k;
    assigned.top_p = c.p;
    assigned.min_p = c.least;
    assigned.executor = three;

    const std::size_t ranking[] = {2, 0, 5, 3, 1};
    numbers weights(6);
    for (int rank = 0; rank < c.left; ++rank) {
      const std::size_t i = ranking[rank];
      weights[i] = std::exp((10 * std::tanh(logits[i] / 10.0) + bias[i]) / 2);
    }
    for (const sn::sampling_options& o : {by_position, by_name, assigned}) {
      floats y(6);
      sn::sampling_probs(logits, y, o);
      expect_values("sampling_options", y, shares(weights));
      expect("sampling_options::executor", o.executor.workers() == 3);
    }
  }
}

void norm_fields() {
  const floats weight{1, 2, 3, 4};
  const floats bias{5, 6, 7, 8};
  float mean[1] = {};
  float inv_std[1] = {};
  const sn::norm_options by_position{weight, 1, bias, mean, inv_std, three};
  const sn::norm_options by_name{.weight = weight,
                                 .weight_offset = 1,
                                 .bias = bias,
                                 .mean = mean,
                                 .inv_std = inv_std,
                                 .executor = three};
  sn::norm_options assigned;
  assigned.weight = weight;
  assigned.weight_offset = 1;
  assigned.bias = bias;
  assigned.mean = mean;
  assigned.inv_std = inv_std;
  assigned.executor = three;
  for (const sn::norm_options& o : {by_position, by_name, assigned}) {
    mean[0] = inv_std[0] = 0;
    EXPECT_ROW(sn::layer_norm(x, y, 1.5, o), {6, 3, 11, 5.5});
    expect("norm_options' outputs", mean[0] == 1 && inv_std[0] == 0.5F);
    expect("norm_options::executor", o.executor.workers() == 3);
  }
}

void banks() {
  const floats sums{1, 2, 3, 4};
  const bool best[] = {false, false, true, false};
  const bool others[] = {true, true, false, true};
  const sn::bank by_position{0.5, sums, best};
  const sn::bank by_name{.beta = 0.5, .logsumexp = sums, .active = others};
  sn::bank assigned;
  expect_value("bank::beta by default", assigned.beta, 20);
  assigned.beta = 0.5;
  assigned.logsumexp = sums;
  const numbers demoted = exps({0, -2.5, -1.5, -4});
  EXPECT_ROW(sn::inverted_softmax(x, y, assigned), demoted);
  EXPECT_ROW(sn::dynamic_inverted_softmax(x, y, by_position), demoted);
  EXPECT_ROW(sn::dynamic_inverted_softmax(x, y, by_name), z);
  assigned.active = best;
  EXPECT_ROW(sn::dual_inverted_softmax(x, y, assigned, {1, sums}), exps({1, -5.5, -1.5, -8}));
}

void softmaxes() {
  EXPECT_ROW(sn::softmax(x, y), soft(z));
  EXPECT_ROW(sn::softmax_three_pass(x, y), soft(z));
  EXPECT_ROW(sn::softmax_three_pass_recompute(x, y), soft(z));
  EXPECT_ROW(sn::softmax_two_pass(x, y), soft(z));
  EXPECT_ROW(sn::softmax_online(x, y), soft(z));
  EXPECT_ROW(sn::softmax_unified_max(x, y, 5), soft(z));
  EXPECT_ROW(sn::log_softmax(x, y), scaled(z, 1, -std::log(total)));
  EXPECT_ROW(sn::sparse_softmax(x, y, 2), {logistic(-1), 0, logistic(1), 0});

  float one[1] = {};
  sn::logsumexp(x, one);
  expect_values("logsumexp", one, {std::log(total)});
  sn::log_softmax_at(x, integers{1}, one);
  expect_values("log_softmax_at", one, {-1 - std::log(total)});

  float two[2] = {};
  std::int32_t narrow[2] = {};
  sn::softmax_top_k(x, two, narrow);
  expect_values("softmax_top_k", two, {soft(z)[2], soft(z)[0]});
  expect_values("softmax_top_k's indices", narrow, {2, 0});
  integers wide(2);
  sn::top_k_gate(x, two, wide);
  expect_values("top_k_gate", two, {logistic(1), logistic(-1)});
  expect("top_k_gate's indices", wide == integers{2, 0});
}

void states() {
  sn::softmax_state<float> state;
  expect("an empty state", std::isinf(state.max) && state.max < 0 && state.sum == 0);
  static_assert(std::is_same_v<decltype(state.max), float> &&
                std::is_same_v<decltype(state.sum), double>);
  state = {1, 2};
  EXPECT_ROW(expect_value("update's factor", state.update(x, y), std::exp(-2)),
             exps(scaled(z, 1, -3)));
  expect_value("observe", state.observe(x, {.scale = 2}), std::exp(-3));
  expect_value("add_sink", state.add_sink(7), 1 / e);
  expect_value("a state's logsumexp", state.logsumexp(),
               std::log(2 * e + total + sum(exps(scaled(z, 2))) + std::exp(7)));

  const sn::merged_states<double> merged =
      sn::merge(sn::softmax_state<double>(1, 2), sn::softmax_state<double>(2, 3));
  const auto [both, first, second] = merged;
  const numbers want{2, 2 / e + 3, 1 / e, 1};
  expect_values("merge, by position", numbers{both.max, both.sum, first, second}, want);
  expect_values(
      "merge, by name",
      numbers{merged.state.max, merged.state.sum, merged.first_factor, merged.second_factor}, want);

  sn::softmax_state<float> tile[] = {{1, 2}, {4, 5}};
  float factors[2] = {};
  EXPECT_ROW(sn::softmax_update(sn::rows(x.data(), 2, 2), sn::rows(y.data(), 2, 2), tile, factors),
             exps({0, -3, -1, -4}));
  expect_values("softmax_update's factors", factors, {1 / e, 1});
  expect_values("softmax_update's states",
                numbers{tile[0].max, tile[0].sum, tile[1].max, tile[1].sum},
                {2, 2 / e + 1 + std::exp(-3), 4, 5 + 1 / e + std::exp(-4)});
}

void other_weights() {
  EXPECT_ROW(sn::ssmax(x, y, 0.5), soft(scaled(z, 0.5 * ln_n)));
  EXPECT_ROW(sn::ssmax_biased(x, y, 0.5, 0.25), soft(scaled(z, 0.5 * ln_n + 0.25)));
  const double h = -sum(each(soft(scaled(z, 0.25)), [](double p) { return p * std::log(p); }));
  const double beta = (((-0.037 * h + 0.481) * h - 2.3) * h + 4.917) * h - 1.791;
  EXPECT_ROW(sn::adaptive_temperature_softmax(x, y, {.scale = 0.25}), soft(scaled(z, 0.25 * beta)));
  EXPECT_ROW(sn::sparsemax(x, y, {.scale = 0.5}), {0.25, 0, 0.75, 0});
  EXPECT_ROW(sn::entmax(x, y, 1.5), {0.5 - std::sqrt(7.0) / 8, 0, 0.5 + std::sqrt(7.0) / 8, 0});
  EXPECT_ROW(sn::sigmoid(x, y), each(z, logistic));
  EXPECT_ROW(sn::sigmoid_attention(x, y), each(scaled(z, 1, -ln_n), logistic));
  EXPECT_ROW(sn::relu_attention(x, y), {0.5, 0, 0.75, 0});
  EXPECT_ROW(sn::reluformer(x, y, 3), scaled({2, 0, 3, 0}, 1 / (3 * std::sqrt(2.0))));
  EXPECT_ROW(sn::sa_softmax(x, y), each(z, [](double v) { return v * std::exp(v) / total; }));
  EXPECT_ROW(sn::sa_softmax_normalized(x, y),
             each(z, [](double v) { return (v + 1) / 4 * std::exp(v) / total; }));
  EXPECT_ROW(sn::stablemax(x, y), shares({3, 0.5, 4, 1}));
  EXPECT_ROW(sn::power_softmax(x, y, 4, 2), {0.16, 0.01, 0.81, 0});
  EXPECT_ROW(sn::softplus_attention(x, y, 2), shares(each(exps(scaled(z, std::log(2.0) * ln_n)),
                                                          [](double v) { return std::log1p(v); })));
  EXPECT_ROW(sn::softplus_attention_reweight(x, y, 3, 1), shares({343, 0, 1331, 0}));
  EXPECT_ROW(sn::normalized_attention(x, y, 2, 0.5),
             scaled({1, -2, 2, -1}, 2 / (std::sqrt(2.5) + 0.001), 0.5));
  EXPECT_ROW(sn::gumbel_activation(x, y),
             each(z, [](double v) { return std::exp(-std::exp(-v)); }));

  // The rows of 2, -1 and 1, 0 are normalized, and then the columns.
  const float square[] = {2, -1, 1, 0};
  float work[4] = {};
  const numbers left = shares({logistic(3), logistic(1)});
  const numbers right = shares({logistic(-3), logistic(-1)});
  EXPECT_ROW(sn::sinkhorn(sn::rows(square, 2, 2), sn::rows(y.data(), 2, 2), work, 2),
             {left[0], right[0], left[1], right[1]});
}

void position_biases() {
  floats table(5);
  const numbers distances{2, 1, 0, 1, 2};
  sn::alibi(table);
  expect_values("alibi", table, scaled(distances, -1.0 / 256));
  sn::kerple_log(table, 2, 3);
  expect_values("kerple_log", table,
                each(distances, [](double d) { return -2 * std::log1p(3 * d); }));
  sn::kerple_power(table, 3, 2);
  expect_values("kerple_power", table, {-12, -3, 0, -3, -12});
  EXPECT_ROW(sn::affine(sn::by_distance(table, 2, 2, 1), sn::rows(y.data(), 2, 2)),
             {-3, 0, -12, -3});
  EXPECT_ROW(sn::affine(sn::by_distance(table, 1, 3), sn::row(y.data(), 3)), {-12, -3, 0, 9});
}

void norms() {
  const numbers centred{1, -2, 2, -1};
  EXPECT_ROW(sn::layer_norm(x, y, 1.5), scaled(centred, 0.5));
  EXPECT_ROW(sn::rms_norm(x, y, 0.5), scaled(z, 0.5));
  EXPECT_ROW(sn::partial_rms_norm(x, y, 2, 1.5), scaled(z, 0.5));
  EXPECT_ROW(sn::crms_norm(x, y, 3), scaled(z, 1.0 / 3));
  EXPECT_ROW(sn::l1_layer_norm(x, y, 3, 0.5), scaled(centred, 0.2));
  EXPECT_ROW(sn::l2_normalize(x, y, 1), scaled(z, 1 / std::sqrt(14.0)));
  EXPECT_ROW(sn::weight_standardization(x, y, 1e-4), scaled(centred, 1 / std::sqrt(10.0)));
  EXPECT_ROW(sn::dyt(x, y, 0.5), each(z, [](double v) { return std::tanh(v / 2); }));
  EXPECT_ROW(sn::derf(x, y, 0.5, 0.25), each(z, [](double v) { return std::erf(v / 2 + 0.25); }));
  EXPECT_ROW(sn::selu(x, y), {2 * 1.050701, 1.7580993 * (1 / e - 1), 3 * 1.050701, 0});
  EXPECT_ROW(sn::affine(x, y, {.weight = x, .bias = x}), {6, 0, 12, 0});

  const floats residual{1, 2, 0, 1};
  floats stream(4);
  EXPECT_ROW(sn::add_layer_norm(x, residual, stream, y, 3), {0.5, -0.5, 0.5, -0.5});
  expect_values("add_layer_norm's sum", stream, {3, 1, 3, 1});
  stream = residual;
  EXPECT_ROW(sn::add_rms_norm(x, stream, stream, y, 11), {0.75, 0.25, 0.75, 0.25});
  expect_values("add_rms_norm's sum", stream, {3, 1, 3, 1});
  EXPECT_ROW(sn::deep_norm(x, residual, y, 3, 15), {0.25, 0.25, -0.25, -0.25});
  EXPECT_ROW(sn::ngpt_update(floats{2, 0, 0, 0}, floats{0, 0, 5, 0}, y, floats{0.25}),
             scaled({3, 0, 1, 0}, 1 / std::sqrt(10.0)));
}

// The usual row as two channels of two positions, each with a variance of 2.25.
void channel_norms() {
  const auto in = sn::channels_first(x.data(), 1, 2, 2);
  const auto out = [](floats& y) { return sn::channels_first(y.data(), 1, 2, 2); };
  const floats v{1, 0.5};
  const floats variance{2.25, 23.25};
  EXPECT_ROW(sn::group_norm(in, out(y), 1, 1.5), {0.5, -1, 1, -0.5});
  EXPECT_ROW(sn::instance_norm(in, out(y), 1.75), {0.75, -0.75, 0.75, -0.75});
  EXPECT_ROW(sn::batch_norm(in, out(y), v, variance, 1.75), {0.5, -1, 0.5, -0.1});
  EXPECT_ROW(sn::evonorm_s0(in, out(y), 1, v, 1.5),
             {logistic(2), -logistic(-1) / 2, 1.5 * logistic(1.5), 0});
  EXPECT_ROW(sn::evonorm_b0(in, out(y), variance, v, 1.75), {0.5, -0.5, 0.6, 0});
}

// Philox4x32-10 for this key, at a step whose low half is about to carry and at the next.
constexpr sn::rng start(0x0123456789ABCDEFU, 0x7EDCBA98FFFFFFFFU);
constexpr std::uint32_t words[2][8] = {{0xFB0B1A7D, 0xFEA68F1B, 0x05AEF338, 0xEF90E7F9, 0xA2803520,
                                        0x744B064F, 0x34E9C7A5, 0x87D818B0},
                                       {0x20289601, 0xBD4E24CA, 0xA5B878C4, 0x32A1ACE6, 0x12850BC1,
                                        0xF90E4C04, 0x28DE0136, 0x8682DB36}};

double noise_of(std::uint32_t word) { return -std::log(-std::log((word + 0.5) * 0x1p-32)); }

double uniform_of(const std::uint32_t (&block)[8]) {
  return static_cast<double>((std::uint64_t{block[1]} << 32U | block[0]) >> 11U) * 0x1p-53;
}

void random_bits() {
  expect("rng's defaults", sn::rng().seed == 0 && sn::rng(7).seed == 7 && sn::rng(7).step == 0);
  // In double, the noise gives back every bit of its word.
  double noise[16] = {};
  sn::rng r = start;
  sn::gumbel_noise(sn::rows(noise, 2, 8), r);
  expect("a step for each row", r.seed == 0x0123456789ABCDEFU && r.step == 0x7EDCBA9900000001U);
  for (int i = 0; i < 16; ++i) {
    const auto word = static_cast<std::uint32_t>(std::exp(-std::exp(-noise[i])) * 0x1p32);
    expect("rng's words", word == words[i / 8][i % 8]);
  }

  // Both uniforms are above 1/2, so the code is exact but for the last bit.
  double codes[2] = {};
  r = start;
  sn::arithmetic_codes(sn::rows(codes, 2, 1), r);
  for (int i = 0; i < 2; ++i)
    expect("rng's uniforms", std::abs(codes[i] + 0.5 - uniform_of(words[i])) <= 0x1p-53);
}

void draws() {
  // The running masses of the usual row are 0.256, 0.269, 0.965 and 1. The uniforms are 0.995 and
  // 0.739.
  sn::rng r = start;
  static_assert(std::is_same_v<decltype(sn::sample(x, r)), std::int64_t>);
  expect("sample", sn::sample(x, r) == 3);
  expect("the next sample", sn::sample(x, r) == 2);
  expect("sample at a uniform", sn::sample(x, 0.26) == 1);
  expect("a greedy sample", sn::sample(x, 0.26, {.temperature = 0}) == 2);
  expect("a sample of nothing", sn::sample(floats{-HUGE_VALF}, 0.5) == -1);
  integers two(2);
  sn::sample_rows(sn::rows(x.data(), 2, 4, 0), two, r = start);
  expect("sample_rows", two == integers{3, 2});

  integers one(1);
  double code[] = {0.5};
  sn::arithmetic_sample(x, one, code);
  expect("arithmetic_sample", one[0] == 2);
  expect_values("arithmetic_sample's code", code, {(0.5 - soft(z)[0] - soft(z)[1]) / soft(z)[2]});

  numbers noisy = z;  // 5.93, 4.24, 1.66 and 2.71
  for (std::size_t i = 0; i < 4; ++i) noisy[i] += noise_of(words[0][i]);
  EXPECT_ROW(sn::gumbel_softmax(x, y, 4, r = start), soft(scaled(noisy, 0.25)));
  EXPECT_ROW(sn::gumbel_softmax_hard(x, y, r = start), {1, 0, 0, 0});
  sn::gumbel_top_k(x, two, r = start);
  expect("gumbel_top_k", two == integers{0, 1});

  // The target gets the largest of all, and each other its own, truncated to lie below that.
  const double top = std::log(total) + noise_of(words[0][3]);
  numbers given(4, top);
  for (std::size_t i = 0; i < 3; ++i)
    given[i] = -std::log(std::exp(-top) + std::exp(-noisy[i])) - z[i];
  EXPECT_ROW(sn::hindsight_gumbel_noise(x, integers{3}, y, r = start), given);
}

void executors() {
  expect("the default executor", sn::executor().workers() == 1);
  const sn::task::function mark = [](const void* marks, std::int64_t number) {
    (*static_cast<integers* const*>(marks))->at(static_cast<std::size_t>(number)) += 1;
  };
  tbb::task_arena arena(2);
  expect("an adapter's workers",
         sn::openmp_executor(3).workers() == 3 && sn::tbb_executor(arena).workers() == 2);
  for (const sn::executor& threads :
       {sn::executor(), three, sn::openmp_executor(), sn::openmp_executor(2), sn::tbb_executor(),
        sn::tbb_executor(arena)}) {
    integers marks(5);
    integers* const context = &marks;
    threads(5, sn::task(mark, &context));
    expect("an executor runs each task once", marks == integers(5, 1));
    floats y(65536, 3);
    sn::softmax(sn::rows(y.data(), 1024, 64), sn::rows(y.data(), 1024, 64), {.executor = threads});
    expect("softmax on an executor", y == floats(65536, 1.0F / 64));
  }
}

void errors_and_backend() {
  static_assert(std::is_base_of_v<std::invalid_argument, sn::error>);
  expect("an error of the host's", std::string(sn::error("text").what()) == "text");
  floats y(3, 9);
  std::string message;
  try {
    sn::softmax(x, y);
  } catch (const sn::error& error) {
    message = error.what();
  }
  expect("misuse throws, and names the kernel", message.rfind("softnorm::softmax: ", 0) == 0);
  expect("misuse writes nothing", y == floats(3, 9));

  // Later releases may add backends, so the name is known only if one was asked for.
  const char* name = sn::backend();
  const char* wanted = std::getenv("SOFTNORM_BACKEND");
  expect("backend", wanted != nullptr ? std::string(name) == wanted : *name != 0);
}

[[maybe_unused]] const bool added = released::add("0.1.0", [] {
  for (const auto check : {views, halves, ranges_and_row_values, score_fields, sampling_fields,
                           norm_fields, banks, softmaxes, states, other_weights, position_biases,
                           norms, channel_norms, random_bits, draws, executors, errors_and_backend})
    check();
});

}  // namespace
