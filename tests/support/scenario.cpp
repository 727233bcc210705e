// Makes scenarios.
#include "scenario.hpp"

#include <sstream>

namespace test {

bool is_wanted(const std::string& spec_name) {
  const char* names = std::getenv("SOFTNORM_TEST_OPERATORS");
  if (names == nullptr || *names == 0) return true;
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, ',');) {
    if ((spec_name + ' ').rfind(name + ' ', 0) == 0) return true;
  }
  return false;
}

const std::vector<spec>& all_specs() {
  static const std::vector<spec> all = [] {
    std::vector<spec> joined;
    for (const auto& part : {softmax_specs(), weight_specs(), sampling_specs(), norm_specs(),
                             routing_specs(), linear_specs()}) {
      std::copy_if(part.begin(), part.end(), std::back_inserter(joined),
                   [](const spec& op) { return is_wanted(op.name); });
    }
    if (joined.empty()) throw std::runtime_error("SOFTNORM_TEST_OPERATORS names no operator");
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
  const auto scattered = [&](real noise) {
    const int lowest = 2 - type.max_exponent - type.digits;
    const auto above = static_cast<int>(choose.below(type.max_exponent + 1 - lowest));
    return (1 + noise / 4) * two_to(lowest + above);
  };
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
      case values::subnormal: return noise * type.least_normal() / 300;
      case values::scattered: return std::copysign(scattered(std::abs(noise)), noise);
      default: return 3 * noise;
    }
    // clang-format on
  };
  real position = 0;
  for (real& value : all)
    value = type.round(draw(choose.normal(), 40 * position++ / static_cast<real>(count)));
  return all;
}

operand make_operand(values kind, shape size, format type, chooser& choose) {
  return {make_values(kind, size.size(), type, choose), size, type};
}

operand make_flags(shape size, chooser& choose) {
  operand flags = make_operand(values::normal, size, f32, choose);
  return {each(flags.values, [](real v) { return v > 0 ? 0 : v > -2 ? 1 : 200; }), size, flag};
}

