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

template <class T>
std::vector<T> evaluate(function which, std::vector<T> x) {
  const std::size_t count = x.size();
  x.resize((count + 15) / 16 * 16);
  const std::string backend = sn::backend();
#ifdef __aarch64__
  evaluate_on<0>(which, x.data(), x.size());
#else
  (backend == "avx512" ? evaluate_on<2, T>
   : backend == "avx2" ? evaluate_on<1, T>
                       : evaluate_on<0, T>)(which, x.data(), x.size());
#endif
  x.resize(count);
  return x;
}

// Keeps the largest error so far, in ULP, and where it was.
template <class T>
void measure(const bound& b, const std::vector<T>& x, std::pair<double, T>& worst) {
  using wide = std::conditional_t<sizeof(T) == 4, double, real>;
  const std::vector<T> y = evaluate(b.which, x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (x[i] < b.low || x[i] > b.high) continue;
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

TEST_CASE("Gumbel noise is finite, and resolves both tails, when the bits are all 0 or all 1") {
  const floats words{0, 1, -1, -2, 0x1p31F, -0x1p31F};
  CHECK_CLOSE(evaluate(function::gumbel, words),
              {gumbel_of(0), gumbel_of(1), gumbel_of(~0U), gumbel_of(~1U), gumbel_of(0x7FFFFFFF),
               gumbel_of(0x80000000)},
              4);
}
