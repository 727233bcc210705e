// Masks, infinities, NaN, ties and long sums: scores on which other libraries were reported wrong.
#include <functional>

#include "../support/checks.hpp"
#include "../support/modes.hpp"

using namespace test;

namespace {

using kernel = std::function<void(const floats&, floats&, const sn::score_options&)>;
#define KERNEL(name) \
  [](const floats& x, floats& y, const sn::score_options& o) { sn::name(x, y, o); }

std::vector<kernel> softmaxes() {
  return {KERNEL(softmax),
          KERNEL(softmax_three_pass),
          KERNEL(softmax_three_pass_recompute),
          KERNEL(softmax_two_pass),
          KERNEL(softmax_online),
          [](const floats& x, floats& y, const sn::score_options& o) {
            sn::softmax_unified_max(x, y, 0, o);
          }};
}

// Checks a case alone, then among excluded positions at each lane of a block and of a long row.
void check_everywhere(const std::vector<kernel>& kernels, const floats& x, const reals& want,
                      const sn::score_options& o = {}, real excluded = 0) {
  std::string fault;
  for (const kernel& run : kernels) {
    for (const std::size_t padding : {0U, 100U, 20000U}) {
      for (std::size_t lane = 0; lane <= std::min<std::size_t>(padding, 16) && fault.empty();
           lane += padding > 100 ? 7 : 1) {
        const auto at = static_cast<int64_t>(padding / 3 + lane);
        floats padded(padding, -infinite);
        reals padded_want(padding, excluded);
        padded.insert(padded.begin() + at, x.begin(), x.end());
        padded_want.insert(padded_want.begin() + at, want.begin(), want.end());
        floats y(padded.size());
        run(padded, y, o);
        fault = difference(y, padded_want);
      }
    }
  }
  CHECK(fault == std::string());
}

sn::score_options scaled(double scale) {
  sn::score_options o;
  o.scale = scale;
  return o;
}

constexpr real low = 0.2689414213699951L;
constexpr real high = 0.7310585786300049L;

}  // namespace

TEST_CASE("a masked row among others") {
  floats x(57, 0);
  std::fill_n(x.begin() + 19, 19, -infinite);
  floats y(57);
  floats logsumexp(3);
  sn::score_options o;
  o.logsumexp = logsumexp;
  sn::softmax(sn::rows(x.data(), 3, 19), sn::rows(y.data(), 3, 19), o);
  reals want(57, 1 / 19.0L);
  std::fill_n(want.begin() + 19, 19, 0);
  CHECK_CLOSE(y, want);
  CHECK_CLOSE(logsumexp, {std::log(19.0L), -inf, std::log(19.0L)});
}

TEST_CASE("an online sum that starts on -inf") {
  floats x(8192, -infinite);
  x.insert(x.end(), {0, 1});
  reals want(8192, 0);
  want.insert(want.end(), {low, high});
  check_everywhere(softmaxes(), x, want);
}

TEST_CASE("scores of +inf share the mass") {
  std::vector<kernel> kernels = softmaxes();
  kernels.insert(kernels.end(),
                 {KERNEL(sparsemax), KERNEL(stablemax), KERNEL(adaptive_temperature_softmax)});
  check_everywhere(kernels, {infinite, 7, infinite}, {0.5, 0, 0.5});
}

TEST_CASE("a NaN is not lost in a max or a clamp") {
  for (std::size_t place = 0; place < 37; ++place) {
    floats x(37, 0);
    x[place] = place % 2 == 0 ? not_a_number : -not_a_number;
    for (const kernel& run : softmaxes()) {
      floats y(37);
      run(x, y, {});
      CHECK_CLOSE(y, reals(37, test::nan));
    }
  }
  check_everywhere(softmaxes(), {-infinite, not_a_number, -infinite}, {0, test::nan, 0});
  floats out(1);
  sn::logsumexp(floats{-infinite, not_a_number, -infinite}, out);
  CHECK(std::isnan(out[0]));
}

TEST_CASE("a NaN is not lost to +inf in another block") {
  for (const bool nan_first : {false, true}) {
    floats x(nan_first ? 2048 : 1024, 0);
    x[nan_first ? 1500 : 0] = infinite;
    x[1] = -infinite;
    x[600] = not_a_number;
    reals want(x.size(), test::nan);
    want[1] = 0;
    floats logsumexp(1);
    sn::score_options o;
    o.logsumexp = logsumexp;
    for (const kernel& run : softmaxes()) {
      floats y(x.size());
      run(x, y, o);
      CHECK_CLOSE(y, want);
      CHECK_CLOSE(logsumexp, {test::nan});
    }
    floats probs(2);
    std::vector<int> order(2);
    sn::softmax_top_k(x, probs, order);
    CHECK(order == std::vector<int>{-1, -1});
  }
}

