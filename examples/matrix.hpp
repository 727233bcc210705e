// The matrix products that a host would have, as plain loops, for linear_attention.cpp.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

template <class Term>
double sum(long count, const Term& term) {
  double total = 0;
  for (long i = 0; i < count; ++i) total += term(i);
  return total;
}

struct matrix {
  long rows;
  long cols;
  std::vector<float> values;

  matrix(long height, long width)
      : rows(height), cols(width), values(static_cast<std::size_t>(height * width)) {}

  template <class Element>
  matrix(long height, long width, const Element& element) : matrix(height, width) {
    for (long i = 0; i < rows * cols; ++i) set(i / cols, i % cols, element(i / cols, i % cols));
  }

  double operator()(long i, long j) const { return values.begin()[i * cols + j]; }
  void set(long i, long j, double value) {
    values.begin()[i * cols + j] = static_cast<float>(value);
  }

  double largest_in(long first_row, long last_row) const {
    return *std::max_element(values.begin() + first_row * cols, values.begin() + last_row * cols);
  }

  matrix transposed() const {
    return {cols, rows, [this](long i, long j) { return (*this)(j, i); }};
  }

  friend matrix operator*(const matrix& a, const matrix& b) {
    return {a.rows, b.cols,
            [&](long i, long j) { return sum(a.cols, [&](long n) { return a(i, n) * b(n, j); }); }};
  }

  // The inverse of this plus `damping` on its diagonal, by 20 steps of Newton's method, as in SOFT.
  matrix damped_inverse(double damping) const {
    const matrix& own = *this;
    const matrix a(rows, cols, [&](long i, long j) { return own(i, j) + (i == j ? damping : 0); });
    const double norm = (own * matrix(cols, 1, [](long, long) { return 1; })).largest_in(0, rows);
    matrix x(rows, cols, [&](long i, long j) { return 1.8 * a(i, j) / (norm * norm); });
    for (int step = 0; step < 20; ++step) {
      const matrix again = x * a * x;
      x = matrix(rows, cols, [&](long i, long j) { return 2 * x(i, j) - again(i, j); });
    }
    return x;
  }
};

// The largest difference, over the largest size in b. It is NaN if any element is.
inline double difference(const matrix& a, const matrix& b) {
  double apart = 0;
  double size = 0;
  for (std::size_t i = 0; i < b.values.size(); ++i) {
    const double here = std::abs(a.values[i] - b.values[i]);
    apart = here > apart || std::isnan(here) ? here : apart;
    size = std::max<double>(size, std::abs(b.values[i]));
  }
  return apart / size;
}
