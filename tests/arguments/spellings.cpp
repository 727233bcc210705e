// The spellings of arrays, row values, ranges and packed flags.
#include <array>

#include "../support/checks.hpp"
#include "../support/pages.hpp"

using namespace test;

namespace {

struct host_half {
  std::uint16_t payload;
};

// The columns that each row of a 3 x 5 matrix keeps.
std::string picture(const sn::range& range) {
  const floats x(15, 0);
  floats y(15, 9);
  sn::score_options o;
  o.range = range;
  sn::softmax(sn::rows(x.data(), 3, 5), sn::rows(y.data(), 3, 5), o);
  std::string text;
  for (std::size_t i = 0; i < y.size(); ++i)
    text += std::string(i > 0 && i % 5 == 0 ? " " : "") + (y[i] == 0 ? "." : "x");
  return text;
}

}  // namespace

template <>
struct softnorm::element_traits<host_half> {
  using type = softnorm::bf16;
};

// Options only refer to arrays, so they must not accept one that is about to go.
static_assert(std::is_assignable_v<decltype(sn::norm_options::weight)&, floats&>);
static_assert(std::is_assignable_v<decltype(sn::norm_options::weight)&, sn::view<const float>>);
static_assert(!std::is_assignable_v<decltype(sn::norm_options::weight)&, floats>);
static_assert(!std::is_assignable_v<decltype(sn::norm_options::weight)&, const floats>);
static_assert(!std::is_assignable_v<decltype(sn::score_options::bias)&, std::array<float, 3>>);
static_assert(!std::is_assignable_v<decltype(sn::score_options::logsumexp)&, const floats&>);
static_assert(std::is_invocable_v<decltype(sn::per_row), floats&>);
static_assert(!std::is_invocable_v<decltype(sn::per_row), floats>);
static_assert(!std::is_convertible_v<float, sn::f16> && !std::is_convertible_v<sn::bf16, float>);
static_assert(std::is_trivially_copyable_v<sn::softmax_state<float>>);
static_assert(std::is_trivially_copyable_v<sn::score_options>);

TEST_CASE("each spelling of an array") {
  const float c_array[] = {2, 2};
  std::array<float, 2> y{};
  sn::softmax(c_array, y);
  CHECK(y == std::array<float, 2>{0.5F, 0.5F});

  std::uint16_t raw[] = {0x3F80, 0x3F80};
  sn::softmax(sn::row(sn::as<sn::bf16>(raw), 2U), sn::row(sn::as<sn::f16>(raw), short{2}));
  CHECK(raw[1] == 0x3800);

  std::vector<host_half> own(4, {0x3F80});
  sn::softmax(own, own);
  CHECK(own[3].payload == 0x3E80);
}

TEST_CASE("along() picks an axis") {
  floats x(24);
  const auto middle = sn::along(x.data(), {2, std::size_t{3}, 4L}, -2);
  CHECK(std::vector<int64_t>{middle.groups, middle.rows, middle.cols, middle.group_stride,
                             middle.row_stride,
                             middle.col_stride} == std::vector<int64_t>{2, 4, 3, 12, 1, 4});
  const auto last = sn::along(x.data(), std::vector<int>{2, 3, 4}, 2);
  sn::softmax(last, last);
  CHECK(x == floats(24, 0.25F));
}

TEST_CASE("ranges") {
  CHECK(picture(sn::causal()) == "xxx.. xxxx. xxxxx");
  CHECK(picture(sn::causal(0)) == "x.... xx... xxx..");
  CHECK(picture(sn::causal(-1)) == "..... x.... xx...");
  CHECK(picture(sn::causal(INT64_MAX)) == "xxxxx xxxxx xxxxx");
  CHECK(picture(sn::window(2)) == ".xx.. ..xx. ...xx");
  CHECK(picture(sn::window(2, 0)) == "x.... xx... .xx..");
  const std::int16_t ends[] = {0, 2, 9};
  CHECK(picture(sn::lengths(sn::per_row(ends))) == "..... xx... xxxxx");
  CHECK(picture(sn::between(1, sn::per_row(ends))) == "..... .x... .xxxx");
}

