// Which scale each code of an 8-bit view gets, and what becomes of ties, -inf and huge values.
#include "../support/codes.hpp"
#include "../support/refusals.hpp"

using namespace test;

namespace {

using signed_bytes = std::vector<std::int8_t>;

constexpr float largest = std::numeric_limits<float>::max();

struct q8_0_block {
  sn::f16 d;
  std::int8_t qs[32];
};

// `x` written to the view and read back, as one row.
template <class T>
std::vector<T> through(const sn::quantized_view& view, const std::vector<T>& x) {
  std::vector<T> again(x.size());
  sn::affine(x, view);
  sn::affine(view, again);
  return again;
}

sn::score_options first_three() {
  sn::score_options o;
  o.range = sn::lengths(3);
  return o;
}

template <class Code>
void check_excluded(float tolerance) {
  // The first block is whole, the second has one live value, and the third none.
  std::vector<Code> codes(6);
  floats scales(3);
  const auto y = sn::auto_scaled(codes, scales, 2);
  floats again(6);
  sn::log_softmax(floats{1, 2, 3, 4, 5, 6}, y, first_three());
  sn::affine(y, again);
  for (const std::size_t col : {0UL, 1UL, 2UL})
    CHECK(std::abs(again[col] - (static_cast<float>(col) - 2.4076F)) < tolerance);
  CHECK(again[3] == again[2]);
  CHECK((again[4] < -1e37F && again[4] >= -largest && again[5] == again[4]));
}

template <class Code>
void check_stays_finite() {
  std::vector<Code> codes(2);
  floats scales(1);
  const floats x{largest, -largest};
  const floats computed = through(sn::auto_scaled(codes, scales), x);
  CHECK((computed[0] <= largest && computed[0] > 0.9999F * largest && computed[1] == -computed[0]));
  for (float scale = largest; scale > largest / 127; scale *= 0.97F) {
    CAPTURE(scale);
    const floats given = through(sn::quantized(codes, scale), x);
    CHECK((given[0] <= largest && given[0] >= largest / 2 && given[1] == -given[0]));
  }
}

}  // namespace

TEST_CASE_METHOD(fixture, "a list of scales never becomes the blocks of a single row",
                 "[quantized][misuse]") {
  signed_bytes codes(16);
  floats scales(4);
  for (const int rows : {1, 2}) {
    const auto some = sn::rows(codes.data(), rows, 8);
    REFUSES("state the block size", sn::auto_scaled(some, scales));
    REFUSES("state the block size", sn::quantized(some, scales));
  }
  const auto one = sn::rows(codes.data(), 1, 8);
  const floats values{127, 1, 254, 2, 381, 3, 508, 4};
  for (const auto& view :
       {sn::auto_scaled(one, scales, 2), sn::auto_scaled(one, sn::rows(scales.data(), 1, 4))}) {
    scales.assign(4, 0);
    CHECK(through(view, values) == values);
    CHECK(scales == floats{1, 2, 3, 4});
  }
}

TEST_CASE("the last block of a stated size may be short", "[quantized]") {
  // The last two sizes are more than the encoder holds at once.
  for (const auto& [cols, block] : {std::pair{192, 128}, {5, 9}, {9000, 8192}, {13000, 8192}}) {
    CAPTURE(cols, block);
    const int blocks = cols > block ? 2 : 1;
    floats x;
    floats wanted;
    for (int row = 0; row < 3; ++row) {
      for (int col = 0; col < cols; ++col) {
        if (col % block == 0) wanted.push_back(static_cast<float>(wanted.size() + 1));
        x.push_back(127 * wanted.back());
      }
    }
    signed_bytes stored(x.size());
    floats scales(wanted.size());
    const auto codes = sn::rows(stored.data(), 3, cols);
    sn::affine(sn::rows(x.data(), 3, cols), sn::auto_scaled(codes, scales, block));
    CHECK((scales == wanted && stored == signed_bytes(x.size(), 127)));
    floats again(x.size());
    sn::affine(sn::quantized(codes, sn::rows(scales.data(), 3, blocks), 0, block),
               sn::rows(again.data(), 3, cols));
    CHECK(again == x);
  }
}

TEST_CASE("one group of block scales serves every group, of one row too", "[quantized]") {
  const signed_bytes stored(12, 1);
  const floats scales{2, 3, 2, 3};
  for (const int rows : {1, 2}) {
    CAPTURE(rows);
    const int groups = 4 / rows;
    floats values(12);
    sn::affine(sn::quantized(sn::view(stored.data(), {groups, rows, 3}),
                             sn::rows(scales.data(), rows, 2), 0, 2),
               sn::view(values.data(), {groups, rows, 3}));
    CHECK(values == floats{2, 2, 3, 2, 2, 3, 2, 2, 3, 2, 2, 3});
  }
}

TEST_CASE_METHOD(fixture, "scales that do not fit the stated block size", "[quantized][misuse]") {
  signed_bytes stored(12);
  const auto codes = sn::rows(stored.data(), 3, 4);
  floats scales(6, 1);
  REFUSES("block must be at least 1", sn::quantized(codes, scales, 0, 0));
  REFUSES("must be 1 x 3 x 4 for blocks of 1", sn::quantized(codes, scales, 0, 1));
  REFUSES("must be 1 x 3 x 1", sn::auto_scaled(codes, sn::rows(scales.data(), 3, 2), INT64_MAX));
  REFUSES("row stride of 0", sn::quantized(codes, sn::row(scales.data(), 2), 0, 3));
  REFUSES("group_bytes", sn::q8_0(stored.data(), {2, 2, 32}, 69, 34));
}

