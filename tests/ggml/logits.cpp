// logits PLUGIN MODEL TEXT TOKENS: runs a prompt and then some single tokens through llama.cpp, and
// checks that the plugin's logits are no farther from the unfused path's than ggml's flash
// attention's.
#include <llama-cpp.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

namespace {

constexpr int batch = 512;
constexpr int single_tokens = 64;

// Those of the last token of each batch.
std::vector<float> logits_of(llama_model* model, std::vector<llama_token> tokens,
                             llama_flash_attn_type fusion, ggml_type cache = GGML_TYPE_F16) {
  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = static_cast<uint32_t>(tokens.size());
  settings.n_threads = settings.n_threads_batch = 2;
  settings.flash_attn_type = fusion;
  settings.type_k = settings.type_v = cache;
  const llama_context_ptr context(llama_init_from_model(model, settings));
  if (context == nullptr) throw std::runtime_error("llama.cpp made no context");
  const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
  const auto count = static_cast<int>(tokens.size());
  std::vector<float> all;
  for (int first = 0, size = 0; first < count; first += size) {
    size = std::clamp(count - single_tokens - first, 1, batch);
    if (llama_decode(context.get(), llama_batch_get_one(tokens.data() + first, size)) != 0)
      throw std::runtime_error("llama_decode failed");
    const float* logits = llama_get_logits_ith(context.get(), -1);
    all.insert(all.end(), logits, logits + vocabulary);
  }
  return all;
}

double rms_distance(const char* name, const std::vector<float>& a, const std::vector<float>& b) {
  double squares = 0;
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double difference = double{a[i]} - b[i];
    squares += difference * difference;
    largest = std::max(largest, std::abs(difference));
  }
  const double rms = std::sqrt(squares / static_cast<double>(a.size()));
  std::printf("%-42s root mean square %.5f, largest %.4f\n", name, rms, largest);
  return rms;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::runtime_error("usage: logits PLUGIN MODEL TEXT TOKENS");
  llama_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
      },
      nullptr);
  llama_backend_init();
  const llama_model_ptr model(llama_model_load_from_file(argv[2], llama_model_default_params()));
  if (model == nullptr) throw std::runtime_error("the model did not load");
  std::ifstream file(argv[3]);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  std::vector<llama_token> tokens(text.size() + 1);
  const int count =
      llama_tokenize(llama_model_get_vocab(model.get()), text.data(), static_cast<int>(text.size()),
                     tokens.data(), static_cast<int>(tokens.size()), true, false);
  if (count < std::stoi(argv[4])) throw std::runtime_error("the text is too short");
  tokens.resize(std::stoul(argv[4]));

  const std::vector<float> unfused = logits_of(model.get(), tokens, LLAMA_FLASH_ATTN_TYPE_DISABLED);
  const std::vector<float> by_ggml = logits_of(model.get(), tokens, LLAMA_FLASH_ATTN_TYPE_ENABLED);
  if (ggml_backend_load(argv[1]) == nullptr) throw std::runtime_error("the plugin did not load");
  const std::vector<float> by_plugin =
      logits_of(model.get(), tokens, LLAMA_FLASH_ATTN_TYPE_ENABLED);
  const double theirs = rms_distance("ggml's flash attention, from the unfused:", by_ggml, unfused);
  const double ours = rms_distance("the plugin, from the unfused:", by_plugin, unfused);
  if (by_plugin == by_ggml) throw std::runtime_error("the plugin was not used");
  if (!(ours <= theirs)) throw std::runtime_error("the plugin is the farther");

  // Left to itself, llama.cpp must still choose flash attention, which a quantized cache needs.
  tokens.resize(std::min<std::size_t>(tokens.size(), std::size_t{2} * single_tokens));
  for (const ggml_type cache : {GGML_TYPE_F16, GGML_TYPE_Q8_0}) {
    if (logits_of(model.get(), tokens, LLAMA_FLASH_ATTN_TYPE_AUTO, cache) !=
        logits_of(model.get(), tokens, LLAMA_FLASH_ATTN_TYPE_ENABLED, cache))
      throw std::runtime_error("-fa auto differs from -fa on");
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
