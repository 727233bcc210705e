// The loops that one writes without a library, to compare with. Each takes one row of n.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

namespace plain {

// y = f(x) / sum f(x)
template <class T, class Function>
void normalize(const T* x, T* y, long n, const Function& f) {
  T sum = 0;
  for (long i = 0; i < n; ++i) sum += y[i] = f(x[i]);
  const T inverse = 1 / sum;
  for (long i = 0; i < n; ++i) y[i] *= inverse;
}

template <class T>
void softmax(const T* x, T* y, long n, T factor = 1) {
  const T top = *std::max_element(x, x + n);
  normalize(x, y, n, [=](T v) { return std::exp((v - top) * factor); });
}

// One query, on n keys and values of d elements each.
template <class T>
void attention(const T* q, const T* k, const T* v, T* out, long n, long d) {
  std::vector<T> scores(static_cast<std::size_t>(n));
  T* weights = scores.data();
  for (long i = 0; i < n; ++i) weights[i] = std::inner_product(q, q + d, k + i * d, T{0});
  softmax(weights, weights, n, 1 / std::sqrt(static_cast<T>(d)));
  std::fill_n(out, d, T{0});
  for (long i = 0; i < n; ++i) {
    for (long j = 0; j < d; ++j) out[j] += weights[i] * v[i * d + j];
  }
}

template <class T>
T logsumexp(const T* x, long n) {
  const T top = *std::max_element(x, x + n);
  T sum = 0;
  for (long i = 0; i < n; ++i) sum += std::exp(x[i] - top);
  return top + std::log(sum);
}

template <class T>
void log_softmax(const T* x, T* y, long n) {
  const T whole = logsumexp(x, n);
  for (long i = 0; i < n; ++i) y[i] = x[i] - whole;
}

template <class T>
void ssmax(const T* x, T* y, long n, double s) {
  softmax(x, y, n, static_cast<T>(s * std::log(n)));
}

template <class T>
void sigmoid(const T* x, T* y, long n, long odds = 1) {
  for (long i = 0; i < n; ++i) y[i] = 1 / (1 + static_cast<T>(odds) * std::exp(-x[i]));
}

template <class T>
void relu(const T* x, T* y, long n, long divisor) {
  for (long i = 0; i < n; ++i) y[i] = std::max<T>(x[i], 0) / static_cast<T>(divisor);
}

template <class T>
std::vector<T> descending(const T* x, long n) {
  std::vector<T> sorted(x, x + n);
  std::sort(sorted.begin(), sorted.end(), std::greater<>());
  return sorted;
}

template <class T>
void sparsemax(const T* x, T* y, long n) {
  const std::vector<T> sorted = descending(x, n);
  T sum = 0;
  T count = 0;
  for (const T v : sorted) {
    if (count > 0 && v - sorted[0] <= (sum - 1) / count) break;
    sum += v - sorted[0];
    ++count;
  }
  for (long i = 0; i < n; ++i) y[i] = std::max<T>(x[i] - sorted[0] - (sum - 1) / count, 0);
}

template <class T>
void entmax15(const T* x, T* y, long n) {
  const std::vector<T> sorted = descending(x, n);
  T sum = 0;
  T squares = 0;
  T count = 0;
  T tau = -1;
  for (const T v : sorted) {
    const T u = (v - sorted[0]) / 2;
    if (u <= tau) break;
    sum += u;
    squares += u * u;
    ++count;
    tau = (sum - std::sqrt(std::max<T>(sum * sum - count * (squares - 1), 0))) / count;
  }
  for (long i = 0; i < n; ++i) {
    const T margin = std::max<T>((x[i] - sorted[0]) / 2 - tau, 0);
    y[i] = margin * margin;
  }
}

template <class T>
void top_p(const T* x, T* y, long n, double p) {
  softmax(x, y, n);
  double mass = 0;
  T least = 0;
  for (const T probability : descending(y, n)) {
    least = probability;
    mass += static_cast<double>(probability);
    if (mass >= p) break;
  }
  normalize(y, y, n, [=](T probability) { return probability >= least ? probability : 0; });
}

template <class T>
T mean_square(const T* x, long n, T about = 0) {
  T sum = 0;
  for (long i = 0; i < n; ++i) sum += (x[i] - about) * (x[i] - about);
  return sum / static_cast<T>(n);
}

template <class T>
T mean(const T* x, long n) {
  return std::accumulate(x, x + n, T{0}) / static_cast<T>(n);
}

template <class T>
void layer_norm(const T* x, T* y, long n, const float* weight, const float* bias) {
  const T centre = mean(x, n);
  const T factor = 1 / std::sqrt(mean_square(x, n, centre) + T(1e-5));
  for (long i = 0; i < n; ++i) y[i] = (x[i] - centre) * factor * weight[i] + bias[i];
}

template <class T>
void rms_norm(const T* x, T* y, long n, const float* weight) {
  const T factor = 1 / std::sqrt(mean_square(x, n) + T(1e-5));
  for (long i = 0; i < n; ++i) y[i] = x[i] * factor * weight[i];
}

template <class T>
void dyt(const T* x, T* y, long n, const float* weight, const float* bias) {
  for (long i = 0; i < n; ++i) y[i] = std::tanh(x[i] / 2) * weight[i] + bias[i];
}

}  // namespace plain
