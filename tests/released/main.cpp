// Runs the checks of every release.
#include <cmath>
#include <cstdio>
#include <utility>

#include "expect.hpp"

namespace released {
namespace {

int failures = 0;

auto& releases() {
  static std::vector<std::pair<const char*, void (*)()>> all;
  return all;
}

void print(const char* label, const numbers& values) {
  std::printf("  %s:", label);
  for (const double value : values) std::printf(" %.8g", value);
  std::printf("\n");
}

}  // namespace

bool add(const char* release, void (*check)()) {
  releases().emplace_back(release, check);
  return true;
}

void expect(const char* what, bool holds) {
  if (holds) return;
  std::printf("broken: %s\n", what);
  ++failures;
}

void expect_near(const char* what, const numbers& got, const numbers& want) {
  bool close = got.size() == want.size();
  for (std::size_t i = 0; close && i < got.size(); ++i)
    close = std::abs(got[i] - want[i]) <= 1e-5 * std::abs(want[i]);
  expect(what, close);
  if (close) return;
  print("got", got);
  print("released", want);
}

}  // namespace released

int main() {
  for (const auto& [release, check] : released::releases()) {
    std::printf("checking release %s\n", release);
    check();
  }
  return released::releases().empty() || released::failures > 0 ? 1 : 0;
}
