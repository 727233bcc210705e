// The kernels that scripts/check/peers_operators.py compares with others' implementations.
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
  else if (name == "sampling_probs last") sn::sampling_probs(x, y, {0, {}, {}, p[0], 0, p[1], p[2], p[3], {}, true});
  else if (name == "sampling_probs min_p_first") sn::sampling_probs(x, y, {0, {}, {}, p[0], 0, p[1], p[2], p[3], {}, false, true});
  else if (name == "entropy") sn::entropy(x, sn::rows(out, rows, 1, cols));
  else if (name == "group_norm_silu") sn::group_norm_silu(x, y, p[0], 1e-5);
  else return false;
  // clang-format on
  return true;
}

extern "C" void penalize(float* x, long rows, long cols, const std::int64_t* history, long length,
                         double repetition) {
  sn::penalize(sn::rows(x, rows, cols), sn::rows(history, rows, length), {repetition});
}

extern "C" void add_at(float* x, long rows, long cols, const std::int64_t* tokens,
                       const float* values, long count) {
  sn::add_at(sn::rows(x, rows, cols), sn::row(tokens, count), sn::row(values, count));
}

// `bias` may be null. `p` is the router_score, the groups, the top groups, whether to normalize,
// and the scale.
extern "C" void route(const float* x, const float* bias, float* weights, std::int64_t* indices,
                      long rows, long cols, long k, const double* p) {
  sn::route(sn::rows(x, rows, cols), sn::rows(weights, rows, k), sn::rows(indices, rows, k),
            {static_cast<sn::router_score>(static_cast<int>(p[0])),
             bias != nullptr ? sn::operand_view(sn::row(bias, cols)) : sn::operand_view(),
             static_cast<long>(p[1]), static_cast<long>(p[2]), p[3] != 0, p[4]});
}

// `p` is the temperature, top_k, top_p, min_p, typical_p, epsilon, eta and min_keep.
extern "C" void filter(const float* x, float* y, long rows, long cols, const double* p) {
  sn::sampling_probs(
      sn::rows(x, rows, cols), sn::rows(y, rows, cols),
      {0, {}, {}, p[0], 0, p[1], p[2], p[3], {}, false, false, {}, p[4], p[5], p[6], 0, 0, p[7]});
}

extern "C" void gated_rms_norm(const float* x, const float* gate, const float* weight, float* y,
                               long rows, long cols, long after) {
  sn::gated_rms_norm(sn::rows(x, rows, cols), sn::rows(gate, rows, cols), sn::rows(y, rows, cols),
                     after != 0 ? sn::gating::after_norm : sn::gating::before_norm, 1e-6,
                     {sn::row(weight, cols)});
}