TEST_CASE("an excluded position takes the lowest code, and leaves its block alone", "[quantized]") {
  signed_bytes codes(4);
  floats scale(1);
  sn::log_softmax(floats{1, 2, 3, 4}, sn::auto_scaled(codes, scale), first_three());
  CHECK(codes == signed_bytes{-127, -74, -22, -127});
  CHECK(std::abs(scale[0] - 2.407606F / 127) < 1e-7F);
  check_excluded<std::int8_t>(0.01F);
  check_excluded<sn::f8_e4m3>(0.1F);
  check_excluded<sn::f8_e5m2>(0.2F);

  q8_0_block blocks[16];
  floats x(512, -infinite);
  x[0] = 63.5F;
  x[32] = 1e-7F;
  const floats again = through(sn::q8_0(blocks, 1, 512), x);
  CHECK((again[0] == 63.5F && again[1] == -63.5F && again[32] == 0));
  CHECK((again[33] == -127 * 65504 && again[511] == again[33]));
}

TEST_CASE("a finite value reads back as finite", "[quantized]") {
  check_stays_finite<std::int8_t>();
  check_stays_finite<sn::f8_e4m3>();
  check_stays_finite<sn::f8_e5m2>();

  std::vector<std::uint8_t> shifted(2);
  const std::vector<sn::bf16> scale{sn::bf16(0x1p127F)};
  CHECK(through(sn::quantized(shifted, scale, 200), floats{largest, -largest}) ==
        floats{0x1p127F, -0x1p127F});

  // Enough blocks for the form that takes a register of them, and too few.
  q8_0_block blocks[16];
  for (const std::size_t cols : {512UL, 32UL}) {
    const auto view = sn::q8_0(blocks, 1, cols);
    for (const float huge : {8.4e6F, -largest})
      CHECK(through(view, floats(cols, huge)) == floats(cols, std::copysign(127 * 65504.0F, huge)));
    const std::vector<sn::f16> halves(cols, sn::f16(65504));
    CHECK(static_cast<float>(through(view, halves).back()) == 65472);
  }
}

TEST_CASE("a tie is found by division, as in ONNX", "[quantized]") {
  signed_bytes codes(2);
  sn::affine(floats{45.5F, 87.5F}, sn::quantized(codes, 7));
  CHECK(codes == signed_bytes{6, 12});

  // Each midpoint of two codes, times scales that keep it exact. The first makes them the computed.
  const auto check = [](auto type, code kind, int top) {
    for (float scale = 3; scale < 200; scale += 2) {
      reals steps{value_of(kind, top)};
      for (int byte = 0; byte < top; ++byte)
        steps.push_back((value_of(kind, byte) + value_of(kind, byte + 1)) / 2);
      floats x;
      std::vector<std::uint8_t> wanted;
      for (const real step : steps) {
        x.push_back(static_cast<float>(step * scale));
        wanted.push_back(static_cast<std::uint8_t>(nearest_byte(kind, step)));
      }
      std::vector<std::uint8_t> got(x.size());
      const auto row = sn::row(reinterpret_cast<decltype(type)*>(got.data()), got.size());
      floats computed(1);
      for (const auto& view : {sn::quantized(row, scale), sn::auto_scaled(row, computed)}) {
        CAPTURE(scale, top);
        sn::affine(x, view);
        CHECK(got == wanted);
      }
    }
  };
  check(std::int8_t{}, code::int8, 127);
  check(sn::f8_e4m3{}, code::e4m3, 0x7E);
  check(sn::f8_e5m2{}, code::e5m2, 0x7B);
}

TEST_CASE("Q8_0 multiplies by 127 / max, as ggml does on x86", "[quantized]") {
  q8_0_block blocks[17];
  floats x(17UL * 32);
  for (std::size_t first = 0; first < x.size(); first += 32)
    x[first] = 2.359375F, x[first + 1] = 1.1796875F;
  sn::affine(x, sn::q8_0(blocks, 1, x.size()));
  for (const q8_0_block& block : blocks) CHECK((block.qs[0] == 127 && block.qs[1] == 64));
}

TEST_CASE("the groups of a Q8_0 view may lie within its rows", "[quantized]") {
  q8_0_block blocks[3][2];
  floats x;
  for (int row = 1; row <= 6; ++row) x.insert(x.end(), 32, static_cast<float>(127 * row));
  const auto view = sn::q8_0(blocks, {2, 3, 32}, sizeof blocks[0][0], sizeof blocks[0]);
  sn::affine(sn::view(x.data(), {2, 3, 32}), view);
  CHECK((static_cast<float>(blocks[0][1].d) == 4 && static_cast<float>(blocks[2][0].d) == 3));
  floats again(x.size());
  sn::affine(view, sn::view(again.data(), {2, 3, 32}));
  CHECK(again == x);
}
