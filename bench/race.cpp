// race OTHER_BUILD [PATTERN]: times this build's kernels and another's in turn, and prints the
// ratios. scripts/race makes the other from a commit.
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <memory>
#include <numeric>
#include <regex>

#include "cases.hpp"

namespace {

using namespace bench;

constexpr double least_speed = 0.9;  // ratios move by about a tenth on a shared machine

double seconds_for(const runner& run, long repeats) {
  const auto start = std::chrono::steady_clock::now();
  for (; repeats > 0; --repeats) run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

struct timing {
  double first;  // seconds for a call
  double second;
  double ratio;  // the median of second / first within a turn
};

timing in_turn(const runner& first, const runner& second) {
  const auto repeats_for = [](const runner& run) {
    run();
    long repeats = 1;
    while (seconds_for(run, repeats) < 5e-4) repeats *= 2;
    return repeats;
  };
  const long repeats[] = {repeats_for(first), repeats_for(second)};
  std::vector<double> times[2];
  std::vector<double> ratios;
  for (double spent = 0; ratios.size() < 3 || (ratios.size() < 41 && spent < 0.3);) {
    for (const int side : {0, 1}) {
      const double seconds = seconds_for(side == 0 ? first : second, repeats[side]);
      times[side].push_back(seconds / static_cast<double>(repeats[side]));
      spent += seconds;
    }
    ratios.push_back(times[1].back() / times[0].back());
  }
  return {median(times[0]), median(times[1]), median(ratios)};
}

// Each of these prints its table, and returns the names of the cases that lost.
std::string against(void* other_build, const std::regex& pattern) {
  using preparer = runner* (*)(const char*, const char*, const problem*);
  const auto prepare_other = reinterpret_cast<preparer>(dlsym(other_build, "bench_prepare"));
  std::string losses;
  std::vector<double> logs;
  std::printf("%-52s %12s %12s %7s\n", "Nanoseconds an element", "here", "there", "speed");
  for (const auto& cases : {engine_cases(), shape_cases(), length_cases()}) {
    for (const timed_case& each : cases) {
      if (!std::regex_search(each.name(), pattern)) continue;
      const problem p = problem_for(each);
      const std::unique_ptr<runner> theirs(prepare_other("softnorm", each.kernel.c_str(), &p));
      if (!theirs) continue;  // a kernel that is newer than that commit
      const timing t = in_turn(with_softnorm(each.kernel, p), *theirs);
      const double unit = 1e9 / static_cast<double>(p.size());
      std::printf("%-52s %12.3f %12.3f %7.2f\n", each.name().c_str(), t.first * unit,
                  t.second * unit, t.ratio);
      logs.push_back(std::log(t.ratio));
      if (t.ratio < least_speed)
        losses += "  " + each.name() + ": " + std::to_string(t.ratio) + "\n";
    }
  }
  if (!logs.empty()) {
    const double mean =
        std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
    std::printf("The geometric mean of %zu cases is %.3f\n", logs.size(), std::exp(mean));
  }
  return losses;
}

std::string against_hand_loops(const std::regex& pattern) {
  std::string losses;
  std::printf("\n%-52s %12s %12s %7s\n", "Nanoseconds a call", "here", "hand loop", "speed");
  for (const auto& [each, least] : hand_loop_cases()) {
    if (!std::regex_search("hand:" + each.name(), pattern)) continue;
    const problem p = problem_for(each);
    const runner by_hand = with_hand_loop(each.kernel, p);
    if (!by_hand) continue;  // on a CPU without AVX2
    const timing t = in_turn(with_softnorm(each.kernel, p), by_hand);
    std::printf("%-52s %12.1f %12.1f %7.2f\n", each.name().c_str(), t.first * 1e9, t.second * 1e9,
                t.ratio);
    if (t.ratio < least)
      losses += "  " + each.name() + ": " + std::to_string(t.ratio) + " of a hand-written loop\n";
  }
  return losses;
}

std::string against_neighbours(const std::regex& pattern) {
  std::string losses;
  std::printf("\n%-52s %12s %12s %7s\n", "Nanoseconds an element", "here", "neighbour", "time");
  for (const neighbours& each : neighbour_cases()) {
    if (!std::regex_search("neighbour:" + each.hard.name(), pattern)) continue;
    const problem ordinary = problem_for(each.ordinary);
    const problem hard = problem_for(each.hard);
    const timing t = in_turn(with_softnorm(each.ordinary.kernel, ordinary),
                             with_softnorm(each.hard.kernel, hard));
    const auto sizes = std::pair<double, double>(ordinary.size(), hard.size());
    const double ratio = t.ratio * sizes.first / sizes.second;
    std::printf("%-52s %12.3f %12.3f %7.2f\n", each.hard.name().c_str(),
                t.second * 1e9 / sizes.second, t.first * 1e9 / sizes.first, ratio);
    if (ratio > each.most)
      losses +=
          "  " + each.hard.name() + ": " + std::to_string(ratio) + " times its neighbour's time\n";
  }
  return losses;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) throw std::invalid_argument("usage: race OTHER_BUILD [PATTERN]");
  const std::regex pattern(argc == 3 ? argv[2] : "");
  void* other_build = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (other_build == nullptr) throw std::runtime_error(dlerror());
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::string losses = against(other_build, pattern);
  losses += against_neighbours(pattern);
  losses += against_hand_loops(pattern);
  std::printf("\nLosses:\n%s", losses.empty() ? "  none\n" : losses.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
