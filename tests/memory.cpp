// What each operator may use of the heap and the stack.
#include "support/stack.hpp"
#include "support/suite.hpp"

using namespace test;

#ifdef WATCHES_MEMORY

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
    // The deepest calls: every option, scores that overflow, and more best ones than fit the stack.
    for (const layout order : {layout::dense, layout::across}) {
      for (const int64_t cols : {201, 501}) {
        chooser choose(1);
        scenario s = plain(op, {1, 20, cols}, f16);
        s.x_layout = s.y_layout = order;
        s.bias = make_operand(values::normal, op.kind == family::channels ? shape{} : s.size, f16,
                              choose);
        s.keep = {{1}, {}, flag};
        s.scales = {1e38};
        s.softcap = order == layout::across ? 1e38 : 0;
        s.range = op.is(no_range) ? span::whole : span::lengths;
        s.range_second = cols;
        run(op, s, watch);
      }
    }
    UNSCOPED_INFO(used.describe());
    return used.is_allowed() && used.stack > 0;
  });
}
#endif
