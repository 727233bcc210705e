// The quick way through the rows of `layer_norm` and `rms_norm`.
#pragma once

#include <softnorm/row/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// sum = x + residual, which then takes the place of x.
struct addition {
  const tensor& residual;
  const tensor& sum;
};

// A few plain rows of one group, standardized about 0 with the bits that `moments` would give.
// Each step runs over all of them, so their roots and divisions share a register.
template <class T, bool Centred>
class norm_tile {
 public:
  static constexpr index most_rows = 16;

  norm_tile(const norm_call<T>& call, double eps, const addition* add)
      : call_(call),
        add_(add),
        eps_(eps),
        cols_(call.x().cols),
        height_(clamp<index>(cache_size<T> / 2 / cols_, 1, most_rows)),
        ahead_(distance_ahead<T>(call.x(), height_)),
        streams_(call.streams()) {}

  // Calls careful(place) for each row whose sums about 0 will not do.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void run(index first, index last,
                                              function_ref<void(place)> careful) {
    const index rows = call_.x().rows;
    bool summed = false;
    each_run_of_rows(first, last, rows, height_, [&](place at, index count) {
      if (!summed) add_up(at, count);
      const unsigned unsound = measure(at, count);
      const index after = lesser(rows - at.row, last - (at.group * rows + at.row)) - count;
      summed = unsound == 0 && after >= count && can_overlap();
      summed ? write_and_add_up_next(at, count) : write(at, count, unsound);
      for (index i = 0; i < count && unsound != 0; ++i) {
        if (has_bit(unsound, i)) careful({at.group, at.row + i});
      }
    });
    if (streams_) vec<T>::fence();
  }

 private:
  using reducer = power_sums<T, Centred>;
  using wide = typename vec<T>::wide;

  static bool has_bit(unsigned bits, index nth) {
    return (bits >> static_cast<unsigned>(nth) & 1U) != 0;
  }

  // The form that models use has loops of its own.
  bool has_usual_weights() const {
    const norm_options& o = call_.options();
    return o.weight.present() && o.bias.present() == Centred && o.weight_offset == 0;
  }

  // Streaming stores start at a cache line, which would regroup the terms of a sum.
  bool can_overlap() const { return add_ == nullptr && !streams_ && has_usual_weights(); }

  void keep(index row, const reducer& found) {
    const pair<total> both = found.result();
    sums_[row] = both.first;
    squares_[row] = both.second;
  }

  auto normalized(index row) const {
    return [by = vec<T>(static_cast<T>(factors_[row])), on = vec<T>(static_cast<T>(shifts_[row]))](
               vec<T> v) { return Centred ? fma(v, by, on) : v * by; };
  }

  auto weighted(index row) const {
    return [f = normalized(row)](vec<T> v, vec<T> w, vec<T> b) {
      return Centred ? fma(f(v), w, b) : f(v) * w;
    };
  }

  void add_up(place at, index count) {
    const index last = (count - 1) / wide::size * wide::size;
    wide(1).store(sums_ + last);  // for the lanes that no row fills
    wide(1).store(squares_ + last);
    const strided<const T> x(call_.x(), at);
    if (add_ == nullptr) {
      for (index i = 0; i < count; ++i)
        keep(i, reduce_arrays<reducer>(cols_, no_writer<T>{}, unchanged, x[i]));
      return;
    }
    const strided<const T> residual(add_->residual, at);
    const strided<T> sum(add_->sum, at);
    for (index i = 0; i < count; ++i)
      keep(i, reduce_arrays<reducer>(cols_, writer<T>{sum[i]}, plus, x[i], residual[i]));
  }

  // Returns a bit for each row that is not sound.
  unsigned measure(place at, index count) {
    const auto cols = static_cast<double>(cols_);
    unsigned sound_rows = 0;
    for (index i = 0; i < count; i += wide::size) {
      const auto [offset, variance] =
          moments<T>::offset_and_variance(wide::load(sums_ + i), wide::load(squares_ + i), cols);
      const auto sound =
          (variance + eps_ < infinity<double>)&(variance + eps_ >= moments<T>::least_sound) &
          ((offset == 0.0) | (offset * offset < variance * 0.25));
      sound_rows |= sound.bits() << static_cast<unsigned>(i);
      const wide factor = wide(1) / sqrt(variance + eps_);
      factor.store(factors_ + i);
      (-offset * factor).store(shifts_ + i);
    }
    for (index i = 0; i < count && call_.has_reports(); ++i) {
      call_.report_row({at.group, at.row + i},
                       moments<T>::from({}, {{sums_[i], 0}, {}}, cols).offset, factors_[i]);
    }
    return ~sound_rows & ((1U << static_cast<unsigned>(count)) - 1);
  }

  void write(place at, index count, unsigned unsound) const {
    const strided<const T> x(call_.x(), at);
    const strided<const T> values(add_ != nullptr ? add_->sum : call_.x(), at);
    const strided<const T> weight(call_.options().weight, at);
    const strided<const T> bias(call_.options().bias, at);
    const strided<T> y(call_.y(), at);
    const bool usual = has_usual_weights();
    for (index i = 0; i < count; ++i) {
      if (has_bit(unsound, i)) continue;
      const index head = streams_ ? to_cache_line(y[i]) : 0;
      writer<T> out{y[i], lookahead<T>::of(x[i], ahead_), streams_};
      if (usual) {
        map_array(cols_, head, out, weighted(i), values[i], weight[i],
                  Centred ? bias[i] : weight[i]);
      } else {
        map_array(cols_, head, affine_writer<T>{out, weight[i], bias[i], call_.weight_offset()},
                  normalized(i), values[i]);
      }
    }
  }

  // One loop writes a row and reads its successor in the next tile, so loads overlap with stores.
  // The lines that it is about to write are then what it waits for, and are prefetched.
  void write_and_add_up_next(place at, index count) {
    const strided<const T> x(call_.x(), at);
    const strided<const T> weight(call_.options().weight, at);
    const strided<const T> bias(call_.options().bias, at);
    const strided<T> y(call_.y(), at);
    for (index i = 0; i < count; ++i) {
      auto both_rows = [f = weighted(i)](vec<T> v, vec<T> w, vec<T> b, vec<T> next) {
        return pair<vec<T>>{f(v, w, b), next};
      };
      keep(i, reduce_arrays<both<no_reduction, reducer>>(
                  cols_, writer_of_first<T>{{y[i], lookahead<T>::of(y[i], block_size<T> / 2)}},
                  both_rows, x[i], weight[i], Centred ? bias[i] : weight[i], x[i + count])
                  .second);
    }
  }

  const norm_call<T>& call_;
  const addition* add_;
  double eps_;
  index cols_;
  index height_;
  index ahead_;
  bool streams_;
  double sums_[most_rows];
  double squares_[most_rows];
  double factors_[most_rows];
  double shifts_[most_rows];
};

SOFTNORM_END
