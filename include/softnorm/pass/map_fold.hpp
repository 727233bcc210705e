// The passes that formulas are written in.
//
// The arguments after `f` are sources, which give f a register of a row's elements at a time, or
// values with a lane for each row, which give it that row's. The first is a source. A fold returns
// a lane for each row.
#pragma once

#include <softnorm/pass/pass.hpp>

SOFTNORM_BEGIN_DETAIL

// y = f(arguments...)
template <class T, class Function, class... More>
SOFTNORM_INLINE void map(const tile_memory& y, const Function& f, const source<T>& first,
                         const More&... more) {
  pass_for<T, no_reduction, results::stored_and_reduced, Function, source<T>, More...>::run(
      first.shape, y, f, first, more...);
}

// Each row's reduction of f(arguments...).
template <class Reducer, class T, class Function, class... More>
SOFTNORM_INLINE auto fold(const Function& f, const source<T>& first, const More&... more) {
  return pass_for<T, Reducer, results::reduced, Function, source<T>, More...>::run(
      first.shape, {}, f, first, more...);
}

// `map` and `fold` in one loop. y does not bypass the cache, which would regroup the terms of a
// sum.
template <class Reducer, class T, class Function, class... More>
SOFTNORM_INLINE auto map_fold(const tile_memory& y, const Function& f, const source<T>& first,
                              const More&... more) {
  SOFTNORM_ASSERT(!is_quantized(y.type));  // whose codec may ask for a value twice
  return pass_for<T, Reducer, results::stored_and_reduced, Function, source<T>, More...>::run(
      first.shape, y.cached(), f, first, more...);
}

// `map_fold` to a sum, for an f that needs every register, as an exponential does. A second loop
// adds the results while they are in the L1 cache.
template <class T, class Function, class... More>
SOFTNORM_INLINE wide<T> map_sum(const tile_memory& y, const Function& f, const source<T>& first,
                                const More&... more) {
  return pass_for<T, sum<T>, results::stored_then_summed, Function, source<T>, More...>::run(
      first.shape, y.cached(), f, first, more...);
}

// Puts f(arguments...) in `to` for a patch of the tile.
template <class T, class Function, class... More>
SOFTNORM_INLINE void map_patch(const patch<T>& area, const tile_memory& to, const Function& f,
                               const source<T>& first, const More&... more) {
  no_reduction::partial none[vec<T>::size];
  pass_for<T, no_reduction, results::stored_and_reduced, Function, source<T>, More...>::run_on(
      first.shape, area, none, to, f, first, more...);
}

// How `derive` keeps an argument: a source by reference, and anything else as a copy.
template <class Value>
struct kept_argument {
  std::conditional_t<is_source<Value>, const Value&, Value> value;
};

// The source of f(arguments...), computed when it is read.
template <class T, class Function, class... More>
SOFTNORM_INLINE auto derive(const Function& f, const source<T>& first, const More&... more) {
  const auto bind = [&](const auto&... kept) SOFTNORM_LAMBDA {
    return generate(first.shape, [=](const patch<T>& area, const tile_memory& to) {
      map_patch(area, to, f, kept.value...);
    });
  };
  return bind(kept_argument<source<T>>{first}, kept_argument<More>{more}...);
}

template <class T, class Function>
struct of_column : stepwise {
  static constexpr loop_form form = loop_form::compact;
  Function f;
  index first;

  template <class Step, class Row, class... Values>
  SOFTNORM_INLINE vec<T> operator()(Step step, const Row& /*none*/, const Values&... values) const {
    static_assert(sizeof...(Values) > 0, "or the loop would join the rows, and number them as one");
    return f(vec<T>::ramp() + static_cast<T>(first + step.at), values...);
  }
};

// y = f(first + the column's number, values...), which reads no array.
template <class T, class Function, class... Values>
SOFTNORM_INLINE void map_columns(tile<T>& shape, index first, const Function& f,
                                 const Values&... values) {
  map(shape.y, of_column<T, Function>{{}, f, first}, source<T>(shape, tile_memory{}), values...);
}

// Each row's largest value: NaN if any is, and -inf if the row is empty.
template <class T>
SOFTNORM_NOINLINE vec<T> max_of(const source<T>& values) {
  return fold<maximum<T>>(unchanged, values);
}

template <class T>
SOFTNORM_NOINLINE wide<T> sum_of(const source<T>& values) {
  return fold<sum<T>>(unchanged, values);
}

// y = values that have to be made.
template <class T>
SOFTNORM_INLINE void write(const tile_memory& y, source<T>& values) {
  y.cached().is_plain() ? values.materialize(y.cached()) : map(y, unchanged, values);
}

SOFTNORM_END
