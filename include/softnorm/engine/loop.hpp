// The one loop over a row's elements, with its unrolling and its tail.
#pragma once

#include <softnorm/core/range.hpp>
#include <softnorm/simd/simd.hpp>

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

// The values of a step of four registers. The other steps have a bare value. A variable of this
// type is never const, since GCC would then keep it on the stack.
template <class Value>
struct four {
  Value a, b, c, d;
};

template <int Nth, class Value>
SOFTNORM_INLINE const Value& nth(const four<Value>& values) {
  return Nth == 0 ? values.a : Nth == 1 ? values.b : Nth == 2 ? values.c : values.d;
}

template <int Nth, class Value>
SOFTNORM_INLINE const Value& nth(const Value& same_for_all) {
  return same_for_all;
}

// f of each register of a step, which the first argument has all of.
template <class Function, class First, class... More>
SOFTNORM_INLINE auto each(const Function& f, const four<First>& first, const More&... more) {
  return four<decltype(f(first.a, nth<0>(more)...))>{
      f(first.a, nth<0>(more)...), f(first.b, nth<1>(more)...), f(first.c, nth<2>(more)...),
      f(first.d, nth<3>(more)...)};
}

template <class Function, class First, class... More>
SOFTNORM_INLINE auto each(const Function& f, const First& first, const More&... more) {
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
  template <class Value>
  SOFTNORM_INLINE Value operator()(Value value) const {
    return value;
  }
};

struct addition {
  template <class Value>
  SOFTNORM_INLINE Value operator()(Value a, Value b) const {
    return a + b;
  }
};

struct multiplication {
  template <class Value>
  SOFTNORM_INLINE Value operator()(Value a, Value b) const {
    return a * b;
  }
};

struct fused_multiply_add {
  template <class Value>
  SOFTNORM_INLINE Value operator()(Value a, Value b, Value c) const {
    return fma(a, b, c);
  }
};

inline constexpr identity unchanged;
inline constexpr addition plus;
inline constexpr multiplication times;
inline constexpr fused_multiply_add times_plus;

SOFTNORM_END
