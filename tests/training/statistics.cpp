// The norms that learn their statistics, step by step against their definitions.
#include <deque>
#include <softnorm/training.hpp>

#include "../support/checks.hpp"
#include "../support/scenario.hpp"

using namespace test;

namespace {

constexpr double eps = 1e-5;
constexpr int64_t channels = 19;

real mean_of(const reals& values) { return sum(values) / static_cast<real>(values.size()); }

real mean_product(const reals& a, const reals& b) {
  reals products = a;
  for (std::size_t i = 0; i < a.size(); ++i) products[i] *= b[i];
  return mean_of(products);
}

// A batch of 3 x channels x `positions` in a layout, and the arrays of a step on it.
template <class T>
struct batch {
  using values = std::vector<T>;

  int64_t positions;
  bool channels_last;
  values x, dy, y, dx;
  values weight, bias, dweight = values(channels), dbias = values(channels);

  batch(int64_t count, bool last, real spread, chooser& choose)
      : positions(count), channels_last(last) {
    const auto normal = [&](int64_t size, real times) {
      const reals all = each(make_values(test::values::normal, size, f32, choose),
                             [=](real v) { return v * times + 0.5; });
      return values(all.begin(), all.end());
    };
    x = y = dx = normal(3 * channels * count, spread);
    for (int64_t i = 0; i < 3 * channels * count; ++i)
      x.begin()[i] += static_cast<T>((last ? i : i / count) % channels) / 8;
    dy = normal(3 * channels * count, 0.3);
    weight = normal(channels, 0.1);
    bias = normal(channels, 0.1);
  }

  sn::view<T> view(values& all) const {
    return channels_last ? sn::channels_last(all.data(), 3, channels, positions)
                         : sn::channels_first(all.data(), 3, channels, positions);
  }

  reals channel(const values& all, int64_t c) const {
    reals own;
    for (int64_t i = 0; i < 3 * positions; ++i)
      own.push_back(
          all.begin()[channels_last ? i * channels + c
                                    : (i / positions * channels + c) * positions + i % positions]);
    return own;
  }

  sn::norm_options forward() const { return {weight, 0, bias, {}, {}, threads(2)}; }
  sn::norm_gradient_options backward() { return {weight, 0, dweight, dbias}; }

  // y = h weight + bias, dx = (dy gain - h tilt) / root, and dweight is `ratio` times that of h.
  bool agrees(int64_t c, const reals& h, real gain, real tilt, real root, real ratio = 1) const {
    const auto at = static_cast<std::size_t>(c);
    const reals g = channel(dy, c);
    const auto n = static_cast<real>(g.size());
    bool close =
        is_close(dweight[at], ratio * n * mean_product(g, h), n) && is_close(dbias[at], sum(g), n);
    for (std::size_t i = 0; i < h.size(); ++i) {
      close &= is_close(channel(y, c)[i], h[i] * weight[at] + bias[at]) &&
               is_close(channel(dx, c)[i], (g[i] * gain - h[i] * tilt) / root);
    }
    return close;
  }

  static bool is_close(real got, real wanted, real least = 1) {
    return std::abs(got - wanted) <=
           32 * format_of<T>.epsilon() * std::max(least, std::abs(wanted));
  }
};

// Calls check(T(), positions, whether the channels are last) for each kind of batch.
template <class Check>
void for_each_layout(const Check& check) {
  for (const int64_t positions : {1, 21}) {
    check(float{}, positions, false);
    check(double{}, positions, true);
  }
}

// One channel of Unified Normalization.
struct unified_channel {
  real running = 1;
  real psi = 0;
  std::deque<real> squares = std::deque<real>(3, 1);
  std::deque<real> terms = std::deque<real>(3, 0);

  static reals pushed(std::deque<real>& window, real newest) {
    window.pop_front();
    window.push_back(newest);
    return {window.begin(), window.end()};
  }
};

real geometric_mean(const reals& values) {
  return std::exp(mean_of(each(values, [](real v) { return std::log(v); })));
}

}  // namespace

