// Channels whose statistics are those of a whole batch, with a lane for each.
#pragma once

#include <softnorm/norm/channel_call.hpp>
#include <softnorm/training/gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class channel_tile;

// All its channels are measured together, when the first of its tiles asks.
template <class T>
class batch_stripe : public channel_stripe<T> {
 public:
  explicit batch_stripe(const channel_stripe<T>& stripe) : channel_stripe<T>(stripe) {}

  SOFTNORM_NOINLINE void each_tile(function_ref<void(channel_tile<T>&)> work) {
    for (index r = 0; r < this->registers(); ++r) {
      channel_tile<T> some(*this, r);
      work(some);
    }
  }

  const moments<T>& moments_in(index r, double eps) {
    if (!is_measured_) this->measure(eps, found_);
    is_measured_ = true;
    return found_[r];
  }

 private:
  moments<T> found_[channel_stripe<T>::most_registers];
  bool is_measured_ = false;
};

template <class T>
class channel_tile {
 public:
  channel_tile(batch_stripe<T>& stripe, index number)
      : shape_(stripe.tile_of(number)), stripe_(stripe), number_(number) {}

  const tile<T>& shape() const { return shape_; }
  index number() const { return number_; }  // in its stripe
  double count() const { return stripe_.count(); }

  // value(a channel's number, its lane) in each lane. It is called once for each, in order.
  SOFTNORM_NOINLINE wide<T> by_channel(function_ref<double(index, index)> value) const {
    return shape_.by_row([&](index lane) { return value(shape_.first.row + lane, lane); });
  }

  // Calls visit(a channel's number, its lane).
  template <class Visit>
  void each_channel(const Visit& visit) const {
    shape_.each_row([&](index lane) { visit(shape_.first.row + lane, lane); });
  }

  SOFTNORM_NOINLINE wide<T> values_in(const line& array, double otherwise) const {
    if (!is_given(array)) return otherwise;
    return lanes_from<T>(array, shape_.first.row, shape_.height());
  }

  SOFTNORM_NOINLINE void put(const line& array, const wide<T>& values,
                             bool accumulate = false) const {
    for (index row = 0; row < shape_.height() && is_given(array); ++row)
      write_or_add(array, shape_.first.row + row, values[row], accumulate);
  }

  // Into the stripe's table, from its term `first` on. The tiles must come in order.
  template <class Table, int Count>
  void put_terms(Table& table, int first, const row_terms<T, Count>& terms) const {
    const index repeat = stripe_.arrays.repeat();
    for (int nth = 0; nth < Count; ++nth) {
      spread_lanes(terms.of[nth], shape_.height(), repeat,
                   table.of[first + nth] + number_ * vec<T>::size * repeat);
    }
  }

  // All tiles of a call give the same eps.
  const moments<T>& measure(double eps) { return stripe_.moments_in(number_, eps); }

 private:
  tile<T> shape_;
  batch_stripe<T>& stripe_;
  index number_;
};

SOFTNORM_END
