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

}  // namespace test
