// What each operator makes of the same row. scripts/bench draws docs/operators.png from this.
#include <cstdio>
#include <softnorm/softnorm.hpp>
#include <vector>

namespace sn = softnorm;

namespace {

void print(const char* name, const std::vector<float>& values) {
  std::printf("%-29s", name);
  for (const float value : values) std::printf(" %7.3f", static_cast<double>(value));
  std::printf("\n");
}

}  // namespace

// Runs kernel(x, y, ...) and prints y.
#define SHOW(kernel, ...)  \
  sn::kernel(__VA_ARGS__); \
  print(#kernel, y)

int main() {
  const std::vector<float> x{0.4F, -1.2F, 2.0F, 1.3F, -0.3F, 0.9F, -2.1F, 1.7F};
  const std::vector<float> other{1, 1, -1, 0, 2, 0, -1, 1};
  std::vector<float> y(x.size());
  sn::rng rng(7);
  print("x", x);

  SHOW(softmax, x, y);
  SHOW(log_softmax, x, y);
  SHOW(sparse_softmax, x, y, 3);
  SHOW(ssmax, x, y, 1);
  SHOW(sparsemax, x, y);
  SHOW(entmax, x, y, 1.5);
  SHOW(sigmoid, x, y);
  SHOW(sigmoid_attention, x, y);
  SHOW(relu_attention, x, y);
  SHOW(reluformer, x, y, 1);
  SHOW(sa_softmax, x, y);
  SHOW(sa_softmax_normalized, x, y);
  SHOW(stablemax, x, y);
  SHOW(power_softmax, x, y, 4, 0);
  SHOW(softplus_attention, x, y, 64);
  SHOW(softplus_attention_reweight, y, y, 3, 1);
  SHOW(adaptive_temperature_softmax, x, y);
  SHOW(normalized_attention, x, y, 1, 0);
  SHOW(gumbel_activation, x, y);
  SHOW(inverted_softmax, x, y, {1, other});
  SHOW(gumbel_softmax, x, y, 0.5, rng);
  SHOW(gumbel_softmax_hard, x, y, rng);
  sn::sampling_options nucleus;
  nucleus.top_p = 0.8;
  SHOW(sampling_probs, x, y, nucleus);

  SHOW(layer_norm, x, y, 1e-5);
  SHOW(rms_norm, x, y, 1e-5);
  SHOW(dyt, x, y, 0.5);
  SHOW(derf, x, y, 0.5, 0);
  SHOW(l2_normalize, x, y, 1e-12);
  SHOW(partial_rms_norm, x, y, 2, 1e-5);
  SHOW(crms_norm, x, y, 1e-5);
  SHOW(deep_norm, x, other, y, 2, 1e-5);
  SHOW(l1_layer_norm, x, y, 1.25, 1e-5);
  SHOW(ngpt_update, x, other, y, std::vector<float>{0.3F});
  SHOW(weight_standardization, x, y, 1e-4);
  SHOW(selu, x, y);

  // The row as one sample of 4 channels with 2 positions each.
  const auto in = sn::channels_first(x.data(), 1, 4, 2);
  const auto out = sn::channels_first(y.data(), 1, 4, 2);
  const std::vector<float> ones(4, 1);
  SHOW(group_norm, in, out, 2, 1e-5);
  SHOW(instance_norm, in, out, 1e-5);
  SHOW(batch_norm, in, out, ones, ones, 1e-5);
  SHOW(evonorm_s0, in, out, 2, ones, 1e-5);
  SHOW(evonorm_b0, in, out, ones, ones, 1e-5);
  std::vector<float> work(6);
  SHOW(sinkhorn, sn::rows(x.data(), 2, 4), sn::rows(y.data(), 2, 4), work, 4);
}
