// What lasts from step to step, after batches that are bad, huge or empty, and from a start of
// zeros.
#include <softnorm/softnorm.h>

#include <softnorm/training.hpp>

#include "../support/checks.hpp"

using namespace test;

namespace {

template <class T>
constexpr T endless = std::numeric_limits<T>::infinity();
template <class T>
constexpr T undefined = std::numeric_limits<T>::quiet_NaN();
template <class T>
constexpr T most = std::numeric_limits<T>::max();

template <class T>
bool are_finite(const std::vector<T>& values) {
  return std::all_of(values.begin(), values.end(), [](T v) { return std::isfinite(v); });
}

template <class T>
auto in_columns(T& values, int64_t cols) {
  return sn::rows(values.data(), static_cast<int64_t>(values.size()) / cols, cols);
}

enum class kind { power, unified, filtered };
constexpr kind kinds[] = {kind::power, kind::unified, kind::filtered};

// A norm on two channels, with a warm-up of 3 steps. Its arrays are samples x channels.
template <class T>
struct layer {
  using values = std::vector<T>;

  kind norm;
  double eps = 0;
  values state = values(norm == kind::power ? 2 * 4 : 2 * 11);

  static sn::view<T> view(values& all) {
    return sn::channels_first(all.data(), static_cast<int64_t>(all.size()) / 2, 2, 1);
  }

  values forward(int step, values x) {
    const auto filter = norm == kind::filtered ? sn::outliers::filtered : sn::outliers::kept;
    norm == kind::power
        ? sn::power_norm(view(x), view(x), in_columns(state, 2), {step, 3, 0.9}, eps)
        : sn::unified_norm(view(x), view(x), in_columns(state, 2), {step, 3, 0.9}, filter, eps);
    return x;
  }

  values backward(int step, values x, values dy) {
    const sn::norm_schedule schedule{step, 3, 0.9};
    norm == kind::power
        ? sn::power_norm_backward(view(x), view(dy), view(dy), in_columns(state, 2), schedule, eps)
        : sn::unified_norm_backward(view(x), view(dy), view(dy), in_columns(state, 2), schedule,
                                    eps);
    return dy;
  }

  void train(int first, int last) {
    for (int step = first; step <= last; ++step) {
      forward(step, {1, 2, 3, -4});
      backward(step, {1, 2, 3, -4}, {1, 1, 0.5, 2});
    }
  }

  static values channel(const values& all, std::size_t c) {
    values own;
    for (; c < all.size(); c += 2) own.push_back(all[c]);
    return own;
  }
  values stored(std::size_t c) const { return channel(state, c); }
};

template <class T>
double power_step(const std::vector<T>& w, std::vector<T>& u, std::vector<T>& v) {
  const auto matrix = in_columns(w, 2);
  std::vector<double> work(sn::work_size(matrix));
  return sn::spectral_norm_step(matrix, u, v, {{}, 0, {}, {}, work});
}

}  // namespace

TEMPLATE_TEST_CASE("batch norm's running values outlast a bad batch", "[training]", float, double) {
  using values = std::vector<TestType>;
  for (const TestType bad : {endless<TestType>, -endless<TestType>, undefined<TestType>}) {
    values x{1, bad, 1, 3};
    values means{4, 4};
    values variances{6, 6};
    sn::batch_norm_training(in_columns(x, 2), in_columns(x, 2), means, variances, 0.5, 0);
    CHECK_CLOSE(x, {test::nan, test::nan, -1, 1});
    CHECK_CLOSE(means, {4, 3});
    CHECK_CLOSE(variances, {6, 4});
  }
  for (const double momentum : {0.0, 0.5}) {
    values x{most<TestType>, -most<TestType>};
    values variance{1};
    sn::batch_norm_training(x, x, {}, variance, momentum, 0);
    CHECK_CLOSE(x, {1, -1});
    CHECK(variance[0] == (momentum == 0 ? 1 : most<TestType>));
  }
}

