// An output in the place of an array other than x gives the usual result, or is refused.
#include <cstring>

#include "support/refusals.hpp"
#include "support/suite.hpp"

using namespace test;

namespace {

using sn::detail::tensor;
using array_in = std::function<tensor&(arguments&)>;

// Copies an array of y's shape and element size to y, and makes the call read it there.
void move_to(const sn::output_view& y, tensor& array) {
  const int64_t count = y.groups * y.rows * y.cols;
  std::memcpy(y.data, array.data, static_cast<std::size_t>(count * sn::detail::size_of(y.type)));
  array.data = y.data;
}

// Short rows, and rows too long for the stack, whose values an operator may keep in y.
std::vector<scenario> scenarios_for(const spec& op) {
  std::vector<scenario> all;
  for (const shape size : {shape{2, 4, 7}, shape{1, 2, 4200}}) {
    for (const values kind : {values::normal, values::huge}) {
      chooser choose(all.size());
      scenario s = plain(op, size, f32, kind);
      s.bias = make_operand(kind, size, f32, choose);
      s.weight = make_operand(values::normal, size, f32, choose);
      if (!op.is(sampler)) s.scales = {1.5};
      all.push_back(s);
    }
  }
  return all;
}

bool works_with_y_on(const spec& op, const array_in& chosen) {
  spec moved = op;
  moved.call = [&](arguments& a) {
    move_to(a.y, chosen(a));
    op.call(a);
  };
  const std::vector<scenario> all = scenarios_for(op);
  return std::all_of(all.begin(), all.end(),
                     [&](const scenario& s) { return same_bits(run(moved, s), run(op, s)); });
}

}  // namespace

TEST_CASE("y may be the bias, the weight or a second input of any kernel on rows") {
  expect_of_each([](const spec& op) {
    if (op.output != width::row || op.kind == family::channels || op.is(edits)) return true;
    if (op.kind == family::scores)
      return works_with_y_on(op, [](arguments& a) -> tensor& { return a.scores.bias; });
    return works_with_y_on(op, [](arguments& a) -> tensor& { return a.norm.bias; }) &&
           works_with_y_on(op, [](arguments& a) -> tensor& { return a.norm.weight; }) &&
           (!op.is(reads_more) ||
            works_with_y_on(op, [](arguments& a) -> tensor& { return a.other; }));
  });
}

TEST_CASE_METHOD(fixture, "a sum may not be the weight or the bias") {
  floats other(12);
  const auto normed = sn::rows(other.data(), 3, 4);
  for (const auto operand : {&sn::norm_options::weight, &sn::norm_options::bias}) {
    REFUSES("sum at", norm.*operand = out; sn::add_rms_norm(in, in, out, normed, 0, norm));
    REFUSES("sum at", norm.*operand = out; sn::add_layer_norm(in, in, out, normed, 0, norm));
    REFUSES("sum at", norm.*operand = in; sn::add_rms_norm(in, in, in, normed, 0, norm));
  }
}

TEST_CASE_METHOD(fixture, "y may not be a bank") {
  const std::vector<int> active(12, 1);
  const sn::bank apart{1, in, sn::rows(active.data(), 3, 4)};
  const sn::bank on_y{1, out, apart.active};
  const sn::bank active_on_y{1, in, sn::rows(reinterpret_cast<int*>(y.data()), 3, 4)};
  REFUSES("overlaps y", sn::inverted_softmax(in, out, {1, out, {}}));
  for (const sn::bank& bank : {on_y, active_on_y}) {
    REFUSES("overlaps y", sn::dynamic_inverted_softmax(in, out, bank));
    REFUSES("overlaps y", sn::dual_inverted_softmax(in, out, bank, apart));
    REFUSES("overlaps y", sn::dual_inverted_softmax(in, out, apart, bank));
  }
}

TEST_CASE_METHOD(fixture, "y may not be a row value, stored statistics or scales") {
  const auto column = sn::rows(x.data(), 3, 1);
  const auto result = sn::rows(y.data(), 3, 1);
  REFUSES("overlaps scale", scores.scale = sn::per_row(result);
          sn::softmax(column, result, scores));
  REFUSES("overlaps y", sn::deep_norm(column, column, result, sn::per_row(result), 0));
  REFUSES("overlaps y", sn::batch_norm(column, result, result, few, 0));
  std::int8_t codes[3] = {};
  REFUSES("overlaps scales", sn::affine(sn::quantized(sn::rows(codes, 3, 1), result), result));
  REFUSES("overlaps x", sn::affine(column, sn::auto_scaled(sn::rows(codes, 3, 1), column)));
}

TEST_CASE_METHOD(fixture, "computed scales may be an input's only if the blocks are the same") {
  std::vector<std::int8_t> codes(192, 127);
  const auto two = sn::row(few.data(), 2);
  REFUSES("overlaps scales",
          sn::affine(sn::quantized(codes, two, 0, 128), sn::auto_scaled(codes, two, 96)));
  const float twice = 2;
  norm.weight = sn::row(&twice, 1);
  sn::affine(sn::quantized(codes, two, 0, 128), sn::auto_scaled(codes, two, 128), norm);
  CHECK(few == floats{84, 84, 42});
}

TEST_CASE_METHOD(fixture, "rows of Q8_0 may not overlap in their bytes") {
  std::vector<char> blocks(400);
  floats values(256);
  REFUSES("y overlaps itself", sn::affine(sn::view(values.data(), {2, 2, 64}),
                                          sn::q8_0(blocks.data(), {2, 2, 64}, 68, 132)));
}

TEST_CASE("views of unequal strides are refused if they share one element, however far in") {
  floats memory(1'100'000);
  const auto first = sn::view(&memory[0], {1, 1000, 2}, {0, 1000, 10});
  const auto second = [&](std::size_t at) {
    return sn::view(&memory[at], {1, 1000, 2}, {0, 1001, 20});
  };
  // Row r of the second starts (at + r) % 1000 past a row of the first, which has 0 and 10.
  CHECK_THROWS_AS(sn::affine(first, second(500)), sn::error);
  const auto top_of = [](sn::view<float> rows) {
    rows.rows = 480;
    return rows;
  };
  CHECK_NOTHROW(sn::affine(top_of(first), top_of(second(500))));
  // Even and odd elements.
  CHECK_NOTHROW(sn::affine(sn::view(&memory[0], {10, 100, 100}, {100'000, 1000, 4}),
                           sn::view(&memory[1], {10, 100, 100}, {100'400, 1002, 6})));
}
