// Softmax that sharpens itself when its entropy is high.
#pragma once

#include <softnorm/stats/normalize.hpp>
#include <softnorm/stats/tempered_exp.hpp>

SOFTNORM_BEGIN_DETAIL

// The paper's fit of the best inverse temperature to the entropy H,
// -0.037 H^4 + 0.481 H^3 - 2.3 H^2 + 4.917 H - 1.791, expanded about H = 4, where its terms do not
// cancel, and in thousandths, which are exact.
template <class T>
wide<T> sharpening_for(const wide<T>& entropy) {
  const wide<T> t = entropy - 4.0;
  const wide<T> fit = fma(fma(fma(fma(t, -37.0, -111.0), t, -80.0), t, 133.0), t, 2389.0) / 1000.0;
  return select(entropy > 0.5, at_least(fit, 1), 1);
}

struct adaptive_temperature_softmax_kernel {
  static constexpr const char* name = "adaptive_temperature_softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).for_each_tile([](score_tile<T>& z, const tile_memory& out) {
      const vec<T> max = z.centre();
      const shifted_exp<T> exp(max);
      // From 1000 below the max a term is 0, and must not meet an infinite distance.
      const auto terms = [](vec<T> v, const shifted_exp<T>& term, vec<T> top) {
        return pair<vec<T>>{term(v), term(v) * at_least(v - top, -1000)};
      };
      const auto [whole, weighted] = fold<both<sum<T>>>(terms, z, exp, max);
      const wide<T> entropy = log(whole / exp(max)) - weighted / whole;
      normalize(out, tempered_exp<T>(max, split_factor<T>(sharpening_for(entropy))), z);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = softmax(beta z), where beta >= 1 is a polynomial in the entropy of softmax(z) (Velickovic et
/// al., 2024). The entropy is exact, without the paper's 1e-9. Within 16 + 16 |ln y| ULP.
template <class Array>
void adaptive_temperature_softmax(const Array& x, const output_view& y,
                                  const score_options& o = {}) {
  detail::kernel_for<detail::adaptive_temperature_softmax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(adaptive_temperature_softmax_kernel)
