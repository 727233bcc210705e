// A user's file, which scripts/portability builds with all manner of flags.
#include <array>
#include <cstdio>
#include <vector>
#if __cplusplus >= 202002L
#include <span>
#define DESIGNATORS
#endif

#ifdef SYSTEM_MACROS
#include <complex.h>  // NOLINT(modernize-deprecated-headers): for its macro I
#include <termios.h>
// Those of Windows, Qt and X11.
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define small char
#define near
#define far
#define interface struct
#define emit
#define signals public
#define slots
#define None 0L
#define Bool int
#define Status int
#endif
#include <softnorm/softnorm.hpp>

#if defined(SYSTEM_MACROS) && !(defined(I) && defined(min) && defined(small))
#error "softnorm removed a macro of the host's"
#endif

namespace sn = softnorm;

namespace {

int failures = 0;

void expect(const char* what, float got, double want) {
  if (std::abs(static_cast<double>(got) - want) < 1e-6) return;
  std::printf("%s is %g, not %g\n", what, static_cast<double>(got), want);
  ++failures;
}

void attention_and_norm() {
  const std::size_t heads = 2;
  const int queries = 2;
  const unsigned keys = 2;
  std::vector<float> p(8, 8);
  const std::vector<float> sinks{1, -1000};
  const auto scores = sn::view(p.data(), {heads, queries, keys});
  const std::array<sn::bf16, 2> w{sn::bf16(1.0F), sn::bf16(2.0F)};
  std::vector<float> h{3, -3};
#ifdef DESIGNATORS
  sn::softmax(scores, scores,
              {.scale = 0.125, .softcap = 0L, .range = sn::causal(), .sink = sn::per_group(sinks)});
  sn::rms_norm(h, h, 0, {.weight = w, .weight_offset = heads - 1});
#else
  sn::score_options o;
  o.scale = 0.125;
  o.range = sn::causal();
  o.sink = sn::per_group(sinks);
  sn::softmax(scores, scores, o);
  sn::norm_options n;
  n.weight = w;
  n.weight_offset = heads - 1;
  sn::rms_norm(h, h, 0, n);
#endif
  expect("a weight beside a sink", p[2], 1.0 / 3);
  expect("the only weight", p[4], 1);
  expect("rms_norm", h[1], -3);
#if __cplusplus >= 202002L
  const std::vector<float> shift{1, 5};
  sn::affine(std::span<const float>(h), std::span(h), {.bias = std::span(shift)});
  expect("affine", h[1], 2);
#endif
}

// With -ffast-math this file may not see an infinity or a NaN, but the kernels must.
void special_values() {
  const std::uint16_t raw[] = {0xFF80, 0x3F80, 0x3F80, 0x7FC0};  // -inf, 1, 1, NaN
  float y[3];
  sn::softmax_state<float> state;
  state.update(sn::row(sn::as<sn::bf16>(raw), 3), y);
  expect("an excluded weight", y[0], 0);
  const auto [both, fa, fb] = sn::merge(sn::softmax_state<float>(), state);
  expect("an empty state's factor", fa, 0);
  expect("the other's", fb, 1);
  expect("logsumexp", both.logsumexp(), 1.6931472);
  sn::rng r(1);
  expect("a draw from a row with a NaN",
         static_cast<float>(sn::sample(sn::row(sn::as<sn::bf16>(raw), 4), r)), -1);
  float activations[] = {1, 0};
  std::memcpy(&activations[1], "\0\0\xC0\x7F", 4);
  sn::dyt(activations, activations, 1);
  std::uint32_t bits = 0;
  std::memcpy(&bits, &activations[1], 4);
  expect("a NaN through a clamp", bits << 1U > 0xFF000000U ? 1 : 0, 1);
}

// An array of states is reached by strides, which depend on how the processor aligns a double.
void states_of_a_tile() {
  float z[] = {0, 0};
  float factors[2];
  sn::softmax_state<float> states[] = {{0, 2}, {0, 5}};
  sn::softmax_update(sn::rows(z, 2, 1), sn::rows(z, 2, 1), states, factors);
  expect("the second state's sum", static_cast<float>(states[1].sum), 6);
}

// Linking with -ffast-math makes the CPU read denormals as zero, and so the neighbours of 0.
void selection_at_zero() {
  const float logits[] = {-3, -1, 0, -2};
  sn::sampling_options greedy;
  greedy.temperature = 0;
  expect("the greedy token", static_cast<float>(sn::sample(logits, 0.5, greedy)), 2);
  float z[] = {1, 0, -1};
  sn::sparse_softmax(z, z, 2);
  expect("the first of two weights", z[0], 0.7310586);
  expect("the second", z[1], 0.2689414);
  expect("the weight left out", z[2], 0);
#ifdef LINKED_WITH_FAST_MATH
  const volatile float denormal = 1e-40F;
  expect("a denormal in the host's own mode", denormal > 0 ? 1 : 0, 0);
#endif
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): it is also built without exceptions
int main(int argc, char** /*argv*/) {
  float one[] = {1};
  if (argc > 1) sn::rms_norm(one, one, -1);
  attention_and_norm();
  special_values();
  states_of_a_tile();
  selection_at_zero();
  return failures;
}
