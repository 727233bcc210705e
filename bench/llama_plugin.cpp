// llama_plugin PLUGIN MODEL: times llama.cpp with the plugin, with ggml's flash attention and with
// neither, in turn in one process, and prints a Markdown table. Compile it against your own
// llama.cpp, with -lllama -lggml.
#include <llama-cpp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace {

constexpr int depths[] = {128, 2048, 8192};
constexpr int prompt_tokens = 128;

llama_context_ptr context_for(llama_model* model, llama_flash_attn_type fusion) {
  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = depths[std::size(depths) - 1] + prompt_tokens;
  settings.flash_attn_type = fusion;
  llama_context_ptr context(llama_init_from_model(model, settings));
  if (context == nullptr) throw std::runtime_error("llama.cpp made no context");
  return context;
}

double seconds_to_append(llama_context* context, int count, int threads) {
  std::vector<llama_token> tokens(static_cast<std::size_t>(count));
  std::iota(tokens.begin(), tokens.end(), 1000);
  llama_set_n_threads(context, threads, threads);
  const auto start = std::chrono::steady_clock::now();
  if (llama_decode(context, llama_batch_get_one(tokens.data(), count)) != 0)
    throw std::runtime_error("llama_decode failed");
  llama_synchronize(context);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// The first context's tokens a second, and each other's time over its time in the same turn.
void race(const std::vector<llama_context_ptr>& contexts, int depth, int count, int threads) {
  std::vector<std::vector<double>> figures(contexts.size());
  for (int turn = 0; turn < (count == 1 ? 41 : 5); ++turn) {
    double first = 0;
    for (std::size_t nth = 0; nth < contexts.size(); ++nth) {
      const double seconds = seconds_to_append(contexts[nth].get(), count, threads);
      llama_memory_seq_rm(llama_get_memory(contexts[nth].get()), 0, depth, -1);
      if (nth == 0) first = seconds;
      figures[nth].push_back(nth == 0 ? count / seconds : seconds / first);
    }
  }
  std::printf(" %.0f | %.2f | %.2f |", median(figures[0]), median(figures[1]), median(figures[2]));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: llama_plugin PLUGIN MODEL");
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_backend_init();
  const llama_model_ptr model(llama_model_load_from_file(argv[2], llama_model_default_params()));
  if (model == nullptr) throw std::runtime_error("the model did not load");
  std::printf("%s\n\n", llama_print_system_info());

  // A context gets the backends that are loaded when it is made.
  std::vector<llama_context_ptr> contexts(3);
  contexts[1] = context_for(model.get(), LLAMA_FLASH_ATTN_TYPE_ENABLED);
  contexts[2] = context_for(model.get(), LLAMA_FLASH_ATTN_TYPE_DISABLED);
  if (ggml_backend_load(argv[1]) == nullptr) throw std::runtime_error("the plugin did not load");
  contexts[0] = context_for(model.get(), LLAMA_FLASH_ATTN_TYPE_ENABLED);

  std::puts(
      "| Depth | Threads | Decode | over `-fa on` | over `-fa off` | Prompt | over `-fa on` | over "
      "`-fa off` |");
  std::puts("|---|---|---|---|---|---|---|---|");
  int filled = 0;
  for (const int depth : depths) {
    for (int more = 0; filled < depth; filled += more) {
      more = std::min(512, depth - filled);
      for (const llama_context_ptr& context : contexts) seconds_to_append(context.get(), more, 2);
    }
    for (const int threads : {1, 2}) {
      std::printf("| %d | %d |", depth, threads);
      for (const int count : {1, prompt_tokens}) race(contexts, depth, count, threads);
      std::puts("");
      std::fflush(stdout);
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
