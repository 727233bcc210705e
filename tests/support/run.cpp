// Turns a scenario into arrays and a call.
#include <memory>

#include "scenario.hpp"

namespace test {
namespace {

using sn::detail::input;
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

  tensor required(const operand& given) {
    return add_input(given.type, given.size, given.values, given.order).erased();
  }

  sn::detail::operand optional(const operand& given) {
    return sn::detail::operand(given.present() ? required(given) : tensor());
  }

  // The bits past each row's end are set, so that reading one shows.
  sn::detail::operand packed(const operand& flags) {
    const auto [groups, rows, cols] = flags.size;
    const int64_t each = (cols + 31) / 32;
    std::vector<std::uint32_t> words(static_cast<std::size_t>(rows * each), ~0U);
    for (int64_t i = 0; i < rows * cols; ++i) {
      if (flags.at(0, i / cols, i % cols) == 0)
        words.begin()[i / cols * each + i % cols / 32] ^= 1U << (i % cols % 32);
    }
    char* stored = add(f32, {1, rows, each}).erased().data;
    std::memcpy(stored, words.data(), 4 * words.size());
    return sn::bits(reinterpret_cast<const std::uint32_t*>(stored), rows, cols);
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
  const auto bias = memory.optional(s.bias);
  if (op.kind == family::scores) {
    a.scores.scale = s.scales.size() == 1 ? sn::row_value(s.scales[0]) : sn::per_group(s.scales);
    a.scores.softcap = s.softcap;
    a.scores.bias = bias;
    a.scores.bias_scale = s.bias_scale;
    a.scores.keep = s.packs_keep ? memory.packed(s.keep) : memory.optional(s.keep);
    a.scores.range = range_of(s);
    if (!s.sinks.empty()) a.scores.sink = sn::per_row(s.sinks);
  } else {
    a.norm.weight = memory.optional(s.weight);
    a.norm.weight_offset = s.weight_offset;
    a.norm.bias = bias;
  }
  a.eps = s.eps;
  a.extreme = s.extreme;
}

void set_inputs(const spec& op, const scenario& s, arrays& memory, arguments& a) {
  if (op.is(reads_more)) {
    a.other = memory.required(s.other);
    a.third = memory.required(s.third);
  }
  for (int bank = 0; bank < 2 && op.is(has_banks); ++bank)
    a.active[bank] = memory.required(s.active[bank]);
  for (int64_t row = s.first_row; row < s.first_row + s.size.groups * s.size.rows; ++row) {
    a.targets.push_back(target_for(row, std::max<int64_t>(s.size.cols, 1)));
    a.codes.push_back(code_for(row));
    for (int64_t position = 0; position < list_length && op.is(edits); ++position)
      a.tokens.push_back(token_for(row, position, s.size.cols));
  }
  a.rng.step += static_cast<std::uint64_t>(s.first_row);
  for (const double top : s.earlier_tops) {
    if (s.x_type == f64) {
      a.double_states.emplace_back(top, earlier_sum(top));
    } else {
      a.float_states.emplace_back(top, earlier_sum(top));
    }
  }
}

template <class States>
void read_states(const States& states, outcome& got) {
  for (const auto& state : states) {
    got.top.push_back(state.max);
    got.carried.push_back(state.sum);
  }
}

}  // namespace

bool same_bits(const reals& a, const reals& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](real p, real q) {
    return (p == q && std::signbit(p) == std::signbit(q)) || (std::isnan(p) && std::isnan(q));
  });
}

bool same_bits(const outcome& a, const outcome& b) {
  return a.indices == b.indices && a.fault == b.fault &&
         std::all_of(std::begin(outputs), std::end(outputs),
                     [&](auto field) { return same_bits(a.*field, b.*field); });
}

outcome run(const spec& op, const scenario& s, const watcher& around, const watcher& around_tasks) {
  const auto [groups, rows, cols] = s.size;
  const auto row_count = static_cast<std::size_t>(groups * rows);
  const int64_t wide = width_of(op.output, cols);
  arrays memory(s.offset);
  const array& x = memory.add_input(s.x_type, s.size, s.x, s.x_layout);
  array& y = memory.add(s.y_type, {groups, rows, wide}, s.in_place ? s.x_layout : s.y_layout);
  if (op.is(edits)) y.assign(s.x);
  tensor y_tensor = y.erased();
  if (s.in_place) y_tensor.data = x.erased().data;

  outcome got;
  got.indices.assign(op.is(has_indices) ? row_count * static_cast<std::size_t>(wide) : 0, -2);
  arguments a{input(x.erased()), output(y_tensor),
              sn::view(got.indices.data(), {groups, rows, wide}),
              output(memory.add(s.compute(), {1, 1, rows + cols}).erased())};
  set_inputs(op, s, memory, a);
  set_options(op, s, memory, a);
  if (s.threads > 1) {
    a.scores.executor = a.norm.executor =
        threads(s.threads, nullptr, around_tasks ? &around_tasks : nullptr);
  }
  const array* sum = op.is(writes_sum) ? &memory.add(s.sum_type, s.size, s.sum_layout) : nullptr;
  if (sum != nullptr) a.sum = output(sum->erased());
  const array* factors = op.is(has_state) ? &memory.add(s.compute(), {groups, rows, 1}) : nullptr;
  if (factors != nullptr) a.factors = output(factors->erased());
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

  const std::function<void()> call = [&] {
    if (s.team == 0) op.call(a);
    for (int member = s.team - 1; member >= 0; --member) {
      a.scores.executor = a.norm.executor = sn::team_member(member, s.team);
      op.call(a);
    }
  };
  around ? around(call) : call();

  if (s.in_place && s.size.size() > 0) {
    // y has x's layout, so x's bytes are read as y's type through y's own array.
    const tensor& from = x.erased();
    const auto bytes = sn::detail::footprint_of(from);
    const auto start =
        static_cast<int64_t>(bytes.low - reinterpret_cast<std::uintptr_t>(from.data));
    std::memcpy(y.erased().data + start, from.data + start, bytes.high - bytes.low);
  } else if (!same_bits(s.x, x.values())) {
    got.fault = "x was changed";
  }
  if (!memory.gaps_are_intact()) got.fault = "a byte outside the views was written";
  if (!op.is(indices_only)) got.y = y.values();
  if (sum != nullptr) got.sum = sum->values();
  if (factors != nullptr) got.factor = factors->values();
  read_states(a.float_states, got);
  read_states(a.double_states, got);
  if (op.is(has_codes)) got.carried.assign(a.codes.begin(), a.codes.end());
  if (logsumexp != nullptr) got.logsumexp = logsumexp->values();
  if (mean != nullptr) got.mean = mean->values();
  if (inv_std != nullptr) got.inv_std = inv_std->values();
  return got;
}

}  // namespace test
