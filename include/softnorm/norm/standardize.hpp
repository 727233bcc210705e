// The rows of `layer_norm` and `rms_norm`, with or without a residual added first.
#pragma once

#include <softnorm/row/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// sum = x + residual, which then takes the place of x.
struct addition {
  const tensor& residual;
  const tensor& sum;
};

template <class T, bool Centred>
class standardizing {
 public:
  standardizing(norm_call<T>& call, double eps, const addition* add = nullptr)
      : call_(call), eps_(eps), add_(add) {
    call.expect("eps", eps, non_negative<T>);
    if (add != nullptr) {
      call.reads("residual", add->residual);
      call.writes("sum", add->sum);
    }
  }

  void run() const {
    if (!is_plain())
      return call_.each_row([&](norm_row<T>& row) { one_row(row, add_ != nullptr); });
    call_.each_run(
        [&](index first, index last, const executor* /*split*/) { in_tiles(first, last); });
  }

 private:
  bool is_plain() const {
    const index cols = call_.x().cols;
    const auto plain = [=](const tensor& array) {
      return !array.present() || has_plain_rows<T>(array, cols);
    };
    return cols > 0 && cols <= task_elements && plain(call_.x()) && plain(call_.y()) &&
           plain(call_.options().weight) && plain(call_.options().bias) &&
           (add_ == nullptr || (plain(add_->residual) && plain(add_->sum)));
  }

  void one_row(norm_row<T>& row, bool must_add) const {
    if (must_add)
      map(target<T>(line_of(add_->sum, row.at), row.x.size), plus, row.x, row.of(add_->residual));
    stored<T> values = row.of(add_ != nullptr ? add_->sum : call_.x());
    values.upcoming = row.x.upcoming;
    call_.template write_standardized<Centred>(row, values, eps_);
  }

  SOFTNORM_INLINE pair<total> first_pass(place at) const {
    using sums = power_sums<T, Centred>;
    const index cols = call_.x().cols;
    const T* x = plain_row<T>(call_.x(), at);
    if (add_ == nullptr) return reduce_arrays<sums>(cols, no_writer<T>{}, unchanged, x).result();
    const T* residual = plain_row<T>(add_->residual, at);
    return reduce_arrays<sums>(cols, writer<T>{plain_row<T>(add_->sum, at)}, plus, x, residual)
        .result();
  }

  // Measures a few rows and then writes them, so that one row's root and division overlap with the
  // others' work. The bits are those of one_row().
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void in_tiles(index first, index last) const {
    constexpr index most = 16;
    const tensor& x = call_.x();
    const tensor& values = add_ != nullptr ? add_->sum : x;
    const norm_options& o = call_.options();
    const index height = clamp<index>(cache_size<T> / 2 / x.cols, 1, most);
    const index ahead =
        is_distant<T>(x) ? height * (x.rows > 1 ? x.row_stride : x.group_stride) : 0;
    const bool streams = call_.streams();
    const double inverse_count = 1 / static_cast<double>(x.cols);

    struct {
      place at;
      standardizer<T> standard;
    } rows[most];
    for (place at = place_of(first, x.rows); first < last;) {
      index count = 0;
      for (; count < height && first < last; ++first, at = next_place(at, x.rows)) {
        const moments<T> m = moments<T>::from({}, first_pass(at), inverse_count);
        if (m.sound(eps_)) {
          rows[count++] = {at, m.standardize(eps_)};
          if (call_.has_reports()) call_.report_row(at, m.mean(), m.inv_std(eps_));
        } else {
          call_.one_row(at, nullptr, [&](norm_row<T>& row) { one_row(row, false); });
        }
      }
      for (index i = 0; i < count; ++i) {
        const place row = rows[i].at;
        T* y = plain_row<T>(call_.y(), row);
        const lookahead<T> upcoming =
            ahead != 0 ? lookahead<T>::of(plain_row<T>(x, row), ahead) : lookahead<T>{};
        const affine_writer<T> out{{y, upcoming, streams},
                                   plain_row<T>(o.weight, row),
                                   plain_row<T>(o.bias, row),
                                   static_cast<T>(o.weight_offset)};
        const auto normalized = [by = vec<T>(rows[i].standard.factor),
                                 on = vec<T>(rows[i].standard.shift)](vec<T> v) {
          return Centred ? fma(v, by, on) : v * by;
        };
        map_array<T>(x.cols, streams ? to_cache_line(y) : 0, out, normalized,
                     plain_row<T>(values, row));
      }
    }
    if (streams) vec<T>::fence();
  }

  const norm_call<T>& call_;
  double eps_;
  const addition* add_;
};

SOFTNORM_END
