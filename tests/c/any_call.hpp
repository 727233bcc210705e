// Calls any kernel of the C interface with arguments that are mostly right, and now and then wild.
#pragma once

#include <softnorm/softnorm.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "../support/scenario.hpp"

namespace test::c {

class arguments;

struct kernel {
  std::string name;
  std::vector<std::string> parameters;
  std::vector<std::string> accepted;  // the options, according to the reference
  softnorm_status (*call)(arguments&);
};

const std::vector<kernel>& all_kernels();

struct outcome {
  bool succeeded;
  bool in_double;
  std::set<std::string> options;                       // those that were not left at their defaults
  std::string fault;                                   // empty if the call kept the contract
  std::map<std::string, std::vector<char>> written{};  // the memory that changed, by argument
};

// One dimension of x that is 0, and whether every empty array then has strides of 0, as in NumPy.
struct emptiness {
  int64_t shape::*dimension = nullptr;
  bool zero_strides = false;
};

// A batch that is folded into the heads. The values and operands of each head, and their gradients,
// either repeat or are written out for every sample. Nothing else differs between those two calls.
enum class folding { none, written_out, repeating };
constexpr int64_t folded_samples = 4, folded_heads = 3;

bool is_summed_by_head(const std::string& name);

outcome call_somehow(const kernel& chosen, chooser& choose, const emptiness& empty = {},
                     folding fold = folding::none);

}  // namespace test::c
