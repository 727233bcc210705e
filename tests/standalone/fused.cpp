// scripts/portability looks for the fused instructions in this file's assembly.
#include <softnorm/simd/simd.hpp>

using softnorm::detail::vec;

extern "C" void in_float(vec<float>* v) { v[0] = fma(v[0], v[1], v[2]); }
extern "C" void in_double(vec<double>* v) { v[0] = fma(v[0], v[1], v[2]); }
