// 8-bit codes and views, on values that are worked out by hand.
#include "../support/codes.hpp"
#include "../support/refusals.hpp"

using namespace test;

namespace {

using bytes = std::vector<std::uint8_t>;
using signed_bytes = std::vector<std::int8_t>;

// Each finite value, its neighbours in float, the ties between two, and what lies beyond.
floats edges_of(code kind) {
  floats all{infinite, 1e30F, 464, 465, 61440, 0x1p-149F, not_a_number};
  for (int byte = 0; std::isfinite(value_of(kind, byte)) && byte < 127; ++byte) {
    for (const real edge :
         {value_of(kind, byte), (value_of(kind, byte) + value_of(kind, byte + 1)) / 2}) {
      const auto value = static_cast<float>(edge);
      all.insert(all.end(), {std::nextafter(value, 0.0F), value, std::nextafter(value, infinite)});
    }
  }
  for (const float value : floats(all)) all.push_back(-value);
  return all;
}

template <class Code>
void check_float8(code kind) {
  std::vector<Code> codes(256);
  for (std::size_t byte = 0; byte < 256; ++byte) codes[byte].bits = static_cast<std::uint8_t>(byte);
  floats decoded(256);
  sn::affine(sn::quantized(codes, 1), decoded);
  for (std::size_t byte = 0; byte < 256; ++byte) {
    CAPTURE(byte);
    const real wanted = value_of(kind, static_cast<int>(byte));
    CHECK(same_bits({static_cast<float>(codes[byte]), decoded[byte]}, {wanted, wanted}));
  }
  const floats edges = edges_of(kind);
  codes.resize(edges.size());
  sn::affine(edges, sn::quantized(codes, 1));
  for (std::size_t i = 0; i < edges.size(); ++i) {
    CAPTURE(edges[i]);
    const int sign = std::isnan(edges[i]) ? 128 : 0;  // which a NaN need not keep
    const int wanted = nearest_byte(kind, edges[i]) | sign;
    CHECK(((Code(edges[i]).bits | sign) == wanted && (codes[i].bits | sign) == wanted));
  }
}

}  // namespace

TEST_CASE("every 8-bit float, and every rounding to one", "[quantized]") {
  check_float8<sn::f8_e4m3>(code::e4m3);
  check_float8<sn::f8_e5m2>(code::e5m2);
  CHECK(sn::f8_e4m3(448).bits == 0x7E);
  CHECK(sn::f8_e4m3(0x1p-9F).bits == 1);
  CHECK(sn::f8_e5m2(-infinite).bits == 0xFB);
  CHECK(sn::f8_e5m2(1).bits == 0x3C);
}

TEST_CASE("integer codes round to even, saturate, and give a NaN the zero point", "[quantized]") {
  const floats x{0.25F, 0.75F, 1.25F, -0.25F, -0.75F, 70, -70, infinite, -infinite, not_a_number};
  bytes odd(x.size());
  signed_bytes centred(x.size());
  sn::affine(x, sn::quantized(odd, 0.5, 101));
  sn::affine(x, sn::quantized(centred, 0.5));
  CHECK(odd == bytes{101, 103, 103, 101, 99, 241, 0, 255, 0, 101});
  CHECK(centred == signed_bytes{0, 2, 2, 0, -2, 127, -128, 127, -128, 0});
}

TEST_CASE("a computed scale shows zeros, NaN and infinity", "[quantized]") {
  const floats x{254, -100, 0, -0.0F, 1, not_a_number, infinite, 1, 127 * 0x1p-149F, 0x1p-149F};
  signed_bytes codes(x.size(), 42);
  floats scales(5);
  sn::affine(x, sn::auto_scaled(codes, scales, 2));
  CHECK(codes == signed_bytes{127, -50, 0, 0, 0, 0, 0, 0, 127, 1});
  CHECK_CLOSE(scales, {2, 0, test::nan, inf, 0x1p-149L}, 0);
}

TEST_CASE("a vector of scales has one for each row, and a stride of 0 shares them", "[quantized]") {
  const signed_bytes ones(8, 1);
  const floats scales{1, 2};
  floats y(8);
  const auto codes = sn::rows(ones.data(), 2, 4);
  sn::affine(sn::quantized(codes, scales), sn::rows(y.data(), 2, 4));
  CHECK(y == floats{1, 1, 1, 1, 2, 2, 2, 2});
  sn::affine(sn::quantized(codes, sn::rows(scales.data(), 2, 2, 0)), sn::rows(y.data(), 2, 4));
  CHECK(y == floats{1, 1, 2, 2, 1, 1, 2, 2});
}

TEST_CASE("Q8_0 has ggml's layout", "[quantized]") {
  struct block {
    sn::f16 d;
    std::int8_t qs[32];
  } blocks[3] = {};
  floats x(64);
  x[0] = -63.5F;
  x[31] = 1;
  x[33] = 254;
  sn::affine(sn::rows(x.data(), 2, 32), sn::q8_0(blocks, 2, 32, 2 * sizeof(block)));
  CHECK((blocks[0].d.bits == 0x3800 && blocks[0].qs[0] == -127 && blocks[0].qs[31] == 2));
  CHECK((blocks[1].d.bits == 0 && blocks[2].d.bits == 0x4000 && blocks[2].qs[1] == 127));
  floats again(64, 42);
  const block* constant = blocks;
  sn::affine(sn::q8_0(constant, 2, 32, 68), sn::rows(again.data(), 2, 32));
  CHECK(again == x);
}

