// Attention that is normalized along its rows and columns in turn.
#pragma once

#include <softnorm/pass/columns.hpp>
#include <softnorm/scores/exp_sum.hpp>
#include <softnorm/softmax/sinkhorn_tags.hpp>

SOFTNORM_BEGIN_DETAIL

// `work` must have room for so many `sets` of a number for each row and each column.
inline void check_sinkhorn(checked_call& call, double half_steps, const executor& threads,
                           const tensor& work, element compute, double sets) {
  call.expect("half_steps", half_steps, {1, INT32_MAX, "an integer in [1, 2^31)", true});
  refuse_team(call.kernel(), threads, "needs a barrier after each half step");
  call.uses("work", work, true);
  const double needed = sets * static_cast<double>(call.x().rows + call.x().cols);
  if (work.type != compute || work.groups != 1 || work.rows != 1 ||
      static_cast<double>(work.cols) < needed) {
    fail(call.kernel(),
         "work must be one row of at least %.0f of %s, but is %lld x %lld x %lld of %s", needed,
         name_of(compute), printable(work.groups), printable(work.rows), printable(work.cols),
         name_of(work.type));
  }
}

// One group's matrix, and the logarithms of its row and column factors.
template <class T>
class sinkhorn_matrix {
 public:
  sinkhorn_matrix(const score_call<T>& call, index group, const tensor& work)
      : call_(call),
        x_(call.x()),
        group_(group),
        all_row_logs_(line_of(work, {})),
        row_logs_(work),
        col_logs_(work) {
    row_logs_.rows = x_.rows;
    row_logs_.row_stride = work.col_stride;
    col_logs_.data = line_of(work, {}).at(x_.rows);
    fill_line(line_of(col_logs_, {}), x_.cols, T{0});
  }

  // Calls after(step) as it finishes each half step. The even ones normalize the rows.
  void normalize(index half_steps, function_ref<void(index)> after) {
    normalize_rows();
    // Offsets come before marks, which would change their last bit.
    const bool has_marks = has_special_rows();
    row_tags_.take_offsets(all_row_logs_, x_.rows);
    if (SOFTNORM_UNLIKELY(has_marks)) mark_rows();
    if (row_tags_.are_used()) normalize_rows();
    after(0);
    if (half_steps == 1) return;
    normalize_columns();
    col_tags_.take_offsets(line_of(col_logs_, {}), x_.cols);
    if (SOFTNORM_UNLIKELY(has_marks)) mark_columns();
    if (col_tags_.are_used()) normalize_columns();
    after(1);
    // A later step moves a logarithm by little, so it needs no more offsets.
    for (index step = 2; step < half_steps; ++step) {
      step % 2 == 0 ? normalize_rows() : normalize_columns();
      after(step);
    }
  }

  void write() const {
    const double log_cols = std::log(static_cast<double>(x_.cols));
    for_each_tile(true, [&](const source<T>& z, const tile_memory& y) {
      const auto weight = [](vec<T> v, vec<T> log, vec<T> own) {
        return zero_where(is_excluded(v), exp((v + own) + log));
      };
      map(y, compact(weight), z, source<T>(z.shape, col_logs_),
          (row_logs_of(z.shape) + log_cols).rounded());
    });
  }

  // The matrix at an earlier step, whose logarithms were copied to these places in `work`.
  sinkhorn_matrix with_logs(const line& of_rows, const line& of_cols) const {
    sinkhorn_matrix earlier = *this;
    earlier.row_logs_.data = of_rows.data;
    earlier.col_logs_.data = of_cols.data;
    return earlier;
  }

  const tensor& col_logs() const { return col_logs_; }

  wide<T> row_logs_of(const tile<T>& shape) const {
    return shape.by_row([&](index row) { return row_log(shape.at(row)); });
  }

  void for_each_stripe(function_ref<void(interval)> work) const {
    const executor& threads = call_.options().executor;
    const auto width = clamp(round_up(divide_up(x_.cols, threads.workers()), vec<T>::size),
                             vec<T>::size, stripe_width<T>);
    parallel_for(threads, divide_up(x_.cols, width), width * x_.rows,
                 [&](index first, index last, const executor* /*split*/) {
                   for (; first < last; ++first)
                     work({first * width, at_most(x_.cols, (first + 1) * width)});
                 });
  }

