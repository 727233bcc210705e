// Whether draws follow a distribution.
#pragma once

#include "format.hpp"

namespace test {

// True if the counts pass Pearson's test at about the 0.0001 level, and no impossible thing came
// up.
inline bool fits(const std::vector<int64_t>& drawn, const reals& probabilities) {
  reals counts(probabilities.size());
  for (const int64_t index : drawn) ++counts.at(static_cast<std::size_t>(index));
  real statistic = 0;
  real freedom = -1;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const real mean = probabilities[i] * static_cast<real>(drawn.size());
    if (mean == 0 && counts[i] > 0) return false;
    if (mean > 0) statistic += (counts[i] - mean) * (counts[i] - mean) / mean;
    freedom += mean > 0 ? 1 : 0;
  }
  const real scatter = 2 / (9 * freedom);  // Wilson and Hilferty's approximation
  return statistic < freedom * std::pow(1 - scatter + 3.72L * std::sqrt(scatter), 3.0L);
}

}  // namespace test
