// The gradients of a weight and a bias, which are sums along whatever those are broadcast along.
#pragma once

#include <softnorm/training/column_sums.hpp>
#include <softnorm/training/gradient_pair.hpp>

SOFTNORM_BEGIN_DETAIL

// An *entry* is a row of these gradients, and its *members* are the rows of x that add to it.
template <class T>
class weight_gradients {
 public:
  explicit weight_gradients(bool accumulate) : accumulate_(accumulate) {}

  // `of_weight` receives the sums of dy h, and `of_bias` those of dy. Either may be absent.
  SOFTNORM_NOINLINE void expect(checked_call& call, const char* name, const tensor& of_weight,
                                const tensor& weight, const tensor& of_bias,
                                const norm_gradient_options& o) {
    if (!of_weight.present() && !of_bias.present()) return;
    const tensor& x = call.x();
    const tensor& first = of_weight.present() ? of_weight : of_bias;
    const bool repeats = first.repeats || (weight.repeats && first.groups == weight.groups);
    if (repeats) call.expect_period(of_weight.present() ? name : "dbias", first.groups);
    groups_ = first.groups == 1 || repeats ? first.groups : x.groups;
    rows_ = first.rows == 1 ? 1 : x.rows;
    const index cols = first.cols == 1 ? 1 : x.cols;
    const char* const names[] = {name, "dbias"};
    outputs_[0] = &of_weight;
    outputs_[1] = &of_bias;
    for (int which = 0; which < 2; ++which) {
      if (!outputs_[which]->present()) continue;
      call.expect_shape(names[which], *outputs_[which], groups_, rows_, cols);
      call.uses(names[which], *outputs_[which], true);
    }
    if (of_weight.present() && weight.present()) expect_one_value_each(call, name, weight, cols);
    refuse_team(call, o.executor);
    sums_ = {cols, expect_work(call, o.work), of_bias.present()};
    along_cols_ = cols != x.cols;
    across_rows_ = groups_ * rows_ != call.row_count();
    x_ = &x;
  }

  // True if they need `run`. Otherwise each row of x is an entry, and `add` writes it.
  bool are_sums_of_rows() const { return x_ != nullptr && across_rows_ && !is_empty(*x_); }

  // Null unless the sums go only down the columns.
  const column_sums<T>* by_column() const {
    return are_sums_of_rows() && !along_cols_ ? &sums_ : nullptr;
  }

  // What no tile will add to is 0.
  SOFTNORM_NOINLINE void clear_if_empty() const {
    if (x_ == nullptr || !is_empty(*x_) || accumulate_) return;
    for (const tensor* out : outputs_) {
      for (index entry = 0; entry < out->groups * out->rows && out->cols > 0; ++entry)
        fill_line(line_of(*out, place_of(entry, rows_)), out->cols, T{0});
    }
  }

  // For a tile in which h = values by[0] + by[1].
  SOFTNORM_NOINLINE void add(index chunk, const source<T>& values, const row_terms<T, 2>& by,
                             const source<T>& dy) const {
    if (x_ == nullptr || is_empty(*x_)) return;
    if (along_cols_) return add_totals(chunk, values, by, dy);
    if (across_rows_) return sums_.add(chunk, values, by, dy);
    const tile<T>& shape = dy.shape;
    if (outputs_[0]->present()) {
      const tile_memory to = shape.memory_of(*outputs_[0]);
      map(to, product_and_earlier{}, source<T>(dy.shape, accumulate_ ? to : tile_memory{}), dy,
          values, by);
    }
    if (outputs_[1]->present()) put_gradient(shape, shape.memory_of(*outputs_[1]), dy, accumulate_);
  }