TEST_CASE("an 8-bit softmax is within 0.501 of a step", "[quantized]") {
  chooser choose(8);
  for (const int64_t cols : {1, 2, 7, 64, 197, 1000, 4096, 9000}) {
    for (const float scale : {0.002F, 0.05F, 0.2F, 3.0F}) {
      const int64_t rows = 20000 / cols;
      bytes x(static_cast<std::size_t>(rows * cols));
      for (std::uint8_t& byte : x) byte = static_cast<std::uint8_t>(choose.below(256));
      bytes y(x.size());
      sn::softmax(sn::quantized(sn::rows(x.data(), rows, cols), scale, 131),
                  sn::quantized(sn::rows(y.data(), rows, cols), 1.0 / 256));
      real worst = 0;
      for (int64_t first = 0; first < rows * cols; first += cols) {
        const reals terms = each(reals(x.begin() + first, x.begin() + first + cols),
                                 [&](real byte) { return std::exp(byte * scale); });
        const real step = sum(terms) / 256;
        for (int64_t col = 0; col < cols; ++col) {
          const real exact = std::min<real>(terms.begin()[col] / step, 255);
          worst = std::max(worst, std::abs(y.begin()[first + col] - exact));
        }
      }
      CAPTURE(cols, scale);
      CHECK(worst <= 0.501L);
    }
  }
}

TEST_CASE("the bias correction brings a quantized row's sum back to 1", "[quantized]") {
  const floats logits = ramp(4096, 2);
  bytes codes(4096);
  sn::softmax(logits, sn::quantized(codes, 1.0 / 256));
  floats beta(1);
  sn::softmax_bias_correction(sn::quantized(codes, 1.0 / 256), beta);
  const real mass = sum(reals(codes.begin(), codes.end())) / 256;
  CHECK(mass < 0.5);
  CHECK_CLOSE(beta, {(1 - mass) / 4096}, 1);
}

TEST_CASE("a fused residual may be 8-bit, and so may its sum", "[quantized]") {
  signed_bytes residual{2, -4, 127, 0};
  floats y(4);
  const auto stream = sn::quantized(residual, 0.5);
  sn::add_rms_norm(floats{0.1F, 0.1F, 5, 0}, stream, stream, y, 0);
  CHECK(residual == signed_bytes{2, -4, 127, 0});
  const real rms = std::sqrt((1 + 4 + 63.5L * 63.5L) / 4);
  CHECK_CLOSE(y, {1 / rms, -2 / rms, 63.5L / rms, 0});
}

TEST_CASE_METHOD(fixture, "misused 8-bit views", "[quantized][misuse]") {
  bytes stored(136, 42);
  const auto codes = sn::rows(reinterpret_cast<std::int8_t*>(stored.data()), 3, 4);
  const auto unsigned_codes = sn::rows(stored.data(), 3, 4);
  const auto constant = sn::rows(static_cast<const std::uint8_t*>(stored.data()), 3, 4);
  std::vector<double> wide(12);
  REFUSES("needs its scale", sn::softmax(in, codes));
  REFUSES("must be int8_t, uint8_t", sn::quantized(in, 1));
  REFUSES("zero_point must be from -128 to 127", sn::quantized(codes, 1, 128));
  REFUSES("zero_point must be from 0 to 255", sn::quantized(unsigned_codes, 1, -1));
  for (const double scale : {0.0, -1.0, 1e-50, 1e39, std::nan("")}) {
    REFUSES("scale", sn::softmax(in, sn::quantized(codes, scale)));
    REFUSES("scale", sn::softmax(sn::quantized(codes, scale), out));
  }
  const floats with_zero{1, 0, 1};
  REFUSES("an output's scale", sn::softmax(in, sn::quantized(codes, with_zero)));
  REFUSES("the blocks divide the 4 columns", sn::quantized(codes, sn::rows(y.data(), 3, 3)));
  REFUSES("the scales are 1 x 1 x 2", sn::auto_scaled(codes, sn::row(y.data(), 2)));
  REFUSES("uint8_t, which has no sign", sn::auto_scaled(unsigned_codes, few));
  REFUSES("must be float", sn::auto_scaled(codes, sn::row(wide.data(), 3)));
  REFUSES("const", sn::softmax(in, sn::quantized(constant, 1)));
  REFUSES("overlap", sn::softmax(in, sn::auto_scaled(codes, sn::row(x.data(), 3))));
  REFUSES("overlap", sn::softmax(sn::quantized(codes, 1),
                                 sn::quantized(sn::rows(stored.data() + 1, 3, 4), 1)));
  REFUSES("a quantized view", sn::softmax(sn::rows(wide.data(), 3, 4), sn::quantized(codes, 1)));
  REFUSES("a multiple of 32", sn::q8_0(stored.data(), 1, 33));
  REFUSES("row_bytes", sn::q8_0(stored.data(), 2, 64, 34));
  REFUSES("a q8_0 view", sn::instance_norm(sn::q8_0(stored.data(), 1, 32), out, 0));
  REFUSES("ratio", sn::binary_softmax(in, out, 0));
  REFUSES("scale", sn::softmax_bias_correction(in, few, {2}));
  CHECK(stored == bytes(136, 42));
}
