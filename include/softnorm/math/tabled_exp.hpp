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

// c 2^(j / 16), for where a constant factor cancels. Of all c from 2 to 4, this one's entries are
// the nearest to floats: within 0.13 epsilon, where those of 1 are within 0.40.
struct scaled_sixteenths {
  static constexpr float of[] = {0x1.d026fcp1F, 0x1.e4b3bap1F, 0x1.fa2962p1F, 0x1.084922p2F,
                                 0x1.13fc92p2F, 0x1.2034ap2F,  0x1.2cf72cp2F, 0x1.3a4a58p2F,
                                 0x1.48348ap2F, 0x1.56bc72p2F, 0x1.65e90cp2F, 0x1.75c1a2p2F,
                                 0x1.864dd2p2F, 0x1.97959p2F,  0x1.a9a128p2F, 0x1.bc7948p2F};
};

// e^x = 2^floor(k) mantissa, with k in sixteenths. It is within 1.0 ULP for |x| < 400. Far above,
// the mantissa means nothing, but no float makes it 0, so the result is infinite or NaN.
template <class V, class Table>
struct tabled_exp {
  using T = scalar_of<V>;

  V k;
  V mantissa;  // times the table's first entry

  SOFTNORM_INLINE explicit tabled_exp(const V& x) {
    const V tagged = fma(x, format<T>::log2_e, rounder);
    k = tagged - rounder;
    mantissa =
        entry_times_exp(tagged, fma(k, -format<T>::ln2_low, fma(k, -format<T>::ln2_high, x)), 1);
  }

  // 2^(x (high + low)) instead. The product is never rounded.
  SOFTNORM_INLINE tabled_exp(const V& x, vec<T> high, vec<T> low) {
    const V tagged = fma(x, high, rounder);
    k = tagged - rounder;
    mantissa =
        entry_times_exp(tagged, fma(x, low, fma(x, high, rounder - tagged)), format<double>::ln2);
  }

 private:
  static constexpr T rounder = format<T>::rounder / 16;

  // Taylor's series for |unit r| <= ln(2) / 32, with the term in r^4 spread over that in r^2.
  static SOFTNORM_INLINE V entry_times_exp(const V& tagged, const V& r, double unit) {
    const V entry = look_up_sixteen(tagged, vec<T>::load(Table::of));
    const V slope = fma(fma(r, T(unit * unit * unit / 6), T(unit * unit * 0.5000162)), r, T(unit));
    return fma(entry * r, slope, entry);
  }
};

SOFTNORM_END
