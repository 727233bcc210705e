// The Gumbel kernels and the samplers. The oracles sort, as the definitions do.
#include <map>

#include "filters.hpp"

namespace test {
namespace {

real noise_at(const row& r, std::size_t i, stream from = stream::draws) {
  return gumbel_of(random_word(r.number, r.columns[i] - r.first_col, from));
}

reals perturbed(const row& r) {
  const real top = largest_of(r.z);
  reals all;
  for (std::size_t i = 0; i < r.z.size(); ++i)
    all.push_back(distance(r.z[i], top) + noise_at(r, i));
  return all;
}

expected gumbel_softmax(const row& r) {
  const real tau = r.parameter(0.5);
  return within_log(tempered(perturbed(r), 1 / tau), 8 + 128 / tau, 4);
}

expected gumbel_best(const row& r, std::size_t k) {
  const reals all = perturbed(r);
  const std::vector<std::size_t> order = ranking(all);
  const real top = largest_of(r.z);
  const real largest = r.compute.largest();
  // Such a score counts as the lowest finite one, or is within a rounding of that.
  const auto too_low = [&](std::size_t i) {
    return (std::abs(top) >= largest ? all[i] : r.z[i]) <= -largest * (1 - 8 * r.compute.epsilon());
  };
  expected want;
  for (std::size_t slot = 0; slot < order.size() && !std::isnan(top); ++slot) {
    want.indices.push_back(r.columns[order[slot]]);
    if (slot + 1 == order.size()) break;
    const real next = all[order[slot + 1]];
    want.tied.push_back(all[order[slot]] - next < 4 * r.compute.epsilon() * (8 + std::abs(next)) ||
                        (slot > 0 && too_low(order[slot]) && too_low(order[slot + 1])));
  }
  want.indices.resize(std::max(k, want.indices.size()), -1);
  return want;
}

expected gumbel_hard(const row& r) {
  expected want = gumbel_best(r, 1);
  for (const int64_t column : r.columns)
    want.y.push_back({want.indices[0] < 0 ? nan : column == want.indices[0] ? 1 : 0});
  want.too_close = !want.tied.empty() && want.tied[0];
  return want;
}

expected hindsight(const row& r) {
  const denominator whole(r.z);
  if (!(whole.top > -inf)) return within(each(r.z, [](real z) { return z == -inf ? 0 : nan; }), 0);
  const auto drawn = static_cast<std::size_t>(target_for(r.number, r.cols));
  const auto fresh = [&](std::size_t i) { return noise_at(r, i, stream::hindsight); };
  reals noise;
  for (std::size_t i = 0; i < r.z.size(); ++i) {
    const real log_p = whole.log_probability(r.z[i]);
    noise.push_back(i == drawn ? fresh(i) - log_p
                               : -std::log(std::exp(-fresh(i)) + std::exp(log_p - fresh(drawn))));
  }
  return within_epsilons(noise, 64, r.compute);
}

struct filters : filter_settings {
  // A temperature other than 0 and 1 is the parameter that a scenario may replace.
  template <class Call>
  filter_settings in(const Call& call) const {
    filter_settings own = *this;
    if (temperature != 0 && temperature != 1) own.temperature = call.parameter(temperature);
    return own;
  }

  sn::sampling_options options(const arguments& a) const {
    sn::sampling_options o = in(a).options();
    o.softcap = a.scores.softcap;
    o.bias = a.scores.bias;
    o.keep = a.scores.keep;
    o.executor = a.scores.executor;
    o.logprob = a.scores.logsumexp;
    return o;
  }

  expected distribution(const row& r) const {
    if (!(largest_of(r.z) > -inf)) return within(softmax_of(r.z), 0);
    const filtered_row left(r.z, in(r), r.compute);
    expected want = within_log(left.probabilities, 8, temperature == 1 ? 0 : 3);
    for (std::size_t i = 0; i < r.z.size(); ++i) {
      if (!left.survives[i]) want.y[i] = {0};
    }
    want.too_close = left.too_close;
    return want;
  }

