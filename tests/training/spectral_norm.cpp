// Spectral normalization's power step and gradient, against their definitions.
#include <softnorm/training.hpp>

#include "../support/checks.hpp"
#include "../support/scenario.hpp"
#include "bounds.hpp"

using namespace test;

namespace {

tracked length_of(const trackeds& v) {
  return sqrt(total(v.size(), [&](std::size_t i) { return v[i] * v[i]; }));
}

trackeds unit(const trackeds& v) {
  const tracked length = length_of(v);
  return each_of(v.size(), [&](std::size_t i) { return v[i] / length; });
}

// A matrix and its two vectors, of any types and layouts.
struct problem {
  static constexpr format types[] = {f32, f32, f64, f64, f16, bf16};
  static constexpr layout layouts[] = {layout::dense, layout::padded, layout::strided,
                                       layout::across, layout::reversed};

  chooser choose;
  shape size;
  format type = choose.among(types);
  format computed = type == f64 ? f64 : f32;
  format vector_type = type == f64 ? f64 : choose.among({f32, f32, f16, bf16});
  array w{type, size, choose.among(layouts)};
  array u{vector_type, {1, 1, size.rows}, choose.among(layouts)};
  array v{vector_type, {1, 1, size.cols}, choose.among(layouts)};
  std::size_t rows = static_cast<std::size_t>(size.rows);
  std::size_t cols = static_cast<std::size_t>(size.cols);
  reals entries;

  problem(shape of, std::uint64_t seed) : choose(seed), size(of) {
    // With an offset, w^T u is beyond the range of f16.
    const values kinds[] = {values::normal, values::wide, values::offset, values::flat};
    entries = make_values(choose.among(kinds), size.size(), type, choose);
    w.assign(entries);
    u.assign(make_values(values::normal, size.rows, vector_type, choose));
    v.assign(make_values(values::normal, size.cols, vector_type, choose));
  }

  trackeds times(const trackeds& right) const {
    return each_of(rows, [&](std::size_t i) {
      return total(cols, [&](std::size_t j) { return entries[i * cols + j] * right[j]; });
    });
  }
};

sn::input_view in(const array& a) { return a.erased(); }
sn::output_view out(const array& a) { return sn::output_view(a.erased()); }

trackeds exactly(const reals& all) { return {all.begin(), all.end()}; }

template <class Check>
void for_each_problem(const Check& check) {
  const shape large[] = {{1, 700, 9}, {1, 3, 4100}, {1, 130, 131}};
  for (int64_t turn = 0; turn < 150; ++turn) {
    const shape small{1, 1 + turn * 7 % 23, 1 + turn % 70};
    problem p(turn < 138 ? small : large[turn % 3], static_cast<std::uint64_t>(turn));
    INFO(p.rows << " x " << p.cols << " of " << p.type.name << ", with " << p.vector_type.name);
    check(p);
  }
}

}  // namespace

TEST_CASE("a power step keeps its bound", "[training]") {
  for_each_problem([](problem& p) {
    const reals before = p.u.values();
    const trackeds right = unit(each_of(p.cols, [&](std::size_t j) {
      return total(p.rows,
                   [&](std::size_t i) { return tracked(before[i]) * p.entries[i * p.cols + j]; });
    }));
    const trackeds product = p.times(right);
    array work(f64, {1, 1, static_cast<int64_t>(sn::work_size(in(p.w)))});
    const double sigma =
        sn::spectral_norm_step(in(p.w), out(p.u), out(p.v), {{}, 0, {}, {}, out(work)});
    CHECK(worst_share(p.v.values(), right, p.computed, p.vector_type) <= 1);
    CHECK(worst_share(p.u.values(), unit(product), p.computed, p.vector_type) <= 1);
    CHECK(worst_share({sigma}, {length_of(product)}, p.computed, f64) <= 1);
    CHECK((p.u.gaps_are_intact() && p.v.gaps_are_intact() && work.gaps_are_intact()));
  });
}

