// The memory that attention works in, which is the caller's `work` or one allocation. Its size
// follows from shapes alone, and never falls with more tokens or workers.
#pragma once

#include <softnorm/attention/call.hpp>
#include <softnorm/attention/products.hpp>

SOFTNORM_BEGIN_DETAIL

// What a panel knows of each of its rows.
template <class T>
struct query_row {
  place at;        // in q and out
  interval keys;   // those of its range
  index position;  // the key at which ALiBi's distance is 0
  T bias_scale;
  T slope;
  T gain;  // z = gain z + shift comes last
  T shift;
};

// The options of a row operator, for one row.
struct row_settings {
  double begin, end, sink, first, second;
};

// Hands out arrays, each on a cache line of its own. With no memory it only measures them.
class arena {
 public:
  explicit arena(char* memory = nullptr) : memory_(memory) {}

  // In a double, which no shape can overflow.
  double bytes() const { return bytes_; }

  template <class Element>
  Element* take(index count, index each = 1) {
    char* first = memory_ == nullptr ? nullptr : memory_ + static_cast<index>(bytes_);
    const double size = static_cast<double>(count) * static_cast<double>(each) * sizeof(Element);
    bytes_ +=
        size > 0x1p53 ? size : static_cast<double>(round_up(static_cast<index>(size), cache_line));
    return reinterpret_cast<Element*>(first);
  }

  template <class Element>
  matrix<Element> take_matrix(index rows, index pitch) {
    return {take<Element>(rows, pitch), pitch};
  }

 private:
  char* memory_;
  double bytes_ = 0;
};

// Whole registers, and an odd number of cache lines, so that rows spread over the cache's sets.
template <class T>
constexpr index pitch_for(index cols) {
  constexpr index per_line = cache_line / index{sizeof(T)};
  return (divide_up(cols, per_line) | 1) * per_line;
}

template <class T>
struct attention_sizes {
  static constexpr index lanes = vec<T>::size;

  index depth;  // d, in whole registers
  index width;  // dv, likewise
  key_cuts packed = packed_cuts;
  index rows;    // of all heads
  index height;  // the most that a panel has
  index workers;
  index score_count = 0;  // the scores that a worker has room for, if it holds whole rows
  index shared_rows = 0;  // the rows of sums that there are for workers who share the keys

  // Memory that `is_reused` must also serve a call with fewer queries, which may share the keys.
  attention_sizes(const attention_call<T>& call, bool is_reused)
      : depth(round_up(call.q.cols, lanes)),
        width(round_up(call.v.cols, lanes)),
        rows(call.row_count()),
        height(at_most(
            rows, clamp(round_up(panel_bytes / index{sizeof(T)} / at_least(depth + width, lanes),
                                 packed_cuts.strip),
                        least_panel_height, most_panel_height))),
        workers(is_team_member(call.o.executor) ? call.o.executor.detail_team().members
                                                : at_most<index>(call.o.executor.workers(), 4096)) {
    while (packed.block > in_place_cuts.block &&
           depth + width > block_bytes / index{sizeof(T)} / packed.block)
      packed.block /= 2;
    if (workers > 1 && !is_team_member(call.o.executor) &&
        (is_reused || rows <= most_split_rows * workers)) {
      const auto segments =
          at_most(divide_up(call.sequences.capacity, in_place_cuts.segment), index{1} << 40U);
      const index fitting = workers * (shared_sums_bytes / index{sizeof(T)} / sums_pitch());
      shared_rows = clamp(fitting, at_most(rows, workers) * segments,
                          at_most(rows, most_split_rows * workers) * segments);
    }
    if (call.streams()) return;
    const index pitch = pitch_for<T>(call.sequences.capacity);
    const index fitting =
        at_most(at_most(rows, most_whole_rows), divide_up(whole_rows_bytes, pitch) + 1);
    score_count = at_least(at_most(fitting * pitch, whole_rows_bytes / index{sizeof(T)}),
                           at_most(rows, packed_cuts.strip) * pitch);
  }

  // A row of sums has those of v's columns, then a register for the sum of the weights, and then
  // the score that the weights are relative to.
  index summed_cols() const { return width + lanes; }
  index sums_pitch() const { return pitch_for<T>(summed_cols() + 1); }
  // Totals are doubles, and if those are the compute type, each has a second for its rounding.
  index totals_pitch() const {
    return pitch_for<double>(summed_cols() * (is_float<T> ? 1 : 2) + 1);
  }
};

template <class T>
struct cache_memory {
  const char** addresses;
  matrix<T> block;
  const char** block_rows;
  address_run* runs;

  cache_memory(arena& memory, index keys, index cols)
      : addresses(memory.take<const char*>(packed_cuts.segment + packed_cuts.block)),
        block(memory.take_matrix<T>(keys, pitch_for<T>(cols))),
        block_rows(memory.take<const char*>(packed_cuts.block)),
        runs(memory.take<address_run>(most_runs)) {}
};

template <class T>
struct worker_memory {
  query_row<T>* rows;
  row_settings* settings;
  T* scales;
  T* logsumexps;
  matrix<T> queries;
  cache_memory<T> keys;
  matrix<T> transposed_keys;
  const char** transposed_rows;
  cache_memory<T> values;
  matrix<T> sums;
  matrix<double> totals;
  matrix<T> masks;  // of a strip

