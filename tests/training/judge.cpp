// Holds a step's results against the oracle. The options are applied here, as the docs define them.
#include <map>
#include <sstream>

#include "bounds.hpp"
#include "step.hpp"

namespace test::training {
namespace {

class comparison {
 public:
  std::string fault;

  comparison(const spec& op, const step& s, const results& got)
      : op_(op), s_(s), got_(got), dx_(s.x.size()), dother_(got.dother.size()) {
    real divisor = 0;
    real kept = 0;
    const auto counted = sets();
    for (int64_t row = 0; row < s.row_count() && is_loss(); ++row) {
      if (counted.count(row) == 0) continue;
      kept += 1;
      divisor +=
          s.targets.empty() || s.weight.empty() ? 1 : s.weight.begin()[s.targets.begin()[row]];
    }
    if (is_loss() && !s.totals) share_ = kept == 0 ? 0 : 1 / tracked(divisor);
    if (is_loss() && !s.totals) penalty_share_ = kept == 0 ? 0 : 1 / tracked(kept);
    for (const auto& [number, elements] : counted) add(number, elements);
    compare_all();
  }

 private:
  bool is_loss() const { return op_.kind == family::loss; }
  bool is_norm() const { return op_.kind == family::norm || op_.kind == family::channels; }

  int64_t weight_at(int64_t element) const {
    const int64_t row = element / s_.size.cols;
    if (op_.kind == family::channels) return row % s_.size.rows;
    const shape own = s_.weights;
    return (row / s_.size.rows % own.groups * own.rows + row % own.rows) * own.cols +
           element % own.cols;
  }

  bool is_padding(const std::vector<int64_t>& live) const {
    const auto is_positive = [&](int64_t i) { return s_.other.begin()[i] > 0; };
    return (op_.is(needs_positive) && std::none_of(live.begin(), live.end(), is_positive)) ||
           (op_.is(needs_negative) && live.size() == 1);
  }

  // The live elements that share statistics, without a loss's padding.
  std::map<int64_t, std::vector<int64_t>> sets() const {
    std::map<int64_t, std::vector<int64_t>> all;
    for (int64_t i = 0; i < s_.size.size(); ++i) {
      const int64_t row = i / s_.size.cols;
      const int64_t set = op_.is(by_group)                                      ? row / s_.size.rows
                          : op_.kind != family::channels || op_.is(by_instance) ? row
                          : op_.is(by_channel)                                  ? row % s_.size.rows
                                               : row / (s_.size.rows / 2);
      if (op_.is(reduces)) all.try_emplace(set);  // a sink has a gradient in an empty row too
      if (s_.is_live(i)) all[set].push_back(i);
    }
    for (auto set = all.begin(); set != all.end();)
      set = is_padding(set->second) ? all.erase(set) : std::next(set);
    return all;
  }

