// Scores where a step leaves the range though the result is in it, or a bound nearly fails.
#include <tuple>

#include "../specs/oracles.hpp"
#include "../support/checks.hpp"
#include "../support/extremes.hpp"

using namespace test;

TEST_CASE("the ReLU kernels where the factor or the score leaves the range") {
  floats literal(200, 1e38F);
  sn::reluformer(literal, literal, 3e38);
  CHECK_CLOSE(literal, reals(200, 1e38F / 3e39L), 4);
  for_each_type([](auto zero) {
    using T = decltype(zero);
    const auto check = [](T x, double gamma, double scale) {
      std::vector<T> y(800, x);
      y[1] = -x;
      sn::score_options o;
      o.scale = scale;
      sn::reluformer(y, y, gamma, o);
      CHECK_CLOSE(std::vector<T>{y[0], y[1]}, {real{x} * scale / gamma / 20, 0}, 4);
    };
    check(most<T> / 3, most<T>, 1);
    check(most<T> / 3, most<T>, 0x1p100);
    check(least<T> * 3, std::max(least<T> / 1e6, DBL_MIN), 1);
  });
}

TEST_CASE("temperatures and factors at the ends of the range") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    std::vector<T> y(2);
    const auto check = [&](T top, T other, double temperature) {
      const std::vector<T> x{top, other};
      const reals want = softmax_of({0, (real{other} - top) / temperature});
      sn::sampling_probs(x, y, at_temperature(temperature));
      CHECK_CLOSE(y, want);
      CHECK(sn::sample(x, static_cast<double>(want[0]) - 1e-5, at_temperature(temperature)) == 0);
      CHECK(sn::sample(x, static_cast<double>(want[0]) + 1e-5, at_temperature(temperature)) == 1);
    };
    check(most<T>, -most<T>, most<T>);
    check(100 * speck<T>, 0, 70 * speck<T>);

    sn::ssmax(std::vector<T>{most<T>, -most<T>}, y, least<T> / 4);
    CHECK_CLOSE(y, softmax_of({0, -real{most<T>} * least<T> / 2 * std::log(2.0L)}));
    std::vector<T> x(8, 0);
    x[0] = least<T> / 4;
    const real rise = real{most<T>} * std::log(8.0L) * x[0];
    sn::ssmax(x, x, most<T>);
    CHECK_CLOSE(x, softmax_of({rise, 0, 0, 0, 0, 0, 0, 0}));

    // The noise is nothing beside such scores.
    sn::rng r(1);
    sn::gumbel_softmax(std::vector<T>{most<T>, -most<T>}, y, most<T>, r);
    CHECK_CLOSE(y, softmax_of({0, -2}), 16);
    std::vector<int> order(3);
    sn::gumbel_top_k(std::vector<T>{-most<T>, most<T>, -most<T> / 2}, order, r);
    CHECK(order == std::vector<int>{1, 2, 0});

    sn::sampling_options o = at_temperature(most<T>);
    o.min_p = 0.2;  // keeps scores down to 1.6 temperatures below the top
    sn::sampling_probs(std::vector<T>{most<T>, -most<T>}, y, o);
    CHECK_CLOSE(y, {1, 0});
  });
}

TEST_CASE("a soft cap far above a score, and one below a score that overflowed") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    sn::score_options o;
    o.softcap = most<T>;
    o.scale = 2;
    std::vector<T> y{T(1e-10), most<T>};
    sn::relu_attention(y, y, o);
    CHECK_CLOSE(y, {T(1e-10), most<T> * std::tanh(2.0L) / 2});
  });
}

TEST_CASE("power_softmax where the top's power overflows beside eps") {
  std::vector<double> y{0x1p256};
  sn::power_softmax(y, y, 4, 0x1p1023);
  CHECK_CLOSE(y, {2 / 3.0L}, 20);
}

TEST_CASE("softplus_attention keeps its small weights") {
  const real factor = std::log(64.0L) * std::log(2.0L);
  floats y(2);
  sn::softplus_attention(floats{-13, -35}, y, 64);
  CHECK_CLOSE(y, {1, std::exp(-22 * factor)}, 16 + 4 * 35 * factor);
  sn::softplus_attention(floats{1e30F, 20}, y, 64);
  CHECK_CLOSE(y, {1, 20 / real{1e30F}}, 16);
}

