// Softmax with an even power in place of the exponential.
#pragma once

#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

struct power_softmax_kernel {
  static constexpr const char* name = "power_softmax";

  template <class T>
  static void run(const input& x, const output& y, number power, number eps,
                  const score_options& o) {
    const score_call<T> call(name, x, y, o);
    if (!(power >= 2 && power <= 1024) || std::fmod(power.value, 2.0) != 0) {
      fail(name, "power must be an even integer in [2, 1024], but is %.17g", power.value);
    }
    call.expect("eps", eps, non_negative<T>);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      z.prepare();
      const T top = peak_of([](vec<T> v) { return select(is_excluded(v), v, abs(v)); }, z);
      if (write_if_extreme<T>(z, out, top)) return;
      if (top == 0) return out.fill(0);
      // Dividing by the largest size first keeps the powers within range.
      const auto term = [top, times = static_cast<unsigned>(power)](vec<T> v) {
        return integer_power(zero_where(is_excluded(v), v) / top, times);
      };
      const double root = std::pow(double{top}, power / 2);  // its square may be out of range
      write_normalized<T>(z, out, term, eps == 0 ? 0 : eps / root / root);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = z^power / (eps + sum z^power) for an even power (Zimerman et al., 2024). A row of zeros
/// gives zeros. Within 4 + 4 power ULP.
template <class Array>
void power_softmax(const Array& x, const output_view& y, any_real power, any_real eps,
                   const score_options& o = {}) {
  detail::kernel_for<detail::power_softmax_kernel>(x)(x, y, power, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(power_softmax_kernel)
