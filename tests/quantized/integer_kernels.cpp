// I-BERT's kernels against its formulas, taken word for word in integers of 128 bits.
#include "../support/modes.hpp"
#include "../support/refusals.hpp"
#include "../support/scenario.hpp"
#include "../support/stack.hpp"

using namespace test;

namespace {

using integers = std::vector<int64_t>;

#ifdef __SIZEOF_INT128__

__extension__ using big = __int128;

big floor_over(big a, big b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

big nearest_even_over(big a, big b) {
  const big below = floor_over(a, b);
  const big twice_rest = 2 * (a - below * b);
  return below + (twice_rest > b || (twice_rest == b && below % 2 != 0));
}

big power(int exponent) { return big{1} << exponent; }

integers softmax_formula(const integers& q, double scale, int bits) {
  const auto floored = [](double value) { return static_cast<big>(std::floor(value)); };
  const big x0 = floored(-0.6931 / scale);
  const big b = floored(0.96963238 / 0.35815147 / scale);
  const big c = floored(1 / 0.35815147 / (scale * scale));
  // 32767 / (c 2^30) is m / 2^(e + 30), with m of 31 bits.
  int e = 0;
  while (32767 * power(e) < c * power(30)) ++e;
  const big m = (2 * big{32767} * power(e) + c) / (2 * c);
  std::vector<big> u;
  big total = 0;
  const int64_t top = q.empty() ? 0 : *std::max_element(q.begin(), q.end());
  for (const int64_t value : q) {
    const big d = std::max<big>(value - top, 30 * x0);
    const big k = floor_over(d, x0);
    const big r = d - k * x0;
    const big exponential = (r * (r + b) + c) * power(30 - static_cast<int>(k));
    total += u.emplace_back(nearest_even_over(exponential * m, power(e + 30)));
  }
  integers y;
  for (const big term : u)
    y.push_back(static_cast<int64_t>(term * (power(32) / total) / power(32 - bits)));
  return y;
}

integers layer_norm_formula(const integers& q, int shift, const integers& offsets) {
  big total = 0;
  for (const int64_t value : q) total += value;
  const big mean = nearest_even_over(total, static_cast<big>(q.size()));
  big variance = 0;
  for (const int64_t value : q) {
    const big shifted = floor_over(value - mean, power(shift));
    variance += shifted * shifted;
  }
  big root = 0;
  for (int bit = 50; bit >= 0; --bit)
    root += (root + power(bit)) * (root + power(bit)) <= variance ? power(bit) : 0;
  const big factor = root == 0 ? 0 : power(31) / (root * power(shift));
  integers y;
  for (std::size_t i = 0; i < q.size(); ++i) {
    const big result = floor_over((q[i] - mean) * factor, 2) + (offsets.empty() ? 0 : offsets[i]);
    y.push_back(static_cast<int64_t>(std::clamp<big>(result, INT32_MIN, INT32_MAX)));
  }
  return y;
}

// Rows of T, with a gap after each element if they are strided.
template <class T>
struct integer_array {
  int64_t rows, cols, stride;
  std::vector<T> stored = std::vector<T>(static_cast<std::size_t>(rows * cols * stride), 42);

  sn::view<T> view() { return {stored.data(), {1, rows, cols}, {0, cols * stride, stride}}; }
  integers row(int64_t number, int64_t begin, int64_t end) const {
    integers values;
    for (int64_t col = begin; col < end; ++col)
      values.push_back(int64_t{stored.begin()[(number * cols + col) * stride]});
    return values;
  }
  bool gaps_are_intact() const {
    for (int64_t i = 1; i < rows * cols * stride && stride > 1; i += stride) {
      if (stored.begin()[i] != 42) return false;
    }
    return true;
  }
};

template <class T>
integer_array<T> any_integers(int64_t rows, int64_t cols, chooser& choose) {
  integer_array<T> x{rows, cols, choose.one_in(4) ? 2 : 1};
  const int64_t spread = int64_t{1} << choose.below(8 * sizeof(T) + 1);
  const int64_t lowest =
      std::numeric_limits<T>::lowest() + choose.below((int64_t{1} << 8 * sizeof(T)) - spread + 1);
  const bool only_ends = choose.one_in(8);
  for (T& value : x.stored)
    value = static_cast<T>(lowest +
                           (only_ends ? choose.below(2) * (spread - 1) : choose.below(spread)));
  return x;
}

// Calls check(x, choose, watcher) for rows of every short length, and some long ones, in each type.
template <class Check>
void for_many_rows(const Check& check) {
  chooser choose(2021);
  footprint used;
  std::atomic<bool> changed{false};
  const watcher watch = [&](const std::function<void()>& call) {
    const watcher in_mode = watch_in(next_mode(), changed);
    used.watch([&] { in_mode(call); });
  };
  for (int64_t turn = 1; turn <= 400; ++turn) {
    const int64_t cols = turn % 20 == 0 ? 4090 + turn * turn % 9001 : 1 + turn % 137;
    const auto as = [&](auto element) {
      auto x = any_integers<decltype(element)>(3, cols, choose);
      CAPTURE(turn, cols, sizeof element);
      check(x, choose, watch);
    };
    as(std::int32_t{});
    if (turn % 2 == 0) turn % 4 == 0 ? as(std::int8_t{}) : as(std::uint8_t{});
    if (turn % 3 == 0) turn % 2 == 0 ? as(std::int16_t{}) : as(std::uint16_t{});
  }
  INFO(used.describe());
  CHECK((used.is_allowed() && !changed));
}

template <class Out, class In>
void check_softmax(integer_array<In>& x, chooser& choose, const watcher& watch) {
  const double ends[] = {1, 0x1p-15, 0.6931, 0.05};
  const double scale = choose.one_in(4) ? choose.among(ends)
                                        : std::exp2(-static_cast<double>(choose.below(1500)) / 100);
  const int64_t begin = choose.one_in(3) ? choose.below(x.cols) : 0;
  const int64_t end = choose.one_in(3) ? begin + choose.below(x.cols - begin) : x.cols;
  integer_array<Out> y{x.rows, x.cols, choose.one_in(4) ? 2 : 1};
  watch([&] { sn::integer_softmax(x.view(), y.view(), scale, {sn::between(begin, end)}); });
  bool same = y.gaps_are_intact();
  for (int64_t row = 0; row < x.rows; ++row) {
    integers wanted = softmax_formula(x.row(row, begin, end), scale, 8 * sizeof(Out));
    wanted.insert(wanted.begin(), static_cast<std::size_t>(begin), 0);
    wanted.resize(static_cast<std::size_t>(x.cols));
    same &= y.row(row, 0, x.cols) == wanted;
  }
  CAPTURE(scale, begin, end, sizeof(Out));
  CHECK(same);
}

#endif

}  // namespace

#ifdef __SIZEOF_INT128__

TEST_CASE("integer_softmax is exactly its formula", "[integer]") {
  for_many_rows([](auto& x, chooser& choose, const watcher& watch) {
    check_softmax<std::uint8_t>(x, choose, watch);
    check_softmax<std::uint16_t>(x, choose, watch);
  });
}

TEST_CASE("integer_layer_norm is exactly its formula", "[integer]") {
  for_many_rows([](auto& x, chooser& choose, const watcher& watch) {
    const auto shift = static_cast<int>(choose.one_in(2) ? choose.below(32) : choose.below(3));
    auto offsets = any_integers<std::int32_t>(1, x.cols, choose);
    const bool adds = choose.one_in(2);
    integer_array<std::int32_t> y{x.rows, x.cols, choose.one_in(4) ? 2 : 1};
    sn::integer_norm_options o{shift};
    if (adds) o.offsets = offsets.view();
    watch([&] { sn::integer_layer_norm(x.view(), y.view(), o); });
    bool same = y.gaps_are_intact();
    for (int64_t row = 0; row < x.rows; ++row) {
      same &= y.row(row, 0, x.cols) == layer_norm_formula(x.row(row, 0, x.cols), shift,
                                                          offsets.row(0, 0, adds ? x.cols : 0));
    }
    CAPTURE(shift, adds);
    CHECK(same);
  });
}

#endif

TEST_CASE("integer kernels on rows that are worked out by hand", "[integer]") {
  std::vector<std::uint8_t> weights(4);
  sn::integer_softmax(std::vector<int>{7, 7, 7, 7}, weights, 0.1);
  CHECK(weights == std::vector<std::uint8_t>{63, 63, 63, 63});
  sn::integer_softmax(std::vector<int>{INT32_MIN, INT32_MAX, 0, 0}, weights, 0.1);
  CHECK(weights == std::vector<std::uint8_t>{0, 255, 0, 0});

  // With n = 4 a step is 2^-29.
  std::vector<int> offsets(4);
  floats scales(4);
  sn::integer_layer_norm_terms(floats{1, 2, -4, 1}, floats{0, 1, 1, -4}, offsets, scales);
  CHECK(offsets == std::vector<int>{0, 1 << 28, -(1 << 27), INT32_MIN});
  CHECK_CLOSE(scales, {0x1p-29, 0x1p-28, -0x1p-27, 0x1p-29}, 0);
  std::vector<int> q{9, 9, 9, 9};
  sn::integer_layer_norm(q, q, {0, offsets});
  CHECK(q == offsets);
  q = {6, 6, 2, 2};
  sn::integer_layer_norm(q, q, {0, offsets});
  CHECK(q == std::vector<int>{1 << 29, 3 << 28, -5 * (1 << 27), INT32_MIN});
}

TEST_CASE("integer kernels give the same on threads, and in place", "[integer][threads]") {
  chooser choose(5);
  std::vector<std::uint8_t> x(100000);
  for (std::uint8_t& value : x) value = static_cast<std::uint8_t>(choose.below(256));
  for (const int64_t rows : {2, 2000}) {
    const auto batch = [=](auto& values) { return sn::rows(values.data(), rows, 100000 / rows); };
    std::vector<int> normed[2] = {std::vector<int>(x.size()), {x.begin(), x.end()}};
    sn::integer_layer_norm(batch(x), batch(normed[0]));
    sn::integer_layer_norm(batch(normed[1]), batch(normed[1]), {0, {}, threads(3)});
    CHECK((normed[0] == normed[1]));
    std::vector<std::uint8_t> weights[2] = {x, x};
    sn::integer_softmax(batch(x), batch(weights[0]), 1);
    sn::integer_softmax(batch(weights[1]), batch(weights[1]), 1, {{}, threads(3)});
    CHECK((weights[0] == weights[1]));
  }
}

TEST_CASE_METHOD(fixture, "misused integer kernels", "[integer][misuse]") {
  std::vector<std::uint8_t> weights(12, 42);
  const std::vector<int> q(12);
  REFUSES("an integer type that int32_t holds", sn::integer_softmax(x, weights, 0.1));
  REFUSES("an integer type that int32_t holds", sn::integer_layer_norm(integers(12), indices));
  REFUSES("uint8_t or uint16_t", sn::integer_softmax(q, indices, 0.1));
  for (const double scale : {0.0, 1e-5, 1.5, -0.1, std::nan("")})
    REFUSES("from 2^-15 to 1", sn::integer_softmax(q, weights, scale));
  REFUSES("must be int32_t", sn::integer_layer_norm(q, weights));
  REFUSES("from 0 to 31", sn::integer_layer_norm(q, indices, {32}));
  REFUSES("offsets", sn::integer_layer_norm(q, indices, {0, x}));
  floats weight(12, 1);
  weight[11] = 0;
  REFUSES("channel 11", sn::integer_layer_norm_terms(weight, x, indices, y));
  weight[11] = 1e-38F;
  REFUSES("its scale underflows", sn::integer_layer_norm_terms(weight, floats(12), indices, y));
  std::vector<sn::f16> halves(12);
  REFUSES("scales is f16", sn::integer_layer_norm_terms(x, x, indices, halves));
  REFUSES("such as its codes", sn::integer_layer_norm(sn::quantized(weights, 1), indices));
  weight[11] = 1e-9F;
  REFUSES("fits int32_t", sn::integer_layer_norm_terms(weight, x, indices, y));
  CHECK(weights == std::vector<std::uint8_t>(12, 42));
}
