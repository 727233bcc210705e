// Makes steps, and turns them into arrays and calls.
#include "step.hpp"

#include <list>
#include <sstream>

namespace test::training {
namespace {

reals normal_values(int64_t count, format type, real times, real plus, chooser& choose) {
  return each(make_values(values::normal, count, f64, choose),
              [=](real v) { return type.round(v * times + plus); });
}

void choose_scores(const spec& op, step& s, chooser& choose) {
  const double scales[] = {1, 1, 0.125, 0.75, -0.5};
  s.scale = op.is(cosines) ? 1 : choose.among(scales);
  s.softcap = choose.one_in(4) && !op.is(cosines) ? 6 : 0;
  if (choose.one_in(3)) s.keep = make_flags(s.size, choose).values;
  if (op.kind == family::scores && choose.one_in(3)) s.window = 1 + choose.below(s.size.cols);
  for (int64_t row = 0; row < s.row_count() && op.kind == family::loss && !op.is(no_targets);
       ++row) {
    const int64_t target = choose.below(s.size.cols);
    if (!s.keep.empty()) s.keep.begin()[row * s.size.cols + target] = 1;
    s.targets.push_back(choose.one_in(5) ? ignored : target);
  }
  for (int64_t row = 0; row < s.row_count() && op.kind == family::loss && !s.keep.empty(); ++row) {
    if (choose.one_in(6)) std::fill_n(s.keep.begin() + row * s.size.cols, s.size.cols, 0);
  }
  if (op.kind == family::loss && choose.one_in(2)) {
    for (int64_t row = 0; row < s.row_count(); ++row)
      s.row_weight.push_back(choose.among<real>({1, 0, -0.75, 0.3125, 100}));
  }
  // What an excluded position or an ignored row holds has no effect.
  for (int64_t i = 0; i < s.size.size(); ++i) {
    if (s.is_live(i)) continue;
    s.x.begin()[i] = s.dy.begin()[i] = choose.among<real>({inf, nan});
    if (op.is(soft_targets)) s.other.begin()[i] = 0;
  }
}

class arrays {
 public:
  array& add(format type, shape size, const reals& values, layout order = layout::dense) {
    array& made = all_.emplace_back(type, size, order);
    made.assign(values.size() == 1 ? reals(static_cast<std::size_t>(size.size()), values[0])
                                   : values);
    return made;
  }

  bool gaps_are_intact() const {
    return std::all_of(all_.begin(), all_.end(),
                       [](const array& each) { return each.gaps_are_intact(); });
  }

