// Softmax that sharpens itself when its entropy is high.
#pragma once

#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

// The paper's fit of the best inverse temperature to the entropy H,
// -0.037 H^4 + 0.481 H^3 - 2.3 H^2 + 4.917 H - 1.791, expanded about H = 4, where its terms do not
// cancel, and in thousandths, which are exact.
inline double sharpening_for(double entropy) {
  const double t = entropy - 4;
  const double fit =
      std::fma(std::fma(std::fma(std::fma(-37.0, t, -111.0), t, -80.0), t, 133.0), t, 2389.0) /
      1000;
  return entropy > 0.5 ? greater(fit, 1.0) : 1;
}

struct adaptive_temperature_softmax_kernel {
  static constexpr const char* name = "adaptive_temperature_softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    score_call<T>(name, x, y, o).each_row([](score_row<T>& z, const target<T>& out) {
      const T top = z.centre();
      if (write_if_degenerate<T>(z, out, top)) return;
      const pair<double> sums = sums_of(
          [plain = tempered_exp<T>(top, {1})](vec<T> v) {
            const vec<T> term = plain(v);
            return pair<vec<T>>{term, term * plain.argument(v)};
          },
          z);
      const double entropy =
          std::log(sums.first / tempered_exp<T>::unit) - sums.second / sums.first;
      write_normalized<T>(z, out, tempered_exp<T>(top, {sharpening_for(entropy)}));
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
