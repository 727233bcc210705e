// The routers. The oracle sorts groups and then experts, as the definition does.
#include "oracles.hpp"

namespace test {
namespace {

// What the choice goes by. Rounding leaves it anywhere from `low` to `high`.
struct merit {
  real low;
  real high;
  reals inputs;  // two merits with the same are the same, however they round
};

// The positions of the `count` best, and whether rounding could change them or their order.
std::vector<std::size_t> best_of(const std::vector<merit>& all, std::size_t count,
                                 bool& too_close) {
  reals highs;
  for (const merit& one : all) highs.push_back(one.high);
  std::vector<std::size_t> order = ranking(highs);
  count = std::min(count, order.size());
  for (std::size_t rank = 0; rank < count; ++rank) {
    const merit& a = all[order[rank]];
    for (std::size_t later = rank + 1; later < order.size() && all[order[later]].high >= a.low;
         ++later) {
      const merit& b = all[order[later]];
      too_close |= a.inputs != b.inputs && (a.low != a.high || b.low != b.high);
    }
  }
  order.resize(count);
  return order;
}

struct router {
  sn::router_score score;
  bool biased;
  bool grouped;
  bool normalize;
  double scale;

  // Many sizes of group, down to one expert.
  int64_t groups(int64_t cols) const {
    if (!grouped || cols == 0) return 1;
    for (const int64_t count : {cols % 13 == 0 ? cols : 8, int64_t{11}, int64_t{3}, int64_t{2}}) {
      if (cols % count == 0) return count;
    }
    return 1;
  }

  int64_t top_groups(int64_t cols) const {
    const int64_t size = std::max<int64_t>(cols / groups(cols), 1);
    return std::max((groups(cols) + 1) / 2, (width_of(width::few, cols) + size - 1) / size);
  }

  void call(const arguments& a) const {
    const sn::operand_view bias = biased ? sn::operand_view(a.other) : sn::operand_view();
    sn::route(
        a.x, a.y, a.indices,
        {score, bias, groups(a.x.cols), top_groups(a.x.cols), normalize, scale, a.scores.executor});
  }

  reals scores(const reals& z) const {
    if (score == sn::router_score::softmax) return softmax_of(z);
    if (score == sn::router_score::sigmoid)
      return each(z, [](real v) { return 1 / (1 + std::exp(-v)); });
    return each(z, [](real v) { return std::exp(log_softplus(v) / 2); });
  }

  static real log_softplus(real v) {
    return v < -100 ? v : std::log(std::max(v, 0.0L) + std::log1p(std::exp(-std::abs(v))));
  }

  // The chosen scores over their sum, by way of logarithms, which do not underflow.
  reals shares(const reals& z) const {
    if (score == sn::router_score::softmax) return softmax_of(z);
    if (score == sn::router_score::sqrt_softplus)
      return softmax_of(each(z, [](real v) { return log_softplus(v) / 2; }));
    const real top = std::min(largest_of(z), 0.0L);
    return softmax_of(each(
        z, [=](real v) { return (std::min(v, 0.0L) - top) - std::log1p(std::exp(-std::abs(v))); }));
  }

  std::vector<merit> merits(const row& r, const reals& s) const {
    std::vector<merit> all;
    for (std::size_t i = 0; i < s.size(); ++i) {
      const real doubt = 8 * r.compute.ulp(s[i]);
      all.push_back(biased ? merit{r.compute.round(s[i] - doubt + r.other[i]),
                                   r.compute.round(s[i] + doubt + r.other[i]),
                                   {r.z[i], r.other[i]}}
                           : merit{r.z[i], r.z[i], {}});
    }
    return all;
  }

  // The positions in the row of the experts whose groups are kept.
  std::vector<std::size_t> allowed(const row& r, const std::vector<merit>& experts,
                                   bool& too_close) const {
    const int64_t size = r.cols / groups(r.cols);
    std::vector<std::vector<merit>> members(static_cast<std::size_t>(groups(r.cols)));
    for (std::size_t i = 0; i < experts.size(); ++i)
      members.begin()[r.columns[i] / size].push_back(experts[i]);
    std::vector<merit> totals;
    for (const std::vector<merit>& group : members) {
      merit total{group.empty() ? -inf : 0, group.empty() ? -inf : 0, {}};
      bool harmless = false;
      for (const std::size_t i : best_of(group, biased ? 2 : 1, harmless)) {
        total.low = r.compute.plus(total.low, group[i].low);
        total.high = r.compute.plus(total.high, group[i].high);
        total.inputs.insert(total.inputs.end(), group[i].inputs.begin(), group[i].inputs.end());
      }
      totals.push_back(total);
    }
    // Only the order across the last place matters.
    bool harmless = false;
    const auto kept = static_cast<std::size_t>(top_groups(r.cols));
    std::vector<std::size_t> order = best_of(totals, kept + 1, harmless);
    if (order.size() > kept) best_of({totals[order[kept - 1]], totals[order[kept]]}, 1, too_close);
    order.resize(kept);
    std::sort(order.begin(), order.end());
    std::vector<std::size_t> positions;
    for (std::size_t i = 0; i < experts.size(); ++i) {
      if (std::binary_search(order.begin(), order.end(), r.columns[i] / size))
        positions.push_back(i);
    }
    return positions;
  }

  expected operator()(const row& r) const {
    const auto k = static_cast<std::size_t>(r.width);
    expected want;
    if (std::isnan(largest_of(r.z))) {
      want.y.assign(std::min(k, r.z.size()), {nan});
    } else if (!r.z.empty()) {
      const reals s = scores(r.z);
      const std::vector<merit> all = merits(r, s);
      const std::vector<std::size_t> positions = allowed(r, all, want.too_close);
      std::vector<merit> candidates;
      candidates.reserve(positions.size());
      for (const std::size_t i : positions) candidates.push_back(all[i]);
      reals logits;
      reals weights;
      for (const std::size_t nth : best_of(candidates, k, want.too_close)) {
        want.indices.push_back(r.columns[positions[nth]]);
        logits.push_back(r.z[positions[nth]]);
        weights.push_back(s[positions[nth]]);
      }
      for (const real weight : normalize ? shares(logits) : weights) {
        const real flushed = weight < r.compute.least_normal() ? weight * scale : 0;
        want.y.push_back({weight * scale, scale == 1 ? 12.0L : 25, flushed});
      }
    }
    want.y.resize(k);
    want.indices.resize(k, -1);
    return want;
  }
};

spec routed(const char* name, router o) {
  return {name,
          family::scores,
          bare_logits | has_indices | reads_more,
          [=](arguments& a) { o.call(a); },
          by_row(o),
          width::few};
}

}  // namespace

std::vector<spec> routing_specs() {
  constexpr auto softmax = sn::router_score::softmax;
  constexpr auto sigmoid = sn::router_score::sigmoid;
  constexpr auto root = sn::router_score::sqrt_softplus;
  return {routed("route", {softmax, false, false, true, 1}),
          routed("route softmax in groups", {softmax, false, true, false, 1}),
          routed("route softmax biased", {softmax, true, false, true, 1.5}),
          routed("route sigmoid", {sigmoid, false, false, false, 1}),
          routed("route sigmoid biased in groups", {sigmoid, true, true, true, 2.5}),
          routed("route sqrt_softplus", {root, false, false, false, 1}),
          routed("route sqrt_softplus biased", {root, true, false, true, 1.5})};
}

}  // namespace test
