// Causal attention a tile of keys at a time, which never holds the whole matrix of scores.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <softnorm/softnorm.hpp>
#include <vector>

namespace sn = softnorm;

namespace {

constexpr long tokens = 150;
constexpr long dim = 16;
constexpr long tile = 64;
constexpr double scale = 0.25;
constexpr double sink = 1.5;

using matrix = std::vector<float>;

// scores = q k^T for `count` keys. An engine has its own products.
void multiply_keys(const float* q, const float* k, long count, float* scores) {
  for (long i = 0; i < tokens * count; ++i) {
    scores[i] = 0;
    for (long d = 0; d < dim; ++d) scores[i] += q[i / count * dim + d] * k[i % count * dim + d];
  }
}

// out += weights v
void add_values(const float* weights, const float* v, long count, float* out) {
  for (long i = 0; i < tokens * count; ++i) {
    for (long d = 0; d < dim; ++d) out[i / count * dim + d] += weights[i] * v[i % count * dim + d];
  }
}

void scale_rows(matrix& out, const std::vector<float>& factors) {
  sn::norm_options by_row;
  by_row.weight = sn::rows(factors.data(), tokens, 1);
  sn::affine(sn::rows(out.data(), tokens, dim), sn::rows(out.data(), tokens, dim), by_row);
}

matrix tiled_attention(const matrix& q, const matrix& k, const matrix& v) {
  matrix out(tokens * dim);
  matrix scores(tokens * tile);
  std::vector<sn::softmax_state<float>> states(tokens);
  std::vector<float> factors(tokens);
  sn::score_options options;
  options.scale = scale;
  for (long first = 0; first < tokens; first += tile) {
    const long count = std::min(tile, tokens - first);
    multiply_keys(q.data(), k.data() + first * dim, count, scores.data());
    const auto block = sn::rows(scores.data(), tokens, count);
    options.range = sn::causal(-first);  // columns count from the tile's start
    sn::softmax_update(block, block, states, factors, options);
    scale_rows(out, factors);
    add_values(scores.data(), v.data() + first * dim, count, out.data());
  }
  for (std::size_t i = 0; i < states.size(); ++i) {
    const double factor = states[i].add_sink(sink);
    factors[i] = static_cast<float>(factor / states[i].sum);
  }
  scale_rows(out, factors);
  return out;
}

matrix whole_attention(const matrix& q, const matrix& k, const matrix& v) {
  matrix out(tokens * dim);
  matrix scores(tokens * tokens);
  multiply_keys(q.data(), k.data(), tokens, scores.data());
  sn::score_options options;
  options.scale = scale;
  options.range = sn::causal();
  options.sink = sink;
  const auto all = sn::rows(scores.data(), tokens, tokens);
  sn::softmax(all, all, options);
  add_values(scores.data(), v.data(), tokens, out.data());
  return out;
}

}  // namespace

int main() {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  matrix inputs[3];
  for (matrix& input : inputs)
    std::generate_n(std::back_inserter(input), tokens * dim, [&] { return normal(random); });

  const matrix tiled = tiled_attention(inputs[0], inputs[1], inputs[2]);
  const matrix whole = whole_attention(inputs[0], inputs[1], inputs[2]);
  const bool agree = std::equal(tiled.begin(), tiled.end(), whole.begin(),
                                [](float a, float b) { return std::abs(a - b) < 1e-5F; });
  std::printf("tiled attention %s the plain form to 1e-5\n", agree ? "matches" : "does not match");
  return agree ? 0 : 1;
}
