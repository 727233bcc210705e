// The short AVX2 loops that an engine's author would write. They check nothing, add in float, and
// take only lengths that are multiples of 32.
#include "problem.hpp"

#if defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>

namespace bench {
namespace {

template <class Combine>
__m256 across_lanes(__m256 v, Combine combine) {
  v = combine(v, _mm256_permute2f128_ps(v, v, 1));
  v = combine(v, _mm256_shuffle_ps(v, v, 0x4E));
  return combine(v, _mm256_shuffle_ps(v, v, 0xB1));
}

__m256 sum_of_lanes(__m256 v) {
  return across_lanes(v, [](__m256 a, __m256 b) { return a + b; });
}

// Taylor's series to the sixth power, for x <= 0.
__m256 exponential(__m256 x) {
  x = _mm256_max_ps(x, _mm256_set1_ps(-87));
  const __m256 tagged = x * 1.44269504F + (0x1.8p23F + 127);
  const __m256 k = tagged - (0x1.8p23F + 127);
  const __m256 r = (x - k * 0.693359375F) + k * 2.12194440e-4F;
  const __m256 tail = ((r * (1.F / 720) + 1.F / 120) * r + 1.F / 24) * r + 1.F / 6;
  return (((tail * r + 0.5F) * r + 1) * r + 1) *
         _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(tagged), 23));
}

__m256 dot(const float* a, const float* b, long n) {
  __m256 sums[4] = {};
  for (long i = 0; i < n; i += 32) {
#pragma GCC unroll 4
    for (long j = 0; j < 4; ++j)
      sums[j] += _mm256_loadu_ps(a + i + 8 * j) * _mm256_loadu_ps(b + i + 8 * j);
  }
  return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

void softmax(const float* x, float* y, long n) {
  __m256 max = _mm256_loadu_ps(x);
  for (long i = 8; i < n; i += 8) max = _mm256_max_ps(max, _mm256_loadu_ps(x + i));
  max = across_lanes(max, [](__m256 a, __m256 b) { return _mm256_max_ps(a, b); });
  __m256 sum{};
  for (long i = 0; i < n; i += 8) {
    const __m256 term = exponential(_mm256_loadu_ps(x + i) - max);
    _mm256_storeu_ps(y + i, term);
    sum += term;
  }
  const __m256 factor = 1 / sum_of_lanes(sum);
  for (long i = 0; i < n; i += 8) _mm256_storeu_ps(y + i, _mm256_loadu_ps(y + i) * factor);
}

void rms_norm(const float* x, const float* weight, float* y, long n) {
  const __m256 factor = 1 / _mm256_sqrt_ps(dot(x, x, n) / static_cast<float>(n) + 1e-5F);
  for (long i = 0; i < n; i += 8)
    _mm256_storeu_ps(y + i, _mm256_loadu_ps(x + i) * factor * _mm256_loadu_ps(weight + i));
}

void softmax_backward(const float* y, const float* dy, float* dx, long n) {
  const __m256 mean = dot(y, dy, n);
  for (long i = 0; i < n; i += 8)
    _mm256_storeu_ps(dx + i, _mm256_loadu_ps(y + i) * (_mm256_loadu_ps(dy + i) - mean));
}

template <class Row>
runner for_each_row(const problem& p, Row row) {
  return [p, row] {
    for (long at = 0; at < p.size(); at += p.cols) row(at);
  };
}

}  // namespace

runner with_hand_loop(const std::string& kernel, const problem& p) {
  if (kernel == "softmax")
    return for_each_row(p, [p](long at) { softmax(p.in() + at, p.out() + at, p.cols); });
  if (kernel == "rms_norm")
    return for_each_row(p, [p](long at) { rms_norm(p.in() + at, p.weight, p.out() + at, p.cols); });
  if (kernel == "softmax_backward") {
    return for_each_row(
        p, [p](long at) { softmax_backward(p.in() + at, p.other + at, p.out() + at, p.cols); });
  }
  if (kernel != "add_at") return nullptr;
  return [p, tokens = token_list(300, p.cols)] {
    for (std::size_t i = 0; i < tokens.size(); ++i) p.out()[tokens[i]] += p.other[i];
  };
}

}  // namespace bench
#else
bench::runner bench::with_hand_loop(const std::string& /*kernel*/, const problem& /*p*/) {
  return nullptr;
}
#endif
