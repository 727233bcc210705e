// The one loop. It applies a function along a patch's rows, and stores or reduces the results.
#pragma once

#include <softnorm/driver/blocks.hpp>
#include <softnorm/pass/reducers.hpp>

SOFTNORM_BEGIN_DETAIL

// How a function's loop is compiled. The function says so in a member called `form`. Halves reach
// a loop that does not convert them through a block on the stack.
enum class loop_form {
  compact,     // a register at a time, in a sixth of the code: for what is long or seldom run
  unrolled,    // four registers in step; the default
  converting,  // the same, but it tests each array's type and converts halves in registers
  dual,        // both of those two, for a function so short that the tests would show
  hot          // and a third copy, inlined: for what engines call most on short rows
};

template <class Function, class = void>
inline constexpr loop_form loop_form_of = loop_form::unrolled;
template <class Function>
inline constexpr loop_form loop_form_of<Function, std::void_t<decltype(Function::form)>> =
    Function::form;

template <loop_form Form, class Function>
struct in_form : Function {
  static constexpr loop_form form = Form;
};

template <class Function>
SOFTNORM_INLINE in_form<loop_form::compact, Function> compact(const Function& f) {
  return {f};
}

template <class Function>
SOFTNORM_INLINE in_form<loop_form::converting, Function> converting(const Function& f) {
  return {f};
}

template <class Function>
SOFTNORM_INLINE in_form<loop_form::dual, Function> dual(const Function& f) {
  return {f};
}

template <class Function>
SOFTNORM_INLINE in_form<loop_form::hot, Function> hot(const Function& f) {
  return {f};
}

// A function that derives from this is called as f(step, arguments...) and loads its own values,
// so that it can branch once for four registers.
struct stepwise {};

template <class Function, class Step, class... Arguments>
SOFTNORM_IN_LOOP inline auto apply(const Function& f, Step step, const Arguments&... arguments) {
  if constexpr (std::is_base_of_v<stepwise, Function>) {
    return f(step, arguments...);
  } else {
    return each(f, load(arguments, step)...);
  }
}

// A source or an output, as a loop holds it.
template <class Pointer>
struct held_rows {
  char* data;
  index row_bytes;
  element type;
  bool bypasses_cache;

  SOFTNORM_INLINE explicit held_rows(const tile_memory& memory, bool may_bypass = false)
      : data(memory.data),
        row_bytes(memory.row_bytes),
        type(memory.type),
        bypasses_cache(may_bypass && memory.needs == uncached) {}

  SOFTNORM_INLINE Pointer for_row(index row) const {
    return {opaque(data + row * row_bytes), type, bypasses_cache};
  }
  SOFTNORM_INLINE bool has_no_gaps(index bytes) const {
    return row_bytes == bytes || data == nullptr;
  }
};

// A value with a lane for each row stays in memory, from where a lane is cheapest to broadcast.
template <class Value>
struct held_lanes {
  const Value& lanes;

  SOFTNORM_INLINE auto for_row(index row) const { return detail::for_row(lanes, row, 0); }
};

// All kinds of source are one of these two to a loop, so that they share it.
template <class T, class Value>
using argument_for = std::conditional_t<std::is_base_of_v<source<T>, Value> &&
                                            !std::is_same_v<Value, flag_source<T>>,
                                        source<T>, Value>;

template <class Argument>
inline constexpr bool is_source = std::is_base_of_v<tile_memory, Argument>;

template <class T, bool Converts, class Argument>
SOFTNORM_INLINE auto hold(const Argument& argument) {
  if constexpr (is_source<Argument>) {
    return held_rows<pointer_for<T, Converts, std::is_same_v<Argument, flag_source<T>>>>(argument);
  } else {
    return held_lanes<Argument>{argument};
  }
}

template <class Function, class = void>
inline constexpr bool differs_by_row = false;
template <class Function>
inline constexpr bool differs_by_row<Function, std::void_t<decltype(&Function::for_row)>> = true;

template <class T, class Reducer, bool Writes, class Function, class... Arguments>
class loop {
  using partial = typename Reducer::partial;
  static constexpr index lanes = vec<T>::size;

 public:
  // True if it has the time to prefetch the next tile. Those that first read a tile have not, since
  // they wait for memory themselves.
  static constexpr bool prefetches = !is_maximum<Reducer> && !is_count<Reducer> &&
                                     (Writes || !std::is_base_of_v<identity, Function>);

