// One call of an operator, described as data: shapes, types, layouts, values and options.
#pragma once

#include "array.hpp"
#include "spec.hpp"
#include "threads.hpp"

namespace test {

// Choices from a seed, or from a fuzzer's bytes for as long as they last.
class chooser {
 public:
  explicit chooser(std::uint64_t seed, const std::uint8_t* bytes = nullptr, std::size_t count = 0)
      : state_(seed), bytes_(bytes), left_(count) {}

  int64_t below(int64_t count);
  bool one_in(int64_t count) { return below(count) == count - 1; }
  double normal();

  template <class T, std::size_t Count>
  T among(const T (&options)[Count]) {
    return options[below(Count)];
  }

 private:
  std::uint64_t next();

  std::uint64_t state_;
  const std::uint8_t* bytes_;
  std::size_t left_;
};

enum class values {
  normal,
  wide,
  offset,
  ties,
  flat,
  rising,
  falling,
  huge,
  tiny,
  constant,
  subnormal,
  scattered,  // over every exponent, and never 0
  count
};
enum class span { whole, causal, window, lengths, between };

// An input beside x. A dimension of size 1 broadcasts.
struct operand {
  reals values{};  // none if it is absent
  shape size{};
  format type = f32;
  layout order = layout::dense;

  bool present() const { return !values.empty(); }
  real at(int64_t group, int64_t row, int64_t col) const {
    const int64_t line = (size.groups > 1 ? group : 0) * size.rows + (size.rows > 1 ? row : 0);
    return values.at(static_cast<std::size_t>(line * size.cols + (size.cols > 1 ? col : 0)));
  }
};

struct scenario {
  shape size;
  format x_type = f32;
  format y_type = f32;
  format sum_type = f32;
  layout x_layout = layout::dense;
  layout y_layout = layout::dense;
  layout sum_layout = layout::dense;
  int offset = at_end;
  bool in_place = false;
  int threads = 1;
  int team = 0;  // if not 0, so many members make the call in turn
  reals x;
  int64_t first_row = 0;  // its number, for targets, codes and random steps

  operand other;      // a residual, a block, a bank's logsumexp, or each channel's mean or v
  operand third;      // rates, a second bank's logsumexp, or each channel's variance
  operand active[2];  // of each bank
  std::vector<double> earlier_tops;  // of each row's state
  double extreme = 0;                // if > 0, takes the place of the operator's own parameter

  operand weight;
  operand bias;
  operand keep;
  bool packs_keep = false;  // as sn::bits, which has no groups
  double weight_offset = 0;
  double eps = 1e-5;
  std::vector<double> scales{1};  // one, or one for each group
  double softcap = 0;
  double bias_scale = 1;
  span range = span::whole;
  int64_t range_first = 0;
  int64_t range_second = 0;
  std::vector<double> sinks;  // none, or one for each row
  bool statistics = false;    // asks for logsumexp, mean and inv_std

  format compute() const { return x_type == f64 ? f64 : f32; }
  std::string describe() const;
};

reals make_values(values kind, int64_t count, format type, chooser& choose);

operand make_operand(values kind, shape size, format type, chooser& choose);
operand make_flags(shape size, chooser& choose);

// Dense arrays of one type, and no options.
scenario plain(const spec& op, shape size, format type = f32, values kind = values::normal,
               std::uint64_t seed = 1);

// Takes the operator's parameter, eps and the other inputs to the ends of their ranges.
void make_extreme(const spec& op, scenario& s, chooser& choose);

// Anything that the operator accepts.
scenario arbitrary(const spec& op, chooser& choose, int64_t most_cols);

struct outcome {
  reals y;
  std::vector<int64_t> indices;
  reals sum;
  // One for each row, as in `expected`.
  reals logsumexp;
  reals mean;
  reals inv_std;
  reals factor;
  reals top;
  reals carried;
  std::string fault;  // if memory outside the outputs changed
};

// The fields that hold numbers.
inline constexpr reals outcome::*outputs[] = {
    &outcome::y,       &outcome::sum,    &outcome::logsumexp, &outcome::mean,
    &outcome::inv_std, &outcome::factor, &outcome::top,       &outcome::carried};

// Any two NaNs count as the same.
bool same_bits(const reals& a, const reals& b);
bool same_bits(const outcome& a, const outcome& b);

// `around` gets the call itself, to run it under some watch, and `around_tasks` each task.
outcome run(const spec& op, const scenario& s, const watcher& around = nullptr,
            const watcher& around_tasks = nullptr);

struct verdict {
  std::string fault;  // empty if the outcome keeps the contract
  real worst_ulps = 0;
  real worst_share = 0;  // of the allowed error
  int64_t rows_judged = 0;
  int64_t rows_declined = 0;
};

// Without `judges_double`, a double's values are not judged, and neither are its rows counted.
verdict judge(const spec& op, const scenario& s, const outcome& got);

}  // namespace test