TEST_CASE("batch norm keeps PyTorch's running values", "[training]") {
  for_each_layout([](auto zero, int64_t positions, bool last) {
    using T = decltype(zero);
    chooser choose(1);
    batch<T> b(positions, last, 1, choose);
    std::vector<T> means(channels, 2), variances(channels, 3), mean(channels),
        inv_std(channels);  // NOLINT(readability-isolate-declaration)
    sn::batch_norm_training(b.view(b.x), b.view(b.y), means, variances, 0.125, eps,
                            {b.weight, 0, b.bias, mean, inv_std});
    bool close = true;
    for (std::size_t c = 0; c < channels; ++c) {
      const reals x = b.channel(b.x, static_cast<int64_t>(c));
      const auto n = static_cast<real>(x.size());
      const reals d = each(x, [&](real v) { return v - mean_of(x); });
      const real factor = 1 / std::sqrt(mean_product(d, d) + eps);
      close &= b.is_close(means[c], 1.75L + mean_of(x) / 8) &&
               b.is_close(variances[c], 2.625L + mean_product(d, d) * n / (n - 1) / 8) &&
               b.is_close(mean[c], mean_of(x)) && b.is_close(inv_std[c], factor) &&
               b.is_close(b.channel(b.y, static_cast<int64_t>(c))[1],
                          d[1] * factor * b.weight[c] + b.bias[c]);
    }
    sn::batch_norm_training(b.view(b.x), b.view(b.y), {}, {}, 0.125, eps);
    for (int64_t c = 0; c < int64_t{channels}; ++c) {
      const reals x = b.channel(b.x, c);
      const reals y = b.channel(b.y, c);
      const reals d = each(x, [mean = mean_of(x)](real v) { return v - mean; });
      const real root = std::sqrt(mean_product(d, d) + eps);
      for (std::size_t i = 0; i < d.size(); ++i) {
        const real unit = format_of<T>.epsilon() * std::max(1.0L, std::abs(d[i] / root));
        close &= std::abs(y[i] - d[i] / root) <= 4 * unit;
      }
    }
    CHECK(close);
  });
}

TEST_CASE("PowerNorm, through its warm-up and after", "[training]") {
  for_each_layout([](auto zero, int64_t positions, bool last) {
    using T = decltype(zero);
    chooser choose(2);
    std::vector<T> storage(4 * channels, std::numeric_limits<T>::quiet_NaN());
    const auto state = sn::rows(storage.data(), 4, channels);
    reals running(channels, 1);
    reals nu(channels, 0);
    for (int64_t step = 1; step <= 6; ++step) {
      batch<T> b(positions, last, 0.4, choose);
      sn::power_norm(b.view(b.x), b.view(b.y), state, {step, 3, 0.9}, eps, b.forward());
      sn::power_norm_backward(b.view(b.x), b.view(b.dy), b.view(b.dx), state, {step, 3, 0.9}, eps,
                              b.backward());
      bool close = true;
      for (int64_t c = 0; c < channels; ++c) {
        real& r = running.begin()[c];
        const reals x = b.channel(b.x, c);
        const real m = mean_product(x, x);
        const reals h = each(x, [&](real v) { return v / std::sqrt((step <= 3 ? m : r) + eps); });
        if (step < 3) r += (m - r) / static_cast<real>(step);
        r = 0.9 * r + (1 - 0.9) * m;
        const real tilt = (1 - 0.9) * nu.begin()[c];
        close &= b.agrees(c, h, b.weight.begin()[c], tilt, std::sqrt(m + eps)) &&
                 b.is_close(storage.begin()[c], r);
        nu.begin()[c] +=
            b.weight.begin()[c] * mean_product(b.channel(b.dy, c), h) - tilt * mean_product(h, h);
      }
      CAPTURE(step, positions, last);
      CHECK(close);
    }
  });
}

