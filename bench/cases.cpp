#include "cases.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <random>
#include <softnorm/core/half.hpp>

namespace bench {
namespace {

template <class T>
T* aligned(std::vector<T>& values) {
  return values.data() + (0 - reinterpret_cast<std::uintptr_t>(values.data())) % 64 / sizeof(T);
}

// At least `count` of them.
const std::vector<float>& normal_values(long count) {
  static std::mt19937 random(1);
  static std::normal_distribution<float> normal(0, 3);
  static std::vector<float> values;
  while (static_cast<long>(values.size()) < count) values.push_back(normal(random));
  return values;
}

void make_hard(input values, long number, long cols, float* x, float* bias) {
  const long first_masked = number % 8 == 7 ? 0 : cols / 2;
  if (values == input::ascending) std::sort(x, x + cols);
  if (values == input::one_infinity) x[number * 7 % cols] = HUGE_VALF;
  if (values == input::lowest_in_x || values == input::lowest_in_both)
    std::fill(x + first_masked, x + cols, -FLT_MAX);
  if (values == input::lowest_in_bias || values == input::lowest_in_both)
    std::fill(bias + first_masked, bias + cols, -FLT_MAX);
  if (values == input::one_at_60) x[(number * 7 + cols / 3) % cols] = 60;
  const float factor = values == input::deviation_30          ? 10
                       : values == input::deviation_hundredth ? 1.F / 300
                       : values == input::equal               ? 0
                                                              : 1;
  const float shift = values == input::near_minus_100 ? -100 : 0;
  for (long col = 0; col < cols; ++col) x[col] = x[col] * factor + shift;
}

void narrow_in_place(storage type, float* values, long count) {
  for (long i = 0; i < count; ++i) {
    const std::uint16_t bits =
        type == storage::f16 ? softnorm::f16(values[i]).bits : softnorm::bf16(values[i]).bits;
    std::memcpy(reinterpret_cast<char*>(values) + 2 * i, &bits, 2);
  }
}

}  // namespace

std::string timed_case::name() const {
  const char* const types[] = {"", "/bf16", "/f16", "/f64", "/u8"};
  const char* const inputs[] = {"",
                                "/ascending",
                                "/one_infinity",
                                "/lowest_in_x",
                                "/lowest_in_bias",
                                "/lowest_in_both",
                                "/near_minus_100",
                                "/deviation_30",
                                "/deviation_0.01",
                                "/equal",
                                "/one_at_60"};
  return kernel + "/" + (groups == 1 ? "" : std::to_string(groups) + "x") + std::to_string(rows) +
         "x" + std::to_string(cols) + types[static_cast<int>(type)] +
         inputs[static_cast<int>(values)];
}

std::vector<timed_case> engine_cases() {
  std::vector<timed_case> all{{"state.update", 1, 1, 64},
                              {"softmax", 1, 1, 64, storage::bf16},
                              {"rms_norm", 1, 1, 128},
                              {"softmax", 32, 1, 64},
                              {"top_k_gate/8", 1, 512, 128},
                              {"rms_norm", 1, 32, 4096, storage::bf16},
                              {"rms_norm", 1, 512, 128, storage::bf16},
                              {"rms_norm/half_weight", 1, 32, 4096, storage::bf16},
                              {"rms_norm/half_weight", 1, 512, 128, storage::bf16},
                              {"layer_norm/channels", 1, 96, 3136},
                              {"sample/greedy_keep", 1, 1, 151936},
                              {"sample_rows/top_p", 1, 24, 128256},
                              {"softmax_top_k/all", 1, 1, 8192},
                              {"softmax_top_k/all", 1, 1, 131072},
                              {"softmax", 1, 384, 197},
                              {"softmax/scale", 1, 1024, 64},
                              {"softmax/scale", 1, 32, 4096},
                              {"rms_norm", 1, 50, 2880},
                              {"softmax/causal", 12, 512, 512},
                              {"softmax/bias", 12, 512, 512},
                              {"softmax/channels", 8, 21, 16384},
                              {"softmax/channels", 1, 2, 50176},
                              {"log_softmax/channels", 1, 2, 50176},
                              {"log_softmax/channels", 8, 21, 16384},
                              {"log_softmax", 1, 4096, 8},
                              {"add_rms_norm", 1, 128, 768},
                              {"group_norm", 2, 320, 1024},
                              {"group_norm/channels_last", 2, 320, 1024}};
  for (const char* kernel :
       {"softmax_update", "ssmax", "relu_attention", "sigmoid", "sparsemax", "l2_normalize",
        "softmax/softcap", "softmax/f16_mask", "softmax/keep"}) {
    all.push_back({kernel, 1, 512, 64});
  }
  for (const char* kernel : {"layer_norm", "rms_norm"}) {
    all.insert(all.end(), {{kernel, 1, 512, 128}, {kernel, 1, 128, 768}, {kernel, 1, 1, 4096}});
  }
  for (const char* kernel : {"softmax", "log_softmax", "sigmoid", "layer_norm", "dyt"})
    all.insert(all.end(),
               {{kernel, 1, 32, 4096, storage::bf16}, {kernel, 1, 32, 4096, storage::f64}});
  for (const storage type : {storage::f32, storage::bf16, storage::f16, storage::f64}) {
    for (const long rows : {1, 512}) all.push_back({"route/deepseek_v3", 1, rows, 256, type});
    for (const char* kernel :
         {"sample/packed_top_k_and_p", "penalize/short", "penalize/long", "add_at"})
      all.push_back({kernel, 1, 1, 151936, type});
    all.push_back({"sample_rows/own_draws", 1, 8, 151936, type});
    for (const std::string& kernel : serving_kernel_names())
      all.push_back({kernel, 1, 32, 4096, type});
    all.push_back({"speculative_sample", 1, 5, 151936, type});
  }
  all.push_back({"route/row_by_row", 1, 512, 256});
  for (const char* kernel :
       {"softmax_backward", "layer_norm_backward", "rms_norm_backward", "cross_entropy"})
    all.insert(all.end(), {{kernel, 1, 512, 128}, {kernel, 1, 32, 4096}});
  for (const char* kernel : {"softmax", "integer_softmax", "integer_layer_norm"})
    all.insert(all.end(), {{kernel, 1, 384, 197, storage::u8}, {kernel, 1, 32, 4096, storage::u8}});
  for (const char* kernel : {"rms_norm/to_int8", "rms_norm/to_e4m3", "rms_norm/to_q8_0",
                             "binary_softmax", "softmax_bias_correction"})
    all.insert(all.end(), {{kernel, 1, 512, 128}, {kernel, 1, 32, 4096}});
  return all;
}

std::vector<timed_case> shape_cases() {
  constexpr long shapes[][2] = {{1, 64},    {2048, 16},  {1, 1024},    {1024, 64},
                                {32, 4096}, {1, 128256}, {8192, 4096}, {1, 1L << 25}};
  std::vector<timed_case> all;
  for (const std::string& kernel : kernel_names()) {
    const bool takes_50 = kernel == "softmax_top_k/50";
    for (const auto& shape : shapes) {
      if (!takes_50 || shape[1] >= 50) all.push_back({kernel, 1, shape[0], shape[1]});
    }
  }
  return all;
}

std::vector<timed_case> length_cases() {
  std::vector<timed_case> all;
  for (long power = 1; power < 1L << 25; power *= 2) {
    for (long cols = power; cols <= power + (power > 1 ? 1 : 0); ++cols)
      all.push_back({"softmax", 1, std::max(1L, 65536 / cols), cols});
  }
  return all;
}

std::vector<neighbours> neighbour_cases() {
  std::vector<neighbours> all;
  const auto with_input = [&](const char* kernel, long rows, long cols, input values,
                              double most = 3) {
    all.push_back({{kernel, 1, rows, cols, storage::f32, values}, {kernel, 1, rows, cols}, most});
  };
  for (const long cols : {64, 4096}) {
    for (const char* kernel : {"softmax", "softmax/bias", "log_softmax"})
      with_input(kernel, 65536 / cols, cols, input::one_infinity);
    with_input("softmax", 65536 / cols, cols, input::lowest_in_x);
    for (const input values : {input::lowest_in_x, input::lowest_in_bias, input::lowest_in_both})
      with_input("softmax/bias_alone", 65536 / cols, cols, values);
  }
  with_input("softmax", 1, 128256, input::one_infinity);
  with_input("top_k_gate/8", 512, 128, input::ascending);
  for (const char* kernel : {"softmax_top_k/50", "top_k_gate/50", "sample_rows/top_k_and_p"}) {
    with_input(kernel, 16, 4096, input::ascending);
    with_input(kernel, 1, 128256, input::ascending);
  }
  for (const long rows : {2, 3}) {
    all.push_back({{"softmax/channels", 1, 32768, rows}, {"softmax/channels", 1, 4096, 16}, 3});
    all.push_back({{"softmax/channels", 512, 64, rows}, {"softmax/channels", 64, 64, 16}, 3});
  }
  for (const char* kernel : {"softmax", "log_softmax", "sigmoid", "layer_norm", "rms_norm",
                             "rms_norm/half_weight", "dyt"}) {
    for (const storage type : {storage::bf16, storage::f16})
      all.push_back({{kernel, 1, 32, 4096, type}, {kernel, 1, 32, 4096}, 1.25});
  }
  all.push_back({{"rms_norm", 1, 1, 4096, storage::bf16}, {"rms_norm", 1, 1, 4096}, 1 / 0.7});
  for (const input values : {input::near_minus_100, input::deviation_30}) {
    with_input("softmax", 1, 64, values, 1 / 0.8);
    // One row may have a lucky start, so these are 256 calls on different ones.
    with_input("softmax/row_by_row", 256, 64, values, 1 / 0.8);
    with_input("softmax", 1024, 64, values, 1 / 0.8);
    with_input("softmax", 32, 4096, values, 1 / 0.9);
    with_input("softmax", 1, 128256, values, 1 / 0.9);
  }
  all.push_back({{"softmax/causal_alone", 4, 128, 128}, {"softmax", 4, 128, 128}, 1 / 1.1});
  all.push_back({{"group_norm", 512, 512, 1}, {"layer_norm_and_affine", 512, 512, 1}, 3});
  all.push_back(
      {{"group_norm_backward", 512, 512, 1}, {"layer_norm_and_affine_backward", 512, 512, 1}, 3});
  all.push_back({{"batch_norm", 512, 512, 1}, {"batch_norm", 1, 512, 512}, 3});
  all.push_back({{"batch_norm/channels_last", 1, 3, 50176}, {"batch_norm", 1, 3, 50176}, 3});
  all.push_back({{"softmax_backward/channels", 4, 21, 4096}, {"softmax_backward", 4, 4096, 21}, 3});
  for (const std::string kernel : {"stablemax",
                                   "power_softmax",
                                   "softplus_attention",
                                   "softplus_attention_reweight",
                                   "sa_softmax",
                                   "sa_softmax_normalized",
                                   "normalized_attention",
                                   "soft_top_k",
                                   "gumbel_activation",
                                   "logsumexp",
                                   "entropy",
                                   "sinkhorn",
                                   "route",
                                   "kerple_log",
                                   "kerple_power",
                                   "elu_plus_one",
                                   "exp_features",
                                   "cosformer_features",
                                   "nalaformer_query_features",
                                   "nalaformer_key_features",
                                   "inline_weights",
                                   "mala_weights",
                                   "finish_linear_attention"}) {
    all.push_back({{kernel + "_backward", 1, 1024, 64}, {kernel, 1, 1024, 64}, 3});
    all.push_back({{kernel + "_backward", 1, 32, 4096}, {kernel, 1, 32, 4096}, 3});
  }
  all.push_back(
      {{"route_backward/deepseek_v3", 1, 512, 256}, {"route/deepseek_v3", 1, 512, 256}, 3});
  for (const std::string kernel : {"stablemax_loss", "gumbel_loss", "soft_top_k_loss"}) {
    all.push_back({{kernel, 1, 1024, 64}, {kernel + "/no_gradient", 1, 1024, 64}, 3});
    all.push_back({{kernel, 1, 32, 4096}, {kernel + "/no_gradient", 1, 32, 4096}, 3});
  }
  for (const std::string kernel :
       {"selu", "weight_standardization", "crms_norm", "partial_rms_norm", "l1_layer_norm",
        "deep_norm", "ngpt_update", "gated_first", "gated_last", "ada_ln", "ada_in", "spade",
        "group_norm_silu", "evonorm_s0", "evonorm_b0"}) {
    all.push_back({{kernel + "_backward", 4, 256, 64}, {kernel, 4, 256, 64}, 3});
    all.push_back({{kernel + "_backward", 2, 32, 2048}, {kernel, 2, 32, 2048}, 3});
  }
  all.push_back({{"cross_entropy/row_weight", 1, 1024, 64}, {"cross_entropy", 1, 1024, 64}, 1.5});
  all.push_back({{"by_distance_backward", 4, 256, 256}, {"softmax_backward", 4, 256, 256}, 3});
  all.push_back({{"top_k/257", 1, 1, 128256}, {"top_k/256", 1, 1, 128256}, 3});
  with_input("route/deepseek_v3", 512, 256, input::equal);
  with_input("route", 512, 256, input::equal);
  with_input("sample_rows/top_p", 1, 128256, input::one_at_60, 2);
  for (const char* kernel : {"sample_rows/typical", "sample_rows/eta", "sample_rows/xtc"}) {
    for (const input values : {input::equal, input::one_at_60, input::deviation_hundredth})
      with_input(kernel, 1, 128256, values);
  }
  with_input("entmax/1.25", 32, 4096, input::deviation_hundredth);
  all.push_back({{"penalize/tenth", 1, 1, 1519360}, {"penalize/tenth", 1, 1, 151936}, 2.5});
  return all;
}

std::vector<hand_loop_case> hand_loop_cases() {
  return {{{"softmax", 1, 1, 64}, 0.8},    {{"softmax", 1, 1, 512}, 1},
          {{"rms_norm", 1, 1, 128}, 0.6},  {{"rms_norm", 1, 1, 4096}, 0.95},
          {{"rms_norm", 1, 128, 5120}, 1}, {{"softmax_backward", 1, 1024, 64}, 0.95},
          {{"add_at", 1, 1, 151936}, 0.7}};
}

problem problem_for(const timed_case& wanted) {
  // Two sets in turn, so that a case can be timed beside its neighbour.
  static std::vector<float> sets[2][4];
  static int turn = 0;
  auto& [x, y, other, weight] = sets[++turn % 2];
  const long size = wanted.groups * wanted.rows * wanted.cols;
  const std::vector<float>& normal = normal_values(size);
  const long widest = std::max(wanted.rows, wanted.cols);
  for (std::vector<float>* array : {&x, &y, &other, &weight})
    array->resize(std::max(array->size(), static_cast<std::size_t>(size + 16)));
  const problem p{wanted.groups, wanted.rows,    wanted.cols,     wanted.type,    aligned(x),
                  aligned(y),    aligned(other), aligned(weight), aligned(weight)};
  std::copy_n(normal.begin(), size, p.in());
  std::reverse_copy(normal.begin(), normal.begin() + size, p.other);
  std::transform(normal.begin(), normal.begin() + widest, p.weight,
                 [](float value) { return std::clamp(value, 0.5F, 1.5F); });
  for (long row = 0; row * p.cols < size; ++row)
    make_hard(wanted.values, row, p.cols, p.in() + row * p.cols, p.other + row * p.cols);
  if (p.is_half()) narrow_in_place(p.type, p.in(), size);
  return p;
}

}  // namespace bench
