// The tensors of a folder: those in model.safetensors, or in the shards that its index lists.
#pragma once

#include <map>

#include "json_file.hpp"
#include "weights.hpp"

namespace gpt2 {

// A tensor goes by its name within the transformer, such as "h.0.ln_1.bias".
class checkpoint {
 public:
  explicit checkpoint(const std::string& folder);

  bool has(const std::string& name) const { return tensors_.count(name) != 0; }

  // With `rows` of 0, a vector of `cols`.
  matrix read(const std::string& name, long rows, long cols) const;

  layer read_layer(const std::string& name, long inputs, long outputs) const {
    return {read(name + ".weight", inputs, outputs), read(name + ".bias", 0, outputs)};
  }

 private:
  struct tensor {
    std::string path;
    long data_start;  // of the file's tensors, from which the entry's offsets count
    long data_size;
    json entry;
  };

  void add_file(const std::string& path);

  std::string path_;  // of the one file, or of the index
  std::map<std::string, tensor> tensors_;
};

}  // namespace gpt2
