// Runs the tests on the backend that SOFTNORM_BACKEND names, or says that this CPU lacks it.
#define CATCH_CONFIG_RUNNER
#include <softnorm/simd/backend.hpp>

#include "catch.hpp"
#include "format.hpp"

int main(int argc, char** argv) {
  const char* wanted = std::getenv("SOFTNORM_BACKEND");
  if (wanted != nullptr && std::strcmp(wanted, softnorm::backend()) != 0) {
    std::printf("skipped: this CPU has no %s\n", wanted);
    return 77;
  }
  std::printf("backend: %s\n", softnorm::backend());
  if (!test::judges_double) {
    std::printf("long double is no wider than double, so the bounds of double are not tested\n");
  }
  return Catch::Session().run(argc, argv) == 0 ? 0 : 1;
}