TEST_CASE("the gradient of a spectral norm keeps its bound", "[training]") {
  for_each_problem([](problem& p) {
    const reals g = make_values(values::flat, p.size.size(), p.type, p.choose);
    const trackeds left = exactly(p.u.values());
    const trackeds right = exactly(p.v.values());
    const trackeds product = p.times(right);
    const tracked sigma = total(p.rows, [&](std::size_t i) { return left[i] * product[i]; });
    const tracked k =
        total(g.size(), [&](std::size_t i) { return tracked(g[i]) * p.entries[i]; }) / sigma;
    const trackeds want = each_of(g.size(), [&](std::size_t i) {
      return (g[i] - k * left[i / p.cols] * right[i % p.cols]) / sigma;
    });
    array dy(p.type, p.size, p.choose.among(problem::layouts));
    dy.assign(g);
    sn::spectral_norm_backward(in(p.w), in(p.u), in(p.v), in(dy), out(dy));
    CHECK(worst_share(dy.values(), want, p.computed, p.type) <= 1);
    CHECK(dy.gaps_are_intact());
  });
}

TEST_CASE("power iteration finds the largest singular value", "[training]") {
  // The outer product of (1, 2, 2) and (3, 4), plus a tenth of that of (2, -1, 0) and (4, -3).
  const floats w{3.8F, 3.4F, 5.6F, 8.3F, 6, 8};
  floats u{1, 0, 0};
  floats v(2);
  const auto matrix = sn::rows(w.data(), 3, 2);
  std::vector<double> work(sn::work_size(matrix));
  sn::spectral_norm_step(matrix, u, v, {{}, 0, {}, {}, work});
  CHECK_CLOSE(v, {3.8 / std::sqrt(26.0), 3.4 / std::sqrt(26.0)});
  double sigma = 0;
  for (int step = 0; step < 5; ++step)
    sigma = sn::spectral_norm_step(matrix, u, v, {{}, 0, {}, {}, work});
  CHECK_CLOSE(floats{static_cast<float>(sigma), u[0], u[1], v[0]}, {15, 1.0 / 3, 2.0 / 3, 0.6});
}

TEST_CASE("the gradient of a spectral norm, by central differences and on threads", "[training]") {
  constexpr int64_t height = 300;
  constexpr int64_t width = 131;
  const floats noise = ramp(2 * height * width);
  std::vector<double> w(noise.begin(), noise.begin() + height * width);
  const std::vector<double> dy(noise.begin() + height * width, noise.end());
  const auto rows = [](auto& all) {
    return sn::view(all.data(), {1, height, width}, {0, 1, height});
  };
  std::vector<double> work(sn::work_size(rows(w)));
  std::vector<double> u;
  std::vector<double> v(width);
  std::vector<double> dx[2];
  for (const int workers : {1, 3}) {
    sn::norm_gradient_options o{{}, 0, {}, {}, work, false, {}, {}, threads(workers)};
    u.assign(height, 1);
    sn::spectral_norm_step(rows(w), u, v, o);
    o.accumulate = true;
    dx[workers / 3].assign(w.size(), 1);
    sn::spectral_norm_backward(rows(w), u, v, rows(dy), rows(dx[workers / 3]), o);
  }
  CHECK((dx[0] == dx[1]));
  const auto objective = [&](std::size_t moved, real by) {
    real sigma = by * u[moved % height] * v[moved / height];
    real product = by * dy[moved];
    for (std::size_t i = 0; i < w.size(); ++i) {
      sigma += w[i] * u[i % height] * v[i / height];
      product += w[i] * dy[i];
    }
    return product / sigma;
  };
  for (const std::size_t at : {0U, 777U, 39299U})
    CHECK(std::abs((objective(at, 1e-4) - objective(at, -1e-4)) / 2e-4 + 1 - dx[0][at]) < 1e-9);
}