TEST_CASE("more ties than a float can count", "[large]") {
  constexpr std::size_t depth = std::size_t{1} << 25U;
  floats x(2 * depth, 1);
  for (std::size_t i = 6; i < x.size(); i += 8) x[i] = x[i + 1] = 0;
  const real want = std::log(0x1p23L * (3 * std::exp(1.0L) + 1));  // 18.1566685
  floats out(2);
  sn::logsumexp(x, sn::row(out.data(), 1));
  CHECK_CLOSE(floats{out[0]}, {want + std::log(2.0L)}, 4);
  const auto down = sn::along(x.data(), {depth, 2}, 0);
  sn::logsumexp(down, out);
  CHECK_CLOSE(out, {want, want}, 4);
  sn::log_softmax(down, down);
  CHECK_CLOSE(floats{x[0], x.back()}, {1 - want, -want});
}

TEST_CASE("a masked score raises no trap in sa_softmax", "[modes]") {
  for (const control mode : unusual) {
    floats x{1, 2, -infinite};
    std::atomic<bool> changed{false};
    watch_in(mode, changed)([&] { sn::sa_softmax(x, x); });
    CHECK_CLOSE(x, {low, 2 * high, 0}, 10);
    CHECK_FALSE(changed);
  }
}

TEST_CASE("the lowest float as a mask") {
  for (const double scale : {1.0, 4.0})
    check_everywhere(softmaxes(), floats(4, -FLT_MAX), reals(4, 0.25), scaled(scale));
  check_everywhere(softmaxes(), {0, -FLT_MAX, 1}, {low, 0, high});
}

TEST_CASE("a half mask does not overflow") {
  const sn::f16 x[] = {sn::f16(-32.0F), sn::f16(-31.0F)};
  const sn::f16 mask[] = {sn::f16(-65504.0F), sn::f16(-65504.0F)};
  floats y(2);
  sn::score_options o;
  o.bias = mask;
  sn::softmax(x, y, o);
  CHECK_CLOSE(y, {low, high});
}

TEST_CASE("scaling leaves no residue") {
  for (const double scale : {1.0, 1 / 0.7})
    check_everywhere(softmaxes(), {5e9F, 5e9F, 0}, {0.5, 0.5, 0}, scaled(scale));
}

TEST_CASE("a tiny temperature") {
  check_everywhere(softmaxes(), {300, 500, 400}, {0, 1, 0}, scaled(0x1p120));
  check_everywhere({KERNEL(log_softmax)}, {300, 500, 400, 100},
                   {-200 * 0x1p120L, 0, -100 * 0x1p120L, -inf}, scaled(0x1p120), -inf);
  floats probs(4);
  std::vector<int> order(4);
  sn::softmax_top_k(floats{100, 500, 300, 200}, probs, order, scaled(0x1p127));
  CHECK(order == std::vector<int>{1, 2, 3, 0});
}

TEST_CASE("log_softmax near 0") {
  check_everywhere({KERNEL(log_softmax)}, {0, -25}, {-1.388794386e-11L, -25}, {}, -inf);
}

TEST_CASE("a sum is not kept in 16 bits") {
  std::vector<sn::bf16> row(32768, sn::bf16(1.5F));
  sn::softmax(row, row);
  CHECK(std::all_of(row.begin(), row.end(),
                    [](sn::bf16 p) { return static_cast<float>(p) == 0x1p-15F; }));
}

TEST_CASE("long sums do not drift", "[large]") {
  // The second length is past the point at which softmax turns to the online algorithm.
  for (const std::size_t count : {1U << 20U, 17U << 20U}) {
    floats x(count + 1, -17);
    x[0] = 0;
    floats y(x.size());
    const real first =
        count == 1U << 20U ? 0.9583956671L : 1 / (1 + static_cast<real>(count) * std::exp(-17.0L));
    for (const kernel& run : softmaxes()) {
      run(x, y, {});
      CHECK_CLOSE(floats{y[0], y[1], y[count]},
                  {first, first * std::exp(-17.0L), first * std::exp(-17.0L)});
    }
  }
}

TEST_CASE("the edge of underflow") {
  floats x{0};
  for (int step = 0; step <= 18 * 16; ++step) x.push_back(-87 - static_cast<float>(step) / 16);
  floats y(x.size());
  for (const kernel& run : softmaxes()) {
    run(x, y, {});
    for (std::size_t i = 1; i < x.size(); ++i) {
      const real want = std::exp(static_cast<real>(x[i]));
      if (y[i] != 0 || want >= FLT_MIN) CHECK_CLOSE(floats{y[i]}, {want});
      CHECK(!std::signbit(y[i]));
    }
  }
}

