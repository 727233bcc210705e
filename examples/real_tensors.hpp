// Kernels on the tensors in data/, beside PyTorch's results and plain loops. The demo prints these
// cases and the tests check them.
#pragma once

#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>
#include <softnorm/softnorm.hpp>
#include <string>
#include <vector>

#include "plain_loops.hpp"

namespace real_tensors {

namespace sn = softnorm;
using floats = std::vector<float>;

template <class T>
std::vector<T> load(const std::string& name, std::size_t count) {
  const std::string path = SOFTNORM_DATA "/" + name;
  std::ifstream file(path, std::ios::binary);
  std::vector<T> values(count);
  if (!file.read(reinterpret_cast<char*>(values.data()),
                 static_cast<std::streamsize>(count * sizeof(T))) ||
      file.peek() != EOF) {
    throw std::runtime_error(
        path + " is missing or has the wrong size; scripts/generate/tensors makes it");
  }
  return values;
}

struct kernel_case {
  std::string kernel;
  std::string tensor;
  std::function<void(floats&)> softnorm;
  std::function<void(floats&)> plain_loop;
  std::vector<double> exact;  // the plain loop in double
  floats pytorch;             // empty if it has no such kernel
  double least_size;          // errors are in ULP of the result, or of this if that is larger
  double bound;
};

inline double worst_error(const floats& got, const kernel_case& c) {
  double worst = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double size = std::max({std::abs(c.exact[i]), c.least_size, double{FLT_MIN}});
    const double error =
        std::abs(double{got[i]} - c.exact[i]) / std::ldexp(1.0, std::ilogb(size) - 23);
    if (!(error <= worst) && !(got[i] == 0 && size == double{FLT_MIN}))
      worst = std::isnan(error) ? HUGE_VAL : error;
  }
  return worst;
}

// `loop(x, y)` works in the type of its arguments.
template <class Call, class Loop>
kernel_case make_case(const std::string& kernel, const std::string& tensor, std::size_t count,
                      bool has_pytorch, double least_size, double bound, const Call& call,
                      const Loop& loop) {
  const floats x = load<float>(tensor + ".f32", count);
  std::vector<double> exact(count);
  loop(std::vector<double>(x.begin(), x.end()).data(), exact.data());
  const std::string peer_name = kernel.rfind("softmax", 0) == 0 ? "softmax" : kernel;
  return {kernel,
          tensor,
          [=](floats& y) { call(x.data(), y.data()); },
          [=](floats& y) { loop(x.data(), y.data()); },
          exact,
          has_pytorch ? load<float>(tensor + "." + peer_name + ".f32", count) : floats(),
          least_size,
          bound};
}

// Layer 5's q k^T for 12 heads and 32 tokens, scaled and causal.
inline void add_attention_cases(std::vector<kernel_case>& all) {
  const auto add = [&](const char* kernel, bool has_pytorch, double least_size, double bound,
                       auto call, auto loop) {
    all.push_back(make_case(
        kernel, "gpt2_scores", 12UL * 32 * 32, has_pytorch, least_size, bound,
        [=](const float* x, float* y) {
          sn::score_options o;
          o.scale = 0.125;
          o.range = sn::causal();
          call(sn::view(x, {12, 32, 32}), sn::view(y, {12, 32, 32}), o);
        },
        [=](const auto* x, auto* y) {
          for (long row = 0; row < 12L * 32; ++row, x += 32, y += 32) {
            for (long i = 0; i < 32; ++i) y[i] = i <= row % 32 ? x[i] / 8 : 0;
            loop(y, row % 32 + 1);
          }
        }));
  };
  add(
      "softmax", true, 0, 8, [](auto x, auto y, const auto& o) { sn::softmax(x, y, o); },
      [](auto* z, long n) { plain::softmax(z, z, n); });
  add(
      "sigmoid", true, 0, 4, [](auto x, auto y, const auto& o) { sn::sigmoid(x, y, o); },
      [](auto* z, long n) { plain::sigmoid(z, z, n); });
  add(
      "sigmoid_attention", false, 0, 4,
      [](auto x, auto y, const auto& o) { sn::sigmoid_attention(x, y, o); },
      [](auto* z, long n) { plain::sigmoid(z, z, n, n); });
  add(
      "relu_attention", false, 0, 2,
      [](auto x, auto y, const auto& o) { sn::relu_attention(x, y, o); },
      [](auto* z, long n) { plain::relu(z, z, n, n); });
  add(
      "ssmax", false, 1, 8, [](auto x, auto y, const auto& o) { sn::ssmax(x, y, 0.43, o); },
      [](auto* z, long n) { plain::ssmax(z, z, n, 0.43); });
}

