// One call of an operator, described as data: shapes, types, layouts, values and options.
#pragma once

#include "array.hpp"
#include "spec.hpp"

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
  count
};
enum class span { whole, causal, window, lengths, between };

struct scenario {
  shape size;
  format x_type = f32;
  format y_type = f32;
  format operand_type = f32;
  layout x_layout = layout::dense;
  layout y_layout = layout::dense;
  int offset = at_end;
  bool in_place = false;
  int threads = 1;
  reals x;
  reals other;

  // An operand is absent if it has no values.
  shape operand_size;
  reals weight;
  reals bias;
  reals keep;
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

// Dense arrays of one type, and no options.
scenario plain(shape size, format type = f32, values kind = values::normal, std::uint64_t seed = 1);

// Anything that the operator accepts.
scenario arbitrary(const spec& op, chooser& choose, int64_t most_cols);

struct outcome {
  reals y;
  std::vector<int64_t> indices;
  reals logsumexp;
  reals mean;
  reals inv_std;
  std::string fault;  // if memory outside the outputs changed
};

// `around` gets the call itself, to run it under some watch.
using watcher = std::function<void(const std::function<void()>&)>;
outcome run(const spec& op, const scenario& s, const watcher& around = nullptr);

struct verdict {
  std::string fault;  // empty if the outcome keeps the contract
  real worst_ulps = 0;
  real worst_share = 0;  // of the allowed error
  int64_t rows_judged = 0;
};

verdict judge(const spec& op, const scenario& s, const outcome& got);

}  // namespace test
