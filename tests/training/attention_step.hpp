// Attention's forward and backward passes on a stored problem, and their oracle in `long double`.
#pragma once

#include "../attention/stored.hpp"
#include "spec.hpp"

namespace test::attention {

// A weighting, and the spec of its row kernel's backward pass. The softmax has none, and an oracle
// of its own.
struct method {
  std::string name;
  sn::weighting weights;
  const training::spec* row_kernel;
  bool has_denominator;

  std::size_t learned() const { return row_kernel == nullptr ? 0 : row_kernel->p.size(); }
};

// The softmax comes first.
const std::vector<method>& all_methods();

// In the order of `gradients`.
enum gradient_of { of_q, of_k, of_v, of_bias, of_scale, of_sink, of_first, of_second };
inline constexpr std::size_t gradient_count = 8;

// Those that were not asked for are empty.
struct gradients {
  reals of[gradient_count];

  bool operator==(const gradients& other) const;
};

class stored_step : public stored_problem {
 public:
  static constexpr real earlier = 3;  // what each gradient holds before a call

  // It asks for the gradients of q, k and v, and `with_learned` for all the others that there are.
  // Their types and layouts are those of what they are the gradients of.
  stored_step(const problem& p, const storage& how, const method& used, const cube& dout,
              bool with_learned);

  // The forward pass, with the very options of the backward pass.
  void forward() { call(used_.weights); }
  void backward(const sn::executor& threads = {});
  std::size_t backward_work_size() const;

  // What the calls since the last `take_gradients` wrote.
  gradients take_gradients();

  gradients run_backward(const sn::executor& threads = {}) {
    backward(threads);
    return take_gradients();
  }

  // What is wrong with a result, or nothing.
  std::string fault_in(const gradients& got) const;

 private:
  void ask_for(gradient_of which, shape size, format type, layout order = layout::dense);

  const method& used_;
  const cube& dout_values_;
  storage how_;
  array* dout_;
  array* gradients_[gradient_count] = {};
  format types_[gradient_count] = {};
};

// As `any_storage`, without pages.
storage any_packed_storage(const problem& p, chooser& choose);

// Values that every type holds. A query with nothing live gets NaN there, and in p's q.
cube any_dout(problem& p, chooser& choose);

std::string fault_of_any_step(const method& used, chooser& choose, int64_t most_products);

}  // namespace test::attention
