// A GPT-2 decoder with a KV cache. Eigen multiplies by the weights, and softnorm does the rest.
#pragma once

#include <chrono>
#include <map>
#include <softnorm/softnorm.hpp>

#include "weights.hpp"

namespace gpt2 {

namespace sn = softnorm;

const std::map<std::string, sn::weighting>& normalizers();

// Times each softnorm call, and a plain loop on the same input, if it is switched on.
class profile {
 public:
  struct times {
    double softnorm = 0;
    double plain = 0;
    bool is_plain_first = false;
  };

  bool on = false;
  std::map<std::string, times> seconds;

  // `kernel` may work in place, so `plain` gets a copy of `input` to work on.
  template <class Kernel, class Plain>
  void run(const char* name, const matrix& input, const Kernel& kernel, const Plain& plain) {
    if (!on) return kernel();
    matrix copy = input;
    times& spent = seconds[name];
    // They take turns to go first, since the first fetches the data from memory for both.
    spent.is_plain_first = !spent.is_plain_first;
    if (spent.is_plain_first) spent.plain += time([&] { plain(copy); });
    spent.softnorm += time(kernel);
    if (!spent.is_plain_first) spent.plain += time([&] { plain(copy); });
  }

  template <class Work>
  static double time(const Work& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

inline sn::view<float> view_of(matrix& m) { return sn::rows(m.data(), m.rows(), m.cols()); }

class model {
 public:
  model(weights all, const sn::weighting& attention, profile& timings);

  long context() const { return w_.positions.rows(); }
  long vocabulary() const { return w_.tokens.rows(); }
  void forget() { cached_ = 0; }

  // Appends tokens to the cache, and returns the logits after each of the last `wanted`.
  matrix logits(const std::vector<long>& tokens, long wanted);

 private:
  void add_and_normalize(matrix& update, matrix& stream, const layer& norm);
  matrix attend(const matrix& qkv, matrix& cache, float scale);

  weights w_;
  sn::weighting attention_;
  profile& profile_;
  std::vector<matrix> caches_;  // for each block, a row of keys and values for each position
  long cached_ = 0;
};

}  // namespace gpt2
