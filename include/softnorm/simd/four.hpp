// Four registers in step. Arithmetic on them takes each stage over all four before the next, so a
// long chain such as the exponential's keeps the CPU's pipes full: that saves it a tenth.
#pragma once

#include <softnorm/simd/simd.hpp>

SOFTNORM_BEGIN_DETAIL

template <class Value>
struct four;

// The element type of a `vec`, or of four. A function that takes either is a template on `V`.
template <class V>
struct element_in {};
template <class T>
struct element_in<vec<T>> {
  using type = T;
};
template <class T>
struct element_in<four<vec<T>>> : element_in<vec<T>> {};

template <class V>
using scalar_of = typename element_in<V>::type;

template <int Nth, class Value>
SOFTNORM_INLINE const Value& nth(const four<Value>& values) {
  return Nth == 0 ? values.a : Nth == 1 ? values.b : Nth == 2 ? values.c : values.d;
}

template <int Nth, class Value>
SOFTNORM_INLINE const Value& nth(const Value& same_for_all) {
  return same_for_all;
}

#define SOFTNORM_OPERATOR(op)                                             \
  friend SOFTNORM_INLINE auto operator op(const four& x, const four& y) { \
    return four_of(x.a op y.a, x.b op y.b, x.c op y.c, x.d op y.d);       \
  }
#define SOFTNORM_FUNCTION(f)                                     \
  friend SOFTNORM_INLINE four f(const four& x, const four& y) {  \
    return {f(x.a, y.a), f(x.b, y.b), f(x.c, y.c), f(x.d, y.d)}; \
  }

template <class Value>
SOFTNORM_INLINE four<Value> four_of(const Value& a, const Value& b, const Value& c,
                                    const Value& d) {
  return {a, b, c, d};
}

// The values may be registers, masks or pairs, and have whichever of these operations they support.
template <class Value>
struct four {
  Value a, b, c, d;

  four() = default;
  SOFTNORM_INLINE four(const Value& first, const Value& second, const Value& third,
                       const Value& fourth)
      : a(first), b(second), c(third), d(fourth) {}
  template <class Same, require<std::is_convertible_v<Same, Value>> = 0>
  SOFTNORM_INLINE four(const Same& all) : a(all), b(a), c(a), d(a) {}

  template <class Other>
  static SOFTNORM_INLINE four from_bits(const four<Other>& x) {
    return {Value::from_bits(x.a), Value::from_bits(x.b), Value::from_bits(x.c),
            Value::from_bits(x.d)};
  }
  SOFTNORM_INLINE auto bits() const { return four_of(a.bits(), b.bits(), c.bits(), d.bits()); }

  SOFTNORM_OPERATOR(+)
  SOFTNORM_OPERATOR(-)
  SOFTNORM_OPERATOR(*)
  SOFTNORM_OPERATOR(/)
  SOFTNORM_OPERATOR(&)
  SOFTNORM_OPERATOR(|)
  SOFTNORM_OPERATOR(^)
  SOFTNORM_OPERATOR(<)
  SOFTNORM_OPERATOR(>)
  SOFTNORM_OPERATOR(<=)
  SOFTNORM_OPERATOR(>=)
  SOFTNORM_OPERATOR(==)
  SOFTNORM_FUNCTION(at_least)
  SOFTNORM_FUNCTION(at_most)
  SOFTNORM_FUNCTION(at_most_positive)
  SOFTNORM_FUNCTION(with_sign)
  SOFTNORM_FUNCTION(look_up_sixteen)
  SOFTNORM_FUNCTION(multiply_low_halves)

  friend SOFTNORM_INLINE four operator-(const four& x) { return {-x.a, -x.b, -x.c, -x.d}; }
  friend SOFTNORM_INLINE four operator<<(const four& x, int n) {
    return {x.a << n, x.b << n, x.c << n, x.d << n};
  }
  friend SOFTNORM_INLINE four operator>>(const four& x, int n) {
    return {x.a >> n, x.b >> n, x.c >> n, x.d >> n};
  }
  friend SOFTNORM_INLINE four abs(const four& x) {
    return {abs(x.a), abs(x.b), abs(x.c), abs(x.d)};
  }
  friend SOFTNORM_INLINE four fma(const four& x, const four& y, const four& z) {
    return {fma(x.a, y.a, z.a), fma(x.b, y.b, z.b), fma(x.c, y.c, z.c), fma(x.d, y.d, z.d)};
  }
  friend SOFTNORM_INLINE four scaled_from(const four& w, const four& x, const four& y,
                                          const four& z) {
    return {scaled_from(w.a, x.a, y.a, z.a), scaled_from(w.b, x.b, y.b, z.b),
            scaled_from(w.c, x.c, y.c, z.c), scaled_from(w.d, x.d, y.d, z.d)};
  }

  // For masks. The other arguments are four registers, or one for all.
  friend SOFTNORM_INLINE bool any(const four& m) { return any((m.a | m.b) | (m.c | m.d)); }
  template <class X, class Y>
  friend SOFTNORM_INLINE auto select(const four& m, const X& x, const Y& y) {
    return four_of(select(m.a, nth<0>(x), nth<0>(y)), select(m.b, nth<1>(x), nth<1>(y)),
                   select(m.c, nth<2>(x), nth<2>(y)), select(m.d, nth<3>(x), nth<3>(y)));
  }
  template <class X>
  friend SOFTNORM_INLINE auto zero_where(const four& m, const X& x) {
    return four_of(zero_where(m.a, nth<0>(x)), zero_where(m.b, nth<1>(x)),
                   zero_where(m.c, nth<2>(x)), zero_where(m.d, nth<3>(x)));
  }
  template <class X>
  friend SOFTNORM_INLINE auto zero_unless(const four& m, const X& x) {
    return four_of(zero_unless(m.a, nth<0>(x)), zero_unless(m.b, nth<1>(x)),
                   zero_unless(m.c, nth<2>(x)), zero_unless(m.d, nth<3>(x)));
  }
};

#undef SOFTNORM_OPERATOR
#undef SOFTNORM_FUNCTION

SOFTNORM_END
