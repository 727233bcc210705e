// The kernels on tensors from real models.
#include "../../examples/real_tensors.hpp"

#include "../support/catch.hpp"

using namespace real_tensors;

TEST_CASE("GPT-2's scores, logits and hidden states") {
  for (const kernel_case& c : cases()) {
    floats y(c.exact.size());
    c.softnorm(y);
    INFO(c.kernel << " on " << c.tensor);
    CHECK(worst_error(y, c) <= c.bound);
    // PyTorch computed the same thing, which shows that the files and the reference belong
    // together.
    if (!c.pytorch.empty()) CHECK(worst_error(c.pytorch, c) < 1000);
  }
}

TEST_CASE("rms_norm in bf16 on SmolLM2's hidden states") {
  constexpr std::size_t rows = 32;
  constexpr std::size_t cols = 576;
  const auto x = load<sn::bf16>("smollm2_hidden.bf16", rows * cols);
  const auto weight = load<sn::bf16>("smollm2_weight.bf16", cols);
  const auto theirs = load<sn::bf16>("smollm2_hidden.rms_norm.bf16", rows * cols);
  std::vector<sn::bf16> y(x.size());
  sn::norm_options o;
  o.weight = weight;
  sn::rms_norm(sn::rows(x.data(), rows, cols), sn::rows(y.data(), rows, cols), 1e-5, o);

  const floats wide_weight(weight.begin(), weight.end());
  const floats wide_x(x.begin(), x.end());
  std::vector<double> exact(wide_x.begin(), wide_x.end());
  for (std::size_t row = 0; row < rows; ++row)
    plain::rms_norm(&exact[row * cols], &exact[row * cols], cols, wide_weight.data());
  const kernel_case reference{"", "", {}, {}, exact, {}, 0, 0};
  const double ours = worst_error(floats(y.begin(), y.end()), reference) / 65536;
  const double models_own = worst_error(floats(theirs.begin(), theirs.end()), reference) / 65536;
  CHECK(ours <= 0.501);   // rounded once
  CHECK(models_own < 2);  // it rounds before the weight as well
  std::printf("bf16 rms_norm on SmolLM2: %.3f ULP, the model's own %.3f\n", ours, models_own);
}
