// The names that the docs' short snippets take for granted.
#pragma once

#include <softnorm/executors/openmp.hpp>
#include <softnorm/softnorm.hpp>
#include <vector>

namespace sn = softnorm;

extern float* p;
extern float* q;
extern long heads, queries, keys, tokens, dim;
extern std::vector<float> x, y, w, b;
