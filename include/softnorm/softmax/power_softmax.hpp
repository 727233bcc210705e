// Softmax with an even power in place of the exponential.
#pragma once

#include <softnorm/scores/normalize.hpp>

SOFTNORM_BEGIN_DETAIL

inline void expect_even_power(const char* name, double power) {
  if (!(power >= 2 && power <= 1024) || std::fmod(power, 2.0) != 0)
    fail(name, "power must be an even integer in [2, 1024], but is %.17g", power);
}

struct power_softmax_kernel {
  static constexpr const char* name = "power_softmax";

  template <class T>
  static void run(const input& x, const output& y, number power, number eps,
                  const score_options& o) {
    const score_call<T> call(name, x, y, o);
    expect_even_power(name, power.value);
    call.expect("eps", eps, non_negative<T>);
    const auto exponent = static_cast<unsigned>(power);
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      z.materialize();
      // Dividing by the largest size first keeps the powers within range.
      vec<T> size = fold<maximum<T>>([](vec<T> v) { return select(is_excluded(v), v, abs(v)); }, z);
      if (z.shape.rows_where(~(abs(size) < infinity<T>)) != 0) max_of_finite_rows(z, out);
      size = select(size == T{0}, 1, size);
      const auto term = [exponent](vec<T> v, vec<T> by) {
        return integer_power(zero_where(is_excluded(v), v) / by, exponent);
      };
      // The square of this may be out of range.
      const wide<T> root =
          wide<T>(size).through([=](auto v) { return integer_power(v, exponent / 2); });
      write_normalized(out, eps == 0 ? wide<T>(0) : wide<T>(eps.value) / root / root, term, z,
                       size);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = z^power / (eps + sum z^power) (Zimerman et al., 2024).
/// @use Polynomial models, for encrypted inference
/// @param power An even integer in [2, 1024].
/// @param eps At least 0.
/// @special A row of zeros gives zeros. Scores of +inf share a mass of 1. A score that overflows
///   counts as the largest finite one.
/// @error Within 4 + 4 power ULP.
template <class Array>
void power_softmax(const Array& x, const output_view& y, any_real power, any_real eps,
                   const score_options& o = {}) {
  detail::kernel_for<detail::power_softmax_kernel>(x)(x, y, power, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(power_softmax_kernel)
