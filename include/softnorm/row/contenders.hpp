// The scores near a row's top, which are all that a sparse map has to solve for.
#pragma once

#include <softnorm/row/cut.hpp>

SOFTNORM_BEGIN_DETAIL

// Reads the row itself until the contenders are few enough to pack on the stack.
template <class T>
class contenders {
 public:
  contenders(const source<T>& row, T top) : row_(row), top_(top) {}

  // Forgets scores that are more than `width` below the top.
  void narrow(double width) {
    const auto edge =
        static_cast<T>(greater(double{top_} - width * (1 + 0x1p-20), -double{largest<T>}));
    const T low = next_below(next_below(edge));
    if (packed_) {
      pool_.collect(pool_.row(), low, infinity<T>);
    } else {
      packed_ = pool_.collect(row_, low, infinity<T>);
    }
  }

  // The two sums of f(z - top), which must give zeros for any score that was forgotten.
  template <class Function>
  pair<double> sums(const Function& f) {
    const stored<T> packed = pool_.row();
    return sums_of([f, top = vec<T>(top_)](vec<T> z) { return f(z - top); },
                   packed_ ? packed : row_);
  }

 private:
  const source<T>& row_;
  T top_;
  bool packed_ = false;
  pool<T> pool_;
};

// max(d + width, 0), with all of a double's digits of the width.
template <class T>
SOFTNORM_INLINE auto margin_within(double width) {
  const auto high = static_cast<T>(width);
  return [high_ = vec<T>(high), low_ = vec<T>(static_cast<T>(width - double{high}))](vec<T> d) {
    return at_least((d + high_) + low_, 0);
  };
}

SOFTNORM_END