namespace {

template <class Function>
operand changed(operand values, const Function& f) {
  for (real& value : values.values) value = values.type.round(f(value));
  return values;
}

operand make_variances(values kind, shape size, format type, chooser& choose) {
  return changed(make_operand(kind, size, type, choose),
                 [](real v) { return v == 0 ? 1 : std::abs(v); });
}

// The inputs that an operator needs beside x. next_shape() gives that of each one that broadcasts.
void add_inputs(const spec& op, scenario& s, const std::function<format()>& next_type,
                const std::function<shape()>& next_shape, chooser& choose) {
  if (op.is(has_state)) {
    const double tops[] = {-HUGE_VAL, -7.5, 0.25, 3, 6.125, 11, 90};
    for (int64_t row = 0; row < s.size.groups * s.size.rows; ++row)
      s.earlier_tops.push_back(choose.among(tops));
  }
  if (!op.is(reads_more)) return;
  if (op.kind == family::channels) {
    s.other = make_operand(values::normal, {1, s.size.rows, 1}, next_type(), choose);
    s.third = make_variances(values::normal, {1, s.size.rows, 1}, next_type(), choose);
    return;
  }
  const shape other_size = op.is(has_banks) ? next_shape() : s.size;
  s.other = make_operand(values::normal, other_size, next_type(), choose);
  const shape third_size = next_shape();
  s.third = changed(make_operand(values::normal, third_size, next_type(), choose),
                    [](real v) { return v / 8; });
  if (!op.is(has_banks)) return;
  for (operand& active : s.active) active = make_flags(next_shape(), choose);
}

void sprinkle(reals& into, real special, chooser& choose) {
  if (into.empty()) return;
  const auto size = static_cast<int64_t>(into.size());
  for (int64_t left = choose.one_in(3) ? size : 1 + choose.below(2); left > 0; --left) {
    into[static_cast<std::size_t>(choose.below(size))] = special;
  }
}

format any_type(const scenario& s, chooser& choose) {
  const format narrow[] = {f32, f32, f32, f16, bf16};
  return s.x_type == f64 ? f64 : choose.among(narrow);
}

layout any_layout(chooser& choose) {
  return choose.one_in(2) ? static_cast<layout>(choose.below(5)) : layout::dense;
}

shape any_broadcast(const scenario& s, chooser& choose) {
  return {choose.one_in(2) ? s.size.groups : 1, choose.one_in(2) ? s.size.rows : 1,
          choose.one_in(8) ? 1 : s.size.cols};
}

void choose_score_options(const spec& op, scenario& s, chooser& choose) {
  if (op.is(bare_logits)) return;
  const auto largest = static_cast<double>(s.compute().largest());
  if (choose.one_in(3)) {
    const values kind = choose.one_in(3) ? values::huge : values::normal;
    const shape size = any_broadcast(s, choose);
    s.bias = make_operand(kind, size, any_type(s, choose), choose);
    if (choose.one_in(3)) sprinkle(s.bias.values, -inf, choose);
    if (choose.one_in(6)) sprinkle(s.bias.values, -s.bias.type.largest(), choose);
  }
  if (choose.one_in(4)) s.keep = make_flags(any_broadcast(s, choose), choose);
  // Normal scores reach 9: the first caps leave them nearly alone, and the last saturates.
  const double caps[] = {largest / 2, 30, 30, 3.3, 0.4};
  if (choose.one_in(6)) s.softcap = choose.among(caps);
  if (op.is(takes_sink) && choose.one_in(4)) {
    const double sinks[] = {0, 2.5, -1, 200, -HUGE_VAL, HUGE_VAL};
    for (int64_t row = 0; row < s.size.groups * s.size.rows; ++row)
      s.sinks.push_back(choose.among(sinks));
  }
  const double tops[] = {HUGE_VAL, std::nan(""), largest, -largest};
  for (double& top : s.earlier_tops) top = choose.one_in(8) ? choose.among(tops) : top;
  if (!op.is(no_range) && choose.one_in(3)) {
    s.range = static_cast<span>(1 + choose.below(4));
    s.range_first = choose.below(s.size.cols + 2);
    s.range_second = choose.below(s.size.cols + 6) - 3;
  }
  if (op.is(sampler)) return;
  const double scales[] = {0.125, 1 / 0.7, -0.5, 0, std::ldexp(1.0, s.compute().max_exponent - 2)};
  if (choose.one_in(2))
    s.scales.assign(
        static_cast<std::size_t>(choose.one_in(3) ? std::max<int64_t>(s.size.groups, 1) : 1), 0);
  for (double& scale : s.scales) scale = scale == 0 ? choose.among(scales) : scale;
  if (choose.one_in(3)) s.bias_scale = choose.one_in(2) ? 1.5 : -0.25;
}

void choose_norm_options(const spec& op, scenario& s, chooser& choose) {
  const auto any_operand = [&] {
    const shape size = op.kind == family::channels ? shape{1, choose.one_in(8) ? 1 : s.size.rows, 1}
                                                   : any_broadcast(s, choose);
    return make_operand(values::normal, size, any_type(s, choose), choose);
  };
  if (!choose.one_in(3)) s.weight = any_operand();
  if (s.weight.present() && choose.one_in(3)) s.weight_offset = 1;
  if (choose.one_in(2)) s.bias = any_operand();
  const double epsilons[] = {1e-5, 0, 1e-12, 0.5};
  s.eps = choose.among(epsilons);
}

}  // namespace

scenario plain(const spec& op, shape size, format type, values kind, std::uint64_t seed) {
  chooser choose(seed);
  scenario s;
  s.size = size;
  s.x_type = s.y_type = s.sum_type = type;
  s.x = make_values(kind, size.size(), type, choose);
  add_inputs(
      op, s, [=] { return type; }, [=] { return size; }, choose);
  return s;
}

void make_extreme(const spec& op, scenario& s, chooser& choose) {
  const auto largest = static_cast<double>(s.compute().largest());
  const auto least = static_cast<double>(s.compute().least_normal());
  // A double's positive parameters may not be subnormal.
  const double parameters[] = {largest * 0.9, largest / 700, 3e20,
                               3e-20,         least * 3.3,   std::max(least / 700, DBL_MIN)};
  s.extreme = choose.among(parameters);
  const auto again = [&](operand& input, values kind) {
    input.values = make_values(kind, input.size.size(), input.type, choose);
  };
  if (op.is(has_banks)) again(s.other, values::wide);
  if (op.kind == family::scores) return;

  const double epsilons[] = {0, 0, 1e-5, least / 300, s.x_type == f64 ? 0x1p-1070 : 1e-70, largest};
  s.eps = choose.among(epsilons);
  const values kinds[] = {values::scattered, values::huge, values::normal};
  if (op.is(reads_more)) {
    again(s.other, choose.among(kinds));
    s.third = op.kind == family::channels
                  ? make_variances(choose.among(kinds), s.third.size, s.third.type, choose)
                  : make_operand(choose.among(kinds), s.third.size, s.third.type, choose);
  }
  if (choose.one_in(2)) {
    const shape size = op.kind == family::channels ? shape{1, s.size.rows, 1} : s.size;
    s.weight = make_operand(values::scattered, size, s.x_type, choose);
    s.weight_offset = 0;
  }
}

