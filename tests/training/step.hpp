// One training step through an operator, described as data.
#pragma once

#include "../support/scenario.hpp"
#include "spec.hpp"

namespace test::training {

inline constexpr int64_t ignored = -100;

struct step {
  shape size;
  format type = f32;  // of the arrays that have x's shape
  layout order = layout::dense;
  layout dx_order = layout::dense;
  bool in_place = false;  // dx is dy, or for a loss x; and dother is `other`
  bool accumulate = false;
  bool totals = false;   // one number for the gradient of each of p, and a loss that is a sum
  bool has_sums = true;  // dweight, dbias and the gradients of p are wanted
  int threads = 1;
  int team = 0;

  reals x, dy, other;
  reals earlier;  // in dx and dother
  reals weight;   // none if it is absent, as are the next
  reals extra;
  shape weights;  // of those two. If it has fewer groups than x, they repeat
  reals keep;
  reals row_weight;
  std::vector<int64_t> targets;
  double weight_offset = 0;
  double scale = 1;
  double softcap = 0;
  int64_t window = 0;  // a causal one, if it is not 0
  double p[2] = {};

  format compute() const { return type == f64 ? f64 : f32; }
  int64_t row_count() const { return size.groups * size.rows; }
  bool is_live(int64_t element) const;
  std::string describe() const;
};

// What each gradient but dx holds before the call.
inline constexpr real earlier_sum = 0.5;

step any_step(const spec& op, shape size, format type, chooser& choose);

// Gives it a weight of this shape, which broadcasts to x's.
void choose_weight(const spec& op, shape weights, step& s, chooser& choose);

struct results {
  reals y, logsumexp;  // of the forward pass
  reals dx, dweight, dbias, dp[2], losses;
  real loss = 0;
  bool is_intact = true;  // around the outputs, and in the inputs
  reals dother{}, dv{};
};

bool same_bits(const results& a, const results& b);

// Forward, and then backward under `watch`.
results run(const spec& op, const step& s, const watcher& watch = nullptr);

// Empty if the results keep the contract.
std::string fault_of(const spec& op, const step& s, const results& got);

}  // namespace test::training
