// One register of T, and the operations that the rest of the library may use on it.
#pragma once

#include <softnorm/simd/avx2.hpp>
#include <softnorm/simd/avx512.hpp>
#include <softnorm/simd/neon.hpp>
#include <softnorm/simd/portable.hpp>
#include <softnorm/simd/sse2.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct vec;

// The bits of a vec or mask in a register of floats, which is what the shuffles take.
template <class Lanes>
SOFTNORM_INLINE auto as_floats(const Lanes& lanes) {
  portable<float>::lanes floats;
  std::memcpy(&floats, &lanes.raw, sizeof floats);
  return floats;
}

template <class T>
struct mask {
  using ops = portable<T>;

  typename ops::flags raw;

  // Bit i is lane i.
  SOFTNORM_INLINE unsigned bits() const { return isa::lane_bits(raw, T{}); }

  friend SOFTNORM_INLINE mask operator&(mask a, mask b) { return {ops::both(a.raw, b.raw)}; }
  friend SOFTNORM_INLINE mask operator|(mask a, mask b) { return {ops::either(a.raw, b.raw)}; }
  friend SOFTNORM_INLINE mask operator~(mask a) { return {ops::opposite(a.raw)}; }
  friend SOFTNORM_INLINE bool any(mask a) { return a.bits() != 0; }
  friend SOFTNORM_INLINE vec<T> select(mask chosen, vec<T> a, vec<T> b) {
    return vec<T>(ops::select(chosen.raw, a.raw, b.raw));
  }
};

template <class T>
inline constexpr T lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

template <class T>
struct vec {
  using ops = portable<T>;
  using lanes = typename ops::lanes;
  // Other registers, by names that depend on T; see simd.hpp.
  using doubles = vec<double>;
  using words = vec<std::uint64_t>;
  using integers = vec<bits_of<T>>;
  static constexpr index size = ops::batch::size;
  static constexpr bool has_fma = isa::has_fma;
  static constexpr bool has_tables = is_float<T> && size == 16;  // and `scaled_from`
#if defined(SOFTNORM_AVX512) || defined(SOFTNORM_NEON)
  static constexpr index registers = 32;
#else
  static constexpr index registers = 16;
#endif
#ifdef SOFTNORM_HARDWARE_F16
  static constexpr bool converts_f16 = true;
#else
  static constexpr bool converts_f16 = false;  // it takes 14 operations, too many for every loop
#endif

  lanes raw;

  vec() = default;
  // Written out, because GCC copies a trivial struct of registers in 16-byte pieces through the
  // stack, and the load that follows stalls.
  SOFTNORM_METHOD vec(const vec& other) : raw(other.raw) {}
  SOFTNORM_METHOD vec& operator=(const vec& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    raw = other.raw;
    return *this;
  }
  SOFTNORM_METHOD vec(T value) : raw(ops::broadcast(value)) {}
  SOFTNORM_INLINE explicit vec(lanes all) : raw(all) {}

  static SOFTNORM_INLINE vec load(const T* from) { return vec(ops::load(from)); }
  SOFTNORM_INLINE void store(T* to) const { ops::store(to, raw); }

  SOFTNORM_INLINE void store_bytes(void* to) const { std::memcpy(to, &raw, sizeof raw); }

  // The first `count` lanes, 1 <= count <= size. No other memory is touched; loads fill with 0.
  static SOFTNORM_INLINE vec load_first(const T* from, index count) {
    return vec(isa::load_first(from, count));
  }
  SOFTNORM_INLINE void store_first(T* to, index count) const { isa::store_first(to, raw, count); }
  static SOFTNORM_INLINE mask<T> first(index count) { return ramp() < static_cast<T>(count); }
  static SOFTNORM_INLINE vec ramp() { return load(lane_numbers<T>); }

  static SOFTNORM_INLINE vec load_integers(const std::int32_t* from) {
    return vec(isa::load_i32(from, T{}));
  }

  // For counts below 2^31.
  static SOFTNORM_INLINE vec from_counts(const integers& counts) {
    if constexpr (is_float<T>) {
      std::int32_t values[size];
      counts.store_bytes(values);
      return load_integers(values);
    } else {
      return from_bits(counts | vec(0x1p52).bits()) - 0x1p52;
    }
  }

  // Bypasses the cache. `to` is aligned to the register, and a fence follows the last of these.
  SOFTNORM_INLINE void store_uncached(T* to) const { isa::store_uncached(to, raw); }
  static SOFTNORM_INLINE void fence() { isa::fence(); }
  // Into the cache of that level.
  template <int Level = 2>
  static SOFTNORM_INLINE void prefetch(std::uintptr_t address) {
    isa::prefetch<Level>(bit_cast<const char*>(address));
  }

