// The vocabulary in which operators are written. Each of these is one pass over a tile.
//
// The arguments after `f` are sources, which give f a register of a row's elements at a time, or
// values with a lane for each row, which give it that row's. The first is a source. A fold returns
// a lane for each row.
#pragma once

#include <softnorm/engine/blocks.hpp>

SOFTNORM_BEGIN_DETAIL

template <class Value>
SOFTNORM_INLINE const tile_memory* slot_for([[maybe_unused]] const Value& value) {
  if constexpr (std::is_base_of_v<tile_memory, Value>) {
    return &value;
  } else {
    return nullptr;
  }
}

template <class T, class Value>
SOFTNORM_INLINE decltype(auto) loop_argument([[maybe_unused]] const Value& value) {
  if constexpr (std::is_base_of_v<source<T>, Value>) {
    return row_argument<std::is_same_v<Value, flag_source<T>>>{};
  } else {
    return value;
  }
}

// Calls visit(window) for parts of `w` that stay in the L1 cache.
template <class T, class Visit>
SOFTNORM_INLINE void each_cached_part(const window<T>& w, const Visit& visit) {
  const bool is_long = w.last_row - w.first_row == 1 && !w.ragged && w.span.size() > tile_size<T>;
  window<T> part;
  for (index begin = w.span.begin; begin < w.span.end; begin += tile_size<T> / 2) {
    if (is_long)
      part = w.part(w.first_row, w.last_row, {begin, lesser(begin + tile_size<T> / 2, w.span.end)});
    visit(is_long ? part : w);
    if (!is_long) return;
  }
}

// The forms that a loop is compiled in: for rows of T, for rows that convert in registers, or both.
// Only a pass that meets the caller's arrays first or last needs to convert.
enum class forms { plain, plain_and_coded, coded };

template <class T, class Reducer, bool Writes, forms Forms>
struct pass_of {
  using partial = typename Reducer::partial;

  template <class Function>
  static constexpr forms forms_of =
      !is_float<T> || std::is_base_of_v<compact_loop, Function> ? forms::plain
      : std::is_base_of_v<coded_loop, Function>                 ? forms::coded
      : std::is_base_of_v<converting_loop, Function>            ? forms::plain_and_coded
                                                                : Forms;
  template <class Function>
  static constexpr bool converts = forms_of<Function> != forms::plain;

  // Terms that are stored anyway are added up by a loop of their own, which operators share.
  template <class Function, class... Arguments>
  static SOFTNORM_NOINLINE void store_then_add(const window<T>& w, pass_arrays arrays,
                                               partial* partials, bool coded, const Function& f,
                                               const Arguments&... arguments) {
    const tile_memory* const terms[] = {arrays[sizeof...(Arguments)], nullptr};
    no_reduction::partial none[vec<T>::size];
    each_cached_part<T>(w, [&](const window<T>& part) SOFTNORM_LAMBDA {
      pass_of<T, no_reduction, true, Forms>::loop(part, arrays, none, coded, f, arguments...);
      pass_of<T, once_stored<Reducer>, false, forms::plain>::loop(part, terms, partials, false,
                                                                  unchanged, row_argument<false>{});
    });
  }

  template <class Function, class... Arguments>
  static SOFTNORM_INLINE void loop(const window<T>& w, pass_arrays arrays, partial* partials,
                                   bool coded, const Function& f, const Arguments&... arguments) {
    constexpr auto each_slot = std::index_sequence_for<Arguments...>{};
    constexpr bool always = forms_of<Function> == forms::coded;
    using reducer = std::conditional_t<Writes, once_stored<Reducer>, Reducer>;
    SOFTNORM_ASSERT(w.first_row < w.last_row);
    if constexpr (Writes && !adds_while_storing<T> && !std::is_same_v<Reducer, reducer>) {
      store_then_add(w, arrays, partials, coded, f, arguments...);
    } else if (converts<Function> && coded) {
      loop_over_rows<T, reducer, Writes, converts<Function>>(w, arrays, partials, each_slot, f,
                                                             arguments...);
    } else {
      loop_over_rows<T, reducer, Writes, always>(w, arrays, partials, each_slot, f, arguments...);
    }
  }

  // On a window of the tile, or on all of it if `Whole`.
  template <bool Whole, class Function, class... Arguments>
  static SOFTNORM_INLINE void run(const tile<T>& shape, const window<T>& w, pass_arrays arrays,
                                  partial* partials, const Function& f,
                                  const Arguments&... arguments) {
    constexpr index inputs = sizeof...(Arguments);
    constexpr unsigned reaches = converts<Function> ? converted : in_place;
    unsigned needs = Writes ? arrays[inputs]->needs : 0U;
    index slot = 0;
    ((needs |= is_row_argument<Arguments> ? arrays[slot]->needs : 0U, ++slot), ...);
    if (needs <= reaches && !(Whole && shape.is_segmented()))
      return loop(w, arrays, partials, needs != in_place, f, arguments...);

    const auto erased = [&](const window<T>& block, pass_arrays memory, void* results, bool coded) {
      loop(block, memory, static_cast<partial*>(results), coded, f, arguments...);
    };
    const erased_pass<T> pass{arrays, inputs, reaches, shape.across, erased};
    if constexpr (Whole) {
      run_whole_tile<once_stored<Reducer>, Writes>(pass, shape, partials);
    } else {
      block_driver<T>(pass, w, partials).run();
    }
  }
};

