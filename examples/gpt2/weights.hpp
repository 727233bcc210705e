// GPT-2's weights, from a folder with config.json and safetensors.
#pragma once

#include <Eigen/Core>
#include <string>
#include <vector>

namespace gpt2 {

using matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A linear layer or a LayerNorm.
struct layer {
  matrix weight;
  matrix bias;
};

struct block {
  layer attention_norm, qkv, attention_out, mlp_norm, mlp_in, mlp_out;
  float score_scale = 1;
};

struct weights {
  long heads = 0;
  double eps = 0;
  matrix tokens;
  matrix positions;
  std::vector<block> blocks;
  layer final_norm;
  matrix head;  // empty if it is tied to `tokens`
};

// Throws std::runtime_error, naming the file and its fault.
weights load_weights(const std::string& folder);

}  // namespace gpt2
