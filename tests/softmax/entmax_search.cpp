// entmax on the rows where each stage of its search ends.
#include <numeric>

#include "../support/checks.hpp"

using namespace test;

namespace {

// The weights of scores, by bisection on the largest one.
template <class T>
reals entmax_of(const std::vector<T>& x, real alpha) {
  const real max = *std::max_element(x.begin(), x.end());
  reals y(x.size());
  real low = 0;
  real high = 1;
  for (int step = 0; step < 76; ++step) {
    const real top = (low + high) / 2;
    const real base = std::pow(top, alpha - 1);
    real total = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const real margin = std::max(base + (alpha - 1) * (x[i] - max), 0.0L);
      total += y[i] = i > 0 && x[i] == x[i - 1] ? y[i - 1] : std::pow(margin, 1 / (alpha - 1));
    }
    (total < 1 ? low : high) = top;
  }
  return y;
}

template <class T>
void check_entmax(const std::vector<T>& x, double alpha) {
  const real epsilon = std::numeric_limits<T>::epsilon();
  if (sizeof(T) == 8 && !judges_double) return;
  std::vector<T> y(x.size());
  sn::entmax(x, y, alpha);
  const reals want = entmax_of(x, alpha);
  CHECK_CLOSE(y, want, 0, 16 * epsilon * *std::max_element(want.begin(), want.end()));
  CHECK(std::abs(std::accumulate(y.begin(), y.end(), 0.0L) - 1) <= 16 * epsilon);
}

}  // namespace

TEMPLATE_TEST_CASE("entmax of flat rows", "[not-on-bochs]", float, double) {
  for (const double alpha : {1.0625, 1.25, 1.9375}) {
    for (const float spread : {0.0F, 0.001F, 0.02F, 0.5F}) {
      // The longer row does not fit the stack.
      for (const std::size_t run : {1U, 50U}) {
        CAPTURE(alpha, spread, run);
        std::vector<TestType> x;
        for (const float value : ramp(101, spread)) x.insert(x.end(), run, value);
        check_entmax(x, alpha);
      }
    }
  }
}

TEST_CASE("entmax of a few doubles that are nearly equal", "[not-on-bochs]") {
  for (std::size_t size = 24; size <= 32; ++size) {
    for (int hundredths = 180; hundredths < 200; ++hundredths) {
      CAPTURE(size, hundredths);
      std::vector<double> x(size);
      x[0] = 1e-12;
      check_entmax(x, hundredths / 100.0);
    }
  }
}

TEMPLATE_TEST_CASE("entmax with a plateau at the edge of its support", "[not-on-bochs]", float,
                   double) {
  for (const double alpha : {1.25, 1.75, 1.9375}) {
    for (const double depth : {0.9, 0.999, 0.999999, 1.000001}) {
      CAPTURE(alpha, depth);
      // Two equal scores alone have weights of a half, and this edge.
      const double edge = -std::pow(0.5, alpha - 1) / (alpha - 1);
      std::vector<TestType> x(3000, static_cast<TestType>(depth * edge));
      x[5] = x[6] = 0;
      check_entmax(x, alpha);
    }
  }
}
