// The memory that attention's backward pass works in. It grows with the keys of the longest
// sequence, and by a few numbers with the queries.
#pragma once

#include <softnorm/training/attention/gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The queries of a panel are the terms of one product for dk and dv.
inline constexpr index gradient_panel_height = 96;
static_assert(gradient_panel_height <= most_terms);

// What the streamed softmax knows of a query. Its weights are e^(z - max) / sum.
template <class T>
struct softmax_row {
  T max;
  compensated_sum<double> sum;
  T factor;
  T mean;  // of the weights' gradients under the weights, which is dout.out
};

template <class T>
struct gradient_sizes : attention_sizes<T> {
  index keys;
  bool holds_rows;  // a panel's scores are kept for all its keys, and not only for one block
  bool has_cap;
  bool streams;
  index bias_room;

  explicit gradient_sizes(const attention_call<T>& call)
      : attention_sizes<T>(call, false),
        keys(round_up(call.sequences.longest, vec<T>::size)),
        holds_rows(!call.streams() || call.o.dbias.present()),
        has_cap(call.o.softcap != 0),
        streams(call.streams()),
        bias_room(bias_gradient<T>::room_for(call.o.dbias)) {
    this->height = at_most(this->rows, gradient_panel_height);
  }

  index held_keys() const { return holds_rows ? keys : this->packed.block; }
  // A key's sums are those of dk, and then those of dv.
  index key_cols() const { return this->depth + this->width; }
  matrix<T> key_sums_in(arena& memory) const {
    return memory.take_matrix<T>(2 * keys, pitch_for<T>(key_cols()));
  }
};

// A matrix with a table of its rows, as the right factor of a product needs.
template <class T>
struct listed_matrix : matrix<T> {
  const char** addresses;

  listed_matrix(arena& memory, index rows, index cols)
      : matrix<T>(memory.take_matrix<T>(rows, pitch_for<T>(cols))),
        addresses(memory.take<const char*>(rows)) {}

  void list(index rows) const {
    for (index row = 0; row < rows; ++row)
      addresses[row] = reinterpret_cast<const char*>((*this)[row]);
  }
};

// What remains of a panel for the thread that adds up its results.
struct panel_extent {
  interval keys;
  index height;
};

template <class T>
struct gradient_memory : worker_memory<T> {
  cache_memory<T> key_rows;
  listed_matrix<T> transposed_values;
  listed_matrix<T> douts;
  listed_matrix<T> scaled_queries;
  address_run* idle_runs;
  matrix<T> dq_sums;
  matrix<T> key_sums;
  softmax_row<T>* softmax_rows;
  matrix<T> shares;  // of each learned value, for each query
  panel_extent* extent;

  // Each has a row for each query, and a column for each key that is held.
  matrix<T> weights;   // the scores, and then their weights
  matrix<T> dweights;  // the gradient by those weights, and then by the scores
  matrix<T> capped;    // the scores before the bias, and then the gradient by the products
  matrix<T> scores;    // a copy, for a row kernel that needs them beside the weights
  // For each block that is held and each query, the keys that are live for its strip.
  matrix<interval> live;

  gradient_memory(arena& memory, const gradient_sizes<T>& sizes)
      : worker_memory<T>(memory, sizes),
        key_rows(memory, sizes.packed.block, sizes.depth),
        transposed_values(memory, sizes.width, sizes.packed.block),
        douts(memory, sizes.height, sizes.width),
        scaled_queries(memory, sizes.height, sizes.depth),
        idle_runs(memory.take<address_run>(most_runs)),
        dq_sums(memory.take_matrix<T>(2 * sizes.height, pitch_for<T>(sizes.depth))),
        key_sums(sizes.key_sums_in(memory)),
        softmax_rows(memory.take<softmax_row<T>>(sizes.height)),
        shares(memory.take_matrix<T>(learned_count, sizes.height)),
        extent(memory.take<panel_extent>(1)),
        weights(by_keys(memory, sizes, true)),
        dweights(by_keys(memory, sizes, true)),
        capped(by_keys(memory, sizes, sizes.has_cap)),
        scores(by_keys(memory, sizes, !sizes.streams)),
        live(memory.take_matrix<interval>(divide_up(sizes.held_keys(), in_place_cuts.block),
                                          sizes.height)) {}

 private:
  static matrix<T> by_keys(arena& memory, const gradient_sizes<T>& sizes, bool is_needed) {
    return memory.take_matrix<T>(is_needed ? sizes.height : 0, pitch_for<T>(sizes.held_keys()));
  }
};

template <class T>
struct gradient_workspace {
  for_each_worker<gradient_memory<T>, gradient_sizes<T>> workers;
  matrix<T> shared_key_sums;  // for workers who share a key head
  matrix<T> shares;           // of each learned value, for each query of each head
  T* lost_of_bias;

  gradient_workspace(arena& memory, const gradient_sizes<T>& sizes)
      : workers(memory, sizes, sizes.workers),
        shared_key_sums(sizes.workers > 1 ? sizes.key_sums_in(memory) : matrix<T>{}),
        shares(memory.take_matrix<T>(learned_count, sizes.rows)),
        lost_of_bias(memory.take<T>(sizes.bias_room)) {}

  static std::size_t bytes_for(const checked_call& call, const gradient_sizes<T>& sizes) {
    arena memory;
    [[maybe_unused]] const gradient_workspace measured(memory, sizes);
    return work_bytes(call, memory);
  }
};

SOFTNORM_END
