// The compiled loop of a pass, over a window of rows in memory.
#pragma once

#include <softnorm/engine/codec.hpp>
#include <softnorm/engine/reducers.hpp>

SOFTNORM_BEGIN_DETAIL

// A function that derives from this is called as f(step, arguments...) and loads its own values,
// so that it can branch once for four registers.
struct stepwise {};

// A function that derives from this is long or seldom run, so its loop is not unrolled and converts
// no halves. That makes a sixth of the code.
struct compact_loop {};

// A function that derives from this may meet halves in any pass, so its loop always has both forms.
struct converting_loop {};

// The same for one that is long enough to hide the tests of the types, and has only that form.
struct coded_loop {};

// The usual kind, which needs no base.
struct unrolled_loop {};

// The base for a function that wraps another, so that it is compact if that one is.
template <class Function>
using loop_kind_of =
    std::conditional_t<std::is_base_of_v<compact_loop, Function>, compact_loop, unrolled_loop>;

template <class Function>
struct compact_function : compact_loop {
  Function f;

  template <class... Values>
  SOFTNORM_CALLS_BACK auto operator()(const Values&... values) const {
    return f(values...);
  }
};

template <class Function>
SOFTNORM_INLINE compact_function<Function> compact(const Function& f) {
  return {{}, f};
}

// What stands for a source among a loop's arguments. Its memory is in the slot of the same number.
template <bool Flags>
struct row_argument {};

template <class Argument>
inline constexpr bool is_row_argument = false;
template <bool Flags>
inline constexpr bool is_row_argument<row_argument<Flags>> = true;

template <class Function, class Step, class... Arguments>
SOFTNORM_IN_LOOP inline auto apply(const Function& f, Step step, const Arguments&... arguments) {
  if constexpr (std::is_base_of_v<stepwise, Function>) {
    return f(step, arguments...);
  } else {
    return each(f, load(arguments, step)...);
  }
}

// A source's rows, as the loop holds them.
template <class T, bool Coded, bool Flags>
struct coded_rows {
  tile_memory memory;

  SOFTNORM_INLINE row_codec<T, Coded, Flags> for_row(index row) const { return {memory, row}; }
};

template <class T, bool Coded, bool Flags>
SOFTNORM_INLINE coded_rows<T, Coded, Flags> in_loop(row_argument<Flags> /*source*/,
                                                    const tile_memory* memory) {
  return {*memory};
}

// A value with a lane for each row stays in memory, from where a lane is cheapest to broadcast.
template <class Value>
struct row_values {
  const Value& lanes;

  SOFTNORM_INLINE auto for_row(index row) const { return detail::for_row(lanes, row, 0); }
};

template <class T, bool Coded, class Value>
SOFTNORM_INLINE row_values<Value> in_loop(const Value& value, const tile_memory* /*none*/) {
  return {value};
}

// True if a pass has the time to prefetch the next tile. Those that first read a tile do not, since
// they wait for memory themselves.
template <class Reducer, bool Writes, class Function>
inline constexpr bool hides_prefetches =
    !is_maximum<Reducer> && !is_count<Reducer> && (Writes || !std::is_same_v<Function, identity>);

// One kind of step along one row, from `step` to the column `end`.
template <class T, bool Writes, class Reducer, class Step, class Function, class Output,
          class... Arguments>
SOFTNORM_IN_LOOP inline void run_steps(const lookahead& upcoming, index row,
                                       typename Reducer::partial& partial, Step step, index end,
                                       Function f, Output out, Arguments... arguments) {
  constexpr bool unrolled = std::is_same_v<Step, four_registers>;
  const bool prefetches =
      unrolled && hides_prefetches<Reducer, Writes, Function> && upcoming.rows != 0;
  Reducer reducer(partial);
  do {
    auto values = apply(f, step, arguments...);
    reducer.add(step, values);
    if constexpr (Writes) out.store(step, values);
    if (SOFTNORM_UNLIKELY(prefetches)) upcoming.fetch<T>(row, step.at);
    step.at += (unrolled ? 4 : 1) * vec<T>::size;
  } while (!std::is_same_v<Step, first_lanes> && step.at < end);
  if constexpr (!std::is_same_v<Reducer, no_reduction>) partial = reducer.result();
}

// Rows with the same columns take each kind of step together, so a short row costs little more than
// its arithmetic. A row's own steps come in the same order whatever rows are beside it.
template <class T, class Reducer, bool Writes, class Function, class... Rows>
SOFTNORM_IN_LOOP inline void loop_over(interval alike, interval cols, const lookahead& upcoming,
                                       typename Reducer::partial* partials, const Function& f,
                                       Rows... rows) {
  constexpr index width = vec<T>::size;
  index at = cols.begin;
  const auto take = [&](auto step, index end) SOFTNORM_IN_LOOP {
    index row = alike.begin;
    do {
      run_steps<T, Writes, Reducer>(upcoming, row, partials[row], step, end, for_row(f, row, 0),
                                    rows.for_row(row)...);
    } while (++row < alike.end);
    at = end;
  };
  if constexpr (!std::is_base_of_v<compact_loop, Function>) {
    if (cols.size() >= 4 * width) take(four_registers{at}, at + (cols.size() & -(4 * width)));
  }
  if (cols.end - at >= width) take(one_register{at}, at + ((cols.end - at) & -width));
  if (at < cols.end) take(first_lanes{at, cols.end - at}, cols.end);
}

template <class T, class Reducer, bool Writes, class Function, class... Rows>
SOFTNORM_IN_LOOP inline void loop_over_window(const window<T>& w,
                                              typename Reducer::partial* partials,
                                              const Function& f, Rows... rows) {
  index first = w.first_row;
  do {
    const index last = w.ragged ? first + 1 : w.last_row;
    loop_over<T, Reducer, Writes>({first, last}, w.cols[first], w.upcoming, partials, f, rows...);
    first = last;
  } while (first < w.last_row);
}

// The memory of each argument, or null, and then the output's.
using pass_arrays = const tile_memory* const*;

template <class T, class Reducer, bool Writes, bool Coded, std::size_t... Slot, class Function,
          class... Arguments>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void loop_over_rows(const window<T>& w, pass_arrays arrays,
                                                       typename Reducer::partial* partials,
                                                       std::index_sequence<Slot...> /*arrays*/,
                                                       const Function& f,
                                                       const Arguments&... arguments) {
  loop_over_window<T, Reducer, Writes>(
      w, partials, f,
      coded_rows<T, Coded, false>{Writes ? *arrays[sizeof...(Slot)] : tile_memory{}},
      in_loop<T, Coded>(arguments, arrays[Slot])...);
}

SOFTNORM_END
