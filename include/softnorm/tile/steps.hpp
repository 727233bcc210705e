// The steps that cover a run of columns: four registers, one, or the first lanes of one.
#pragma once

#include <softnorm/core/range.hpp>
#include <softnorm/simd/four.hpp>

SOFTNORM_BEGIN_DETAIL

// The three steps of the loop, each from the column `at`. In the last, the lanes past the end hold
// 0 on the way in and are ignored on the way out.
struct four_registers {
  index at;
};
struct one_register {
  index at;
};
struct first_lanes {
  index at;
  index count;
};

// f of the registers of a step, which the first argument has all of. A function that can take four
// at once gets them so.
template <class Function, class First, class... More>
SOFTNORM_CALLS_BACK inline auto each(const Function& f, const four<First>& first,
                                     const More&... more) {
  if constexpr (std::is_invocable_v<const Function&, const four<First>&, const More&...>) {
    return f(first, more...);
  } else {
    return four<decltype(f(first.a, nth<0>(more)...))>{
        f(first.a, nth<0>(more)...), f(first.b, nth<1>(more)...), f(first.c, nth<2>(more)...),
        f(first.d, nth<3>(more)...)};
  }
}

template <class Function, class First, class... More>
SOFTNORM_CALLS_BACK inline auto each(const Function& f, const First& first, const More&... more) {
  return f(first, more...);
}

// Hides how a counter or a pointer came about. GCC would otherwise keep more of them than it has
// registers for, or add a row's offset again in every step.
template <class Scalar>
SOFTNORM_INLINE Scalar opaque(Scalar value) {
#ifdef SOFTNORM_GNU
  __asm__("" : "+r"(value));
#endif
  return value;
}

// Calls body(step) for the steps that cover `cols`.
template <class T, bool Unrolled = true, class Body>
SOFTNORM_INLINE void run_loop(interval cols, const Body& body) {
  constexpr index width = vec<T>::size;
  index at = cols.begin;
  if constexpr (Unrolled) {
    for (; at <= cols.end - 4 * width; at += 4 * width) body(four_registers{at});
  }
  for (; at <= cols.end - width; at += width) body(one_register{at});
  if (at < cols.end) body(first_lanes{at, cols.end - at});
}

// Calls step(i) for each i below Count, written out so that arrays stay in registers.
template <class Step, std::size_t... Each>
SOFTNORM_INLINE void unroll(const Step& step, std::index_sequence<Each...> /*each*/) {
  (step(index{Each}), ...);
}

template <index Count, class Step>
SOFTNORM_INLINE void unroll(const Step& step) {
  unroll(step, std::make_index_sequence<Count>{});
}

// Functions that several operators map, as types, so that they share one compiled loop.
struct identity {
  template <class V>
  SOFTNORM_INLINE V operator()(const V& v) const {
    return v;
  }
};

struct addition {
  template <class V, class W>
  SOFTNORM_INLINE V operator()(const V& a, const W& b) const {
    return a + b;
  }
};

struct multiplication {
  template <class V, class W>
  SOFTNORM_INLINE V operator()(const V& a, const W& b) const {
    return a * b;
  }
};

struct fused_multiply_add {
  template <class V, class W>
  SOFTNORM_INLINE V operator()(const V& a, const W& b, const W& c) const {
    return fma(a, b, c);
  }
};

inline constexpr identity unchanged;
inline constexpr addition plus;
inline constexpr multiplication times;
inline constexpr fused_multiply_add times_plus;

SOFTNORM_END