TEST_CASE("running values in a half type stay finite", "[training]") {
  std::vector<sn::f16> mean{sn::f16(0.0F)};
  std::vector<sn::f16> variance{sn::f16(1.0F)};
  floats y(2);
  sn::batch_norm_training(std::vector{sn::f16(1.0F), sn::f16(infinite)}, y, mean, variance, 0.1, 0);
  CHECK_CLOSE(floats{y[0], y[1], float(mean[0]), float(variance[0])}, {test::nan, test::nan, 0, 1});
  sn::batch_norm_training(floats{1000, -1000}, y, mean, variance, 0.1, 0);
  CHECK_CLOSE(floats{y[0], y[1], float(mean[0]), float(variance[0])}, {1, -1, 0, 65504});
  std::vector<sn::bf16> wider{sn::bf16(1.0F)};
  sn::batch_norm_training(floats{-1e30F, -3e30F}, y, mean, wider, 0.1, 0);
  CHECK((float(mean[0]) == -65504 && float(wider[0]) == 0x1.fep127F));
}

TEMPLATE_TEST_CASE("a bad channel leaves its state as it was", "[training]", float, double) {
  using T = TestType;
  for (const kind norm : kinds) {
    for (const int step : {1, 2, 6}) {
      for (const T bad : {endless<T>, undefined<T>}) {
        CAPTURE(norm, step, bad);
        layer<T> l{norm};
        l.train(1, step - 1);
        const layer<T> before = l;
        layer<T> spared = l;
        spared.train(step, step);
        CHECK_CLOSE(l.channel(l.forward(step, {1, 2, bad, -4}), 0), {test::nan, test::nan});
        CHECK_CLOSE(l.channel(l.backward(step, {1, 2, bad, -4}, {1, 1, 0.5, 2}), 0),
                    {test::nan, test::nan});
        CHECK(l.stored(0) == before.stored(0));
        CHECK(l.stored(1) == spared.stored(1));

        l.forward(step + 1, {1, 2, 3, -4});
        const layer<T> after_forward = l;
        const auto dx = l.backward(step + 1, {1, 2, 3, -4}, {bad, 1, 0.5, 2});
        CHECK((!std::isfinite(dx[0]) && are_finite(l.channel(dx, 1))));
        CHECK(l.stored(0) == after_forward.stored(0));
        l.train(step + 2, step + 5);
        CHECK(are_finite(l.state));
      }
    }
  }
}

TEMPLATE_TEST_CASE("a batch whose squares are out of range is normalized", "[training]", float,
                   double) {
  using T = TestType;
  constexpr T least = std::numeric_limits<T>::min();
  for (const kind norm : kinds) {
    for (const T size :
         {T(1e20), std::sqrt(most<T>) * 64, most<T> / 1024, std::sqrt(least) / T(1e8)}) {
      layer<T> l{norm};
      layer<T> usual{norm};
      // After its warm-up PowerNorm divides by the running value, which may underflow.
      for (int step = 1; step <= (norm == kind::power && size < 1 ? 3 : 6); ++step) {
        CAPTURE(norm, size, step);
        CHECK_CLOSE(l.forward(step, {size, size, -size, size}), {1, 1, -1, 1});
        usual.forward(step, {1, 1, -1, 1});
        reals wanted;
        for (const T each : usual.backward(step, {1, 1, -1, 1}, {1, 2, 3, 4}))
          wanted.push_back(real{each} / size);
        CHECK_CLOSE(l.backward(step, {size, size, -size, size}, {1, 2, 3, 4}), wanted, 32);
        CHECK(are_finite(l.state));
      }
    }
    layer<T> l{norm};
    CHECK_CLOSE(l.forward(1, {most<T>, 0, -most<T>, 0}), {1, 0, -1, 0});
    l.train(1, 4);
    for (const int step : {5, 1001, 1002}) {
      l.forward(step, {most<T>, 0, -most<T>, 0});
      l.backward(step, {most<T>, 0, -most<T>, 0}, {1, 2, 3, 4});
      CHECK(are_finite(l.state));
    }
  }
}

TEST_CASE("PowerNorm follows a running value that its state cannot hold", "[training]") {
  layer<float> l{kind::power};
  l.train(1, 3);
  real running = l.state[0];
  for (int step = 4; step < 80; ++step) {
    CAPTURE(step);
    const float size = step < 8 ? 1e20F : 1e18F;
    const real y = size / std::sqrt(running);
    CHECK_CLOSE(l.channel(l.forward(step, {size, 1, -size, 1}), 0), {y, -y}, 32);
    running = 0.9L * running + 0.1L * size * size;
    CHECK_CLOSE(floats{l.state[0]}, {std::min<real>(running, most<float>)}, 32);
  }
}