TEST_CASE("row values of each length and type") {
  const floats x(4, 1);
  const auto scaled_by = [&](const sn::row_value& scale) {
    floats y(4);
    sn::score_options o;
    o.scale = scale;
    sn::relu_attention(sn::view(x.data(), {2, 2, 1}), sn::view(y.data(), {2, 2, 1}), o);
    return y;
  };
  const sn::f16 two[] = {sn::f16(2.0F), sn::f16(3.0F)};
  const std::uint64_t four[] = {1, 2, 3, 4};
  CHECK(scaled_by(two[1]) == floats{3, 3, 3, 3});
  CHECK(scaled_by(sn::per_row(two)) == floats{2, 3, 2, 3});
  CHECK(scaled_by(sn::per_group(two)) == floats{2, 2, 3, 3});
  CHECK(scaled_by(sn::per_row(four)) == floats{1, 2, 3, 4});
  CHECK(scaled_by(sn::per_row(sn::view(four, {2, 2, 1}))) == floats{1, 2, 3, 4});
}

TEST_CASE("offsets beyond 32 bits", "[large]") {
  constexpr int64_t stride = int64_t{1} << 30U;
  constexpr std::size_t bytes = 4 * (4 * stride + 1024);
  char* mapping = reserve_pages(bytes);
  for (int64_t row = 0; row < 5; ++row) open_pages(mapping + 4 * row * stride, page_size());
  auto* data = reinterpret_cast<float*>(mapping);
  const auto apart = sn::rows(data, 5, 100, stride);
  const auto down = sn::view(data, {1, 100, 5}, {0, 1, stride});
  floats dense = ramp(500);
  for (int64_t row = 0; row < 5; ++row)
    std::copy_n(dense.begin() + 100 * row, 100, data + row * stride);
  const auto packed = sn::rows(dense.data(), 5, 100);
  const auto steps = [](sn::view<float> rows, sn::view<float> columns) {
    sn::softmax(rows, rows);
    sn::layer_norm(rows, rows, 1e-5);
    sn::log_softmax(columns, columns);
    sn::rms_norm(columns, columns, 0);
  };
  steps(apart, down);
  steps(packed, sn::along(dense.data(), {5, 100}, 0));
  for (int64_t row = 0; row < 5; ++row)
    CHECK(std::equal(data + row * stride, data + row * stride + 100, dense.begin() + 100 * row));
  release_pages(mapping, bytes);
}

TEST_CASE("packed flags from a pointer, an array or a container, and as a bank's active set") {
  const std::uint32_t words[] = {0x80000001U, 0x2U};
  const std::vector<std::int32_t> signed_words{INT32_MIN + 1, 2};
  floats want(34);
  want[0] = want[31] = want[33] = 0.5;
  for (const sn::operand_view& keep :
       {sn::bits(words, 34), sn::bits(&words[0], 1, 34), sn::bits(signed_words, 34),
        sn::bits(sn::any_view(words, sn::dtype::u32, {1, 1, 2}), 34)}) {
    floats y(34);
    sn::sigmoid(y, y, {1, 0, {}, 1, keep});
    CHECK(y == want);
  }
  const std::uint32_t padded[] = {1, 3, 2, 3};
  floats two_rows(4);
  sn::score_options o;
  o.keep = sn::bits(sn::rows(padded, 2, 2), 2, 2);
  sn::softmax(sn::rows(two_rows.data(), 2, 2), sn::rows(two_rows.data(), 2, 2), o);
  CHECK(two_rows == floats{1, 0, 0, 1});

  floats x{0, 1, 1, 0};
  const floats logsumexp{1, 1};
  sn::dynamic_inverted_softmax(sn::rows(x.data(), 2, 2), sn::rows(x.data(), 2, 2),
                               {1, logsumexp, sn::bits(words + 1, 2)});
  CHECK_CLOSE(x, {std::exp(-1.0L), 1, 1, 0});
}
