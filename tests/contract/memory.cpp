// What each operator may use of the heap and the stack.
#include "../support/coded_calls.hpp"
#include "../support/modes.hpp"
#include "../support/stack.hpp"
#include "../support/suite.hpp"

using namespace test;

#ifdef WATCHES_MEMORY

namespace {

// Every array must be staged, and the scores overflow, which nests the most sources.
scenario with_every_option(const spec& op, shape size, layout order, format type) {
  chooser choose(1);
  scenario s = plain(op, size, type, op.kind == family::scores ? values::normal : values::offset);
  s.bias = make_operand(values::normal, op.kind == family::channels ? shape{} : size, f16, choose);
  s.keep = {reals(s.x.size(), 1), size, flag};
  s.x_layout = s.y_layout = s.other.order = s.third.order = s.bias.order = s.keep.order = order;
  s.scales = {1e38};
  s.softcap = op.is(sampler) ? 1e38 : 0;  // which has no scale
  s.range = op.is(no_range) ? span::whole : span::between;
  s.range_first = 1;
  s.range_second = size.cols;
  s.statistics = true;
  return s;
}

// `op` on 8-bit views wherever it takes them.
void run_on_codes(const spec& op, const scenario& s, const watcher& watch) {
  chooser choose(1);
  const coded_array x({}, s.size, s.x_layout, 9, choose);
  const coded_array y({code::int8, scaling::computed}, s.size, s.y_layout, 1, choose);
  run(on_views(op, &x, takes_codes_as_y(op) ? &y : nullptr), s, watch);
}

}  // namespace

TEST_CASE("no heap, and at most 64 KiB of stack", "[memory]") {
  footprint proof;
  std::string text;
  proof.watch([&] { text.assign(100, 'x'); });
  REQUIRE(!proof.is_allowed());

  expect_of_each([](const spec& op) {
    footprint used;
    const watcher watch = [&](const std::function<void()>& call) { used.watch(call); };
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      chooser choose(seed);
      run(op, arbitrary(op, choose, 9000), watch);
    }
    for (const format type : {bf16, f64}) {
      scenario s = plain(op, {1, 2, 17001}, type);
      s.bias = {{1}, {}, type};
      s.keep = {{1}, {}, flag};
      s.x[7] = inf;
      run(op, s, watch);
    }
    UNSCOPED_INFO(used.describe());
    return used.is_allowed() && used.stack > 0;
  });
}

TEST_CASE("the deepest calls keep to 64 KiB of stack", "[memory][deepest]") {
  // The tallest tile that waits on the stack, the tallest that does not, and a row that waits there
  // while more of its best scores are wanted than fit beside it.
  const shape sizes[] = {{1, 18, 201}, {1, 18, 301}, {1, 2, 3001}};
  expect_of_each([&](const spec& op) {
    footprint used;
    std::atomic<bool> changed{false};
    const watcher in_other_mode = watch_in(flushing, changed);
    const watcher watch = [&](const auto& call) { used.watch([&] { in_other_mode(call); }); };
    for (const shape size : sizes) {
      const layout order = size.rows > 2 ? layout::across : layout::strided;
      run(op, with_every_option(op, size, order, f16), watch);
      if (takes_codes_as_x(op)) run_on_codes(op, with_every_option(op, size, order, f32), watch);
    }
    scenario capped = with_every_option(op, sizes[0], layout::across, f16);
    capped.softcap = 1e38;
    run(op, capped, watch);
    run(op, with_every_option(op, sizes[2], layout::dense, f16), watch);
    UNSCOPED_INFO(used.describe());
    return used.is_allowed() && used.stack > 0;
  });
}
#endif