  template <class Register>
  static SOFTNORM_INLINE vec from_register(const Register& other) {
    lanes same;
    std::memcpy(&same, &other, sizeof same);
    return vec(same);
  }
  template <class Other>
  static SOFTNORM_INLINE vec from_bits(vec<Other> other) {
    return from_register(other.raw);
  }
  SOFTNORM_INLINE integers bits() const { return integers::from_bits(*this); }

  // Swaps the second of each two runs of `Lanes` lanes in `a` with the first in `b`: one step of a
  // transposition.
  template <index Lanes>
  static SOFTNORM_INLINE void cross(vec& a, vec& b) {
    const auto from_a = as_floats(a);
    a = from_register(isa::first_runs<Lanes * sizeof(T)>(from_a, as_floats(b)));
    b = from_register(isa::second_runs<Lanes * sizeof(T)>(from_a, as_floats(b)));
  }

  SOFTNORM_INLINE T front() const { return load_unaligned<T>(&raw); }
  SOFTNORM_INLINE T lane(index nth) const {
    return load_unaligned<T>(reinterpret_cast<const T*>(&raw) + nth);
  }
  SOFTNORM_INLINE void set_lane(index nth, T value) {
    store_unaligned(reinterpret_cast<T*>(&raw) + nth, value);
  }

  friend SOFTNORM_INLINE vec operator+(vec a, vec b) { return vec(ops::add(a.raw, b.raw)); }
  friend SOFTNORM_INLINE vec operator-(vec a, vec b) { return vec(ops::subtract(a.raw, b.raw)); }
  friend SOFTNORM_INLINE vec operator/(vec a, vec b) {
#ifdef SOFTNORM_NEON
    return vec(isa::divide(a.raw, b.raw, T{}));
#else
    return vec(ops::divide(a.raw, b.raw));
#endif
  }
  friend SOFTNORM_INLINE vec operator-(vec a) { return vec(ops::negate(a.raw)); }

  // Hides how a value came about, so that the compiler neither fuses it into what uses it, nor
  // loads it again for each use.
  friend SOFTNORM_INLINE vec in_register(vec a) {
    auto value = a.raw;
#if defined(SOFTNORM_GNU) && defined(SOFTNORM_NEON)
    __asm__("" : "+w"(value));
#elif defined(SOFTNORM_GNU)
    __asm__("" : "+v"(value));
#endif
    return vec(value);
  }

  // Always rounded. GCC would otherwise fuse it into a later sum, in some copies of a loop only.
  friend SOFTNORM_INLINE vec operator*(vec a, vec b) {
    return in_register(vec(ops::multiply(a.raw, b.raw)));
  }

  // a * b + c, with one rounding where the backend can.
  friend SOFTNORM_INLINE vec fma(vec a, vec b, vec c) {
#ifdef SOFTNORM_SSE2
    return a * b + c;
#else
    // xsimd's own rounds twice on AVX-512 before version 11, and on Arm under MSVC.
    return vec(isa::fused(a.raw, b.raw, c.raw, T{}));
#endif
  }

  friend SOFTNORM_INLINE vec operator&(vec a, vec b) { return vec(ops::bits_and(a.raw, b.raw)); }
  friend SOFTNORM_INLINE vec operator|(vec a, vec b) { return vec(ops::bits_or(a.raw, b.raw)); }
  friend SOFTNORM_INLINE vec operator^(vec a, vec b) { return vec(ops::bits_xor(a.raw, b.raw)); }
  friend SOFTNORM_INLINE vec operator<<(vec a, int count) {
    return vec(ops::shift_left(a.raw, count));
  }
  friend SOFTNORM_INLINE vec operator>>(vec a, int count) {
    return vec(ops::shift_right(a.raw, count));
  }

  // All are false for NaN.
  friend SOFTNORM_INLINE mask<T> operator<(vec a, vec b) { return {ops::less(a.raw, b.raw)}; }
  friend SOFTNORM_INLINE mask<T> operator<=(vec a, vec b) {
    return {ops::less_or_equal(a.raw, b.raw)};
  }
  friend SOFTNORM_INLINE mask<T> operator>(vec a, vec b) { return b < a; }
  friend SOFTNORM_INLINE mask<T> operator>=(vec a, vec b) { return b <= a; }
  friend SOFTNORM_INLINE mask<T> operator==(vec a, vec b) { return {ops::equal(a.raw, b.raw)}; }
  friend SOFTNORM_INLINE mask<T> either_nan(vec a, vec b) {
    return {isa::unordered(a.raw, b.raw, T{})};
  }

#ifdef SOFTNORM_AVX512
  // The lane of `table` that the low four bits of each lane of `numbers` name.
  friend SOFTNORM_INLINE vec look_up_sixteen(vec numbers, vec table) {
    return vec(isa::look_up(numbers.raw, table.raw));
  }
  // value 2^floor(exponent), and +0 where x is below `least`.
  friend SOFTNORM_INLINE vec scaled_from(vec least, vec x, vec value, vec exponent) {
    return vec(isa::scale_from(least.raw, x.raw, value.raw, exponent.raw));
  }

