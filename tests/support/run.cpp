// Turns a scenario into arrays and a call.
#include <memory>

#include "scenario.hpp"
#include "threads.hpp"

namespace test {
namespace {

using sn::detail::input;
using sn::detail::operand;
using sn::detail::output;
using sn::detail::tensor;

// The arrays of one call, each on pages of its own.
class arrays {
 public:
  explicit arrays(int offset) : offset_(offset) {}

  array& add(format type, shape size, layout order = layout::dense) {
    all_.push_back(std::make_unique<array>(type, size, order, offset_));
    return *all_.back();
  }

  array& add_input(format type, shape size, const reals& values, layout order = layout::dense) {
    array& made = add(type, size, order);
    made.assign(values);
    return made;
  }

  operand optional(format type, shape size, const reals& values) {
    return values.empty() ? operand() : operand(add_input(type, size, values).erased());
  }

  bool gaps_are_intact() const {
    return std::all_of(all_.begin(), all_.end(),
                       [](const auto& each) { return each->gaps_are_intact(); });
  }

 private:
  int offset_;
  std::vector<std::unique_ptr<array>> all_;
};

sn::range range_of(const scenario& s) {
  if (s.range == span::causal) return sn::causal(s.range_second);
  if (s.range == span::window) return sn::window(s.range_first, s.range_second);
  if (s.range == span::lengths) return sn::lengths(s.range_second);
  return s.range == span::between ? sn::between(s.range_first / 2, s.range_second) : sn::range();
}

void set_options(const spec& op, const scenario& s, arrays& memory, arguments& a) {
  const operand bias = memory.optional(s.operand_type, s.operand_size, s.bias);
  if (op.kind == family::scores) {
    a.scores.scale = s.scales.size() == 1 ? sn::row_value(s.scales[0]) : sn::per_group(s.scales);
    a.scores.softcap = s.softcap;
    a.scores.bias = bias;
    a.scores.bias_scale = s.bias_scale;
    a.scores.keep = memory.optional(flag, s.operand_size, s.keep);
    a.scores.range = range_of(s);
    if (!s.sinks.empty()) a.scores.sink = sn::per_row(s.sinks);
  } else {
    a.norm.weight = memory.optional(s.operand_type, s.operand_size, s.weight);
    a.norm.weight_offset = s.weight_offset;
    a.norm.bias = bias;
  }
  if (s.threads > 1) a.scores.executor = a.norm.executor = threads(s.threads);
  a.eps = s.eps;
}

}  // namespace

outcome run(const spec& op, const scenario& s, const watcher& around) {
  const auto [groups, rows, cols] = s.size;
  const auto row_count = static_cast<std::size_t>(groups * rows);
  const int64_t wide = op.output == width::row    ? cols
                       : op.output == width::best ? best_width(cols)
                                                  : 1;
  arrays memory(s.offset);
  const array& x = memory.add_input(s.x_type, s.size, s.x, s.x_layout);
  const array& y = memory.add(s.y_type, {groups, rows, wide}, s.in_place ? s.x_layout : s.y_layout);
  tensor y_tensor = y.erased();
  if (s.in_place) y_tensor.data = x.erased().data;
  reals channel_values;
  for (int64_t channel = 0; channel < rows; ++channel)
    channel_values.push_back(channel_value(channel));

  outcome got;
  got.indices.assign(op.is(has_indices) ? row_count * static_cast<std::size_t>(wide) : 0, -2);
  arguments a{input(x.erased()),
              input(memory.add_input(s.operand_type, s.size, s.other).erased()),
              output(y_tensor),
              output(memory.add(s.y_type, s.size).erased()),
              sn::view(got.indices.data(), {groups, rows, wide}),
              output(memory.add(s.compute(), {1, 1, rows + cols}).erased()),
              input(memory.add_input(s.operand_type, {1, 1, rows}, channel_values).erased())};
  for (int64_t row = 0; row < groups * rows; ++row) {
    a.targets.push_back(target_for(row, std::max<int64_t>(cols, 1)));
    a.codes.push_back(code_for(row));
  }
  a.float_states.resize(row_count);
  a.double_states.resize(row_count);
  set_options(op, s, memory, a);
  const auto statistic = [&](unsigned offered, output& option) {
    const array* made = s.statistics && op.is(offered)
                            ? &memory.add(s.compute(), {s.size.groups, s.size.rows, 1})
                            : nullptr;
    if (made != nullptr) option = output(made->erased());
    return made;
  };
  const array* logsumexp = statistic(takes_logsumexp, a.scores.logsumexp);
  const array* mean = statistic(has_mean, a.norm.mean);
  const array* inv_std = statistic(has_inv_std, a.norm.inv_std);

  const std::function<void()> call = [&] { op.call(a); };
  around ? around(call) : call();

  if (s.in_place && s.size.size() > 0) {
    // y has x's layout, so x's bytes are read as y's type through y's own array.
    const tensor& from = x.erased();
    const auto bytes = sn::detail::footprint_of(from);
    const auto start =
        static_cast<int64_t>(bytes.low - reinterpret_cast<std::uintptr_t>(from.data));
    std::memcpy(y.erased().data + start, from.data + start, bytes.high - bytes.low);
  } else if (!std::equal(s.x.begin(), s.x.end(), x.values().begin(), [](real p, real q) {
               return p == q || (std::isnan(p) && std::isnan(q));
             })) {
    got.fault = "x was changed";
  }
  if (!memory.gaps_are_intact()) got.fault = "a byte outside the views was written";
  if (!op.is(indices_only)) got.y = y.values();
  if (logsumexp != nullptr) got.logsumexp = logsumexp->values();
  if (mean != nullptr) got.mean = mean->values();
  if (inv_std != nullptr) got.inv_std = inv_std->values();
  return got;
}

}  // namespace test
