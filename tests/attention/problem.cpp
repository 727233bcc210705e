#include "problem.hpp"

#include "../specs/oracles.hpp"

namespace test::attention {
namespace {

template <class Next>
cube filled(shape size, const Next& next) {
  cube made{size, reals(static_cast<std::size_t>(size.size()))};
  std::generate(made.values.begin(), made.values.end(), next);
  return made;
}

void spoil_unseen_keys(problem& p, chooser& choose) {
  std::vector<bool> seen(static_cast<std::size_t>(p.k.size.groups * p.k.size.rows));
  each_query(p, [&](const query& i) {
    for (int64_t j = 0; j < i.of.keys; ++j) {
      if (is_live(p, i, j))
        seen.begin()[key_head_of(p, i) * p.k.size.rows + i.first_key + j] = true;
    }
  });
  for (cube* cache : {&p.k, &p.v}) {
    const int64_t cols = cache->size.cols;
    for (int64_t key = 0; key < p.k.size.groups * p.k.size.rows; ++key) {
      if (!seen.begin()[key])
        std::fill_n(cache->values.begin() + key * cols, cols,
                    choose.among<real>({nan, inf, -inf, 60000}));
    }
  }
}

}  // namespace

void each_query(const problem& p, const std::function<void(const query&)>& visit) {
  for (int64_t head = 0; head < p.q.size.groups; ++head) {
    int64_t row = 0;
    int64_t first_key = 0;
    for (const lengths& of : p.sequences) {
      for (int64_t position = 0; position < of.queries; ++position)
        visit(query{head, row++, position, of, first_key});
      first_key += of.keys;
    }
  }
}

int64_t key_head_of(const problem& p, const query& i) {
  return i.head / (p.q.size.groups / p.k.size.groups);
}

bool is_live(const problem& p, const query& i, int64_t j) {
  if (p.keep.is_given() && p.keep.at(i.head, i.row, j) == 0) return false;
  if (p.bias.is_given() && p.bias.at(i.head, i.row, j) == -inf) return false;
  const int64_t own = i.position + i.of.keys - i.of.queries;
  const auto row = static_cast<std::size_t>(i.row);
  switch (p.range) {
    case limits::causal:
      return j <= own;
    case limits::causal_from:
      return j <= i.position + p.first[row];
    case limits::window:
      return j <= own && j > own - p.first[row];
    case limits::between:
      return j >= p.first[row] && j < p.second[row];
    default:
      return true;
  }
}

std::pair<real, real> score_of(const problem& p, const query& i, int64_t j) {
  const int64_t d = p.q.size.cols;
  real z = 0;
  real size = 0;
  if (d > 0) {
    const real* q = &p.q.values.begin()[(i.head * p.q.size.rows + i.row) * d];
    const real* k = &p.k.values.begin()[(key_head_of(p, i) * p.k.size.rows + i.first_key + j) * d];
    for (int64_t c = 0; c < d; ++c) {
      z += q[c] * k[c];
      size += std::abs(q[c] * k[c]);
    }
  }
  const auto head = static_cast<std::size_t>(i.head);
  const real scale =
      p.scales.empty() ? 1 / std::sqrt(std::max<real>(1, static_cast<real>(d))) : p.scales[head];
  z *= scale;
  size *= std::abs(scale);
  if (p.softcap > 0) z = p.softcap * std::tanh(z / p.softcap);
  const real bias = p.bias.is_given() ? p.bias_scale * p.bias.at(i.head, i.row, j) : 0;
  const auto distance = static_cast<real>(std::abs(i.position + i.of.keys - i.of.queries - j));
  const real penalty = p.slopes.empty() ? 0 : p.slopes[head] * distance;
  return {z + bias - penalty, p.compute.epsilon() * (static_cast<real>(d + 20) / 2 * size +
                                                     4 * (std::abs(bias) + std::abs(penalty)))};
}

int64_t problem::longest() const {
  int64_t most = 0;
  for (const lengths& of : sequences) most = std::max(most, of.keys);
  return most;
}

problem plain_problem(const dimensions& size, const std::vector<lengths>& sequences, format compute,
                      chooser& choose, bool exact) {
  lengths all{0, 0};
  for (const lengths& of : sequences) all = {all.queries + of.queries, all.keys + of.keys};
  const auto next = [&] {
    const real steps =
        static_cast<real>(exact ? choose.below(17) * 16 - 128 : choose.below(511) - 255);
    return steps / 64;
  };
  problem p{sequences, compute, filled({size.heads, all.queries, size.d}, next),
            filled({size.key_heads, all.keys, size.d}, next),
            filled({size.key_heads, all.keys, size.dv}, next)};
  if (exact) p.scales.assign(static_cast<std::size_t>(size.heads), 0.25);
  return p;
}

problem any_problem(chooser& choose, bool exact, int64_t most_products) {
  for (;;) {
    const auto key_heads = choose.among<int64_t>({1, 1, 2, 3});
    const dimensions size{key_heads * choose.among<int64_t>({1, 1, 2, 3, 4, 7, 50}), key_heads,
                          choose.among<int64_t>({0, 1, 5, 16, 16, 32, 40, 72}),
                          choose.among<int64_t>({0, 1, 7, 16, 16, 48, 64, 112})};
    std::vector<lengths> sequences(choose.among<std::size_t>({1, 1, 1, 2, 4}));
    int64_t pairs = 0;
    for (lengths& of : sequences) {
      of = {choose.among<int64_t>({0, 1, 1, 1, 2, 5, 13, 29, 100, 400}),
            choose.below(choose.among<int64_t>({3, 20, 70, 300, 1300, 2200}))};
      pairs += (of.queries + 2) * (of.keys + 1);
    }
    if (pairs * size.heads * (size.d + size.dv + 16) <= most_products)
      return plain_problem(size, sequences, judges_double && choose.one_in(4) ? f64 : f32, choose,
                           exact);
  }
}

void add_options(problem& p, chooser& choose, bool has_denominator, bool exact) {
  const int64_t heads = p.q.size.groups;
  const int64_t queries = p.q.size.rows;
  const int64_t keys = p.longest();
  const auto for_each_head = [&](std::vector<double>& values,
                                 std::initializer_list<double> options) {
    values.resize(static_cast<std::size_t>(heads));
    for (double& value : values)
      value = options.begin()[choose.below(static_cast<int64_t>(options.size()))];
  };
  if (choose.one_in(3)) for_each_head(p.scales, {0.125, 0.0625, -0.25, 0, 1});
  if (choose.one_in(4)) for_each_head(p.slopes, {0.5, 0x1p-4, 0x1p-8, 0});
  if (has_denominator && choose.one_in(3)) for_each_head(p.sinks, {-1, 2, 30, -HUGE_VAL});
  p.wants_logsumexp = has_denominator && choose.one_in(2);
  if (!exact && choose.one_in(4)) p.softcap = choose.among({0.5, 5.0, 50.0});

  // Excluded keys come singly, or in runs that may cover whole blocks.
  const auto mask = [&](real excluded, const auto& live) {
    const auto run = choose.among<int64_t>({1, 20, 300});
    bool is_out = false;
    return filled({choose.one_in(2) ? heads : 1, choose.one_in(4) ? 1 : queries,
                   choose.one_in(10) ? 1 : keys},
                  [&] {
                    if (choose.one_in(run)) is_out = choose.one_in(2);
                    return is_out ? excluded : live();
                  });
  };
  if (keys * queries > 0 && choose.one_in(3)) {
    p.bias = mask(-inf, [&] { return static_cast<real>(choose.below(33) - 16) / 8; });
    p.bias_scale = choose.among({1.0, 1.0, 0.5, -2.0, 0.0});
  }
  if (keys * queries > 0 && choose.one_in(4)) p.keep = mask(0, [] { return real{1}; });

  p.range = static_cast<limits>(choose.below(5));
  const bool varies = choose.one_in(2);
  for (int64_t row = 0; row < queries; ++row) {
    const int64_t least = p.range == limits::window ? 0 : -2;
    p.first.push_back(row == 0 || varies ? least + choose.below(keys + 4) : p.first[0]);
    p.second.push_back(row == 0 || varies ? p.first.back() + choose.below(keys + 1) : p.second[0]);
  }
  spoil_unseen_keys(p, choose);
}

answer three_steps(const problem& p, const spec* weights) {
  answer want;
  const int64_t dv = p.v.size.cols;
  const real epsilon = p.compute.epsilon();
  each_query(p, [&](const query& i) {
    row scores;
    scores.compute = p.compute;
    scores.cols = scores.width = i.of.keys;
    if (!p.sinks.empty()) scores.sink = p.sinks.begin()[i.head];
    real drift = 0;
    for (int64_t j = 0; j < i.of.keys; ++j) {
      if (!is_live(p, i, j)) continue;
      const auto [z, error] = score_of(p, i, j);
      scores.z.push_back(z);
      scores.columns.push_back(j);
      drift = std::isfinite(error) ? std::max(drift, error) : drift;
    }
    scores.floored.resize(scores.z.size());

    expected w = within(softmax_of(scores.z, scores.sink), 0);
    w.logsumexp = denominator(scores.z, scores.sink).logsumexp(p.compute, 32);
    w.logsumexp->absolute += drift;
    if (weights != nullptr && !scores.z.empty()) {
      w = weights->oracle({scores})[0];
      drift = 2 * epsilon * largest_size(scores.z) * (1 + std::log(scores.n()));
      if (w.logsumexp) w.logsumexp->absolute += drift + 32 * epsilon;
    }
    if (p.wants_logsumexp) want.logsumexp.push_back(*w.logsumexp);

    const real underflow = p.compute.least_normal() * (p.compute == f32 ? 0x1p18L : 0x1p66L);
    std::vector<bounded> out(static_cast<std::size_t>(dv));
    reals lost(out.size());
    for (std::size_t nth = 0; nth < w.y.size() && dv > 0; ++nth) {
      const real* v =
          &p.v.values
               .begin()[(key_head_of(p, i) * p.v.size.rows + i.first_key + scores.columns[nth]) *
                        dv];
      const real weight = w.y[nth].value;
      const real error =
          w.too_close ? inf
                      : error_of(w.y[nth], p.compute) +
                            std::abs(weight) * (std::expm1(2 * drift) + 128 * epsilon) + underflow;
      for (std::size_t c = 0; c < out.size(); ++c) {
        const real term = weight * v[c] - lost[c];
        const real next = out[c].value + term;
        lost[c] = std::isfinite(next) ? (next - out[c].value) - term : 0;
        out[c].value = next;
        out[c].absolute += (v[c] == 0 ? 0 : error * std::abs(v[c])) + underflow;
      }
    }
    want.out.insert(want.out.end(), out.begin(), out.end());
  });
  return want;
}

std::string fault_in(const reals& got, const std::vector<bounded>& want, format type) {
  if (got.size() != want.size()) return "the sizes differ";
  for (std::size_t i = 0; i < got.size(); ++i) {
    const real exact = want[i].value;
    const real rounding = type.bytes == 2 && want[i].absolute > 0 ? type.ulp(exact) : 0;
    const real allowed = error_of(want[i], type) + rounding;
    if (std::isnan(exact) ? std::isnan(got[i])
                          : got[i] == type.round(exact) ||
                                (std::isfinite(exact) && std::abs(got[i] - exact) <= allowed))
      continue;
    char text[160];
    std::snprintf(text, sizeof text, "[%zu of %zu] is %.17Lg, not within %.3Lg of %.17Lg", i,
                  got.size(), got[i], allowed, exact);
    return text;
  }
  return "";
}

}  // namespace test::attention
