// The losses on StableMax, the Gumbel activation and soft top-k, where their outputs saturate.
#include <softnorm/training.hpp>

#include "../support/refusals.hpp"
#include "../support/stack.hpp"

using namespace test;

namespace {

using integers = std::vector<int>;

// The loss of one row, and then its gradient, which the call writes over x.
template <class T, class Loss>
std::vector<T> loss_and_gradient(std::vector<T> x, const Loss& loss) {
  sn::loss_options o;
  o.dx = x;
  const auto value = static_cast<T>(loss(x, o));
  x.insert(x.begin(), value);
  return x;
}

}  // namespace

TEMPLATE_TEST_CASE("stablemax_loss of a target that is certain or hopeless", "[training]", float,
                   double) {
  using T = TestType;
  const auto of_first = [](const std::vector<T>& x) {
    return loss_and_gradient(
        x, [](const auto& row, const auto& o) { return sn::stablemax_loss(row, integers{0}, o); });
  };
  // The terms are 2^20 and 2^-20.
  const real other = 1 / (0x1p40L + 1);
  CHECK_CLOSE(of_first({0x1p20 - 1, 1 - 0x1p20}),
              {std::log1p(0x1p-40L), -other * 0x1p-20L, other * 0x1p-20L});

  const T most = std::numeric_limits<T>::max();
  const real tiny = std::numeric_limits<T>::min();
  CHECK_CLOSE(of_first({-most, most, most}), {2 * std::log(real{most}) + std::log(2.0L), 0, 0, 0},
              8, tiny);
  CHECK_CLOSE(of_first({-most, -most}), {std::log(2.0L), 0, 0}, 8, tiny);
  CHECK_CLOSE(of_first({-0x1p100, -0x1p100}), {std::log(2.0L), -0x1p-101L, 0x1p-101L});

  // The weight is as large as the scores, and y is 1 / 2.
  const T huge = std::ldexp(T{1}, std::numeric_limits<T>::max_exponent - 3);
  const std::vector<T> x{-huge, -huge};
  const std::vector<T> weight{huge};
  std::vector<T> dx(2);
  sn::loss_options o;
  o.row_weight = sn::per_row(weight);
  o.reduction = sn::reduction::sum;
  o.dx = dx;
  sn::stablemax_loss(x, integers{0}, o);
  CHECK_CLOSE(dx, {-0.5L, 0.5L});
}

TEST_CASE("gumbel_loss at and beyond its clamps", "[training]") {
  const auto of_first = [](const floats& x) {
    return loss_and_gradient(
        x, [](const auto& row, const auto& o) { return sn::gumbel_loss(row, integers{0}, o); });
  };
  const real low = std::exp(4.0L);
  const real high = std::exp(-10.0L);
  const real wrong = low - std::log(-std::expm1(-high));
  CHECK_CLOSE(of_first({-4, 10, -infinite}), {wrong, -low, high / std::expm1(high), 0});
  CHECK_CLOSE(of_first({-3e38F, 3e38F}), {wrong, 0, 0});
  CHECK_CLOSE(of_first({11, -5}), {high, 0, 0});
}

TEMPLATE_TEST_CASE("soft_top_k_loss across a gap in which every tail underflows", "[training]",
                   float, double) {
  using T = TestType;
  const auto of_last = [](const std::vector<T>& x, int k) {
    integers positives(x.size());
    positives.back() = 1;
    return loss_and_gradient(x, [&](const auto& row, const auto& o) {
      return sn::soft_top_k_loss(row, positives, k, o);
    });
  };
  // The threshold lies midway, and ln(2) / 2 nearer to the side with one score.
  for (const T gap : {T{100}, T{121}, T{5000}, T{0x1p120}}) {
    CAPTURE(gap);
    CHECK_CLOSE(of_last({gap, 0, 0}, 1), {(gap + std::log(2.0L)) / 2, 0.5, 0.25, -0.75}, 128);
    CHECK_CLOSE(of_last({gap, gap, 0}, 2), {(gap - std::log(2.0L)) / 2, 0.25, 0.25, -0.5}, 128);
  }
  const T most = std::numeric_limits<T>::max();
  CHECK_CLOSE(of_last({most / 2, -most}, 1), {0.75L * most, 0.5, -0.5});
  CHECK(of_last({most, most, -most}, 1).front() == std::numeric_limits<T>::infinity());
  CHECK_CLOSE(of_last({0, 5000}, 1), {0, 0, 0});
  // Where the k-th score ties with the next, the gap below them is not the threshold's.
  CHECK_CLOSE(of_last({5000, 5000, 0}, 1), {5000, 0.5, 0.5, -1});
  CHECK_CLOSE(of_last({5, -std::numeric_limits<T>::infinity(), 0}, 2), {0, 0, 0, 0});
}

TEST_CASE("soft_top_k_loss takes a k for each row", "[training]") {
  const floats x(12);
  floats losses(3);
  sn::loss_options o;
  o.losses = losses;
  const integers k{1, 4, 2};
  const integers positives{1, 0, 0, 1};
  sn::soft_top_k_loss(sn::rows(x.data(), 3, 4), positives, sn::per_row(k), o);
  CHECK_CLOSE(losses, {std::log(4.0L), 0, std::log(2.0L)});
}

TEST_CASE_METHOD(fixture, "misused losses on the variants of softmax", "[training][misuse]") {
  const integers positives(4, 1);
  sn::loss_options o;
  o.dx = out;
  for (const double k : {0.0, 1.5, std::nan("")})
    REFUSES("k must be an integer >= 1", sn::soft_top_k_loss(in, positives, k, o));
  REFUSES("positives is absent", sn::soft_top_k_loss(in, {}, 1, o));
  REFUSES("but is 4 for row 2", sn::stablemax_loss(in, integers{0, 1, 4}, o));
  o.label_smoothing = 0.1;
  REFUSES("label_smoothing has no meaning", sn::gumbel_loss(in, integers{0, 1, 2}, o));
}

TEST_CASE("soft_top_k_loss is that of soft_top_k at a large k, within the stack", "[training]") {
  constexpr std::size_t count = 17000;
  std::vector<sn::f16> both;
  for (const float value : ramp(2 * count, 4)) both.emplace_back(value);
  const auto x = sn::view(both.data(), {1, 1, count}, {0, 0, 2});
  const std::vector<std::uint8_t> all(count, 1);
  for (const int k : {100, 2000}) {
    floats y(count);
    sn::soft_top_k(x, y, k, {2, 6});
    const real wanted = -sum(each(reals(y.begin(), y.end()), [](real v) { return std::log(v); }));
    sn::loss_options o{2, 6, all};
    o.dx = sn::view(both.data() + 1, {1, 1, count}, {0, 0, 2});
    floats loss(1);
    footprint used;
    used.watch([&] { loss[0] = static_cast<float>(sn::soft_top_k_loss(x, all, k, o)); });
    INFO(used.describe());
    CHECK(used.is_allowed());
    CHECK_CLOSE(loss, {wanted / count});
  }
}
