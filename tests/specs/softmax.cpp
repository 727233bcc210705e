// Softmax, its logarithm, and the kernels that pick from it.
#include "oracles.hpp"

namespace test {
namespace {

expected softmax(const row& r) {
  expected want = within(softmax_of(r.z, r.sink), 8);
  want.logsumexp = denominator(r.z, r.sink).logsumexp(r.compute);
  return want;
}

expected log_softmax(const row& r) {
  const denominator whole(r.z, r.sink);
  expected want = within(each(r.z, [&](real v) { return whole.log_probability(v); }), 8);
  want.logsumexp = whole.logsumexp(r.compute);
  return want;
}

expected logsumexp(const row& r) { return {{denominator(r.z, r.sink).logsumexp(r.compute)}}; }

expected log_softmax_at(const row& r) {
  expected want = log_softmax(r);
  const auto found = std::find(r.columns.begin(), r.columns.end(), target_for(r.number, r.cols));
  want.y = {found == r.columns.end() ? bounded{-inf}
                                     : want.y[static_cast<std::size_t>(found - r.columns.begin())]};
  return want;
}

reals best_of(const row& r, std::size_t k) {
  reals best;
  for (const std::size_t position : ranking(r.z)) {
    if (best.size() < k) best.push_back(r.z[position]);
  }
  if (std::isnan(largest_of(r.z))) best.push_back(nan);
  return best;
}

row_oracle top_k(bool over_k) {
  return [=](const row& r) {
    const auto k = static_cast<std::size_t>(r.width);
    const denominator whole(over_k ? best_of(r, k) : r.z, r.sink);
    const std::vector<std::size_t> order = ranking(r.z);
    expected want;
    for (std::size_t slot = 0; slot < k; ++slot) {
      const bool filled = slot < order.size();
      want.y.push_back(filled ? bounded{whole.probability(r.z[order[slot]]), 8} : bounded{});
      want.indices.push_back(filled && !std::isnan(whole.top) ? r.columns[order[slot]] : -1);
    }
    want.logsumexp = whole.logsumexp(r.compute);
    return want;
  };
}

// value(z) of each of the k best, and -inf in the slots past them.
template <class Value>
expected ranked(const row& r, const Value& value) {
  const std::vector<std::size_t> order = ranking(r.z);
  const bool spoilt = std::isnan(largest_of(r.z));
  expected want;
  for (std::size_t slot = 0; slot < static_cast<std::size_t>(r.width); ++slot) {
    const bool filled = slot < order.size();
    want.y.push_back(!filled ? bounded{-inf} : spoilt ? bounded{nan} : value(r.z[order[slot]]));
    want.indices.push_back(filled && !spoilt ? r.columns[order[slot]] : -1);
  }
  return want;
}

expected plain_top_k(const row& r) {
  const real largest = r.compute.largest();
  return ranked(r,
                [=](real z) { return bounded{z == inf ? z : std::clamp(z, -largest, largest)}; });
}

expected log_softmax_top_k(const row& r) {
  const denominator whole(r.z, r.sink);
  expected want = ranked(r, [&](real z) { return bounded{whole.log_probability(z), 8}; });
  want.logsumexp = whole.logsumexp(r.compute);
  return want;
}

expected entropy(const row& r) {
  const denominator whole(r.z);
  const real total = sum(each(r.z, [&](real z) {
    return whole.probability(z) == 0 ? 0 : -whole.probability(z) * whole.log_probability(z);
  }));
  return {{{total, 12}}};
}

spec sparse_softmax(std::size_t k) {
  return {"sparse_softmax k=" + std::to_string(k), family::scores, has_denominator,
          [=](arguments& a) { sn::sparse_softmax(a.x, a.y, k, a.scores); },
          by_row([=](const row& r) {
            const denominator whole(best_of(r, k), r.sink);
            expected want = within(reals(r.z.size(), std::isnan(whole.top) ? nan : 0), 0);
            const std::vector<std::size_t> order = ranking(r.z);
            for (std::size_t rank = 0; rank < std::min(k, order.size()); ++rank) {
              want.y[order[rank]] = {whole.probability(r.z[order[rank]]), 8};
            }
            want.logsumexp = whole.logsumexp(r.compute);
            return want;
          })};
}

row_oracle ssmax(double s, real b) {
  return [=](const row& r) {
    const real factor = r.parameter(s) * std::log(std::max(r.n(), 1.0L)) + b;
    // +inf times a negative factor is still live.
    const auto turn = [&](real v) { return v == inf ? -r.compute.largest() : -v; };
    reals z = r.z;
    for (std::size_t i = 0; i < z.size() && factor < 0; ++i) z[i] = r.floored[i] ? inf : turn(z[i]);
    const real top = largest_of(z);
    if (!std::isfinite(top)) {
      row turned = r;
      turned.z = z;
      return softmax(turned);
    }
    const real shift = top * std::abs(factor);
    const reals moved = each(z, [=](real v) { return (v - top) * std::abs(factor); });
    const denominator whole(moved, r.sink - shift);
    // The sink's distance from the top is rounded too.
    const real lost = r.sink > -inf ? 3 * std::min(largest_size({shift}), 1000.0L) : 0;
    expected want = within_log(softmax_of(moved, r.sink - shift), 8 + lost, 3);
    const real logsumexp = (whole.top == 0 ? shift : r.sink) + whole.excess;
    want.logsumexp = {logsumexp, 0, 8 * r.compute.epsilon() * largest_size({1, shift, logsumexp})};
    return want;
  };
}

void update(arguments& a) {
  if (a.x.type == sn::detail::element::f64)
    return sn::softmax_update(a.x, a.y, a.double_states, a.factors, a.scores);
  sn::softmax_update(a.x, a.y, a.float_states, a.factors, a.scores);
}

expected updated(const row& r) {
  const real top = largest_of({largest_of(r.z), r.earlier_top});
  const reals weights = each(r.z, [&](real v) { return std::exp(distance(v, top)); });
  const real factor = std::exp(distance(r.earlier_top, top));
  const real whole = sum(weights) + factor * earlier_sum(static_cast<double>(r.earlier_top));
  expected want = within(weights, 8);
  want.factor = {factor, factor == 1 ? 0 : 2.0L};
  want.top = {top};
  want.carried = {whole, 8};
  const real logsumexp = top + std::log(whole);
  want.logsumexp = {logsumexp, 0, 4 * r.compute.epsilon() * largest_size({1, top, logsumexp})};
  return want;
}

}  // namespace

std::vector<spec> softmax_specs() {
  const auto same_as_softmax = [](const char* name, void (*call)(arguments&)) {
    return spec{name, family::scores, has_denominator, call, by_row(softmax)};
  };
  return {
      same_as_softmax("softmax", [](arguments& a) { sn::softmax(a.x, a.y, a.scores); }),
      same_as_softmax("softmax_three_pass",
                      [](arguments& a) { sn::softmax_three_pass(a.x, a.y, a.scores); }),
      same_as_softmax("softmax_three_pass_recompute",
                      [](arguments& a) { sn::softmax_three_pass_recompute(a.x, a.y, a.scores); }),
      same_as_softmax("softmax_two_pass",
                      [](arguments& a) { sn::softmax_two_pass(a.x, a.y, a.scores); }),
      same_as_softmax("softmax_online",
                      [](arguments& a) { sn::softmax_online(a.x, a.y, a.scores); }),
      same_as_softmax(
          "softmax_unified_max",
          [](arguments& a) { sn::softmax_unified_max(a.x, a.y, a.parameter(6), a.scores); }),
      {"log_softmax", family::scores, has_denominator | logarithmic,
       [](arguments& a) { sn::log_softmax(a.x, a.y, a.scores); }, by_row(log_softmax)},
      {"logsumexp", family::scores, takes_sink,
       [](arguments& a) { sn::logsumexp(a.x, a.y, a.scores); }, by_row(logsumexp), width::one},
      {"log_softmax_at", family::scores, has_denominator | by_position | needs_column,
       [](arguments& a) { sn::log_softmax_at(a.x, a.targets, a.y, a.scores); },
       by_row(log_softmax_at), width::one},
      {"softmax_top_k", family::scores, has_denominator | has_indices,
       [](arguments& a) { sn::softmax_top_k(a.x, a.y, a.indices, a.scores); }, by_row(top_k(false)),
       width::best},
      {"top_k_gate", family::scores, has_denominator | has_indices,
       [](arguments& a) { sn::top_k_gate(a.x, a.y, a.indices, a.scores); }, by_row(top_k(true)),
       width::best},
      {"top_k", family::scores, has_indices,
       [](arguments& a) { sn::top_k(a.x, a.y, a.indices, a.scores); }, by_row(plain_top_k),
       width::best},
      {"log_softmax_top_k", family::scores, has_denominator | has_indices,
       [](arguments& a) { sn::log_softmax_top_k(a.x, a.y, a.indices, a.scores); },
       by_row(log_softmax_top_k), width::best},
      {"entropy", family::scores, 0, [](arguments& a) { sn::entropy(a.x, a.y, a.scores); },
       by_row(entropy), width::one},
      sparse_softmax(3),
      sparse_softmax(200),
      {"ssmax", family::scores, has_denominator,
       [](arguments& a) { sn::ssmax(a.x, a.y, a.parameter(0.43), a.scores); },
       by_row(ssmax(0.43, 0))},
      {"ssmax_biased", family::scores, has_denominator,
       [](arguments& a) { sn::ssmax_biased(a.x, a.y, a.parameter(0.25), -0.125, a.scores); },
       by_row(ssmax(0.25, -0.125))},
      {"softmax_update", family::scores, takes_logsumexp | saturates | has_state, update,
       by_row(updated)},
  };
}

}  // namespace test
