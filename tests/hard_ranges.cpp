// Inputs on which a step leaves the range though the result is in it, or a bound nearly fails.
#include <bitset>
#include <tuple>

#include "specs/oracles.hpp"
#include "support/checks.hpp"

using namespace test;

namespace {

template <class T>
constexpr T most = std::numeric_limits<T>::max();
template <class T>
constexpr T least = std::numeric_limits<T>::min();
template <class T>
constexpr T speck = std::numeric_limits<T>::denorm_min();

// Calls check(T{}) for float, and for double if a long double can hold the steps between.
template <class Check>
void for_each_type(const Check& check) {
  check(float{});
  if (judges_double) check(double{});
}

// Calls run(x, y) on one channel in each layout. A second, equal channel makes them differ.
template <class T, class Run>
void check_channel(const std::vector<T>& x, const Run& run, const reals& want, real ulps) {
  const std::size_t n = x.size();
  for (const bool last : {false, true}) {
    std::vector<T> all(2 * n);
    for (std::size_t i = 0; i < 2 * n; ++i) all[i] = x[last ? i / 2 : i % n];
    const auto view =
        last ? sn::channels_last(all.data(), 1, 2, n) : sn::channels_first(all.data(), 1, 2, n);
    run(view, view);
    std::vector<T> y(n);
    for (std::size_t i = 0; i < n; ++i) y[i] = all[last ? 2 * i + 1 : n + i];
    CHECK_CLOSE(y, want, ulps);
  }
}

template <class T>
void check_batch_norm(const std::vector<T>& x, T mean, T variance, double eps, T weight = 1) {
  const real factor = weight / std::sqrt(real{variance} + eps);
  check_channel(
      x,
      [&](auto in, auto out) {
        sn::batch_norm(in, out, sn::row(&mean, 1), sn::row(&variance, 1), eps,
                       {sn::row(&weight, 1)});
      },
      each({x.begin(), x.end()}, [=](real v) { return (v - mean) * factor; }), 4);
}

template <class T>
void check_evonorm_s0(const std::vector<T>& x, T v, double eps, T weight = 1) {
  const reals wide(x.begin(), x.end());
  const real factor = weight / std::sqrt(spread(wide).variance + eps);
  const auto exact = [=](real value) {
    return value * factor / (1 + std::exp(-format_of<T>.times(v, value)));
  };
  check_channel(
      x,
      [&](auto in, auto out) {
        sn::evonorm_s0(in, out, 2, sn::row(&v, 1), eps, {sn::row(&weight, 1)});
      },
      each(wide, exact), 12);
}

sn::sampling_options at_temperature(double temperature) {
  sn::sampling_options o;
  o.temperature = temperature;
  return o;
}

}  // namespace

TEST_CASE("batch_norm where the difference, the factor or the root leaves the range") {
  check_batch_norm<float>({3e38F, -1e38F}, -1e38F, 1e38F, 0);  // 4e19
  for_each_type([](auto zero) {
    using T = decltype(zero);
    check_batch_norm<T>({most<T>, -most<T>, 0}, -most<T>, 16, 0);
    check_batch_norm<T>({least<T> * 77, speck<T>, 0}, 0, least<T>, 0, most<T>);
    check_batch_norm<T>({most<T>, most<T> / 3}, 1, most<T>, 0, 1 / std::sqrt(most<T>) / T(1e7));
    check_batch_norm<T>({most<T> / 2, most<T> / 2}, most<T> / 2, least<T>, 0, most<T>);
    check_batch_norm<T>({5, -7}, 1, most<T>, most<T>);
  });
}

