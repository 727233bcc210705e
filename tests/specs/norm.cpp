// The norms of rows and of channels, before weight and bias.
#include "oracles.hpp"

namespace test {
namespace {

void add_statistics(expected& want, const spread& all, real divisor, format type, real ulps = 8) {
  want.mean = {all.mean, 1, 4 * type.epsilon() * std::sqrt(all.variance)};
  if (std::isnan(all.variance)) want.mean = {nan};
  want.inv_std = {1 / divisor, ulps};
}

expected centred(const row& r, const spread& all, real divisor, real epsilons = 4, real least = 1) {
  expected want = within_epsilons(all.divided_by(divisor), epsilons, r.compute, least);
  if (all.variance == 0) want = within(all.centred, 0);  // a constant row is exactly the bias
  add_statistics(want, all, divisor, r.compute, 2 * epsilons);
  return want;
}

expected scaled(const row& r, const reals& x, real divisor, real ulps = 8) {
  const spread all(x, false);
  expected want = within(all.divided_by(divisor), ulps);
  add_statistics(want, all, divisor, r.compute, ulps);
  return want;
}

expected layer_norm_of(const row& r, const reals& x) {
  const spread all(x);
  return centred(r, all, std::sqrt(all.variance + r.eps));
}

expected rms_norm_of(const row& r, const reals& x) {
  return scaled(r, x, std::sqrt(spread(x, false).variance + r.eps));
}

real norm_of(const reals& x) {
  return std::sqrt(spread(x, false).variance * static_cast<real>(x.size()));
}
real at_least(real value, real least) { return value < least ? least : value; }

reals added(const row& r, real alpha) {
  reals all;
  for (std::size_t i = 0; i < r.z.size(); ++i) {
    all.push_back(r.compute.plus(r.z[i], r.compute.times(r.other[i], alpha)));
  }
  return all;
}

group_oracle after_adding(expected (*norm)(const row&, const reals&)) {
  return by_row([=](const row& r) {
    const reals sum =
        each(added(r, 1), [&](real s) { return r.sum_type.round(r.compute.round(s)); });
    expected want = norm(r, sum);
    want.sum = sum;
    return want;
  });
}

int64_t measured_part(int64_t cols) { return std::max<int64_t>(cols / 4, 1); }

expected partial_rms_norm(const row& r) {
  const reals start(r.z.begin(), r.z.begin() + std::min(measured_part(r.cols), r.cols));
  const real root = std::sqrt(spread(start, false).variance + r.eps);
  expected want = scaled(r, r.z, root);
  for (std::size_t i = 0; i < r.z.size(); ++i) {
    if (std::isnan(r.z[i])) want.y[i] = {nan};
  }
  return want;
}

expected crms_norm(const row& r) {
  reals whole = r.z;
  whole.push_back(-sum(r.z));
  return scaled(r, r.z, std::sqrt(spread(whole, false).variance + r.eps), 16);
}

expected l1_layer_norm(const row& r) {
  const spread all(r.z);
  const real distance =
      sum(each(all.centred, [](real v) { return std::abs(v); })) / std::max(r.n(), 1.0L);
  const real constant = r.parameter(1.25);
  return centred(r, all, std::isnan(all.variance) ? nan : constant * distance + r.eps, 8,
                 1 / constant);
}

expected weight_standardization(const row& r) {
  const spread all(r.z);
  return centred(r, all, std::sqrt(at_least(r.n() * all.variance, r.eps)), 4, 1 / std::sqrt(r.n()));
}

expected ngpt_update(const row& r) {
  const reals a = spread(r.z, false).divided_by(norm_of(r.z));
  const reals b = spread(r.other, false).divided_by(norm_of(r.other));
  reals moved;
  for (std::size_t i = 0; i < a.size(); ++i)
    moved.push_back(a[i] + std::abs(r.third[i]) * (b[i] - a[i]));
  const real norm = norm_of(moved);
  expected want = within(spread(moved, false).divided_by(norm), 0);
  // What is left in doubt by this oracle's own digits, the 40 bits that a step may cancel, and an
  // element of a or b that underflows a double.
  const real share = std::max(4 * std::numeric_limits<real>::epsilon(), 0x1p-94L);
  reals doubts;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const real size = std::abs(a[i]) + std::abs(b[i]);
    const real doubt = share * size + std::min(size, f64.least_normal());
    doubts.push_back(at_least(std::abs(r.third[i]), 1) * doubt / norm);
  }
  const real doubt_of_norm = norm_of(doubts);
  for (std::size_t i = 0; i < a.size(); ++i) {
    bounded& y = want.y[i];
    const real bound = 16 * r.compute.epsilon() * (std::abs(a[i]) + std::abs(b[i])) / norm;
    y.absolute =
        std::max(bound, r.compute.ulp(y.value)) + doubts[i] + doubt_of_norm * std::abs(y.value);
    if (doubt_of_norm >= 0.5L)
      y.absolute = std::max<real>(bound, 2);  // any unit vector may be right
  }
  return want;
}

// Where the sigmoid is not a normal number, it may count as 0.
bounded silu(real g, format type) {
  if (g == -inf) return {0};
  const real gate = 1 / (1 + std::exp(-g));
  const real flushed = gate < type.least_normal() ? std::abs(g * gate) : 0;
  return {g * gate, 7, flushed + type.ulp(0)};
}

expected gated_before(const row& r) {
  const format type = r.compute;
  reals gated;
  reals lost;  // to underflow
  for (std::size_t i = 0; i < r.z.size(); ++i) {
    const bounded gate = silu(r.other[i], type);
    gated.push_back(r.z[i] * gate.value);
    lost.push_back(std::abs(r.z[i]) * 8 * gate.absolute);
  }
  const real root = std::sqrt(spread(gated, false).variance + r.eps);
  // A product may underflow only where it is tiny beside the root.
  const real tiny = std::min<real>(1, root * (type == f64 ? 0x1p451L : 0x1p51L)) * type.ulp(0);
  for (std::size_t i = 0; i < lost.size(); ++i) lost[i] += r.z[i] == 0 ? 0 : tiny;
  expected want = scaled(r, gated, root, 24);
  // What underflow may have taken from the root, as a share of what it leaves.
  const real doubt = std::sqrt(spread(lost, false).variance);
  const real share = doubt == 0 ? 0 : doubt < root ? doubt / (root - doubt) : inf;
  for (std::size_t i = 0; i < lost.size() && doubt > 0; ++i)
    want.y[i].absolute = share == inf
                             ? 2 * std::sqrt(r.n())
                             : std::abs(want.y[i].value) * share + lost[i] / (root - doubt);
  want.inv_std->absolute = share / root;
  return want;
}

bounded gated_after(const row& r, std::size_t col, bounded y) {
  const bounded gate = silu(r.other[col], r.compute);
  if (std::abs(y.value) > r.compute.largest()) y.value = std::copysign(inf, y.value);
  const bool is_shut =
      r.compute.round(gate.value) == 0 || r.other[col] < std::log(r.compute.least_normal());
  if (std::isinf(y.value) && is_shut) return {nan};
  const real own = std::abs(y.value) < r.compute.least_normal() ? r.compute.least_normal() : 0;
  return {y.value * gate.value, 1,
          (error_of(y, r.compute) + own) * std::abs(gate.value) +
              std::abs(y.value) * error_of(gate, r.compute)};
}

// silu's slope is at most 1.1.
bounded then_silu(const row& r, std::size_t /*col*/, bounded y) {
  bounded result = silu(y.value, r.compute);
  result.absolute += 1.1L * error_of(y, r.compute);
  return result;
}

spec gated_rms_norm(const char* name, sn::gating order, const row_oracle& oracle) {
  return {name,
          family::norm,
          has_inv_std | reads_more,
          [=](arguments& a) { sn::gated_rms_norm(a.x, a.other, a.y, order, a.eps, a.norm); },
          by_row(oracle),
          width::row,
          order == sn::gating::after_norm ? gated_after : nullptr};
}

template <class Function>
group_oracle elementwise(real ulps, Function f) {
  return by_row([=](const row& r) {
    return within(each(r.z, [&](real x) { return f(x, r.compute); }), ulps);
  });
}

// oracle(row, spread of its group with that row's part of the centred values)
template <class Oracle>
group_oracle by_channel(bool in_two_groups, Oracle oracle) {
  return [=](const std::vector<row>& rows) {
    const std::size_t size = in_two_groups ? rows.size() / 2 : 1;
    std::vector<expected> all;
    for (std::size_t first = 0; first < rows.size(); first += size) {
      reals joined;
      for (std::size_t c = first; c < first + size; ++c)
        joined.insert(joined.end(), rows[c].z.begin(), rows[c].z.end());
      const spread group(joined);
      spread part({});
      part.mean = group.mean;
      part.variance = group.variance;
      for (std::size_t c = first; c < first + size; ++c) {
        const auto begin = group.centred.begin() + static_cast<int64_t>(c - first) * rows[c].cols;
        part.centred.assign(begin, begin + rows[c].cols);
        all.push_back(oracle(rows[c], part));
      }
    }
    return all;
  };
}

expected group_norm(const row& r, const spread& group) {
  return centred(r, group, std::sqrt(group.variance + r.eps));
}

// In these, `other` is the channel's mean or v, and `third` is its stored variance.
expected batch_norm(const row& r, const spread& /*group*/) {
  return within(each(r.z, [&](real x) { return (x - r.other[0]) / std::sqrt(r.third[0] + r.eps); }),
                4);
}

expected evonorm_s0(const row& r, const spread& group) {
  const real root = std::sqrt(group.variance + r.eps);
  expected want;
  for (const real x : r.z) {
    const real gate = 1 / (1 + std::exp(-r.compute.times(r.other[0], x)));
    const real y = root == 0 ? 0 : x * gate / root;
    want.y.push_back({y, 12, gate < r.compute.least_normal() ? std::abs(y) : 0});
  }
  return want;
}

expected evonorm_b0(const row& r, const spread& instance) {
  const real root = std::sqrt(instance.variance + r.eps);
  expected want;
  for (const real x : r.z) {
    const real gated = r.other[0] * x;
    const real divisor = at_least(gated + root, std::sqrt(r.third[0] + r.eps));
    const real doubt = 8 * r.compute.epsilon() * (std::abs(gated) + root) / divisor;
    want.y.push_back(
        {x / divisor, 4, gated + root * (1 + 1e-5L) < 0 ? 0 : std::abs(x / divisor) * doubt});
  }
  return want;
}

}  // namespace

