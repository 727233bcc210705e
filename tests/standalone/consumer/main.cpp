#include <cstdio>
#include <softnorm/softnorm.hpp>
#include <vector>

#if SOFTNORM_VERSION < 300 || SOFTNORM_VERSION / 100 % 100 != SOFTNORM_VERSION_MINOR
#error "the headers do not give their version as a number"
#endif

int main() {
  // The mask only comes out as 0 if the kernels were built with exact arithmetic.
  const std::vector<float> logits{2, 2, -FLT_MAX};
  std::vector<float> probs(3);
  softnorm::rms_norm(logits, probs, 1e-6);
  softnorm::softmax(logits, probs);
  std::printf("softmax on %s\n", softnorm::backend());
  return probs == std::vector<float>{0.5F, 0.5F, 0} ? 0 : 1;
}
