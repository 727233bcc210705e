// The gradients of a weight and a bias that differ by sample, by row or by head.
#include "../support/refusals.hpp"
#include "../support/stack.hpp"
#include "../support/suite.hpp"
#include "step.hpp"

namespace test::training {
namespace {

// Each way to broadcast, and to repeat with two heads.
std::vector<shape> weight_shapes_for(shape size) {
  std::vector<shape> all;
  for (const int64_t groups : {int64_t{1}, int64_t{2}, size.groups}) {
    for (const int64_t rows : {int64_t{1}, size.rows}) {
      for (const int64_t cols : {int64_t{1}, size.cols}) all.push_back({groups, rows, cols});
    }
  }
  return all;
}

step with_weight_of(const spec& op, shape size, shape weights, std::uint64_t seed) {
  chooser choose(seed);
  step s = any_step(op, size, choose.among<format>({f32, f32, f64, bf16}), choose);
  choose_weight(op, weights, s, choose);
  s.has_sums = true;
  return s;
}

}  // namespace

TEST_CASE("dweight and dbias take any shape that a weight may have", "[training]") {
  std::uint64_t turn = 0;
  for (const spec& op : all_specs()) {
    if (op.kind != family::norm || op.is(cosines)) continue;
    for (const shape size : {shape{4, 11, 5}, shape{10, 2, 37}}) {
      for (const shape weights : weight_shapes_for(size)) {
        if (static_cast<int64_t>(++turn) % stride() != 0) continue;
        const step s = with_weight_of(op, size, weights, turn);
        footprint used;
        const results got = run(op, s, [&](const auto& call) { used.watch(call); });
        INFO(s.describe() << "; " << used.describe());
        CHECK(fault_of(op, s, got) == std::string());
        CHECK(used.is_allowed());
      }
    }
  }
}

// There are four chunks, so an entry has all of them, two, one, or a turn in one.
TEST_CASE("dweight of any shape has the same bits on any threads", "[training][threads]") {
  const shape size{4, 33, 500};
  std::uint64_t turn = 0;
  for (const spec& op : all_specs()) {
    for (const shape weights : weight_shapes_for(size)) {
      if (op.name != "rms_norm_backward" || static_cast<int64_t>(++turn) % stride() != 0) continue;
      step s = with_weight_of(op, size, weights, turn);
      const results serial = run(op, s);
      INFO(s.describe());
      CHECK(fault_of(op, s, serial) == std::string());
      s.threads = 3;
      CHECK(same_bits(run(op, s), serial));
    }
  }
}

TEST_CASE("the sums of each sample for a shared weight, and of each head for none", "[training]") {
  const floats x{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
  const floats dy(16, 2);
  floats dx(16);
  const auto view = [](auto& all) { return sn::view(all.data(), {4, 2, 2}); };
  std::vector<double> work(sn::work_size(view(x)));
  const floats weight{3, 5};
  floats sums(8);
  sn::affine_backward(view(x), view(dy), view(dx),
                      {weight, 0, sn::view(sums.data(), {4, 1, 2}), {}, work});
  CHECK(sums == floats{8, 12, 24, 28, 40, 44, 56, 60});
  floats by_head(2);
  sn::affine_backward(view(x), view(x), view(dx),
                      {{}, 0, {}, sn::repeating(sn::view(by_head.data(), {2, 1, 1})), work});
  CHECK(by_head == floats{52, 84});
}

TEST_CASE("DyT's alpha for each head beside a weight for each sample", "[training]") {
  const floats x = ramp(120);
  const floats dy(x.rbegin(), x.rend());
  const floats weight = ramp(20, 2);
  const floats alpha{0.5, 1.5};
  const auto view = [](auto& all) { return sn::view(all.data(), {4, 6, 5}); };
  std::vector<double> work(sn::work_size(view(x)));
  reals want_dalpha(2, 1);
  reals want_dweight(20, 1);
  reals want_dx;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::size_t own = i / 30 * 5 + i % 5;
    const real y = std::tanh(real{alpha[i / 30 % 2]} * x[i]);
    want_dalpha[i / 30 % 2] += dy[i] * weight[own] * (1 - y * y) * x[i];
    want_dweight[own] += dy[i] * y;
    want_dx.push_back(1 + dy[i] * weight[own] * (1 - y * y) * alpha[i / 30 % 2]);
  }
  floats dx(120, 1);
  floats dweight(20, 1);
  floats dalpha(2, 1);
  sn::dyt_backward(view(x), view(dy), view(dx), sn::repeating(alpha),
                   {sn::view(weight.data(), {4, 1, 5}),
                    0,
                    sn::view(dweight.data(), {4, 1, 5}),
                    {},
                    work,
                    true,
                    dalpha});
  CHECK_CLOSE(dalpha, want_dalpha, 8, 1e-5);
  CHECK_CLOSE(dweight, want_dweight, 8, 1e-6);
  CHECK_CLOSE(dx, want_dx, 8, 1e-6);
}

TEST_CASE("a sum of no values is 0, in any shape", "[training]") {
  for (const shape size : {shape{2, 0, 3}, shape{2, 3, 0}}) {
    const sn::view<float> none(nullptr, {size.groups, size.rows, size.cols});
    std::vector<double> work(sn::work_size(none));
    floats sums(6, 42);
    const sn::view<float> each(sums.data(), {2, size.rows == 0 ? 1 : 3, size.cols == 0 ? 1 : 3});
    sn::layer_norm_backward(none, none, none, 0, {{}, 0, each, {}, work, true});
    CHECK(sums == floats(6, 42));
    sn::layer_norm_backward(none, none, none, 0, {{}, 0, each, {}, work});
    CHECK(sums == floats(6));
  }
}

TEST_CASE_METHOD(fixture, "misshapen gradients of a weight", "[training][misuse]") {
  floats sums(12, 42);
  const auto samples = sn::view(x.data(), {6, 1, 2});
  const auto dx = sn::view(y.data(), {6, 1, 2});
  std::vector<double> work(sn::work_size(samples));
  const auto each = [&](int64_t groups, int64_t cols = 2) {
    return sn::view(sums.data(), {groups, 1, cols});
  };
  const auto call = [&](const sn::operand_view& weight, const sn::output_view& dweight,
                        const sn::output_view& dbias = {}) {
    sn::rms_norm_backward(samples, samples, dx, 0, {weight, 0, dweight, dbias, work});
  };
  const auto heads = sn::repeating(sn::view(x.data(), {3, 1, 2}));
  REFUSES("do not share one weight: make it 6 x 1 x 2", call(samples, each(1)));
  REFUSES("do not share one weight: make it 6 x 1 x 2", call(samples, each(6, 1)));
  REFUSES("do not share one weight: make it 3 x 1 x 2", call(heads, sn::repeating(each(2))));
  REFUSES("dweight is 2 x 1 x 2, but must be 6 x 1 x 2", call(heads, each(2)));
  REFUSES("does not divide the 6 groups", call({}, sn::repeating(each(4))));
  REFUSES("dbias is 1 x 1 x 3, but must be 6 x 1 x 2", call(samples, each(6), few));
  CHECK(sums == floats(12, 42));
}

}  // namespace test::training