  worker_memory(arena& memory, const attention_sizes<T>& sizes)
      : rows(memory.take<query_row<T>>(sizes.height)),
        settings(memory.take<row_settings>(sizes.height)),
        scales(memory.take<T>(sizes.height)),
        logsumexps(memory.take<T>(sizes.height)),
        queries(memory.take_matrix<T>(sizes.height, pitch_for<T>(sizes.depth))),
        keys(memory, sizes.packed.block, sizes.depth),
        transposed_keys(memory.take_matrix<T>(sizes.depth, pitch_for<T>(sizes.packed.block))),
        transposed_rows(memory.take<const char*>(sizes.depth)),
        values(memory, sizes.packed.block, sizes.width),
        sums(memory.take_matrix<T>(sizes.height, sizes.sums_pitch())),
        totals(memory.take_matrix<double>(sizes.height, sizes.totals_pitch())),
        masks(memory.take_matrix<T>(packed_cuts.strip, packed_cuts.block)) {}
};

// What `work` must hold, at any alignment, for the arrays that an arena has measured.
inline std::size_t work_bytes(const checked_call& call, const arena& measured) {
  const double bytes = measured.bytes() + cache_line;
  if (bytes > at_most(0x1p44, static_cast<double>(PTRDIFF_MAX)))
    fail(call.kernel(), "these shapes would need %.3g bytes of work", bytes);
  return static_cast<std::size_t>(bytes);
}

// The caller's `work`, or without it one allocation.
class work_memory {
 public:
  arena arrays;

  work_memory(checked_call& call, const tensor& work, std::size_t bytes) {
    char* memory = work.present() ? checked(call, work, bytes)
                                  : (allocated_ = static_cast<char*>(::operator new(bytes)));
    arrays = arena(memory + (0 - reinterpret_cast<std::uintptr_t>(memory)) % cache_line);
  }

  work_memory(const work_memory&) = delete;
  work_memory& operator=(const work_memory&) = delete;
  ~work_memory() { ::operator delete(allocated_); }

 private:
  static char* checked(checked_call& call, const tensor& work, std::size_t bytes) {
    call.uses("work", work, true, contents::numbers);
    tensor run = work;
    if (!flatten(run) || (run.cols > 1 && run.col_stride != 1))
      fail(call.kernel(), "work must be one run of memory, with no gaps");
    const index given = run.cols * size_of(run.type);
    if (given < static_cast<index>(bytes)) {
      fail(call.kernel(), "work has %lld bytes, but must have %s_work_size's %lld",
           printable(given), call.kernel(), printable(static_cast<index>(bytes)));
    }
    return run.data;
  }

  char* allocated_ = nullptr;
};

// An `Own`, which takes its arrays from an arena, for each worker.
template <class Own, class Sizes>
class for_each_worker {
 public:
  for_each_worker(arena& memory, const Sizes& sizes, index workers) : sizes_(sizes) {
    arena one;
    [[maybe_unused]] const Own measured(one, sizes);
    bytes_ = static_cast<index>(at_most(one.bytes(), 0x1p60));
    first_ = memory.take<char>(workers, bytes_);
  }

  Own operator[](index worker) const {
    arena memory(first_ + worker * bytes_);
    return {memory, sizes_};
  }

 private:
  const Sizes& sizes_;
  index bytes_;
  char* first_;
};

template <class T>
class workspace {
 public:
  static std::size_t bytes_for(const attention_call<T>& call, const attention_sizes<T>& sizes,
                               index workers) {
    arena memory;
    [[maybe_unused]] const arrays measured = lay_out(memory, sizes, workers);
    return work_bytes(call, memory);
  }

  workspace(attention_call<T>& call, const attention_sizes<T>& sizes)
      : sizes_(sizes),
        count_(is_team_member(call.o.executor) && !call.o.work.present() ? 1 : sizes.workers),
        memory_(call, call.o.work, bytes_for(call, sizes, count_)),
        arrays_(lay_out(memory_.arrays, sizes, count_)) {}

  worker_memory<T> of_worker(index worker) const { return arrays_.workers[worker % count_]; }

  // The workers' scores adjoin, so that when they share the keys they can use them as one.
  T* scores(index worker) const { return arrays_.scores + worker % count_ * sizes_.score_count; }

  // When the workers share the keys: the sums of a segment, for the rows from `first` on.
  matrix<T> sums(index first, index segment) const {
    return arrays_.sums.from(segment * sizes_.rows + first);
  }

 private:
  struct arrays {
    for_each_worker<worker_memory<T>, attention_sizes<T>> workers;
    T* scores;
    matrix<T> sums;
  };

  static arrays lay_out(arena& memory, const attention_sizes<T>& sizes, index workers) {
    return {{memory, sizes, workers},
            memory.take<T>(workers, sizes.score_count),
            memory.take_matrix<T>(sizes.shared_rows, sizes.sums_pitch())};
  }

  const attention_sizes<T>& sizes_;
  index count_;  // of the workers that have memory here
  work_memory memory_;
  arrays arrays_;
};

template <class T>
std::size_t work_size_of(const attention_call<T>& call) {
  const attention_sizes<T> sizes(call, true);
  return workspace<T>::bytes_for(call, sizes, sizes.workers);
}

SOFTNORM_END
