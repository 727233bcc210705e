// Brings a pass's loop, block by block, whatever it cannot reach where it lies.
#pragma once

#include <softnorm/engine/pass.hpp>
#include <softnorm/engine/source.hpp>

SOFTNORM_BEGIN_DETAIL

// A pass with its types erased, so that one driver serves all.
template <class T>
struct erased_pass {
  static constexpr index most_slots = 10;

  pass_arrays arrays;
  index inputs;
  unsigned reaches;  // what its loop can reach without a block
  bool across;
  function_ref<void(const window<T>&, pass_arrays, void* partials, bool coded)> loop;
};

// Runs a pass on a window in blocks: several short rows at a time, or a part of a long one.
template <class T>
class block_driver {
 public:
  block_driver(const erased_pass<T>& pass, const window<T>& w, void* partials)
      : pass_(pass), window_(w), partials_(partials), out_(pass.arrays[pass.inputs]) {
    SOFTNORM_ASSERT(pass.inputs < erased_pass<T>::most_slots);
  }

  // `run`, on so few rows at a time that no block is larger than the usual one, however deep the
  // sources nest. It is for a caller that holds much of the stack already.
  static SOFTNORM_INLINE void run_in_small_blocks(const erased_pass<T>& pass, const window<T>& w,
                                                  void* partials) {
    if constexpr (across_block_size > block_size<T>) {
      const index height = pass.across ? block_size<T> / across_pitch : vec<T>::size;
      for (index first = w.first_row; first < w.last_row; first += height)
        block_driver(pass, w.part(first, lesser(first + height, w.last_row), w.span), partials)
            .run();
    } else {
      block_driver(pass, w, partials).run();
    }
  }

  // Takes a block of the stack for each slot from `slot` on that needs one, and then runs.
  SOFTNORM_NOINLINE void run(index slot = 0) {
    for (; slot <= pass_.inputs; ++slot) {
      slots_[slot] = pass_.arrays[slot];
      const unsigned needs = slots_[slot] != nullptr ? slots_[slot]->needs : 0U;
      if ((needs & ~(pass_.reaches | streamed)) != 0) {
        if (block_elements() > block_size<T>) return run_with_block<across_block_size>(slot);
        return run_with_block<block_size<T>>(slot);
      }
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

  // Rows that lie side by side share a block, however long they are. Each gets a multiple of this:
  // whole steps of four registers, so that its sums are grouped as they are anywhere else.
  static constexpr index across_pitch = greater(block_size<T> / vec<T>::size, 4 * vec<T>::size);
  static constexpr index across_block_size = across_pitch * vec<T>::size;

  SOFTNORM_INLINE index block_elements() const {
    const bool is_tall = (window_.last_row - window_.first_row) * across_pitch > block_size<T>;
    return pass_.across && is_tall ? across_block_size : block_size<T>;
  }

  template <index Size>
  SOFTNORM_NOINLINE void run_with_block(index slot) {
    buffer<T, Size> block;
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
    const bool together = pass_.across && !streams;
    const index pitch =
        together ? block_elements() / (window_.last_row - window_.first_row) & -across_pitch
                 : clamp(round_up(window_.span.size(), width), width, block_size<T>);
    const index height = streams || (together && is_staggered()) ? 1 : block_elements() / pitch;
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

  // Blocks must count from a row's own first column, or its sums would depend on its neighbours.
  bool is_staggered() const {
    bool staggered = false;
    for (index row = window_.first_row; row < window_.last_row && window_.ragged; ++row)
      staggered |= window_.cols[row].begin != window_.span.begin;
    return staggered;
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
        static_cast<const source<T>*>(pass_.arrays[each->slot])->read(w, each->memory);
    }
    pass_.loop(w, slots_, partials_, needs_ != in_place);
    if (stages_ != nullptr && stages_->slot == pass_.inputs && !is_quantized(out_->type))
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

// Runs a pass whose output is an 8-bit view, in the order that its codec asks for.
template <class T>
SOFTNORM_NOINLINE void run_into_codes(const erased_pass<T>& pass, const tile<T>& shape,
                                      void* unused_partials) {
  write_quantized<T>(*pass.arrays[pass.inputs], shape, shape.active,
                     [&](const window<T>& w, const tile_memory& to) {
                       const tile_memory* arrays[erased_pass<T>::most_slots];
                       for (index slot = 0; slot < pass.inputs; ++slot)
                         arrays[slot] = pass.arrays[slot];
                       arrays[pass.inputs] = &to;
                       erased_pass<T> into_room = pass;
                       into_room.arrays = arrays;
                       block_driver<T>::run_in_small_blocks(into_room, w, unused_partials);
                     });
}

// A long tile is reduced segment by segment, and the segments are merged in order, whichever
// threads ran them. It is cold only to be small: each of its steps covers 16,384 elements or more.
template <class Reducer, class T>
SOFTNORM_COLD void run_in_segments(const erased_pass<T>& pass, const tile<T>& shape,
                                   typename Reducer::partial* totals) {
  const segments cut(shape.span);
  const index at_once = shape.threads != nullptr ? cut.count : 1;
  const index height = shape.height();
  SOFTNORM_ASSERT(at_once * height <= most_segments);
  typename Reducer::partial partials[most_segments];
  for (index first = 0; first < cut.count; first += at_once) {
    for (index i = 0; i < at_once * height; ++i) partials[i] = Reducer::empty();
    each_task(shape.threads, at_once, [&](index nth) {
      window<T> segment = shape.part(0, height, cut[first + nth]);
      segment.upcoming.follow(*pass.arrays[0]);
      block_driver<T>(pass, segment, partials + nth).run();
      if (shape.threads != nullptr) vec<T>::fence();
    });
    for (index i = 0; i < at_once * height; ++i)
      totals[i % height] = Reducer::merge(totals[i % height], partials[i]);
  }
}

template <class Reducer, class T>
SOFTNORM_NOINLINE void run_in_blocks(const erased_pass<T>& pass, const tile<T>& shape,
                                     typename Reducer::partial* totals) {
  shape.is_segmented() ? run_in_segments<Reducer>(pass, shape, totals)
                       : block_driver<T>(pass, shape, totals).run();
}

// A codec may ask for a value twice, and cuts rows in its own way, so a reduction that goes with it
// has a run to itself, which writes nothing.
template <class Reducer, bool Writes, class T>
SOFTNORM_INLINE void run_whole_tile(const erased_pass<T>& pass, const tile<T>& shape,
                                    typename Reducer::partial* totals) {
  const bool encodes = Writes && is_float<T> && is_quantized(pass.arrays[pass.inputs]->type);
  if (!encodes || !std::is_same_v<Reducer, no_reduction>)
    run_in_blocks<Reducer>(pass, shape, totals);
  if (SOFTNORM_UNLIKELY(encodes))
    run_into_codes(pass, shape, partial_results<Reducer, T>(vec<T>::size).rows);
}

SOFTNORM_END
