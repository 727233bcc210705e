// The gradient of a row value: one for each row, or a sum for each head, or one sum of them all.
#pragma once

#include <softnorm/core/options.hpp>
#include <softnorm/training/chunks.hpp>

SOFTNORM_BEGIN_DETAIL

inline void write_or_add(const line& to, index position, double value, bool accumulate) {
  to.set(position, accumulate ? to.get(position) + value : value);
}

// True if `out` has a sum for each head, or one of them all. It is then admitted, and `list` is it
// as one row. `of` is the forward pass's value: if that goes by group, it tells the heads.
SOFTNORM_NOINLINE inline bool admit_sums_of_heads(checked_call& call, const char* name,
                                                  const tensor& out, const row_value& of,
                                                  tensor& list) {
  list = out;
  const bool is_list = flatten(list);
  if (out.repeats && !is_list) fail(call.kernel(), "%s must be evenly spaced in memory", name);
  if (out.repeats) call.expect_period(name, list.cols);
  const bool is_like_value = goes_by_group(of) && list.cols == of.detail_count;
  const bool has_sums =
      is_list && list.cols != call.row_count() && (out.repeats || is_like_value || list.cols == 1);
  if (has_sums) call.uses(name, out, true);
  return has_sums;
}

// Sums need the rows head by head, in `row_chunks`. A head that lies within a chunk is written when
// it ends. A chunk's first and last heads may be its neighbours' too, so those wait for `finish`.
class row_gradient {
 public:
  // A chunk keeps two sums if there are several heads.
  static constexpr index most_chunks_of_heads = row_chunks::most / 2;

  SOFTNORM_NOINLINE row_gradient(checked_call& call, const char* name, const tensor& out,
                                 bool accumulate, const row_value& of = absent)
      : out_(out), accumulate_(accumulate) {
    if (!out.present()) return;
    is_summed_ = admit_sums_of_heads(call, name, out, of, out_);
    if (!is_summed_) out_ = call.writes_each_row(name, out);
  }

  bool is_wanted() const { return out_.present(); }
  bool is_summed() const { return is_summed_; }
  index heads() const { return is_summed_ ? out_.cols : 1; }

  SOFTNORM_NOINLINE void start(index chunks) {
    if (!is_summed_) return;
    count_ = chunks * sums_in_chunk();
    SOFTNORM_ASSERT(count_ <= row_chunks::most);
    for (index nth = 0; nth < count_; ++nth) sums_[nth] = {no_head, {0, 0}};
    for (index head = 0; head < out_.cols && !accumulate_; ++head) line_of(out_, {}).set(head, 0);
  }

  template <class T>
  SOFTNORM_NOINLINE void add(index chunk, const tile<T>& shape, const wide<T>& values) {
    if (is_summed_) {
      compensated_sum<double>& sum = sum_for(chunk, shape.first.group % heads());
      for (index row = 0; row < shape.height(); ++row) add_exactly(sum.high, sum.low, values[row]);
    } else if (is_wanted()) {
      for (index row = 0; row < shape.height(); ++row)
        write_or_add(line_of(out_, shape.at(row)), 0, values[row], accumulate_);
    }
  }

  SOFTNORM_NOINLINE void finish() const {
    head_sum open{no_head, {0, 0}};
    for (index nth = 0; nth < count_; ++nth) {
      if (sums_[nth].head == no_head) continue;
      turn_to(sums_[nth].head, open);
      open.sum = open.sum + sums_[nth].sum;
    }
    turn_to(no_head, open);
  }

 private:
  static constexpr index no_head = -1;

  struct head_sum {
    index head;
    compensated_sum<double> sum;
  };

  index sums_in_chunk() const { return heads() > 1 ? 2 : 1; }

  compensated_sum<double>& sum_for(index chunk, index head) {
    head_sum* own = sums_ + chunk * sums_in_chunk();
    if (own->head != no_head && own->head != head) ++own;
    turn_to(head, *own);
    return own->sum;
  }

  // Writes `open` and starts it again, unless it is for this head already.
  void turn_to(index head, head_sum& open) const {
    if (open.head == head) return;
    if (open.head != no_head)
      write_or_add(line_of(out_, {}), open.head, value_of_sum(open.sum), true);
    open = {head, {0, 0}};
  }

  tensor out_;
  bool accumulate_;
  bool is_summed_ = false;
  index count_ = 0;
  head_sum sums_[row_chunks::most];
};

SOFTNORM_END
