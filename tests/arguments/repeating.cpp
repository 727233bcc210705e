// A call with `repeating` must have the bits of one in which each entry is written out.
#include <softnorm/softnorm.h>

#include <cstring>

#include "../support/refusals.hpp"
#include "../support/threads.hpp"

using namespace test;

namespace {

struct call_arguments {
  sn::view<float> x, y;
  sn::operand_view operand, keep;
  sn::row_value value;
  sn::executor workers;
};

using kernel_call = void (*)(call_arguments&);

// `samples` x `heads` groups, with an operand and a value for each head.
template <class Operand>
struct folded_batch {
  int64_t samples, heads, rows, cols;
  int64_t groups = samples * heads;
  floats x = ramp(size_of(groups), 3);

  std::size_t size_of(int64_t count) const { return static_cast<std::size_t>(count * rows * cols); }

  static std::vector<Operand> converted(const floats& values) {
    std::vector<Operand> all;
    all.reserve(values.size());
    for (const float value : values) all.emplace_back(value);
    return all;
  }

  void check(kernel_call call) {
    const std::vector<Operand> table = converted(ramp(size_of(heads), 2));
    floats numbers = ramp(static_cast<std::size_t>(heads));
    for (float& number : numbers) number += 1.5F;
    std::vector<std::uint8_t> flags(table.size());
    for (std::size_t i = 0; i < flags.size(); ++i) flags[i] = i * i % 7 != 1;
    const auto tables = repeated(table, samples);
    const auto all_flags = repeated(flags, samples);
    const floats all_numbers = repeated(numbers, samples);
    const auto of = [&](auto& values, int64_t count) {
      return sn::view(values.data(), {count, rows, cols});
    };
    floats want(x.size(), 42);
    call_arguments written_out{
        of(x, groups),         of(want, groups),           of(tables, groups),
        of(all_flags, groups), sn::per_group(all_numbers), {}};
    call(written_out);
    for (const sn::executor& workers : {sn::executor(), threads(3)}) {
      floats got(x.size(), 42);
      call_arguments repeating{of(x, groups),
                               of(got, groups),
                               sn::repeating(of(table, heads)),
                               sn::repeating(of(flags, heads)),
                               sn::repeating(numbers),
                               workers};
      call(repeating);
      CHECK(std::memcmp(got.data(), want.data(), got.size() * sizeof(float)) == 0);
    }
  }
};

// With one row in a group, a tile runs through the groups and past the last head.
void check_repeating(kernel_call call) {
  const int64_t shapes[][4] = {{2, 3, 1, 5},  {7, 3, 1, 40},  {3, 20, 2, 9},    {40, 1, 1, 3},
                               {1, 4, 3, 17}, {3, 2, 19, 70}, {3, 2, 1, 17000}, {300, 5, 1, 33}};
  for (const auto& [samples, heads, rows, cols] : shapes) {
    folded_batch<float>{samples, heads, rows, cols}.check(call);
    folded_batch<sn::bf16>{samples, heads, rows, cols}.check(call);
  }
}

}  // namespace

TEST_CASE("repeating values and operands go round the groups of a row kernel") {
  check_repeating([](call_arguments& a) {
    sn::softmax(a.x, a.y, {a.value, 0, a.operand, a.value, a.keep, {}, a.value, {}, a.workers});
  });
  check_repeating([](call_arguments& a) {
    sn::softmax(a.x, a.y, {1, 0, a.operand, 1, {}, sn::causal(), {}, {}, a.workers});
  });
  check_repeating([](call_arguments& a) {
    sn::layer_norm(a.x, a.y, 1e-5, {a.operand, 0, a.operand, {}, {}, a.workers});
  });
  check_repeating([](call_arguments& a) {
    sn::finish_linear_attention(a.x, a.x, a.operand, a.y, sn::linear_rule::in_line, 0,
                                {a.value, a.operand, a.workers});
  });
  check_repeating([](call_arguments& a) {
    floats work(static_cast<std::size_t>(a.x.rows + a.x.cols));
    sn::sinkhorn(a.x, a.y, work, 3, {a.value, 0, a.operand, 1, a.keep, {}, {}, {}, a.workers});
  });
  check_repeating([](call_arguments& a) {
    a.y.cols = 2;
    sn::route(a.x, a.y, {}, {sn::router_score::sigmoid, a.operand, 1, 1, true, a.value, a.workers});
  });
}