  expected draw(const row& r, real uniform) const {
    expected want = distribution(r);
    want.indices = {-1};
    want.carried = {uniform, 0};
    want.logsumexp = {largest_of(r.z)};  // the logprob of a row with nothing to draw from
    real mass = 0;
    for (std::size_t i = 0; i < r.z.size() && mass <= uniform; ++i) {
      mass += want.y[i].value;
      if (mass > uniform) {
        const real share = want.y[i].value;
        want.indices = {r.columns[i]};
        want.logsumexp = {std::log(share), 0, (8 - 4 * std::log(share)) * r.compute.epsilon()};
        want.carried = {1 - (mass - uniform) / share, 0, 16 * r.compute.epsilon() / share};
      }
      want.too_close |= std::abs(mass - uniform) < 8 * r.compute.epsilon();
    }
    return want;
  }
};

spec probs(const char* name, filters f) {
  return {name, family::scores, sampler,
          [=](arguments& a) { sn::sampling_probs(a.x, a.y, f.options(a)); },
          by_row([=](const row& r) { return f.distribution(r); })};
}

real uniform_for(int64_t step, stream from = stream::draws) {
  return static_cast<real>(
             (std::uint64_t{random_word(step, 1, from)} << 32U | random_word(step, 0, from)) >>
             11U) *
         0x1p-53L;
}

sn::view<const int> lists_of(const arguments& a) {
  return {a.tokens.data(), {a.x.groups, a.x.rows, list_length}};
}

expected penalize(const row& r) {
  expected want = within(r.z, 0);
  std::map<int, int> counts;
  for (int64_t position = 0; position < list_length; ++position)
    ++counts[token_for(r.number, position, r.cols)];
  for (const auto& [token, count] : counts) {
    if (token < 0 || !std::isfinite(r.z.begin()[token])) continue;
    const real z = r.z.begin()[token];
    const real scaled = z > 0 ? z / r.parameter(1.3) : z * r.parameter(1.3);
    const real taken = count * real{0.3} + real{0.7};
    want.y.begin()[token] = {scaled - taken, 0,
                             2 * r.compute.epsilon() * std::max(std::abs(scaled), taken)};
  }
  return want;
}

// Only one position has a value that rounds, so that each sum is rounded once.
constexpr double list_biases[list_length] = {0, 0, 0, 9, 0, -HUGE_VAL, 0, 0, 0.3};

expected add_at(const row& r) {
  expected want = within(r.z, 0);
  if (r.cols == 0) return want;
  bounded& biased = want.y.begin()[token_for(r.number, 8, r.cols)];
  biased = {r.compute.plus(biased.value, r.compute.round(0.3))};
  want.y.begin()[token_for(r.number, 5, r.cols)] = {-inf};
  return want;
}

// Each row is a request of one draft token: both rows of p are the row of x, and q is `other`.
// How many tokens stood takes the place of the row's code.
void speculate(arguments& a) {
  const auto lines_of = [](sn::detail::input array, sn::detail::place at, int64_t copies) {
    array.data = sn::detail::line_of(array, at).data;
    array.groups = 1;
    array.rows = copies;
    array.row_stride = 0;
    return array;
  };
  for (int64_t number = 0; number < a.x.groups * a.x.rows; ++number) {
    const sn::detail::place at{number / a.x.rows, number % a.x.rows};
    sn::rng own(a.rng.seed, a.rng.step + static_cast<std::uint64_t>(number));
    const sn::speculation got = sn::speculative_sample(
        lines_of(a.x, at, 2), lines_of(a.other, at, 1), sn::row(a.targets.data() + number, 1), own);
    sn::detail::line_of(a.indices, at).set(0, static_cast<double>(got.token));
    a.codes.begin()[number] = static_cast<double>(got.accepted);
  }
}

expected speculation(const row& r) {
  const auto token = static_cast<std::size_t>(target_for(r.number, r.cols));
  const bool stands = r.other[token] > 0 &&
                      uniform_for(r.number, stream::draft_tests) < r.z[token] / r.other[token];
  const auto positive = [](real v) { return v < 0 ? 0 : v; };
  reals masses;
  for (std::size_t i = 0; i < r.z.size() && !stands; ++i)
    masses.push_back(positive(r.compute.plus(r.z[i], -r.other[i])));
  if (sum(masses) == 0) masses = each(r.z, positive);

  expected want;
  want.carried = {stands ? 1.0L : 0.0L};
  want.indices = {-1};
  const real whole = sum(masses);
  if (!std::isfinite(whole)) return want;
  want.too_close = whole > r.compute.largest();  // which no probabilities are
  real left = uniform_for(r.number + (stands ? 1 : 0), stream::after_draft) * whole;
  for (std::size_t i = 0; i < masses.size() && whole > 0 && left >= 0; ++i) {
    want.indices = {r.columns[i]};
    left -= masses[i];
    want.too_close |= std::abs(left) < 4 * r.compute.epsilon() * whole;
  }
  return want;
}

// Each row has a uniform of its own.
spec draws_at_codes(const char* name, filters f) {
  return {name,
          family::scores,
          sampler | by_position | has_indices | indices_only | has_logprob,
          [=](arguments& a) { sn::sample_rows(a.x, a.indices, a.codes, f.options(a)); },
          by_row([=](const row& r) { return f.draw(r, code_for(r.number)); }),
          width::one};
}

}  // namespace

std::vector<spec> sampling_specs() {
  constexpr family scores = family::scores;
  constexpr unsigned noisy = by_position | refuses_team;
  constexpr unsigned draws = sampler | noisy | has_indices | has_logprob;
  constexpr filters usual{{0.8, 0, 0, 0.95}};
  return {
      {"gumbel_softmax", scores, noisy,
       [](arguments& a) { sn::gumbel_softmax(a.x, a.y, a.parameter(0.5), a.rng, a.scores); },
       by_row(gumbel_softmax)},
      {"gumbel_softmax_hard", scores, noisy,
       [](arguments& a) { sn::gumbel_softmax_hard(a.x, a.y, a.rng, a.scores); },
       by_row(gumbel_hard)},
      {"gumbel_top_k", scores, noisy | has_indices | indices_only,
       [](arguments& a) { sn::gumbel_top_k(a.x, a.indices, a.rng, a.scores); },
       by_row([](const row& r) { return gumbel_best(r, static_cast<std::size_t>(r.width)); }),
       width::best},
      {"hindsight_gumbel_noise", scores, noisy | no_range | writes_excluded | needs_column,
       [](arguments& a) { sn::hindsight_gumbel_noise(a.x, a.targets, a.y, a.rng, a.scores); },
       by_row(hindsight)},
      probs("sampling_probs", {}),
      probs("sampling_probs greedy", {{0}}),
      probs("sampling_probs temperature", {{0.7}}),
      probs("sampling_probs top_n_sigma", {{1.5, 1.3}}),
      probs("sampling_probs top_p", {{1, 0, 0, 0.93}}),
      probs("sampling_probs all filters", {{0.7, 4, 300, 0.99, 0.001}}),
      probs("sampling_probs temperature_last", {{0.6, 0, 40, 0.9437, 0.05, true}}),
      probs("sampling_probs min_p_first", {{1.4, 0, 20, 0.9137, 0.03, false, true}}),
      draws_at_codes("sample_rows greedy", {{0}}),
      draws_at_codes("sample_rows temperature_last", {{0.8, 0, 40, 0.9437, 0.05, true}}),
      draws_at_codes("sample_rows min_p_first", {{1.4, 0, 120, 0.9137, 0.001, false, true}}),
      probs("sampling_probs typical_p", {{0.9, 0, 0, 1, 0, false, false, 0.7137}}),
      probs("sampling_probs further filters",
            {{1.3, 0, 200, 0.9937, 0, false, false, 0.9137, 0.0023, 0.0071, 0.3, 0.0537, 3}}),
      probs("sampling_probs typical_p temperature_last", {{0.9, 0, 0, 1, 0, true, false, 0.7137}}),
      // With a min_keep, it would cut among scores whose distances from a huge max round together.
      draws_at_codes("sample_rows typical_p temperature_last",
                     {{0.9, 0, 40, 0.9437, 0.05, true, false, 0.7137, 0, 0, 0.3, 0.0537}}),
      draws_at_codes("sample_rows further filters",
                     {{0.7, 0, 0, 0.8137, 0.002, true, false, 1, 0, 0, 0.6, 0.0337, 2}}),
      {"penalize", family::norm, edits | by_position,
       [](arguments& a) {
         sn::penalize(a.y, lists_of(a), {a.parameter(1.3), 0.3, 0.7, a.norm.executor});
       },
       by_row(penalize)},
      {"add_at", family::norm, edits | by_position | has_no_executor,
       [](arguments& a) { sn::add_at(a.y, lists_of(a), list_biases); }, by_row(add_at)},
      {"speculative_sample", family::norm,
       unweighted | reads_more | by_position | needs_column | needs_moderate | has_no_executor |
           has_indices | indices_only | has_codes,
       speculate, by_row(speculation), width::one},
      {"sample_rows", scores, draws | indices_only,
       [=](arguments& a) { sn::sample_rows(a.x, a.indices, a.rng, usual.options(a)); },
       by_row([=](const row& r) { return usual.draw(r, uniform_for(r.number)); }), width::one},
      {"arithmetic_sample", scores, draws | indices_only | has_codes,
       [](arguments& a) { sn::arithmetic_sample(a.x, a.indices, a.codes, filters{}.options(a)); },
       by_row([](const row& r) { return filters{}.draw(r, code_for(r.number)); }), width::one},
  };
}

}  // namespace test
