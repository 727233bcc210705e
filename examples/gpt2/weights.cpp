#include "weights.hpp"

#include <algorithm>
#include <cmath>

#include "checkpoint.hpp"

namespace gpt2 {
namespace {

// config.json, read as transformers reads it: a field that is left out has GPT-2's own value.
class config {
 public:
  explicit config(const std::string& folder) : path_(folder + "/config.json") {
    json given = read_json_object(path_);
    if (!given.contains("model_type")) fail(path_, "has no model_type");
    for (const auto& [alias, key] : {std::pair{"hidden_size", "n_embd"},
                                     {"max_position_embeddings", "n_positions"},
                                     {"num_attention_heads", "n_head"},
                                     {"num_hidden_layers", "n_layer"}}) {
      if (given.contains(alias)) given[key] = given[alias];
    }
    states_layers_ = given.contains("n_layer");
    fields_.update(given);

    expect_one_of("model_type", {"gpt2"});
    // All three name the tanh form of GELU.
    expect_one_of("activation_function", {"gelu_new", "gelu_fast", "gelu_pytorch_tanh"});
    if (size("n_embd") % size("n_head") != 0) refuse("n_head", "a divisor of n_embd");
  }

  long size(const char* key) const {
    const json& value = fields_.at(key);
    if (!value.is_number() || value < 1 || value > 1'000'000 || value != value.get<long>())
      refuse(key, "a whole number from 1 to 1000000");
    return value.get<long>();
  }

  bool flag(const char* key) const {
    if (!fields_.at(key).is_boolean()) refuse(key, "true or false");
    return fields_.at(key).get<bool>();
  }

  long inner_size() const {
    return fields_.at("n_inner").is_null() ? 4 * size("n_embd") : size("n_inner");
  }

  double eps() const {
    const json& value = fields_.at("layer_norm_epsilon");
    if (!value.is_number() || value < 0) refuse("layer_norm_epsilon", "a number >= 0");
    return value.get<double>();
  }

  // Without this, the default would drop the later layers of a deeper model in silence.
  void expect_no_further_layer(const checkpoint& tensors) const {
    const std::string layers = std::to_string(size("n_layer"));
    if (!states_layers_ && tensors.has("h." + layers + ".ln_1.weight"))
      fail(path_, "has no n_layer, and the weights have more layers than the default of " + layers);
  }

 private:
  [[noreturn]] void refuse(const std::string& key, const std::string& wanted) const {
    fail(path_, "has the " + key + " " + fields_.at(key).dump() + ", but it must be " + wanted);
  }

  void expect_one_of(const char* key, const std::vector<json>& known) const {
    if (std::find(known.begin(), known.end(), fields_.at(key)) == known.end())
      refuse(key, known.front().dump());
  }

  std::string path_;
  bool states_layers_ = false;
  json fields_{{"vocab_size", 50257},
               {"n_positions", 1024},
               {"n_embd", 768},
               {"n_layer", 12},
               {"n_head", 12},
               {"n_inner", nullptr},
               {"activation_function", "gelu_new"},
               {"layer_norm_epsilon", 1e-5},
               {"scale_attn_weights", true},
               {"scale_attn_by_inverse_layer_idx", false},
               {"tie_word_embeddings", true}};
};

}  // namespace

weights load_weights(const std::string& folder) {
  const config settings(folder);
  const checkpoint tensors(folder);
  settings.expect_no_further_layer(tensors);
  const long dim = settings.size("n_embd");
  const long inner = settings.inner_size();
  const long vocabulary = settings.size("vocab_size");

  // Of a tied pair, a file may keep either name.
  const bool tied = settings.flag("tie_word_embeddings");
  const bool has_head = tensors.has("lm_head.weight");
  const bool head_alone = tied && has_head && !tensors.has("wte.weight");
  weights all{settings.size("n_head"),
              settings.eps(),
              tensors.read(head_alone ? "lm_head.weight" : "wte.weight", vocabulary, dim),
              tensors.read("wpe.weight", settings.size("n_positions"), dim),
              {},
              tensors.read_layer("ln_f", 0, dim),
              {}};
  if (!tied || (has_head && !head_alone))
    all.head = tensors.read("lm_head.weight", vocabulary, dim);

  const long head_size = dim / all.heads;
  const float scale =
      settings.flag("scale_attn_weights") ? 1 / std::sqrt(static_cast<float>(head_size)) : 1;
  const bool by_layer = settings.flag("scale_attn_by_inverse_layer_idx");
  for (long number = 0; number < settings.size("n_layer"); ++number) {
    const std::string name = "h." + std::to_string(number) + ".";
    all.blocks.push_back({tensors.read_layer(name + "ln_1", 0, dim),
                          tensors.read_layer(name + "attn.c_attn", dim, 3 * dim),
                          tensors.read_layer(name + "attn.c_proj", dim, dim),
                          tensors.read_layer(name + "ln_2", 0, dim),
                          tensors.read_layer(name + "mlp.c_fc", dim, inner),
                          tensors.read_layer(name + "mlp.c_proj", inner, dim),
                          by_layer ? scale / static_cast<float>(number + 1) : scale});
  }
  return all;
}

}  // namespace gpt2