  // On any patch that the driver brings.
  template <bool Converts>
  static SOFTNORM_NOINLINE SOFTNORM_FLATTEN void run(const patch<T>& area, pass_arguments given,
                                                     void* partials) {
    unpack<Converts>(area, given, static_cast<partial*>(partials),
                     std::index_sequence_for<Arguments...>{});
  }

  // On a whole tile of plain rows, with nothing to prefetch.
  static SOFTNORM_CALLS_BACK void run_inlined(const tile<T>& shape, partial* partials,
                                              const tile_memory& out, const Function& f,
                                              const Arguments&... arguments) {
    over_patch<joins_rows>(shape, 0, lookahead{}, partials, f, held_rows<row_pointer<T>>(out),
                           hold<T, false>(arguments)...);
  }

 private:
  // Rows without gaps are one long row to a map that is the same for them all.
  static constexpr bool joins_rows = std::is_same_v<Reducer, no_reduction> &&
                                     !differs_by_row<Function> && (is_source<Arguments> && ...);

  template <bool Converts, std::size_t... Nth>
  static SOFTNORM_IN_LOOP void unpack(const patch<T>& area, pass_arguments given, partial* partials,
                                      std::index_sequence<Nth...> /*each*/) {
    over_patch<joins_rows && !Converts>(
        area, area.first_row, area.upcoming, partials,
        *static_cast<const Function*>(given[function_at]),
        held_rows<pointer_for<T, Converts>>(Writes ? memory_in(given, output_at) : tile_memory{},
                                            true),
        hold<T, Converts>(*static_cast<const Arguments*>(given[inputs_at + Nth]))...);
  }

  template <bool Joins, class... Held>
  static SOFTNORM_IN_LOOP void over_patch(const patch<T>& area, index first,
                                          const lookahead& upcoming, partial* partials,
                                          const Function& f, Held... held) {
    do {
      const index last = area.ragged ? first + 1 : area.last_row;
      over_rows<Joins>({first, last}, area.cols[first], upcoming, partials, f, held...);
      first = last;
    } while (first < area.last_row);
  }

  // Rows with the same columns take each kind of step together, so a short row costs little more
  // than its arithmetic. A row's own steps come in the same order whatever rows are beside it.
  template <bool Joins, class... Held>
  static SOFTNORM_IN_LOOP void over_rows(interval rows, interval cols, const lookahead& upcoming,
                                         partial* partials, const Function& f, Held... held) {
    if constexpr (Joins) {
      if ((held.has_no_gaps(cols.size() * index{sizeof(T)}) && ...)) {
        cols.end = cols.begin + rows.size() * cols.size();
        rows.end = rows.begin + 1;
      }
    }
    index at = cols.begin;
    const auto take = [&](auto step, index end) SOFTNORM_IN_LOOP {
      index row = rows.begin;
      do {
        run_steps(upcoming, row, partials[row], step, end, for_row(f, row, 0),
                  held.for_row(row)...);
      } while (++row < rows.end);
      at = end;
    };
    if constexpr (loop_form_of<Function> != loop_form::compact) {
      if (cols.size() >= 4 * lanes) take(four_registers{at}, at + (cols.size() & -(4 * lanes)));
    }
    if (cols.end - at >= lanes) take(one_register{at}, at + ((cols.end - at) & -lanes));
    if (at < cols.end) take(first_lanes{at, cols.end - at}, cols.end);
  }

  // One kind of step along one row, from `step` to the column `end`.
  template <class Step, class OwnFunction, class Output, class... Own>
  static SOFTNORM_IN_LOOP void run_steps(const lookahead& upcoming, index row, partial& kept,
                                         Step step, index end, OwnFunction f, Output out,
                                         Own... arguments) {
    constexpr bool unrolled = std::is_same_v<Step, four_registers>;
    const bool fetches = unrolled && prefetches && upcoming.rows != 0;
    Reducer reducer(kept);
    do {
      auto values = apply(f, step, arguments...);
      reducer.add(step, values);
      if constexpr (Writes) out.store(step, values);
      if (SOFTNORM_UNLIKELY(fetches)) upcoming.fetch<T>(row, step.at);
      step.at += (unrolled ? 4 : 1) * lanes;
    } while (!std::is_same_v<Step, first_lanes> && step.at < end);
    if constexpr (!std::is_same_v<Reducer, no_reduction>) kept = reducer.result();
  }
};

SOFTNORM_END
