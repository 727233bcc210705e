// Reaches the register-level functions, which math_backend.cpp compiles for each backend.
#pragma once

#include <cstddef>
#include <vector>

namespace test {

enum class function { exp, expm1, log, log1p, tanh, logistic, erf, softplus, gumbel };

// In place; `count` is a multiple of 16.
template <int Backend, class T>
void evaluate_on(function which, T* values, std::size_t count);

// The same for shifted_exp, with a top for each value.
template <int Backend, class T>
void shifted_exp_on(const T* tops, T* values, std::size_t count);

// The sum, the largest term and the sum of the others, unrounded, for each row of the tile that
// begins `terms`. With `across` its rows are first laid side by side.
template <int Backend>
std::vector<double> wide_sums_on(std::vector<float> terms, int width, bool across);

}  // namespace test
