#include "weights.hpp"

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

namespace gpt2 {
namespace {

using nlohmann::json;

std::ifstream open(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(path + " is missing or cannot be read");
  return file;
}

// Eight bytes of length, a JSON table of that length, and then the tensors.
class safetensors {
 public:
  explicit safetensors(const std::string& path) : path_(path), file_(open(path)) {
    size_ = file_.seekg(0, std::ios::end).tellg();
    long length = 0;
    file_.seekg(0).read(reinterpret_cast<char*>(&length), sizeof length);
    if (!file_ || length < 2 || length > 100'000'000 || file_.peek() != '{')
      fail("is not a safetensors file");
    start_ = 8 + length;
    if (start_ > size_) fail("is cut short, within its header");
    std::string header(static_cast<std::size_t>(length), ' ');
    file_.read(header.data(), length);
    table_ = json::parse(header, nullptr, false);
    if (!table_.is_object()) fail("is not a safetensors file");
  }

  bool has(const std::string& name) const { return table_.contains(name); }

  // With `rows` of 0, a vector of `cols`.
  matrix read(const std::string& name, long rows, long cols) {
    const auto found = has(name) ? table_.find(name) : table_.find("transformer." + name);
    if (found == table_.end() || !found->is_object())
      fail("does not hold GPT-2: it has no " + name);
    json entry = *found;
    const json shape = rows == 0 ? json::array({cols}) : json::array({rows, cols});
    if (entry["dtype"] != "F32" || entry["shape"] != shape) {
      fail("has " + name + " as " + entry["dtype"].dump() + entry["shape"].dump() +
           ", not \"F32\"" + shape.dump());
    }
    const long bytes = 4 * std::max(rows, 1L) * cols;
    const json& ends = entry["data_offsets"];
    if (!ends.is_array() || ends.size() != 2 || !ends[0].is_number_unsigned() ||
        !ends[1].is_number_unsigned() || ends[0] > ends[1] ||
        ends[1].get<unsigned long>() - ends[0].get<unsigned long>() !=
            static_cast<unsigned long>(bytes)) {
      fail("has damaged offsets for " + name);
    }
    if (ends[1].get<unsigned long>() > static_cast<unsigned long>(size_ - start_))
      fail("is cut short, before the end of " + name);
    matrix values(std::max(rows, 1L), cols);
    if (!file_.seekg(start_ + ends[0].get<long>())
             .read(reinterpret_cast<char*>(values.data()), bytes))
      fail("cannot be read");
    return values;
  }

  layer read_layer(const std::string& name, long inputs, long outputs) {
    return {read(name + ".weight", inputs, outputs), read(name + ".bias", 0, outputs)};
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const {
    throw std::runtime_error(path_ + " " + fault);
  }

  std::string path_;
  std::ifstream file_;
  long size_ = 0;
  long start_ = 0;
  json table_;
};

}  // namespace

weights load_weights(const std::string& folder) {
  const std::string path = folder + "/config.json";
  json config = json::parse(open(path), nullptr, false);
  if (!config.is_object() || config["model_type"] != "gpt2" ||
      !config["layer_norm_epsilon"].is_number()) {
    throw std::runtime_error(path + " does not describe a GPT-2 model");
  }
  const auto size = [&](const char* key) {
    if (!config[key].is_number_unsigned() || config[key] < 1 || config[key] > 1'000'000) {
      throw std::runtime_error(path + " has no usable " + key);
    }
    return config[key].get<long>();
  };
  const auto flag = [&](const char* key, bool usual) {
    if (!config.contains(key)) return usual;
    if (!config[key].is_boolean()) throw std::runtime_error(path + " has no usable " + key);
    return config[key].get<bool>();
  };
  // All three name the tanh form of GELU.
  const json activation = config.value("activation_function", json("gelu_new"));
  if (activation != "gelu_new" && activation != "gelu_fast" && activation != "gelu_pytorch_tanh") {
    throw std::runtime_error(path + " has the activation_function " + activation.dump() +
                             ", but only \"gelu_new\" is supported");
  }
  const long dim = size("n_embd");
  const long inner = config["n_inner"].is_null() ? 4 * dim : size("n_inner");
  if (dim % size("n_head") != 0)
    throw std::runtime_error(path + " has an n_head that does not divide n_embd");

  safetensors file(folder + "/model.safetensors");
  weights all{size("n_head"),
              config["layer_norm_epsilon"].get<double>(),
              file.read("wte.weight", size("vocab_size"), dim),
              file.read("wpe.weight", size("n_positions"), dim),
              {},
              file.read_layer("ln_f", 0, dim),
              {}};
  if (!flag("tie_word_embeddings", true) || file.has("lm_head.weight"))
    all.head = file.read("lm_head.weight", size("vocab_size"), dim);

  const long head_size = dim / all.heads;
  const float scale =
      flag("scale_attn_weights", true) ? 1 / std::sqrt(static_cast<float>(head_size)) : 1;
  const bool by_layer = flag("scale_attn_by_inverse_layer_idx", false);
  for (long number = 0; number < size("n_layer"); ++number) {
    const std::string name = "h." + std::to_string(number) + ".";
    all.blocks.push_back({file.read_layer(name + "ln_1", 0, dim),
                          file.read_layer(name + "attn.c_attn", dim, 3 * dim),
                          file.read_layer(name + "attn.c_proj", dim, dim),
                          file.read_layer(name + "ln_2", 0, dim),
                          file.read_layer(name + "mlp.c_fc", dim, inner),
                          file.read_layer(name + "mlp.c_proj", inner, dim),
                          by_layer ? scale / static_cast<float>(number + 1) : scale});
  }
  return all;
}

}  // namespace gpt2