  // Calls work(z) for each tile of a stripe. Its scratch has `outside` beyond each row's range.
  void for_each_tile_of_stripe(interval cols, T outside,
                               function_ref<void(const source<T>&)> work) const {
    for_each_stripe_tile<T>(group_, {0, x_.rows}, cols, x_.cols, [&](tile<T>& shape) {
      if (is_given(call_.options().range)) {
        fill_rows(shape.scratch, shape, shape.active, outside);
        shape.narrow([&](index row) {
          const interval live = call_.columns(shape.at(row));
          const index begin = clamp(live.begin, cols.begin, cols.end);
          return interval{begin, clamp(live.end, begin, cols.end)};
        });
      }
      shape.x = shape.memory_of(x_);
      work(score_tile<T>(shape, call_.recipe()));
    });
  }

  // Calls use(z), or use(what the tags leave of z).
  void with_untagged(const source<T>& z, function_ref<void(const source<T>&)> use) const {
    if (!row_tags_.are_used() && !col_tags_.are_used()) return use(z);
    use(generate(z.shape, [&](const patch<T>& area, const tile_memory& to) {
      z.read(area, to);
      for (index row = area.first_row; row < area.last_row; ++row) {
        const T own = row_log(z.shape.at(row));
        for (index col = area.cols[row].begin; col < area.cols[row].end; ++col) {
          T* const score = to.row_as<T>(row) + col;
          store_unaligned(score, untagged_score(load_unaligned<T>(score), row_tags_, own, col_tags_,
                                                col_log(col)));
        }
      }
    }));
  }

 private:
  T row_log(place at) const { return line_of(row_logs_, at).template get_as<T>(0); }
  T col_log(index col) const { return line_of(col_logs_, {}).template get_as<T>(col); }

  // After the first step, a row with a NaN or +inf has NaN for its logarithm.
  bool has_special_rows() const {
    for (index row = 0; row < x_.rows; ++row) {
      if (!is_finite(row_log({group_, row}))) return true;
    }
    return false;
  }

  SOFTNORM_COLD void mark_rows() {
    row_tags_.use_marks(all_row_logs_, x_.rows);
    call_.for_each_tile_of(group_, false, [&](score_tile<T>& z, const tile_memory& /*none*/) {
      z.shape.each_row(z.shape.rows_where(max_of<T>(z) == infinity<T>),
                       [&](index row) { line_tags<T>::mark(all_row_logs_, z.shape.at(row).row); });
    });
  }

  SOFTNORM_COLD void mark_columns() {
    const line logs = line_of(col_logs_, {});
    col_tags_.use_marks(logs, x_.cols);
    for_each_stripe([&](interval cols) {
      const auto maxima = column_maxima(cols);
      for (index at = 0; at < cols.size(); ++at) {
        if (maxima[at / vec<T>::size].lane(at % vec<T>::size) == -infinity<T>)
          line_tags<T>::mark(logs, cols.begin + at);
      }
    });
  }

  void for_each_tile(bool writes,
                     function_ref<void(const source<T>&, const tile_memory&)> work) const {
    call_.for_each_tile_of(group_, writes, [&](score_tile<T>& scores, const tile_memory& y) {
      with_untagged(scores, [&](const source<T>& z) { work(z, y); });
    });
  }

  void normalize_rows() const {
    for_each_tile(false, [&](const source<T>& z, const tile_memory& /*none*/) {
      const source<T> logs(z.shape, col_logs_);
      auto scaled = derive(add_if_live{}, z, logs);
      scaled.materialize();
      const log_sum<T> whole = log_sum_of<T>(scaled, max_of<T>(scaled), -infinity<T>);
      vec<T> found = log_factor(whole.logsumexp(), x_.rows);
      for (index row = 0; row_tags_.are_used() && row < z.shape.height(); ++row)
        found.set_lane(row, row_tags_.retagged(found.lane(row), row_log(z.shape.at(row))));
      report(row_logs_, z.shape, found);
    });
  }

  struct add_if_live {
    SOFTNORM_INLINE vec<T> operator()(vec<T> z, vec<T> log) const {
      return select(is_excluded(z), z, z + log);
    }
  };