TEST_CASE("a dual bank whose exponential is out of range until z multiplies it") {
  const bool never[] = {false};
  const float logsumexp[] = {-100, -100, 100};
  const floats x{1e-10F, 0, 1e10F};
  floats y(3);
  sn::dual_inverted_softmax(x, y, {1e-20, logsumexp}, {1, logsumexp, never});
  CHECK_CLOSE(y, {x[0] * std::exp(100.0L), 0, x[2] * std::exp(-100.0L)}, 204);
}

TEST_CASE("inverted softmax with a beta that a float cannot hold") {
  floats x;
  for (float z = 3.789F; x.size() < 20000; z = std::nextafter(z, 4.0F)) x.push_back(z);
  const float logsumexp[] = {0.0272F};
  const reals want =
      each({x.begin(), x.end()}, [&](real z) { return std::exp(17.2 * z - logsumexp[0]); });
  floats y(x.size());
  sn::inverted_softmax(x, y, {17.2, logsumexp});
  CHECK_CLOSE(y, want, 134);
  const float none[] = {0};
  sn::dual_inverted_softmax(x, y, {17.2 - 0.125, logsumexp}, {0.125, none});
  CHECK_CLOSE(y, want, 134);
}

TEST_CASE("ssmax_biased where s ln n and b cancel", "[not-on-bochs]") {
  for (std::size_t n = 60; n <= 80 && judges_double; ++n) {
    std::vector<double> x(n, 0);
    x[0] = 100;
    reals z(n, 0);
    z[0] = 100 * (-0.28 * std::log(static_cast<real>(n)) + 1.234);
    sn::ssmax_biased(x, x, -0.28, 1.234);
    CHECK_CLOSE(x, softmax_of(z));
  }
  // All that is left of ln 1000 is what its rounding to a double lost.
  for_each_type([](auto zero) {
    using T = decltype(zero);
    std::vector<T> x(1000, 0);
    x[0] = 0x1p54;
    reals z(1000, 0);
    z[0] = 0x1p54L * 2.3695155268545039715771541e-16L;
    sn::ssmax_biased(x, x, 1, -0x1.ba18a998fffa0p+2);
    CHECK_CLOSE(x, softmax_of(z), 8);
  });
}

TEST_CASE("the errors of a long plateau do not reach the peak", "[not-on-bochs]") {
  floats worst(50000, -9.50333977F);
  worst[0] = 0.013F;
  const real share = 1 / (1 + 49999 * std::exp((real{worst[1]} - worst[0]) / 0.99));
  sn::sampling_probs(worst, worst, at_temperature(0.99));
  CHECK_CLOSE(floats{worst[0]}, {share}, 8 - 3 * std::log(share));

  for_each_type([](auto zero) {
    using T = decltype(zero);
    std::vector<T> x(50000);
    std::vector<T> y(x.size());
    for (int step = 0; step < 40; ++step) {
      const auto check = [&](real factor, const auto& run) {
        std::fill(x.begin(), x.end(), static_cast<T>((step / 41.0L - 10) / factor));
        x[0] = T(0.013);
        run();
        const real peak = 1 / (1 + 49999 * std::exp((real{x[1]} - x[0]) * factor));
        CHECK_CLOSE(std::vector<T>{y[0]}, {peak}, 8 - 3 * std::log(peak));
      };
      check(1 / real{0.9}, [&] { sn::sampling_probs(x, y, at_temperature(0.9)); });
      check(0.43 * std::log(50000.0L), [&] { sn::ssmax(x, y, 0.43); });
    }
  });
}

TEST_CASE("a plateau's shared error does not move the adaptive temperature", "[not-on-bochs]") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    // One score above `rest` equal ones, by gaps that carry the entropy from 6.05 down to 5.
    for (const auto& [rest, least_gap, most_gap] :
         {std::tuple{49999, 10.84, 11.23}, {4000, 7.67, 8.22}, {500, 3.55, 5.33}}) {
      std::vector<T> x(static_cast<std::size_t>(rest) + 1);
      std::vector<T> y(x.size());
      for (int step = 0; step < 40; ++step) {
        std::fill(x.begin(), x.end(),
                  static_cast<T>(-least_gap - step * (most_gap - least_gap) / 39));
        x[0] = T(0.013);
        const real below = real{x[0]} - x[1];
        const real others = rest * std::exp(-below);
        const real h = std::log1p(others) + below * others / (1 + others);
        const real fit = (((-0.037L * h + 0.481L) * h - 2.3L) * h + 4.917L) * h - 1.791L;
        const real peak = 1 / (1 + rest * std::exp(-below * std::max(fit, 1.0L)));
        sn::adaptive_temperature_softmax(x, y);
        CAPTURE(x.size(), step, h);
        CHECK_CLOSE(std::vector<T>{y[0]}, {peak}, 16 - 16 * std::log(peak));
      }
    }
  });
}

