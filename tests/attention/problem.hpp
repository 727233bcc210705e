// An attention problem in real numbers, and the three steps taken apart on it in `long double`.
#pragma once

#include "../support/scenario.hpp"

namespace test::attention {

// Values with a shape, in which a dimension of size 1 broadcasts.
struct cube {
  shape size{0, 0, 0};
  reals values{};

  bool is_given() const { return size.groups > 0; }
  real& at(int64_t group, int64_t row, int64_t col) {
    return values.begin()[offset(group, row, col)];
  }
  real at(int64_t group, int64_t row, int64_t col) const {
    return values.begin()[offset(group, row, col)];
  }
  int64_t offset(int64_t group, int64_t row, int64_t col) const {
    return (group % size.groups * size.rows + row % size.rows) * size.cols + col % size.cols;
  }
};

inline cube all_of(shape size, real value) {
  return {size, reals(static_cast<std::size_t>(size.size()), value)};
}

struct lengths {
  int64_t queries;
  int64_t keys;
};

enum class limits { none, causal, causal_from, window, between };

struct problem {
  std::vector<lengths> sequences;
  format compute = f32;
  cube q;  // heads x the queries of all sequences x d
  cube k;  // key heads x the keys of all sequences x d
  cube v;

  // Each has a value for each head, or none.
  std::vector<double> scales{};
  std::vector<double> sinks{};
  std::vector<double> slopes{};
  double softcap = 0;
  cube bias{};
  double bias_scale = 1;
  cube keep{};
  limits range = limits::none;
  std::vector<int64_t> first{};  // for each query: the offset, the window's size, or the begin
  std::vector<int64_t> second{};
  bool wants_logsumexp = false;

  int64_t longest() const;
};

struct dimensions {
  int64_t heads;
  int64_t key_heads;
  int64_t d;
  int64_t dv;
};

// Values that every type holds. With `exact` they are so short that no score is rounded.
problem plain_problem(const dimensions& size, const std::vector<lengths>& sequences, format compute,
                      chooser& choose, bool exact = false);

// Sizes about those of a register, a strip, a block and a segment, with a limit on the work.
problem any_problem(chooser& choose, bool exact, int64_t most_products);

// Adds some of the options of the scores, and puts NaN or infinity in keys that no query sees.
void add_options(problem& p, chooser& choose, bool has_denominator, bool exact);

// A query: its head, its row of q, and its place in its sequence.
struct query {
  int64_t head;
  int64_t row;
  int64_t position;
  lengths of;
  int64_t first_key;
};

void each_query(const problem& p, const std::function<void(const query&)>& visit);
int64_t key_head_of(const problem& p, const query& i);
bool is_live(const problem& p, const query& i, int64_t j);

// A score, and by how much its rounding may move it.
std::pair<real, real> score_of(const problem& p, const query& i, int64_t j);

struct answer {
  std::vector<bounded> out;
  std::vector<bounded> logsumexp;
};

// With the bound of docs/numerics.md. `weights` is a row operator's oracle, which needs exact
// scores. Without one it is the softmax.
answer three_steps(const problem& p, const spec* weights = nullptr);

// What is wrong with values that were stored as `type`, or nothing.
std::string fault_in(const reals& got, const std::vector<bounded>& want, format type);

}  // namespace test::attention
