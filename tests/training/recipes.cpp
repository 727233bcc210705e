// The listing of docs/training-recipes.md.
#include <training-recipes.hpp>

#include "../support/checks.hpp"

using namespace test;
using namespace training_recipes;

namespace {

struct problem {
  numbers cosines{0.3, -0.2, 0.5, 0.9, 0.1, 0.45};
  numbers gradient = numbers(6);
  std::vector<int> targets{2, 0};
  matrix x = sn::rows(cosines.data(), 2, 3);
  matrix dx = sn::rows(gradient.data(), 2, 3);

  // The mean cross-entropy of these logits.
  static real plain_loss(const reals& z) {
    const auto row = [&](std::size_t first) {
      return std::log(std::exp(z[first]) + std::exp(z[first + 1]) + std::exp(z[first + 2]));
    };
    return (row(0) - z[2] + row(3) - z[3]) / 2;
  }

  template <class Loss>
  static bool is_slope(double wanted, double& value, const Loss& loss) {
    const double before = value;
    value = before + 1e-6;
    const double above = loss();
    value = before - 1e-6;
    const double below = loss();
    value = before;
    return std::abs((above - below) / 2e-6 - wanted) < 1e-6;
  }

  template <class Loss>
  void check(const Loss& loss, real wanted) {
    CHECK(std::abs(loss() - wanted) < 1e-12);
    const numbers found = gradient;
    for (std::size_t i = 0; i < 6; ++i) CHECK(is_slope(found[i], cosines[i], loss));
  }
};

}  // namespace

TEST_CASE_METHOD(problem, "margins", "[training][recipes]") {
  const auto times_64 = [](const reals& c) { return each(c, [](real v) { return 64 * v; }); };
  const auto turned = [](real c) { return std::cos(std::acos(c) + 0.5L); };
  check([&] { return cosface(x, targets, dx); },
        plain_loss(times_64({0.3, -0.2, 0.1, 0.5, 0.1, 0.45})));
  check([&] { return arcface(x, targets, dx); },
        plain_loss(times_64({0.3, -0.2, turned(0.5), turned(0.9), 0.1, 0.45})));
  check(
      [&] {
        return noisy_softmax(x, targets, {0.25, 0.5}, {2, 1}, dx);
      },
      plain_loss({0.3, -0.2, 0.125, 0.85, 0.1, 0.45}));
}

TEST_CASE_METHOD(problem, "a margin loss skips an ignored row", "[training][recipes]") {
  CHECK(cosface(x, {-100, -100}, dx) == 0);
}

TEST_CASE_METHOD(problem, "WCDAS", "[training][recipes]") {
  numbers w{0, -1, 1};
  numbers dw(3);
  reals z;
  for (std::size_t i = 0; i < 6; ++i) {
    const real rho = 1 / (1 + std::exp(-w[i % 3]));
    z.push_back(16 * (1 - rho * rho) /
                (2 * std::acos(-1.0L) * (1 + rho * rho - 2 * rho * cosines[i])));
  }
  const auto loss = [&] { return wcdas(x, targets, w, dx, dw); };
  check(loss, plain_loss(z));
  loss();
  CHECK(is_slope(dw[2], w[2], loss));
}

TEST_CASE_METHOD(problem, "SigLIP's scale and bias", "[training][recipes]") {
  double given[] = {10, -3};
  double found[2] = {};
  const auto loss = [&] { return siglip(x, targets, given[0], given[1], dx, found[0], found[1]); };
  for (int which = 0; which < 2; ++which) {
    loss();
    CHECK(is_slope(found[which], given[which], loss));
  }
}

TEST_CASE_METHOD(problem, "a straight-through draw is the top of its soft sample",
                 "[training][recipes]") {
  sn::rng rng(4);
  numbers soft(6);
  for (int draw = 0; draw < 20; ++draw) {
    straight_through(x, 0.5, rng, dx, sn::rows(soft.data(), 2, 3));
    CHECK(gradient.begin()[std::max_element(soft.begin(), soft.begin() + 3) - soft.begin()] == 1);
  }
  CHECK(rng.step == 40);
}
