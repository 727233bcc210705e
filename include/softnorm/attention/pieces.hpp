// Cuts a call into pieces, and shares them among the host's threads.
#pragma once

#include <softnorm/attention/workspace.hpp>
#include <softnorm/driver/parallel.hpp>
#include <softnorm/driver/shared_counter.hpp>

SOFTNORM_BEGIN_DETAIL

// A panel, or a part of one.
struct piece {
  sequence of;
  const key_cuts* cuts;
  interval key_heads;
  interval heads;    // within each key head's group
  interval queries;  // within the sequence
  interval keys;
  interval cols;    // of v, in whole registers
  index first_row;  // where the panel starts among those of the whole call
};

template <class T>
bool is_worth_sharing(const attention_call<T>& call) {
  const auto heads = static_cast<double>(call.q.groups);
  const auto cols = static_cast<double>(call.q.cols + call.v.cols);
  return call.o.executor.workers() > 1 &&
         call.sequences.pairs() * heads * cols >= least_shared_products;
}

template <class T>
class piece_plan {
 public:
  index score_pitch;
  // The workers take a segment of keys each, because there are too few panels for them.
  bool splits_keys = false;

  piece_plan(const attention_call<T>& call, const attention_sizes<T>& sizes)
      : score_pitch(pitch_for<T>(call.sequences.longest)),
        call_(call),
        packed_(sizes.packed),
        width_(sizes.width),
        height_(call.streams() ? sizes.height
                               : at_most(at_most(sizes.height, most_whole_rows),
                                         sizes.score_count / score_pitch)),
        workers_(is_team_member(call.o.executor) || is_worth_sharing(call) ? sizes.workers : 1),
        neighbours_(lies_by_token(call.k) && !call.calls_back() ? call.sequences.key_heads : 1) {
    if (workers_ == 1 || is_even(count(false))) return;
    splits_keys = has_room_to_split(sizes) && count(true) > count(false);
    lower_panels();
    // A team's members cannot wait for each other's sums. So each makes all the weights, and takes
    // some columns of v, unless it would then read q after another has overwritten it.
    if (is_team_member(call.o.executor) && !call.calls_back() && !call.overwrites_input())
      slice_columns();
  }

  // Gives each worker some columns of v, if the panels are too few.
  void slice_columns() {
    slices_ = clamp(workers_ / count(false), index{1}, at_least<index>(width_ / vec<T>::size, 1));
  }

  // Calls work(piece, worker) for each panel, or `by_segments` for each segment of each.
  void run(bool by_segments, function_ref<void(const piece&, index)> work) const {
    const index pieces = count(by_segments);
    if (const auto [member, members] = call_.o.executor.detail_team(); members != 0) {
      // Back and forth, since under a causal range the pieces get shorter in turn.
      cursor place(*this, by_segments);
      for (index round = 0; round * members < pieces; ++round) {
        const index number = round * members + (round % 2 == 0 ? member : members - 1 - member);
        if (number < pieces) work(place.at(number), member);
      }
      return;
    }
    const index busy = at_most(workers_, pieces);
    // Segments go in runs, since each prefetches the start of the next.
    const index run =
        by_segments ? at_least<index>(pieces / (2 * pieces_per_worker * workers_), 1) : 1;
    shared_counter next(busy);
    each_task(&call_.o.executor, busy, [&](index worker) {
      cursor place(*this, by_segments);
      for (index first = worker * run; first < pieces; first = next.take() * run) {
        for (index number = first; number < at_most(first + run, pieces); ++number)
          work(place.at(number), worker);
      }
    });
  }

 private:
  // How one sequence is cut.
  struct grid {
    const key_cuts* cuts;
    index key_heads, heads, queries;  // in a panel
    index key_head_parts, head_parts, query_parts, key_parts;

    index size() const { return key_head_parts * head_parts * query_parts * key_parts; }
  };

  // Finds pieces by their numbers, which must not decrease.
  class cursor {
   public:
    cursor(const piece_plan& plan, bool by_segments) : plan_(plan), by_segments_(by_segments) {}

    piece at(index number) {
      while (number >= numbers_.end) {
        of_ = plan_.call_.sequences[next_++];
        cut_ = plan_.grid_of(of_, by_segments_);
        numbers_ = {numbers_.end, numbers_.end + plan_.count_in(cut_)};
      }
      return plan_.piece_of(of_, cut_, number - numbers_.begin, by_segments_);
    }

