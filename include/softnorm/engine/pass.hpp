// How a pass runs: one compiled loop over rows in memory, and a driver that brings it, block by
// block, whatever is not there.
#pragma once

#include <softnorm/engine/reducers.hpp>
#include <softnorm/engine/source.hpp>

SOFTNORM_BEGIN_DETAIL

// A function that derives from this is called as f(step, arguments...) and loads its own values,
// so that it can branch once for four registers.
struct stepwise {};

// A function that derives from this is long or seldom run, so its loop is not unrolled and converts
// no halves. That makes a sixth of the code.
struct compact_loop {};

template <class Function>
struct compact_function : compact_loop {
  Function f;

  template <class... Values>
  SOFTNORM_INLINE auto operator()(const Values&... values) const {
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

// The passes that first read a tile wait for memory themselves.
template <class Reducer, bool Writes, class Function>
inline constexpr bool hides_prefetches =
    !is_maximum<Reducer> && (Writes || !std::is_same_v<Function, identity>);

// One kind of step along one row, from `step` to the column `end`.
template <class T, bool Writes, class Reducer, class Step, class Function, class Output,
          class... Arguments>
SOFTNORM_IN_LOOP inline void run_steps(const window<T>& w, index row,
                                       typename Reducer::partial& partial, Step step, index end,
                                       Function f, Output out, Arguments... arguments) {
  constexpr bool unrolled = std::is_same_v<Step, four_registers>;
  const bool prefetches =
      unrolled && hides_prefetches<Reducer, Writes, Function> && w.upcoming.rows != 0;
  Reducer reducer(partial);
  do {
    auto values = apply(f, step, arguments...);
    reducer.add(step, values);
    if constexpr (Writes) out.store(step, values);
    if (SOFTNORM_UNLIKELY(prefetches)) w.upcoming.template fetch<T>(row, step.at);
    step.at = opaque(step.at + (unrolled ? 4 : 1) * vec<T>::size);
  } while (!std::is_same_v<Step, first_lanes> && step.at < end);
  if constexpr (!std::is_same_v<Reducer, no_reduction>) partial = reducer.result();
}

// Rows with the same columns take each kind of step together, so a short row costs little more than
// its arithmetic. A row's own steps come in the same order whatever rows are beside it.
template <class T, class Reducer, bool Writes, class Function, class... Rows>
SOFTNORM_IN_LOOP inline void loop_over(const window<T>& w, typename Reducer::partial* partials,
                                       const Function& f, Rows... rows) {
  constexpr index width = vec<T>::size;
  index first = w.first_row;
  do {
    const index last = w.ragged ? first + 1 : w.last_row;
    const interval cols = w.cols[first];
    index at = cols.begin;
    const auto take = [&](auto step, index end) SOFTNORM_IN_LOOP {
      index row = first;
      do {
        run_steps<T, Writes, Reducer>(w, row, partials[row], step, end, for_row(f, row, 0),
                                      rows.for_row(row)...);
      } while ((row = opaque(row + 1)) < last);
      at = end;
    };
    if constexpr (!std::is_base_of_v<compact_loop, Function>) {
      if (cols.size() >= 4 * width) take(four_registers{at}, at + (cols.size() & -(4 * width)));
    }
    if (cols.end - at >= width) take(one_register{at}, at + ((cols.end - at) & -width));
    if (at < cols.end) take(first_lanes{at, cols.end - at}, cols.end);
    first = last;
  } while (first < w.last_row);
}

// The memory of each argument, or null, and then the output's.
using pass_slots = const tile_memory* const*;

template <class T, class Reducer, bool Writes, bool Coded, std::size_t... Slot, class Function,
          class... Arguments>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void loop_over_rows(const window<T>& w, pass_slots slots,
                                                       typename Reducer::partial* partials,
                                                       std::index_sequence<Slot...> /*slots*/,
                                                       const Function& f,
                                                       const Arguments&... arguments) {
  loop_over<T, Reducer, Writes>(
      w, partials, f, coded_rows<T, Coded, false>{Writes ? *slots[sizeof...(Slot)] : tile_memory{}},
      in_loop<T, Coded>(arguments, slots[Slot])...);
}

// A pass with its types erased, so that one driver serves all.
template <class T>
struct erased_pass {
  static constexpr index most_slots = 10;

  pass_slots slots;
  index inputs;
  unsigned reaches;  // what its loop can reach without a block
  bool across;
  function_ref<void(const window<T>&, pass_slots, void* partials, bool coded)> loop;
};

// Runs a pass on a window in blocks: several short rows at a time, or a part of a long one.
template <class T>
class block_driver {
 public:
  block_driver(const erased_pass<T>& pass, const window<T>& w, void* partials)
      : pass_(pass), window_(w), partials_(partials), out_(pass.slots[pass.inputs]) {
    SOFTNORM_ASSERT(pass.inputs < erased_pass<T>::most_slots);
  }

  // Takes a block of the stack for each slot from `slot` on that needs one, and then runs.
  SOFTNORM_NOINLINE void run(index slot = 0) {
    for (; slot <= pass_.inputs; ++slot) {
      slots_[slot] = pass_.slots[slot];
      const unsigned needs = slots_[slot] != nullptr ? slots_[slot]->needs : 0U;
      if ((needs & ~(pass_.reaches | streamed)) != 0) return run_with_block(slot);
      needs_ |= needs;
    }
    each_block();
  }

 private:
  struct stage {
    index slot;
    T* block;
    tile_memory memory;
    stage* next;
  };

  SOFTNORM_NOINLINE void run_with_block(index slot) {
    buffer<T> block;
    stage own{slot, block.values, {}, stages_};
    stages_ = &own;
    slots_[slot] = &own.memory;
    run(slot + 1);
    stages_ = own.next;
  }

  SOFTNORM_INLINE void each_block() {
    constexpr index width = vec<T>::size;
    const bool streams = (needs_ & streamed) != 0;
    if (stages_ == nullptr && !streams) return run_block(window_, 0);
    // Rows that lie side by side are read together, however long they are.
    const bool together = pass_.across && !streams;
    const index pitch = together
                            ? block_size<T> / width
                            : clamp(round_up(window_.span.size(), width), width, block_size<T>);
    const index height = streams ? 1 : block_size<T> / pitch;
    for (index first = window_.first_row; first < window_.last_row; first += height) {
      const interval cols = height == 1 ? window_.cols[first] : window_.span;
      for (index begin = cols.begin, end = 0; begin < cols.end; begin = end) {
        end = stages_ != nullptr ? lesser(begin + pitch, cols.end) : cols.end;
        if (streams) end = start_streaming(first, begin, end);
        run_block(window_.part(first, lesser(first + height, window_.last_row), {begin, end}),
                  pitch);
      }
    }
  }

  // Streaming stores start at a cache line, so the elements before it are a block of their own.
  index start_streaming(index row, index begin, index end) {
    const auto address = reinterpret_cast<std::uintptr_t>(out_->row_as<T>(row) + begin);
    const auto head = static_cast<index>((0 - address) % 64 / sizeof(T));
    unstreamed_ = out_->cached();
    slots_[pass_.inputs] = head == 0 ? out_ : &unstreamed_;
    return head == 0 ? end : lesser(begin + head, end);
  }

  SOFTNORM_NOINLINE void run_block(const window<T>& w, index pitch) {
    for (stage* each = stages_; each != nullptr; each = each->next) {
      each->memory = memory_at(each->block, pitch, w.first_row, w.span.begin);
      if (each->slot < pass_.inputs)
        static_cast<const source<T>*>(pass_.slots[each->slot])->read(w, each->memory);
    }
    pass_.loop(w, slots_, partials_, needs_ != in_place);
    if (stages_ != nullptr && stages_->slot == pass_.inputs)
      write_window(stages_->memory, w, *out_);
  }

  const erased_pass<T>& pass_;
  const window<T>& window_;
  void* partials_;
  const tile_memory* out_;
  tile_memory unstreamed_;
  unsigned needs_ = 0;
  stage* stages_ = nullptr;  // the last slot first
  const tile_memory* slots_[erased_pass<T>::most_slots];
};

// A long tile is reduced segment by segment, and the segments are merged in order, whichever
// threads ran them.
template <class Reducer, class T>
SOFTNORM_NOINLINE void run_in_segments(const erased_pass<T>& pass, const tile<T>& shape,
                                       typename Reducer::partial* totals) {
  if (!shape.is_segmented()) return block_driver<T>(pass, shape, totals).run();
  const segments cut(shape.span);
  const index at_once = shape.threads != nullptr ? cut.count : 1;
  const index height = shape.height();
  SOFTNORM_ASSERT(at_once * height <= most_segments);
  typename Reducer::partial partials[most_segments];
  for (index first = 0; first < cut.count; first += at_once) {
    for (index i = 0; i < at_once * height; ++i) partials[i] = Reducer::empty();
    each_task(shape.threads, at_once, [&](index nth) {
      block_driver<T>(pass, shape.part(0, height, cut[first + nth]), partials + nth).run();
      if (shape.threads != nullptr) vec<T>::fence();
    });
    for (index i = 0; i < at_once * height; ++i)
      totals[i % height] = Reducer::merge(totals[i % height], partials[i]);
  }
}

SOFTNORM_END
