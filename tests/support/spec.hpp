// What an operator gives the contract suite: how to call it, and an oracle in wider precision.
#pragma once

#include <functional>
#include <optional>
#include <softnorm/softnorm.hpp>
#include <string>

#include "format.hpp"

namespace test {

namespace sn = softnorm;

inline constexpr std::uint64_t noise_seed = 0x0123456789ABCDEFU;
inline constexpr std::uint64_t first_step = 0xFFFFFFFEU;  // so that the step carries

// Everything that a call may need, made beforehand so that the call itself allocates nothing.
struct arguments {
  sn::detail::input x;
  sn::detail::output y;
  sn::detail::output indices;
  sn::detail::output work;
  // As in `scenario`, if the operator has the trait.
  sn::detail::tensor other{};
  sn::detail::tensor third{};
  sn::detail::tensor active[2]{};
  sn::detail::output sum{};
  sn::detail::output factors{};
  std::vector<int64_t> targets{};
  std::vector<double> codes{};
  std::vector<int> tokens{};  // a list for each row
  std::vector<sn::softmax_state<float>> float_states{};
  std::vector<sn::softmax_state<double>> double_states{};
  sn::score_options scores{};
  sn::norm_options norm{};
  sn::rng rng{noise_seed, first_step};
  double eps = 0;
  double extreme = 0;

  double parameter(double own) const { return extreme > 0 ? extreme : own; }
};

inline int64_t target_for(int64_t row_number, int64_t cols) {
  return (row_number * 7 + cols / 2) % cols;
}
// A list with repeats and padding, whose first tokens are the row's ends.
inline constexpr int64_t list_length = 24;
inline int token_for(int64_t row_number, int64_t position, int64_t cols) {
  if (cols == 0 || position % 7 == 3) return -1 - static_cast<int>(position / 7);
  return static_cast<int>(position < 2 ? position * (cols - 1)
                                       : (row_number + position * position % 19 * 863) % cols);
}

inline double code_for(int64_t row_number) {
  return static_cast<double>((row_number * 37 + 61) % 101) / 101.5;
}
// The sum of a state whose max is `top`.
inline double earlier_sum(double top) {
  return top == -HUGE_VAL ? 0 : std::isfinite(top) ? 1 + std::fmod(std::abs(top), 3) : 2;
}

// A row as the oracle sees it: for the score family, only the live scores.
struct row {
  reals z;
  reals other;  // beside each z, as are the next two
  reals third;
  reals active[2];
  std::vector<int64_t> columns;  // of each z
  std::vector<bool> floored;     // each z that is the lowest finite value in place of a live -inf
  real sink = -inf;
  real earlier_top = -inf;
  int64_t number = 0;  // counting through the groups
  int64_t first_col = 0;
  int64_t cols = 0;
  int64_t width = 0;  // of the output
  real eps = 0;
  format compute = f32;
  double extreme = 0;
  format sum_type = f32;

