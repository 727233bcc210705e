// The samplers' filters as their engines define them: each sorts a list of tokens and cuts it.
#pragma once

#include "oracles.hpp"

namespace test {

struct filter_settings {
  double temperature = 1;
  double top_n_sigma = 0;
  std::size_t top_k = 0;
  double top_p = 1;
  double min_p = 0;
  bool temperature_last = false;
  bool min_p_first = false;
  double typical_p = 1;
  double epsilon = 0;
  double eta = 0;
  double xtc_probability = 0;
  double xtc_threshold = 0.1;
  std::size_t min_keep = 1;

  sn::sampling_options options() const {
    return {0,         {},      {},  temperature,      top_n_sigma,   top_k,
            top_p,     min_p,   {},  temperature_last, min_p_first,   {},
            typical_p, epsilon, eta, xtc_probability,  xtc_threshold, min_keep};
  }
};

// For scores of which some are live, and none is NaN.
class filtered_row {
 public:
  reals probabilities;
  std::vector<bool> survives;
  bool too_close = false;  // rounding could change the survivors

  filtered_row(const reals& z, const filter_settings& settings, format compute)
      : probabilities(z.size()),
        survives(z.size()),
        o_(settings),
        compute_(compute),
        doubt_(8 * compute.epsilon()),
        least_(compute.least_normal() * compute.epsilon()),
        top_(largest_of(z)) {
    for (const std::size_t position : ranking(z)) {
      if (z[position] > -inf) list_.push_back({position, z[position], distance(z[position], top_)});
    }
    if (o_.temperature <= 0 && !o_.temperature_last) list_.resize(1);
    if (o_.top_n_sigma > 0 && top_ < inf)
      list_.resize(count_within(o_.top_n_sigma * std::sqrt(spread(z).variance)));
    too_close |= o_.top_n_sigma > 0 && largest_size(z) > compute.largest();
    if (o_.min_p_first) min_p();
    if (o_.top_k > 0) keep(o_.temperature_last ? o_.top_k : std::max(o_.top_k, o_.min_keep));
    if (o_.temperature_last) typical();
    top_p();
    if (!o_.min_p_first) min_p();
    if (!o_.temperature_last) typical();
    if (o_.epsilon > 0) keep_from(o_.epsilon);
    if (o_.eta > 0)
      keep_from(std::min<real>(o_.eta, std::sqrt(real{o_.eta}) * std::exp(-entropy())));
    add_outcome(1 - real{o_.xtc_probability});
    if (o_.xtc_probability > 0) exclude_top_choices();
    add_outcome(o_.xtc_probability);
  }

 private:
  struct token {
    std::size_t position;
    real score;
    real z;  // less the largest score, so those of different scores may round together
  };

  real seen_factor() const {
    return o_.temperature_last || o_.temperature <= 0 ? 1 : 1 / real{o_.temperature};
  }

  reals probabilities_at(real factor) const {
    reals z;
    for (const token& one : list_) z.push_back(one.z - list_[0].z);
    return tempered(z, factor);
  }

  reals seen() const { return probabilities_at(seen_factor()); }

  real entropy() const {
    return sum(each(seen(), [](real p) { return p > 0 ? -p * std::log(p) : 0; }));
  }

  void keep(std::size_t count) { list_.resize(std::min(count, list_.size())); }

  std::size_t count_within(real reach) {
    std::size_t count = 0;
    for (const token& one : list_) {
      const real d = one.z - list_[0].z;
      too_close |= d < 0 && std::abs(d + reach) < doubt_ * (reach + std::abs(top_) * 0x1p-28L);
      count += d >= -reach;
    }
    return count;
  }

  void min_p() {
    if (o_.min_p > 0)
      keep(std::max(count_within(-std::log(real{o_.min_p}) / seen_factor()), o_.min_keep));
  }