TEMPLATE_TEST_CASE("sinkhorn takes +inf as a score that grows", "", float, double) {
  using T = TestType;
  const auto sinkhorn = [](std::vector<T> x, int half_steps) {
    std::vector<T> work(6);
    const auto rows = sn::rows(x.data(), 3, 3);
    sn::sinkhorn(rows, rows, work, half_steps);
    return x;
  };
  const T m = infinite;
  CHECK_CLOSE(sinkhorn({m, 1, m, 0, 0, 0, 5, m, 5}, 1),
              {0.5, 0, 0.5, 1 / 3.0, 1 / 3.0, 1 / 3.0, 0, 1, 0}, 0, 1e-6);
  // In the first, no row gives the last column any weight until the columns are normalized.
  for (const std::vector<T>& x :
       {std::vector<T>{m, 1, 2, m, m, 0, 3, m, -1}, std::vector<T>{m, 1, 2, 0, 1, -m, 3, m, m}}) {
    std::vector<double> large(x.begin(), x.end());
    for (double& z : large) z = std::min(z, 100.0);
    for (const int half_steps : {1, 2, 3, 8}) {
      std::vector<double> want(9);
      std::vector<double> work(6);
      sn::sinkhorn(sn::rows(large.data(), 3, 3), sn::rows(want.data(), 3, 3), work, half_steps);
      CHECK_CLOSE(sinkhorn(x, half_steps), reals(want.begin(), want.end()), 0, 1e-5);
    }
  }
}

TEMPLATE_TEST_CASE("sinkhorn takes rows and columns that are all a finite mask", "", float,
                   double) {
  using T = TestType;
  using values = std::vector<T>;
  const auto sinkhorn = [](values x, int half_steps) {
    values work(6);
    const auto rows = sn::rows(x.data(), 3, 3);
    sn::sinkhorn(rows, rows, work, half_steps);
    return x;
  };
  const T none = -infinite;
  for (const T m : {T(-1e4), T(-1e9), T(-1e30), std::numeric_limits<T>::lowest() / 2}) {
    // A row's constant changes nothing. A column's only leaves it out of the first step, as a mask
    // that is just deep enough does.
    const T deep = -40;
    const std::pair<values, values> cases[] = {
        {{1, 2, 0, m, m, m, 3, 0, 1}, {1, 2, 0, 0, 0, 0, 3, 0, 1}},
        {{1, 2, 0, m, m, m, 2 * m, 2 * m, none}, {1, 2, 0, 0, 0, 0, 0, 0, none}},
        {{1, 2, m, 0, 1, m, 3, 0, m}, {1, 2, deep, 0, 1, deep, 3, 0, deep}},
        {{1, 2, m, 0, 3, m, m, m, 2 * m}, {1, 2, deep, 0, 3, deep, 0, 0, deep}},
        {{1, 2, m, 0, 3, m, m, m, m}, {1, 2, deep, 0, 3, deep, 0, 0, 0}},
        {{-none, 2, m, 0, 1, m, 3, 0, m}, {-none, 2, deep, 0, 1, deep, 3, 0, deep}},
        {{-none, 2, 0, m, m, m, 3, 0, 1}, {-none, 2, 0, 0, 0, 0, 3, 0, 1}}};
    for (const auto& [masked, same] : cases) {
      for (const int half_steps : {1, 2, 3, 8}) {
        CAPTURE(masked, half_steps);
        const values want = sinkhorn(same, half_steps);
        CHECK_CLOSE(sinkhorn(masked, half_steps), reals(want.begin(), want.end()), 0,
                    sizeof(T) == 4 ? 2e-5 : 1e-13);
      }
    }
  }
}
