// Standard Gumbel noise.
#pragma once

#include <softnorm/row/score_call.hpp>
#include <softnorm/sampling/philox.hpp>

SOFTNORM_BEGIN_DETAIL

// -ln(-ln U) for U = (word + 1/2) / 2^32, with the word read as signed. That makes `word + 1/2`
// the distance of U from the nearer of 0 and 1, so both tails keep all 32 bits.
template <class T>
SOFTNORM_INLINE vec<T> gumbel_from(vec<T> word) {
  const vec<T> distance = abs(word + T(0.5)) * T(0x1p-32);
  const mask<T> lower = word >= T{0};
  const vec<T> uniform = select(lower, distance, T{1} - distance);
  const vec<T> lost = zero_where(lower, (T{1} - uniform) - distance);
  return -log_normal(-log_normal(uniform, lost));
}

template <class T>
auto gumbel_row(const rng& r, index size, const executor* threads) {
  return generate<T>(size, threads, [r](index begin, index count, T* to) {
    random_words<T> block;
    const std::int32_t* words = block.make(r, begin, count);
    for (index done = 0; done < count; done += vec<T>::size) {
      gumbel_from(vec<T>::load_integers(words + done))
          .store_first(to + done, lesser(vec<T>::size, count - done));
    }
  });
}

// Half of z - top + noise, which cannot overflow. Taking the top first stops large scores from
// rounding the noise away.
template <class T>
auto perturb(const source<T>& z, T top, const source<T>& noise) {
  return derive(
      [minus = top / -2](vec<T> v, vec<T> g) { return fma(g, T(0.5), fma(v, T(0.5), minus)); }, z,
      noise);
}

struct gumbel_noise_kernel {
  static constexpr const char* name = "gumbel_noise";

  template <class T>
  static void run(const output& y, rng& r) {
    const checked_call call(name, "y", y, true);
    const row_steps steps(r, y);
    for (index row = 0; row < call.row_count() && y.cols > 0; ++row) {
      const place at = place_of(row, y.rows);
      map(target<T>(line_of(y, at), y.cols), unchanged,
          gumbel_row<T>(steps.at(at), y.cols, nullptr));
    }
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = -ln(-ln U) with U = (word + 1/2) / 2^32, so always in (-3.2, 22.9).
/// Within 4 epsilon x max(1, |y|).
template <class Array>
void gumbel_noise(Array&& y, rng& r) {
  detail::kernel_for<detail::gumbel_noise_kernel>(y)(y, r);
}

SOFTNORM_END

SOFTNORM_EXPORT(gumbel_noise_kernel)
