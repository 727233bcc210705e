// One piece of work, and the implementations that can do it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace bench {

enum class storage : unsigned char { f32, bf16, f16, f64, u8 };

// Dense arrays of groups x rows x cols. `weight` and `bias` have a value for each column or
// channel, and `other` is a second input like x.
struct problem {
  long groups;
  long rows;
  long cols;
  storage type;  // of x and y. For f64 all five hold floats, of which the runner makes copies
  void* x;
  void* y;
  float* other;
  float* weight;
  float* bias;

  long size() const { return groups * rows * cols; }
  bool is_half() const { return type == storage::bf16 || type == storage::f16; }
  long element_bytes() const {
    return type == storage::u8 ? 1 : is_half() ? 2 : type == storage::f64 ? 8 : 4;
  }
  float* in() const { return static_cast<float*>(x); }
  float* out() const { return static_cast<float*>(y); }
};

// A list of token numbers with repeats, as text has.
inline std::vector<int> token_list(long length, long vocabulary) {
  std::vector<int> tokens;
  for (long i = 0; i < length; ++i)
    tokens.push_back(static_cast<int>(i * i % 30011 * 7919 % vocabulary));
  return tokens;
}

// A grammar's mask for one row, which keeps three tokens in four.
inline std::vector<std::uint32_t> packed_mask(const problem& p) {
  std::vector<std::uint32_t> words(static_cast<std::size_t>(p.cols + 31) / 32);
  for (long i = 0; i < p.cols; ++i) words.begin()[i / 32] |= (p.other[i] > -2 ? 1U : 0U) << i % 32;
  return words;
}

// Everything is prepared beforehand. It is empty if the implementation has no such kernel.
using runner = std::function<void()>;

std::vector<std::string> kernel_names();
runner with_softnorm(const std::string& kernel, const problem& p);
std::vector<std::string> serving_kernel_names();
runner with_serving_kernel(const std::string& kernel, const problem& p);
runner with_quantized_kernel(const std::string& kernel, const problem& p);
runner with_training_kernel(const std::string& kernel, const problem& p);
runner with_plain_serving(const std::string& kernel, const problem& p);
runner with_plain_loop(const std::string& kernel, const problem& p);
runner with_plain_call(const std::string& kernel, const problem& p);
runner with_hand_loop(const std::string& kernel, const problem& p);
runner with_onednn(const std::string& kernel, const problem& p);
std::string onednn_version();

// `implementation` is "softnorm", "plain", "memcpy" or "oneDNN".
runner prepare(const std::string& implementation, const std::string& kernel, const problem& p);

}  // namespace bench