  friend SOFTNORM_INLINE vec zero_where(mask<T> chosen, vec a) { return select(chosen, T{0}, a); }
  friend SOFTNORM_INLINE vec zero_unless(mask<T> chosen, vec a) { return select(chosen, a, T{0}); }
  friend SOFTNORM_INLINE vec nan_where(mask<T> chosen, vec a) {
    return select(chosen, not_a_number<T>, a);
  }
  SOFTNORM_INLINE static integers increment_where(mask<T> chosen, integers counts) {
    return select(chosen, from_bits(counts + 1U), from_bits(counts)).bits();
  }
#else
  // Here a mask is a register of all ones or all zeros, and logic is cheaper than a blend.
  friend SOFTNORM_INLINE vec zero_where(mask<T> chosen, vec a) {
    return from_register(isa::and_not(as_floats(chosen), as_floats(a)));
  }
  friend SOFTNORM_INLINE vec zero_unless(mask<T> chosen, vec a) {
    return a & from_register(chosen.raw);
  }
  friend SOFTNORM_INLINE vec nan_where(mask<T> chosen, vec a) {
    return a | from_register(chosen.raw);
  }
  SOFTNORM_INLINE static integers increment_where(mask<T> chosen, integers counts) {
    return counts - integers::from_register(chosen.raw);
  }
#endif

  // A NaN `value` comes through; a NaN `bound` may not.
  friend SOFTNORM_INLINE vec at_least(vec value, vec bound) {
    return vec(ops::at_least(value.raw, bound.raw));
  }
  friend SOFTNORM_INLINE vec at_most(vec value, vec bound) {
    return vec(ops::at_most(value.raw, bound.raw));
  }

  // For a positive `bound`; a NaN `value` may become it. Integers compare on more of AMD's pipes.
  friend SOFTNORM_INLINE vec at_most_positive(vec value, vec bound) {
#ifdef SOFTNORM_AVX2
    using ordinals = vec<std::int32_t>;
    if constexpr (is_float<T>)
      return from_bits(at_most(ordinals::from_bits(value), ordinals::from_bits(bound)));
#endif
    return at_most(value, bound);
  }

  friend SOFTNORM_INLINE vec abs(vec a) { return vec(ops::absolute(a.raw)); }
  friend SOFTNORM_INLINE vec sqrt(vec a) {
    static_assert(!is_float<T>, "xsimd's root of floats is only an estimate on NEON");
    return vec(ops::root(a.raw));
  }
};

// `size`, which is not negative, with the sign of `sign`.
template <class T>
SOFTNORM_INLINE vec<T> with_sign(vec<T> size, vec<T> sign) {
  return size | (sign & T{-0.0});
}

// Swaps each run of `Lanes` lanes with its neighbour.
template <index Lanes, class T>
SOFTNORM_INLINE vec<T> exchange(vec<T> v) {
  return vec<T>::from_register(isa::exchange<Lanes * sizeof(T)>(as_floats(v)));
}

// Combines the lanes, lane i with lane i + size / 2 first. Every lane gets the result.
template <class T, class Combine, index Lanes = vec<T>::size / 2>
SOFTNORM_INLINE vec<T> fold_lanes(vec<T> v, Combine combine) {
  v = combine(v, exchange<Lanes>(v));
  if constexpr (Lanes > 1) v = fold_lanes<T, Combine, Lanes / 2>(v, combine);
  return v;
}

// Stores the chosen lanes side by side and returns their number. May write a whole register.
template <class T>
SOFTNORM_INLINE index compress(T* to, vec<T> v, mask<T> chosen) {
#if defined(SOFTNORM_AVX512) || defined(SOFTNORM_AVX2)
  return isa::compress(to, v.raw, chosen.raw);
#else
  T lanes[vec<T>::size];
  v.store(lanes);
  const unsigned bits = chosen.bits();
  index count = 0;
  for (unsigned lane = 0; lane < vec<T>::size; ++lane) {
    to[count] = lanes[lane];
    count += bits >> lane & 1U;
  }
  return count;
#endif
}

SOFTNORM_INLINE vec<std::uint64_t> multiply_low_halves(vec<std::uint64_t> a, vec<std::uint64_t> b) {
  return vec<std::uint64_t>(isa::multiply_low_halves(a.raw, b.raw));
}

SOFTNORM_END
