// The mass of those of a row's values that lie between two bounds.
#pragma once

#include <softnorm/pass/scan.hpp>
#include <softnorm/scores/tempered_exp.hpp>

SOFTNORM_BEGIN_DETAIL

// The mass of values that arrive a few at a time. Packing them first spares the exponentials of the
// rest, which after a filter are most. Without a weight it is their number.
template <class T, class Weight>
class packed_mass {
 public:
  explicit packed_mass(const Weight* weight) : weight_(weight) {}

  // Adds those of at most a block that are in (low, high].
  void add(const T* values, index count, T low, T high) {
    constexpr index step = 4 * vec<T>::size;
    waiting_ += pack(values, count, low, high, packed_.values + waiting_);
    if (waiting_ < block_size<T> / 2) return;
    const index ready = waiting_ / step * step;
    weigh(ready);
    waiting_ -= ready;
    std::memcpy(packed_.values, packed_.values + ready,
                static_cast<std::size_t>(waiting_) * sizeof(T));
  }

  double total() {
    weigh(waiting_);
    waiting_ = 0;
    return weight_ != nullptr ? sum<T>::finish({&mass_}, 1)[0] : static_cast<double>(number_);
  }

 private:
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void weigh(index count) {
    number_ += count;
    if (weight_ == nullptr) return;
    late_sum<T> mass(mass_);
    reduce_array(mass, *weight_, packed_.values, count);
    mass_ = mass.result();
  }

  const Weight* weight_;
  typename sum<T>::partial mass_ = sum<T>::empty();
  index number_ = 0;
  index waiting_ = 0;
  buffer<T, 3 * block_size<T> / 2> packed_;
};

// The mass of all the values of part of a row.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN double mass_of(const source<T>& values, index row, interval cols,
                                                  const tempered_exp<T>& weight) {
  late_sum<T> mass(sum<T>::empty());
  each_block(values, row, cols, [&](index /*begin*/, const T* block, index count) SOFTNORM_LAMBDA {
    reduce_array(mass, weight, block, count);
    return true;
  });
  return result_of(mass)[0];
}

// The mass of the values in (low, high] of part of a row.
template <class T, class Weight>
SOFTNORM_NOINLINE double mass_within(const source<T>& values, index row, interval cols, T low,
                                     T high, const Weight* weight) {
  packed_mass<T, Weight> mass(weight);
  each_block(values, row, cols, [&](index /*begin*/, const T* block, index count) {
    mass.add(block, count, low, high);
    return true;
  });
  return mass.total();
}

SOFTNORM_END
