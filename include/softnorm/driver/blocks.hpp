// Brings a pass the rows that are not plain, in blocks on the stack, and those that are long, in
// segments. A pass's types are erased here, so this is compiled once for them all.
#pragma once

#include <softnorm/driver/source.hpp>

SOFTNORM_BEGIN_DETAIL

// The addresses of a pass's function, its output and its inputs. Each array starts with a
// `tile_memory`.
using pass_arguments = const void* const*;
inline constexpr unsigned function_at = 0;
inline constexpr unsigned output_at = 1;
inline constexpr unsigned inputs_at = 2;
inline constexpr unsigned most_pass_arguments = 11;

SOFTNORM_INLINE const tile_memory& memory_in(pass_arguments given, unsigned at) {
  return *static_cast<const tile_memory*>(given[at]);
}

template <class T>
struct compiled_pass {
  // It goes on from the partial result of each row, and leaves a new one.
  using loop = void (*)(const patch<T>&, pass_arguments, void* partials);

  loop plain;
  loop converting;  // null if halves need a block
  loop sum_after;   // if not null, it follows either of those and adds up their output
  void (*in_segments)(const compiled_pass&, const tile<T>&, pass_arguments, void* partials);
  unsigned count;   // of the arguments
  unsigned arrays;  // a bit for each argument that is one
  SOFTNORM_INLINE bool has_array(unsigned at) const { return (arrays >> at & 1U) != 0; }
  SOFTNORM_INLINE bool must_stage(const tile_memory& array, unsigned at) const {
    const bool is_read_back = at == output_at && sum_after != nullptr;
    return array.needs == staged ||
           (array.needs == converted && (converting == nullptr || is_read_back));
  }
};

template <class T>
SOFTNORM_INLINE void sum_output(const compiled_pass<T>& pass, const patch<T>& area,
                                pass_arguments given, void* partials) {
  const void* const terms[] = {&unchanged, nullptr, given[output_at]};
  pass.sum_after(area, terms, partials);
}

// Runs a pass on a patch in blocks: several short rows at a time, or a part of a long one.
template <class T>
class block_driver {
 public:
  SOFTNORM_INLINE block_driver(const compiled_pass<T>& pass, bool across, const patch<T>& area,
                               pass_arguments given, void* partials)
      : pass_(pass), patch_(area), given_(given), partials_(partials), across_(across) {}

  // Takes a block of the stack for each array from `at` on that needs one, and then runs.
  SOFTNORM_NOINLINE void run(unsigned at = 0) {
    for (; at < pass_.count; ++at) {
      reached_[at] = given_[at];
      if (!pass_.has_array(at)) continue;
      if (pass_.must_stage(memory_in(given_, at), at)) {
        if (block_elements() > block_size<T>) return run_with_block<across_block_size>(at);
        return run_with_block<block_size<T>>(at);
      }
      bypasses_cache_ |= memory_in(given_, at).needs == uncached;
      converts_ |= memory_in(given_, at).needs == converted;
    }
    each_block();
  }

  // Rows that lie side by side share a block, however long they are. Each gets a multiple of this:
  // whole steps of four registers, so that its sums are grouped as they are anywhere else.
  static constexpr index across_pitch = at_least(block_size<T> / vec<T>::size, 4 * vec<T>::size);

 private:
  static constexpr index across_block_size = across_pitch * vec<T>::size;

  struct stage {
    unsigned at;
    T* block;
    tile_memory memory;
    stage* next;
  };

  SOFTNORM_INLINE index height() const { return patch_.last_row - patch_.first_row; }

  SOFTNORM_INLINE index block_elements() const {
    return across_ && height() * across_pitch > block_size<T> ? across_block_size : block_size<T>;
  }

  template <index Size>
  SOFTNORM_NOINLINE void run_with_block(unsigned at) {
    buffer<T, Size> block;
    stage own{at, block.values, {}, stages_};
    stages_ = &own;
    reached_[at] = &own.memory;
    run(at + 1);
    stages_ = own.next;
  }

  SOFTNORM_INLINE void each_block() {
    constexpr index lanes = vec<T>::size;

    const index size = patch_.span.size();
    index pitch = size;
    index rows = 1;
    if (stages_ != nullptr) {
      const bool together = across_ && !bypasses_cache_;
      pitch = together ? block_elements() / height() & -across_pitch
                       : clamp(round_up(size, lanes), lanes, block_size<T>);
      if (!bypasses_cache_ && !(together && is_staggered())) rows = block_elements() / pitch;
    } else if (pass_.sum_after != nullptr && size > tile_size<T>) {
      pitch = tile_size<T> / 2;  // so that the output is still in the L1 cache when it is added up
    } else if (!bypasses_cache_) {
      return run_loops(patch_);
    }
    for (index first = patch_.first_row; first < patch_.last_row; first += rows) {
      const interval cols = rows == 1 ? patch_.cols[first] : patch_.span;
      for (index begin = cols.begin, end = 0; begin < cols.end; begin = end) {
        end = at_most(begin + pitch, cols.end);
        if (bypasses_cache_) end = end_of_head(first, begin, end);
        run_block(patch_.part(first, at_most(first + rows, patch_.last_row), {begin, end}), pitch);
      }
    }
  }

