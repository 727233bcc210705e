// Compares the sampler's filters, in llama.cpp's order, and the recipes for DRY and Mirostat with
// llama.cpp's own. scripts/check-ggml runs it.
#include <gguf.h>
#include <llama.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>
#include <softnorm/softnorm.hpp>
#include <string>
#include <vector>

#include "serving-recipes.hpp"

namespace {

namespace sn = softnorm;

const char* letters[] = {"a", "b", "c", "d", "e", "f", "g", "h"};

struct chain {
  float temperature;
  int top_k;
  float typical_p, top_p, min_p, xtc_threshold;
  std::size_t min_keep;
};

std::vector<llama_token_data> tokens_of(const std::vector<float>& logits) {
  std::vector<llama_token_data> tokens;
  tokens.reserve(logits.size());
  for (const float logit : logits)
    tokens.push_back({static_cast<llama_token>(tokens.size()), logit, 0});
  return tokens;
}

std::vector<float> normal_logits(std::size_t count, std::mt19937& random) {
  std::vector<float> logits(count);
  std::normal_distribution<float> normal(0, 3);
  for (float& logit : logits) logit = normal(random);
  return logits;
}

// With XTC's coin fixed to one side.
std::vector<double> theirs(const std::vector<float>& logits, const chain& c, bool excludes) {
  std::vector<llama_token_data> tokens = tokens_of(logits);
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

// A model that is only a vocabulary, whose tokens are the letters. It is written to `path`.
llama_model* alphabet(const char* path) {
  gguf_context* const file = gguf_init_empty();
  gguf_set_val_str(file, "general.architecture", "llama");
  gguf_set_val_str(file, "tokenizer.ggml.model", "llama");
  gguf_set_arr_str(file, "tokenizer.ggml.tokens", letters, std::size(letters));
  gguf_write_to_file(file, path, false);
  gguf_free(file);
  llama_model_params parameters = llama_model_default_params();
  parameters.vocab_only = true;
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  return llama_model_load_from_file(path, parameters);
}

// The history has so few different tokens that it is full of repeats.
double difference_in_dry(const llama_model* model, std::mt19937& random) {
  const auto below = [&](unsigned count) { return static_cast<int>(random() % count); };
  const int allowed_length = below(4);
  const float base = 0.75F + 0.25F * static_cast<float>(below(5));
  const unsigned words = 2 + static_cast<unsigned>(below(4));
  const std::vector<int> breakers{below(8), below(8)};
  const char* texts[] = {letters[breakers[0]], letters[breakers[1]]};
  llama_sampler* const dry = llama_sampler_init_dry(llama_model_get_vocab(model), 64, 0.8F, base,
                                                    allowed_length, -1, texts, 2);
  std::vector<int> history(static_cast<std::size_t>(below(64)));
  for (int& token : history) llama_sampler_accept(dry, token = below(words));
  std::vector<float> ours(8);
  std::vector<llama_token_data> tokens = tokens_of(ours);
  llama_token_data_array all{tokens.data(), tokens.size(), -1, false};
  llama_sampler_apply(dry, &all);
  llama_sampler_free(dry);
  serving::dry(sn::row(ours.data(), 8), history, breakers, 0.8F, base, allowed_length);
  double largest = 0;
  for (std::size_t i = 0; i < ours.size(); ++i)
    largest = std::max(largest, std::abs(ours[i] - tokens[i].logit) / (1e-30 - tokens[i].logit));
  return largest;
}

// The two generators differ, so the recipe draws from its state until it has llama.cpp's token.
double difference_in_mirostat(std::mt19937& random) {
  serving::mirostat state;
  sn::rng r(1);
  llama_sampler* const mirostat = llama_sampler_init_mirostat_v2(1, 5, 0.1F);
  double largest = 0;
  for (int step = 0; step < 200; ++step) {
    std::vector<float> logits = normal_logits(200, random);
    std::vector<llama_token_data> tokens = tokens_of(logits);
    llama_token_data_array left{tokens.data(), tokens.size(), -1, false};
    llama_sampler_apply(mirostat, &left);
    const llama_token_data drawn = left.data[left.selected];
    const serving::mirostat before = state;
    for (int draws = 0; state.draw(sn::row(logits.data(), 200), r, 1) != drawn.id; state = before) {
      if (++draws == 100000) return HUGE_VAL;
    }
    const double probability = std::exp2((state.mu - before.mu) / state.rate - state.tau);
    largest = std::max(largest, std::abs(probability / drawn.p - 1));
  }
  llama_sampler_free(mirostat);
  return largest;
}

bool agrees(const std::string& name, int trials, const std::function<double()>& difference) {
  double largest = 0;
  while (trials-- > 0) largest = std::max(largest, difference());
  const bool agree = largest < 2e-5;
  std::printf("%s %s: largest relative difference %.1e\n", agree ? "ok  " : "FAIL", name.c_str(),
              largest);
  return agree;
}

}  // namespace

// The argument names a file that it may write.
int main(int count, char** arguments) {
  llama_model* const model = count == 2 ? alphabet(arguments[1]) : nullptr;
  if (model == nullptr) return std::puts("usage: samplers SCRATCH_FILE"), 1;
  const chain chains[] = {
      {0.8F, 40, 1, 0.95F, 0.05F, 0.1F, 0},    {0.8F, 0, 0.5F, 1, 0, 1, 0},
      {1.3F, 100, 0.7F, 0.9F, 0.1F, 0.05F, 1}, {0.6F, 0, 0.2F, 0.5F, 0.5F, 0.02F, 6},
      {1, 4, 0.3F, 0.4F, 0, 0.1F, 9},          {0, 40, 0.6F, 0.95F, 0.05F, 0.1F, 0}};
  std::mt19937 random(1);
  int failures = 0;
  for (const chain& c : chains) {
    std::size_t row = 0;
    failures += !agrees("chain " + std::to_string(&c - chains), 50, [&] {
      return largest_difference(normal_logits(row++ % 2 == 0 ? 200 : 2000, random), c);
    });
  }
  failures += !agrees("DRY", 20000, [&] { return difference_in_dry(model, random); });
  failures += !agrees("Mirostat", 5, [&] { return difference_in_mirostat(random); });
  llama_model_free(model);
  return failures;
}
