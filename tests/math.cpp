// The bounds of the functions in math/, on the backend under test.
#include <functional>

#include "specs/oracles.hpp"
#include "support/checks.hpp"
#include "support/math.hpp"

using namespace test;

namespace {

struct bound {
  function which;
  const char* name;
  real (*exact)(real);
  double (*quick)(double);  // wide enough for a float, and quick enough for all of them
  real low;
  real high;
  real ulps;
};

#define BOTH(formula) \
  [](real x) -> real { return formula; }, [](double x) -> double { return formula; }

constexpr real everything = std::numeric_limits<real>::infinity();
std::vector<bound> bounds() {
  return {
      {function::exp, "exp", BOTH(std::exp(x)), -everything, everything, 1.3L},
      {function::expm1, "expm1", BOTH(std::expm1(x)), -80, 80, 2},
      {function::log, "log", BOTH(std::log(x)), -everything, everything, 1.5L},
      {function::log1p, "log1p", BOTH(std::log1p(x)), -1 + 0x1p-24L, FLT_MAX, 2},
      {function::tanh, "tanh", BOTH(std::tanh(x)), -everything, everything, 3},
      {function::logistic, "logistic", BOTH(1 / (1 + std::exp(-x))), -everything, everything, 3},
      {function::erf, "erf", BOTH(std::erf(x)), -everything, everything, 3},
      {function::softplus, "softplus",
       BOTH(x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x))), -everything,
       everything, 4}};
}

// Calls work() with the number of the backend under test, as a type.
template <class Work>
void on_backend(const Work& work) {
#ifndef __aarch64__
  const std::string backend = sn::backend();
  if (backend == "avx512") return work(std::integral_constant<int, 2>());
  if (backend == "avx2") return work(std::integral_constant<int, 1>());
#endif
  work(std::integral_constant<int, 0>());
}

template <class T>
std::vector<T> evaluate(function which, std::vector<T> x) {
  const std::size_t count = x.size();
  x.resize((count + 15) / 16 * 16);
  on_backend(
      [&](auto backend) { evaluate_on<decltype(backend)::value>(which, x.data(), x.size()); });
  x.resize(count);
  return x;
}

// Each lane has a top of its own. The constant is a power of two, over e^top if the top is large.
template <class T>
void check_shifted_exp() {
  constexpr format type = format_of<T>;
  const real exact_from = sizeof(T) == 4 ? 256 : 2048;
  const real reach = sizeof(T) == 4 ? 115 : 740;  // a little past the last result that is not 0
  const reals sizes{0,          1e-30L,         0.4L, 17,   88.8L, exact_from - 0.01L,
                    exact_from, 2 * exact_from, 1e4L, 3e6L, 5e9L,  type.largest()};
  std::vector<T> tops;
  std::vector<T> z;
  for (int i = 0; i < 48000; ++i) {
    const real size = sizes[static_cast<std::size_t>(i % 12)] * (i < 2400 ? 1 : std::sin(i / 3.0L));
    tops.push_back(static_cast<T>(i % 5 < 2 ? -size : size));
    const real rise = i % 97 == 0   ? -inf
                      : i % 89 == 0 ? -1e30L
                      : i % 7 == 0  ? 39 * std::abs(std::sin(i * 1.0L))
                                    : -reach * std::abs(std::cos(i * 1.0L));
    z.push_back(static_cast<T>(tops.back() + rise));
    if (z.back() - tops.back() > 40) z.back() = tops.back();
  }
  z.back() = std::numeric_limits<T>::quiet_NaN();
  std::vector<T> y = z;
  std::vector<T> at_top = tops;
  on_backend([&](auto backend) {
    shifted_exp_on<decltype(backend)::value>(tops.data(), y.data(), y.size());
    shifted_exp_on<decltype(backend)::value>(tops.data(), at_top.data(), y.size());
  });
  reals want;
  int faults = 0;
  for (std::size_t i = 0; i < y.size(); ++i) {
    const real origin = std::abs(tops[i]) < exact_from ? 0 : tops[i];
    const real power = std::round(std::log2(at_top[i] / std::exp(tops[i] - origin)));
    const real exact = std::ldexp(std::exp(z[i] - origin), static_cast<int>(power));
    want.push_back(y[i] == 0 && exact < 1.5L * type.least_normal() ? 0 : exact);
    faults += !(at_top[i] > 0x1p32 && at_top[i] < 0x1p34) ||
              std::fpclassify(y[i]) == FP_SUBNORMAL || (y[i] == 0 && std::signbit(y[i]));
  }
  CHECK(faults == 0);
  CHECK_CLOSE(y, want, 1.3L);
}

