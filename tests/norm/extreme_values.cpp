// Norms where a step leaves the range though the result is in it, or a bound nearly fails.
#include <bitset>
#include "../support/extremes.hpp"
#include "../support/suite.hpp"

#include "../specs/oracles.hpp"
#include "../support/checks.hpp"

using namespace test;

namespace {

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

// Bends an input, a few ULP at a time, to make the roundings of layer_norm add up. Random ones
// reach a third of its bound. The input is 16 registers less one value, of which each half holds
// one of 32 values: the lanes of a half then round alike, and their sums grow if the values have
// one sign.
template <class T>
class climb {
 public:
  explicit climb(std::size_t lanes) : half_(lanes / 2), x_(16 * lanes - 1), y_(x_.size()) {}

  void set(std::size_t cell, T value) {
    std::fill(x_.data() + cell * half_, x_.data() + std::min((cell + 1) * half_, x_.size()), value);
  }
  T get(std::size_t cell) const { return x_[std::min(cell * half_, x_.size() - 1)]; }

  // In units of epsilon x max(1, |result|).
  struct misses {
    double largest;
    double drift;  // the mean of the signed errors of the negative results
  };

  misses errors() {
    using wide = std::conditional_t<sizeof(T) == 4, double, real>;
    sn::layer_norm(x_, y_, 0);
    const auto n = static_cast<wide>(x_.size());
    wide mean = 0;
    wide squares = 0;
    for (const T value : x_) mean += value;
    mean /= n;
    for (const T value : x_) squares += (value - mean) * (value - mean);
    const wide factor = 1 / std::sqrt(squares / n);
    wide largest = 0;
    wide drift = 0;
    for (std::size_t i = 0; i < x_.size(); i += half_) {
      const wide exact = (x_[i] - mean) * factor;
      const wide error =
          (y_[i] - exact) / std::max<wide>(1, std::abs(exact)) / std::numeric_limits<T>::epsilon();
      largest = std::isnan(error) ? HUGE_VAL : std::max(largest, std::abs(error));
      drift += exact < 0 ? error / 16 : 0;
    }
    return {static_cast<double>(largest), static_cast<double>(drift)};
  }

  // From values within 1% of 1 and -1. The drift is the smoother slope, so it is climbed first.
  double highest(chooser& choose, int steps) {
    const auto more_positive = static_cast<std::size_t>(choose.below(14));
    for (std::size_t cell = 0; cell < 32; ++cell) {
      const T size = 1 + static_cast<T>(choose.below(100000)) / T(1e7);
      set(cell, cell % 2 == 0 || cell < more_positive ? size : -size);
    }
    const double direction = choose.one_in(2) ? 1 : -1;
    double top = 0;
    double height = -HUGE_VAL;
    for (int step = 0; step < steps; ++step) {
      if (step == steps * 3 / 4) height = 0;
      const auto first = static_cast<std::size_t>(choose.below(32));
      const auto second = (first + 1 + static_cast<std::size_t>(choose.below(31))) % 32;
      const T a = get(first);
      const T b = get(second);
      const auto ulps = (choose.below(9) - 4) * (choose.one_in(4) ? choose.below(512) : 1);
      const T move = static_cast<T>(ulps) * std::numeric_limits<T>::epsilon();
      set(first, a + move);
      if (!choose.one_in(4)) set(second, a * b > 0 ? b - move : b + move);
      const auto [largest, drift] = errors();
      top = std::max(top, largest);
      const double next = step < steps * 3 / 4 ? direction * drift : largest;
      if (next >= height - 0.01 * std::abs(choose.normal())) {
        height = next;
      } else {
        set(first, a);
        set(second, b);
      }
    }
    return top;
  }