// The pass behind `map`, `fold` and `map_fold`. It reduces f(arguments...), and with `Writes` also
// stores it in `out`.
template <class Reducer, bool Writes, forms Forms, class T, class Function, class... More>
SOFTNORM_INLINE auto sweep(const tile_memory* out, const Function& f, const source<T>& first,
                           const More&... more) {
  tile<T>& shape = first.shape;
  const tile_memory* const arrays[] = {&first, slot_for(more)..., out};
  partial_results<Reducer, T> partials(shape.height());
  pass_of<T, Reducer, Writes, Forms>::template run<true>(
      shape, shape, arrays, partials.rows, f, row_argument<false>{}, loop_argument<T>(more)...);
  if (hides_prefetches<Reducer, Writes, Function> && shape.threads == nullptr)
    shape.upcoming.rows = 0;
  return partials.finish(shape.height());
}

// y = f(arguments...)
template <forms Forms = forms::plain_and_coded, class T, class Function, class... More>
SOFTNORM_INLINE void map(const tile_memory& y, const Function& f, const source<T>& first,
                         const More&... more) {
  sweep<no_reduction, true, Forms>(&y, f, first, more...);
}

template <class T, class Function>
struct of_column : stepwise, compact_loop {
  Function f;
  index first;

  template <class Step, class Row, class... Values>
  SOFTNORM_INLINE vec<T> operator()(Step step, const Row& /*none*/, const Values&... values) const {
    return f(vec<T>::ramp() + static_cast<T>(first + step.at), values...);
  }
};

// y = f(first + the column's number, values...), which reads no array.
template <class T, class Function, class... Values>
SOFTNORM_INLINE void map_columns(tile<T>& shape, index first, const Function& f,
                                 const Values&... values) {
  map(shape.y, of_column<T, Function>{{}, {}, f, first}, source<T>(shape, tile_memory{}),
      values...);
}

// Each row's reduction of f(arguments...).
template <class Reducer, class T, class Function, class... More>
SOFTNORM_INLINE auto fold(const Function& f, const source<T>& first, const More&... more) {
  constexpr forms compiled = reads_halves<Reducer> ? forms::plain_and_coded : forms::plain;
  return sweep<Reducer, false, compiled>(nullptr, f, first, more...);
}

// `map` and `fold` at once. The values are not streamed, which would regroup the terms of a sum.
template <class Reducer, class T, class Function, class... More>
SOFTNORM_INLINE auto map_fold(const tile_memory& y, const Function& f, const source<T>& first,
                              const More&... more) {
  const tile_memory out = y.cached();
  return sweep<Reducer, true, forms::plain>(&out, f, first, more...);
}

// The source of f(arguments...), computed when it is read. It copies all but the sources. With a
// `Reducer` it shares its loop with the `map_fold` of the same function.
template <class Reducer = no_reduction, class T, class Function, class... More>
SOFTNORM_INLINE auto derive(const Function& f, const source<T>& first, const More&... more) {
  struct all_slots {
    const tile_memory* of[sizeof...(More) + 2];
  };
  const all_slots inputs{{&first, slot_for(more)..., nullptr}};
  const auto bind = [&](const auto&... arguments) SOFTNORM_LAMBDA {
    return generate(first.shape,
                    [=, &shape = first.shape](const window<T>& w, const tile_memory& to) {
                      all_slots arrays = inputs;
                      arrays.of[sizeof...(More) + 1] = &to;
                      partial_results<Reducer, T> unused(vec<T>::size);
                      pass_of<T, Reducer, true, forms::plain>::template run<false>(
                          shape, w, arrays.of, unused.rows, f, arguments...);
                    });
  };
  return bind(row_argument<false>{}, loop_argument<T>(more)...);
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
  y.cached().needs == in_place ? values.materialize(y.cached()) : map(y, unchanged, values);
}

template <class T>
void fill_rows(const tile_memory& y, const tile<T>& shape, row_set rows, T value) {
  const auto fill = [&](const window<T>& w, const tile_memory& to) {
    for (index row = w.first_row; row < w.last_row; ++row) {
      if (has_row(rows & shape.active, row))
        fill_line(to.row(row).from(w.cols[row].begin), w.cols[row].size(), value);
    }
  };
  is_quantized(y.type) ? write_quantized<T>(y, shape, rows & shape.active, fill) : fill(shape, y);
}

SOFTNORM_END