  // Calls work(tile, chunk) for all of x, and writes the sums. The caller's `work` has room for a
  // number of chunks. Entries that are fewer get several each, and otherwise take turns in one.
  SOFTNORM_NOINLINE void run(const row_plan& plan, const executor& threads,
                             chunk_work<T> work) const {
    const index entries = groups_ * rows_;
    const index members = x_->groups * x_->rows / entries;
    const index room = column_chunks(*x_).count;
    const index runs = at_most(room, entries);
    const index pieces = room / runs;
    const auto run_chunk = [&](index chunk) {
      const interval own = share_of(chunk / pieces, runs, entries);
      for (index entry = own.begin; entry < own.end; ++entry) {
        sums_.clear({chunk, chunk + 1});
        run_members(plan, place_of(entry, rows_), share_of(chunk % pieces, pieces, members),
                    [&](tile<T>& shape) { work(shape, chunk); });
        if (pieces == 1) write(entry, {chunk, chunk + 1});
      }
    };
    const index cost = divide_up(entries * members, runs * pieces) * x_->cols;
    share_whole_items(threads, runs * pieces, cost, [&](index first, index last) {
      for (; first < last; ++first) run_chunk(first);
    });
    for (index entry = 0; entry < entries && pieces > 1; ++entry)
      write(entry, {entry * pieces, (entry + 1) * pieces});
  }

 private:
  struct product_and_earlier : stepwise {
    template <class Step, class Row>
    SOFTNORM_INLINE auto operator()(Step step, const Row& earlier, const Row& dy, const Row& values,
                                    const row_terms<T, 2>& by) const {
      return fma(dy.load(step), fma(values.load(step), by[0], by[1]),
                 earlier.present() ? earlier.load(step) : T{0});
    }
  };

  static interval share_of(index nth, index shares, index count) {
    return {start_of(nth, shares, count), start_of(nth + 1, shares, count)};
  }

  // A sum over values that have different weights would be the gradient of none.
  void expect_one_value_each(const checked_call& call, const char* name, const tensor& weight,
                             index cols) const {
    const auto covers = [](index own, index given) { return given <= 1 || own % given == 0; };
    if (covers(groups_, weight.groups) && covers(rows_, weight.rows) && covers(cols, weight.cols))
      return;
    fail(call.kernel(),
         "%s is a sum over values that do not share one weight: make it %lld x %lld x %lld", name,
         printable(weight.groups), printable(weight.rows), printable(weight.cols));
  }

  SOFTNORM_NOINLINE void add_totals(index chunk, const source<T>& values, const row_terms<T, 2>& by,
                                    const source<T>& dy) const {
    const auto terms = [](const auto& g, const auto& v, const row_terms<T, 2>& own) {
      return pair_of(g * fma(v, own[0], own[1]), g);
    };
    const auto [of_weight, of_bias] = fold<both<sum<T>>>(terms, dy, values, by);
    const tile<T>& shape = dy.shape;
    for (int which = 0; which < 2; ++which) {
      const wide<T>& totals = which == 0 ? of_weight : of_bias;
      for (index row = 0; row < shape.height() && outputs_[which]->present(); ++row) {
        across_rows_
            ? sums_.add_to_first(chunk, which, totals[row])
            : write_or_add(line_of(*outputs_[which], shape.at(row)), 0, totals[row], accumulate_);
      }
    }
  }

  // The tiles of these members of an entry. None has a row of another entry.
  SOFTNORM_NOINLINE void run_members(row_plan plan, place entry, interval members,
                                     tile_work<T> work) const {
    if (groups_ == 1) {
      plan.through_groups = rows_ > 1;
      const index first = entry.row * x_->groups;
      return run_rows<T>(plan, {first + members.begin, first + members.end}, nullptr, work);
    }
    for (const index in_each_group = x_->rows / rows_; members.size() > 0;) {
      const place at = place_of(members.begin, in_each_group);
      const index group = entry.group + at.group * groups_;
      const index count = at_most(in_each_group - at.row, members.size());
      plan.groups = {group, group + 1};
      run_rows<T>(plan, {entry.row + at.row, entry.row + at.row + count}, nullptr, work);
      members.begin += count;
    }
  }

  void write(index entry, interval chunks) const {
    for (int which = 0; which < 2; ++which) {
      if (outputs_[which]->present())
        sums_.write(which, chunks, line_of(*outputs_[which], place_of(entry, rows_)), accumulate_);
    }
  }

  const tensor* x_ = nullptr;  // null if no gradient is wanted
  const tensor* outputs_[2] = {};
  column_sums<T> sums_{0, nullptr, false};
  index groups_ = 1;  // group g of x adds to the entries of g mod this
  index rows_ = 1;
  bool along_cols_ = false;
  bool across_rows_ = false;
  bool accumulate_;
};

SOFTNORM_END