TEST_CASE("evonorm_s0 where the sigmoid or the weight brings a value back") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    const T big = most<T> / 4;
    check_evonorm_s0<T>({-big, -big}, 1, 1e-5);  // 0, not inf x 0
    check_evonorm_s0<T>({-big, -big}, 50 / big, 1e-20);
    check_evonorm_s0<T>({least<T>, -3 * least<T>}, 1, 0, std::sqrt(most<T>));
    const T speck = std::numeric_limits<T>::denorm_min();
    check_evonorm_s0<T>({4 * speck, -12 * speck}, 1, 0, big / 4);
    check_evonorm_s0<T>({big, -big / 3}, 1 / big * 8, 0, std::sqrt(least<T>));
    check_evonorm_s0<T>({big, big}, 1, 1e-20, T(1e-20));
  });
}

TEST_CASE("min-p drops a score that is out of reach by less than its own last place") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    const T top = 2 / std::numeric_limits<T>::epsilon();
    std::vector<T> y(2);
    sn::sampling_options o;
    o.min_p = 0.5;  // the second has 1 / e of the first's weight
    sn::sampling_probs(std::vector<T>{top, top - 1}, y, o);
    CHECK(y == std::vector<T>{1, 0});
  });
}

TEST_CASE("min-p at a subnormal temperature") {
  const double speck = std::numeric_limits<double>::denorm_min();
  const std::vector<double> x{0, -speck, -2 * speck};
  std::vector<double> y(3);
  sn::sampling_options o = at_temperature(speck);
  o.min_p = 0.5;  // the second has 1 / e of the first's weight
  sn::sampling_probs(x, y, o);
  CHECK(y == std::vector<double>{1, 0, 0});
  o.min_p = 0.15;  // and the third 0.135
  sn::sampling_probs(x, y, o);
  CHECK_CLOSE(y, {1 / (1 + std::exp(-1.0L)), 1 / (1 + std::exp(1.0L)), 0});
}

TEST_CASE("top-n-sigma keeps a score on its edge, where the distance to it overflows") {
  std::vector<double> y(2);
  sn::sampling_options o = at_temperature(0x1p1023);
  o.top_n_sigma = 2;
  sn::sampling_probs(std::vector<double>{0x1p1023, -0x1p1023}, y, o);
  CHECK_CLOSE(y, {1 / (1 + std::exp(-2.0L)), 1 / (1 + std::exp(2.0L))});
}

TEST_CASE("top-n-sigma where the deviation is subnormal") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    const T speck = std::numeric_limits<T>::denorm_min();
    std::vector<T> y(2);
    sn::sampling_options o;
    o.top_n_sigma = 1.9;  // the second is 2 deviations below
    sn::sampling_probs(std::vector<T>{speck, -2 * speck}, y, o);
    CHECK(y == std::vector<T>{1, 0});
  });
}

TEST_CASE("evonorm_b0 where v x overflows") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    const T variance[] = {4};
    const T v[] = {3};
    const auto run = [&](auto in, auto out) { sn::evonorm_b0(in, out, variance, v, 0); };
    check_channel<T>({most<T>, -most<T>}, run, {0.25, -most<T> / 2}, 12);
    check_channel<T>({most<T>, most<T>}, run, {1 / 3.0L, 1 / 3.0L}, 12);
  });
}

TEST_CASE("a variance and eps whose sum overflows") {
  if (!judges_double) return;
  const double x = 0x1p511;
  const real y = x / std::sqrt(real{x} * x + DBL_MAX);
  std::vector<double> got(2);
  sn::layer_norm(std::vector<double>{x, -x}, got, DBL_MAX);
  CHECK_CLOSE(got, {y, -y});
  sn::rms_norm(std::vector<double>{x, -x}, got, DBL_MAX);
  CHECK_CLOSE(got, {y, -y});
  check_channel<double>(
      {x, -x}, [](auto in, auto out) { sn::instance_norm(in, out, DBL_MAX); }, {y, -y}, 8);
}

TEST_CASE("a floor under the divisor whose inverse overflows") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    std::vector<T> y(2);
    sn::l2_normalize(std::vector<T>{3 * speck<T>, -4 * speck<T>}, y, 50 * speck<T>);
    CHECK_CLOSE(y, {0.06L, -0.08L});
  });
  floats y(2);
  sn::weight_standardization(floats{0x1p-149F, 0x1p-148F}, y, 0x1p-290);
  CHECK_CLOSE(y, {-1 / 32.0, 1 / 32.0});
}