  // What makes a line sum to 1 / count. One with nothing live is left alone.
  static vec<T> log_factor(const wide<T>& logsumexp, index count) {
    const wide<T> factor =
        select(logsumexp < infinity<double>, -logsumexp - std::log(static_cast<double>(count)),
               not_a_number<double>);
    return select(logsumexp == -infinity<double>, 0, factor).rounded();
  }

  // Adds make(r)(z + the row's logarithm) down the columns `cols`.
  template <class Reducer, class Make>
  column_results<Reducer, T> fold_columns(interval cols, const Make& make) const {
    column_results<Reducer, T> found(cols);
    for_each_tile_of_stripe(cols, -infinity<T>, [&](const source<T>& scores) {
      const tile<T>& shape = scores.shape;
      with_untagged(scores, [&](const source<T>& z) {
        derive(add_if_live{}, z, row_logs_of(shape).rounded()).read(shape, shape.scratch);
      });
      found.add(shape.scratch, shape.height(), make);
    });
    return found;
  }

  column_results<maximum<T>, T> column_maxima(interval cols) const {
    return fold_columns<maximum<T>>(cols, unchanged_columns{});
  }

  void normalize_columns() const {
    for_each_stripe([&](interval cols) { normalize_stripe(cols); });
  }

  SOFTNORM_NOINLINE void normalize_stripe(interval cols) const {
    const auto maxima = column_maxima(cols);
    const auto exp_in = [&](index r) { return shifted_exp<T>(maxima[r]); };
    const auto sums = fold_columns<column_sum<T>>(cols, exp_in);
    T logs[stripe_width<T>];
    for (index r = 0; r < sums.registers(); ++r) {
      exp_sum<T> whole(maxima[r], -infinity<T>);
      whole.sum = sums[r].high + sums[r].low;
      log_factor(whole.logsumexp(), x_.cols).store(logs + r * vec<T>::size);
    }
    for (index at = 0; col_tags_.are_used() && at < cols.size(); ++at)
      logs[at] = col_tags_.retagged(logs[at], col_log(cols.begin + at));
    write_line(logs, cols.size(), line_of(col_logs_, {}).from(cols.begin));
  }

  const score_call<T>& call_;
  const tensor& x_;
  index group_;
  line all_row_logs_;
  tensor row_logs_;  // one value a row, the same in every group
  tensor col_logs_;  // one row, which broadcasts
  line_tags<T> row_tags_;
  line_tags<T> col_tags_;
};

struct sinkhorn_kernel {
  static constexpr const char* name = "sinkhorn";

  template <class T>
  static void run(const input& x, const output& y, const output& work, number half_steps,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    check_sinkhorn(call, half_steps, o.executor, work, element_of<T>, 1);
    for (index group = 0; group < x.groups && !is_empty(x); ++group) {
      sinkhorn_matrix<T> matrix(call, group, work);
      matrix.normalize(static_cast<index>(half_steps), [](index /*step*/) {});
      matrix.write();
    }
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Scales e^z so that each group's rows sum to cols / rows, then its columns to 1, and so on in
/// turn (Sander et al., 2022). It needs a barrier after each step, so the executor may not be a
/// `team_member`.
/// @use Doubly stochastic attention, matching
/// @param work Scratch space: one row of at least rows + cols values of the compute type.
/// @param half_steps How many times it normalizes, rows and columns counted apart, and rows first.
///   An integer in [1, 2^31).
/// @special A row or column with nothing live stays 0. Scores of +inf give the limit of equal
///   scores that grow. Each step spreads a NaN along its rows or columns. A score that overflows
///   counts as the largest finite one.
/// @error It works on logarithms, so the relative error is within 4 epsilon x (half_steps + 1) x
///   (the largest finite |z| + ln(rows cols) + 1). Rows or columns that are all a finite mask, such
///   as -1e9, cost only about 4 bits, as long as such masks take at most 7 values.
template <class Array>
void sinkhorn(const Array& x, const output_view& y, const output_view& work, any_real half_steps,
              const score_options& o = {}) {
  detail::kernel_for<detail::sinkhorn_kernel>(x)(x, y, work, half_steps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sinkhorn_kernel)