   private:
    const piece_plan& plan_;
    bool by_segments_;
    index next_ = 0;
    interval numbers_{0, 0};
    sequence of_{};
    grid cut_{};
  };

  // Then a key's heads lie side by side. Reading one head of it at a time would fetch each page of
  // memory again for every head, and take two or three times as long.
  static bool lies_by_token(const tensor& cache) {
    return magnitude(cache.group_stride) < magnitude(cache.row_stride);
  }

  bool is_even(index pieces) const { return pieces >= pieces_per_worker * workers_; }

  bool has_room_to_split(const attention_sizes<T>& sizes) const {
    const index segments = divide_up(call_.sequences.longest, in_place_cuts.segment);
    return sizes.rows <= most_split_rows * workers_ && segments <= sizes.shared_rows / sizes.rows &&
           (call_.streams() || sizes.rows <= workers_ * (sizes.score_count / score_pitch));
  }

  // Makes more pieces. One sequence's key heads are equal work, so a piece for each worker will do.
  // A very low panel packs each key for few queries, and is only for keeping a worker from idling.
  void lower_panels() {
    const auto is_balanced = [&](index pieces) {
      return is_even(pieces) || (call_.sequences.count == 1 && pieces % workers_ == 0);
    };
    while (neighbours_ > 1 && !is_balanced(count(splits_keys)))
      neighbours_ = divide_up(neighbours_, 2);
    const bool packs = call_.group * call_.q.rows > most_in_place_rows;
    const auto wanted = [&] {
      return workers_ * (packs && height_ > least_panel_height ? pieces_per_worker : 1);
    };
    while (height_ > 1 && count(splits_keys) < wanted()) height_ = divide_up(height_, 2);
  }

  grid grid_of(const sequence& of, bool by_segments) const {
    const index group = call_.group;
    const index queries = of.queries.size();
    const key_cuts& cuts = cuts_for(group * queries, packed_);
    const index heads = divide_up(group, divide_up(group, height_));
    const index most = height_ / heads;
    const index even = divide_up(queries, divide_up(at_least<index>(queries, 1), most));
    const index each = clamp(round_up(even, cuts.strip), index{1}, most);
    const index fitting =
        cuts.packs ? 1
                   : clamp(height_ / at_least<index>(group * queries, 1), index{1}, neighbours_);
    const index parts = divide_up(call_.sequences.key_heads, fitting);
    const index key_heads = divide_up(call_.sequences.key_heads, parts);
    return {&cuts,
            key_heads,
            heads,
            each,
            divide_up(call_.sequences.key_heads, key_heads),
            divide_up(group, heads),
            divide_up(queries, each),
            by_segments ? divide_up(of.keys, cuts.segment) : 1};
  }

  index count_in(const grid& cut) const { return cut.size() * slices_; }

  index count(bool by_segments) const {
    index pieces = 0;
    for (index number = 0; number < call_.sequences.count; ++number)
      pieces += count_in(grid_of(call_.sequences[number], by_segments));
    return pieces;
  }

  piece piece_of(const sequence& of, const grid& cut, index number, bool by_segments) const {
    const auto next_digit = [&](index base) {
      const index digit = number % base;
      number /= base;
      return digit;
    };
    const index slice = next_digit(slices_);
    const interval keys = by_segments
                              ? nth_run(next_digit(cut.key_parts), cut.cuts->segment, of.keys)
                              : interval{0, of.keys};
    const interval heads = nth_run(next_digit(cut.head_parts), cut.heads, call_.group);
    // The last queries first: a causal range gives them the most keys.
    const interval queries =
        nth_run(cut.query_parts - 1 - next_digit(cut.query_parts), cut.queries, of.queries.size());
    const interval key_heads = nth_run(number, cut.key_heads, call_.sequences.key_heads);
    constexpr index lanes = vec<T>::size;
    return {of,
            cut.cuts,
            key_heads,
            heads,
            queries,
            keys,
            {start_of(slice, slices_, width_ / lanes) * lanes,
             start_of(slice + 1, slices_, width_ / lanes) * lanes},
            of.queries.begin * call_.q.groups + key_heads.begin * call_.group * of.queries.size() +
                queries.begin * call_.group + heads.begin * queries.size()};
  }

  const attention_call<T>& call_;
  const key_cuts& packed_;
  index width_;
  index height_;
  index workers_;
  index neighbours_;  // the most key heads in a panel that reads in place
  index slices_ = 1;
};

SOFTNORM_END