// The logits of the 33rd token.
inline void add_logit_cases(std::vector<kernel_case>& all) {
  constexpr long count = 50257;
  const auto add = [&](const char* kernel, bool has_pytorch, double least_size, auto call,
                       auto loop) {
    all.push_back(make_case(
        kernel, "gpt2_logits", count, has_pytorch, least_size, 8,
        [=](const float* x, float* y) { call(sn::row(x, count), sn::row(y, count)); }, loop));
  };
  const auto softmax = [](const auto* x, auto* y) { plain::softmax(x, y, count); };
  add(
      "softmax", true, 0, [](auto x, auto y) { sn::softmax(x, y); }, softmax);
  add(
      "softmax_three_pass", true, 0, [](auto x, auto y) { sn::softmax_three_pass(x, y); }, softmax);
  add(
      "softmax_three_pass_recompute", true, 0,
      [](auto x, auto y) { sn::softmax_three_pass_recompute(x, y); }, softmax);
  add(
      "softmax_two_pass", true, 0, [](auto x, auto y) { sn::softmax_two_pass(x, y); }, softmax);
  add(
      "softmax_online", true, 0, [](auto x, auto y) { sn::softmax_online(x, y); }, softmax);
  add(
      "log_softmax", true, 0, [](auto x, auto y) { sn::log_softmax(x, y); },
      [](const auto* x, auto* y) { plain::log_softmax(x, y, count); });
  add(
      "sparsemax", false, 1, [](auto x, auto y) { sn::sparsemax(x, y); },
      [](const auto* x, auto* y) { plain::sparsemax(x, y, count); });
  add(
      "entmax 1.5", false, 1, [](auto x, auto y) { sn::entmax(x, y, 1.5); },
      [](const auto* x, auto* y) { plain::entmax15(x, y, count); });
  add(
      "sampling_probs, top-p 0.9", false, 0,
      [](auto x, auto y) {
        sn::sampling_options o;
        o.top_p = 0.9;
        sn::sampling_probs(x, y, o);
      },
      [](const auto* x, auto* y) { plain::top_p(x, y, count, 0.9); });
}

// The input of layer 5's second LayerNorm, with its weights.
inline void add_hidden_cases(std::vector<kernel_case>& all) {
  const floats weight = load<float>("gpt2_weight.f32", 768);
  const floats bias = load<float>("gpt2_bias.f32", 768);
  const auto add = [&](const char* kernel, bool biased, auto call, auto loop) {
    all.push_back(make_case(
        kernel, "gpt2_hidden", 32UL * 768, true, biased ? 1 : 0, 8,
        [=](const float* x, float* y) {
          sn::norm_options o;
          o.weight = weight;
          if (biased) o.bias = bias;
          call(sn::rows(x, 32, 768), sn::rows(y, 32, 768), o);
        },
        [=](const auto* x, auto* y) {
          for (long row = 0; row < 32; ++row)
            loop(x + row * 768, y + row * 768, weight.data(), bias.data());
        }));
  };
  add(
      "layer_norm", true, [](auto x, auto y, const auto& o) { sn::layer_norm(x, y, 1e-5, o); },
      [](auto* x, auto* y, auto* w, auto* b) { plain::layer_norm(x, y, 768, w, b); });
  add(
      "rms_norm", false, [](auto x, auto y, const auto& o) { sn::rms_norm(x, y, 1e-5, o); },
      [](auto* x, auto* y, auto* w, auto* /*b*/) { plain::rms_norm(x, y, 768, w); });
  add(
      "dyt", true, [](auto x, auto y, const auto& o) { sn::dyt(x, y, 0.5, o); },
      [](auto* x, auto* y, auto* w, auto* b) { plain::dyt(x, y, 768, w, b); });
}

inline std::vector<kernel_case> cases() {
  std::vector<kernel_case> all;
  add_attention_cases(all);
  add_logit_cases(all);
  add_hidden_cases(all);
  return all;
}

}  // namespace real_tensors
