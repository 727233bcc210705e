// Runs the kernels on tensors from GPT-2, and prints their error and speed.
#include <chrono>
#include <cstdio>

#include "real_tensors.hpp"

namespace {

using real_tensors::floats;

double seconds_for(const std::function<void(floats&)>& run, floats& y) {
  constexpr int repeats = 5;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) run(y);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// True if the kernel is within its bound.
bool show(const real_tensors::kernel_case& c) {
  floats y(c.exact.size());
  std::vector<double> times;
  std::vector<double> ratios;
  for (int round = 0; round < 9; ++round) {
    const double plain = seconds_for(c.plain_loop, y);
    times.push_back(seconds_for(c.softnorm, y));
    ratios.push_back(plain / times.back());
  }
  const double error = worst_error(y, c);
  char theirs[16] = "-";
  if (!c.pytorch.empty()) std::snprintf(theirs, sizeof theirs, "%.1f", worst_error(c.pytorch, c));
  std::printf("%-29s %-12s %-7s %6.1f%c %8s %11.2f %11.1fx\n", c.kernel.c_str(), c.tensor.c_str(),
              softnorm::backend(), error, c.least_size > 0 ? '*' : ' ', theirs,
              median(times) * 1e9 / static_cast<double>(y.size()), median(ratios));
  return error <= c.bound;
}

}  // namespace

int main() try {
  std::printf("%-29s %-12s %-7s %6s  %8s %11s %12s\n", "kernel", "tensor", "backend", "error",
              "PyTorch", "ns/element", "vs. a loop");
  bool within_bounds = true;
  for (const auto& c : real_tensors::cases()) within_bounds &= show(c);
  std::puts(
      "\nErrors are the largest against float64, in ULP of the result (*: of max(1, |result|)).");
  return within_bounds ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