TEST_CASE("repeating values and operands go round the heads of attention") {
  check_repeating([](call_arguments& a) {
    constexpr int64_t d = 3;
    const floats cache = ramp(static_cast<std::size_t>(a.x.cols * d));
    const auto kv = sn::rows(cache.data(), a.x.cols, d);
    a.x.cols = a.y.cols = d;
    sn::attention(
        a.x, kv, kv, a.y, sn::weighting::ssmax(a.value),
        {a.value, 0, a.operand, a.value, a.keep, {}, a.value, {}, a.value, {}, {}, a.workers});
  });
}

TEST_CASE("a list of tokens and a range may repeat") {
  floats x(12);
  const int tokens[] = {0, 2};
  const int ends[] = {1, 2};
  const auto logits = sn::view(x.data(), {4, 1, 3});
  sn::add_at(logits, sn::repeating(sn::view(tokens, {2, 1, 1})), floats{1});
  CHECK(x == floats{1, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1});
  sn::score_options o;
  o.range = sn::lengths(sn::repeating(ends));
  sn::softmax(logits, logits, o);
  CHECK(x == floats{1, 0, 0, 0.5, 0.5, 0, 1, 0, 0, 0.5, 0.5, 0});
}

TEST_CASE_METHOD(fixture, "what repeats must divide the groups, and be an operand or a value") {
  const auto from = sn::view(x.data(), {3, 1, 4});
  const auto to = sn::view(y.data(), {3, 1, 4});
  const floats two{1, not_a_number};
  const auto operand = sn::view(two.data(), {2, 1, 1});
  REFUSES("sink repeats 2 entries, which does not divide the 3 groups of x",
          scores.sink = sn::repeating(two), sn::softmax(from, to, scores));
  REFUSES("scale repeats 0 entries", scores.scale = sn::repeating(sn::row(two.data(), 0)),
          sn::softmax(from, to, scores));
  REFUSES("weight repeats 2 entries", norm.weight = sn::repeating(operand),
          sn::layer_norm(from, to, 0, norm));
  REFUSES("bias is 2 x 1 x 1, but must be 6 x 1 x 1", scores.bias = operand,
          sn::softmax(sn::view(x.data(), {6, 1, 2}), sn::view(y.data(), {6, 1, 2}), scores));
  REFUSES("for group 1", scores.scale = sn::repeating(two),
          sn::softmax(sn::view(x.data(), {6, 1, 2}), sn::view(y.data(), {6, 1, 2}), scores));
  REFUSES("y cannot be repeating", sn::softmax(from, sn::repeating(to)));
  REFUSES("k cannot be repeating", sn::attention(from, sn::repeating(from), from, to));
  REFUSES("cannot be made from a const array", scores.logsumexp = sn::repeating(two));

  scores.scale = sn::repeating(sn::row(two.data(), 0));
  CHECK_NOTHROW(sn::softmax(sn::view(x.data(), {0, 1, 4}), sn::view(y.data(), {0, 1, 4}), scores));
}

TEST_CASE("C: a value and an operand that repeat", "[c]") {
  floats x(8, 1);
  const floats scales{1, 2};
  const floats biases{0, 1, 0, -infinite};
  const softnorm_array scores = softnorm_view(x.data(), SOFTNORM_F32, 4, 1, 2);
  softnorm_score_options o = softnorm_score_defaults();
  o.bias = softnorm_repeating_array(softnorm_view(biases.data(), SOFTNORM_F32, 2, 1, 2));
  o.scale = softnorm_repeating(scales.data(), SOFTNORM_F32, 2);
  o.sink = softnorm_number(2);
  REQUIRE(softnorm_softmax(scores, scores, &o) == SOFTNORM_OK);
  const real e = std::exp(1.0L);
  CHECK_CLOSE(x, repeated(reals{1 / (1 + 2 * e), e / (1 + 2 * e), 0.5, 0}, 2));

  o.scale = softnorm_repeating(biases.data(), SOFTNORM_F32, 3);
  CHECK(softnorm_softmax(scores, scores, &o) == SOFTNORM_INVALID_ARGUMENT);
}