TEST_CASE("sparsemax and entmax") {
  const std::vector<kernel> sparsemax{KERNEL(sparsemax)};
  check_everywhere(sparsemax, {0x1p25F, 0x1p25F, 0x1p25F - 4}, {0.5, 0.5, 0});
  check_everywhere(sparsemax, {0.5F, -infinite, 0.25F}, {0.625, 0, 0.375});
  check_everywhere(sparsemax, {0.75F, 0.5F, 0.25F, -1}, {7 / 12.0L, 1 / 3.0L, 1 / 12.0L, 0});
  check_everywhere(sparsemax, floats(1000, 2.5F), reals(1000, 0.001L));
  const auto entmax = [](double alpha) {
    return std::vector<kernel>{[=](const floats& x, floats& y, const sn::score_options& o) {
      sn::entmax(x, y, alpha, o);
    }};
  };
  check_everywhere(entmax(3), {4, 0, -1}, {1, 0, 0});
  check_everywhere(entmax(1.5), {1, 0}, {0.8307189139L, 0.1692810861L});
  check_everywhere(entmax(1 + 1e-12), {0, 1}, {low, high});
  check_everywhere(entmax(500), floats(10, 1), reals(10, 0.1L));
  // The second weight to the 9th power is 4e-18, far below the spacing of the threshold.
  const real first = std::pow(9 * static_cast<real>(0.1F), 1 / 9.0L);
  floats y(2);
  sn::entmax(floats{0, -0.1F}, y, 10);
  CHECK_CLOSE(y, {first, 1 - first}, 0, 1e-6L);
}

TEST_CASE("entmax is exactly 0 off its support, however its search ends", "[large]") {
  constexpr std::size_t cols = 20;
  floats x(100000 * cols);
  for (std::size_t i = 0; i < x.size(); ++i)
    x[i] = static_cast<float>(4 * std::sin(static_cast<double>(i * i % 1000003)));
  floats y(x.size());
  sn::entmax(sn::rows(x.data(), x.size() / cols, cols), sn::rows(y.data(), x.size() / cols, cols),
             1.25);
  int strays = 0;
  for (std::size_t first = 0; first < x.size(); first += cols) {
    const float top = *std::max_element(&x[first], &x[first] + cols);
    const double width = 4 * std::pow(*std::max_element(&y[first], &y[first] + cols), 0.25);
    for (std::size_t i = first; i < first + cols; ++i)
      strays += y[i] > 0 && top - x[i] > 1.001 * width;
  }
  CHECK(strays == 0);
}

TEST_CASE("a filter keeps a NaN in a row too long for the stack") {
  floats x(9000, 0);
  x[1819] = not_a_number;
  sn::sparse_softmax(x, x, 3, scaled(2));
  CHECK_CLOSE(x, reals(9000, test::nan));
}

TEST_CASE("a sink far above the scores leaves their small weights") {
  floats y(1);
  sn::score_options o;
  o.sink = 80;
  sn::ssmax_biased(floats{0}, y, 1, 1, o);
  CHECK_CLOSE(y, {std::exp(-80.0L)});
}

TEST_CASE("a sink of +inf shares its mass with +inf alone, and not with a score that overflowed") {
  const std::vector<double> x{1e308, 0};
  std::vector<double> y(2);
  sn::score_options o;
  o.sink = HUGE_VAL;
  for (const double scale : {1.0, 1e10}) {
    o.scale = scale;
    sn::ssmax(x, y, 10, o);
    CHECK(y == std::vector<double>{0, 0});
    sn::softmax(x, y, o);
    CHECK(y == std::vector<double>{0, 0});
    sn::ssmax(std::vector<double>{HUGE_VAL, 1e308}, y, 10, o);
    CHECK(y == std::vector<double>{0.5, 0});
  }
  std::vector<double> logsumexp(1);
  o.logsumexp = logsumexp;
  sn::ssmax(std::vector<double>{std::nan(""), 1}, y, 10, o);
  CHECK(std::isnan(logsumexp[0]));
}

TEST_CASE("a negative ssmax factor undoes a negative scale, at +inf too") {
  floats y(2);
  floats logsumexp(1);
  sn::score_options o = scaled(-1);
  o.logsumexp = logsumexp;
  sn::ssmax(floats{std::numeric_limits<float>::max(), infinite}, y, -1, o);
  CHECK(y == floats{0, 1});
  CHECK(logsumexp == floats{infinite});
}

TEST_CASE("sigmoid stays in its range") {
  check_everywhere({KERNEL(sigmoid)}, {-20, -80, infinite}, {2.061153618e-9L, 1.804851388e-35L, 1});
}
