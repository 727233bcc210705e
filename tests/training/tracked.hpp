// A number with the first-order effect on it of a relative error of 1 in each step that made it.
// That is the "size" in which docs/training.md states its bound.
#pragma once

#include "../support/format.hpp"

namespace test {

struct tracked {
  real value = 0;
  real size = 0;

  tracked() = default;
  tracked(real exact) : value(exact) {}
  tracked(real result, real inherited) : value(result), size(inherited + std::abs(result)) {}
};

using trackeds = std::vector<tracked>;

inline tracked operator+(tracked a, tracked b) { return {a.value + b.value, a.size + b.size}; }
inline tracked operator-(tracked a, tracked b) { return {a.value - b.value, a.size + b.size}; }
inline tracked operator-(tracked a) { return 0 - a; }

inline tracked operator*(tracked a, tracked b) {
  return {a.value * b.value, a.size * std::abs(b.value) + b.size * std::abs(a.value)};
}

inline tracked operator/(tracked a, tracked b) {
  const real quotient = a.value / b.value;
  return {quotient, (a.size + b.size * std::abs(quotient)) / std::abs(b.value)};
}

inline tracked through(tracked a, real result, real slope) {
  return {result, a.size * std::abs(slope)};
}

inline tracked exp(tracked a) { return through(a, std::exp(a.value), std::exp(a.value)); }
inline tracked log(tracked a) { return through(a, std::log(a.value), 1 / a.value); }
inline tracked atan(tracked a) {
  return through(a, std::atan(a.value), 1 / (1 + a.value * a.value));
}
inline tracked abs(tracked a) { return a.value < 0 ? -a : a; }
inline tracked pow(tracked a, tracked b) { return a.value == 0 ? 0 : exp(log(a) * b); }
inline tracked sigmoid(tracked a) { return 1 / (1 + exp(-a)); }

inline tracked sqrt(tracked a) {
  return a.value == 0 ? 0 : through(a, std::sqrt(a.value), 0.5 / std::sqrt(a.value));
}

inline tracked tanh(tracked a) {
  return through(a, std::tanh(a.value), 1 / (std::cosh(a.value) * std::cosh(a.value)));
}

inline tracked erf(tracked a) {
  return through(a, std::erf(a.value), 1.2 * std::exp(-a.value * a.value));
}

inline tracked softplus(tracked a) {
  return through(a, std::max(a.value, 0.0L) + std::log1p(std::exp(-std::abs(a.value))),
                 sigmoid(a).value);
}

// f(i) for each i below `count`.
template <class Function>
trackeds each_of(std::size_t count, const Function& f) {
  trackeds all;
  for (std::size_t i = 0; i < count; ++i) all.push_back(f(i));
  return all;
}

// Each term counts once, however many there are: a sum may not drift.
inline tracked total(const trackeds& terms) {
  reals values;
  tracked all;
  for (const tracked& term : terms) {
    values.push_back(term.value);
    all.size += term.size + std::abs(term.value);
  }
  all.value = sum(values);
  return all;
}

template <class Function>
tracked total(std::size_t count, const Function& f) {
  return total(each_of(count, f));
}

}  // namespace test
