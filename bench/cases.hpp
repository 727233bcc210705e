// What is timed: a kernel, a shape and a kind of input.
#pragma once

#include "problem.hpp"

namespace bench {

enum class input {
  normal,          // with a deviation of 3
  ascending,       // along each row
  one_infinity,    // in each row
  lowest_in_x,     // the lowest float in the second half of each row, and all over every eighth
  lowest_in_bias,  // the same in the second input
  lowest_in_both,
  near_minus_100,  // as GPT-2's logits are
  deviation_30,
  deviation_hundredth,
  equal,
  one_at_60  // a token that is all but certain
};

struct timed_case {
  std::string kernel;
  long groups;
  long rows;
  long cols;
  storage type = storage::f32;
  input values = input::normal;

  std::string name() const;
};

// A hard input, and the ordinary one that it should not be much slower than.
struct neighbours {
  timed_case hard;
  timed_case ordinary;
  double most;  // the ratio of their times for each element
};

// A case, and the least speed that it should have beside a hand-written loop.
struct hand_loop_case {
  timed_case timed;
  double least;
};

std::vector<timed_case> engine_cases();  // what inference engines call most
std::vector<timed_case> shape_cases();   // each kernel, from one short row to out of cache
std::vector<timed_case> length_cases();  // softmax at each power of two, and one more
std::vector<neighbours> neighbour_cases();
std::vector<hand_loop_case> hand_loop_cases();

// The arrays of a case. They stay valid until the next call.
problem problem_for(const timed_case& wanted);

}  // namespace bench
