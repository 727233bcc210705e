// Conversions to and from f16 and bf16.
#include "../support/checks.hpp"

using namespace test;

namespace {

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
