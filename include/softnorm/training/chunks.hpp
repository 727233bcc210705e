// Sums over rows. They go by chunks that follow the shape alone and are merged in order, so the
// number of threads changes no bit.
#pragma once

#include <softnorm/call/checks.hpp>
#include <softnorm/driver/tiling.hpp>
#include <softnorm/pass/map_fold.hpp>

SOFTNORM_BEGIN_DETAIL

class row_chunks {
 public:
  static constexpr index most = 128;
  index count;
  index heads = 1;  // if several, rows are numbered through one head's groups, then the next's

  // Each has about a task's worth of elements or more, and at least `least_rows`.
  row_chunks(const tensor& x, index least_rows) : rows_(x.groups * x.rows) {
    count = clamp<index>(at_most(rows_ * x.cols / task_elements, rows_ / least_rows), 1, most);
  }

  interval operator[](index nth) const {
    return {start_of(nth, count, rows_), start_of(nth + 1, count, rows_)};
  }

 private:
  index rows_;
};

// A sum that has met an infinity or a NaN is that, whatever its low part.
inline double value_of_sum(const compensated_sum<double>& sum) {
  return is_finite(sum.high) ? sum.high + sum.low : sum.high;
}

template <class T>
SOFTNORM_INLINE wide<T> value_of_sum(const compensated_sum<wide<T>>& sum) {
  return select(abs(sum.high) < infinity<double>, sum.high + sum.low, sum.high);
}

// The sum of one number for each row.
class row_total {
 public:
  explicit row_total(const row_chunks& chunks) : count_(chunks.count) {
    for (index nth = 0; nth < count_; ++nth) chunks_[nth] = {0, 0};
  }

  template <class T>
  void add(index chunk, const tile<T>& shape, const wide<T>& values) {
    SOFTNORM_ASSERT(chunk < count_);
    for (index row = 0; row < shape.height(); ++row)
      add_exactly(chunks_[chunk].high, chunks_[chunk].low, values[row]);
  }

  double result() const {
    compensated_sum<double> all{0, 0};
    for (index nth = 0; nth < count_; ++nth) all = all + chunks_[nth];
    return value_of_sum(all);
  }

 private:
  index count_;
  compensated_sum<double> chunks_[row_chunks::most];
};

inline void refuse_team(const checked_call& call, const executor& threads) {
  if (is_team_member(threads))
    fail(call.kernel(), "a team_member does only some rows, but this call sums over them all");
}

// `parallel_for`, for items whose rows the threads must not share.
template <class Work>
void share_whole_items(const executor& threads, index count, index cost, const Work& work) {
  parallel_for(threads, count, at_most(cost, 4 * task_elements - 1),
               [&](index first, index last, const executor* /*none*/) { work(first, last); });
}

template <class T>
using chunk_work = function_ref<void(tile<T>&, index chunk)>;

// `run_rows` for rows that are numbered head by head. Group g is of the head g mod `heads`, and a
// tile has rows of one group only.
template <class T>
SOFTNORM_NOINLINE void run_rows_by_head(row_plan plan, index heads, interval numbers,
                                        const executor* split, tile_work<T> work) {
  const index samples = plan.x.groups / heads;
  while (numbers.size() > 0) {
    const place at = place_of(numbers.begin, plan.x.rows);
    const index count = at_most(numbers.size(), plan.x.rows - at.row);
    const index group = at.group % samples * heads + at.group / samples;
    plan.groups = {group, group + 1};
    run_rows<T>(plan, {at.row, at.row + count}, split, work);
    numbers.begin += count;
  }
}

// With `splits`, threads may share a long row, which then is a tile of its own.
template <class T>
SOFTNORM_NOINLINE void for_each_tile_in(const row_chunks& chunks, const row_plan& plan,
                                        const executor& threads, bool splits, chunk_work<T> work) {
  const auto run = [&](index first, index last, const executor* split = nullptr) {
    for (; first < last; ++first) {
      const auto in_chunk = [&](tile<T>& shape) { work(shape, first); };
      chunks.heads == 1 ? run_rows<T>(plan, chunks[first], split, in_chunk)
                        : run_rows_by_head<T>(plan, chunks.heads, chunks[first], split, in_chunk);
    }
  };
  const index cost = chunks[0].size() * plan.x.cols;
  splits ? parallel_for(threads, chunks.count, cost, run)
         : share_whole_items(threads, chunks.count, cost, run);
}

SOFTNORM_END
