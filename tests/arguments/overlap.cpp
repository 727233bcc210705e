// Arrays that share memory give the usual result, or are refused.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "../support/refusals.hpp"
#include "../support/suite.hpp"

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
  REFUSES("give each its own memory", sn::inverted_softmax(in, out, {1, out, {}}));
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

TEST_CASE_METHOD(fixture, "overlap") {
  REFUSES("overlaps x", sn::softmax(sn::row(x.data(), 8), sn::row(x.data() + 1, 8)));
  REFUSES("give each its own memory", sn::rms_norm(in, out, 0, {sn::row(y.data(), 4)}));
  REFUSES("to work in place", sn::softmax(sn::row(x.data(), 8), sn::row(x.data() + 1, 8)));
  REFUSES("overlaps x", sn::softmax(sn::rows(x.data() + 1, 2, 3, 5), sn::rows(x.data(), 2, 3, 5)));
  REFUSES("overlaps x", sn::softmax(in, sn::along(x.data(), {4, 3}, 0)));
  REFUSES("overlaps x", sn::softmax(x, sn::row(reinterpret_cast<sn::bf16*>(x.data()), 12)));
  REFUSES("y overlaps itself", sn::softmax(in, sn::rows(y.data(), 3, 4, 0)));
  REFUSES("y overlaps itself", sn::softmax(in, sn::rows(y.data(), 3, 4, 3)));
  REFUSES("overlaps y", sn::add_rms_norm(in, in, out, out, 0));
  REFUSES("overlaps weight", norm.weight = sn::row(y.data(), 4); sn::rms_norm(in, out, 0, norm));
  REFUSES("overlaps x", sn::logsumexp(in, sn::row(x.data(), 3)));
  REFUSES("overlaps scale", scores.scale = sn::per_row(few); scores.logsumexp = few;
          sn::softmax(in, out, scores));

  // Two fields of an array of records only interleave.
  floats records{1, 0, 1, 0, 1, 0, 1, 0};
  sn::softmax(sn::view(records.data(), {1, 1, 4}, {0, 0, 2}),
              sn::view(records.data() + 1, {1, 1, 4}, {0, 0, 2}));
  CHECK(records == floats{1, 0.25F, 1, 0.25F, 1, 0.25F, 1, 0.25F});
}

TEST_CASE("blocks of one matrix are refused if they overlap") {
  floats matrix(40);
  const auto block = [&](std::size_t first) { return sn::rows(&matrix[first], 4, 4, 8); };
  CHECK_THROWS_AS(sn::softmax(block(1), block(8)), sn::error);
  CHECK_THROWS_AS(sn::softmax(block(8), block(1)), sn::error);
  CHECK_NOTHROW(sn::softmax(block(4), block(8)));
}

TEST_CASE("overlap agrees with a count of each byte") {
  std::mt19937 random(1);
  const auto pick = [&](int low, int high) {
    return low + static_cast<int>(random() % static_cast<unsigned>(high - low + 1));
  };
  alignas(4) static char memory[2048];
  const auto uses_of = [](const sn::any_view& v) {
    const int64_t bytes = v.type == sn::dtype::f32 ? 4 : 2;
    std::vector<int> uses(sizeof memory);
    for (int64_t i = 0; i < v.groups * v.rows * v.cols; ++i) {
      const int64_t element = i / v.cols / v.rows * v.group_stride +
                              i / v.cols % v.rows * v.row_stride + i % v.cols * v.col_stride;
      const int64_t first = static_cast<const char*>(v.data) - memory + element * bytes;
      for (int64_t b = first; b < first + bytes; ++b) ++uses.at(static_cast<std::size_t>(b));
    }
    return uses;
  };
  const auto refused = [](const auto& call) {
    try {
      call();
    } catch (const sn::error&) {
      return true;
    }
    return false;
  };
  int outcomes[2][2] = {};
  for (int trial = 0; trial < 20000; ++trial) {
    const sn::index_triple shape{pick(1, 3), pick(1, 4), pick(1, 4)};
    const sn::any_view y(memory + 1024, sn::dtype::f32, shape,
                         {pick(-40, 40), pick(-12, 12), pick(-4, 4)});
    const std::vector<int> written = uses_of(y);
    const bool folded = *std::max_element(written.begin(), written.end()) > 1;
    const float zero = 0;
    const auto elsewhere = sn::view(&zero, shape, {0, 0, 0});
    if (refused([&] { sn::affine(elsewhere, y); }) != folded) FAIL("trial " << trial);
    ++outcomes[0][folded];
    if (folded) continue;

    // The same strides in bytes, or any others.
    const bool equal = trial % 2 != 0;
    const int scale = pick(1, 2);
    sn::any_view x(memory + 1024 + pick(-40, 40) * 4 / scale,
                   scale == 1 ? sn::dtype::f32 : sn::dtype::bf16, shape,
                   {y.group_stride * scale, y.row_stride * scale, y.col_stride * scale});
    if (!equal)
      x = sn::any_view(x.data, x.type, shape, {pick(-40, 40), pick(-12, 12), pick(-4, 4)});
    if (x.data == y.data) continue;
    const std::vector<int> read = uses_of(x);
    const bool shared = std::inner_product(read.begin(), read.end(), written.begin(), 0) != 0;
    const bool caught = refused([&] { sn::affine(x, y); });
    if (caught != shared) FAIL("trial " << trial);
    ++outcomes[1][shared];
  }
  CHECK(std::min({outcomes[0][0], outcomes[0][1], outcomes[1][0], outcomes[1][1]}) > 1000);
}
