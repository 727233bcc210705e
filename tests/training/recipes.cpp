// The listing of docs/training-recipes.md. recipe_formulas.cpp has more of its losses.
#include <training-recipes.hpp>

#include "slopes.hpp"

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

TEST_CASE_METHOD(problem, "a margin loss shows an overflowed cosine, and does not throw",
                 "[training][recipes]") {
  for (const double overflowed : {std::nan(""), HUGE_VAL}) {
    cosines[2] = overflowed;
    CHECK(std::isnan(cosface(x, targets, dx)));
    CHECK(std::isnan(arcface(x, targets, dx)));
  }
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

TEST_CASE_METHOD(problem, "MadaCos gives the median row's target the probability r",
                 "[training][recipes]") {
  const madacos_setting setting = madacos_setting_of(x, targets, 0.02);
  CHECK(setting.margin > 0);
  const double loss = madacos(sn::row(x.data, 3), {2}, setting, sn::row(dx.data, 3));
  CHECK(std::abs(loss + std::log(0.02)) < 1e-12);
  CHECK_THROWS_AS(madacos_setting_of(x, {2, -100}, 0.02), std::out_of_range);
}

TEST_CASE_METHOD(problem, "MadaCos at a median of 1, and in a batch with a NaN",
                 "[training][recipes]") {
  cosines[2] = cosines[3] = 1;
  const double of_median = madacos(sn::row(x.data + 3, 3), {0},
                                   madacos_setting_of(x, targets, 0.02), sn::row(dx.data, 3));
  CHECK(std::abs(of_median + std::log(0.02)) < 1e-7);

  cosines[2] = std::nan("");
  CHECK(std::isnan(madacos(x, targets, madacos_setting_of(x, targets, 0.02), dx)));
}

TEST_CASE_METHOD(problem, "MCMI and masked softmax skip an ignored row", "[training][recipes]") {
  numbers means{0, -1, -2, -3, 0, -1};
  const auto first = [](matrix m) { return matrix(sn::row(m.data, 3)); };
  const matrix log_means = sn::rows(means.data(), 2, 3);
  const double alone = mcmi(first(x), {2}, first(log_means), 0.25, first(dx));
  check([&] { return mcmi(x, {2, -100}, log_means, 0.25, dx); }, alone);
  check(
      [&] {
        return masked_softmax(x, {2, -100}, {1, 0, 1}, 0, dx);
      },
      std::log(std::exp(0.3L) + 1 + std::exp(0.5L)) - 0.5L);
  for (const int outside : {1, 3})
    CHECK_THROWS_AS(masked_softmax(x, {2, outside}, {1, 0, 1}, 0, dx), std::out_of_range);
}

TEST_CASE("Partial FC keeps the targets, and draws the other classes evenly",
          "[training][recipes]") {
  sn::rng rng(3);
  std::vector<int> times(10);
  for (int step = 0; step < 400; ++step) {
    classes targets{7, 2, 7};
    const classes chosen = partial_fc(targets, 10, 0.6, rng);
    REQUIRE(chosen.size() == 6);
    REQUIRE(classes{chosen.begin()[targets[0]], chosen.begin()[targets[1]]} == classes{7, 2});
    for (const int each_class : chosen) ++times.begin()[each_class];
  }
  // The deviation of each count is 10.
  for (std::size_t i = 0; i < 10; ++i) CHECK(std::abs(times[i] - (i % 5 == 2 ? 400 : 200)) < 40);
  classes many{9, 0, 4};
  CHECK(partial_fc(many, 10, 0.1, rng) == classes{0, 4, 9});
  CHECK(many == classes{2, 0, 1});
}

TEST_CASE("a soft token", "[training][recipes]") {
  sn::rng rng(5);
  sn::sampling_options filters;
  filters.temperature = 0.5;
  filters.top_k = 2;
  int clamped = 0;
  for (int draw = 0; draw < 40; ++draw) {
    numbers noise(3);
    sn::rng same = rng;
    sn::gumbel_noise(noise, same);
    numbers logits{0, std::log(3.0), -1, std::log(4.0)};
    const soft_token t = draw_soft_token(sn::row(logits.data(), 4), filters, 3, 0.5, 0.25, rng);
    reals terms{16.0L / 25, 9.0L / 25, 0};
    for (std::size_t i = 0; i < 3; ++i) {
      clamped += noise[i] < -1.5 || noise[i] > 3 ? 1 : 0;
      terms[i] = std::pow(terms[i] + 1e-6L, 4) * std::exp(2 * std::clamp(noise[i], -1.5, 3.0));
    }
    CHECK(t.tokens == classes{3, 1, 0});
    CHECK_CLOSE(t.weights, each(terms, [&](real term) { return term / sum(terms); }), 256);
  }
  CHECK(clamped > 0);
}

TEST_CASE("Delta-L's weights", "[training][recipes]") {
  CHECK_CLOSE(delta_l({16, 81}, 100, 0.75), {0.27L / 35, 0.08L / 35});
}

TEST_CASE("recipes on the lengths of gradients", "[training][recipes]") {
  const auto in_pairs = [](numbers& values) {
    return sn::rows(values.data(), values.size() / 2, 2);
  };
  numbers w{3, 4, 3, 4, 0, 0, 1, 0};
  numbers g{0, 0.25, -6, 8, 0, 2, 0, 0};
  adaptive_gradient_clipping(in_pairs(w), in_pairs(g), 0.1);
  CHECK_CLOSE(g, {0, 0.25, -0.3L, 0.4L, 0, 1e-4L, 0, 0});

  w = {2, 0, 0, 2};
  const auto after_adamp = [&](numbers gradient) {
    numbers update{1, 2, 3, 5};
    const double decay = adamp(in_pairs(w), in_pairs(gradient), in_pairs(update));
    update.push_back(decay);
    return update;
  };
  // The largest cosine that passes is 0.0707 in a row, and 0.05 in the whole.
  CHECK_CLOSE(after_adamp({0.07, 1, 1, 0.07}), {0, 2, 3, 0, 0.1L}, 8, 1e-14L);
  CHECK_CLOSE(after_adamp({0.08, 1, 1, 0}), {-2, 2, 3, 2, 0.1L}, 8, 1e-14L);
  CHECK_CLOSE(after_adamp({0.11, 1, 1, 0}), {1, 2, 3, 5, 1});

  g = {5, 0, 12, 5};
  orthograd(sn::row(w.data(), 4), sn::row(g.data(), 4));
  CHECK_CLOSE(g, {0, 0, std::sqrt(194.0L), 0}, 8, 1e-14L);
}

TEST_CASE("GIM's rules", "[training][recipes]") {
  numbers z{0, std::log(9.0)};
  numbers dy{1, 5};
  numbers dz(2);
  gim_softmax_backward(sn::row(z.data(), 2), sn::row(dy.data(), 2), sn::row(dz.data(), 2));
  CHECK_CLOSE(dz, {-0.75, 0.75});
  gim_norm_backward({2, 3}, sn::rows(dy.data(), 2, 1), sn::rows(dz.data(), 2, 1));
  CHECK_CLOSE(dz, {2, 15});
}

TEST_CASE("EvoNorm-B0 trains through the batch's variance", "[training][recipes]") {
  chooser choose{1};
  numbers x = normal_doubles(30, choose);
  numbers dy = normal_doubles(30, choose);
  const numbers weight{1.5, -0.5, 2};
  for (const bool is_last : {false, true}) {
    const auto view = [=](numbers& all) {
      return is_last ? sn::channels_last(all.data(), 2, 3, 5)
                     : sn::channels_first(all.data(), 2, 3, 5);
    };
    evonorm_b0_layer layer{{1, -0.5, 0.25}, numbers(3, 1)};
    const auto forward = [&] {
      numbers y(30);
      layer.forward(view(x), view(y), {weight});
      return y;
    };
    forward();
    real sum = 0;
    real squares = 0;
    for (std::size_t i = 0; i < 10; ++i) {
      const real value = x[is_last ? 3 * i : i / 5 * 15 + i % 5];
      sum += value;
      squares += value * value;
    }
    CHECK(std::abs(layer.variance[0] - (squares - sum * sum / 10) / 10) < 1e-14);

    numbers dx(30);
    numbers dv(3);
    sn::norm_gradient_options o{weight};
    o.dv = dv;
    layer.backward(view(x), view(dy), view(dx), o);
    CHECK_SLOPES(dx, x, dy, forward);
    CHECK_SLOPES(dv, layer.v, dy, forward);
  }
}
