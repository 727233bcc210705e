// The compiler's own halves and std::mdspan, whichever this toolchain has; it prints their names.
// With -DSPECIALIZED the host registers the halves itself.
#include <array>
#include <cstdio>
#include <softnorm/softnorm.hpp>
#if __cplusplus > 202002L && __has_include(<mdspan>)
#include <mdspan>
#endif
#if __cplusplus > 202002L && __has_include(<stdfloat>)
#include <stdfloat>
#endif

#if defined(__FLT16_MAX__) && (defined(__x86_64__) || defined(__clang__) || __GNUC__ >= 13)
#define HAS_FLOAT16
#endif
#if defined(__aarch64__) || __GNUC__ >= 13 || __clang_major__ >= 17
#define HAS_BF16
#endif

namespace sn = softnorm;

#if defined(SPECIALIZED) && defined(HAS_FLOAT16)
template <>
struct softnorm::element_traits<_Float16> {
  using type = softnorm::f16;
};
#endif
#if defined(SPECIALIZED) && defined(HAS_BF16)
template <>
struct softnorm::element_traits<__bf16> {
  using type = softnorm::bf16;
};
#endif

namespace {

int failures = 0;

void expect(const char* what, bool right) {
  std::printf("%s: %s\n", what, right ? "right" : "WRONG");
  failures += right ? 0 : 1;
}

// As an input, an output, a number and a row value. Some halves have no arithmetic, hence the bits.
template <class Half>
bool works(std::uint16_t two, std::uint16_t half) {
  const std::uint16_t twos[] = {two, two};
  Half x[2];
  std::memcpy(x, twos, sizeof x);
  Half y[2];
  sn::softmax(x, y);
  std::uint16_t got[2];
  std::memcpy(got, y, sizeof got);
  float logsumexp[1];
  sn::score_options o;
  o.scale = x[0];
  sn::logsumexp(sn::row(x, 1), logsumexp, o);
  return got[0] == half && got[1] == half && logsumexp[0] == 4 && sn::any_real(y[0]) == 0.5;
}

#ifdef __cpp_lib_mdspan
bool mdspan_works() {
  using two = std::dextents<int, 2>;
  using one = std::dextents<std::size_t, 1>;
  const float x[] = {1, 2, 3, 4, 5, 6};
  std::array<float, 6> y{};
  sn::norm_options o;
  o.weight = std::mdspan(x, std::layout_stride::mapping(one(3), std::array{2}));
  sn::affine(sn::rows(std::mdspan<const float, two, std::layout_left>(x, 2, 3)),
             sn::rows(std::mdspan(y.data(), 2, 3)), o);
  sn::affine(std::mdspan(x, 1), std::mdspan(y.data() + 5, 1));
  static_assert(!std::is_convertible_v<std::mdspan<float, two>, sn::input_view>);
  return y == std::array<float, 6>{1, 9, 25, 2, 12, 1};
}
#endif

}  // namespace

int main() {
  expect("sn::f16", works<sn::f16>(0x4000, 0x3800));
#ifdef HAS_FLOAT16
  expect("_Float16", works<_Float16>(0x4000, 0x3800));
#endif
#if defined(__clang__) || defined(__aarch64__)
  expect("__fp16", works<__fp16>(0x4000, 0x3800));
#endif
#ifdef HAS_BF16
  expect("__bf16", works<__bf16>(0x4000, 0x3F00));
#endif
#ifdef __STDCPP_FLOAT16_T__
  expect("std::float16_t", works<std::float16_t>(0x4000, 0x3800));
#endif
#ifdef __STDCPP_BFLOAT16_T__
  expect("std::bfloat16_t", works<std::bfloat16_t>(0x4000, 0x3F00));
#endif
#ifdef __cpp_lib_mdspan
  expect("std::mdspan", mdspan_works());
#endif
  return failures;
}
