// Sends each token to its best two experts, leaving out one that is full.
#include <cstdio>
#include <softnorm/softmax/top_k.hpp>

namespace sn = softnorm;

int main() {
  constexpr long tokens = 3;
  constexpr long experts = 4;
  constexpr long k = 2;
  const float router_logits[tokens * experts] = {2, 0, 1, -1, 0, 3, 0, 3, -2, 1, 4, 0};
  const bool available[experts] = {true, true, false, true};

  float weights[tokens * k];
  int chosen[tokens * k];
  sn::score_options options;
  options.keep = available;
  sn::top_k_gate(sn::rows(router_logits, tokens, experts), sn::rows(weights, tokens, k),
                 sn::rows(chosen, tokens, k), options);

  for (long slot = 0; slot < tokens * k; ++slot) {
    std::printf("token %ld: expert %d with weight %.3f\n", slot / k, chosen[slot],
                static_cast<double>(weights[slot]));
  }
}
