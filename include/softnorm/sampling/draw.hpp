// Inverts a distribution function in index order, given the masses of a row's parts.
#pragma once

#include <softnorm/call/domain.hpp>
#include <softnorm/core/range.hpp>
#include <softnorm/pass/partials.hpp>

SOFTNORM_BEGIN_DETAIL

struct draw {
  index column;        // -1 if there is nothing to draw from
  double rest;         // where in that column's share the uniform fell, from 0 to 1
  double probability;  // of the column. With column -1: 0 for no mass, and otherwise NaN
};

inline constexpr index draw_parts = 64;

// Each run ends in a reduction, so from 1,024 columns it is cheaper to weigh multiples of 256 and
// read one run again.
inline index run_length(index columns) {
  if (columns <= draw_parts) return 1;
  return round_up(divide_up(columns, draw_parts), columns < 1024 ? draw_parts : 256);
}

// Puts the mass before each part in `before`, followed by the total. Masses made from floats need
// no compensation, since the sum is a double.
template <class T>
SOFTNORM_INLINE void accumulate(const double* masses, index count, double* before) {
  compensated_sum<double> sum{0, 0};
  before[0] = 0;
  for (index part = 0; part < count; ++part) {
    if constexpr (is_float<T>) {
      before[part + 1] = sum.high += masses[part];
    } else {
      add_exactly(sum.high, sum.low, masses[part]);
      before[part + 1] = sum.high + sum.low;
    }
  }
}

template <class T>
double total_of(const double* masses, index count) {
  double before[draw_parts + 1];
  accumulate<T>(masses, count, before);
  return before[count];
}

// The first column at which the running mass exceeds `uniform` times the whole. It descends through
// sums of parts, so only the chosen part is read again. weigh(span, length, masses) gives the mass
// of each run of `length` columns.
template <class T, class Weigh>
SOFTNORM_INLINE draw draw_by_parts(interval span, double uniform, const Weigh& weigh) {
  double masses[draw_parts];
  double before[draw_parts + 1];
  double whole = 0;
  for (double passed = 0;;) {
    const index length = run_length(span.size());
    const index count = length == 1 ? span.size() : divide_up(span.size(), length);
    weigh(span, length, masses);
    accumulate<T>(masses, count, before);
    if (whole == 0) {
      whole = before[count];
      if (whole == 0 || !is_finite(whole)) return {-1, 0, whole == 0 ? 0 : not_a_number<double>};
      passed = uniform * whole;
      // A subnormal product may round up to a sum. Those are exact there, so its floor is right.
      if (!is_float<T> && whole < smallest_normal<double> && passed / whole > uniform)
        passed -= 0x1p-1074;  // the least subnormal
    }
    // A branch in this bisection would be mispredicted, so it has none.
    index chosen = 0;
    for (index left = count; left > 1; left -= left / 2)
      chosen += left / 2 & -index{before[chosen + left / 2] <= passed};
    // If rounding carries the uniform past the end, the last part with any mass takes it.
    while (chosen > 0 && masses[chosen] == 0) --chosen;
    passed -= before[chosen];
    SOFTNORM_ASSERT(masses[chosen] > 0);
    const index begin = span.begin + chosen * length;
    if (length == 1)
      return {begin, at_most(passed / masses[chosen], uniform_draw.high), masses[chosen] / whole};
    span = {begin, at_most(span.end, begin + length)};
  }
}

SOFTNORM_END