 private:
  std::size_t half_;
  std::vector<T> x_;
  std::vector<T> y_;
};

template <class T>
void check_climbs() {
  const std::string backend = sn::backend();
  climb<T> row((backend == "avx512" ? 64 : backend == "avx2" ? 32 : 16) / sizeof(T));
  chooser choose(1);
  for (int64_t start = 0; start < 30; start += stride()) CHECK(row.highest(choose, 16000) <= 4);
}

template <class T>
void check_climbed(const std::vector<T>& cells) {
  for (const std::size_t lanes : {2U, 4U, 8U, 16U}) {
    climb<T> row(lanes);
    for (std::size_t cell = 0; cell < cells.size(); ++cell) row.set(cell, cells[cell]);
    CHECK(row.errors().largest <= 4);
  }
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

TEMPLATE_TEST_CASE("x silu(gate) may overflow or underflow before its norm", "", float, double) {
  using T = TestType;
  const T h = huge<T>;
  // silu(g) is g for the large gates, and g / 2 for the small ones.
  std::vector<T> x{3 * h, -4 * h, 3, -4, 3 / h, -4 / h};
  const std::vector<T> gate{h, h, 64, 64, 1 / h, 1 / h};
  std::vector<T> inv_std(3);
  sn::norm_options o;
  o.inv_std = inv_std;
  const auto rows = sn::rows(x.data(), 3, 2);
  sn::gated_rms_norm(rows, sn::rows(gate.data(), 3, 2), rows, sn::gating::before_norm, 0, o);
  const real unit = 1 / std::sqrt(12.5L);
  CHECK_CLOSE(x, {3 * unit, -4 * unit, 3 * unit, -4 * unit, 3 * unit, -4 * unit});
  CHECK_CLOSE(inv_std, {0, unit / 64, inf});
}

TEMPLATE_TEST_CASE("deep_norm's sum may overflow", "", float, double) {
  using T = TestType;
  const T most = std::numeric_limits<T>::max();
  const std::vector<T> x{most, 0, most, most};
  std::vector<T> y(4);
  std::vector<T> mean(2);
  sn::norm_options o;
  o.mean = mean;
  const auto rows = sn::rows(x.data(), 2, 2);
  sn::deep_norm(rows, rows, sn::rows(y.data(), 2, 2), 1, 1e-5, o);
  CHECK_CLOSE(y, {1, -1, 0, 0});
  CHECK_CLOSE(mean, {most, inf});
}

TEST_CASE("layer_norm keeps its bound under climbing", "[large]") {
  check_climbs<float>();
  if (judges_double) check_climbs<double>();
}

// With sixteen registers added before any is widened, these reach 4.12 and 4.46 epsilon on SSE2.
TEST_CASE("layer_norm keeps its bound on inputs that were climbed to") {
  check_climbed<float>({0x1.01376cp+0F, -0x1.016824p+0F, 0x1.01ccaap+0F, -0x1.01e92ep+0F,
                        0x1.02609ep+0F, -0x1.007e12p+0F, 0x1.002586p+0F, -0x1.00b2e2p+0F,
                        0x1.00861ep+0F, -0x1.0117dep+0F, 0x1.0000e8p+0F, -0x1.0091ecp+0F,
                        0x1.00acbp+0F,  -0x1.015b36p+0F, 0x1.015c3ep+0F, -0x1.020decp+0F,
                        0x1.013566p+0F, -0x1.0270ap+0F,  0x1.014308p+0F, -0x1.01b082p+0F,
                        0x1.01df0ep+0F, -0x1.00d0bep+0F, 0x1.017cd8p+0F, -0x1.028becp+0F,
                        0x1.007e2cp+0F, -0x1.00b9a8p+0F, 0x1.00e888p+0F, -0x1.014c94p+0F,
                        0x1.01bd18p+0F, -0x1.017238p+0F, 0x1.02313p+0F,  -0x1.01781p+0F});
  if (!judges_double) return;
  check_climbed<double>(
      {0x1.010270f387fc4p+0, -0x1.013070e113d71p+0, 0x1.0132ee69d4d57p+0, -0x1.01e1b5921d3f1p+0,
       0x1.01d0a67621a0bp+0, -0x1.009c52b17db64p+0, 0x1.013f81f60f767p+0, -0x1.01c1a9831bed5p+0,
       0x1.00ac570b7ecddp+0, -0x1.01df0761f3fefp+0, 0x1.01815d62b2743p+0, -0x1.005ec22d36956p+0,
       0x1.00544424f2b31p+0, -0x1.00301dd4fd743p+0, 0x1.00afdbfb3e4dap+0, -0x1.015563dfa3506p+0,
       0x1.01bebb9211c79p+0, -0x1.01f3478ad92f7p+0, 0x1.0193fa1d67d26p+0, -0x1.002e4b6ce564ep+0,
       0x1.006e5cd4ecd98p+0, -0x1.0210bce6a5ab4p+0, 0x1.00e37809fd183p+0, -0x1.0194ef0fedc3dp+0,
       0x1.016ed9d26e73cp+0, -0x1.00d7873af244bp+0, 0x1.027cc7d1bb5bcp+0, -0x1.01704c99360cbp+0,
       0x1.013741b5acf65p+0, -0x1.0120b9b3eb1e4p+0, 0x1.006bbdbe3bf7p+0,  0x1.006bbdbe3bf7p+0});
}