TEST_CASE("Unified Normalization, through its warm-up, an outlier and step 1000", "[training]") {
  for_each_layout([](auto zero, int64_t positions, bool last) {
    using T = decltype(zero);
    chooser choose(3);
    std::vector<T> storage(11 * channels, std::numeric_limits<T>::quiet_NaN());
    const auto state = sn::rows(storage.data(), 11, channels);
    std::vector<unified_channel> all(channels);
    int outliers = 0;
    // The jump is a whole number of windows.
    for (const int64_t step : {1, 2, 3, 4, 5, 6, 1000, 1001, 1002, 1003, 1004}) {
      batch<T> b(positions, last, step == 1002 ? 9 : 0.1, choose);
      const auto filter = step == 5 ? sn::outliers::kept : sn::outliers::filtered;
      sn::unified_norm(b.view(b.x), b.view(b.y), state, {step, 4, 0.9}, filter, eps, b.forward());
      sn::unified_norm_backward(b.view(b.x), b.view(b.dy), b.view(b.dx), state, {step, 4, 0.9}, eps,
                                b.backward());

      reals roots;
      for (const unified_channel& own : all) {
        for (const real square : own.squares) roots.push_back(std::sqrt(square));
      }
      const reals d = each(roots, [&](real v) { return v - mean_of(roots); });
      const real limit = 3 * mean_product(d, d) * 57 / 56;
      std::vector<reals> windows;
      bool is_outlier = false;
      for (int64_t c = 0; c < channels; ++c) {
        const reals x = b.channel(b.x, c);
        const reals& window = windows.emplace_back(
            unified_channel::pushed(all.begin()[c].squares, mean_product(x, x)));
        is_outlier |= step > 5 && mean_of(window) - geometric_mean(window) > limit;
      }
      outliers += is_outlier;

      bool close = true;
      for (int64_t c = 0; c < channels; ++c) {
        unified_channel& own = all.begin()[c];
        const bool is_plain = step <= 4 || is_outlier;
        const real v = is_plain ? own.squares.back() : geometric_mean(windows.begin()[c]);
        const real ratio = is_plain || step <= 1000
                               ? 1
                               : std::clamp(std::sqrt((v + eps) / (own.running + eps)), 0.2L, 5.0L);
        if (is_outlier) own.squares.back() = own.running;
        own.running = 0.9 * own.running + (1 - 0.9) * v;
        const reals h = each(b.channel(b.x, c), [&](real x) { return x / std::sqrt(v + eps); });
        const real gain = ratio * b.weight.begin()[c];
        const real term = gain * mean_product(b.channel(b.dy, c), h);
        const real smoothed =
            mean_of(unified_channel::pushed(own.terms, is_outlier ? own.psi : term));
        own.psi = 0.9 * own.psi + (1 - 0.9) * (is_plain ? term : smoothed);
        close &= b.agrees(c, h, gain, is_outlier ? term : own.psi, std::sqrt(v + eps), ratio) &&
                 b.is_close(storage.begin()[c], own.running);
      }
      CAPTURE(step, positions, last);
      CHECK(close);
    }
    CHECK((outliers >= 1 && outliers < 6));
  });
}

TEMPLATE_TEST_CASE("Online Normalization, sample by sample", "[training]", float, double) {
  using values = std::vector<TestType>;
  constexpr int64_t samples = 70;
  constexpr int64_t features = 261;
  const floats noise = ramp(3 * samples * features, 2);
  values state(4 * features);
  std::fill_n(state.begin() + features, features, 1);
  reals own(state.begin(), state.end());
  for (const int64_t start : {int64_t{0}, samples * features}) {
    values x(noise.begin() + start, noise.begin() + start + samples * features);
    const values dy(noise.rbegin() + start, noise.rbegin() + start + samples * features);
    values y = x;
    values inv_std(x.size());
    values dx(x.size(), 1);
    const auto rows = [](auto& all) {
      return sn::rows(all.data(), static_cast<int64_t>(all.size()) / features, features);
    };
    sn::online_norm(rows(y), rows(y), rows(state), 0.9, eps,
                    {{}, 0, {}, {}, rows(inv_std), threads(2)});
    sn::online_norm_backward(rows(y), rows(inv_std), rows(dy), rows(dx), rows(state), 0.99,
                             {{}, 0, {}, {}, {}, true});
    reals wanted_y;
    reals wanted_dx;
    for (std::size_t i = 0; i < x.size(); ++i) {
      real* const mean = &own[i % features];
      real* const variance = mean + features;
      real* const sums[] = {variance + features, variance + 2 * features};
      const real deviation = std::sqrt(*variance + eps);
      const real h = wanted_y.emplace_back((x[i] - *mean) / deviation);
      *variance = 0.9 * *variance + 0.9 * (1 - 0.9L) * (x[i] - *mean) * (x[i] - *mean);
      *mean += (1 - 0.9) * (x[i] - *mean);
      const real t = dy[i] - (1 - 0.99) * *sums[0] * h;
      *sums[0] += t * h;
      const real gradient = t / deviation - (1 - 0.99) * *sums[1];
      *sums[1] += gradient;
      wanted_dx.push_back(gradient + 1);
    }
    const real unit = format_of<TestType>.epsilon();
    CHECK_CLOSE(y, wanted_y, 16, 16 * unit);
    CHECK_CLOSE(dx, wanted_dx, 16, 32 * unit);
  }
}
