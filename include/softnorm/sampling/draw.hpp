// Inverts a distribution function in index order, given the masses of a row's parts.
#pragma once

#include <softnorm/call/domain.hpp>
#include <softnorm/core/range.hpp>
#include <softnorm/engine/partials.hpp>

SOFTNORM_BEGIN_DETAIL

struct draw {
  index column;        // -1 if there is nothing to draw from
  double rest;         // where in that column's share the uniform fell, from 0 to 1
  double probability;  // of the column; without one, 0 if there is no mass and otherwise NaN
};

inline constexpr index draw_parts = 64;

// Doubles have the digits to add floats plainly.
template <class T>
double total_of(const double* masses, index count) {
  compensated_sum<double> whole{0, 0};
  for (index part = 0; part < count; ++part) {
    if constexpr (is_float<T>) {
      whole.high += masses[part];
    } else {
      add_exactly(whole.high, whole.low, masses[part]);
    }
  }
  return whole.high + whole.low;
}

// The first column at which the running mass exceeds `uniform` times the whole. It descends through
// sums of parts, so the row is read once and a bit. weigh(span, length, masses) gives the mass of
// each run of `length` columns.
template <class T, class Weigh>
SOFTNORM_INLINE draw draw_by_parts(interval span, double uniform, const Weigh& weigh) {
  double masses[draw_parts];
  double whole = 0;
  for (double passed = 0;;) {
    const index length =
        span.size() <= draw_parts ? 1 : round_up(divide_up(span.size(), draw_parts), draw_parts);
    index count = length == 1 ? span.size() : divide_up(span.size(), length);
    weigh(span, length, masses);
    if (whole == 0) {
      whole = total_of<T>(masses, count);
      if (whole == 0 || !is_finite(whole)) return {-1, 0, whole == 0 ? 0 : not_a_number<double>};
      passed = uniform * whole;
    }
    // If rounding carries the uniform past the end, the last part with any mass takes it.
    while (count > 1 && masses[count - 1] == 0) --count;
    index chosen = 0;
    for (; chosen < count - 1 && passed >= masses[chosen]; ++chosen) passed -= masses[chosen];
    SOFTNORM_ASSERT(masses[chosen] > 0);
    const index begin = span.begin + chosen * length;
    if (length == 1)
      return {begin, lesser(passed / masses[chosen], uniform_draw.high), masses[chosen] / whole};
    span = {begin, lesser(span.end, begin + length)};
  }
}

SOFTNORM_END