 private:
  std::list<array> all_;
};

void set_options(const spec& op, const step& s, arrays& memory, arguments& a) {
  a.scores.scale = a.of_scores.scale = a.loss.scale = s.scale;
  a.scores.softcap = a.of_scores.softcap = a.loss.softcap = s.softcap;
  if (s.window != 0) a.scores.range = a.of_scores.range = sn::window(s.window);
  if (!s.keep.empty())
    a.scores.keep = a.loss.keep = sn::operand_view(memory.add(flag, s.size, s.keep).erased());
  if (op.is(takes_x)) a.of_scores.keep = a.scores.keep;
  if (!op.is(takes_x) && s.softcap != 0) a.of_scores.x = sn::operand_view(a.x);
  a.of_scores.accumulate = a.of_norm.accumulate = s.accumulate;
  a.loss.reduction = s.totals ? sn::reduction::sum : sn::reduction::mean;
  if (!s.row_weight.empty()) {
    a.loss.row_weight = sn::per_row(
        sn::operand_view(memory.add(s.type, {1, 1, s.row_count()}, s.row_weight).erased()));
  }
  a.flags = sn::operand_view(
      memory.add(flag, s.size, each(s.other, [](real v) { return v > 0; })).erased());
  const auto like_weight = [&](const reals& values) {
    const sn::operand_view made(memory.add(s.compute(), s.weights, values).erased());
    const bool repeats = s.weights.groups != 1 && s.weights.groups != s.size.groups;
    return repeats ? sn::operand_view(sn::repeating(made)) : made;
  };
  if (!s.extra.empty()) a.extra = like_weight(s.extra);
  if (op.is(with_bias)) a.norm.bias = a.of_norm.bias = a.extra;
  if (s.weight.empty()) return;
  a.weight = a.loss.class_weight = like_weight(s.weight);
  if (op.is(own_weight)) return;
  a.norm.weight = a.of_norm.weight = a.weight;
  a.norm.weight_offset = a.of_norm.weight_offset = s.weight_offset;
}

}  // namespace

const std::vector<spec>& all_specs() {
  static const std::vector<spec> all = [] {
    std::vector<spec> joined;
    for (const auto& part :
         {backward_specs(), norm_specs(), variant_specs(), linear_gradient_specs(), loss_specs()}) {
      std::copy_if(part.begin(), part.end(), std::back_inserter(joined),
                   [](const spec& op) { return is_wanted(op.name); });
    }
    if (joined.empty()) throw std::runtime_error("SOFTNORM_TEST_OPERATORS names no operator");
    return joined;
  }();
  return all;
}

bool step::is_live(int64_t element) const {
  const int64_t number = element / size.cols;
  const int64_t behind = number % size.rows + size.cols - size.rows - element % size.cols;
  return (keep.empty() || keep.begin()[element] != 0) &&
         (window == 0 || (behind >= 0 && behind < window)) &&
         (targets.empty() || targets.begin()[number] != ignored);
}

std::string step::describe() const {
  std::ostringstream text;
  text << size.groups << " x " << size.rows << " x " << size.cols << " of " << type.name
       << ", layouts " << static_cast<int>(order) << " and " << static_cast<int>(dx_order)
       << ", in place " << in_place << ", accumulate " << accumulate << ", totals " << totals
       << ", scale " << scale << ", softcap " << softcap << ", window " << window << ", keep "
       << !keep.empty() << ", weight " << !weight.empty() << " of " << weights.groups << " x "
       << weights.rows << " x " << weights.cols << ", row_weight " << !row_weight.empty();
  return text.str();
}

void choose_weight(const spec& op, shape weights, step& s, chooser& choose) {
  const bool is_signed = op.is(signed_weight);
  s.weights = weights;
  s.weight =
      normal_values(weights.size(), s.type, is_signed ? 0.3 : 0.1, is_signed ? 0 : 1, choose);
  if (!s.extra.empty()) s.extra = normal_values(weights.size(), s.type, 1, 0, choose);
}

step any_step(const spec& op, shape size, format type, chooser& choose) {
  const auto any_layout = [&] {
    return choose.one_in(2) ? static_cast<layout>(choose.below(5)) : layout::dense;
  };
  const auto normal = [&](int64_t count, real times, real plus = 0) {
    return normal_values(count, type, times, plus, choose);
  };
  step s;
  if (op.kind == family::channels)
    size = {size.groups + (size.cols == 1), size.rows + size.rows % 2, size.cols};
  s.size = size;
  s.type = type;
  s.order = any_layout();
  s.in_place = choose.one_in(3);
  s.dx_order = s.in_place ? s.order : any_layout();
  s.accumulate = !s.in_place && op.kind != family::loss && choose.one_in(3);
  s.totals = choose.one_in(2);
  s.has_sums = !choose.one_in(4);
  std::copy(op.p.begin(), op.p.end(), s.p);
  const bool is_norm = op.kind == family::norm || op.kind == family::channels;
  s.x = op.is(cosines) ? normal(size.size(), 0.11)
                       : normal(size.size(), 1, is_norm && choose.one_in(4) ? 100 : 0);
  s.dy = normal(size.size(), 0.3);
  s.other = normal(size.size(), op.is(soft_targets) ? 0.01 : 1, op.is(soft_targets) ? 0.1 : 0);
  s.earlier = normal(size.size(), 0.3);
  s.weights = {1, 1, op.kind == family::channels ? size.rows : size.cols};
  if (op.is(own_weight) || ((is_norm || op.is(class_weights)) && !choose.one_in(4)))
    choose_weight(op, s.weights, s, choose);
  if (op.is(with_v) || (op.is(with_bias) && !choose.one_in(4)))
    s.extra = normal(s.weights.size(), 1);
  if (is_norm && !s.weight.empty() && choose.one_in(4)) s.weight_offset = 1;
  if (!is_norm) choose_scores(op, s, choose);
  return s;
}

bool same_bits(const results& a, const results& b) {
  using test::same_bits;
  return same_bits(a.dx, b.dx) && same_bits(a.dweight, b.dweight) && same_bits(a.dbias, b.dbias) &&
         same_bits(a.dp[0], b.dp[0]) && same_bits(a.dp[1], b.dp[1]) &&
         same_bits(a.losses, b.losses) && same_bits({a.loss}, {b.loss}) &&
         same_bits(a.dother, b.dother) && same_bits(a.dv, b.dv);
}

results run(const spec& op, const step& s, const watcher& watch) {
  const bool is_loss = op.kind == family::loss;
  arrays memory;
  const array& x = memory.add(s.type, s.size, s.x, s.order);
  const array& dy = memory.add(s.type, s.size, s.dy, s.order);
  const array& y = memory.add(s.type, s.size, {0}, s.dx_order);
  const array& dx = !s.in_place ? memory.add(s.type, s.size, s.earlier, s.dx_order)
                    : is_loss   ? x
                                : dy;
  const auto sums = [&](int64_t count) -> array& {
    return memory.add(s.compute(), {1, 1, count}, {earlier_sum});
  };
  const array& logsumexp = sums(s.row_count());
  const array* dp[] = {&sums(s.totals ? 1 : s.row_count()), &sums(s.totals ? 1 : s.row_count())};
  const array& dweight = memory.add(s.compute(), s.weights, {earlier_sum});
  const array& dbias = memory.add(s.compute(), s.weights, {earlier_sum});
  const array& other = memory.add(s.type, s.size, s.other, s.dx_order);
  const array* dother = !op.is(two_inputs) ? nullptr
                        : s.in_place       ? &other
                                           : &memory.add(s.type, s.size, s.earlier, s.order);
  const array* dv = op.is(with_v) ? &sums(s.weights.size()) : nullptr;
  const array& losses = sums(s.row_count());
  const auto out = [](const array& each) { return sn::output_view(each.erased()); };
  const auto wanted = [&](const array& each) { return s.has_sums ? out(each) : sn::output_view(); };

  arguments a{x.erased(),      dy.erased(), other.erased(), s.targets,
              out(y),          out(dx),     out(logsumexp), {wanted(*dp[0]), wanted(*dp[1])},
              {s.p[0], s.p[1]}};
  set_options(op, s, memory, a);
  if (dother != nullptr) a.dother = out(*dother);
  if (dv != nullptr) a.of_norm.dv = wanted(*dv);
  a.of_norm.dweight = wanted(dweight);
  if (!op.is(own_weight)) a.of_norm.dbias = wanted(dbias);
  if (s.has_sums)
    a.of_norm.work = out(memory.add(f64, {1, 1, static_cast<int64_t>(sn::work_size(a.x))}, {nan}));
  a.loss.losses = wanted(losses);
  a.loss.dx = a.dx;
  if (op.forward) op.forward(a);

  const auto call_on = [&](const sn::executor& executor) {
    a.of_scores.executor = a.of_norm.executor = a.loss.executor = executor;
    op.call(a);
  };
  const std::function<void()> call = [&] {
    if (s.team == 0) call_on(s.threads > 1 ? threads(s.threads) : sn::executor());
    for (int member = 0; member < s.team; ++member) call_on(sn::team_member(member, s.team));
  };
  watch ? watch(call) : call();
  const bool inputs_stand = (&dx == &x || test::same_bits(x.values(), s.x)) &&
                            (&dx == &dy || test::same_bits(dy.values(), s.dy));
  return {y.values(),
          logsumexp.values(),
          dx.values(),
          dweight.values(),
          dbias.values(),
          {dp[0]->values(), dp[1]->values()},
          losses.values(),
          a.result,
          inputs_stand && memory.gaps_are_intact(),
          dother != nullptr ? dother->values() : reals{},
          dv != nullptr ? dv->values() : reals{}};
}

}  // namespace test::training
