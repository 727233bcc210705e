// The exponential for a backend that can look up a table in a register and scale by a power of two,
// as AVX-512 can for floats. It takes 11 operations where the portable one takes 14.
#pragma once

#include <softnorm/math/polynomial.hpp>

SOFTNORM_BEGIN_DETAIL

// 2^(Shift + j / 16)
template <int Shift>
struct sixteenths {
  static constexpr auto unit = static_cast<float>(std::uint64_t{1} << unsigned{Shift});
  static constexpr float of[] = {
      unit * 0x1p0F,        unit * 0x1.0b5586p0F, unit * 0x1.172b84p0F, unit * 0x1.2387a6p0F,
      unit * 0x1.306fep0F,  unit * 0x1.3dea64p0F, unit * 0x1.4bfdaep0F, unit * 0x1.5ab07ep0F,
      unit * 0x1.6a09e6p0F, unit * 0x1.7a1148p0F, unit * 0x1.8ace54p0F, unit * 0x1.9c4918p0F,
      unit * 0x1.ae89fap0F, unit * 0x1.c199bep0F, unit * 0x1.d5818ep0F, unit * 0x1.ea4afap0F};
};

// e^x = 2^floor(k) mantissa, with k in sixteenths. It is within 1.0 ULP for |x| < 400. Far above,
// the mantissa means nothing, but no float makes it 0, so the result is infinite or NaN.
template <class V, int Shift>
struct tabled_exp {
  V k;
  V mantissa;  // times 2^Shift

  SOFTNORM_INLINE explicit tabled_exp(const V& x) {
    using T = scalar_of<V>;
    constexpr T rounder = format<T>::rounder / 16;
    const V tagged = fma(x, format<T>::log2_e, rounder);
    k = tagged - rounder;
    const V r = fma(k, -format<T>::ln2_low, fma(k, -format<T>::ln2_high, x));
    const V entry = look_up_sixteen(tagged, vec<T>::load(sixteenths<Shift>::of));
    // Taylor's series for |r| <= ln(2) / 32, with the term in r^4 spread over that in r^2.
    mantissa = fma(entry * r, fma(fma(r, T{1} / 6, T(0.5000162)), r, T{1}), entry);
  }
};

SOFTNORM_END
