// Prints the error and speed of attention on random tensors, and of other kernels on GPT-2's.
#include <chrono>
#include <cstdio>
#include <random>

#include "real_tensors.hpp"

namespace {

namespace sn = softnorm;
using real_tensors::floats;

// Causal: the queries are those of the last tokens.
real_tensors::kernel_case attention_case(const char* name, long heads, long key_heads, long queries,
                                         long keys, long d) {
  const long q_size = heads * queries * d;
  const long k_size = key_heads * keys * d;
  floats qkv(static_cast<std::size_t>(q_size + 2 * k_size));
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::generate(qkv.begin(), qkv.end(), [&] { return normal(random); });

  const auto call = [=](floats& out) {
    const float* k = qkv.data() + q_size;
    sn::attention_options o;
    o.range = sn::causal();
    sn::attention(sn::view(qkv.data(), {heads, queries, d}), sn::view(k, {key_heads, keys, d}),
                  sn::view(k + k_size, {key_heads, keys, d}),
                  sn::view(out.data(), {heads, queries, d}), o);
  };
  const auto loop = [=](const auto* q, auto* out) {
    for (long row = 0; row < heads * queries; ++row) {
      const auto* k = q + q_size + row / queries / (heads / key_heads) * keys * d;
      const long visible = keys - queries + row % queries + 1;
      plain::attention(q + row * d, k, k + k_size, out + row * d, visible, d);
    }
  };
  std::vector<double> exact(static_cast<std::size_t>(q_size));
  loop(std::vector<double>(qkv.begin(), qkv.end()).data(), exact.data());
  const auto plain_loop = [=](floats& out) { loop(qkv.data(), out.data()); };
  return {name, "random", call, plain_loop, exact, {}, 1, 32};
}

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
  std::printf("%-29s %-12s %-7s %6.1f%c %8s %12.1f %11.1fx\n", c.kernel.c_str(), c.tensor.c_str(),
              softnorm::backend(), error, c.least_size > 0 ? '*' : ' ', theirs, median(times) * 1e6,
              median(ratios));
  return error <= c.bound;
}

}  // namespace

int main() try {
  std::printf("%-29s %-12s %-7s %6s  %8s %12s %12s\n", "kernel", "tensor", "backend", "error",
              "PyTorch", "microseconds", "vs. a loop");
  bool within_bounds = show(attention_case("attention, prompt of 128", 12, 12, 128, 128, 64));
  within_bounds &= show(attention_case("attention, decode at 1,024", 32, 8, 1, 1024, 128));
  for (const auto& c : real_tensors::cases()) within_bounds &= show(c);
  std::puts(
      "\nErrors are the largest against float64, in ULP of the result (*: of max(1, |result|)).");
  return within_bounds ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
