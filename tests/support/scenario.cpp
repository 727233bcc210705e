// Makes scenarios.
#include "scenario.hpp"

#include <sstream>

namespace test {

const std::vector<spec>& all_specs() {
  static const std::vector<spec> all = [] {
    std::vector<spec> joined;
    for (const auto& part : {softmax_specs(), weight_specs(), sampling_specs(), norm_specs()}) {
      joined.insert(joined.end(), part.begin(), part.end());
    }
    return joined;
  }();
  return all;
}

// SplitMix64, so that a seed means the same with any standard library.
std::uint64_t chooser::next() {
  std::uint64_t z = state_ += 0x9E3779B97F4A7C15U;
  z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
  return z ^ (z >> 31U);
}

int64_t chooser::below(int64_t count) {
  std::uint64_t value = next();
  if (left_ >= 2) {
    value = bytes_[0] + 256U * bytes_[1];
    bytes_ += 2;
    left_ -= 2;
  }
  return static_cast<int64_t>(value % static_cast<std::uint64_t>(count));
}

double chooser::normal() {
  double total = 0;
  for (int term = 0; term < 3; ++term) total += static_cast<double>(next() >> 11U) * 0x1p-52 - 1;
  return total;
}

reals make_values(values kind, int64_t count, format type, chooser& choose) {
  const double centres[] = {-300, 250, 1e4, -8388608, 3e4, 0.75};
  const real centre =
      std::clamp<real>(choose.among(centres), -type.largest() / 2, type.largest() / 2);
  reals all(static_cast<std::size_t>(count));
  const auto draw = [&](real noise, real ramp) -> real {
    // clang-format off
    switch (kind) {
      case values::wide: return (type == f64 ? 300 : 40) * noise;
      case values::offset: return centre + 3 * noise;
      case values::ties: return std::round(noise);
      case values::flat: return noise / 1024;
      case values::rising: return ramp;
      case values::falling: return -ramp;
      case values::huge: return noise / 3.001L * type.largest();
      case values::tiny: return noise * type.least_normal() * 64;
      case values::constant: return centre + 0.7L;
      default: return 3 * noise;
    }
    // clang-format on
  };
  real position = 0;
  for (real& value : all)
    value = type.round(draw(choose.normal(), 40 * position++ / static_cast<real>(count)));
  return all;
}

scenario plain(shape size, format type, values kind, std::uint64_t seed) {
  chooser choose(seed);
  scenario s;
  s.size = size;
  s.x_type = s.y_type = s.operand_type = type;
  s.x = make_values(kind, size.size(), type, choose);
  s.other = make_values(values::normal, size.size(), type, choose);
  return s;
}

namespace {

void sprinkle(reals& into, real special, chooser& choose) {
  if (into.empty()) return;
  const auto size = static_cast<int64_t>(into.size());
  for (int64_t left = choose.one_in(3) ? size : 1 + choose.below(2); left > 0; --left) {
    into[static_cast<std::size_t>(choose.below(size))] = special;
  }
}

void choose_score_options(const spec& op, scenario& s, bool moderate, chooser& choose) {
  const auto operand = [&](values kind) {
    return make_values(kind, s.operand_size.size(), s.operand_type, choose);
  };
  if (choose.one_in(3)) {
    s.bias =
        operand(moderate || op.is(saturates) || !choose.one_in(3) ? values::normal : values::huge);
    if (choose.one_in(3)) sprinkle(s.bias, -inf, choose);
    if (choose.one_in(6) && !op.is(saturates)) sprinkle(s.bias, -s.operand_type.largest(), choose);
  }
  if (choose.one_in(4))
    s.keep = each(operand(values::normal), [](real v) { return v > 0 ? 0 : v > -2 ? 1 : 200; });
  if (moderate && choose.one_in(6)) s.softcap = 30;
  if (op.is(takes_sink) && choose.one_in(4)) {
    const double sinks[] = {0, 2.5, -1, 200, -HUGE_VAL, HUGE_VAL};
    for (int64_t row = 0; row < s.size.groups * s.size.rows; ++row)
      s.sinks.push_back(choose.among(sinks));
  }
  if (!op.is(no_range) && choose.one_in(3)) {
    s.range = static_cast<span>(1 + choose.below(4));
    s.range_first = choose.below(s.size.cols + 2);
    s.range_second = choose.below(s.size.cols + 6) - 3;
  }
  if (op.is(sampler)) return;
  const double scales[] = {0.125, 1 / 0.7, -0.5, 0,
                           op.is(saturates) || s.softcap > 0 ? 0.3 : 0x1p125};
  if (choose.one_in(2))
    s.scales.assign(
        static_cast<std::size_t>(choose.one_in(3) ? std::max<int64_t>(s.size.groups, 1) : 1), 0);
  for (double& scale : s.scales) scale = scale == 0 ? choose.among(scales) : scale;
  if (choose.one_in(3)) s.bias_scale = choose.one_in(2) ? 1.5 : -0.25;
}

void choose_norm_options(const spec& op, scenario& s, chooser& choose) {
  if (op.kind == family::channels) s.operand_size = {1, s.size.rows, 1};
  const auto operand = [&] {
    return make_values(values::normal, s.operand_size.size(), s.operand_type, choose);
  };
  if (!choose.one_in(3)) s.weight = operand();
  if (!s.weight.empty() && choose.one_in(3)) s.weight_offset = 1;
  if (choose.one_in(2)) s.bias = operand();
  const double epsilons[] = {1e-5, 0, 1e-12, 0.5};
  s.eps = choose.among(epsilons);
}

}  // namespace

scenario arbitrary(const spec& op, chooser& choose, int64_t most_cols) {
  scenario s;
  const int64_t limits[] = {9, 20, 70, 300, most_cols};
  s.size.cols = choose.below(choose.among(limits) + 1) + (op.is(needs_column) ? 1 : 0);
  s.size.rows = choose.below(s.size.cols > 300                      ? 4
                             : s.size.cols < 21 && choose.one_in(3) ? 150
                                                                    : 20) +
                (choose.one_in(40) ? 0 : 1);
  s.size.groups = 1 + choose.below(2);
  if (op.kind == family::channels) s.size.rows += s.size.rows % 2;

  const format narrow[] = {f32, f32, f16, bf16};
  if (choose.one_in(4)) {
    s.x_type = s.y_type = s.operand_type = f64;
  } else if (choose.one_in(2)) {
    s.x_type = choose.among(narrow);
    s.y_type = choose.among(narrow);
    s.operand_type = choose.among(narrow);
  }
  const auto any_layout = [&] {
    return choose.one_in(2) ? static_cast<layout>(choose.below(5)) : layout::dense;
  };
  s.x_layout = any_layout();
  s.y_layout = choose.one_in(2) ? any_layout() : s.x_layout;
  s.offset = choose.one_in(2) ? at_end : static_cast<int>(choose.below(64));
  s.in_place = op.output == width::row && s.x_type.bytes == s.y_type.bytes && choose.one_in(4);
  s.statistics = choose.one_in(2);

  auto kind = choose.one_in(2) ? values::normal
                               : static_cast<values>(choose.below(static_cast<int>(values::count)));
  s.x = make_values(kind, s.size.size(), s.x_type, choose);
  s.other = make_values(values::normal, s.size.size(), s.operand_type, choose);
  const bool lowest_as_mask = choose.one_in(12);
  if (lowest_as_mask) sprinkle(s.x, -s.x_type.largest(), choose);
  for (const real special : {-inf, inf, nan}) {
    if (choose.one_in(10)) sprinkle(s.x, special, choose);
  }

  s.operand_size = {choose.one_in(2) ? s.size.groups : 1, choose.one_in(2) ? s.size.rows : 1,
                    choose.one_in(8) ? 1 : s.size.cols};
  if (op.kind != family::scores) {
    choose_norm_options(op, s, choose);
  } else if (!op.is(saturates) || (kind != values::huge && !lowest_as_mask)) {
    choose_score_options(op, s, kind == values::normal && !lowest_as_mask, choose);
  }
  return s;
}

std::string scenario::describe() const {
  std::ostringstream text;
  text << size.groups << " x " << size.rows << " x " << size.cols << ", " << x_type.name << " to "
       << y_type.name << " with " << operand_type.name << ", layouts " << static_cast<int>(x_layout)
       << " and " << static_cast<int>(y_layout) << ", offset " << offset
       << (in_place ? ", in place" : "") << ", scale " << scales[0] << ", softcap " << softcap
       << ", " << weight.size() << " weights, " << bias.size() << " biases times " << bias_scale
       << ", " << keep.size() << " flags, " << sinks.size() << " sinks, range "
       << static_cast<int>(range) << ", eps " << eps;
  return text.str();
}

}  // namespace test
