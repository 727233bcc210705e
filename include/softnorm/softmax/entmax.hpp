// The maps between softmax and sparsemax, and beyond.
#pragma once

#include <softnorm/softmax/sparsemax.hpp>

SOFTNORM_BEGIN_DETAIL

// For alpha = 1.5, y = margin^2 / 4, so the margins have a norm of 2. That norm is convex in the
// width: Newton's method finds the support, on which a quadratic gives the exact width.
template <class T>
SOFTNORM_NOINLINE double entmax15_width(const source<T>& z, T top) {
  contenders<T> near_top(z, top);
  for (double width = 2;;) {
    near_top.narrow(width);
    const auto margin = margin_within<T>(width);
    const pair<double> sums = near_top.sums([=](vec<T> d) {
      return pair<vec<T>>{margin(d), margin(d) * margin(d)};
    });
    const double norm = std::sqrt(sums.second);
    const double step = (norm - 2) * norm / sums.first;
    if (step > width * std::sqrt(double{epsilon<T>}) / 16) {
      width -= step;
      continue;
    }
    const double support =
        near_top.sums([=](vec<T> d) {
                  return pair<vec<T>>{indicator(margin(d) > T{0}), T{0}};
                })
            .first;
    const double excess = sums.second - 4;
    return width - excess / (sums.first +
                             std::sqrt(greater(sums.first * sums.first - support * excess, 0.0)));
  }
}

// A guess at the largest y, e^log_top, and the row that it implies:
// y = e^log_top max(1 + d / width, 0)^(1 / (alpha - 1)). This form stays accurate as alpha nears 1.
template <class T>
struct entmax_guess {
  double alpha;
  double log_top;
  double log_mass = 0;  // ln sum y

  double width() const { return std::exp((alpha - 1) * log_top) / (alpha - 1); }

  auto shape() const {
    const auto slope = static_cast<T>(lesser(1 / width(), double{largest<T>}));
    return [slope, power = static_cast<T>(1 / (alpha - 1))](vec<T> d) {
      const vec<T> ratio = at_most(d * slope, 0);  // the lanes past a row's end may be above
      const mask<T> outside = ratio <= T{-1};
      if (!any(~outside)) return vec<T>(0);
      return zero_where(outside, exp_bounded(log1p(zero_where(outside, ratio)) * power));
    };
  }

  void weigh(contenders<T>& near_top) {
    log_mass = log_top +
               std::log(near_top.sums([f = shape()](vec<T> d) {
                                  return pair<vec<T>>{f(d), T{0}};
                                })
                            .first);
  }
};

// Two guesses whose masses enclose 1, by false position with the Illinois rule and some bisection.
template <class T>
SOFTNORM_NOINLINE pair<entmax_guess<T>> bracket_entmax(const source<T>& z, T top, double alpha) {
  contenders<T> near_top(z, top);
  entmax_guess<T> high{alpha, 0};
  near_top.narrow(high.width());
  high.weigh(near_top);
  entmax_guess<T> low{alpha, -high.log_mass};
  low.weigh(near_top);
  pair<double> pull{1, 1};
  for (int step = 1; - low.log_mass > double{epsilon<T>} && high.log_mass > double{epsilon<T>};
       ++step) {
    const double span = high.log_top - low.log_top;
    const double below = -low.log_mass * pull.first;
    const double share =
        step % 4 == 0 ? 0.5
                      : clamp(below / (below + high.log_mass * pull.second), 0x1p-12, 1 - 0x1p-12);
    entmax_guess<T> next{alpha, low.log_top + share * span};
    if (!(next.log_top > low.log_top && next.log_top < high.log_top))
      next.log_top = low.log_top + span / 2;
    if (span <= double{epsilon<T>} / 4 || next.log_top <= low.log_top ||
        next.log_top >= high.log_top)
      break;
    next.weigh(near_top);
    if (next.log_mass < 0) {
      low = next;
      pull = {1, pull.second / 2};
    } else {
      high = next;
      pull = {pull.first / 2, 1};
      near_top.narrow(high.width());
    }
  }
  return {low, high};
}

// Blends the two ends so that the row sums to 1. Above alpha = 2 the last score to enter the
// support jumps between neighbouring guesses, and this gives it just the mass that is left.
template <class T>
void write_entmax(const source<T>& z, const target<T>& y, T top, double alpha) {
  const pair<entmax_guess<T>> ends = bracket_entmax(z, top, alpha);
  const double lacking = -std::expm1(ends.first.log_mass);
  // If the low end will do, the high one may be far off, and its support too wide.
  const double share = lacking > double{epsilon<T>}
                           ? lacking / (lacking + greater(std::expm1(ends.second.log_mass), 0.0))
                           : 0;
  const auto low_weight = static_cast<T>((1 - share) * std::exp(ends.first.log_top));
  const auto high_weight = static_cast<T>(share * std::exp(ends.second.log_top));
  map(
      y,
      [=, low = ends.first.shape(), high = ends.second.shape()](vec<T> v) {
        return fma(low(v - top), low_weight, high(v - top) * high_weight);
      },
      z);
}

struct entmax_kernel {
  static constexpr const char* name = "entmax";

  template <class T>
  static void run(const input& x, const output& y, const row_value& alpha, const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("alpha", alpha, {1, double{largest<T>}, ">= 1 and finite in the compute type"});
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      const T top = z.centre();
      const double order = z.value_of(alpha);
      if (write_if_degenerate<T>(z, out, top)) return;
      if (order == 1) {
        write_normalized<T>(z, out, shifted_exp<T>(top));
      } else if (order == 1.5) {
        const auto margin = margin_within<T>(entmax15_width<T>(z, top));
        map(
            out, [=](vec<T> v) { return margin(v - top) * margin(v - top) * T(0.25); }, z);
      } else if (order == 2) {
        write_sparsemax<T>(z, out, top);
      } else {
        write_entmax<T>(z, out, top, order);
      }
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = max((alpha - 1) z - tau, 0)^(1 / (alpha - 1)), summing to 1 (Peters et al., 2019). alpha = 1
/// is softmax and 2 is sparsemax; those and 1.5 have fast paths. Within 16 epsilon x the largest y.
/// Above alpha = 2 the map is steep at the edge of the support, so y^(alpha - 1) may also move by
/// 4 (alpha - 1) epsilon x the largest such power. There the error is never above
/// 4 epsilon^(1 / (alpha - 1)) x the largest y, and the sum is within 8 epsilon of 1.
template <class Array>
void entmax(const Array& x, const output_view& y, const row_value& alpha,
            const score_options& o = {}) {
  detail::kernel_for<detail::entmax_kernel>(x)(x, y, alpha, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(entmax_kernel)
