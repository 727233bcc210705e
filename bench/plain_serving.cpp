// A server's calls as it would write them without a library.
#include <cstdint>
#include <random>
#include <unordered_map>

#include "../examples/plain_loops.hpp"
#include "problem.hpp"

namespace bench {
namespace {

// The best few of the values that it is offered, by insertion.
template <long Count>
struct best_few {
  float values[Count];
  long places[Count] = {};

  best_few() { std::fill_n(values, Count, -HUGE_VALF); }

  void offer(float value, long place) {
    if (value <= values[Count - 1]) return;
    long slot = Count - 1;
    for (; slot > 0 && values[slot - 1] < value; --slot) {
      values[slot] = values[slot - 1];
      places[slot] = places[slot - 1];
    }
    values[slot] = value;
    places[slot] = place;
  }
};

runner deepseek_v3(const problem& p) {
  return [p, s = std::vector<float>(static_cast<std::size_t>(p.cols)),
          experts = std::vector<long>(static_cast<std::size_t>(8 * p.rows))]() mutable {
    const long size = p.cols / 8;
    const float* scores = s.data();
    for (long r = 0; r < p.rows; ++r) {
      plain::sigmoid(p.in() + r * p.cols, s.data(), p.cols);
      best_few<4> groups;
      for (long g = 0; g < 8; ++g) {
        best_few<2> two;
        for (long i = g * size; i < (g + 1) * size; ++i) two.offer(scores[i] + p.weight[i], i);
        groups.offer(two.values[0] + two.values[1], g);
      }
      best_few<8> chosen;
      for (const long g : groups.places) {
        for (long i = g * size; i < (g + 1) * size; ++i) chosen.offer(scores[i] + p.weight[i], i);
      }
      float sum = 0;
      for (const long i : chosen.places) sum += scores[i];
      for (long slot = 0; slot < 8; ++slot)
        p.out()[8 * r + slot] = scores[chosen.places[slot]] * (2.5F / sum);
      std::copy_n(chosen.places, 8, experts.begin() + 8 * r);
    }
  };
}

runner packed_draw(const problem& p) {
  return [p, words = packed_mask(p), random = std::mt19937(1)]() mutable {
    best_few<50> best;
    for (long i = 0; i < p.cols; ++i) {
      if (p.in()[i] > best.values[49] && (words.begin()[i / 32] >> i % 32 & 1U) != 0)
        best.offer(p.in()[i], i);
    }
    plain::softmax(best.values, best.values, 50);
    float mass = 0;
    long kept = 0;
    while (kept < 50 && mass < 0.95F) mass += best.values[kept++];
    mass *= static_cast<float>(random() >> 8U) * 0x1p-24F;
    long slot = 0;
    while (slot + 1 < kept && (mass -= best.values[slot]) > 0) ++slot;
    p.out()[0] = static_cast<float>(best.places[slot]);
  };
}

runner penalize(const problem& p, long length) {
  return [p, history = token_list(length, p.cols)] {
    std::unordered_map<int, int> counts;
    for (const int token : history) ++counts[token];
    for (const auto& [token, count] : counts) {
      float& z = p.out()[token];
      z = (z > 0 ? z / 1.1F : z * 1.1F) - static_cast<float>(count) * 0.1F - 0.1F;
    }
  };
}

runner add_at(const problem& p) {
  return [p, tokens = token_list(300, p.cols)] {
    for (std::size_t i = 0; i < tokens.size(); ++i) p.out()[tokens[i]] += p.other[i];
  };
}

}  // namespace

runner with_plain_serving(const std::string& kernel, const problem& p) {
  if (kernel == "route/deepseek_v3" || kernel == "route/row_by_row") return deepseek_v3(p);
  if (kernel == "sample/packed_top_k_and_p") return packed_draw(p);
  if (kernel == "penalize/short") return penalize(p, 64);
  if (kernel == "penalize/long") return penalize(p, 131072);
  return kernel == "add_at" ? add_at(p) : nullptr;
}

}  // namespace bench
