// What may not change a result's bits.
#include "../support/checks.hpp"
#include "../support/modes.hpp"
#include "../support/suite.hpp"

using namespace test;

namespace {

struct place {
  int64_t group = 0;
  int64_t row = 0;
  int64_t col = 0;
};

operand part_of(operand whole, place first, shape size) {
  if (!whole.present()) return whole;
  operand part{{},
               {whole.size.groups > 1 ? size.groups : 1, whole.size.rows > 1 ? size.rows : 1,
                whole.size.cols > 1 ? size.cols : 1},
               whole.type};
  for (int64_t group = 0; group < part.size.groups; ++group) {
    for (int64_t row = 0; row < part.size.rows; ++row) {
      for (int64_t col = 0; col < part.size.cols; ++col)
        part.values.push_back(whole.at(first.group + group, first.row + row, first.col + col));
    }
  }
  return part;
}

template <class Values>
Values run_of(const Values& all, int64_t first, int64_t count, int64_t out_of) {
  const int64_t each = static_cast<int64_t>(all.size()) / out_of;
  return {all.begin() + first * each, all.begin() + (first + count) * each};
}

// A call on whole groups, or on a part of the only group.
scenario part_of(const scenario& whole, place first, shape size) {
  scenario s = whole;
  s.size = size;
  s.x = part_of(operand{std::move(s.x), whole.size}, first, size).values;
  for (operand* input : {&s.other, &s.third, s.active, s.active + 1, &s.weight, &s.bias, &s.keep})
    *input = part_of(std::move(*input), first, size);
  s.first_row = first.group * whole.size.rows + first.row;
  for (std::vector<double>* values : {&s.sinks, &s.earlier_tops}) {
    *values =
        run_of(*values, s.first_row, size.groups * size.rows, whole.size.groups * whole.size.rows);
  }
  s.range_second += first.row;  // a causal range's offset
  return s;
}

outcome part_of(outcome all, int64_t first, int64_t count, int64_t out_of) {
  all.indices = run_of(all.indices, first, count, out_of);
  for (const auto field : outputs) all.*field = run_of(all.*field, first, count, out_of);
  return all;
}

// The options come in the sets that have quick ways of their own, and then all at once.
constexpr int option_sets = 8;

void set_options(const spec& op, scenario& s, int set, chooser& choose) {
  const auto has = [set](std::initializer_list<int> sets) {
    return set == option_sets - 1 || std::count(sets.begin(), sets.end(), set) != 0;
  };
  const auto values_for = [&](shape size) {
    if (op.kind == family::channels) size = {1, s.size.rows, 1};
    return make_operand(values::normal, size, s.x_type, choose);
  };
  s.statistics = has({2, 4, 6});
  if (op.kind != family::scores) {
    if (has({1, 2, 3, 4, 5})) s.weight = values_for(set == 4 ? s.size : shape{1, 1, s.size.cols});
    if (has({3, 4, 6})) s.bias = values_for({1, 1, s.size.cols});
    if (has({5})) s.weight_offset = 1;
    return;
  }
  if (has({1, 2, 3, 4}) && !op.is(sampler)) s.scales = {0.3};
  if (has({3})) s.bias = values_for(s.size);
  if (has({5})) s.keep = make_flags(s.size, choose);
  if (has({6})) s.softcap = 3.3;
  if (has({4}) && !op.is(no_range)) {
    s.range = span::causal;
    s.range_second = s.size.cols / 2;
  }
  for (int64_t row = 0; row < s.size.groups * s.size.rows && has({2, 4}) && op.is(takes_sink);
       ++row)
    s.sinks.push_back(row % 7 == 3 ? -HUGE_VAL : 3 * choose.normal());
}

// Makes rows that leave the quick ways, from row `first` on and as far as there are rows.
void add_special_rows(scenario& s, int64_t first, chooser& choose) {
  const int64_t cols = s.size.cols;
  const auto put = [&](const reals& values) {
    if (first < s.size.groups * s.size.rows)
      std::copy(values.begin(), values.end(), s.x.begin() + cols * first++);
  };
  for (const values kind : {values::offset, values::subnormal, values::huge, values::constant})
    put(make_values(kind, cols, s.x_type, choose));
  for (const real special : {test::nan, inf, -inf}) put({special});
  put(reals(static_cast<std::size_t>(cols), -inf));
}

// Holds each row alone, and runs of rows of many heights, against the whole batch.
bool batches_agree(const spec& op, int64_t cols, format type, int set, chooser& choose) {
  const bool by_group = op.is(joins_rows);
  // Two whole tiles of 16 and a part. The first is of ordinary rows, and the second is not.
  const int64_t count = by_group ? 7 : cols > 300 ? 5 : 41;
  scenario batch = plain(op, by_group ? shape{count, 4, cols} : shape{1, count, cols}, type,
                         values::normal, static_cast<std::uint64_t>(choose.below(1000)));
  set_options(op, batch, set, choose);
  add_special_rows(batch, cols > 300 ? 3 : 18, choose);
  const outcome whole = run(op, batch);
  const auto agrees = [&](int64_t first, int64_t height) {
    scenario s = by_group ? part_of(batch, {first, 0, 0}, {height, 4, cols})
                          : part_of(batch, {0, first, 0}, {1, height, cols});
    s.offset = static_cast<int>(choose.below(64));
    s.in_place = op.output == width::row && choose.one_in(3);
    if (choose.one_in(3) && !by_group) s.x_layout = s.y_layout = layout::padded;
    const bool same = same_bits(run(op, s), part_of(whole, first, height, count));
    if (!same) UNSCOPED_INFO("from " << first << " of " << count << ": " << s.describe());
    return same;
  };
  for (const int64_t height : {2, 3, 4, 8, 9, 16, 17, 33}) {
    if (height < count && choose.one_in(2) && !agrees(choose.below(count - height + 1), height))
      return false;
  }
  for (int alone = 0; alone < std::min<int64_t>(count / 2, 6); ++alone) {
    if (!agrees(choose.below(count), 1)) return false;
  }
  return whole.fault.empty();
}

}  // namespace

