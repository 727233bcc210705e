// Definitions that several oracles share.
#pragma once

#include <array>
#include <numeric>

#include "../support/spec.hpp"

namespace test {

// z - top, where infinite tops tie with each other.
inline real distance(real z, real top) { return z == top ? 0 : z - top; }

inline reals normalized(const reals& terms, real extra = 0) {
  const real whole = sum(terms) + extra;
  return each(terms, [=](real term) { return whole == 0 ? 0 : term / whole; });
}

// The softmax denominator, as top + ln(1 + rest).
struct denominator {
  real top;
  real excess = 0;

  explicit denominator(reals z, real sink = -inf) {
    if (sink > -inf) z.push_back(sink);
    top = largest_of(z);
    if (!(top > -inf)) return;
    *std::find(z.begin(), z.end(), top) = -inf;
    excess = std::log1p(sum(each(z, [&](real v) { return std::exp(distance(v, top)); })));
  }

  real log_probability(real z) const { return distance(z, top) - excess; }
  real probability(real z) const { return std::exp(distance(z, top)) * std::exp(-excess); }

  bounded logsumexp(format type, real epsilons = 4) const {
    return {top + excess, 0, epsilons * type.epsilon() * largest_size({1, top, top + excess})};
  }
};

inline reals softmax_of(const reals& z, real sink = -inf) {
  const denominator whole(z, sink);
  return each(z, [&](real v) { return whole.probability(v); });
}

// softmax(factor z), in which infinite scores share the mass whatever the factor.
inline reals tempered(const reals& z, real factor) {
  const real top = largest_of(z);
  return softmax_of(top == inf ? z : each(z, [=](real v) { return (v - top) * factor; }));
}

// The positions of z from the largest down, ties by position.
inline std::vector<std::size_t> ranking(const reals& z) {
  std::vector<std::size_t> order(z.size());
  std::iota(order.begin(), order.end(), 0);
  if (std::isnan(largest_of(z))) return order;
  std::sort(order.begin(), order.end(),
            [&](std::size_t a, std::size_t b) { return z[a] != z[b] ? z[a] > z[b] : a < b; });
  return order;
}

// Centred values and their variance. Taking the first value off first keeps a constant row exact.
struct spread {
  reals centred;
  real mean = 0;
  real variance = 0;

  explicit spread(const reals& x, bool centre = true) : centred(x) {
    if (x.empty()) return;
    const auto n = static_cast<real>(x.size());
    if (centre) {
      centred = each(x, [&](real v) { return v - x[0]; });
      const real rest = sum(centred) / n;
      centred = each(centred, [=](real v) { return v - rest; });
      mean = x[0] + rest;
    }
    variance = sum(each(centred, [](real v) { return v * v; })) / n;
    if (!std::isfinite(variance)) variance = nan;
  }

  reals divided_by(real divisor) const {
    return each(centred, [=](real v) { return divisor == 0 ? 0 : v / divisor; });
  }
};

// Within `epsilons` x max(least, |value|).
inline expected within_epsilons(const reals& values, real epsilons, format type, real least = 1) {
  expected result = within(values, 0);
  for (bounded& y : result.y)
    y.absolute = epsilons * type.epsilon() * std::max(least, std::abs(y.value));
  return result;
}

// Philox4x32-10 as its authors define it.
inline std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> c,
                                           std::array<std::uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t a = std::uint64_t{0xD2511F53} * c[0];
    const std::uint64_t b = std::uint64_t{0xCD9E8D57} * c[2];
    c = {static_cast<std::uint32_t>(b >> 32U) ^ c[1] ^ key[0], static_cast<std::uint32_t>(b),
         static_cast<std::uint32_t>(a >> 32U) ^ c[3] ^ key[1], static_cast<std::uint32_t>(a)};
    key = {key[0] + 0x9E3779B9U, key[1] + 0xBB67AE85U};
  }
  return c;
}

// The streams of docs/serving.md.
enum class stream : std::uint32_t { draws, draft_tests, after_draft, hindsight };

inline std::uint32_t random_word(int64_t row_number, int64_t word, stream from = stream::draws) {
  const std::uint64_t step = first_step + static_cast<std::uint64_t>(row_number);
  const auto low = [](std::uint64_t v) { return static_cast<std::uint32_t>(v); };
  return philox({low(static_cast<std::uint64_t>(word / 4)), static_cast<std::uint32_t>(from) << 29U,
                 low(step), low(step >> 32U)},
                {low(noise_seed), low(noise_seed >> 32U)})[static_cast<std::size_t>(word % 4)];
}

inline real gumbel_of(std::uint32_t word) { return -std::log(-std::log((word + 0.5L) / 0x1p32L)); }

}  // namespace test