// Keeps the largest error so far, in ULP, and where it was.
template <class T>
void measure(const bound& b, std::vector<T> x, std::pair<double, T>& worst) {
  x.erase(std::remove_if(x.begin(), x.end(), [&](T v) { return v < b.low || v > b.high; }),
          x.end());
  using wide = std::conditional_t<sizeof(T) == 4, double, real>;
  const std::vector<T> y = evaluate(b.which, x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto want = static_cast<wide>(sizeof(T) == 4 ? b.quick(x[i]) : b.exact(x[i]));
    const bool flushed = y[i] == 0 && std::abs(want) < std::numeric_limits<T>::min();
    if (flushed || (std::isnan(want) && std::isnan(y[i])) ||
        (std::isinf(y[i]) && y[i] == static_cast<T>(want)))
      continue;
    const int exponent = std::max(want == 0 ? INT16_MIN : std::ilogb(want),
                                  std::numeric_limits<T>::min_exponent - 1);
    const auto error = static_cast<double>(std::ldexp(
        std::abs(y[i] - want), std::numeric_limits<T>::digits - 1 - std::min(exponent, 9999)));
    if (!(error <= worst.first)) worst = {std::isnan(error) ? HUGE_VAL : error, x[i]};
  }
}

void sweep_floats(std::uint64_t step, bool print) {
  for (const bound& b : bounds()) {
    std::pair<double, float> worst{};
    floats x{0.0F, infinite, -infinite, FLT_MAX, -FLT_MAX};
    for (std::uint64_t bits = 0; bits < std::uint64_t{1} << 32U; x.clear()) {
      for (; x.size() < 4096 && bits < std::uint64_t{1} << 32U; bits += step) {
        x.push_back(sn::detail::bit_cast<float>(static_cast<std::uint32_t>(bits)));
      }
      measure(b, x, worst);
    }
    INFO(b.name << " at " << worst.second);
    CHECK(worst.first <= b.ulps);
    if (print)
      std::printf("%-8s %.3f ULP at %a\n", b.name, worst.first, static_cast<double>(worst.second));
  }
}

}  // namespace

TEST_CASE("math functions on a sample of floats") { sweep_floats(20011, false); }

TEST_CASE("math functions on every float", "[.sweep]") { sweep_floats(1, true); }

TEST_CASE("math functions on a sample of doubles", "[not-on-bochs]") {
  if (!judges_double) return;
  std::vector<double> x{0,      HUGE_VAL,     -HUGE_VAL, DBL_MAX, DBL_MIN,
                        5e-324, std::nan(""), 709.78,    -708.39};
  for (int i = 1; i < 20000; ++i) {
    const double unit = std::sin(i);
    x.insert(x.end(), {unit, 7 * unit, 750 * unit, std::ldexp(unit, i % 2000 - 1000)});
  }
  for (const bound& b : bounds()) {
    std::pair<double, double> worst{};
    measure(b, x, worst);
    INFO(b.name << " at " << worst.second);
    CHECK(worst.first <= b.ulps);
  }
}

TEST_CASE("shifted_exp of floats") { check_shifted_exp<float>(); }

TEST_CASE("shifted_exp of doubles", "[not-on-bochs]") {
  if (judges_double) check_shifted_exp<double>();
}

// Rounding to float hides another order of the wide sums in all but about one row in 2^29.
TEST_CASE("Gumbel noise is finite, and resolves both tails, when the bits are all 0 or all 1") {
  const floats words{0, 1, -1, -2, 0x1p31F, -0x1p31F};
  CHECK_CLOSE(evaluate(function::gumbel, words),
              {gumbel_of(0), gumbel_of(1), gumbel_of(~0U), gumbel_of(~1U), gumbel_of(0x7FFFFFFF),
               gumbel_of(0x80000000)},
              4);
}