  void top_p() {
    if (o_.top_p == 1) return;
    real mass = 0;
    std::size_t count = 0;
    for (const real p : seen()) {
      too_close |= std::abs(mass - o_.top_p) < doubt_;
      if (mass >= o_.top_p) break;
      mass += p;
      ++count;
    }
    keep(std::max(count, o_.min_keep));
  }

  std::size_t count_reaching(real least) {
    std::size_t count = 0;
    for (const real p : seen()) {
      too_close |= std::abs(p - least) < 4 * doubt_ * least;
      count += p >= least;
    }
    return count;
  }

  void keep_from(real least) {
    std::size_t count = std::max({count_reaching(least), o_.min_keep, std::size_t{1}});
    while (count < list_.size() && list_[count].score == list_[count - 1].score) ++count;
    keep(count);
  }

  void typical() {
    if (o_.typical_p == 1) return;
    const reals p = seen();
    // -ln p and the entropy, both less -ln of the largest p, which would swamp small differences.
    // Tokens tie if their distances from the max round together.
    reals surprise;
    real mean = 0;
    for (std::size_t i = 0; i < p.size(); ++i) {
      const real below = list_[0].z - list_[i].z;
      const real own = (below < compute_.largest() ? compute_.round(below) : below) * seen_factor();
      surprise.push_back(own < least_ / 4 ? 0 : own);
      mean += p[i] > 0 ? p[i] * surprise[i] : 0;
    }
    const reals nearness =
        each(surprise, [=](real s) { return -std::min(std::abs(s - mean), 1e4000L); });
    const std::vector<std::size_t> order = ranking(nearness);

    std::size_t count = 0;
    real mass = 0;
    while (count < p.size() && (count == 0 || mass < o_.typical_p)) {
      mass += p[order[count++]];
      too_close |= std::abs(mass - o_.typical_p) < 2 * doubt_;
    }
    while (!o_.temperature_last && count < p.size() &&
           nearness[order[count]] == nearness[order[count - 1]])
      mass += p[order[count++]];
    count = std::min(std::max(count, o_.min_keep), p.size());

    // A token as near as the last could change places with it, which matters unless both are
    // needed.
    const std::size_t last = order[count - 1];
    for (std::size_t rank = 0; rank < p.size(); ++rank) {
      const std::size_t i = order[rank];
      const bool ties =
          o_.temperature_last ? list_[i].score == list_[last].score : surprise[i] == surprise[last];
      const bool is_needed =
          rank < count && (count <= o_.min_keep || mass - p[i] < o_.typical_p - 2 * doubt_);
      const real slack = doubt_ * (mean - nearness[last] / 2) + 4 * least_;
      too_close |= !ties && !is_needed && !(std::abs(nearness[i] - nearness[last]) > slack);
    }
    std::vector<std::size_t> chosen(order.begin(), order.begin() + static_cast<long>(count));
    std::sort(chosen.begin(), chosen.end());
    for (std::size_t nth = 0; nth < count; ++nth) list_[nth] = list_[chosen[nth]];
    keep(count);
  }

  // Of the least likely choices, the one with the lowest index stays.
  void exclude_top_choices() {
    const std::size_t count = count_reaching(o_.xtc_threshold);
    if (count < 2 || list_.size() - count + 1 < o_.min_keep) return;
    std::size_t spared = count - 1;
    while (spared > 0 && list_[spared - 1].score == list_[spared].score) --spared;
    list_[count - 1] = list_[spared];
    list_.erase(list_.begin(), list_.begin() + static_cast<long>(count - 1));
  }

  void add_outcome(real chance) {
    if (chance == 0) return;
    const reals p = o_.temperature <= 0 ? reals{1} : probabilities_at(1 / real{o_.temperature});
    for (std::size_t rank = 0; rank < p.size(); ++rank) {
      probabilities[list_[rank].position] += chance * p[rank];
      survives[list_[rank].position] = true;
    }
  }

  filter_settings o_;
  format compute_;
  real doubt_;
  real least_;  // the smallest number above 0
  real top_;
  std::vector<token> list_;  // from the largest score down
};

}  // namespace test