  // Blocks must count from a row's own first column, or its sums would depend on its neighbours.
  bool is_staggered() const {
    bool staggered = false;
    for (index row = patch_.first_row; row < patch_.last_row && patch_.ragged; ++row)
      staggered |= patch_.cols[row].begin != patch_.span.begin;
    return staggered;
  }

  // Uncached stores start at a cache line, so the elements before it are a block of their own.
  index end_of_head(index row, index begin, index end) {
    const tile_memory& out = memory_in(given_, output_at);
    const auto address = reinterpret_cast<std::uintptr_t>(out.row_as<T>(row) + begin);
    const auto head = static_cast<index>((0 - address) % 64 / sizeof(T));
    cached_ = out.cached();
    reached_[output_at] = head == 0 ? &out : &cached_;
    return head == 0 ? end : at_most(begin + head, end);
  }

  SOFTNORM_NOINLINE void run_block(const patch<T>& area, index pitch) {
    const stage* output = nullptr;
    for (stage* each = stages_; each != nullptr; each = each->next) {
      each->memory = memory_at(each->block, pitch, area.first_row, area.span.begin);
      if (each->at == output_at) {
        output = each;
      } else {
        static_cast<const source<T>&>(memory_in(given_, each->at)).read(area, each->memory);
      }
    }
    run_loops(area);
    if (output != nullptr && !is_quantized(memory_in(given_, output_at).type))
      write_patch(output->memory, area, memory_in(given_, output_at));
  }

  SOFTNORM_INLINE void run_loops(const patch<T>& area) const {
    (converts_ ? pass_.converting : pass_.plain)(area, reached_, partials_);
    if (pass_.sum_after != nullptr) sum_output(pass_, area, reached_, partials_);
  }

  const compiled_pass<T>& pass_;
  const patch<T>& patch_;
  pass_arguments given_;
  void* partials_;
  bool across_;
  bool bypasses_cache_ = false;
  bool converts_ = false;
  stage* stages_ = nullptr;
  tile_memory cached_;
  const void* reached_[most_pass_arguments];  // the arguments, with blocks for those arrays
};

template <class T>
SOFTNORM_NOINLINE void drive_patch(const compiled_pass<T>& pass, const tile<T>& shape,
                                   const patch<T>& area, pass_arguments given, void* partials) {
  block_driver<T>(pass, shape.across, area, given, partials).run();
}

// A long tile is reduced segment by segment, and the segments are merged in order, whichever
// threads ran them. It is cold only to be small: each of its steps covers 16,384 elements or more.
template <class Reducer, class T>
SOFTNORM_COLD void drive_segments(const compiled_pass<T>& pass, const tile<T>& shape,
                                  pass_arguments given, void* erased_totals) {
  auto* const totals = static_cast<typename Reducer::partial*>(erased_totals);
  const segments cut(shape.span);
  const index at_once = shape.threads != nullptr ? cut.count : 1;
  const index height = shape.height();
  SOFTNORM_ASSERT(at_once * height <= most_segments);
  typename Reducer::partial partials[most_segments];
  for (index first = 0; first < cut.count; first += at_once) {
    for (index i = 0; i < at_once * height; ++i) partials[i] = Reducer::empty();
    each_task(shape.threads, at_once, [&](index nth) {
      patch<T> segment = shape.part(0, height, cut[first + nth]);
      segment.upcoming.follow(memory_in(given, inputs_at));
      drive_patch(pass, shape, segment, given, partials + nth);
      if (shape.threads != nullptr) vec<T>::fence();
    });
    for (index i = 0; i < at_once * height; ++i)
      totals[i % height] = Reducer::merge(totals[i % height], partials[i]);
  }
}

// Runs a pass whose output is an 8-bit view, in the order that its codec asks for. The codec holds
// much of the stack, so rows that lie side by side come so few at a time that no block is larger
// than the usual one.
template <class T>
SOFTNORM_NOINLINE void drive_into_codes(compiled_pass<T> pass, const tile<T>& shape,
                                        pass_arguments given, void* unused_partials) {
  pass.sum_after = nullptr;
  const index rows = shape.across ? block_size<T> / block_driver<T>::across_pitch : vec<T>::size;
  write_quantized<T>(memory_in(given, output_at), shape, shape.active,
                     [&](const patch<T>& area, const tile_memory& to) {
                       const void* into_room[most_pass_arguments];
                       for (unsigned at = 0; at < pass.count; ++at) into_room[at] = given[at];
                       into_room[output_at] = &to;
                       for (index first = area.first_row; first < area.last_row; first += rows) {
                         drive_patch(
                             pass, shape,
                             area.part(first, at_most(first + rows, area.last_row), area.span),
                             into_room, unused_partials);
                       }
                     });
}

// A codec may ask for a value twice, and cuts rows in its own way, so a reduction that goes with it
// has a run to itself, which writes nothing.
template <class T>
SOFTNORM_NOINLINE void drive_tile(const compiled_pass<T>& pass, const tile<T>& shape,
                                  pass_arguments given, void* partials) {
  const bool encodes =
      is_float<T> && pass.has_array(output_at) && is_quantized(memory_in(given, output_at).type);
  if (!encodes || pass.sum_after != nullptr) {
    shape.is_segmented() ? pass.in_segments(pass, shape, given, partials)
                         : block_driver<T>(pass, shape.across, shape, given, partials).run();
  }
  if (encodes) drive_into_codes(pass, shape, given, partials);
}

SOFTNORM_END