TEST_CASE("a row's bits do not depend on the other rows, whatever the type and options",
          "[repeatable]") {
  expect_of_each([](const spec& op) {
    chooser choose(op.name.size());
    const int64_t shorter[] = {3, 5, 8, 13, 16, 27, 32};
    const int64_t longer[] = {50, 64, 77, 131, 1003};
    const format halves[] = {f16, bf16};
    for (int set = 0; set < option_sets; ++set) {
      for (const format type : {f32, f64, choose.among(halves)}) {
        if (type.bytes > 2 && !batches_agree(op, choose.among(shorter), type, set, choose))
          return false;
        if (!batches_agree(op, choose.among(longer), type, set, choose)) return false;
      }
    }
    return true;
  });
}

TEST_CASE("a row's bits do not depend on the batch, the address or working in place",
          "[repeatable]") {
  expect_of_each(
      [](const spec& op) {
        bool same = true;
        for (const int64_t cols : {5, 8, 13, 16, 27, 32, 50, 64, 1003, 5000}) {
          scenario one = plain(op, {1, 1, cols});
          one.scales = {op.is(sampler) || cols % 2 == 0 ? 1 : 0.3};
          const outcome alone = run(op, one);
          for (int offset = 0; offset < 16; offset += cols == 1003 ? 1 : 8) {
            scenario batch = one;
            batch.size.rows = cols < 100 ? 37 : offset == 1 ? 300 : 3;
            batch.x = repeated(one.x, batch.size.rows);
            for (operand* input : {&batch.other, &batch.third}) {
              input->values = repeated(input->values, batch.size.rows);
              input->size.rows = batch.size.rows;
            }
            batch.earlier_tops = repeated(one.earlier_tops, batch.size.rows);
            batch.offset = 4 * offset;
            batch.in_place = op.output == width::row && offset % 3 == 2;
            batch.threads = offset == 1 ? 5 : 1;
            same &= same_bits(run(op, batch).y, repeated(alone.y, batch.size.rows));
          }
        }
        return same;
      },
      by_position);
}

