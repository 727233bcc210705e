// Attention that is normalized along its rows and columns in turn.
#pragma once

#include <softnorm/row/exponentials.hpp>
#include <softnorm/row/panel.hpp>

SOFTNORM_BEGIN_DETAIL

// One group's matrix, and the logarithms of its row and column factors.
template <class T>
class sinkhorn_matrix {
 public:
  sinkhorn_matrix(const score_call<T>& call, index group, const line& work)
      : call_(call), x_(call.x()), group_(group), row_logs_(work), col_logs_(work.from(x_.rows)) {
    fill_line(col_logs_, x_.cols, T{0});
  }

  void normalize_rows() const {
    each_row([&](score_row<T>& z, const target<T>& /*y*/) {
      const stored<T> logs(col_logs_.from(z.first_col), z.size);
      auto scaled = derive(add_if_live, z, logs);
      if (z.size <= cache_size<T>) scaled.hold(z.room());
      row_logs_.set(z.at.row,
                    log_factor(log_sum_of<T>(scaled, peak_of(scaled)).logsumexp(), x_.rows));
    });
  }

  void normalize_columns() const {
    const index width = panel<T>::lanes_for(x_.rows);
    share_out(call_.options().executor, divide_up(x_.cols, width),
              lesser(width * x_.rows, 2 * task_elements),
              [&](index first, index last, const executor* /*split*/) {
                for (; first < last; ++first)
                  normalize_columns({first * width, lesser(x_.cols, (first + 1) * width)});
              });
  }

  void write() const {
    each_row(
        [&](score_row<T>& z, const target<T>& y) {
          const auto own =
              static_cast<T>(row_logs_.get(z.at.row) + std::log(static_cast<double>(x_.cols)));
          const auto weight = [own](vec<T> v, vec<T> log) {
            return zero_where(is_excluded(v), exp((v + own) + log));
          };
          map(y, weight, z, stored<T>(col_logs_.from(z.first_col), z.size));
        },
        true);
  }

 private:
  static constexpr auto add_if_live = [](auto z, auto log) {
    return select(is_excluded(z), z, z + log);
  };

  // What makes a line sum to 1 / count. One with nothing live is left alone.
  static double log_factor(double logsumexp, index count) {
    if (logsumexp == -infinity<double>) return 0;
    return is_finite(logsumexp) ? -logsumexp - std::log(static_cast<double>(count))
                                : not_a_number<double>;
  }

  void each_row(typename score_call<T>::row_work work, bool writes = false) const {
    share_out(call_.options().executor, x_.rows, x_.cols,
              [&](index first, index last, const executor* split) {
                for (; first < last; ++first) call_.one_row({group_, first}, split, work, writes);
              });
  }

  SOFTNORM_NOINLINE void normalize_columns(interval cols) const {
    const auto read = [&](index row, T* to) {
      const interval live = call_.columns({group_, row});
      const index begin = clamp(live.begin, cols.begin, cols.end);
      const score_row<T> z(x_, call_.options(), {group_, row},
                           {begin, clamp(live.end, begin, cols.end)}, nullptr);
      if (z.size < cols.size()) fill_array(to, cols.size(), -infinity<T>);
      T* part = to + (begin - cols.begin);
      const vec<T> own = static_cast<T>(row_logs_.get(row));
      reduce_arrays<no_reduction>(
          z.size, writer<T>{part}, [=](vec<T> v) { return add_if_live(v, own); },
          z.fetch(0, z.size, part));
    };
    panel<T> scaled(cols.size(), x_.rows, read);
    greatest<T> tops[panel<T>::most_registers];
    sum<T> sums[panel<T>::most_registers];
    const auto exp_in = [&](index r) {
      return shifted_exp<T>(zero_unless(abs(tops[r].lanes()) <= largest<T>, tops[r].lanes()));
    };
    scaled.fold(tops, [](index /*r*/) { return unchanged; });
    scaled.fold(sums, exp_in);
    T logsumexp[panel<T>::most_lanes];
    for (index r = 0; r < scaled.registers(); ++r) {
      const vec<T> top = tops[r].lanes();
      select(is_excluded(top), top, top + log(sums[r].lanes() / exp_in(r)(top)))
          .store(logsumexp + r * vec<T>::size);
    }
    for (index lane = 0; lane < cols.size(); ++lane)
      col_logs_.set(cols.begin + lane, log_factor(logsumexp[lane], x_.cols));
  }

  const score_call<T>& call_;
  const tensor& x_;
  index group_;
  line row_logs_;
  line col_logs_;
};

struct sinkhorn_kernel {
  static constexpr const char* name = "sinkhorn";

  template <class T>
  static void run(const input& x, const output& y, const output& work, number half_steps,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("half_steps", half_steps, {1, INT32_MAX, "an integer in [1, 2^31)", true});
    call.uses("work", work, true);
    if (work.type != element_of<T> || work.groups != 1 || work.rows != 1 ||
        work.cols < x.rows + x.cols) {
      fail(name, "work must be one row of at least %lld of %s, but is %lld x %lld x %lld of %s",
           printable(x.rows + x.cols), name_of(element_of<T>), printable(work.groups),
           printable(work.rows), printable(work.cols), name_of(work.type));
    }
    for (index group = 0; group < x.groups && !is_empty(x); ++group) {
      const sinkhorn_matrix<T> matrix(call, group, line_of(work, {}));
      for (index step = 0; step < static_cast<index>(half_steps); ++step) {
        step % 2 == 0 ? matrix.normalize_rows() : matrix.normalize_columns();
      }
      matrix.write();
    }
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Scales e^z so that each group's rows sum to cols / rows, then its columns to 1, and so on in
/// turn, `half_steps` times in all (Sander et al., 2022). `work` holds rows + cols values of the
/// compute type. It works on logarithms, so the relative error is within 4 epsilon x (half_steps +
/// 1) x (the largest |z| + ln(rows cols) + 1). +inf acts as a NaN does.
template <class Array>
void sinkhorn(const Array& x, const output_view& y, const output_view& work, any_real half_steps,
              const score_options& o = {}) {
  detail::kernel_for<detail::sinkhorn_kernel>(x)(x, y, work, half_steps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sinkhorn_kernel)
