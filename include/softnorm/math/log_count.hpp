// The logarithm of a count to twice a double's precision, for a sum in which it may cancel.
#pragma once

#include <softnorm/core/scalar.hpp>

SOFTNORM_BEGIN_DETAIL

// first + second, where the second is within the first's last place.
using double_pair = pair<double>;

// a b + c, to about 2^-104 of the larger term.
inline double_pair multiply_add(const double_pair& a, const double_pair& b, const double_pair& c) {
  const double product = scalar_fma(a.first, b.first, 0.0);  // so that no compiler fuses it below
  const double sum = product + c.first;
  const double taken = sum - product;
  const double low = ((product - (sum - taken)) + (c.first - taken)) +
                     (scalar_fma(a.first, b.first, -product) +
                      scalar_fma(a.first, b.second, scalar_fma(a.second, b.first, c.second)));
  const double high = sum + low;
  return {high, low - (high - sum)};
}

// ln n for an integer n >= 1. It is within 2^-54, or with `fully`, which is slow, within 2^-100.
inline double_pair log_count(double n, bool fully) {
  SOFTNORM_ASSERT(n >= 1 && n < 0x1p52);
  const int k = std::ilogb(n * 0x1.6a09e667f3bcdp0);
  const double m = std::ldexp(n, -k);  // between sqrt(1/2) and sqrt(2)
  double_pair log_m{std::log(m), 0};
  if (fully) {
    const auto divide = [](double a, double b) {
      return double_pair{a / b, scalar_fma(-(a / b), b, a) / b};
    };
    // ln m = 2 (s + s^3 / 3 + ...), and s^2 < 2^-5.
    const double_pair s = divide(m - 1, m + 1);
    const double_pair square = multiply_add(s, s, {});
    double_pair series{};
    for (int odd = 41; odd > 0; odd -= 2) series = multiply_add(series, square, divide(2, odd));
    log_m = multiply_add(series, s, {});
  }
  return multiply_add({0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}, {static_cast<double>(k), 0},
                      log_m);
}

SOFTNORM_END