TEST_CASE("the bits do not depend on the number of threads, or on their modes",
          "[repeatable][threads]") {
  expect_of_each([](const spec& op) {
    static int set = 0;
    chooser choose(op.name.size());
    std::vector<scenario> all{plain(op, {3, 14, 1003}),
                              plain(op, {1, op.kind == family::channels ? 2 : 1, 70001}),
                              plain(op, {2, 260, 67}, ++set % 3 == 0 ? f64 : f32, values::wide)};
    all[0].statistics = all[1].statistics = true;
    set_options(op, all[2], set % option_sets, choose);
    add_special_rows(all[2], 300, choose);
    if (choose.one_in(2)) all[2].x_layout = all[2].y_layout = layout::across;
    bool same = true;
    std::atomic<bool> changed{false};
    for (scenario& s : all) {
      const outcome serial = run(op, s);
      for (const int workers : {2, 5}) {
        s.threads = workers;
        const watcher caller = watch_in(workers == 2 ? usual : next_mode(), changed);
        same &= same_bits(run(op, s, caller, watch_in(next_mode(), changed)), serial);
      }
    }
    return same && !changed;
  });
}

TEST_CASE("a team's members do each row once between them, or refuse", "[repeatable][threads]") {
  expect_of_each(
      [](const spec& op) {
        chooser choose(op.name.size());
        const int64_t least = op.kind == family::channels ? 2 : 1;
        bool same = true;
        for (const shape size :
             {shape{1, least, 40}, shape{3, 2, 9}, shape{2, 38, 21}, shape{1, 2, 70001}}) {
          scenario s = plain(op, size);
          if (size.groups > 1)
            set_options(op, s, static_cast<int>(choose.below(option_sets)), choose);
          if (size.rows > 2) s.x_layout = s.y_layout = layout::across;
          s.in_place = op.output == width::row;  // so that a row that is done twice shows
          const outcome alone = run(op, s);
          s.team = size.cols > 40 ? 3 : 1 + static_cast<int>(choose.below(7));
          try {
            same &= same_bits(run(op, s), alone) && !op.is(refuses_team);
          } catch (const sn::error& error) {
            same &= op.is(refuses_team) && std::strstr(error.what(), "team_member") != nullptr;
          }
        }
        return same;
      },
      has_no_executor);
}

TEST_CASE("packed flags give the bits of bytes", "[repeatable]") {
  expect_of_each([](const spec& op) {
    chooser choose(op.name.size());
    bool same = true;
    for (const int64_t cols : {31, 32, 97, 4500}) {
      if (op.kind != family::scores) break;
      scenario s = plain(op, {1, 3, cols}, cols == 97 ? f64 : f32);
      s.keep = make_flags(s.size, choose);
      s.range = op.is(no_range) || cols == 32 ? span::whole : span::window;
      s.range_first = cols * 2 / 3;
      s.range_second = cols - 5;
      const outcome from_bytes = run(op, s);
      s.packs_keep = true;
      same &= same_bits(run(op, s), from_bytes);
    }
    return same;
  });
}

TEST_CASE("along another axis, the bits do not depend on where the tiles fall", "[repeatable]") {
  expect_of_each([](const spec& op) {
    bool same = true;
    for (const shape size : {shape{1, 132, 250}, shape{1, 76, 451}}) {
      scenario s = plain(op, size);
      s.x_layout = s.y_layout = layout::across;
      s.x[5] = 70;
      s.range = op.is(no_range) || size.cols > 250 ? span::whole : span::window;
      s.range_first = 150;
      s.range_second = 110;
      const outcome serial = run(op, s);
      s.threads = 3;
      same &= same_bits(run(op, s), serial);
    }
    return same;
  });
}