std::vector<spec> norm_specs() {
  using sn::detail::input;
  constexpr family norm = family::norm;
  constexpr family channels = family::channels;
  constexpr unsigned with_both = has_mean | has_inv_std;
  constexpr unsigned like_rms = has_inv_std | bound_covers_weight;
  const auto selu = [](real x, format /*type*/) {
    return 1.0507009873554804934L * (x > 0 ? x : 1.6732632423543772848L * std::expm1(x));
  };
  return {
      {"layer_norm", norm, with_both, [](arguments& a) { sn::layer_norm(a.x, a.y, a.eps, a.norm); },
       by_row([](const row& r) { return layer_norm_of(r, r.z); })},
      {"rms_norm", norm, like_rms, [](arguments& a) { sn::rms_norm(a.x, a.y, a.eps, a.norm); },
       by_row([](const row& r) { return rms_norm_of(r, r.z); })},
      {"add_layer_norm", norm, with_both | writes_sum,
       [](arguments& a) { sn::add_layer_norm(a.x, input(a.other), a.sum, a.y, a.eps, a.norm); },
       after_adding(layer_norm_of)},
      {"add_rms_norm", norm, like_rms | writes_sum,
       [](arguments& a) { sn::add_rms_norm(a.x, input(a.other), a.sum, a.y, a.eps, a.norm); },
       after_adding(rms_norm_of)},
      gated_rms_norm("gated_rms_norm before", sn::gating::before_norm, gated_before),
      gated_rms_norm("gated_rms_norm after", sn::gating::after_norm,
                     [](const row& r) { return rms_norm_of(r, r.z); }),
      {"dyt", norm, 0, [](arguments& a) { sn::dyt(a.x, a.y, 0.6, a.norm); },
       elementwise(4,
                   [](real x, format type) { return std::tanh(type.times(x, type.round(0.6))); })},
      {"derf", norm, 0, [](arguments& a) { sn::derf(a.x, a.y, 0.6, 0.25, a.norm); },
       elementwise(4,
                   [](real x, format type) {
                     return std::erf(type.plus(type.times(x, type.round(0.6)), 0.25));
                   })},
      {"selu", norm, 0, [](arguments& a) { sn::selu(a.x, a.y, a.norm); }, elementwise(4, selu)},
      {"affine", norm, 0, [](arguments& a) { sn::affine(a.x, a.y, a.norm); },
       elementwise(0, [](real x, format /*type*/) { return x; })},
      {"l2_normalize", norm, has_inv_std,
       [](arguments& a) { sn::l2_normalize(a.x, a.y, a.eps, a.norm); },
       by_row([](const row& r) { return scaled(r, r.z, at_least(norm_of(r.z), r.eps)); })},
      {"partial_rms_norm", norm, has_inv_std,
       [](arguments& a) { sn::partial_rms_norm(a.x, a.y, measured_part(a.x.cols), a.eps, a.norm); },
       by_row(partial_rms_norm)},
      {"crms_norm", norm, has_inv_std, [](arguments& a) { sn::crms_norm(a.x, a.y, a.eps, a.norm); },
       by_row(crms_norm)},
      {"deep_norm", norm, with_both | reads_more,
       [](arguments& a) { sn::deep_norm(a.x, input(a.other), a.y, 1.75, a.eps, a.norm); },
       by_row([](const row& r) { return layer_norm_of(r, added(r, 1.75)); })},
      {"l1_layer_norm", norm, with_both,
       [](arguments& a) { sn::l1_layer_norm(a.x, a.y, a.parameter(1.25), a.eps, a.norm); },
       by_row(l1_layer_norm)},
      {"weight_standardization", norm, with_both,
       [](arguments& a) { sn::weight_standardization(a.x, a.y, a.eps, a.norm); },
       by_row(weight_standardization)},
      {"ngpt_update", norm, reads_more,
       [](arguments& a) { sn::ngpt_update(a.x, input(a.other), a.y, input(a.third), a.norm); },
       by_row(ngpt_update)},
      {"group_norm", channels, joins_rows,
       [](arguments& a) { sn::group_norm(a.x, a.y, 2, a.eps, a.norm); },
       by_channel(true, group_norm)},
      {"group_norm_silu", channels, joins_rows,
       [](arguments& a) { sn::group_norm_silu(a.x, a.y, 2, a.eps, a.norm); },
       by_channel(true, group_norm), width::row, then_silu},
      {"instance_norm", channels, with_both,
       [](arguments& a) { sn::instance_norm(a.x, a.y, a.eps, a.norm); },
       by_channel(false, group_norm)},
      {"batch_norm", channels, reads_more | folds_weight,
       [](arguments& a) {
         sn::batch_norm(a.x, a.y, input(a.other), input(a.third), a.eps, a.norm);
       },
       by_channel(false, batch_norm)},
      {"evonorm_s0", channels, joins_rows | reads_more | folds_weight,
       [](arguments& a) { sn::evonorm_s0(a.x, a.y, 2, input(a.other), a.eps, a.norm); },
       by_channel(true, evonorm_s0)},
      {"evonorm_b0", channels, reads_more,
       [](arguments& a) {
         sn::evonorm_b0(a.x, a.y, input(a.third), input(a.other), a.eps, a.norm);
       },
       by_channel(false, evonorm_b0)},
  };
}

}  // namespace test
