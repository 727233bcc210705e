// The spellings of arrays, row values and ranges.
#include <array>
#include <softnorm/simd/probe.hpp>

#include "support/checks.hpp"
#include "support/threads.hpp"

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

TEST_CASE("small calls stay on the calling thread, and large ones and long rows do not",
          "[threads]") {
  const auto tasks_for = [](int64_t rows, int64_t cols) {
    std::atomic<int64_t> tasks{0};
    floats x(static_cast<std::size_t>(rows * cols));
    sn::score_options o;
    o.executor = threads(2, &tasks);
    sn::softmax(sn::rows(x.data(), rows, cols), sn::rows(x.data(), rows, cols), o);
    return tasks.load();
  };
  CHECK(tasks_for(8, 512) == 0);
  CHECK(tasks_for(256, 512) >= 2);
  CHECK(tasks_for(1, 200000) >= 2);
}

TEST_CASE("each of eight workers gets a task, from as many rows or from one image", "[threads]") {
  std::vector<int64_t> handed;
  const sn::executor eight(8, [&handed](int64_t count, sn::task work) {
    handed.push_back(count);
    for (int64_t number = 0; number < count; ++number) work(number);
  });
  const auto fewest_tasks = [&handed] {
    const int64_t fewest = handed.empty() ? 0 : *std::min_element(handed.begin(), handed.end());
    handed.clear();
    return fewest;
  };
  floats x = ramp(std::size_t{31} * 70000);
  for (const int64_t rows : {8, 9, 31}) {
    for (const int64_t cols : {4096, 70000}) {
      CAPTURE(rows, cols);
      float probs[31 * 5];
      int indices[31 * 5];
      sn::score_options o;
      o.executor = eight;
      sn::softmax_top_k(sn::rows(x.data(), rows, cols), sn::rows(&probs[0], rows, 5),
                        sn::rows(&indices[0], rows, 5), o);
      CHECK(fewest_tasks() >= 8);
    }
  }
  sn::norm_options o;
  o.executor = eight;
  const auto image = sn::channels_last(x.data(), 1, 320, 4096);
  sn::group_norm(image, image, 32, 1e-5, o);
  CHECK(fewest_tasks() >= 8);
}

TEST_CASE("the probe wants every feature, and the operating system's support") {
  using sn::detail::best_x86_backend;
  constexpr std::uint32_t all = 0xFFFFFFFF;
  CHECK(best_x86_backend({all, all, 0xE7}) == 2);
  CHECK(best_x86_backend({all, all, 0x07}) == 1);
  CHECK(best_x86_backend({all, all, 0x03}) == 0);
  for (const unsigned bit : {16U, 17U, 28U, 30U, 31U})
    CHECK(best_x86_backend({all, all ^ 1U << bit, 0xE7}) == 1);
  for (const unsigned bit : {0U, 9U, 12U, 19U, 20U, 23U, 27U, 28U, 29U})
    CHECK(best_x86_backend({all ^ 1U << bit, all, 0xE7}) == 0);
  CHECK(best_x86_backend({all, all ^ 1U << 5U, 0xE7}) == 0);
}