TEST_CASE("softmax and log_softmax have the same bits in every layout", "[repeatable]") {
  expect_of_each([](const spec& op) {
    if (op.name != "softmax" && op.name != "log_softmax") return true;
    chooser choose(op.name.size());
    // Every remainder of a step of four registers, and then some longer rows.
    for (int64_t cols = 2; cols <= 257; cols += cols < 132 || cols > 253 ? 1 : 41) {
      // So many rows that, after the special ones, the max is guessed again.
      const shape size{1, cols < 8 ? 341 : 37, cols};
      scenario s = plain(op, size, f32, values::normal, static_cast<std::uint64_t>(cols));
      s.scales = {cols % 3 == 0 ? 0.3 : 1};
      s.x[0] = s.x[1] = 20;
      s.x[static_cast<std::size_t>(3 * cols)] = -inf;
      if (cols % 2 == 1) add_special_rows(s, 20, choose);
      const outcome dense = run(op, s);
      for (const layout order : {layout::across, layout::strided, layout::reversed}) {
        s.x_layout = s.y_layout = order;
        s.in_place = choose.one_in(2);
        if (same_bits(run(op, s), dense)) continue;
        UNSCOPED_INFO(s.describe());
        return false;
      }
    }
    return true;
  });
}

TEST_CASE("a row with a range has the bits of a call on that slice", "[repeatable]") {
  expect_of_each(
      [](const spec& op) {
        if (op.kind != family::scores || op.output != width::row || op.is(joins_rows)) return true;
        chooser choose(op.name.size());
        bool same = true;
        const real outside = op.is(logarithmic) ? -inf : 0;
        int turn = 0;
        for (const int64_t cols : {60, 60, 60, 60, 5000}) {
          for (const int64_t length : {1, 7, 16, 45}) {
            const format types[] = {f32, f64, bf16};
            const bool bare = ++turn <= 4 || cols > 60;
            scenario whole = plain(op, {1, 1, cols}, bare ? f32 : choose.among(types));
            set_options(op, whole, bare ? 0 : turn % option_sets, choose);
            whole.range = span::whole;
            outcome slice = run(op, part_of(whole, {0, 0, 5}, {1, 1, length}));
            slice.y.insert(slice.y.begin(), 5, outside);
            slice.y.resize(static_cast<std::size_t>(cols), outside);
            whole.range = span::between;
            whole.range_first = 10;  // twice the first column
            whole.range_second = 5 + length;
            same &= same_bits(run(op, whole), slice);
          }
        }
        return same;
      },
      no_range);
}

TEST_CASE("where scores saturate, one that overflows has the bits of the largest finite one",
          "[repeatable]") {
  expect_of_each([](const spec& op) {
    bool same = true;
    for (const format type : {f32, f64}) {
      if (!op.is(saturates)) break;
      scenario scaled = plain(op, {1, 6, 21}, type);
      scaled.scales = {std::ldexp(1.0, type.max_exponent - 1)};  // which overflows from 4 on
      scenario clamped = plain(op, {1, 6, 21}, type);
      clamped.x = each(clamped.x, [&](real x) {
        return std::clamp(x * scaled.scales[0], -type.largest(), type.largest());
      });
      same &= same_bits(run(op, scaled), run(op, clamped));
    }
    return same;
  });
}

TEST_CASE("an output that bypasses the cache has the same bits", "[large]") {
  for (const int64_t cols : {1003, 70001}) {
    const int64_t rows = (5 << 20) / cols;
    const floats x = ramp(static_cast<std::size_t>(rows * cols), 4);
    const floats weight = ramp(static_cast<std::size_t>(cols));
    sn::norm_options o;
    o.weight = o.bias = weight;
    const auto same_as_by_rows = [&](const auto& run) {
      floats whole(x.size() + 1);
      floats by_rows(x.size() + 1);
      run(sn::rows(x.data(), rows, cols), sn::rows(whole.data() + 1, rows, cols));
      for (int64_t row = 0; row < rows; ++row)
        run(sn::row(&x[0] + row * cols, cols), sn::row(&by_rows[1] + row * cols, cols));
      return whole == by_rows;
    };
    CHECK(same_as_by_rows([](auto in, auto out) { sn::softmax(in, out); }));
    CHECK(same_as_by_rows([](auto in, auto out) { sn::softmax_online(in, out); }));
    CHECK(same_as_by_rows([](auto in, auto out) { sn::log_softmax(in, out); }));
    CHECK(same_as_by_rows([&](auto in, auto out) { sn::layer_norm(in, out, 1e-5, o); }));
    CHECK(same_as_by_rows([&](auto in, auto out) { sn::dyt(in, out, 0.5, o); }));
  }
}
