// Whether draws follow a distribution.
#pragma once

#include "../specs/oracles.hpp"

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

inline std::vector<float> rounded(const reals& values) { return {values.begin(), values.end()}; }

// Probabilities with no two alike, and a 0 in every `gap`th place.
inline reals uneven(std::size_t count, std::size_t step, std::size_t gap) {
  reals terms(count);
  for (std::size_t i = 0; i < count; ++i)
    terms[i] = i % gap == 1 ? 0 : static_cast<real>(1 + i * step % 11);
  return normalized(terms);
}

}  // namespace test