TEST_CASE("l1_layer_norm with an extreme constant") {
  floats y(2);
  sn::l1_layer_norm(floats{1e-12F, -1e-12F}, y, 1e-30, 0);
  CHECK_CLOSE(y, {1e30L, -1e30L});
  sn::l1_layer_norm(floats{1e15F, -1e15F}, y, 1e30, 0);
  CHECK_CLOSE(y, {1e-30L, -1e-30L});
}

TEST_CASE("partial_rms_norm with a root of 0") {
  floats literal{0, 1, 2e12F};
  sn::partial_rms_norm(literal, literal, 1, 0);
  CHECK_CLOSE(literal, {0, 0, 0});
  for_each_type([](auto zero) {
    using T = decltype(zero);
    std::vector<T> x{0, 0, most<T>, -infinite, not_a_number, speck<T>};
    sn::partial_rms_norm(x, x, 2, 0);
    CHECK_CLOSE(x, {0, 0, 0, 0, test::nan, 0});
  });
}

TEST_CASE("crms_norm of a long row whose sum nearly cancels") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    // Whichever lanes are added first, the sums of each half round the same way.
    std::vector<T> x(1U << 17U);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const T odd = std::bitset<6>(i).count() % 2 == 0 ? std::numeric_limits<T>::epsilon() : 0;
      x[i] = i < x.size() / 2 ? 1 + odd : T(-0.994140625);
    }
    const reals wide(x.begin(), x.end());
    const real squares = sum(each(wide, [](real v) { return v * v; })) + sum(wide) * sum(wide);
    sn::crms_norm(x, x, 0);
    CHECK_CLOSE(std::vector<T>{x[1]}, {wide[1] / std::sqrt(squares / (0x1p17L + 1))}, 16);
  });
}

TEST_CASE("deep_norm where only the weighted residual overflows") {
  floats y(2);
  sn::deep_norm(floats{-3e38F, 0}, floats{3e38F, 0}, y, 1.75, 0);
  CHECK_CLOSE(y, {1, -1});
}

TEST_CASE("ngpt_update with a step that overflows") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    std::vector<T> y(2);
    sn::ngpt_update(std::vector<T>{4, 3}, std::vector<T>{-4, 3}, y, std::vector<T>{most<T>, 0});
    CHECK_CLOSE(std::vector<T>{y[0]}, {-1});
  });
}

TEST_CASE("ngpt_update with a step that cancels, or goes far") {
  for_each_type([](auto zero) {
    using T = decltype(zero);
    using values = std::vector<T>;
    values y(3);
    // Half way, the first two are left at under 2^-36 of the last.
    sn::ngpt_update(values{3, 4, T(0x1p-36)}, values{-21, -28, T(0x1p-36)}, y, values{0.5});
    CHECK_CLOSE(values{y[2]}, {1}, 1);
    for (const T opposite : {T{-3}, T{-5}, T{-7}}) {
      sn::ngpt_update(values{1, 2, 3}, values{opposite, 2 * opposite, 3 * opposite}, y,
                      values{0.5});
      CHECK_CLOSE(y, {0, 0, 0});
    }
    sn::ngpt_update(values{3, 4, 0}, values{21, 28, 0}, y, values{most<T>});
    CHECK_CLOSE(y, {0.6L, 0.8L, 0}, 1);
    // Both have the norm 65, so 65 times the step is (25, 60, 0) + 1000 (8, -4, 0).
    sn::ngpt_update(values{25, 60, 0}, values{33, 56, 0}, y, values{1000});
    const real norm = std::hypot(8025.0L, 3940.0L);
    CHECK_CLOSE(y, {8025 / norm, -3940 / norm, 0}, 1);
  });
}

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
