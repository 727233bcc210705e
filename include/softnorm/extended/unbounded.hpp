// Arithmetic whose exponent has no limit, one element at a time. It is for the rare rows in which a
// step leaves T's range though the result does not.
#pragma once

#include <softnorm/driver/source.hpp>

SOFTNORM_BEGIN_DETAIL

// Each operation rounds to T's digits.
template <class T>
class unbounded {
 public:
  unbounded(T value, int exponent = 0) : fraction_(value) {
    if (value == 0 || !is_finite(value)) return;
    fraction_ = static_cast<T>(std::frexp(double{value}, &exponent_));
    exponent_ += exponent;
  }

  // Below that of any other number, for 0 and for one that is not finite.
  static constexpr int no_exponent = -(1 << 20);

  int exponent() const { return exponent_; }
  bool is_zero() const { return fraction_ == 0; }
  bool is_number() const { return is_finite(fraction_); }

  // The number times 2^shift, in T.
  T rounded(int shift = 0) const {
    return static_cast<T>(std::ldexp(double{fraction_}, exponent_ + shift));
  }

  unbounded operator*(const unbounded& other) const {
    return {fraction_ * other.fraction_, exponent_ + other.exponent_};
  }
  unbounded operator/(const unbounded& other) const {
    return {fraction_ / other.fraction_, exponent_ - other.exponent_};
  }
  unbounded operator+(const unbounded& other) const {
    const int max_exponent = at_least(exponent_, other.exponent_);
    return {rounded(-max_exponent) + other.rounded(-max_exponent), max_exponent};
  }
  unbounded operator-(const unbounded& other) const { return *this + other * T{-1}; }

 private:
  T fraction_;
  int exponent_ = no_exponent;
};

// Calls visit(col, a's value, b's value) along one row.
template <class T>
SOFTNORM_COLD void each_pair(const source<T>& a, const source<T>& b, index row, interval cols,
                             function_ref<void(index, T, T)> visit) {
  buffer<T> rooms[2];
  for (index begin = cols.begin; begin < cols.end; begin += block_size<T>) {
    const interval block{begin, at_most(cols.end, begin + block_size<T>)};
    const T* const first = a.fetch(row, block, rooms[0].values);
    const T* const second = b.fetch(row, block, rooms[1].values);
    for (index i = 0; i < block.size(); ++i)
      visit(begin + i, load_unaligned<T>(first + i), load_unaligned<T>(second + i));
  }
}

// The source of f(a, b) for a function on single values. It refers to all three.
template <class T>
auto derive_each(function_ref<T(T, T)> f, const source<T>& a, const source<T>& b) {
  return generate(a.shape, [f, &a, &b](const patch<T>& area, const tile_memory& to) {
    for (index row = area.first_row; row < area.last_row; ++row) {
      each_pair<T>(a, b, row, area.cols[row], [&](index col, T first, T second) {
        store_unaligned(to.row_as<T>(row) + col, f(first, second));
      });
    }
  });
}

// A row's values term(row, a, b), which T need not hold.
template <class T>
class unbounded_row {
 public:
  using term_of = function_ref<unbounded<T>(index, T, T)>;

  unbounded_row(term_of term, const source<T>& a, const source<T>& b, index row)
      : term_(term), a_(a), b_(b), row_(row) {
    each_pair<T>(a, b, row, a.shape.cols[row], [&](index /*col*/, T first, T second) {
      if (!are_numbers_) return;
      const unbounded<T> value = term(row, first, second);
      are_numbers_ = value.is_number();
      max_exponent_ = at_least(max_exponent_, value.exponent());
    });
  }

  bool are_numbers() const { return are_numbers_; }

  // The power of two that takes the values, and any number below 2^exponent, to at most 2^40. Their
  // squares then fit, and what still underflows is too small to show beside the largest.
  int shift_with(int exponent = unbounded<T>::no_exponent) const {
    return 40 - at_least(max_exponent_, exponent);
  }

  // Calls use(the source of the values times 2^shift), as if the tile had only this row.
  void with_shifted(int shift, function_ref<void(const source<T>&)> use) const {
    const auto shifted = [&](T first, T second) {
      return term_(row_, first, second).rounded(shift);
    };
    a_.shape.with_only(row_bit(row_), [&] { use(derive_each<T>(shifted, a_, b_)); });
  }

 private:
  term_of term_;
  const source<T>& a_;
  const source<T>& b_;
  index row_;
  int max_exponent_ = unbounded<T>::no_exponent;
  bool are_numbers_ = true;
};

SOFTNORM_END
