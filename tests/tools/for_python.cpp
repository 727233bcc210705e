// The kernels that scripts/check_peers.py compares with others' implementations.
#include <softnorm/softnorm.hpp>
#include <string>
#include <vector>

namespace sn = softnorm;

// `p` holds the kernel's parameters. False if the name is unknown.
extern "C" bool run(const char* kernel, const float* in, float* out, long rows, long cols,
                    const double* p) {
  const std::string name = kernel;
  const auto x = sn::rows(in, rows, cols);
  const auto y = sn::rows(out, rows, cols);
  std::vector<int> indices(static_cast<std::size_t>(rows * cols));
  sn::rng r(1);
  // clang-format off
  if (name == "softmax") sn::softmax(x, y, {p[0], p[1], {}, 1, {}, sn::causal()});
  else if (name == "log_softmax") sn::log_softmax(x, y);
  else if (name == "sigmoid") sn::sigmoid(x, y);
  else if (name == "entmax") sn::entmax(x, y, p[0]);
  else if (name == "sparsemax") sn::sparsemax(x, y);
  else if (name == "softmax_top_k") sn::softmax_top_k(x, y, sn::rows(indices.data(), rows, cols));
  else if (name == "sampling_probs") sn::sampling_probs(x, y, {0, {}, {}, p[0], 0, p[1], p[2], p[3]});
  else if (name == "gumbel_softmax") sn::gumbel_softmax(x, y, p[0], r);
  else if (name == "gumbel_noise") sn::gumbel_noise(y, r);
  else if (name == "l2_normalize") sn::l2_normalize(x, y, 1e-12);
  else if (name == "selu") sn::selu(x, y);
  else if (name == "group_norm") sn::group_norm(x, y, p[0], 1e-5);
  else return false;
  // clang-format on
  return true;
}