scenario arbitrary(const spec& op, chooser& choose, int64_t most_cols) {
  scenario s;
  s.x_layout = any_layout(choose);
  s.y_layout = choose.one_in(2) ? any_layout(choose) : s.x_layout;
  s.sum_layout = any_layout(choose);
  const int64_t limits[] = {9, 20, 70, 300, most_cols};
  s.size.cols = choose.below(choose.among(limits) + 1) + (op.is(needs_column) ? 1 : 0);
  // On another axis, 128 rows of floats fill a stripe.
  const bool across = s.x_layout == layout::across;
  s.size.rows = choose.below(s.size.cols > 300                      ? (across ? 12 : 4)
                             : s.size.cols < 71 && across           ? 200
                             : s.size.cols < 21 && choose.one_in(3) ? 150
                                                                    : 20) +
                (choose.one_in(40) ? 0 : 1);
  s.size.groups = 1 + choose.below(2);
  // Many groups of a few rows are tiled through the groups.
  if (s.size.cols < 71 && s.size.rows < 9 && choose.one_in(6)) {
    s.size.groups += choose.below(40);
    for (layout* order : {&s.x_layout, &s.y_layout}) {
      if (choose.one_in(3)) continue;
      *order = choose.one_in(2) ? layout::column_major : layout::groups_last;
    }
  }
  if (op.kind == family::channels) s.size.rows += s.size.rows % 2;

  const bool mixed = choose.one_in(2);
  if (choose.one_in(4)) s.x_type = f64;
  for (format* type : {&s.x_type, &s.y_type, &s.sum_type})
    *type = mixed ? any_type(s, choose) : s.x_type;
  if (op.is(edits)) s.y_type = s.x_type;
  s.offset = choose.one_in(2) ? at_end : static_cast<int>(choose.below(64));
  s.in_place = op.output == width::row && s.x_type.bytes == s.y_type.bytes && choose.one_in(4);
  s.statistics = choose.one_in(2);

  auto kind = choose.one_in(2) ? values::normal
                               : static_cast<values>(choose.below(static_cast<int>(values::count)));
  s.x = make_values(kind, s.size.size(), s.x_type, choose);
  if (choose.one_in(12)) sprinkle(s.x, -s.x_type.largest(), choose);
  for (const real special : {-inf, inf, nan}) {
    if (choose.one_in(10)) sprinkle(s.x, special, choose);
  }
  add_inputs(
      op, s, [&] { return any_type(s, choose); }, [&] { return any_broadcast(s, choose); }, choose);

  op.kind == family::scores ? choose_score_options(op, s, choose)
                            : choose_norm_options(op, s, choose);
  // An extreme parameter would tell apart the scores that overflow, which the docs do not promise.
  if (!s.bias.present() && s.scales == std::vector<double>{1} && choose.one_in(6))
    make_extreme(op, s, choose);
  for (operand* input : {&s.other, &s.third, s.active, s.active + 1, &s.weight, &s.bias, &s.keep})
    input->order = any_layout(choose);
  s.packs_keep = s.keep.present() && s.keep.size.groups == 1 && choose.one_in(2);
  return s;
}

std::string scenario::describe() const {
  std::ostringstream text;
  text << size.groups << " x " << size.rows << " x " << size.cols << ", " << x_type.name << " to "
       << y_type.name << ", layouts " << static_cast<int>(x_layout) << " and "
       << static_cast<int>(y_layout) << ", offset " << offset << (in_place ? ", in place" : "")
       << ", scale " << scales[0] << ", softcap " << softcap << ", bias scale " << bias_scale
       << ", " << sinks.size() << " sinks, range " << static_cast<int>(range) << ", eps " << eps;
  if (extreme > 0) text << ", parameter " << extreme;
  const auto add = [&](const char* name, const operand& input) {
    if (!input.present()) return;
    text << ", " << name << ' ' << input.size.groups << " x " << input.size.rows << " x "
         << input.size.cols << " of " << input.type.name << " in layout "
         << static_cast<int>(input.order);
  };
  add("other", other);
  add("third", third);
  add("weight", weight);
  add("bias", bias);
  add(packs_keep ? "packed keep" : "keep", keep);
  return text.str();
}

}  // namespace test
