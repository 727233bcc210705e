// Prints the best backend of this CPU, for SOFTNORM_BACKENDS=native.
#ifndef SOFTNORM_DISPATCH
#define SOFTNORM_DISPATCH
#endif
#include <softnorm/simd/probe.hpp>

int main() {
  using namespace softnorm::detail;
  return std::fputs(backend_names[best_backend()], stdout) < 0 ? 1 : 0;
}
