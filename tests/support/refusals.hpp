// Arrays for a call that must be refused, and the check that it wrote to none of them.
#pragma once

#include <functional>

#include "checks.hpp"

namespace test {

struct fixture {
  floats x = ramp(12);
  floats y = floats(12, 42);
  floats few = floats(3, 42);
  std::vector<int> indices = std::vector<int>(12, 42);
  sn::view<float> in = sn::rows(x.data(), 3, 4);
  sn::view<float> out = sn::rows(y.data(), 3, 4);
  sn::rng r{7};
  sn::score_options scores;
  sn::norm_options norm;
  sn::sampling_options sampling;

  // What is wrong with the way `call` fails, or nothing. Options are reset afterwards.
  std::string flaw(const std::string& wanted, const std::function<void()>& call) {
    std::string message = "no error";
    try {
      call();
    } catch (const sn::error& error) {
      message = static_cast<const std::invalid_argument&>(error).what();
    }
    scores = {};
    norm = {};
    sampling = {};
    if (x != ramp(12) || y != floats(12, 42) || few != floats(3, 42) ||
        indices != std::vector<int>(12, 42) || r.step != 0) {
      return "something was written";
    }
    return message.find(wanted) != std::string::npos ? "" : message;
  }
};

#define REFUSES(wanted, ...) CHECK(flaw(wanted, [&] { __VA_ARGS__; }) == std::string())

}  // namespace test
