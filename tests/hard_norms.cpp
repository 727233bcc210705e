// Inputs on which other libraries have been reported wrong: norms and conversions.
#include "support/checks.hpp"

using namespace test;

namespace {

template <class T>
std::vector<T> repeated(const std::vector<T>& values, int times) {
  std::vector<T> all;
  for (; times > 0; --times) all.insert(all.end(), values.begin(), values.end());
  return all;
}

constexpr int repeats[] = {1, 5, 67, 10000};

// Narrows through a kernel, so that the vector conversion does it.
template <class Half>
std::vector<Half> narrowed(const floats& x) {
  std::vector<Half> y(x.size());
  sn::affine(x, y);
  return y;
}

template <class Half>
void check_conversions(format type) {
  std::vector<Half> all(65536);
  for (std::size_t bits = 0; bits < all.size(); ++bits)
    all[bits].bits = static_cast<std::uint16_t>(bits);
  floats wide(all.size());
  sn::affine(all, wide);
  int wrong = 0;
  const auto differs = [](real a, real b) {
    return (a != b || std::signbit(a) != std::signbit(b)) && !(std::isnan(a) && std::isnan(b));
  };
  floats probes;
  for (std::size_t bits = 0; bits < all.size(); ++bits) {
    const real want = type.decode_half(all[bits].bits);
    wrong += differs(wide[bits], want) || differs(static_cast<float>(all[bits]), want);
    // Each value, and both sides of the tie with the next.
    const auto tie = static_cast<float>(want + std::copysign(type.ulp(want) / 2, want));
    probes.insert(probes.end(),
                  {wide[bits], tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
  }
  const std::vector<Half> got = narrowed<Half>(probes);
  for (std::size_t i = 0; i < probes.size(); ++i) {
    const real want = type.round(probes[i]);
    wrong += differs(type.decode_half(got[i].bits), want) ||
             differs(type.decode_half(Half(probes[i]).bits), want);
  }
  CHECK(wrong == 0);
}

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

TEST_CASE("narrowing to bf16 rounds to even and keeps NaN") {
  const std::vector<std::uint32_t> bits =
      repeated<std::uint32_t>({0x3F808000, 0x3F818000, 0x7F800100, 0x7FFFFFFF, 0}, 17);
  floats x(bits.size());
  std::memcpy(x.data(), bits.data(), 4 * bits.size());
  std::vector<sn::bf16> y = narrowed<sn::bf16>(x);
  for (const float value : x) y.emplace_back(value);
  for (std::size_t i = 0; i < y.size(); i += 5) {
    CHECK(y[i].bits == 0x3F80);
    CHECK(y[i + 1].bits == 0x3F82);
    CHECK(std::isnan(static_cast<float>(y[i + 2])));
    CHECK(std::isnan(static_cast<float>(y[i + 3])));
  }
}

TEST_CASE("every half converts exactly, and every tie rounds to even", "[not-on-bochs]") {
  check_conversions<sn::f16>(f16);
  check_conversions<sn::bf16>(bf16);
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
