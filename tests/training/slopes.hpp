// Central differences, for the gradients that the contract suite cannot call.
#pragma once

#include <functional>

#include "../support/checks.hpp"
#include "../support/scenario.hpp"

namespace test {

using doubles = std::vector<double>;

inline doubles normal_doubles(int64_t count, chooser& choose) {
  doubles values(static_cast<std::size_t>(count));
  for (double& value : values) value = choose.normal();
  return values;
}

// The slope by each of x of the sum of dy y, where forward() makes y from x as it then is.
inline reals central_slopes(doubles& x, const doubles& dy,
                            const std::function<doubles()>& forward) {
  constexpr double reach = 0x1p-20;
  reals slopes;
  for (double& value : x) {
    const double before = value;
    value = before + reach;
    const doubles above = forward();
    value = before - reach;
    const doubles below = forward();
    value = before;
    real change = 0;
    for (std::size_t i = 0; i < dy.size(); ++i) change += dy[i] * (above.at(i) - below.at(i));
    slopes.push_back(change / (2 * reach));
  }
  return slopes;
}

#define CHECK_SLOPES(gradient, ...) CHECK_CLOSE(gradient, central_slopes(__VA_ARGS__), 0, 1e-7)

}  // namespace test
