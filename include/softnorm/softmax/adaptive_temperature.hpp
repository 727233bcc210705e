// Softmax that sharpens itself when its entropy is high.
#pragma once

#include <softnorm/math/double_word.hpp>
#include <softnorm/pass/scan.hpp>
#include <softnorm/scores/normalize.hpp>
#include <softnorm/scores/tempered_exp.hpp>

SOFTNORM_BEGIN_DETAIL

// The paper's fit of the best inverse temperature to the entropy H,
// -0.037 H^4 + 0.481 H^3 - 2.3 H^2 + 4.917 H - 1.791, expanded about H = 4, where its terms do not
// cancel, and in thousandths, which are exact.
template <class Number>
Number fitted_sharpening(const Number& entropy) {
  const Number t = entropy + Number{-4.0};
  Number fit{-37.0};
  const double rest[] = {-111, -80, 133, 2389};
  for (const double coefficient : rest) fit = fit * t + Number{coefficient};
  return fit / Number{1000.0};
}

// The same for one row, with its entropy in two doubles.
template <class T>
SOFTNORM_NOINLINE extended_float precise_sharpening(const source<T>& z, index row, double max) {
  using number = double_word<T>;
  using lanes = typename number::lanes;
  number whole{0.0};
  number weighted{0.0};
  const auto add = [&](lanes v) SOFTNORM_LAMBDA {
    const auto counts = v - max > -600.0;
    const number distance = number::sum_of(select(counts, v, max), -max);
    if constexpr (is_float<T>) {  // one double has digits enough
      const lanes term = zero_unless(counts, exp_bounded(distance.high));
      whole.high = whole.high + term;
      weighted.high = fma(term, distance.high, weighted.high);
    } else {
      const number term = exp(distance) * number{indicator(counts)};
      whole = whole + term;
      weighted = weighted + term * distance;
    }
  };
  each_block(z, row, z.shape.cols[row], [&](index /*begin*/, const T* block, index count) {
    for (index at = 0; at < count; at += vec<T>::size) {
      const index live = at_most(vec<T>::size, count - at);
      const wide<T> v =
          select(vec<T>::first(live), vec<T>::load_first(block + at, live), -infinity<T>);
      add(v.low);
      if (is_float<T>) add(v.high);
    }
    return true;
  });
  whole = whole.sum_of_lanes();
  const number fit = fitted_sharpening(log(whole) + -(weighted.sum_of_lanes() / whole));
  return fit.high.front() > 1 ? extended_float{fit.high.front(), fit.low.front()}
                              : extended_float{1};
}

struct adaptive_temperature_softmax_kernel {
  static constexpr const char* name = "adaptive_temperature_softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).for_each_tile([](score_tile<T>& z, const tile_memory& out) {
      const vec<T> max = z.centre();
      const shifted_exp<T> exp(max);
      // From 1000 below the max a term is 0, and must not meet an infinite distance.
      const auto terms = [](vec<T> v, const shifted_exp<T>& term, vec<T> row_max) {
        return pair<vec<T>>{term(v), term(v) * at_least(v - row_max, -1000)};
      };
      const auto [whole, weighted] = fold<both<sum<T>>>(terms, z, exp, max);
      const wide<T> entropy = log(whole / exp(max)) - weighted / whole;
      split_factor<T> beta(select(entropy > 0.5, at_least(fitted_sharpening(entropy), 1), 1));
      // Here the fit falls steeply to 1, and one rounding that many equal scores share would put
      // 150 ULP on y.
      z.shape.each_row(((entropy > 5.2) & (entropy < 6.0)).bits(), [&](index row) {
        beta.set(row, precise_sharpening<T>(z, row, max.lane(row)));
      });
      normalize(out, tempered_exp<T>(max, beta), z);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = softmax(beta z), where beta follows the entropy H of softmax(z) (Velickovic et al., 2024).
/// beta is max(1, -0.037 H^4 + 0.481 H^3 - 2.3 H^2 + 4.917 H - 1.791) if H is above 0.5, and
/// otherwise 1. H is exact, without the paper's 1e-9.
/// @use Sharper weights without retraining
/// @error Within 16 + 16 |ln y| ULP.
/// @gradient None: it is a method for inference, which its paper does not train through.
template <class Array>
void adaptive_temperature_softmax(const Array& x, const output_view& y,
                                  const score_options& o = {}) {
  detail::kernel_for<detail::adaptive_temperature_softmax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(adaptive_temperature_softmax_kernel)