  double parameter(double own) const { return extreme > 0 ? extreme : own; }
  real n() const { return static_cast<real>(z.size()); }
};

// An output's exact value, and by how much the kernel may miss it.
struct bounded {
  real value = 0;
  real ulps = 0;
  real absolute = 0;
};

inline real error_of(const bounded& y, format type) {
  return y.ulps * type.ulp(y.value) + y.absolute;
}

struct expected {
  std::vector<bounded> y;  // for each z, or each slot of a narrower output
  std::vector<int64_t> indices{};
  std::vector<bool> tied{};  // each index that may change places with the next, past the width too
  std::optional<bounded> total{};  // of y
  reals sum{};                     // of x and the residual
  std::optional<bounded> factor{};
  std::optional<bounded> top{};
  std::optional<bounded> carried{};  // to the next call: a state's sum, or a code
  std::optional<bounded> logsumexp{};
  std::optional<bounded> mean{};
  std::optional<bounded> inv_std{};
  bool too_close = false;  // a discrete result hangs on a rounding, or the bound says nothing
};

enum class family { scores, norm, channels };
enum class width { row, twice, best, few, one };

// How an operator departs from the common contract.
enum trait : unsigned {
  takes_sink = 1U << 0U,
  takes_logsumexp = 1U << 1U,
  has_denominator = takes_sink | takes_logsumexp,
  logarithmic = 1U << 2U,  // an excluded position gets -inf
  saturates = 1U << 3U,    // a score that overflows counts as the largest finite one
  no_range = 1U << 4U,
  sampler = 1U << 5U | no_range,  // takes sampling_options
  by_position = 1U << 6U,         // the result depends on the row's number, or on other rows
  has_indices = 1U << 7U,
  has_mean = 1U << 8U,
  has_inv_std = 1U << 9U,
  bound_covers_weight = 1U << 10U,
  writes_excluded = 1U << 11U,  // the oracle also gets, and answers for, the excluded positions
  indices_only = 1U << 12U,
  needs_column = 1U << 13U,  // takes a target, so rows cannot be empty
  reads_more = 1U << 14U,    // takes `other`, and perhaps `third`
  has_banks = 1U << 15U | reads_more,
  writes_sum = 1U << 16U | reads_more,
  has_state = 1U << 17U,
  has_codes = 1U << 18U,
  joins_rows = 1U << 19U | by_position,            // only whole groups stand alone
  folds_weight = 1U << 20U | bound_covers_weight,  // so the value before it may be out of range
  needs_moderate = 1U << 21U,  // the bound grows with the scores, and says nothing of huge ones
  bare_logits = 1U << 22U | sampler,  // takes no option that changes the scores
  unweighted = 1U << 23U,             // a norm that takes no weight or bias
  refuses_team = 1U << 24U,
  edits = 1U << 25U | unweighted,  // works only in place, so y starts as a copy of x
  has_no_executor = 1U << 26U,
  mask_only = 1U << 27U,          // the call is given no scale, soft cap or bias
  has_logprob = takes_logsumexp,  // which stands in the place of that option
};

using row_oracle = std::function<expected(const row&)>;
using group_oracle = std::function<std::vector<expected>(const std::vector<row>&)>;

struct spec {
  std::string name;
  family kind;
  unsigned traits;
  std::function<void(arguments&)> call;
  group_oracle oracle;
  width output = width::row;
  // For a norm: what becomes of a column's value after its weight and bias.
  std::function<bounded(const row&, std::size_t, bounded)> activation{};

  bool is(unsigned wanted) const { return (traits & wanted) == wanted; }
};

inline group_oracle by_row(const row_oracle& oracle) {
  return [oracle](const std::vector<row>& rows) {
    std::vector<expected> all(rows.size());
    std::transform(rows.begin(), rows.end(), all.begin(), oracle);
    return all;
  };
}

inline expected within(const reals& values, real ulps, real absolute = 0) {
  expected result;
  for (const real value : values) result.y.push_back({value, ulps, absolute});
  return result;
}

// Within base + slope |ln y| ULP.
inline expected within_log(const reals& values, real base, real slope) {
  expected result = within(values, base);
  for (bounded& y : result.y)
    y.ulps += y.value > 0 && y.value < inf ? slope * std::abs(std::log(y.value)) : 0;
  return result;
}

inline int64_t best_width(int64_t cols) {
  return std::min<int64_t>(cols, cols % 2 == 0 ? 5 : 1100);
}

inline int64_t width_of(width output, int64_t cols) {
  if (output == width::best) return best_width(cols);
  if (output == width::few) return std::min<int64_t>(cols, 4);
  return output == width::one ? 1 : output == width::twice ? 2 * cols : cols;
}

std::vector<spec> softmax_specs();
std::vector<spec> weight_specs();
std::vector<spec> sampling_specs();
std::vector<spec> norm_specs();
std::vector<spec> routing_specs();
std::vector<spec> linear_specs();

// Whether SOFTNORM_TEST_OPERATORS is unset, or names it, with commas between the names. A first
// word stands for all its forms: "entmax" takes in "entmax 1.5".
bool is_wanted(const std::string& spec_name);

// Those that are wanted.
const std::vector<spec>& all_specs();

}  // namespace test
