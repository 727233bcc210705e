// What a backward pass or a loss gives the contract suite: how to call it, and an oracle.
#pragma once

#include <array>
#include <functional>
#include <softnorm/training.hpp>
#include <string>

#include "../support/array.hpp"
#include "tracked.hpp"

namespace test::training {

namespace sn = softnorm;

struct arguments {
  sn::input_view x, dy;
  sn::input_view
      other;  // a teacher, soft targets, a second input, or the gradient at a residual's sum
  sn::input_view targets;
  sn::output_view y, dx;
  sn::output_view logsumexp;
  sn::output_view dp[2];  // the gradients of p
  double p[2];            // the operator's own numbers
  sn::operand_view weight{};
  sn::operand_view flags{};  // where `other` is positive
  sn::score_options scores{};
  sn::norm_options norm{};
  sn::gradient_options of_scores{};
  sn::norm_gradient_options of_norm{};
  sn::loss_options loss{};
  double result = 0;
  sn::output_view dother{};
  sn::operand_view extra{};  // a bias or v, shaped as the weight
};

// The elements that share their statistics: a row, a channel or a group. Of scores, the live ones.
struct row {
  trackeds z;
  trackeds y;   // as the forward pass stored it
  trackeds dy;  // for a norm, times its weight
  trackeds other;
  trackeds weight;
  trackeds bare_dy;  // without the weight
  trackeds extra;
  std::size_t target = 0;
  tracked logsumexp;  // as the forward pass reported it
  tracked scale;
  real p[2] = {};
  real eps = 0;
  tracked penalty_share;          // of a z-loss, over that of the rest of the loss
  tracked upstream;               // the dy of a row that is reduced
  shape size;                     // of x
  std::vector<int64_t> elements;  // their numbers in x

  std::size_t count() const { return z.size(); }
  tracked n() const { return static_cast<real>(z.size()); }
  real is_target(std::size_t i) const { return i == target ? 1 : 0; }
};

struct expected {
  trackeds dz;
  trackeds h{};  // of a norm: dweight is the sum of dy h
  std::array<tracked, 2> dp{};
  tracked loss{};
  tracked penalty{};
  trackeds dother{};
  trackeds passed{};  // stands in for dy in dweight and dbias, unless it is empty
  trackeds dv{};      // its terms
};

enum class family { scores, norm, channels, loss };

enum trait : unsigned {
  not_a_derivative = 1U << 0U,
  takes_x = 1U << 1U,     // a score kernel that is given the forward's input, bias and keep
  cosines = 1U << 2U,     // x is within [-1, 1], and is not scaled
  by_channel = 1U << 3U,  // a channel's statistics span the batch; otherwise there are two groups
  adds_other = 1U << 4U,  // to dx
  no_targets = 1U << 5U,
  soft_targets = 1U << 6U | no_targets,
  class_weights = 1U << 7U,
  own_weight = 1U << 8U,       // the weight is an argument, and does not multiply dy
  needs_positive = 1U << 9U,   // a row is padding unless `other` is positive at a live class
  needs_negative = 1U << 10U,  // a row is padding unless a class besides its target is live
  reduces = 1U << 11U,   // to a value a row in `logsumexp`, whose dy is the first column of `other`
  by_group = 1U << 12U,  // a group's scores are normalized together
  two_inputs = 1U << 13U,  // `other` has a gradient too
  with_bias = 1U << 14U,   // which the backward pass needs
  with_v = 1U << 15U,
  by_instance = 1U << 16U,  // each channel of each sample has its own statistics
  signed_weight = 1U << 17U | own_weight,
};

struct spec {
  std::string name;
  family kind;
  unsigned traits;
  std::function<void(arguments&)> forward;  // empty for a loss
  std::function<void(arguments&)> call;
  std::function<expected(const row&)> oracle;
  std::vector<double> p{};  // its numbers that have gradients

  bool is(unsigned wanted) const { return (traits & wanted) == wanted; }
};

std::vector<spec> backward_specs();
std::vector<spec> norm_specs();
std::vector<spec> variant_specs();
std::vector<spec> linear_gradient_specs();
std::vector<spec> loss_specs();

// Those that are wanted.
const std::vector<spec>& all_specs();

#define CALL(...) [](arguments& a) { __VA_ARGS__; }

}  // namespace test::training
