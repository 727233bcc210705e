// An engine's calls as it would write them without a library: tiles, routers and masks.
#include <cstdint>
#include <softnorm/core/half.hpp>

#include "../examples/plain_loops.hpp"
#include "problem.hpp"

namespace bench {
namespace {

template <class Row>
runner each_row(const problem& p, Row row) {
  return [p, row]() mutable {
    for (long r = 0; r < p.groups * p.rows; ++r) row(r, p.in() + r * p.cols, p.out() + r * p.cols);
  };
}

runner online_update(const problem& p) {
  const auto rows = static_cast<std::size_t>(p.groups * p.rows);
  return each_row(p, [p, tops = std::vector<float>(rows, -HUGE_VALF),
                      sums = std::vector<float>(rows)](long r, const float* x, float* y) mutable {
    const auto row = static_cast<std::size_t>(r);
    const float top = std::max(tops[row], *std::max_element(x, x + p.cols));
    float sum = 0;
    for (long i = 0; i < p.cols; ++i) sum += y[i] = std::exp(x[i] - top);
    p.other[r] = std::exp(tops[row] - top);
    sums[row] = sums[row] * p.other[r] + sum;
    tops[row] = top;
  });
}

// By insertion, which beats a heap for so few.
runner router(const problem& p) {
  constexpr long k = 8;
  std::vector<long> indices(static_cast<std::size_t>(p.groups * p.rows * k));
  return each_row(p, [p, indices](long r, const float* x, float*) mutable {
    float* best = p.out() + r * k;
    long* experts = indices.data() + r * k;
    std::fill_n(best, k, -HUGE_VALF);
    for (long i = 0; i < p.cols; ++i) {
      if (x[i] <= best[k - 1]) continue;
      long place = k - 1;
      for (; place > 0 && best[place - 1] < x[i]; --place) {
        best[place] = best[place - 1];
        experts[place] = experts[place - 1];
      }
      best[place] = x[i];
      experts[place] = i;
    }
    plain::softmax(best, best, k);
  });
}

runner causal(const problem& p) {
  return each_row(p, [p](long r, const float* x, float* y) {
    const long seen = r % p.rows + 1 + p.cols - p.rows;
    plain::softmax(x, y, seen, 0.125F);
    std::fill(y + seen, y + p.cols, 0.0F);
  });
}

// The softmax of score(x / 8, the element's place in the whole array).
template <class Score>
runner softmax_of(const problem& p, Score score) {
  return each_row(p, [p, score](long r, const float* x, float* y) {
    for (long i = 0; i < p.cols; ++i)
      y[i] = score(0.125F * x[i], static_cast<std::size_t>(r * p.cols + i));
    plain::softmax(y, y, p.cols);
  });
}

runner f16_mask(const problem& p) {
  std::vector<softnorm::f16> mask;
  for (long i = 0; i < p.size(); ++i)
    mask.emplace_back(i % p.cols <= i / p.cols % p.cols ? 0 : -HUGE_VALF);
  return softmax_of(p, [mask](float z, std::size_t i) { return z + static_cast<float>(mask[i]); });
}

runner keep(const problem& p) {
  std::vector<std::uint8_t> flags(static_cast<std::size_t>(p.size()));
  std::transform(p.other, p.other + p.size(), flags.begin(), [](float v) { return v > -2; });
  return softmax_of(p, [flags](float z, std::size_t i) { return flags[i] != 0 ? z : -HUGE_VALF; });
}

}  // namespace

runner with_plain_call(const std::string& kernel, const problem& p) {
  if (kernel == "softmax_update" || kernel == "state.update") return online_update(p);
  if (kernel == "top_k_gate/8") return router(p);
  if (kernel == "softmax/causal") return causal(p);
  if (kernel == "softmax/f16_mask") return f16_mask(p);
  if (kernel == "softmax/keep") return keep(p);
  if (kernel == "softmax/bias")
    return softmax_of(p, [bias = p.other](float z, std::size_t i) { return z + bias[i]; });
  if (kernel == "softmax/softcap")
    return softmax_of(p, [](float z, std::size_t) { return 50 * std::tanh(z / 50); });
  return with_plain_serving(kernel, p);
}

}  // namespace bench