  void add(int64_t number, const std::vector<int64_t>& elements) {
    row r;
    r.scale = s_.scale;
    r.eps = 1e-5;
    r.penalty_share = penalty_share_ / share_;
    std::copy_n(s_.p, 2, r.p);
    if (op_.kind == family::scores) r.logsumexp = got_.logsumexp.begin()[number];
    const auto weighted = [&](tracked value) {
      return s_.row_weight.empty() ? value : value * s_.row_weight.begin()[number];
    };
    if (op_.is(reduces)) r.upstream = s_.other.begin()[number * s_.size.cols];
    r.size = s_.size;
    r.elements = elements;
    trackeds slopes;
    for (const int64_t i : elements) {
      const tracked scaled = s_.scale == 1 ? s_.x.begin()[i] : tracked(s_.x.begin()[i]) * s_.scale;
      const tracked bent = s_.softcap == 0 ? 0 : tanh(scaled / s_.softcap);
      const tracked weight = s_.weight.empty() ? 1 : s_.weight.begin()[weight_at(i)];
      if (!s_.targets.empty() && s_.targets.begin()[number] == i % s_.size.cols)
        r.target = r.count();
      r.z.push_back(s_.softcap == 0 ? scaled : bent * s_.softcap);
      r.y.emplace_back(got_.y.begin()[i]);
      r.dy.push_back(is_norm() && !op_.is(own_weight)
                         ? s_.dy.begin()[i] * (weight + s_.weight_offset)
                         : s_.dy.begin()[i]);
      r.other.emplace_back(s_.other.begin()[i]);
      r.weight.push_back(s_.weight_offset == 0 || op_.is(own_weight) ? weight
                                                                     : weight + s_.weight_offset);
      r.bare_dy.emplace_back(s_.dy.begin()[i]);
      r.extra.emplace_back(s_.extra.empty() ? 0 : s_.extra.begin()[weight_at(i)]);
      slopes.push_back(s_.scale * weighted(share_) * (1 - bent * bent));
    }
    const expected want = op_.oracle(r);
    for (std::size_t nth = 0; nth < elements.size(); ++nth) {
      const int64_t i = elements[nth];
      dx_.begin()[i] = want.dz[nth] * slopes[nth] + (op_.is(adds_other) ? r.other[nth] : 0);
      if (!is_norm()) continue;
      const tracked passed = want.passed.empty() ? r.bare_dy[nth] : want.passed[nth];
      dweight_[weight_at(i)].push_back(passed * want.h[nth]);
      dbias_[weight_at(i)].push_back(passed);
      if (op_.is(two_inputs)) dother_.begin()[i] = want.dother[nth];
      if (op_.is(with_v)) dv_[weight_at(i)].push_back(want.dv[nth]);
    }
    for (int which = 0; which < 2; ++which)
      dp_[which][s_.totals ? 0 : number].push_back(want.dp[static_cast<std::size_t>(which)]);
    losses_[number].push_back(weighted(want.loss + want.penalty));
    loss_.push_back(weighted(want.loss * share_ + want.penalty * penalty_share_));
  }

  using terms = std::map<int64_t, trackeds>;

  void compare_sums(const char* name, const reals& got, terms& wanted) {
    for (std::size_t i = 0; i < got.size() && s_.has_sums; ++i)
      compare(name, i, got[i],
              total(wanted[static_cast<int64_t>(i)]) + (s_.accumulate ? earlier_sum : 0),
              s_.compute());
  }

  void compare_all() {
    for (std::size_t i = 0; i < dx_.size(); ++i)
      compare("dx", i, got_.dx[i], s_.accumulate ? dx_[i] + s_.earlier[i] : dx_[i], s_.type);
    for (std::size_t i = 0; i < dother_.size(); ++i)
      compare("dother", i, got_.dother[i], s_.accumulate ? dother_[i] + s_.earlier[i] : dother_[i],
              s_.type);
    compare_sums("dv", got_.dv, dv_);
    for (std::size_t which = 0; which < op_.p.size(); ++which)
      compare_sums("the gradient of a number", got_.dp[which], dp_[which]);
    if (is_norm()) compare_sums("dweight", got_.dweight, dweight_);
    if (is_norm() && !op_.is(own_weight)) compare_sums("dbias", got_.dbias, dbias_);
    if (is_loss()) compare_sums("a row's loss", got_.losses, losses_);
    if (is_loss()) compare("the loss", 0, got_.loss, total(loss_), f64);
  }

  void compare(const char* name, std::size_t position, real got, tracked want, format stored) {
    const real allowed = allowed_error(want, s_.compute(), stored);
    if (got == want.value || std::abs(got - want.value) <= allowed || !fault.empty()) return;
    std::ostringstream text;
    text.precision(12);
    text << op_.name << ": " << name << " at " << position << " is " << got << ", not "
         << want.value << " +- " << allowed;
    fault = text.str();
  }

  const spec& op_;
  const step& s_;
  const results& got_;
  tracked share_ = 1;
  tracked penalty_share_ = 1;
  trackeds dx_, dother_;
  trackeds loss_;
  terms dweight_, dbias_, dv_, dp_[2], losses_;
};

}  // namespace

std::string fault_of(const spec& op, const step& s, const results& got) {
  if (!got.is_intact) return op.name + ": an input or a gap was written";
  return s.type == f64 && !judges_double ? "" : comparison(op, s, got).fault;
}

}  // namespace test::training