TEST_CASE("a huge batch is an outlier", "[training]") {
  layer<double> l{kind::filtered};
  l.train(1, 4);
  CHECK_CLOSE(l.forward(5, {1e200, 7, -1e200, 7}), {1, 1, -1, 1});
}

TEMPLATE_TEST_CASE("a state of zeros has seen nothing", "[training]", float, double) {
  for (const kind norm : kinds) {
    CAPTURE(norm);
    layer<TestType> l{norm};
    CHECK_THROWS_WITH(l.backward(9, {2, 4, -2, 4}, {1, 1, 1, 1}),
                      "softnorm::" + std::string(norm == kind::power ? "power" : "unified") +
                          "_norm_backward: state has seen no forward pass for channel 0");
    CHECK_CLOSE(l.forward(9, {2, 4, -2, 4}),
                norm == kind::power ? reals{2, 4, -2, 4} : reals{1, 1, -1, 1});
    CHECK_CLOSE(std::vector{l.state[0], l.state[1]}, {1.3L, 2.5});
  }
}

TEMPLATE_TEST_CASE("a channel of zeros is not taken for a new one", "[training]", float, double) {
  layer<TestType> power{kind::power, 0.25};
  for (const int step : {1, 2, 3}) power.forward(step, {0, 0, 0, 0});
  CHECK_CLOSE(power.forward(4, {1, 2, 3, 4}), {2, 4, 6, 8});

  std::vector<TestType> state(4);
  std::vector<TestType> x{0};
  sn::online_norm(x, x, in_columns(state, 1), 0, 0.25);
  x[0] = 3;
  sn::online_norm(x, x, in_columns(state, 1), 0, 0.25);
  CHECK(x[0] == 6);
}

TEST_CASE("step 1 forgets an earlier run, though its batch is bad or empty", "[training]") {
  for (const kind norm : kinds) {
    for (const floats& x : {floats{}, floats(4, infinite)}) {
      layer<float> l{norm};
      l.train(1, 4);
      l.forward(1, x);
      CHECK(l.state == layer<float>{norm}.state);
    }
  }
}

TEMPLATE_TEST_CASE("Online Normalization skips a bad value, and survives a huge one", "[training]",
                   float, double) {
  using T = TestType;
  using values = std::vector<T>;
  struct outcome {
    values y, dx, state;
  };
  const auto run = [](values x, values dy, values state = values(4)) {
    values inv_std(x.size());
    sn::online_norm(in_columns(x, 1), in_columns(x, 1), in_columns(state, 1), 0.5, 0,
                    {{}, 0, {}, {}, inv_std});
    sn::online_norm_backward(in_columns(x, 1), in_columns(inv_std, 1), in_columns(dy, 1),
                             in_columns(dy, 1), in_columns(state, 1), 0.5);
    return outcome{x, dy, state};
  };
  const outcome clean = run({2, 3}, {1, 2}, {0, 1, 0, 0});
  CHECK(run({2, 3}, {1, 2}).y == clean.y);
  for (const T bad : {endless<T>, undefined<T>}) {
    const outcome got = run({2, bad, 3}, {1, 5, 2});
    CHECK_CLOSE(got.y, {2, test::nan, clean.y[1]}, 0);
    CHECK_CLOSE(got.dx, {1, test::nan, clean.dx[1]}, 0);
    CHECK(got.state == clean.state);
    const values state = run({2, 3, 4}, {1, 2, bad}).state;
    CHECK((state[2] == clean.state[2] && state[3] == clean.state[3]));
  }
  const outcome huge = run({most<T>, most<T>, -most<T>, 1}, {most<T>, 1, 1, 1});
  CHECK((are_finite(huge.y) && are_finite(huge.state)));
}

