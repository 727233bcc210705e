// Compares the sampler's filters with llama.cpp's own, in its order. scripts/check-ggml runs it.
#include <llama.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <softnorm/softnorm.hpp>
#include <vector>

namespace {

namespace sn = softnorm;

struct chain {
  float temperature;
  int top_k;
  float typical_p, top_p, min_p, xtc_threshold;
  std::size_t min_keep;
};

// With XTC's coin fixed to one side.
std::vector<double> theirs(const std::vector<float>& logits, const chain& c, bool excludes) {
  std::vector<llama_token_data> tokens;
  tokens.reserve(logits.size());
  for (const float logit : logits)
    tokens.push_back({static_cast<llama_token>(tokens.size()), logit, 0});
  llama_token_data_array left{tokens.data(), tokens.size(), -1, false};
  for (llama_sampler* step :
       {llama_sampler_init_top_k(c.top_k), llama_sampler_init_typical(c.typical_p, c.min_keep),
        llama_sampler_init_top_p(c.top_p, c.min_keep),
        llama_sampler_init_min_p(c.min_p, c.min_keep),
        llama_sampler_init_xtc(excludes ? 1 : 0, c.xtc_threshold, c.min_keep, 1),
        llama_sampler_init_temp(c.temperature), llama_sampler_init_dist(1)}) {
    llama_sampler_apply(step, &left);
    llama_sampler_free(step);
  }
  std::vector<double> probabilities(logits.size());
  for (std::size_t i = 0; i < left.size; ++i)
    probabilities.begin()[left.data[i].id] = left.data[i].p;
  return probabilities;
}

double largest_difference(const std::vector<float>& logits, const chain& c) {
  constexpr double chance = 0.25;
  std::vector<float> ours(logits.size());
  sn::sampling_probs(logits, ours,
                     {0,
                      {},
                      {},
                      c.temperature,
                      0,
                      c.top_k,
                      c.top_p,
                      c.min_p,
                      {},
                      true,
                      false,
                      {},
                      c.typical_p,
                      0,
                      0,
                      chance,
                      c.xtc_threshold,
                      c.min_keep});
  const std::vector<double> whole = theirs(logits, c, false);
  const std::vector<double> cut = theirs(logits, c, true);
  double largest = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const double want = (1 - chance) * whole[i] + chance * cut[i];
    largest = std::max(largest, std::abs(ours[i] - want) / (want + 1e-30));
  }
  return largest;
}

}  // namespace

int main() {
  const chain chains[] = {
      {0.8F, 40, 1, 0.95F, 0.05F, 0.1F, 0},    {0.8F, 0, 0.5F, 1, 0, 1, 0},
      {1.3F, 100, 0.7F, 0.9F, 0.1F, 0.05F, 1}, {0.6F, 0, 0.2F, 0.5F, 0.5F, 0.02F, 6},
      {1, 4, 0.3F, 0.4F, 0, 0.1F, 9},          {0, 40, 0.6F, 0.95F, 0.05F, 0.1F, 0}};
  std::mt19937 random(1);
  int failures = 0;
  for (const chain& c : chains) {
    double largest = 0;
    for (int row = 0; row < 50; ++row) {
      std::vector<float> logits(row % 2 == 0 ? 200 : 2000);
      std::normal_distribution<float> normal(0, 3);
      for (float& logit : logits) logit = normal(random);
      largest = std::max(largest, largest_difference(logits, c));
    }
    const bool agree = largest < 2e-5;
    failures += !agree;
    std::printf("%s chain %td: largest relative difference %.1e\n", agree ? "ok  " : "FAIL",
                &c - chains, largest);
  }
  return failures;
}
