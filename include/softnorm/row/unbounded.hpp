// Numbers with the precision of T and an exponent that cannot overflow, for the rare score that
// leaves T's range.
#pragma once

#include <softnorm/row/factor.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class unbounded {
 public:
  unbounded(T value = 0) : unbounded(static_cast<double>(value), 0) {}

  // False for infinities and NaN alone.
  bool finite() const { return is_finite(fraction_); }
  bool positive() const { return fraction_ > 0; }
  bool is_negative_infinity() const { return fraction_ == -infinity<double>; }
  double to_double() const { return std::ldexp(fraction_, exponent_); }

  // A value beyond T's range becomes +-limit.
  T within(T limit) const {
    const double value = to_double();
    if (is_nan(value) || fraction_ == infinity<double>) return static_cast<T>(value);
    if (magnitude(value) <= double{largest<T>}) return static_cast<T>(value);
    return value < 0 ? -limit : limit;
  }

  // value / this, which is positive.
  wide_factor dividing(double value) const {
    wide_factor result = quotient(value, fraction_);
    result.exponent -= exponent_;
    return result;
  }

  unbounded operator*(const unbounded& other) const {
    return {fraction_ * other.fraction_, exponent_ + other.exponent_};
  }

  unbounded operator+(const unbounded& other) const {
    if (fraction_ == 0 || other.fraction_ == 0) return fraction_ == 0 ? other : *this;
    const int top = greater(exponent_, other.exponent_);
    return {
        std::ldexp(fraction_, exponent_ - top) + std::ldexp(other.fraction_, other.exponent_ - top),
        top};
  }

  // Equal infinities differ by 0: they are ties.
  unbounded operator-(unbounded other) const {
    if (!finite() && fraction_ == other.fraction_) return {};
    other.fraction_ = -other.fraction_;
    return *this + other;
  }

 private:
  // Rounds to T's precision.
  unbounded(double value, int scale) : fraction_(value) {
    if (!is_finite(value)) return;
    fraction_ = static_cast<double>(static_cast<T>(std::frexp(value, &exponent_)));
    exponent_ += scale;
  }

  double fraction_;
  int exponent_ = 0;
};

SOFTNORM_END
