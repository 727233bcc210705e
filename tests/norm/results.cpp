// Rows on which the norms of other libraries were reported wrong, and norms that must agree.
#include "../support/checks.hpp"

using namespace test;

namespace {

constexpr int repeats[] = {1, 5, 67, 10000};

}  // namespace

TEST_CASE("tanh stays in its range", "[large]") {
  floats x{7};
  while (x.back() < 20) x.push_back(std::nextafter(x.back(), 21.0F));
  sn::dyt(x, x, 1);
  CHECK(*std::max_element(x.begin(), x.end()) == 1);
  CHECK(*std::min_element(x.begin(), x.end()) > 0.999998F);
}

TEST_CASE("a large mean does not cancel the variance") {
  for (const int times : repeats) {
    floats x = repeated<float>({0x1p23F, 0x1p23F + 1}, times);
    sn::layer_norm(x, x, 1e-5);
    CHECK_CLOSE(x, repeated<real>({-0.9999800006L, 0.9999800006L}, times));
  }
}

TEST_CASE("a constant row is exactly the bias") {
  for (const int times : repeats) {
    for (const double eps : {1e-5, 0.0}) {
      for (const float value : {54321.7F, 1e-4F, 1e-30F, -FLT_MAX}) {
        floats x = repeated(floats(7, value), times);
        const floats weight = ramp(x.size(), 100);
        const floats bias = ramp(x.size(), 1e-30F);
        sn::norm_options o;
        o.weight = weight;
        o.bias = bias;
        sn::layer_norm(x, x, eps, o);
        CHECK((x == bias));
      }
    }
  }
}

TEST_CASE("squares do not overflow or underflow") {
  for (const int times : repeats) {
    const reals want = repeated<real>({0.8485281374L, -1.131370850L}, times);
    floats y(want.size());
    sn::rms_norm(repeated<float>({3 * 0x1p70F, -4 * 0x1p70F}, times), y, 1e-5);
    CHECK_CLOSE(y, want);
    sn::rms_norm(repeated<float>({3 * 0x1p-149F, -4 * 0x1p-149F}, times), y, 0);
    CHECK_CLOSE(y, want);
    sn::rms_norm(repeated<sn::f16>({sn::f16(300.0F), sn::f16(-400.0F)}, times), y, 1e-5);
    CHECK_CLOSE(y, want);
  }
}

TEST_CASE("a fused residual has the bits of an addition and then the norm") {
  for (const std::size_t cols : {7U, 768U, 20000U}) {
    floats x = ramp(3 * cols, 3);
    floats residual = ramp(3 * cols + 5, 1);
    std::fill_n(residual.begin(), cols, 1000.0F);  // a row whose mean is far from 0
    floats sum(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) sum[i] = x[i] + residual[i];
    const auto rows = [=](floats& all) { return sn::rows(all.data(), 3, cols); };
    floats y(x.size());
    floats want(x.size());
    floats fused_sum(x.size());
    sn::layer_norm(rows(sum), rows(want), 1e-5);
    sn::add_layer_norm(rows(x), rows(residual), rows(fused_sum), rows(y), 1e-5);
    CHECK((y == want && fused_sum == sum));
    sn::rms_norm(rows(sum), rows(want), 1e-5);
    sn::add_rms_norm(rows(x), rows(residual), rows(residual), rows(x), 1e-5);
    CHECK((x == want && std::equal(sum.begin(), sum.end(), residual.begin())));
  }
}

TEST_CASE("a channel norm applies its weight and bias as layer_norm does") {
  const floats x = ramp(279, 3);
  const float weight[] = {0.01F};
  const float bias[] = {3.99F};
  floats y(x.size());
  floats want(x.size());
  sn::instance_norm(x, y, 0, {weight, 0, bias});
  sn::layer_norm(x, want, 0, {weight, 0, bias});
  CHECK((y == want));
}

TEST_CASE("group_norm reports each group's statistics, in both layouts") {
  floats x(3000);
  for (const bool last : {false, true}) {
    const auto view =
        last ? sn::channels_last(x.data(), 2, 300, 5) : sn::channels_first(x.data(), 2, 300, 5);
    for (int64_t i = 0; i < 3000; ++i) {
      const int64_t group = i / 750;
      view.data[i / 1500 * 1500 + i / 5 % 300 * view.row_stride + i % 5 * view.col_stride] =
          static_cast<float>(1000 * group + (i % 2 == 0 ? 2 : -2));
    }
    floats mean(4);
    floats inv_std(4);
    sn::norm_options o;
    o.mean = mean;
    o.inv_std = inv_std;
    sn::group_norm(view, view, 2, 0, o);
    CHECK_CLOSE(mean, {0, 1000, 2000, 3000});
    CHECK_CLOSE(inv_std, reals(4, 0.5));
  }
}