TEMPLATE_TEST_CASE("a power step keeps its vectors through any matrix", "[training]", float,
                   double) {
  using T = TestType;
  using values = std::vector<T>;
  values u{3, 4};
  values v{5, 6};
  for (const T bad : {endless<T>, undefined<T>}) {
    CHECK(std::isnan(power_step<T>({1, 2, bad, 4}, u, v)));
    CHECK((u == values{3, 4} && v == values{5, 6}));
  }
  CHECK(power_step<T>({0, 0, 0, 0}, u, v) == 0);
  CHECK(u == values{3, 4});

  const real half_root = std::sqrt(0.5L);
  const double sigma = power_step<T>(values(4, most<T>), u, v);
  CHECK(sigma > double{most<T>} * 0.999);
  CHECK_CLOSE(values{u[0], u[1], v[0], v[1]}, reals(4, half_root));

  // A start of zeros, and one that w^T takes to 0.
  for (values start : {values{0, 0}, values{1, -1}}) {
    CHECK_CLOSE(values{static_cast<T>(power_step<T>({3, 4, 3, 4}, start, v))}, {10 * half_root});
    CHECK_CLOSE(values{std::abs(start[0]), std::abs(v[0])}, {half_root, 0.6L});
  }
}

TEST_CASE("an empty batch changes no state, and has gradients of 0", "[training]") {
  float* const nothing = nullptr;
  for (const auto none :
       {sn::channels_first(nothing, 0, 2, 5), sn::channels_last(nothing, 3, 2, 0),
        sn::channels_first(nothing, 0, 2, 1), sn::view(nothing, {0, 2, 5}, {0, 0, 0})}) {
    floats state(14, 42);
    floats means(2, 42);
    floats variances(2, 42);
    std::vector<double> work(sn::work_size(none));
    const auto zeroes_sums = [&](const auto& call) {
      floats dweight(2, 42);
      floats dbias(2, 42);
      call(sn::norm_gradient_options{{}, 0, dweight, dbias, work});
      return dweight == floats(2) && dbias == floats(2);
    };
    const auto four = sn::rows(state.data(), 4, 2);
    const auto seven = sn::rows(state.data(), 7, 2);
    const sn::norm_schedule schedule{5, 2, 0.9};
    sn::batch_norm_training(none, none, means, variances, 0.1, 0);
    sn::power_norm(none, none, four, schedule, 0);
    sn::unified_norm(none, none, seven, schedule, sn::outliers::filtered, 0);
    CHECK(zeroes_sums([&](const auto& o) { sn::batch_norm_backward(none, none, none, 0, o); }));
    CHECK(zeroes_sums([&](const auto& o) { sn::group_norm_backward(none, none, none, 1, 0, o); }));
    CHECK(zeroes_sums(
        [&](const auto& o) { sn::power_norm_backward(none, none, none, four, schedule, 0, o); }));
    CHECK(zeroes_sums([&](const auto& o) {
      sn::unified_norm_backward(none, none, none, seven, schedule, 0, o);
    }));
    CHECK((state == floats(14, 42) && means == floats(2, 42) && variances == means));
  }
  const auto none = sn::rows(nothing, 0, 2);
  floats state(8);
  sn::online_norm(none, none, in_columns(state, 2), 0.9, 0);
  sn::online_norm_backward(none, none, none, none, in_columns(state, 2), 0.9);
  CHECK(state == floats(8));
  floats u;
  floats v(2, 42);
  CHECK((power_step<float>({}, u, v) == 0 && v == floats(2, 42)));
}

TEST_CASE("C: a state from calloc, a huge batch and a bad one", "[training][c]") {
  floats state(4);
  floats x{1e20F, -1e20F};
  const softnorm_array batch = softnorm_row(x.data(), SOFTNORM_F32, 2);
  const softnorm_array rows = softnorm_rows(state.data(), SOFTNORM_F32, 4, 1);
  CHECK(softnorm_power_norm(batch, batch, rows, {2, 2, 0.9}, 1e-5, nullptr) == SOFTNORM_OK);
  CHECK_CLOSE(x, {1, -1});
  CHECK(are_finite(state));
  const floats before = state;
  x[1] = infinite;
  CHECK(softnorm_power_norm(batch, batch, rows, {3, 2, 0.9}, 1e-5, nullptr) == SOFTNORM_OK);
  CHECK_CLOSE(x, {test::nan, test::nan});
  CHECK(state == before);
}
