// The channel norms in training with few positions or few channels, and with many groups.
#include "../support/checks.hpp"
#include "../support/stack.hpp"
#include "../support/suite.hpp"
#include "step.hpp"

namespace test::training {
namespace {

// Each group of x is its mean plus or minus a spread of its own, so h is 1 or -1.
struct known_groups {
  floats x, dy, weight;
  reals y, dx, dweight, dbias;

  known_groups(shape size, int64_t groups, bool last)
      : x(static_cast<std::size_t>(size.size())),
        dy(ramp(x.size())),
        weight(ramp(static_cast<std::size_t>(size.rows))),
        y(x.size()),
        dx(x.size()),
        dweight(weight.size()),
        dbias(weight.size()) {
    const int64_t length = size.rows / groups * size.cols;
    for (int64_t group = 0; group < size.groups * groups; ++group) {
      const real spread = 1 + group % 5;
      const real mean = group % 3 == 0 ? 100 : 0;
      const auto each_value = [&](const auto& visit) {
        for (int64_t i = group * length; i < (group + 1) * length; ++i) {
          const int64_t c = i / size.cols % size.rows;
          const int64_t start = i - i % (size.rows * size.cols);
          visit(static_cast<std::size_t>(last ? start + i % size.cols * size.rows + c : i),
                static_cast<std::size_t>(c), i % 2 == 0 ? 1.0L : -1.0L);
        }
      };
      real level = 0;
      real tilt = 0;
      each_value([&](std::size_t at, std::size_t c, real h) {
        x[at] = static_cast<float>(mean + h * spread);
        y[at] = h * weight[c];
        dweight[c] += h * dy[at];
        dbias[c] += dy[at];
        level += real{dy[at]} * weight[c] / length;
        tilt += h * dy[at] * weight[c] / length;
      });
      each_value([&](std::size_t at, std::size_t c, real h) {
        dx[at] = (real{dy[at]} * weight[c] - level - h * tilt) / spread;
      });
    }
  }
};

bool is_near(const floats& got, const reals& want) {
  return std::equal(got.begin(), got.end(), want.begin(),
                    [](real a, real b) { return std::abs(a - b) < 1e-5; });
}

}  // namespace

TEST_CASE("gradients with few positions or few channels", "[training]") {
  // Groups that fit a table and that outgrow it, and joined rows with a shorter last one.
  const std::pair<shape, layout> cases[] = {
      {{19, 44, 1}, layout::dense},   {{3, 300, 1}, layout::dense},
      {{10, 70, 5}, layout::dense},   {{203, 2, 1}, layout::dense},
      {{141, 4, 3}, layout::dense},   {{1, 280, 33}, layout::dense},
      {{3, 300, 2}, layout::across},  {{2, 6, 331}, layout::across},
      {{1, 2, 33011}, layout::across}};
  const format types[] = {f32, f64, f32, bf16, f32};
  std::uint64_t turn = 0;
  for (const spec& op : all_specs()) {
    for (const auto& [size, order] : cases) {
      if (op.kind != family::channels || static_cast<int64_t>(++turn) % stride() != 0) continue;
      chooser choose(turn);
      step s = any_step(op, size, types[turn % 5], choose);
      s.order = s.dx_order = order;
      footprint used;
      const results got = run(op, s, [&](const auto& call) { used.watch(call); });
      INFO(op.name << ": " << s.describe() << "; " << used.describe());
      CHECK(fault_of(op, s, got) == std::string());
      CHECK(used.is_allowed());
      s.threads = 3;
      CHECK(same_bits(run(op, s), got));
    }
  }
}

TEST_CASE("many small groups, forward and backward", "[training]") {
  const std::pair<shape, int64_t> cases[] = {{{11, 600, 1}, 300}, {{19, 160, 1}, 10},
                                             {{5, 210, 2}, 70},   {{40, 6, 4}, 3},
                                             {{2, 150, 34}, 50},  {{2, 150, 2}, 150}};
  for (const auto& [size, groups] : cases) {
    for (const bool last : {false, true}) {
      known_groups want(size, groups, last);
      const auto view = [last, dims = size](floats& all) {
        return last ? sn::channels_last(all.data(), dims.groups, dims.rows, dims.cols)
                    : sn::channels_first(all.data(), dims.groups, dims.rows, dims.cols);
      };
      floats y(want.x.size());
      floats dx(y.size());
      floats dweight(want.weight.size());
      floats dbias(dweight.size());
      std::vector<double> work(sn::work_size(view(y)));
      sn::group_norm(view(want.x), view(y), groups, 0, {want.weight});
      sn::group_norm_backward(view(want.x), view(want.dy), view(dx), groups, 0,
                              {want.weight, 0, dweight, dbias, work});
      INFO(size.rows << " channels of " << size.cols << (last ? ", last" : ", first"));
      CHECK(is_near(y, want.y));
      CHECK(is_near(dx, want.dx));
      CHECK(is_near(dweight, want.dweight));
      CHECK(is_near(dbias, want.dbias));
    }
  }
}

TEST_CASE("a group's gradient has the same bits in any batch", "[training]") {
  for (const int64_t positions : {1, 3, 40}) {
    const int64_t each = 48 * positions;
    const floats x = ramp(static_cast<std::size_t>(19 * each), 3);
    const floats dy(x.rbegin(), x.rend());
    const floats weight = ramp(48);
    const auto gradient = [&](int64_t at_once) {
      floats dx(x.size());
      for (int64_t at = 0; at < 19 * each; at += at_once * each) {
        const auto view = [&](auto* all) {
          return sn::channels_first(all + at, at_once, 48, positions);
        };
        sn::group_norm_backward(view(x.data()), view(dy.data()), view(dx.data()), 4, 1e-5,
                                {weight});
      }
      return dx;
    };
    CHECK((gradient(19) == gradient(1)));
  }
}

}  // namespace test::training
